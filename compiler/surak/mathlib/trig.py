"""sin, cos and tan, of x = n * pi / 2 + r with |r| <= pi / 4. cos is sin a quadrant on."""

import math

from surak.lang.functions import func, rare
from surak.lang.intrinsics import bitcast, fma, isinf
from surak.lang.scalars import f32, f64, i32
from surak.mathlib.constants import DOUBLE, SINGLE
from surak.mathlib.doubleword import (
    halves,
    high_word,
    long_fma,
    long_product,
    long_sum,
    quotient_of_sums,
)
from surak.mathlib.generic import Real, Routine, Width, Word
from surak.mathlib.polynomial import evaluate


@func
def sin_f32(x: f32) -> f32:
    return _sine(x, 0, SINGLE, _sine_huge_f32)


@func
def sin_f64(x: f64) -> f64:
    return _sine(x, 0, DOUBLE, _sine_huge_f64)


@func
def cos_f32(x: f32) -> f32:
    return _sine(x, 1, SINGLE, _sine_huge_f32)


@func
def cos_f64(x: f64) -> f64:
    return _sine(x, 1, DOUBLE, _sine_huge_f64)


@func
def tan_f32(x: f32) -> f32:
    return _tan(x, SINGLE, _tan_huge_f32)


@func
def tan_f64(x: f64) -> f64:
    return _tan(x, DOUBLE, _tan_huge_f64)


@rare
def _sine_huge_f32(x: f32, ahead: i32) -> f32:
    return _sine_huge(x, ahead, SINGLE)


@rare
def _sine_huge_f64(x: f64, ahead: i32) -> f64:
    return _sine_huge(x, ahead, DOUBLE)


@rare
def _tan_huge_f32(x: f32) -> f32:
    return _tan_huge(x, SINGLE)


@rare
def _tan_huge_f64(x: f64) -> f64:
    return _tan_huge(x, DOUBLE)


@func
def _sine(x: Real, ahead: i32, width: Width, huge: Routine) -> Real:
    """sin(x + ahead * pi / 2)."""
    rounder = width.format.rounder + width.format.real(ahead)
    rounded = fma(x, width.two_over_pi, rounder)
    n = rounded - rounder
    # Every part of pi / 2 is positive, so that -0.0 comes through with its sign.
    r = fma(n, -width.half_pi[2], fma(n, -width.half_pi[1], fma(n, -width.half_pi[0], x)))
    result = _sine_in_quadrant(r, bitcast(width.format.word, rounded), width)
    if abs(x) > width.trig_limit:
        result = huge(x, ahead)
    return result


@func
def _sine_in_quadrant(r: Real, quadrant: Word, width: Width) -> Real:
    """sin(r + quadrant * pi / 2). Only the quadrant's last two bits count."""
    form = width.format
    z = r * r
    cube = fma(r, z, 0.0)  # +0.0 for either zero; the negative series then keeps the sign of r
    sine = fma(cube, evaluate(width.sin, z), r)
    cosine = fma(z, evaluate(width.cos, z), 1.0)
    value = sine if quadrant & 1 == 0 else cosine
    sign = (quadrant << (form.bits - 2)) & form.sign_bit
    return bitcast(form.real, bitcast(form.word, value) ^ sign)


@func
def _tan(x: Real, width: Width, huge: Routine) -> Real:
    """The tangent magnifies the error of r more than the sine does, so r is a double word."""
    rounded = fma(x, width.two_over_pi, width.format.rounder)
    n = rounded - width.format.rounder
    second, second_low = long_product(n, -width.half_pi[1])
    # This sum is exact even if `second` is the larger, since its last place is the finer.
    head, lost = long_sum(fma(n, -width.half_pi[0], x), second)
    r, r_low = long_sum(head, fma(n, -width.half_pi[2], lost + second_low))
    tangent = _tan_in_quadrant(r, r_low, bitcast(width.format.word, rounded), width)
    result = x if x == 0.0 else tangent
    if abs(x) > width.trig_limit:
        result = huge(x)
    return result


@func
def _tan_in_quadrant(r: Real, r_low: Real, quadrant: Word, width: Width) -> Real:
    """tan(r + r_low + quadrant * pi / 2), from a sine and a cosine that are not yet rounded."""
    z, z_low = long_product(r, r)
    sine, sine_low = long_fma(r * z, evaluate(width.sin, z), r)
    cosine, cosine_low = long_fma(z, evaluate(width.cos, z), 1.0)
    sine_low = fma(r_low, cosine, sine_low)
    cosine_low = fma(-r_low, sine, fma(z_low, -0.5, cosine_low))
    is_even = quadrant & 1 == 0
    above, above_low = (sine if is_even else -cosine), (sine_low if is_even else -cosine_low)
    below, below_low = (cosine if is_even else sine), (cosine_low if is_even else sine_low)
    return quotient_of_sums(above, above_low, below, below_low)


@func
def _sine_huge(x: Real, ahead: i32, width: Width) -> Real:
    if isinf(x):
        return math.nan
    r, _, quadrant = _reduce_huge(x, width)
    return _sine_in_quadrant(r, quadrant + width.format.word(ahead), width)


@func
def _tan_huge(x: Real, width: Width) -> Real:
    if isinf(x):
        return math.nan
    r, r_low, quadrant = _reduce_huge(x, width)
    return _tan_in_quadrant(r, r_low, quadrant, width)


@func
def _reduce_huge(x: Real, width: Width) -> tuple[Real, Real, Word]:
    """r as a sum, and the quadrant: the reduction of Payne and Hanek, in fixed point."""
    form = width.format
    upper, lower = _turns(abs(x), width)
    quadrant = (upper + (1 << (form.bits - 3))) >> (form.bits - 2)
    r, r_low = _radians(bitcast(form.signed, upper - (quadrant << (form.bits - 2))), lower, width)
    if x < 0.0:
        return -r, -r_low, 4 - quadrant
    return r, r_low, quadrant


@func
def _turns(x: Real, width: Width) -> tuple[Word, Word]:
    """The first two words of the fraction of x / (2 * pi). Whole turns wrap away."""
    form = width.format
    bits = bitcast(form.word, x)
    significand = (bits & (form.exponent_unit - 1)) | form.exponent_unit
    exponent = i32(bits >> form.fraction_bits) - (form.bias + form.fraction_bits)
    # The bits of 2 / pi before this window would only add multiples of four quadrants.
    first, second, third = _window(exponent + form.bits - 2, width)
    carried = high_word(significand, third, width)
    lower = significand * second + carried
    upper = significand * first + high_word(significand, second, width)
    return upper + form.word(lower < carried), lower


@func
def _window(start: i32, width: Width) -> tuple[Word, Word, Word]:
    """Three words of 2 / pi, from any bit on."""
    form = width.format
    a = b = c = d = form.word(0)
    for k in range(4):
        a, b, c, d = b, c, d, width.two_over_pi_word(start // form.bits + k)
    left = form.word(start % form.bits)
    right = form.bits - left  # a shift by the whole width gives zero
    return a << left | b >> right, b << left | c >> right, c << left | d >> right


@func
def _radians(upper: Word, lower: Word, width: Width) -> tuple[Real, Real]:
    """A signed fraction of a turn, in two words, as an angle. Half a word converts exactly."""
    form = width.format
    step = form.real(2.0 ** -(form.bits // 2))
    a, b = halves(upper, width)
    c, d = halves(lower, width)
    head, first_lost = long_sum(form.real(a), form.real(b) * step)
    high, second_lost = long_sum(head, form.real(c) * step * step)
    low = fma(form.real(d), step * step * step, first_lost + second_lost)
    small = fma(high, width.half_pi[1], low * width.half_pi[0])
    r = fma(high, width.half_pi[0], small)
    return r * (4.0 * step), (fma(high, width.half_pi[0], -r) + small) * (4.0 * step)
