"""Arithmetic that gives a rounded result and what the rounding lost, and the same for integers."""

from surak.lang.functions import func
from surak.lang.intrinsics import fma
from surak.mathlib.generic import Real, Width, Word


@func
def long_sum(a: Real, b: Real) -> tuple[Real, Real]:
    """a + b exactly, given that |a| >= |b| or that a is zero."""
    high = a + b
    return high, (a - high) + b


@func
def long_product(a: Real, b: Real) -> tuple[Real, Real]:
    """a * b exactly, unless it overflows or underflows."""
    high = a * b
    return high, fma(a, b, -high)


@func
def long_fma(a: Real, b: Real, c: Real) -> tuple[Real, Real]:
    """a * b + c to twice the precision, given that |a * b| <= |c| / 2."""
    high = fma(a, b, c)
    return high, fma(a, b, c - high)


@func
def quotient_of_sums(a: Real, a_low: Real, b: Real, b_low: Real) -> Real:
    """(a + a_low) / (b + b_low), with one division. Only b_low need be as small as a rounding."""
    inverse = 1.0 / b
    guess = (a + a_low) * inverse
    return fma(fma(-guess, b_low, fma(-guess, b, a) + a_low), inverse, guess)


@func
def high_word(a: Word, b: Word, width: Width) -> Word:
    """The upper word of the unsigned product a * b."""
    a_high, a_low = halves(a, width)
    b_high, b_low = halves(b, width)
    carry, _ = halves(a_low * b_low, width)
    first_high, first_low = halves(a_high * b_low + carry, width)
    second_high, _ = halves(a_low * b_high + first_low, width)
    return a_high * b_high + first_high + second_high


@func
def halves(a: Word, width: Width) -> tuple[Word, Word]:
    """The upper and lower halves of an integer. Only the upper has its sign."""
    return a >> (width.format.bits // 2), a & ((1 << (width.format.bits // 2)) - 1)
