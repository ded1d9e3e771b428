"""sinh, cosh and tanh, of |x| = n * ln(2) + r as for exp."""

from surak.lang.functions import func
from surak.lang.intrinsics import copysign, fma
from surak.lang.scalars import f32, f64
from surak.mathlib.constants import DOUBLE, SINGLE
from surak.mathlib.doubleword import long_sum
from surak.mathlib.exponential import reduce
from surak.mathlib.generic import Real, Width
from surak.mathlib.polynomial import evaluate
from surak.mathlib.scaling import scale, two_to


@func
def sinh_f32(x: f32) -> f32:
    return copysign(_half_sum(abs(x), -1.0, SINGLE), x)


@func
def sinh_f64(x: f64) -> f64:
    return copysign(_half_sum(abs(x), -1.0, DOUBLE), x)


@func
def cosh_f32(x: f32) -> f32:
    return _half_sum(abs(x), 1.0, SINGLE)


@func
def cosh_f64(x: f64) -> f64:
    return _half_sum(abs(x), 1.0, DOUBLE)


@func
def tanh_f32(x: f32) -> f32:
    return _tanh(x, SINGLE)


@func
def tanh_f64(x: f64) -> f64:
    return _tanh(x, DOUBLE)


@func
def _half_sum(x: Real, sign: Real, width: Width) -> Real:
    """(exp(x) + sign * exp(-x)) / 2, for x >= 0.

    That is 2**(n - 1) * ((1 + t) * cosh(r) + (1 - t) * sinh(r)), where t = sign / 4**n. It needs
    no division, nothing cancels near zero, and nothing overflows before the result does.
    """
    n, exponents, r_high = reduce(min(x, width.exp_range[1] + 1.0), width)
    r_low = n * -width.ln2[1]
    r = r_high + r_low
    z = r * r
    t = sign * two_to(-2.0 * min(n, width.format.bits // 2), width)
    even, lost = long_sum(1.0, t)
    odd = 1.0 - t
    small = fma(odd, fma(r * z, evaluate(width.sinh, z), r_low), lost)
    small = fma(even * z, evaluate(width.cosh, z), small)
    return scale(even + fma(odd, r_high, small), exponents - 1, width)


@func
def _tanh(x: Real, width: Width) -> Real:
    """1 - 2 / (exp(2 * x) + 1), or a series where that would cancel."""
    size = min(abs(x), width.format.bits // 2)
    z = size * size
    near = fma(size * z, evaluate(width.tanh, z), size)
    n, _, rest = reduce(2.0 * size, width)
    r = fma(n, -width.ln2[1], rest)
    power = two_to(n, width)
    far = 1.0 - 2.0 / fma(power, fma(r * r, evaluate(width.exp, r), r), power + 1.0)
    return copysign(near if size < width.tanh_end else far, x)
