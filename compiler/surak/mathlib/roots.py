"""rsqrt, cbrt and hypot."""

import math

from surak.lang.functions import func
from surak.lang.intrinsics import bitcast, copysign, fma, sqrt
from surak.lang.scalars import f32, f64
from surak.mathlib.constants import DOUBLE, SINGLE
from surak.mathlib.doubleword import long_product
from surak.mathlib.generic import Real, Width
from surak.mathlib.logarithm import split_any
from surak.mathlib.polynomial import evaluate
from surak.mathlib.scaling import two_to


@func
def rsqrt_f32(x: f32) -> f32:
    return 1.0 / sqrt(x)


@func
def rsqrt_f64(x: f64) -> f64:
    return 1.0 / sqrt(x)


@func
def cbrt_f32(x: f32) -> f32:
    return _cbrt(x, SINGLE)


@func
def cbrt_f64(x: f64) -> f64:
    return _cbrt(x, DOUBLE)


@func
def hypot_f32(x: f32, y: f32) -> f32:
    return _hypot(x, y, SINGLE)


@func
def hypot_f64(x: f64, y: f64) -> f64:
    return _hypot(x, y, DOUBLE)


@func
def _cbrt(x: Real, width: Width) -> Real:
    """|x| = 8**n * t. An estimate of t**(-2 / 3) gives the root of t, and the slope to mend it."""
    size = abs(x)
    e, m = split_any(size, width)
    n = fma(e, 1 / 3, width.format.rounder) - width.format.rounder
    spare = fma(n, -3.0, e)  # -1, 0 or 1
    t = m * two_to(spare, width)
    factor = width.cbrt_4 if spare < 0.0 else 1 / width.cbrt_4 if spare > 0.0 else 1.0
    slope = evaluate(width.cbrt, m - 1.0) * factor
    guess = t * slope
    # Newton's step is given an exact residual, so that a perfect cube comes out exactly.
    square, square_low = long_product(guess, guess)
    residual = fma(-guess, square_low, fma(-guess, square, t))
    root = fma(residual, slope * (1 / 3), guess) * two_to(n, width)
    return copysign(root, x) if (size > 0.0) & (size < math.inf) else x


@func
def _hypot(x: Real, y: Real, width: Width) -> Real:
    """Both sides are measured in a power of two near the longer, so that its square is in range."""
    form = width.format
    a, b = abs(x), abs(y)
    longer, shorter = (a if a > b else b), (b if a > b else a)
    binade = bitcast(form.real, bitcast(form.signed, longer) & -form.exponent_unit)
    unit = min(max(binade, form.least_normal), 1 / form.least_normal)
    inverse = bitcast(form.real, 2 * form.bias * form.exponent_unit - bitcast(form.word, unit))
    longer, shorter = longer * inverse, shorter * inverse
    length = sqrt(fma(longer, longer, shorter * shorter)) * unit
    return math.inf if (a == math.inf) | (b == math.inf) else length
