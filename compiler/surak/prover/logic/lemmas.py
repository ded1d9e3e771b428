"""True statements about the terms that linear arithmetic cannot see into.

The solver takes a product, a quotient by a variable, or a bitwise operation as an unknown of its
own, which keeps it quick and steady. These lemmas tell it enough about them.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator

from surak.prover.logic import integers
from surak.prover.logic.rewriting import subterms
from surak.prover.logic.terms import (
    ZERO,
    Term,
    all_of,
    between,
    equal,
    factors,
    implies,
    parts,
    product,
    total,
    zero,
)

_MOST_COFACTORS = 14
_MOST_PAIRS = 400


def is_opaque(term: Term) -> bool:
    if term.kind in ("div", "mod"):
        return not term.args[1].is_constant
    return term.kind in ("product", "bits")


class Lemmas:
    """Some are always worth having. Those on signs are many, so only broken ones are added."""

    def __init__(self, formula: Term) -> None:
        opaque = [term for term in subterms([formula]) if is_opaque(term)]
        defining = [definition(term) for term in opaque if term.kind != "product"]
        defining += _equal_factors(subterms([formula, *defining]))
        self._sources = [formula, *defining]
        products = [term for term in subterms(self._sources) if term.kind == "product"]
        self.known = [*defining, *map(envelope, products)]
        self._tried: set[tuple[Term, Term]] = set()

    def add_broken(self, believed: Callable[[Term], int], most: int) -> bool:
        """Add the simplest lemmas that a model does not keep, and say whether there were any."""
        pairs = sorted(_comparable(subterms(self._sources)), key=lambda pair: len(pair[1].args))
        fresh = (pair for pair in pairs[:_MOST_PAIRS] if pair not in self._tried)
        broken = list(itertools.islice((p for p in fresh if _is_broken(*p, believed)), most))
        self._tried.update(broken)
        self.known += itertools.starmap(signs, broken)
        self._sources += [rest for _, rest in broken]  # with three factors, these have products too
        return bool(broken)


def _is_broken(factor: Term, rest: Term, believed: Callable[[Term], int]) -> bool:
    size, times, whole = believed(factor), believed(rest), believed(factor * rest)
    if not size * times:
        return whole != 0
    return (whole if size * times > 0 else -whole) < abs(size) + abs(times) - 1


def definition(term: Term) -> Term:
    a, b = term.args
    if term.kind == "bits":
        return _bitwise(term)
    quotient, rest = integers.floordiv(a, b), integers.mod(a, b)
    return all_of(
        [
            implies(zero(b), zero(quotient) & zero(rest)),
            zero(b) | equal(a, b * quotient + rest),
            implies(b > 0, between(0, rest, b - 1)),
            implies(b < 0, between(b + 1, rest, 0)),
        ]
    )


def _bitwise(term: Term) -> Term:
    a, b = term.args
    both = integers.masked(a, b.low) if b.is_constant else integers.bitwise("and", a, b)
    value = {"and": both, "or": a + b - both, "xor": a + b - both * 2}[term.data]
    below = [implies(side >= 0, between(0, both, side)) for side in (a, b) if not b.is_constant]
    return all_of([equal(term, value), *below])


def _equal_factors(every: list[Term]) -> list[Term]:
    """Two threads' copies of one value are different terms, so say what follows if they agree."""
    products = [term for term in every if term.kind == "product"]
    atoms = dict.fromkeys(atom for term in products for atom in term.args if atom.args)
    pairs = [
        (a, b) for a, b in itertools.combinations(atoms, 2) if (a.kind, a.data) == (b.kind, b.data)
    ]
    return [
        implies(equal(a, b), equal(term, _without(term, a) * b))
        for a, b in pairs[:_MOST_COFACTORS]
        for term in products
        if a in term.args
    ]


def _without(term: Term, factor: Term) -> Term:
    rest = list(factors(term))
    rest.remove(factor)
    return product(rest)


def cofactor(term: Term, factor: Term) -> Term:
    """What a sum multiplies the factor by."""
    sums = parts(term)[1].items()
    return total(0, [(_without(part, factor), n) for part, n in sums if factor in factors(part)])


def _comparable(every: Iterable[Term]) -> Iterator[tuple[Term, Term]]:
    """Each factor, with the things that it multiplies and the differences between those."""
    multiplied: dict[Term, dict[Term, None]] = {}
    for term in reversed(list(every)):
        products = [part for part in parts(term)[1] if part.kind == "product"]
        for factor in dict.fromkeys(atom for part in products for atom in part.args):
            multiplied.setdefault(factor, {})[_positive(cofactor(term, factor))] = None
    for factor, found in multiplied.items():
        some = [*itertools.islice(found, _MOST_COFACTORS), ZERO]
        differences = (_reduced(a - b) for a, b in itertools.combinations(some, 2))
        yield from ((factor, rest) for rest in dict.fromkeys(differences) if not rest.is_constant)


def _positive(term: Term) -> Term:
    """A term or its negation, since which way round a comparison was written means nothing."""
    times = parts(term)[1].values()
    return -term if (sum(times) or next(iter(times), 0)) < 0 else term


def _reduced(term: Term) -> Term:
    offset, sums = parts(_positive(term))
    common = math.gcd(*sums.values()) or 1
    return total(offset // common, [(part, n // common) for part, n in sums.items()])


def signs(factor: Term, rest: Term) -> Term:
    """A multiple of the factor is zero, or at least the factor away from it, on the proper side.

    With `rest` as q - Q, this is what makes q * m + r == Q * m + R give q == Q and r == R.
    """
    whole = factor * rest
    cases = [implies(zero(rest) | zero(factor), zero(whole))]
    for size, times in ((factor, whole), (-factor, -whole)):
        cases.append(implies((size > 0) & (rest > 0), times >= size + rest - 1))
        cases.append(implies((size > 0) & (rest < 0), times <= rest - size + 1))
    return all_of(cases)


def envelope(term: Term) -> Term:
    """The four planes that the bounds of a product's two sides put around it."""
    a, b = term.args[0], product(term.args[1:])
    return all_of(x * y >= 0 for x in (a - a.low, -a + a.high) for y in (b - b.low, -b + b.high))
