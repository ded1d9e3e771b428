"""Arrays as a GPU has them: one axis, made once, and zeroed by the kernel's own stores."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace

from surak import limits
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import cast, const, op
from surak.ir.layout import round_up
from surak.ir.types import I32, I64
from surak.ir.variant import Variant, array_params
from surak.passes.fold import fold
from surak.targets.gpu.form import Late, Stride, Traits
from surak.targets.gpu.parameters import Parameters
from surak.targets.gpu.threads import Threads

ALIGNMENT = 16  # of each declared array, so that neighbouring accesses can be merged
_USUAL_ROOM = 8 * 1024  # half of what every device has
_STATIC_BYTES = 48 * 1024  # NVIDIA's limit on shared memory whose size is in the code


class Arrays:
    def __init__(
        self, parameters: Parameters, threads: Threads, variant: Variant, kernel: ir.Kernel
    ) -> None:
        self._parameters, self._threads = parameters, threads
        self._block, self._index_type = variant.block, kernel.index_type
        layouts = zip(array_params(kernel), variant.layouts, strict=True)
        self._strided = {array for array, layout in layouts if layout != "contiguous"}
        self._flat: dict[ir.Array, ir.Array] = {}
        self._to_zero: dict[ir.Array, None] = {}

    def reserve(self, body: ir.Body, capacities: tuple[int, ...]) -> tuple[Late, ...]:
        """Fix the room of each array that a launch sizes. With no word on it, they share alike."""
        declared = dict.fromkeys(stmt.array for stmt in walk.find(body, ir.Declare))
        counts = {array: ir.length(self.flat(array), 0, I32) for array in declared}
        late = [array for array in declared if not isinstance(counts[array], ir.Const)]
        rooms = capacities or [_USUAL_ROOM // len(late) // array.type.size for array in late]
        for array, room in zip(late, rooms, strict=True):
            self._flat[array] = replace(self._flat[array], shape=(room,))
        return tuple(Late(counts[a], a.type.size, n) for a, n in zip(late, rooms, strict=True))

    def lower(self, body: ir.Body) -> ir.Body:
        body = walk.map_body(body, self._statement)
        if not self._to_zero:
            return body
        first, step = self._threads.number, self._threads.count
        zeroing = [stmt for array in self._to_zero for stmt in self._zero(array, first, step)]
        return (*zeroing, ir.Barrier(self._parameters.pos), *body)

    def flat(self, array: ir.Array) -> ir.Array:
        if array not in self._flat:
            shape = None
            if array.shape is not None:
                count = _product(self._length(array, axis) for axis in range(array.rank))
                shape = (int(count.value) if isinstance(count, ir.Const) else count,)
            self._flat[array] = replace(array, rank=1, shape=shape)
        return self._flat[array]

    def _statement(self, stmt: ir.Stmt) -> Iterable[ir.Stmt]:
        if isinstance(stmt, ir.Access):
            rank = stmt.array.rank
            inner = (fold(cast(index, I32)) for index in stmt.index[rank:])
            index = self._position(stmt.array, stmt.index[:rank]), *inner
            return (replace(stmt, array=self.flat(stmt.array), index=index),)
        if not isinstance(stmt, ir.Declare):
            return (stmt,)
        if stmt.zeroed and stmt.array.space == "local":
            return self._zero(self.flat(stmt.array), const(0, I32), 1)
        if stmt.zeroed:
            self._to_zero[self.flat(stmt.array)] = None
        return ()

    def _position(self, array: ir.Array, index: tuple[ir.Expr, ...]) -> ir.Expr:
        """Each index is within its axis, and the type counts every element, so nothing wraps."""
        if array in self._strided:
            return self._strided_position(array, index)
        type_ = self._index_type if array.space == "global" else I32
        position = fold(cast(index[0], type_))
        for axis in range(1, array.rank):
            length = self._on_device(array, axis, self._length(array, axis))
            rows = fold(op("mul", position, length))
            position = _sum(rows, fold(cast(index[axis], type_)))
        return position

    def _strided_position(self, array: ir.Array, index: tuple[ir.Expr, ...]) -> ir.Expr:
        """In 64 bits, since few elements may lie far apart."""
        from_host = self._parameters.from_host
        position: ir.Expr = from_host(f"{array.name}_origin", Stride(array, None))
        for axis, along in enumerate(index):
            stride = from_host(f"{array.name}_stride{axis}", Stride(array, axis))
            position = op("add", position, fold(op("mul", fold(cast(along, I64)), stride)))
        return position

    def _length(self, array: ir.Array, axis: int) -> ir.Expr:
        """In the original kernel's terms. It is a constant if the block's size settles it."""
        if array.space == "global":
            return ir.Extent(array, axis, self._index_type)
        length = cast(ir.length(array, axis, I32), I32)
        known = walk.map_expr(length, self._with_block)
        is_sound = isinstance(known, ir.Const) and 1 <= known.value <= limits.SHARED_BYTES
        return known if is_sound else length

    def _with_block(self, expr: ir.Expr) -> ir.Expr:
        if self._block and isinstance(expr, ir.Id) and expr.kind == "block_dim":
            return const(self._block[expr.axis], expr.type)
        return fold(expr)

    def _on_device(self, array: ir.Array, axis: int, length: ir.Expr) -> ir.Expr:
        if isinstance(length, ir.Const):
            return length
        return self._parameters.from_host(f"{array.name}_length{axis}", length)

    def _zero(self, array: ir.Array, first: ir.Expr, step: int) -> ir.Body:
        count, pos = self._on_device(array, 0, ir.length(array, 0, I32)), array.pos
        at, label = ir.Var("zeroed", I32, pos), ir.Label("zeroing")
        body = (
            ir.If(op("le", count, at), (ir.Exit(label, pos),), (), pos),
            ir.Store(array, (at,), const(0, array.type), pos),
            ir.Assign(at, op("add", at, step), pos),
        )
        return ir.Assign(at, first, pos), ir.Loop(label, body, pos)


def _sum(rows: ir.Expr, index: ir.Expr) -> ir.Expr:
    """A constant is added last, so that the neighbours in a row share the rest."""
    if isinstance(index, ir.Op) and index.name in ("add", "sub"):
        if isinstance(index.args[1], ir.Const):
            return op(index.name, fold(op("add", rows, index.args[0])), index.args[1])
    return fold(op("add", rows, index))


def _product(factors: Iterable[ir.Expr]) -> ir.Expr:
    return functools.reduce(lambda a, b: fold(op("mul", a, b)), factors)


@dataclass(frozen=True)
class Placement:
    declared: tuple[ir.Array, ...]
    pooled: dict[ir.Array, ir.Var]
    shared_bytes: ir.Expr


def place(
    arrays: Iterable[ir.Array], parameters: Parameters, traits: Traits, taken: int
) -> Placement:
    """Shared arrays are all static, after `taken` bytes, or all in the pool of dynamic memory."""
    arrays = [array for array in arrays if array.space != "global"]
    shared = [array for array in arrays if array.space == "shared"]
    sizes = {a: fold(op("mul", ir.length(a, 0, I32), a.type.size)) for a in shared}
    fixed = [int(size.value) for size in sizes.values() if isinstance(size, ir.Const)]
    padded = taken + sum(round_up(size, ALIGNMENT) for size in fixed)
    if len(fixed) == len(shared) and (padded <= _STATIC_BYTES or not traits.has_dynamic_shared):
        return Placement(tuple(arrays), {}, const(padded, I32))
    pooled: dict[ir.Array, ir.Var] = {}
    end: ir.Expr = const(0, I32)
    for array in sorted(shared, key=lambda array: -array.type.size):  # which needs no padding
        pooled[array] = parameters.from_host(f"{array.name}_offset", end)
        end = fold(op("add", end, sizes[array]))
    return Placement(tuple(array for array in arrays if array not in pooled), pooled, end)
