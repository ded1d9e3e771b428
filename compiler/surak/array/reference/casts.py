"""Constants, casts and checked indices."""

import math
from collections.abc import Callable

import numpy as np

from surak.array.graph import DType, Node
from surak.array.reference.numbers import Array, Value
from surak.errors import KernelFault, LaunchError


def cast(node: Node, x: Value) -> Array:
    if not isinstance(x, np.ndarray) and type(x) is int:
        return _from_unbounded(node, x)
    array = np.asarray(x)
    if array.dtype.kind == "f" and node.dtype.kind in "iu":
        return _saturated(array.astype(np.float64), node.dtype)
    return np.asarray(array != 0 if node.dtype.kind == "b" else array.astype(node.dtype))


def _saturated(x: Array, dtype: DType) -> Array:
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    # Both ends are powers of two or zero, so they are exact as floats, which `most` may not be.
    low, high = x <= float(least), x >= float(most + 1)
    inside = np.where(low | high | np.isnan(x), 0, np.trunc(x)).astype(dtype)
    return np.where(low, dtype.type(least), np.where(high, dtype.type(most), inside))


def _from_unbounded(node: Node, x: int) -> Array:
    dtype = node.dtype
    if dtype.kind == "f":
        return np.asarray(as_float(x, np.finfo(dtype).nmant + 1)).astype(dtype)
    if dtype.kind != "b" and not np.iinfo(dtype).min <= x <= np.iinfo(dtype).max:
        raise LaunchError(f"{x} does not fit {dtype}", node.pos, "Use a wider dtype.")
    return np.asarray(x != 0 if dtype.kind == "b" else x, dtype)


def as_float(x: int, digits: int = 53) -> float:
    """Rounded once, to so many binary digits."""
    unit = 1 << max(0, x.bit_length() - digits)
    whole, rest = divmod(x, unit)
    whole += 2 * rest > unit or (2 * rest == unit and whole % 2 == 1)
    try:
        return float(whole * unit)
    except OverflowError:
        return math.inf if x > 0 else -math.inf


def _checked(node: Node, x: Array) -> Array:
    (n,) = node.attrs
    if (stray := (x < -n) | (x >= n)).any():
        cause = f"index {x[stray][0]} is out of bounds for an axis of length {n}"
        raise KernelFault(cause, node.pos, "Keep each index within its axis.")
    index = x.astype(np.int64)
    return np.where(index < 0, index + n, index)


RULES: dict[str, Callable[..., Array]] = {
    "const": lambda node: cast(node, node.attrs[0]),
    "cast": cast,
    "checked": _checked,
}
