"""sin and cos, of x = n * pi / 2 + r with |r| <= pi / 4. The cosine is the sine a quadrant on."""

import math

from surak.lang.functions import func, rare
from surak.lang.intrinsics import bitcast, fma, isinf
from surak.lang.scalars import f32, f64, i32
from surak.mathlib.constants import DOUBLE, SINGLE
from surak.mathlib.doubleword import halves, high_word, long_sum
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


@rare
def _sine_huge_f32(x: f32, ahead: i32) -> f32:
    return _sine_huge(x, ahead, SINGLE)


@rare
def _sine_huge_f64(x: f64, ahead: i32) -> f64:
    return _sine_huge(x, ahead, DOUBLE)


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
def _sine_huge(x: Real, ahead: i32, width: Width) -> Real:
    """The reduction of Payne and Hanek, in fixed point."""
    if isinf(x):
        return math.nan
    form = width.format
    upper, lower = _turns(abs(x), width)
    quadrant = (upper + (1 << (form.bits - 3))) >> (form.bits - 2)
    r = _radians(bitcast(form.signed, upper - (quadrant << (form.bits - 2))), lower, width)
    if x < 0.0:
        r, quadrant = -r, 4 - quadrant
    return _sine_in_quadrant(r, quadrant + form.word(ahead), width)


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
def _radians(upper: Word, lower: Word, width: Width) -> Real:
    """A signed fraction of a turn, in two words, as an angle. Half a word converts exactly."""
    form = width.format
    step = form.real(2.0 ** -(form.bits // 2))
    a, b = halves(upper, width)
    c, d = halves(lower, width)
    head, first_lost = long_sum(form.real(a), form.real(b) * step)
    high, second_lost = long_sum(head, form.real(c) * step * step)
    low = fma(form.real(d), step * step * step, first_lost + second_lost)
    small = fma(high, width.half_pi[1], low * width.half_pi[0])
    return fma(high, width.half_pi[0], small) * (4.0 * step)
