"""The nodes that work on each element apart."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from surak.array.graph import Node
from surak.array.reference.numbers import Array, widened
from surak.errors import KernelFault


def value(node: Node, *inputs: Array) -> Array:
    if inputs[0].dtype.kind != "f":
        if node.size:
            refuse_faults(node, inputs[-1])
        if node.op in _ON_INTEGERS:
            return np.asarray(_ON_INTEGERS[node.op](*inputs))
    if node.op in MATHS:
        return np.asarray(MATHS[node.op](*map(widened, inputs)))
    return np.asarray(_EXACT[node.op](*inputs))


def refuse_faults(node: Node, last: Any) -> None:
    """`last` is the last input of an operation on integers."""
    if node.op in ("floor_divide", "remainder") and np.any(last == 0):
        raise KernelFault("an integer is divided by zero", node.pos, "Keep the divisor from zero.")
    if node.op == "pow" and np.any(last < 0):
        remedy = "Cast the base to a float."
        raise KernelFault("an integer is raised to a negative power", node.pos, remedy)


def _minimum(a: Array, b: Array) -> Array:
    return np.where((b < a) | (b != b), b, a)


def _maximum(a: Array, b: Array) -> Array:
    return np.where((b > a) | (b != b), b, a)


def _sign(x: Array) -> Array:
    return np.where((x == 0) | (x != x), x, np.sign(x))


def _in_width(count: Array) -> Array:
    return (count >= 0) & (count < 8 * count.itemsize)


def _left_shift(x: Array, count: Array) -> Array:
    return np.where(_in_width(count), x << np.where(_in_width(count), count, 0), 0)


def _right_shift(x: Array, count: Array) -> Array:
    sign = -(x < 0).astype(x.dtype)
    return np.where(_in_width(count), x >> np.where(_in_width(count), count, 0), sign)


def _power(base: Array, exponent: Array) -> Array:
    """By squaring, which wraps at each step."""
    result = np.ones(np.broadcast_shapes(base.shape, exponent.shape), base.dtype)
    while (exponent > 0).any():
        result = np.where(exponent & 1, result * base, result)
        base, exponent = base * base, exponent >> 1
    return result


def _float_power(base: Array, exponent: Array) -> Array:
    """NumPy takes a root for a lone exponent of 0.5, which differs from C at -0 and -inf."""
    result = np.power(base, exponent)
    return np.where((exponent == 0.5) & ((base == 0) | np.isinf(base)), np.abs(base), result)


def _by_element(function: Callable[[float], float]) -> Callable[[Array], Array]:
    each = np.frompyfunc(function, 1, 1)
    return lambda x: np.asarray(each(x.astype(np.float64)), np.float64)


def _same(x: Array) -> Array:
    return x


def _numpy(names: str) -> dict[str, Callable[..., Any]]:
    return {name: getattr(np, name) for name in names.split()}


MATHS: dict[str, Callable[..., Any]] = {
    **_numpy("exp expm1 log log1p log2 log10 logaddexp sin cos tan asin acos atan atan2"),
    **_numpy("sinh cosh tanh asinh acosh atanh hypot"),
    "pow": _float_power,
    "erf": _by_element(math.erf),
    "erfc": _by_element(math.erfc),
}
"""Those that a device need not round correctly."""

_EXACT: dict[str, Callable[..., Any]] = {
    **_numpy("add subtract multiply divide floor_divide remainder reciprocal square sqrt"),
    **_numpy("abs negative positive copysign nextafter floor ceil trunc where"),
    **_numpy("equal not_equal less less_equal greater greater_equal"),
    **_numpy("isnan isinf isfinite signbit logical_and logical_or logical_xor logical_not"),
    **_numpy("bitwise_and bitwise_or bitwise_xor bitwise_invert"),
    "copy": _same,
    "stop_gradient": _same,
    "round": np.rint,
    "sign": _sign,
    "minimum": _minimum,
    "maximum": _maximum,
    "clip": lambda x, low, high: _minimum(_maximum(x, low), high),
}

_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    "floor": _same,
    "ceil": _same,
    "trunc": _same,
    "round": _same,
    "pow": _power,
    "bitwise_left_shift": _left_shift,
    "bitwise_right_shift": _right_shift,
    "mulhi": lambda a, b: (a.astype(np.uint64) * b.astype(np.uint64)) >> 32,
}
