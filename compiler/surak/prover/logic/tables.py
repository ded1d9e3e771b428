"""Evaluating a term for every value of a few small symbols at once.

Two threads of one block are at most a million cases. Trying them all decides a condition on shifts
and masks of the threads' numbers far sooner than a solver does.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from surak.prover.logic.rewriting import evaluate, subterms
from surak.prover.logic.terms import Term, all_of, conjuncts

_MOST_CASES = 1 << 20
_MOST_VALUES = 1 << 11
_SAFE = 1 << 62


def can_tabulate(term: Term) -> bool:
    """Whether it has no unknown function, and nothing in it can overflow 64 bits."""
    for part in subterms([term]):
        numbers = (part.low, part.high, *(part.data if part.kind in ("sum", "wrap") else ()))
        if part.kind == "apply" or max(map(abs, numbers)) >= _SAFE:
            return False
    return True


def tabulate(terms: Iterable[Term], symbols: Sequence[Term], counts: Sequence[int]) -> list[Any]:
    """An array for each term, with an axis for each symbol, which counts up from its least value."""
    axes = np.ix_(*(np.arange(s.low, s.low + n) for s, n in zip(symbols, counts, strict=True)))
    leaf, known = dict(zip(symbols, axes, strict=True)).__getitem__, dict[Term, Any]()
    return [np.broadcast_to(evaluate(term, leaf, known), counts) for term in terms]


def small_part(formula: Term) -> tuple[Term, list[Term]]:
    """Those of a conjunction's parts that name only some few small symbols, and those symbols."""
    every = (term for term in subterms([formula]) if term.kind == "symbol")
    chosen, cases = list[Term](), 1
    for term in sorted(every, key=lambda term: (term.high - term.low, term.rank)):
        count = term.high - term.low + 1
        if count <= _MOST_VALUES and cases * count <= _MOST_CASES:
            chosen, cases = [*chosen, term], cases * count
    names = {term.data for term in chosen}
    part = all_of(c for c in conjuncts(formula) if c.names <= names and can_tabulate(c))
    return part, [term for term in chosen if term.data in part.names]


def counts_of(symbols: Sequence[Term]) -> list[int]:
    return [term.high - term.low + 1 for term in symbols]


def first_case(condition: Term, symbols: Sequence[Term]) -> dict[Term, int] | None:
    """Values that meet a condition, if any do."""
    (holds,) = tabulate([condition], symbols, counts_of(symbols))
    if not holds.any():
        return None
    place = np.unravel_index(holds.argmax(), holds.shape)
    return {term: term.low + int(at) for term, at in zip(symbols, place, strict=True)}


def cases(symbols: Sequence[Term]) -> int:
    return math.prod(counts_of(symbols))
