"""Reductions and scans."""

import builtins
import math
from typing import Any

from surak.array import build, dtypes
from surak.array.arrays import Array
from surak.array.dtypes import misuse
from surak.array.functions import axes, shapes
from surak.array.functions.elementwise import astype, isnan, sqrt, stop_gradient, where
from surak.array.graph import Node
from surak.array.tracing import node_of, operand, operation, traced


def _reduced(op: str, x: Node, axis: Any, keepdims: bool) -> Array:
    gone = axes.axes(axis, x.ndim)
    result = build.reduce(op, x, gone)
    kept = tuple(1 if k in gone else n for k, n in enumerate(x.shape))
    return traced(build.reshape(result, kept) if keepdims else result)


def _count(x: Array, axis: Any) -> int:
    return math.prod(x.shape[k] for k in axes.axes(axis, x.ndim))


def _to_accumulate(function: str, x: Any, dtype: Any) -> Node:
    node = build.strong(node_of(x))
    if dtype is None:
        return build.cast(node, dtypes.at_least_32_bits(node.dtype))
    dtypes.require(function, wanted := dtypes.read(dtype), "iuf")
    return build.cast(build.cast(node, wanted), dtypes.computed(wanted))


def _as_asked(result: Array, dtype: Any) -> Array:
    return result if dtype is None else astype(result, dtype)


@operation
def sum(x: Any, /, *, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
    """Bools and narrow integers are added in 32 bits."""
    return _as_asked(_reduced("add", _to_accumulate("sum", x, dtype), axis, keepdims), dtype)


@operation
def prod(x: Any, /, *, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
    return _as_asked(_reduced("multiply", _to_accumulate("prod", x, dtype), axis, keepdims), dtype)


def _extreme(op: str, x: Any, axis: Any, keepdims: bool) -> Array:
    node = build.strong(node_of(x))
    dtypes.require(op.removesuffix("imum"), node.dtype, "iuf")
    if not _count(traced(node), axis):
        raise misuse(f"there is no {op} of no elements", f"Check the shape, which is {node.shape}.")
    return _reduced(op, build.cast(node, dtypes.computed(node.dtype)), axis, keepdims)


@operation
def min(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Array:
    return _extreme("minimum", x, axis, keepdims)


@operation
def max(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Array:
    return _extreme("maximum", x, axis, keepdims)


def _place_of(op: str, x: Any, axis: int | None, keepdims: bool) -> Array:
    """The first, and as in NumPy that of a NaN if there is one."""
    x = stop_gradient(x)
    x = astype(x, dtypes.I32) if x.dtype == dtypes.BOOL else x
    if axis is None:
        places = build.reshape(build.iota(x.size), x.shape)
    else:
        places = build.coordinate(x.shape, axes.axis(axis, x.ndim))
    is_best = (x == _extreme(op, x, axis, True)) | isnan(x)
    return min(where(is_best, traced(places), _count(x, axis) - 1), axis=axis, keepdims=keepdims)


@operation
def argmin(x: Any, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return _place_of("minimum", x, axis, keepdims)


@operation
def argmax(x: Any, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return _place_of("maximum", x, axis, keepdims)


@operation
def all(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Array:
    return _reduced("bitwise_and", node_of(astype(x, bool)), axis, keepdims)


@operation
def any(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Array:
    return _reduced("bitwise_or", node_of(astype(x, bool)), axis, keepdims)


@operation
def count_nonzero(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Array:
    return sum(astype(x, bool), axis=axis, keepdims=keepdims)


def _as_floats(x: Any) -> Array:
    x = operand(x)
    return astype(x, dtypes.floating(x.dtype))


@operation
def mean(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Array:
    x = _as_floats(x)
    return sum(x, axis=axis, keepdims=keepdims) / _count(x, axis)


@operation
def var(x: Any, /, *, axis: Any = None, correction: Any = 0.0, keepdims: bool = False) -> Array:
    """In two passes, since a mean of squares less a squared mean would cancel."""
    x = _as_floats(x)
    offsets = x - mean(x, axis=axis, keepdims=True)
    lost = axes.scalar("`correction`", correction)
    freedom = _count(x, axis) - (lost if node_of(lost).weak else astype(lost, x.dtype))
    total = sum(offsets * offsets, axis=axis, keepdims=keepdims)
    return total / where(freedom > 0, freedom, math.nan)


@operation
def std(x: Any, /, *, axis: Any = None, correction: Any = 0.0, keepdims: bool = False) -> Array:
    return sqrt(var(x, axis=axis, correction=correction, keepdims=keepdims))


def _scanned(function: str, op: str, x: Any, axis: Any, dtype: Any, has_initial: bool) -> Array:
    node = _to_accumulate(function, x, dtype)
    node = node if node.shape else build.flat(node)
    axis = axes.only_axis(function, axis, node.ndim)
    result = traced(build.scan(op, node, axis))
    if has_initial:
        shape = tuple(1 if k == axis else n for k, n in enumerate(node.shape))
        initial = traced(build.filled(shape, int(op == "multiply"), node.dtype))
        result = shapes.concat([initial, result], axis=axis)
    return _as_asked(result, dtype)


@operation
def cumulative_sum(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    return _scanned("cumulative_sum", "add", x, axis, dtype, include_initial)


@operation
def cumulative_prod(
    x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Array:
    return _scanned("cumulative_prod", "multiply", x, axis, dtype, include_initial)


@operation
def diff(
    x: Any, /, *, axis: int = -1, n: int = 1, prepend: Any = None, append: Any = None
) -> Array:
    """As in NumPy, a scalar to prepend or append stands for one row of that value."""
    x = operand(x)
    dtypes.require("diff", x.dtype, "iuf")
    axis = axes.axis(axis, x.ndim)
    parts = [operand(part) for part in (prepend, x, append) if part is not None]
    dtype = dtypes.common("diff", [node_of(part) for part in parts])
    row = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    parts = [shapes.broadcast_to(astype(part, dtype), part.shape or row) for part in parts]
    x, before = shapes.concat(parts, axis=axis), (slice(None),) * axis
    for _ in range(builtins.min(axes.count("`n`", n), x.shape[axis])):
        x = x[*before, 1:] - x[*before, :-1]
    return x  # type: ignore[no-any-return]
