"""pow(x, y) = exp(y * log(x)), with the special cases of C's pow.

The error of the logarithm is multiplied by up to 745, so it and the product are double words.
"""

import math

from surak.lang.functions import func, rare
from surak.lang.intrinsics import copysign, fma, isinf, isnan, trunc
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
    size = abs(x)
    e, m = split(size, width)
    result = _pow_of_parts(e, m, 0.0 if size == 1.0 else y, width)  # 1 ** y is 1, even for NaN
    if is_unusual(x, width):
        # Negative and zero bases are common, so they stay in vector code. Positive data skip it.
        of_zero = math.inf if y < 0.0 else 0.0 if y > 0.0 else result
        result = _with_sign(of_zero if size == 0.0 else result, x, y)
        if is_unusual(size, width) & (size != 0.0):
            result = unusual(x, y)
    return result


@func
def _with_sign(magnitude: Real, x: Real, y: Real) -> Real:
    """x**y, given |x|**y and that x is finite or y is whole."""
    is_whole = trunc(y) == y
    is_odd = is_whole & (trunc(0.5 * y) != 0.5 * y)
    signed = copysign(magnitude, x) if is_odd else magnitude
    return signed if is_whole | (x >= 0.0) else math.nan


@func
def _pow_of_parts(e: Real, m: Real, y: Real, width: Width) -> Real:
    log_high, log_low = long_log(e, m, width)
    high, low = long_product(y, log_high)
    return long_exp(high, fma(y, log_low, low), width)


@func
def _pow_unusual(x: Real, y: Real, width: Width) -> Real:
    """For a base that is subnormal, infinite or NaN."""
    if y == 0.0:
        return 1.0
    if isnan(x) or isnan(y):
        return math.nan
    if isinf(x):
        magnitude = width.format.real(math.inf if y > 0.0 else 0.0)
        return _with_sign(magnitude, x, y) if trunc(y) == y else magnitude
    e, m = split_any(abs(x), width)
    return _with_sign(_pow_of_parts(e, m, y, width), x, y)
