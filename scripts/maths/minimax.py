"""Fitting polynomials. The arithmetic is in `Decimal`, which is many times faster than mpmath."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal

EXCHANGES = 50


@dataclass(frozen=True)
class Sample:
    """At x a polynomial should be `value`, and each unit of its error costs `weight`."""

    x: Decimal
    value: Decimal
    weight: Decimal


def fit(samples: list[Sample], count: int, rounded: Callable[[Decimal], Decimal]) -> list[Decimal]:
    """Round one term at a time, and fit the later ones again to make up for it."""
    terms = []
    for left in range(count, 0, -1):
        terms.append(rounded(minimax(samples, left)[0]))
        samples = [Sample(s.x, (s.value - terms[-1]) / s.x, s.weight * abs(s.x)) for s in samples]
    return terms


def minimax(samples: list[Sample], count: int) -> list[Decimal]:
    """Remez's exchange: level the error at some points, move them to its peaks, and repeat."""
    points = [(2 * k + 1) * len(samples) // (2 * count + 2) for k in range(count + 1)]
    for _ in range(EXCHANGES):
        rows = [
            [*(sample.x**power for power in range(count)), (-1) ** k / sample.weight, sample.value]
            for k, sample in enumerate(samples[point] for point in points)
        ]
        *terms, level = solve(rows)
        errors = [error(terms, sample) for sample in samples]
        if max(map(abs, errors)) < Decimal("1.001") * abs(level):
            return terms
        points = peaks(errors, level, count + 1)
    raise ArithmeticError(f"a fit of {count} terms does not converge")


def error(terms: Sequence[Decimal], sample: Sample) -> Decimal:
    total = Decimal(0)
    for term in reversed(terms):
        total = total * sample.x + term
    return (total - sample.value) * sample.weight


def peaks(errors: list[Decimal], level: Decimal, count: int) -> list[int]:
    """Where the error peaks above the level with alternating signs, the largest peak included."""
    large = [k for k, size in enumerate(errors) if abs(size) > Decimal("0.9999") * abs(level)]
    runs = itertools.groupby(large, key=lambda k: errors[k] > 0)
    found = [max(run, key=lambda k: abs(errors[k])) for _, run in runs]
    while len(found) > count:
        found.pop(0 if abs(errors[found[0]]) < abs(errors[found[-1]]) else -1)
    return found


def solve(rows: list[list[Decimal]]) -> list[Decimal]:
    """Gaussian elimination. Each row ends with its right-hand side."""
    if not rows:
        return []
    *others, pivot = sorted(rows, key=lambda row: abs(row[0]))
    *factors, side = scaled = [entry / pivot[0] for entry in pivot[1:]]
    rest = solve([[a - row[0] * b for a, b in zip(row[1:], scaled, strict=True)] for row in others])
    return [side - sum(a * b for a, b in zip(factors, rest, strict=True)), *rest]
