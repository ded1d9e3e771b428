"""A correctly rounded fused multiply-add, which NumPy lacks.

Both widths keep the exact result as a sum of floats and add its small parts *rounding to odd*,
which leaves a trace of any lost bit for the last rounding to see (Boldo and Melquiond).
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_SPLITTER = 2.0**27 + 1
_SAFE = 2.0**450  # with factors within this of 1, no partial product overflows or is subnormal


def fma(a: Any, b: Any, c: Any) -> Any:
    shape = np.broadcast_shapes(np.shape(a), np.shape(b), np.shape(c))
    x, y, z = (np.broadcast_to(v, shape).astype(np.float64).ravel() for v in (a, b, c))
    result = _add_to_odd(x * y, z) if a.dtype == np.float32 else _fma64(x, y, z)
    return result.astype(a.dtype).reshape(shape)


def _exact_sum(a: _Floats, b: _Floats) -> tuple[_Floats, _Floats]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _add_to_odd(a: _Floats, b: _Floats) -> _Floats:
    total, error = _exact_sum(a, b)
    bits = total.view(np.int64)
    adjust = (error != 0) & np.isfinite(total) & (bits & 1 == 0)
    outwards = (error > 0) == (total > 0)
    odd: NDArray[np.int64] = bits + adjust * (2 * outwards - 1)
    return odd.view(np.float64)


def _halves(a: _Floats) -> tuple[_Floats, _Floats]:
    scaled = a * _SPLITTER
    high = scaled - (scaled - a)
    return high, a - high


def _fma64(a: _Floats, b: _Floats, c: _Floats) -> _Floats:
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    error = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    high, low = _exact_sum(c, product)
    result = high + _add_to_odd(low, error)
    ordinary = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    result = np.where(ordinary, np.where(np.isfinite(c), result, c), product + c)
    moderate = [(np.abs(v) < _SAFE) & (np.abs(v) > 1 / _SAFE) for v in (a, b)]
    safe = moderate[0] & moderate[1] & (np.abs(c) < _SAFE**2)
    for k in np.flatnonzero(ordinary & np.isfinite(c) & ~safe):
        result[k] = _by_fractions(float(a[k]), float(b[k]), float(c[k]))
    return result


def _by_fractions(a: float, b: float, c: float) -> float:
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
