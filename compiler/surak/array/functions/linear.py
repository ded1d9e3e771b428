"""Products of matrices, vectors and tensors."""

import math
from typing import Any

from surak.array import build, dtypes
from surak.array.arrays import Array
from surak.array.dtypes import misuse
from surak.array.functions import axes as read
from surak.array.functions import shapes, statistics
from surak.array.graph import Node
from surak.array.tracing import node_of, operand, operation, traced


@operation
def matmul(x1: Any, x2: Any, /) -> Array:
    a, b = node_of(x1), node_of(x2)
    if not a.shape or not b.shape or a.shape[-1] != b.shape[-min(2, b.ndim)]:
        cause = f"the shapes {a.shape} and {b.shape} cannot be multiplied as matrices"
        raise misuse(cause, "Give the second a row for each column of the first.")
    dtype = dtypes.computed(dtypes.common("matmul", (a, b)))
    dtypes.require("matmul", dtype, "iuf")
    stack = build.common_shape("matmul", [a.shape[:-2], b.shape[:-2]])
    shape = (*stack, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    a, b = (build.cast(x, dtypes.at_least_32_bits(dtype)) for x in (a, b))
    b = b if b.ndim > 1 else build.reshape(b, (b.size, 1))
    if b.ndim == 2:  # the first's stack is only more rows
        a = build.reshape(a, (math.prod(a.shape[:-1]), a.shape[-1]))
    else:
        a = a if a.ndim > 1 else build.reshape(a, (1, a.size))
        a, b = _stacked(a, stack), _stacked(b, stack)
    return traced(build.cast(build.reshape(build.matmul(a, b), shape), dtype))


def _stacked(x: Node, stack: tuple[int, ...]) -> Node:
    matrix = x.shape[-2:]
    return build.reshape(build.broadcast(x, stack + matrix), (math.prod(stack), *matrix))


@operation
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    a, b = (shapes.moveaxis(x, read.whole("an axis", axis), -1) for x in (x1, x2))
    if a.shape[-1] != b.shape[-1]:
        cause = f"vectors of {a.shape[-1]} and {b.shape[-1]} elements have no dot product"
        raise misuse(cause, "Give them one length along that axis.")
    dtypes.require("vecdot", dtypes.common("vecdot", (node_of(a), node_of(b))), "iuf")
    build.common_shape("vecdot", (a.shape, b.shape))
    products = a * b
    return statistics.sum(products, axis=-1, dtype=products.dtype)


@operation
def tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Array:
    a, b = operand(x1), operand(x2)
    dtypes.require("tensordot", dtypes.common("tensordot", (node_of(a), node_of(b))), "iuf")
    if not isinstance(axes, tuple | list):
        count = read.count("`axes`", axes)
        axes = range(-count, 0), range(count)
    if len(axes) != 2:
        raise misuse(f"`axes` cannot be {axes}", "Give a count, or the axes of each array.")
    left, right = read.axes(axes[0], a.ndim), read.axes(axes[1], b.ndim)
    summed = [a.shape[k] for k in left]
    if summed != [b.shape[k] for k in right]:
        cause = f"the shapes {a.shape} and {b.shape} differ along the axes {left} and {right}"
        raise misuse(cause, "Give each pair of axes one length.")
    a = shapes.moveaxis(a, left, range(-len(left), 0))
    b = shapes.moveaxis(b, right, range(len(right)))
    rows, columns = a.shape[: a.ndim - len(left)], b.shape[len(right) :]
    a = shapes.reshape(a, (math.prod(rows), math.prod(summed)))
    b = shapes.reshape(b, (math.prod(summed), math.prod(columns)))
    return shapes.reshape(matmul(a, b), rows + columns)
