"""Making well-typed nodes. Operands are promoted and broadcast here, and nowhere later."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from surak.array import dtypes, host
from surak.array.dtypes import BOOL, F64, I32, misuse
from surak.array.graph import DType, Node, Shape
from surak.array.host import Scalar
from surak.array.operations import TABLE
from surak.errors import CompileError, Error

MOST_ELEMENTS = 2**31 - 1


def sized(shape: Shape) -> Shape:
    if math.prod(shape) > MOST_ELEMENTS or any(length > MOST_ELEMENTS for length in shape):
        cause = f"an array of shape {shape} is over the limit of 2**31 - 1 elements"
        raise misuse(cause, "Work on a part at a time, as with sa.fori_loop.")
    return shape


def weak(value: Scalar) -> Node:
    return Node("const", (), (), dtypes.OF_PYTHON[type(value)], (value,), weak=True)


def filled(shape: Shape, value: Scalar, dtype: DType) -> Node:
    return broadcast(cast(weak(value), dtype), shape)


def iota(length: int) -> Node:
    return Node("iota", (), sized((length,)), I32)


def coordinate(shape: Shape, axis: int) -> Node:
    """The index along one axis, in a shape that broadcasts to this one."""
    return reshape(iota(shape[axis]), tuple(n if k == axis else 1 for k, n in enumerate(shape)))


def _folded(node: Node) -> Node:
    """Arithmetic on constants alone is done at once."""
    if not all(each.op == "const" and each.weak for each in node.inputs):
        return node
    values: dict[Node, Any] = {each: each.attrs[0] for each in node.inputs}
    try:
        host.evaluate([node], values)
    except Error as error:
        raise CompileError(error.cause, error.marks, error.remedy) from None
    return Node("const", (), (), node.dtype, (values[node],), node.weak)


def cast(x: Node, dtype: DType, stays_weak: bool = False) -> Node:
    if x.dtype == dtype and x.weak == stays_weak:
        return x
    return _folded(Node("cast", (x,), x.shape, dtype, weak=stays_weak))


def strong(x: Node) -> Node:
    return cast(x, dtypes.default(x.dtype)) if x.weak else x


def identity(op: str, x: Node) -> Node:
    return Node(op, (x,), x.shape, x.dtype, weak=x.weak)


def common_shape(function: str, shapes: Sequence[Shape]) -> Shape:
    if len(distinct := set(shapes) - {()}) <= 1:
        return distinct.pop() if distinct else ()
    result = []
    for lengths in zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(others := set(lengths) - {1}) > 1:
            cause = f"{function} cannot broadcast the shapes {' and '.join(map(str, shapes))}"
            raise misuse(cause, "From the last axis back, lengths must be equal or 1.")
        result.append(others.pop() if others else 1)
    return tuple(reversed(result))


def alike(function: str, nodes: Sequence[Node]) -> tuple[Shape, tuple[Node, ...]]:
    """Each with the common shape, unless it has none."""
    shape = common_shape(function, [node.shape for node in nodes])
    return shape, tuple(broadcast(node, shape) if node.shape else node for node in nodes)


def elementwise(op: str, *operands: Node) -> Node:
    operation, is_weak = TABLE[op], all(x.weak for x in operands)
    dtype = dtypes.computed(dtypes.common(op, operands))
    if is_weak and dtype == BOOL and "b" not in operation.takes:
        dtype = dtypes.I64
    dtypes.require(op, dtype, operation.takes)
    if operation.gives == "float":
        dtype = F64 if is_weak else dtypes.floating(dtype)
    shape, inputs = alike(op, [cast(x, dtype, is_weak) for x in operands])
    result = BOOL if operation.gives == "bool" else dtype
    return _folded(Node(op, inputs, shape, result, weak=is_weak))


def where(condition: Node, x: Node, y: Node) -> Node:
    dtypes.require("where's condition", condition.dtype, "b")
    dtype, is_weak = dtypes.common("where", (x, y)), condition.weak and x.weak and y.weak
    if x.weak and y.weak and not is_weak:
        dtype = dtypes.default(dtype)
    operands = cast(condition, BOOL, is_weak), cast(x, dtype, is_weak), cast(y, dtype, is_weak)
    shape, inputs = alike("where", operands)
    return _folded(Node("where", inputs, shape, dtype, weak=is_weak))


def checked(index: Node, length: int) -> Node:
    dtypes.require("an index", index.dtype, "iu")
    if not length and index.size:
        raise misuse("an empty axis has no element to take", "Check the array's shape.")
    index = strong(index)
    index = cast(index, dtypes.at_least_32_bits(index.dtype))
    return Node("checked", (index,), index.shape, I32, (length,))


def reshape(x: Node, shape: Shape) -> Node:
    x = strong(x)
    if x.op == "reshape":
        x = x.inputs[0]
    return x if x.shape == shape else Node("reshape", (x,), shape, x.dtype)


def flat(x: Node) -> Node:
    return reshape(x, (x.size,))


def broadcast(x: Node, shape: Shape) -> Node:
    x = reshape(x, (1,) * (len(shape) - x.ndim) + x.shape)
    return x if x.shape == shape else Node("broadcast", (x,), sized(shape), x.dtype)


def transpose(x: Node, axes: Sequence[int]) -> Node:
    shape, moved = tuple(x.shape[k] for k in axes), [k for k in axes if x.shape[k] != 1]
    if moved == sorted(moved):
        return reshape(x, shape)
    return Node("transpose", (x,), shape, x.dtype, tuple(axes))


def _bounds(ranges: Sequence[range]) -> tuple[Shape, Shape]:
    return tuple(r.start if r else 0 for r in ranges), tuple(r.step if r[1:] else 1 for r in ranges)


def ranges_of(node: Node) -> list[range]:
    """Those that a `slice` or a `place` was made from."""
    shape = node.shape if node.op == "slice" else node.inputs[1].shape
    return [range(a, a + n * step, step) for a, step, n in zip(*node.attrs, shape, strict=True)]


def along(shape: Shape, axis: int, part: slice) -> list[range]:
    return [range(n)[part] if k == axis else range(n) for k, n in enumerate(shape)]


def sliced(x: Node, ranges: Sequence[range]) -> Node:
    if list(ranges) == list(map(range, x.shape)):
        return x
    return Node("slice", (x,), tuple(map(len, ranges)), x.dtype, _bounds(ranges))


def placed(base: Node, x: Node, ranges: Sequence[range]) -> Node:
    if list(ranges) == list(map(range, base.shape)):
        return x
    return Node("place", (base, x), base.shape, base.dtype, _bounds(ranges)) if x.size else base


def shifted(x: Node, axis: int, first: Scalar) -> Node:
    """Each element one place further along, behind `first`."""
    kept = sliced(x, along(x.shape, axis, slice(None, -1)))
    return placed(filled(x.shape, first, x.dtype), kept, along(x.shape, axis, slice(1, None)))


def flipped(x: Node, axis: int) -> Node:
    return sliced(x, along(x.shape, axis, slice(None, None, -1)))


def take(x: Node, index: Node) -> Node:
    return Node("take", (flat(x), index), index.shape, x.dtype)


def scatter_add(base: Node, index: Node, x: Node) -> Node:
    """Atomics have 32 bits or more, and a wider integer wraps to the same."""
    wide = dtypes.at_least_32_bits(base.dtype)
    inputs = flat(cast(base, wide)), index, broadcast(cast(x, wide), index.shape)
    return cast(reshape(Node("scatter_add", inputs, (base.size,), wide), base.shape), base.dtype)


def reduce(op: str, x: Node, axes: Sequence[int]) -> Node:
    shape = tuple(n for k, n in enumerate(x.shape) if k not in axes)
    return Node("reduce", (x,), sized(shape), x.dtype, (op, tuple(sorted(axes)))) if axes else x


def scan(op: str, x: Node, axis: int) -> Node:
    return Node("scan", (x,), x.shape, x.dtype, (op, axis))


def recur(a: Node, b: Node, axis: int) -> Node:
    return Node("recur", (a, b), b.shape, b.dtype, (axis,))


def matmul(a: Node, b: Node) -> Node:
    return Node("matmul", (a, b), sized((*a.shape[:-1], b.shape[-1])), a.dtype)


def swapped(x: Node) -> Node:
    """With its last two axes exchanged."""
    return transpose(x, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))
