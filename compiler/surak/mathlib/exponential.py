"""exp(x) = 2**n * exp(r), where n is the integer nearest x / ln(2) and r = x - n * ln(2).

There is no slow path, because results that underflow are common in real kernels.
"""

from surak.lang.functions import func
from surak.lang.intrinsics import bitcast, fma
from surak.lang.scalars import f32, f64
from surak.mathlib.constants import DOUBLE, SINGLE
from surak.mathlib.doubleword import long_fma, long_sum
from surak.mathlib.generic import Real, Width, Word
from surak.mathlib.polynomial import evaluate
from surak.mathlib.scaling import scale, two_to


@func
def exp_f32(x: f32) -> f32:
    return _exp(x, SINGLE)


@func
def exp_f64(x: f64) -> f64:
    return _exp(x, DOUBLE)


@func
def exp2_f32(x: f32) -> f32:
    return _exp2(x, SINGLE)


@func
def exp2_f64(x: f64) -> f64:
    return _exp2(x, DOUBLE)


@func
def expm1_f32(x: f32) -> f32:
    return _expm1(x, SINGLE)


@func
def expm1_f64(x: f64) -> f64:
    return _expm1(x, DOUBLE)


@func
def _exp(x: Real, width: Width) -> Real:
    n, exponents, rest = reduce(_clamp(x, width), width)
    r = fma(n, -width.ln2[1], rest)
    return scale(fma(fma(evaluate(width.exp, r), r, 1.0), r, 1.0), exponents, width)


@func
def _exp2(x: Real, width: Width) -> Real:
    form = width.format
    clamped = min(max(x, -1.5 * form.bias), 1.5 * form.bias)
    rounded = clamped + (form.rounder + 2 * form.bias)
    r = clamped - (rounded - (form.rounder + 2 * form.bias))
    return scale(fma(evaluate(width.exp2, r), r, 1.0), bitcast(form.word, rounded), width)


@func
def _expm1(x: Real, width: Width) -> Real:
    """2**n * (exp(r) - 1) + (2**n - 1). Half of that is computed, since 2**n alone may overflow."""
    n, _, r_high = reduce(min(max(x, -width.format.bits), width.exp_range[1]), width)
    r_low = n * -width.ln2[1]
    r = r_high + r_low
    half = two_to(n - 1.0, width)
    head, lost = long_fma(half, r_high, half - 0.5)
    result = 2.0 * (head + fma(half, fma(r * r, evaluate(width.exp, r), r_low), lost))
    # Halving would lose a subnormal's last bit, and the sums would lose the sign of zero.
    return x if abs(x) < 2.0**-width.format.bits else result


@func
def long_exp(high: Real, low: Real, width: Width) -> Real:
    """exp(high + low), so near before its last rounding that a representable result is exact."""
    clamped = _clamp(high, width)
    # Beside a `high` that is out of range, `low` may be large or NaN.
    head, tail, exponents = exp_parts(clamped, low if clamped == high else 0.0, width)
    return scale(head + tail, exponents, width)


@func
def exp_parts(high: Real, low: Real, width: Width) -> tuple[Real, Real, Word]:
    """exp(high + low) as a sum near 1 and the exponents to scale it by, for `high` in range."""
    n, exponents, r_high = reduce(high, width)
    r_low = fma(n, -width.ln2[1], low)
    r = r_high + r_low
    head, lost = long_sum(1.0, r_high)
    return head, fma(r * r, evaluate(width.exp, r), lost + r_low), exponents


@func
def _clamp(x: Real, width: Width) -> Real:
    return min(max(x, width.exp_range[0]), width.exp_range[1])


@func
def reduce(x: Real, width: Width) -> tuple[Real, Word, Real]:
    """n; a word that ends in n plus twice the bias; and exactly x - n * ln2[0]."""
    rounded = fma(x, width.log2_e[0], width.format.rounder + 2 * width.format.bias)
    n = rounded - (width.format.rounder + 2 * width.format.bias)
    return n, bitcast(width.format.word, rounded), fma(n, -width.ln2[0], x)
