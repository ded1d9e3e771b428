"""The language's ids, from the hardware's."""

import math

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import TRUE, cast, const, negate, op
from surak.ir.ops import SIZE_IDS
from surak.ir.types import I32, I64, U32, Type
from surak.passes.fold import fold
from surak.targets.gpu.form import DEEPEST_BLOCK, Traits
from surak.targets.gpu.parameters import Parameters

_FIXED_BLOCKS: dict[tuple[int, ...], ir.Dims] = {
    (0,): (128, 1, 1),
    (0, 1): (16, 8, 1),
    (0, 2): (16, 1, 8),
    (0, 1, 2): (8, 4, 4),
}
"""For a kernel that names no block, by the axes that it uses. Every device allows 128 threads."""


def hardware_block(block: ir.Dims) -> ir.Dims:
    """A block that is too deep is launched as one row, which keeps its threads' order."""
    return block if block[2] <= DEEPEST_BLOCK else (math.prod(block), 1, 1)


class Threads:
    def __init__(
        self, parameters: Parameters, kernel: ir.Kernel, block: ir.Dims | None, traits: Traits
    ) -> None:
        ids = (expr for expr in walk.expressions(kernel.body) if isinstance(expr, ir.Id))
        used = () if block else (id_.axis for id_ in ids if id_.kind == "global_idx")
        self.bounded_axes = tuple(sorted({0, *used}))
        if block is None and not traits.takes_block_at_launch:
            block = _FIXED_BLOCKS[self.bounded_axes]
        self._parameters, self._block, self._index_type = parameters, block, kernel.index_type
        self.hardware = None if block is None else hardware_block(block)
        self.count, self.subgroup_size = math.prod(block or (0,)), traits.subgroup_size
        self.can_cut_x = kernel.index_type is I64 or not traits.has_long_grids

    def value(self, expr: ir.Expr) -> ir.Expr:
        """What stands for an id or a length of the original kernel. Anything else is itself."""
        if isinstance(expr, ir.Op):
            return self._knowing_sizes(expr)
        if isinstance(expr, ir.Extent):
            return self._parameters.from_host(f"{expr.array.name}_length{expr.axis}", expr)
        if not isinstance(expr, ir.Id):
            return expr
        name = f"{expr.kind}_{'xyz'[expr.axis]}"
        if expr.kind in ("grid_dim", "global_dim"):
            return self._parameters.from_host(name, expr)
        return self._parameters.named(name, cast(self._id(expr.kind, expr.axis), expr.type))

    def _knowing_sizes(self, expr: ir.Op) -> ir.Expr:
        """A launch's sizes are positive, which settles the direction of a loop over the grid."""
        if expr.name == "lt" and isinstance(expr.args[0], ir.Const) and expr.args[0].value == 0:
            source = self._parameters.sources.get(expr.args[1])  # type: ignore[arg-type]
            if isinstance(source, ir.Id) and source.kind in SIZE_IDS:
                return TRUE
        return fold(expr) if expr.name == "select" else expr

    def surplus(self) -> ir.Expr:
        """Whether a thread of a block that the driver chose lies beyond the launch."""
        tests = [
            op("below", *(self.value(ir.Id(kind, axis, self._index_type)) for kind in _PLACE))
            for axis in self.bounded_axes
        ]
        inside = tests[0]
        for test in tests[1:]:
            inside = op("and", inside, test)
        return negate(inside)

    @property
    def number(self) -> ir.Expr:
        """The thread's number in its block, with x fastest."""
        assert self.hardware is not None
        number: ir.Expr = const(0, I32)
        for axis in (2, 1, 0):
            if self.hardware[axis] > 1:
                number = op("add", op("mul", number, self.hardware[axis]), _own(axis))
        return self._parameters.named("thread", walk.map_expr(number, fold))

    @property
    def lane(self) -> ir.Expr:
        return self._parameters.named("lane", op("and", self.number, self.subgroup_size - 1))

    @property
    def lanes(self) -> ir.Expr:
        """How many threads this one's subgroup has."""
        return self._if_short("lanes", self.count % self.subgroup_size, self.subgroup_size, I32)

    @property
    def lane_mask(self) -> ir.Expr:
        size = self.subgroup_size
        return self._if_short("lane_mask", (1 << self.count % size) - 1, (1 << size) - 1, U32)

    def _if_short(self, name: str, short: int, whole: int, type_: Type) -> ir.Expr:
        in_whole_ones = self.count - self.count % self.subgroup_size
        if in_whole_ones in (0, self.count):
            return const(whole if in_whole_ones else short, type_)
        is_whole = op("lt", self.number, in_whole_ones)
        return self._parameters.named(name, op("select", is_whole, const(whole, type_), short))

    def _id(self, kind: ir.IdKind, axis: int) -> ir.Expr:
        match kind:
            case "thread_idx":
                return self._thread_idx(axis)
            case "block_idx":
                return self._block_idx(axis)
            case "lane_id":
                return self.lane
            case "subgroup_id":
                return op("shr_in", self.number, self.subgroup_size.bit_length() - 1)
        assert kind == "global_idx", "the block's and the subgroup's sizes are built in"
        size = const(self._block[axis], I32) if self._block else ir.Id("block_dim", axis, I32)
        first = op("mul", self._block_idx(axis), cast(size, self._index_type))
        return walk.map_expr(op("add", first, cast(self._thread_idx(axis), first.type)), fold)

    def _thread_idx(self, axis: int) -> ir.Expr:
        if self._block is None or self._block == self.hardware:
            return _own(axis)
        rows = op("quot", cast(self.number, U32), math.prod(self._block[:axis]))
        return cast(op("rem", rows, self._block[axis]), I32)

    def _block_idx(self, axis: int) -> ir.Expr:
        own = cast(ir.Id("block_idx", axis, I32), self._index_type)
        if axis == 0 and not self.can_cut_x:
            return own
        first = ir.Id("block_idx", axis, self._index_type)
        return op("add", own, self._parameters.from_host(f"first_block_{'xyz'[axis]}", first))


_PLACE: tuple[ir.IdKind, ...] = ("global_idx", "global_dim")


def _own(axis: int) -> ir.Expr:
    return ir.Id("thread_idx", axis, I32)
