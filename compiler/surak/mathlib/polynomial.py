"""Evaluating polynomials. Each test of a length is settled at compile time."""

from surak.lang.functions import func
from surak.lang.intrinsics import fma
from surak.mathlib.generic import Real, Series, Terms

_CHAIN = 5  # the most terms that `_horner` takes


@func
def evaluate(polynomial: Series, x: Real) -> Real:
    """A polynomial of up to 11 terms. A long one runs as two chains, which halves its latency."""
    if len(polynomial.terms) <= _CHAIN:
        return _horner(polynomial.terms, x)
    square = x * x
    rest = fma(_horner(polynomial.even, square), x, _horner(polynomial.odd, square))
    # The constant term is the largest, so it comes last and is rounded once.
    return fma(rest, x, polynomial.terms[0])


@func
def _horner(terms: Terms, x: Real) -> Real:
    total = fma(terms[-1], x, terms[-2])
    if len(terms) > 2:
        total = fma(total, x, terms[-3])
    if len(terms) > 3:
        total = fma(total, x, terms[-4])
    if len(terms) > 4:
        total = fma(total, x, terms[-5])
    return total
