"""Evaluating polynomials. Each test of a length is settled at compile time."""

from surak.lang.functions import func
from surak.lang.intrinsics import fma
from surak.mathlib.generic import Real, Series, Steps, Terms


@func
def evaluate(polynomial: Series, x: Real) -> Real:
    """A polynomial of up to 27 terms. A long one runs as two chains, which halves its latency."""
    if len(polynomial.chains) == 1:
        return _horner(polynomial.chains[0], x)
    square = x * x
    rest = fma(_horner(polynomial.chains[1], square), x, _horner(polynomial.chains[0], square))
    # The constant term is the largest, so it comes last and is rounded once.
    return fma(rest, x, polynomial.terms[0])


@func
def _horner(chain: Steps, x: Real) -> Real:
    total = _run(chain.first, chain.runs[0], x)
    if len(chain.runs) > 1:
        total = _run(total, chain.runs[1], x)
    if len(chain.runs) > 2:
        total = _run(total, chain.runs[2], x)
    return total


@func
def _run(start: Real, terms: Terms, x: Real) -> Real:
    total = fma(start, x, terms[0])
    if len(terms) > 1:
        total = fma(total, x, terms[1])
    if len(terms) > 2:
        total = fma(total, x, terms[2])
    if len(terms) > 3:
        total = fma(total, x, terms[3])
    return total
