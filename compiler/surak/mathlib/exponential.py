"""exp(x) = 2**n * exp(r), where n is the integer nearest x / ln(2) and r = x - n * ln(2).

There is no slow path, because results that underflow are common in real kernels.
"""

from surak.lang.functions import func
from surak.lang.intrinsics import bitcast, fma
from surak.lang.scalars import f32, f64
from surak.mathlib.constants import DOUBLE, SINGLE
from surak.mathlib.doubleword import long_sum
from surak.mathlib.generic import Real, Width, Word
from surak.mathlib.polynomial import evaluate


@func
def exp_f32(x: f32) -> f32:
    return _exp(x, SINGLE)


@func
def exp_f64(x: f64) -> f64:
    return _exp(x, DOUBLE)


@func
def _exp(x: Real, width: Width) -> Real:
    n, exponents, rest = _reduce(_clamp(x, width), width)
    r = fma(n, -width.ln2[1], rest)
    return _scale(fma(fma(evaluate(width.exp, r), r, 1.0), r, 1.0), exponents, width)


@func
def long_exp(high: Real, low: Real, width: Width) -> Real:
    """exp(high + low), so near before its last rounding that a representable result is exact."""
    clamped = _clamp(high, width)
    n, exponents, r_high = _reduce(clamped, width)
    # Beside a `high` that is out of range, `low` may be large or NaN.
    r_low = fma(n, -width.ln2[1], low if clamped == high else 0.0)
    r = r_high + r_low
    head, lost = long_sum(1.0, r_high)
    return _scale(head + fma(r * r, evaluate(width.exp, r), lost + r_low), exponents, width)


@func
def _clamp(x: Real, width: Width) -> Real:
    return min(max(x, width.exp_range[0]), width.exp_range[1])


@func
def _reduce(x: Real, width: Width) -> tuple[Real, Word, Real]:
    """n; a word that ends in n plus twice the bias; and exactly x - n * ln2[0]."""
    rounded = fma(x, width.log2_e, width.format.rounder + 2 * width.format.bias)
    n = rounded - (width.format.rounder + 2 * width.format.bias)
    return n, bitcast(width.format.word, rounded), fma(n, -width.ln2[0], x)


@func
def _scale(value: Real, exponents: Word, width: Width) -> Real:
    """value * 2**n. Half of n always fits an exponent, and only the second product can round."""
    half = exponents >> 1
    first = bitcast(width.format.real, half << width.format.fraction_bits)
    second = bitcast(width.format.real, (exponents - half) << width.format.fraction_bits)
    return value * first * second
