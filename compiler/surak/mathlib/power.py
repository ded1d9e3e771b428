"""pow(x, y) = exp(y * log(x)), with the special cases of C's pow.

The error of the logarithm is multiplied by up to 745, so it and the product are double words.
"""

import math

from surak.lang.functions import func, rare
from surak.lang.intrinsics import copysign, fma, isnan, trunc
from surak.lang.scalars import f32, f64
from surak.mathlib.constants import DOUBLE, SINGLE
from surak.mathlib.doubleword import long_product
from surak.mathlib.exponential import long_exp
from surak.mathlib.generic import Real, Routine, Width
from surak.mathlib.logarithm import is_unusual, long_log, split, split_any


@func
def pow_f32(x: f32, y: f32) -> f32:
    return _pow(x, y, SINGLE, _pow_unusual_f32)


@func
def pow_f64(x: f64, y: f64) -> f64:
    return _pow(x, y, DOUBLE, _pow_unusual_f64)


@rare
def _pow_unusual_f32(x: f32, y: f32) -> f32:
    return _pow_unusual(x, y, SINGLE)


@rare
def _pow_unusual_f64(x: f64, y: f64) -> f64:
    return _pow_unusual(x, y, DOUBLE)


@func
def _pow(x: Real, y: Real, width: Width, unusual: Routine) -> Real:
    e, m = split(x, width)
    result = _pow_of_parts(e, m, 0.0 if x == 1.0 else y, width)  # 1 ** y is 1, even for NaN
    if is_unusual(x, width):
        result = unusual(x, y)
    return result


@func
def _pow_of_parts(e: Real, m: Real, y: Real, width: Width) -> Real:
    log_high, log_low = long_log(e, m, width)
    high, low = long_product(y, log_high)
    return long_exp(high, fma(y, log_low, low), width)


@func
def _pow_unusual(x: Real, y: Real, width: Width) -> Real:
    """For a base that is negative, zero, subnormal, infinite or NaN."""
    if y == 0.0:
        return 1.0
    is_whole = trunc(y) == y
    if isnan(x) or isnan(y) or (-math.inf < x < 0.0 and not is_whole):
        return math.nan
    magnitude = _pow_of_magnitude(abs(x), y, width)
    is_odd = is_whole and trunc(0.5 * y) != 0.5 * y
    return copysign(magnitude, x) if is_odd else magnitude


@func
def _pow_of_magnitude(x: Real, y: Real, width: Width) -> Real:
    if x == 1.0:
        return 1.0
    if x == 0.0 or x == math.inf:
        return math.inf if (x > 1.0) == (y > 0.0) else 0.0
    e, m = split_any(x, width)
    return _pow_of_parts(e, m, y, width)
