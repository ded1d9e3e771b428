"""The variables that a loop carries: their values in any iteration, and guesses about them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from surak.ir import nodes as ir
from surak.prover.logic import integers
from surak.prover.logic.rewriting import substitution, subterms, without_wrapping
from surak.prover.logic.terms import ZERO, Term, between, equal, ite, parts, zero

_MOST_LIMITS = 6

Form = Callable[[Term], Term]
"""A value, given the number of the iteration."""

Invariant = Callable[[Term, Term], Term]
"""A condition on a variable's value and the iteration's number. It holds in the first."""


@dataclass
class Carried:
    """`head` is a symbol for the value as an iteration starts, and `step` the value as it ends."""

    var: ir.Var
    entry: Term
    head: Term
    step: Term
    form: Form | None = None
    invariant: Invariant | None = None  # that a form does not wrap


def find_forms(carried: list[Carried], moving: frozenset[str]) -> None:
    """`moving` names what differs from one iteration to the next."""
    for one in carried:
        _add_linear_form(one, moving)
    _add_alternating_forms([one for one in carried if not one.form and one.entry.is_constant])


def _add_linear_form(one: Carried, moving: frozenset[str]) -> None:
    type_ = one.var.type
    wraps = one.step.kind == "wrap" and one.step.data == (type_.min, 1 << type_.bits)
    gain = (one.step.args[0] if wraps else one.step) - one.head
    if gain is not ZERO and not (type_.is_integer and moving.isdisjoint(gain.names)):
        return

    def exact(number: Term) -> Term:
        return one.entry + number * gain

    one.form = exact
    if wraps:
        one.form = lambda number: integers.wrap(exact(number), *one.step.data)
        one.invariant = lambda _, number: between(type_.min, exact(number), type_.max)


def _add_alternating_forms(carried: list[Carried]) -> None:
    """Such as the two halves of a double buffer: constants that are back after two iterations."""
    while carried:
        first = substitution({one.head.data: one.entry for one in carried})
        second = substitution({one.head.data: first(one.step) for one in carried})
        kept = [one for one in carried if first(one.step).is_constant]
        if len(kept) == len(carried):
            kept = [one for one in carried if second(one.step) is one.entry]
        if len(kept) == len(carried):
            for one in carried:
                one.form = partial(_alternate, one.entry, first(one.step))
            return
        carried = kept


def _alternate(even: Term, odd: Term, number: Term) -> Term:
    return ite(zero(integers.mod(number, 2)), even, odd)


def limits(conditions: Iterable[Term], moving: frozenset[str]) -> list[Term]:
    """What the loop's own conditions compare a changing value with."""
    found: dict[Term, None] = {}
    for term in subterms(map(without_wrapping, conditions)):
        if term.kind == "nonneg":
            sums = parts(term.args[0])[1]
            changing = [part for part in sums if not moving.isdisjoint(part.names)]
            if len(changing) == 1 and abs(times := sums[changing[0]]) == 1:
                found[changing[0] - term.args[0] * times] = None
    return list(found)


def guesses(one: Carried, bounds: list[Term]) -> Iterator[Invariant]:
    """For a variable with no form. Any may be wrong, and none is used until it is proved."""

    def unless_unchanged(claim: Callable[[Term], Term]) -> Invariant:
        return lambda value, _: equal(value, one.entry) | claim(value)

    yield lambda value, number: value <= one.entry + number
    yield lambda value, number: value >= one.entry - number
    yield unless_unchanged(ZERO.__lt__)
    for bound in dict.fromkeys([one.entry, ZERO, *bounds[:_MOST_LIMITS]]):
        yield from map(unless_unchanged, (bound.__le__, bound.__ge__))
        if bound is not one.entry:
            yield from map(unless_unchanged, (bound.__gt__, (bound + 1).__ge__))
