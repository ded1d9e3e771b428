"""Powers of two, made without converting a float to an integer, which AVX2 cannot do in f64."""

from surak.lang.functions import func
from surak.lang.intrinsics import bitcast
from surak.mathlib.generic import Real, Width, Word


@func
def two_to(n: Real, width: Width) -> Real:
    """2**n, for a whole n that gives a normal number."""
    form = width.format
    biased = bitcast(form.word, n + (form.rounder + form.bias))
    return bitcast(form.real, biased << form.fraction_bits)


@func
def scale(value: Real, exponents: Word, width: Width) -> Real:
    """value * 2**n, given a word that ends in n plus twice the bias.

    Half of n always fits an exponent, and only the second product can round.
    """
    half = exponents >> 1
    first = bitcast(width.format.real, half << width.format.fraction_bits)
    second = bitcast(width.format.real, (exponents - half) << width.format.fraction_bits)
    return value * first * second
