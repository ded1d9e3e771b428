"""How far one operation's result may rightly be from the reference's, on the same inputs.

A leeway is an absolute distance for each element. Infinity allows any value at all, as where some
order of adding overflows. None demands the same bits, though any NaN is like any other.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from surak.array.graph import DType, Node
from surak.array.reference import combining, moves
from surak.array.reference.elementwise import MATHS
from surak.array.reference.numbers import Array, Value, widened, wider

# The maths library promises 2 ULP, and the reference rounds too. The C library's error functions,
# which judge f64 in f64, may themselves be 5 ULP off.
_MATHS_ULP, _ERF_F64_ULP = 3, 8
# These are made of several of the library's functions.
_COMPOSED, _COMPOSED_ULP = ("asinh", "acosh", "atanh", "logaddexp"), 6
# Vulkan lets a quotient or a root be 2.5 to 3 ULP off, and the maths library is built on them.
_LOOSE_ULP, _LOOSE_MATHS_ULP = 4, 16
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "reciprocal", "square", "sqrt")
_SIGN_READERS = ("signbit", "copysign")
# Sums are pairwise or better, but may begin with a run of this many terms added in turn.
_SERIAL_RUN = 64


def is_reordered(node: Node) -> bool:
    """Whether it combines floats, in an order that may depend on the rest of the program."""
    return node.op in combining.RULES and node.dtype.kind == "f"


def is_unsettled(node: Node, loose: bool) -> bool:
    """Whether two right runs of it on one device may differ.

    `loose` is for fastmath and relaxed devices. A constant exponent changes how a power is found.
    """
    if node.weak or node.op in moves.RULES:
        return False
    if not any(each.dtype.kind == "f" for each in (node, *node.inputs)):
        return False
    return loose or is_reordered(node) or node.op in ("pow", *_SIGN_READERS)


def is_inexact(node: Node, loose: bool) -> bool:
    """Whether a right run of it may differ from the reference."""
    return is_unsettled(node, loose) or (node.op in MATHS and node.dtype.kind == "f")


def ulp(x: Array) -> Array:
    """The spacing of floats at each element. Infinity counts as the float after the greatest."""
    info = np.finfo(x.dtype)
    size = np.clip(np.nan_to_num(np.abs(x)), info.smallest_normal, info.max).astype(np.float64)
    return np.asarray(np.ldexp(float(info.eps), np.frexp(size)[1] - 1))


def leeway(
    node: Node, inputs: Sequence[Value], result: Value, fastmath: bool, relaxed: bool
) -> Array | None:
    loose = (fastmath or relaxed) and not node.weak
    if not is_inexact(node, loose):
        return None
    arrays, result = [np.asarray(x) for x in inputs], np.asarray(result)
    with np.errstate(all="ignore"):
        if is_reordered(node):
            found: Array | None = _COMBINED[node.op](node, result, *arrays)
        else:
            found = _elementwise(node, result, arrays, loose)
        if relaxed and loose:
            found = _relaxed(node, result, arrays, found)
    return None if found is None else np.broadcast_to(found, node.shape)


def _elementwise(node: Node, result: Array, inputs: list[Array], loose: bool) -> Array | None:
    if node.op in _SIGN_READERS:
        unspecified = np.isnan(inputs[-1])
        return np.where(unspecified, np.inf, 0.0) if unspecified.any() else None
    if node.dtype.kind != "f":
        return None
    if node.op in MATHS:
        # The terms of a logaddexp may cancel, and the logarithm among them is at most log 2.
        scale = np.abs(result)
        if node.op == "logaddexp":
            scale = np.maximum(scale, -np.clip(np.maximum(*inputs), -1, 0))
        return _maths_ulp(node, loose) * ulp(scale)
    if loose and node.op == "map":  # what rounds inside a helper cannot be seen from here
        size = np.abs(_finite(result))
        return np.asarray(math.sqrt(np.finfo(node.dtype).eps) * (size + size.mean()))
    if loose and node.op in ("add", "subtract"):  # regrouping keeps what the terms had lost
        return _LOOSE_ULP * ulp(np.maximum(np.abs(inputs[0]), np.abs(inputs[1])))
    return _LOOSE_ULP * ulp(result) if loose and node.op in _ARITHMETIC else None


def _maths_ulp(node: Node, loose: bool) -> int:
    if loose:
        return _LOOSE_MATHS_ULP
    if node.op in ("erf", "erfc") and node.dtype.itemsize == 8:
        return _ERF_F64_ULP
    return _COMPOSED_ULP if node.op in _COMPOSED else _MATHS_ULP


def _relaxed(node: Node, result: Array, inputs: list[Array], found: Array | None) -> Array:
    """Such a device may flush subnormals, lose a zero's sign, and mistake infinities and NaN."""
    found = np.zeros(()) if found is None else found
    floats = [x for x in (result, *inputs) if x.dtype.kind == "f"]
    odd = [~np.isfinite(x) | ((x != 0) & (abs(x) < np.finfo(x.dtype).tiny)) for x in floats]
    if is_reordered(node):
        odd = [np.asarray(each.any()) for each in odd]
    if node.dtype.kind == "f":
        found = found + np.finfo(node.dtype).tiny + (node.op == "cast") * ulp(result)
    return np.where(sum(odd), np.inf, found)


def _finite(x: Array) -> Array:
    return np.where(np.isfinite(x), widened(x), 0)


def _size(x: Array) -> Array:
    """Infinities and NaN decide a sum in any order, so they add nothing to its leeway."""
    return np.abs(_finite(x))


def _growth(roundings: Array | float, dtype: DType) -> Array:
    """The relative error that so many roundings may make, with one more for the reference's."""
    sides = 2 if np.finfo(wider(dtype)).nmant == np.finfo(dtype).nmant else 1
    return np.asarray(np.expm1(sides * (roundings + 1.0) * float(np.finfo(dtype).eps) / 2))


def _grain(x: Array) -> float:
    """The greatest power of two that divides every finite element."""
    fractions, exponents = np.frexp(x[np.isfinite(x) & (x != 0)].astype(np.float64))
    digits = np.ldexp(fractions, 53).astype(np.int64)
    return float(np.ldexp(digits & -digits, exponents - 53).min(initial=np.inf))


def _of_sum(dtype: DType, size: Array, roundings: Array | float, grain: float) -> Array:
    """`size` sums the terms' magnitudes. If it is few enough grains, no order has to round."""
    info = np.finfo(dtype)
    error = _growth(roundings, dtype) * size
    is_exact = (size <= grain * 2.0 ** (info.nmant + 1)) & (grain >= float(info.smallest_subnormal))
    return np.where(size + error > info.max, np.inf, np.where(is_exact, 0, error))


def _of_product(node: Node, result: Array, x: Array, terms: Array | float) -> Array:
    """Some order may overflow or underflow on the way, though the whole product does not."""
    info, size = np.finfo(node.dtype), np.where(np.isfinite(x) & (x != 0), np.abs(x), 1)
    rule = combining.RULES[node.op]
    most, least = rule(node, np.maximum(size, 1)), rule(node, np.minimum(size, 1))
    growth = _growth(terms, node.dtype)
    may_vanish = least < info.tiny * (1 + growth)
    error = growth * _size(result) + may_vanish * most * terms * info.smallest_subnormal
    is_wild = (most * (1 + growth) > info.max) | (may_vanish & np.isinf(result))
    return np.where(is_wild, np.inf, error)


def _of_reduction(node: Node, result: Array, x: Array) -> Array:
    op, along = node.attrs
    if op not in ("add", "multiply") or not x.size:
        return np.zeros(())
    terms = np.asarray(x.size / node.size) if node.op == "reduce" else _places(x, along) + 1
    if op == "multiply":
        return _of_product(node, result, x, terms)
    roundings = np.minimum(terms - 1, _SERIAL_RUN + np.log2(terms))
    return _of_sum(node.dtype, combining.RULES[node.op](node, _size(x)), roundings, _grain(x))


def _places(x: Array, axis: int) -> Array:
    return np.arange(x.shape[axis]).reshape([-1 if k == axis else 1 for k in range(x.ndim)])


def _of_matmul(node: Node, result: Array, a: Array, b: Array) -> Array:
    terms, size = a.shape[-1], combining.matmul(node, _size(a), _size(b))
    error = _of_sum(node.dtype, size, terms, _grain(a) * _grain(b))
    return np.asarray(error + terms * float(np.finfo(node.dtype).smallest_subnormal))


def _of_scatter(node: Node, result: Array, base: Array, index: Array, x: Array) -> Array:
    size = combining.scatter_add(node, _size(base), index, _size(x))
    terms = np.bincount(index.ravel(), minlength=len(base))
    return _of_sum(node.dtype, size, terms, min(_grain(base), _grain(x)))


def _of_recurrence(node: Node, result: Array, a: Array, b: Array) -> Array:
    """A term meets two roundings for each place that it is carried, in whatever order.

    An order that multiplies a run of factors first may overflow, or underflow and lose a term.
    """
    (axis,), info = node.attrs, np.finfo(node.dtype)
    places, factors = _places(b, axis), _size(a)
    size = combining.recur(node, factors, _size(b))
    error = 2 * _growth(1, node.dtype) * combining.recur(node, factors, size)
    logs = np.cumsum(np.log(np.where((factors == 0) | (places == 0), 1, factors)), axis)
    best_run = np.exp(np.maximum.accumulate(logs - np.minimum.accumulate(logs, axis), axis))
    most = best_run * np.maximum.accumulate(np.maximum(size, 1), axis)
    is_wild = np.logical_or.accumulate(np.isinf(b) | (np.isinf(a) & (places > 0)), axis)
    lost = 2 * places * most * info.smallest_subnormal
    return np.where(is_wild | (most > info.max / 2), np.inf, error + lost)


_COMBINED: dict[str, Callable[..., Array]] = {
    "reduce": _of_reduction,
    "scan": _of_reduction,
    "matmul": _of_matmul,
    "scatter_add": _of_scatter,
    "recur": _of_recurrence,
}
