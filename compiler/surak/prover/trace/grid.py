"""The sizes of a launch and a thread's place in it, as terms."""

import math
from collections.abc import Mapping

from surak.ir import nodes as ir
from surak.ir.variant import array_params
from surak.prover import launches
from surak.prover.launches import Launches
from surak.prover.logic import integers
from surak.prover.logic.terms import ONE, Term, constant, symbol, total


class Grid:
    """`narrowed` gives some sizes the better terms that the preconditions allow."""

    def __init__(self, kernel: ir.Kernel, these: Launches, narrowed: Mapping[str, Term]) -> None:
        self.shape = these.block or (1, 1, 1)
        self.subgroup_size = these.subgroup_size
        self.aliases = these.aliases(kernel)
        self.loads: dict[str, tuple[ir.Array, ir.Field | None]] = {}
        self._params, self._index_type = kernel.params, kernel.index_type
        self._most = kernel.index_type.max
        within, named = {name: ends for name, *ends in these.within}, launches.sizes(kernel)
        self.sizes = {}
        for name, size in named.items():
            lows, highs = zip(usual := self._bounds(size), within.get(name, usual), strict=True)
            self.sizes[name] = symbol(name, max(lows), min(highs))
        self.sizes.update(narrowed)
        self._terms = {size: self.sizes[name] for name, size in named.items()}
        self.sizes = {name: self.size(size) for name, size in named.items()}
        self.dims = [self.sizes[launches.grid_name(axis)] for axis in range(3)]
        self.block = [symbol(f"block:{k}", 0, dim.high - 1) for k, dim in enumerate(self.dims)]
        self.thread = [symbol(f"thread:{k}", 0, size - 1) for k, size in enumerate(self.shape)]
        self.ranges = [at < dim for at, dim in zip(self.block, self.dims, strict=True)]
        self.limits = [self._limit(self.dims, math.prod(self.shape))] + [
            self._limit([self.length(array, axis) for axis in range(array.rank)], 1)
            for array in array_params(kernel)
        ]

    def _bounds(self, size: launches.Size) -> tuple[int, int]:
        if isinstance(size, ir.Id):
            return 1, self._most // math.prod(self.shape)
        return (0, self._most) if isinstance(size, ir.Extent) else launches.bounds(size.type)

    def _limit(self, lengths: list[Term], times: int) -> Term:
        """The host refuses a launch or an array that the index type cannot count."""
        return math.prod(lengths, start=ONE) * times <= self._most

    def size(self, size: launches.Size) -> Term:
        if isinstance(size, ir.Extent) and size.array in self.aliases:
            size = ir.Extent(self.aliases[size.array], size.axis, size.type)
        return self._terms[size]

    def length(self, array: ir.Array, axis: int) -> Term:
        return self.size(ir.Extent(array, axis, self._index_type))

    def contents(self, array: ir.Array, field: ir.Field | None, time: int | None) -> str:
        """A name for the function that gives what a load finds: at one time, or at any."""
        where = (field.type, field.offset, field.axes) if field else ""
        which = f"at:{time}" if time else f"of:{self._params.index(array)}:{where}"
        self.loads[name := f"load:{which}".replace(" ", "")] = array, field
        return name

    @property
    def number(self) -> Term:
        """The thread's number in its block."""
        return total(0, [(at, math.prod(self.shape[:k])) for k, at in enumerate(self.thread)])

    @property
    def subgroup(self) -> Term:
        return integers.floordiv(self.number, self.subgroup_size)

    def id_(self, id_: ir.Id) -> Term:
        axis = id_.axis
        match id_.kind:
            case "thread_idx":
                return self.thread[axis]
            case "block_idx":
                return self.block[axis]
            case "block_dim":
                return constant(self.shape[axis])
            case "grid_dim":
                return self.dims[axis]
            case "global_idx":
                return self.block[axis] * self.shape[axis] + self.thread[axis]
            case "global_dim":
                return self.dims[axis] * self.shape[axis]
            case "subgroup_size":
                return constant(self.subgroup_size)
            case "subgroup_id":
                return self.subgroup
        return integers.mod(self.number, self.subgroup_size)
