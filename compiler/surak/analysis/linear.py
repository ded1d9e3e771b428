"""Linear forms over unknown integers, and what is known of them at one point of a kernel."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from surak.analysis.intervals import Interval

_FACTS_FOR_EACH = 6
_STEPS = 2


class Unknown(NamedTuple):
    """An integer that never changes, and the bounds that it is born with."""

    number: int
    bounds: Interval

    def __hash__(self) -> int:
        return self.number  # the proofs make the bounds symbolic, and those have no hash


class Linear(NamedTuple):
    """constant + the sum of coefficient * unknown, over the integers, with no wrapping."""

    terms: tuple[tuple[Unknown, int], ...] = ()
    constant: int = 0

    def plus(self, other: Linear, times: int = 1) -> Linear:
        if not other.terms:
            return Linear(self.terms, self.constant + other.constant * times)
        sums = dict(self.terms)
        for unknown, coefficient in other.terms:
            sums[unknown] = sums.get(unknown, 0) + coefficient * times
        terms = tuple(sorted([term for term in sums.items() if term[1]]))
        return Linear(terms, self.constant + other.constant * times)

    def minus(self, other: Linear) -> Linear:
        return self.plus(other, -1)

    def shifted(self, by: int) -> Linear:
        return Linear(self.terms, self.constant + by)


@dataclass(frozen=True)
class Both:
    """Every part holds. With no parts, it is true."""

    parts: tuple[Claim, ...]


@dataclass(frozen=True)
class Either:
    """Some part holds. With no parts, it is false."""

    parts: tuple[Claim, ...]


Claim: TypeAlias = Linear | Both | Either | None
"""A linear form claims that it is not negative. None is a claim that cannot be expressed."""


def at_most(a: Linear, b: Linear) -> Linear:
    return b.minus(a)


def less(a: Linear, b: Linear) -> Linear:
    return b.minus(a).shifted(-1)


def opposite(claim: Claim) -> Claim:
    if isinstance(claim, Linear):
        return less(claim, Linear())
    if claim is None:
        return None
    return (Either if isinstance(claim, Both) else Both)(tuple(map(opposite, claim.parts)))


def weight(claim: Claim) -> int:
    return 1 + sum(map(weight, claim.parts)) if isinstance(claim, Both | Either) else 1


@dataclass
class Facts:
    _bounds: dict[Unknown, Interval] = field(default_factory=dict)
    _relations: dict[Unknown, tuple[Linear, ...]] = field(default_factory=dict)

    def copy(self) -> Facts:
        return Facts(dict(self._bounds), dict(self._relations))

    def interval(self, form: Linear) -> Interval:
        low = high = form.constant
        for unknown, coefficient in form.terms:
            least, most = self._bounds.get(unknown, unknown.bounds)
            if coefficient < 0:
                least, most = most, least
            low, high = low + coefficient * least, high + coefficient * most
        return Interval(low, high)

    def assume(self, claim: Claim) -> None:
        if isinstance(claim, Both):
            for part in claim.parts:
                self.assume(part)
        elif isinstance(claim, Either):
            possible = [part for part in claim.parts if not self.proves(opposite(part))]
            self.assume(possible[0] if len(possible) == 1 else None)
        elif claim is not None:
            self._assume_form(claim)

    def _assume_form(self, form: Linear) -> None:
        slack = self.interval(form).high
        if slack < 0:
            return  # the claim is false, so no thread gets here
        for unknown, coefficient in form.terms:
            low, high = self._bounds.get(unknown, unknown.bounds)
            room = slack // abs(coefficient)
            tighter = Interval(high - room, high) if coefficient > 0 else Interval(low, low + room)
            self._bounds[unknown] = tighter.meet(Interval(low, high))
            if len(form.terms) > 1:
                earlier = self._relations.get(unknown, ())
                self._relations[unknown] = (form, *earlier[: _FACTS_FOR_EACH - 1])

    def proves(self, claim: Claim) -> bool:
        if isinstance(claim, Linear):
            return self._proves_form(claim, _STEPS)
        if claim is None:
            return False
        return (all if isinstance(claim, Both) else any)(map(self.proves, claim.parts))

    def _proves_form(self, form: Linear, steps: int) -> bool:
        """By its bounds, or because it is a known form plus one that follows in the same way."""
        low, high = self.interval(form)
        if low >= 0 or high < 0 or steps == 0:
            return low >= 0
        return any(
            self._proves_form(form.minus(known), steps - 1)
            for term in form.terms
            for known in self._relations.get(term[0], ())
            if term in known.terms
        )
