"""Linear forms, claims and facts: `analysis/linear.py` on symbolic numbers."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from surak.analysis.linear import Both, Claim, Either, Facts, Linear, at_most, less, opposite
from surak_proofs.ranges.worlds import (
    always,
    any_interval,
    any_unknown,
    are_true,
    born,
    every,
    form,
    implies,
    inside,
    may_hold,
    must_hold,
    value,
)
from surak_proofs.symbolic import Int, term
from surak_proofs.theorem import Query, Term, theorem

_X, _Y, _Z = map(any_unknown, range(3))


def _any_form(name: str, *unknowns: Any) -> Linear:
    return form(Int(name), *((unknown, Int(f"{name}{unknown.number}")) for unknown in unknowns))


def _any_facts() -> Facts:
    """Something has been learnt of x, and nothing of the others."""
    return Facts({_X: any_interval("learnt")})


def _given() -> Term:
    return every(born(_X, _Y, _Z), are_true(_any_facts()))


def _claims() -> dict[str, Claim]:
    """Each way to build a claim, and each kind of part."""
    p, q = form(Int("p"), (_X, 1)), form(Int("q"), (_Y, -1))
    return {
        "unexpressed": None,
        "true": Both(()),
        "false": Either(()),
        "p and q": Both((p, q)),
        "p or q": Either((p, q)),
        "p and unexpressed": Both((p, None)),
        "unexpressed or q": Either((None, q)),
        "(p and unexpressed) or q": Either((Both((p, None)), q)),
    }


@theorem("ranges.linear_arithmetic")
def linear_arithmetic() -> Iterator[Query]:
    """Sums, differences and comparisons of linear forms are those of their values."""
    a, b = _any_form("a", _X, _Y), _any_form("b", _Y, _Z)
    k: Any = Int("k")
    yield always("plus", lambda: value(a.plus(b, k)) == value(a) + k * value(b))
    yield always("shifted", lambda: value(a.shifted(k)) == value(a) + k)
    a, b = _any_form("a", _X), _any_form("b", _X)
    yield always("minus", lambda: value(a.minus(b)) == value(a) - value(b))
    yield always("at_most", lambda: must_hold(at_most(a, b)) == term(value(a) <= value(b)))
    yield always("less", lambda: must_hold(less(a, b)) == term(value(a) < value(b)))


@theorem("ranges.opposite")
def opposite_negates() -> Iterator[Query]:
    """The opposite of a claim holds just when it does not, and expresses no more than it did."""

    def negates(claim: Claim) -> Term:
        other = opposite(claim)
        return every(may_hold(other) != must_hold(claim), must_hold(other) != may_hold(claim))

    for case, claim in {"a form": _any_form("a", _X, _Y), **_claims()}.items():
        yield always(case, partial(negates, claim))


@theorem("ranges.facts_interval")
def facts_interval() -> Iterator[Query]:
    """If the facts are true, a form's value lies in the interval that they give it."""
    a = _any_form("a", _X, _Y)
    yield always("two unknowns", lambda: inside(value(a), _any_facts().interval(a)), _given())


@theorem("ranges.facts_assume")
def facts_assume() -> Iterator[Query]:
    """True facts stay true when a true claim is assumed."""

    def stay_true(claim: Claim) -> Term:
        facts = _any_facts()
        facts.assume(claim)
        return are_true(facts)

    k = Int("k")
    forms = {
        "x - y": form(k, (_X, 1), (_Y, -1)),
        "3y - 2x + z": form(k, (_X, -2), (_Y, 3), (_Z, 1)),
    }
    for case, claim in {**forms, **_claims()}.items():
        if case != "false":  # which is never true
            yield always(case, partial(stay_true, claim), _given(), may_hold(claim))
    a = _any_form("a", _X)
    yield always("any multiple", partial(stay_true, a), _given(), a.terms[0][1] != 0, may_hold(a))


@theorem("ranges.facts_prove")
def facts_prove() -> Iterator[Query]:
    """Whatever true facts prove is true."""
    first, second = form(Int("r"), (_X, 1), (_Y, -1)), form(Int("s"), (_Y, 1), (_Z, -1))
    related = Facts(_any_facts()._bounds, {_X: (first,), _Y: (first, second), _Z: (second,)})

    def is_sound(facts: Facts, claim: Claim) -> Term:
        return implies(facts.proves(claim), must_hold(claim))

    for case, claim in _claims().items():
        yield always(case, partial(is_sound, _any_facts(), claim), _given())
    k = Int("k")
    chains = {
        "x - z, through y": form(k, (_X, 1), (_Z, -1)),
        "z - x, against the chain": form(k, (_X, -1), (_Z, 1)),
        "x + 2z": form(k, (_X, 1), (_Z, 2)),
    }
    for case, claim in chains.items():
        yield always(case, partial(is_sound, related, claim), _given(), are_true(related))
