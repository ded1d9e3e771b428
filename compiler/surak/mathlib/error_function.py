"""erf and erfc. Neither has a slow path."""

from surak.lang.functions import func
from surak.lang.intrinsics import copysign, fma
from surak.lang.scalars import f32, f64
from surak.mathlib.constants import DOUBLE, SINGLE
from surak.mathlib.doubleword import long_product, quotient_of_sums
from surak.mathlib.exponential import exp_parts
from surak.mathlib.generic import Real, Width
from surak.mathlib.polynomial import evaluate
from surak.mathlib.scaling import scale, two_to


@func
def erf_f32(x: f32) -> f32:
    return _erf(x, SINGLE)


@func
def erf_f64(x: f64) -> f64:
    return _erf(x, DOUBLE)


@func
def erfc_f32(x: f32) -> f32:
    return _erfc(x, SINGLE)


@func
def erfc_f64(x: f64) -> f64:
    return _erfc(x, DOUBLE)


@func
def _erf(x: Real, width: Width) -> Real:
    """A series up to 1. Beyond that erfc is small, so a rough one does."""
    size = min(abs(x), width.erf_limit)
    near = fma(size, evaluate(width.erf, size * size), size)
    exponent = evaluate(width.log_erfc, size - 1.0)
    n = (exponent + width.format.rounder) - width.format.rounder
    r = exponent - n
    far = fma(-two_to(n, width), fma(evaluate(width.exp2, r), r, 1.0), 1.0)
    return copysign(near if size < 1.0 else far, x)


@func
def _erfc(x: Real, width: Width) -> Real:
    """exp(-x**2) * (1 + q) / (1 + slope * x), where q is small and so its errors count little."""
    size = min(abs(x), width.erfc_limit)
    u = size / (size + width.erfc_centre)
    q = u * evaluate(width.erfc, u - 0.5)
    high, low = long_product(-size, size)
    head, tail, exponents = exp_parts(high, low, width)
    divisor = fma(size, width.erfc_slope, 1.0)
    divisor_low = fma(size, width.erfc_slope, 1.0 - divisor)
    value = quotient_of_sums(head, fma(head + tail, q, tail), divisor, divisor_low)
    result = scale(value, exponents, width)
    return 2.0 - result if x < 0.0 else result
