"""Restating a formula over better symbols: with tighter bounds, or in fewer products.

Each function gives an equivalent formula, and the rewrites from the old terms to its own.
"""

import itertools
from collections.abc import Iterator, Sequence

from surak.prover.logic.rewriting import Rewrite, substitution, subterms
from surak.prover.logic.terms import FALSE, Term, between, conjuncts, parts, symbol

_ROUNDS = 4
_WORTH_IT = 0.75  # of a symbol's range; a smaller gain is not worth rebuilding the formula for


def tightened(formula: Term) -> tuple[Term, list[Rewrite]]:
    """The bounds that its own conditions imply remove wrapping that cannot happen."""
    changes: list[Rewrite] = []
    for _ in range(_ROUNDS):
        ends = implied_bounds(conjuncts(formula))
        if any(low > high for low, high in ends.values()):
            return FALSE, changes
        better = {
            term.data: symbol(term.data, low, high)
            for term, (low, high) in ends.items()
            if high - low <= _WORTH_IT * (term.high - term.low)
        }
        if not better:
            break
        changes.append(substitution(better))
        formula = changes[-1](formula)
    return formula, changes


def implied_bounds(conditions: Sequence[Term]) -> dict[Term, tuple[int, int]]:
    """For each symbol whose bounds some one of the conditions improves. They may be empty."""
    ends: dict[Term, tuple[int, int]] = {}
    for nonneg in _nonneg_sums(conditions):
        for part, times in parts(nonneg)[1].items():
            if part.kind == "symbol" and (room := nonneg.high // abs(times)) < part.high - part.low:
                low, high = ends.get(part, (part.low, part.high))
                if times > 0:
                    ends[part] = max(low, part.high - room), high
                else:
                    ends[part] = low, min(high, part.low + room)
    return ends


def _nonneg_sums(conditions: Sequence[Term]) -> Iterator[Term]:
    for condition in conditions:
        if condition.kind in ("nonneg", "zero"):
            yield condition.args[0]
        if condition.kind == "zero":
            yield -condition.args[0]


def with_fewer_products(formula: Term) -> tuple[Term, list[Rewrite]]:
    """Where `16 * block + thread` is a factor, solving for that sum halves the products."""
    changes: list[Rewrite] = []
    count = _products(formula)
    for low, high, base in _digits(formula) if count > 1 else ():
        if low.data in formula.names:
            both = high * base + low
            value = symbol(low.data, both.low, both.high) - high * base
            change = substitution({low.data: value})
            other = change(formula) & between(low.low, value, low.high)
            if (fewer := _products(other)) < count:
                formula, count, changes = other, fewer, [*changes, change]
    return formula, changes


def _products(formula: Term) -> int:
    return sum(term.kind == "product" for term in subterms([formula]))


def _digits(formula: Term) -> Iterator[tuple[Term, Term, int]]:
    """Symbols that some sum multiplies alike, but for a base just past the first one's range."""
    found: dict[Term, tuple[Term, Term, int]] = {}
    for term in subterms([formula]):
        sums = {part: n for part, n in parts(term)[1].items() if part.kind == "product"}
        for (a, m), (b, n) in itertools.permutations(sums.items(), 2):
            lows, highs = (
                [x for x in a.args if x not in b.args],
                [x for x in b.args if x not in a.args],
            )
            if len(lows) == len(highs) == 1 and lows[0].kind == highs[0].kind == "symbol":
                if n % m == 0 and n // m > lows[0].high - lows[0].low:
                    found.setdefault(lows[0], (lows[0], highs[0], n // m))
    yield from found.values()
