"""Evaluating a term for every value of a few small symbols at once.

Two threads of one block are at most a million cases. Trying them all decides a condition on shifts
and masks of the threads' numbers far sooner than a solver does.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from surak.prover.logic.rewriting import evaluate, subterms
from surak.prover.logic.terms import TRUE, Term, all_of, conjuncts

_MOST_CASES = 1 << 20
_MOST_VALUES = 1 << 11
_MOST_CORNERS = 6
_SAFE = 1 << 62

Domain = Mapping[Term, Any]
"""The values to try for each symbol."""


def can_tabulate(term: Term) -> bool:
    """Whether it has no unknown function, and nothing in it can overflow 64 bits."""
    for part in subterms([term]):
        numbers = (part.low, part.high, *(part.data if part.kind in ("sum", "wrap") else ()))
        if part.kind == "apply" or max(map(abs, numbers)) >= _SAFE:
            return False
    return True


def every_value(symbols: Sequence[Term]) -> Domain:
    return {term: range(term.low, term.high + 1) for term in symbols}


def tabulate(terms: Iterable[Term], domain: Domain) -> list[Any]:
    """An array for each term, with an axis for each symbol."""
    leaf = dict(zip(domain, np.ix_(*domain.values()), strict=True)).__getitem__
    shape, known = [len(values) for values in domain.values()], dict[Term, Any]()
    return [np.broadcast_to(evaluate(term, leaf, known), shape) for term in terms]


def small_part(formula: Term) -> tuple[Term, Domain]:
    """Those of a conjunction's parts that name only some few small symbols, and those symbols."""
    every = (term for term in subterms([formula]) if term.kind == "symbol")
    chosen, cases = list[Term](), 1
    for term in sorted(every, key=lambda term: (term.high - term.low, term.rank)):
        count = term.high - term.low + 1
        if count <= _MOST_VALUES and cases * count <= _MOST_CASES:
            chosen, cases = [*chosen, term], cases * count
    names = {term.data for term in chosen}
    part = all_of(c for c in conjuncts(formula) if c.names <= names and can_tabulate(c))
    return part, every_value([term for term in chosen if term.data in part.names])


def first_case(condition: Term, domain: Domain) -> dict[Term, int] | None:
    """Values that meet a condition, if any do.

    Parts that name one symbol thin out its values. An equation then leaves few cases for the rest.
    """
    values = {term: np.asarray(some, np.int64) for term, some in domain.items()}
    joint = []
    for part in conjuncts(condition):
        if named := [term for term in values if part.names == {term.data}]:
            values[named[0]] = values[named[0]][tabulate([part], {named[0]: values[named[0]]})[0]]
        else:
            joint.append(part)
    first, *rest = sorted(joint, key=lambda part: part.kind != "zero") or [TRUE]
    (holds,) = tabulate([first], values)
    places = np.unravel_index(np.flatnonzero(holds), holds.shape or (1,))
    points = {term: some[at] for (term, some), at in zip(values.items(), places, strict=False)}
    meets = np.broadcast_to(evaluate(all_of(rest), points.__getitem__), len(places[0]))
    return (
        {term: int(some[meets.argmax()]) for term, some in points.items()} if meets.any() else None
    )


def corner_case(formula: Term) -> dict[Term, int] | None:
    """A model among the least and greatest values, where a simple formula mostly has one."""
    symbols = [term for term in subterms([formula]) if term.kind == "symbol"]
    if len(symbols) > _MOST_CORNERS or not can_tabulate(formula):
        return None
    nearest = {term: min(max(term.low, 0), term.high - 1) for term in symbols}
    return first_case(formula, {t: (n, n + 1, t.low, t.high) for t, n in nearest.items()})


def cases(domain: Domain) -> int:
    return math.prod(map(len, domain.values()))
