"""What the analysis's forms, claims and facts say of the values that its unknowns really have."""

from collections.abc import Callable
from typing import Any

import z3

from surak.analysis import intervals, linear
from surak.analysis.intervals import Interval
from surak.analysis.linear import Both, Claim, Facts, Linear, Unknown
from surak.analysis.ranges import Ranges
from surak.ir import nodes as ir
from surak.ir.types import I32
from surak.passes import narrow
from surak.position import NOWHERE
from surak_proofs.symbolic import Int, holds, merging_extremes, term
from surak_proofs.theorem import Query, Term


def always(case: str, goal: Callable[[], Any], *premises: Any) -> Query:
    """`holds`, with far fewer paths through the analysis."""
    with merging_extremes(intervals, linear, narrow):
        return holds(case, goal, *premises)


def every(*conditions: Any) -> Term:
    return z3.And(*map(term, conditions), True)


def implies(premise: Any, conclusion: Any) -> Term:
    return z3.Implies(term(premise), term(conclusion))


def inside(number: Any, bounds: Interval) -> Term:
    low, number, high = (
        x.term if isinstance(x, Int) else x for x in (bounds[0], number, bounds[1])
    )
    return every(low <= number, number <= high)


def any_interval(name: str) -> Interval:
    ends: list[Any] = [Int(f"{name}.low"), Int(f"{name}.high")]
    return Interval(*ends)


def any_unknown(number: int) -> Unknown:
    """One with any bounds. `Ranges` numbers its own from 0, so these count down from -1."""
    return Unknown(-1 - number, any_interval(f"born{number}"))


def form(constant: Any, *terms: tuple[Unknown, Any]) -> Linear:
    return Linear(tuple(sorted(terms, key=lambda pair: pair[0].number)), constant)


def value(of: Linear | Unknown) -> Any:
    if isinstance(of, Unknown):
        return Int(f"unknown{of.number}")
    return sum((coefficient * value(unknown) for unknown, coefficient in of.terms), of.constant)


def born(*unknowns: Unknown) -> Term:
    """Each lies in the bounds that it was made with."""
    return every(*(inside(value(unknown), unknown.bounds) for unknown in unknowns))


def are_true(facts: Facts) -> Term:
    bounds = (inside(value(unknown), known) for unknown, known in facts._bounds.items())
    relations = (value(known) >= 0 for forms in facts._relations.values() for known in forms)
    return every(*bounds, *relations)


def may_hold(claim: Claim) -> Term:
    """The claim, where whatever it could not express is true."""
    return _truth(claim, unexpressed=True)


def must_hold(claim: Claim) -> Term:
    """The claim, where whatever it could not express is false."""
    return _truth(claim, unexpressed=False)


def describes(claim: Claim, condition: Any) -> Term:
    return every(implies(must_hold(claim), condition), implies(condition, may_hold(claim)))


def _truth(claim: Claim, unexpressed: bool) -> Term:
    if claim is None:
        return term(unexpressed)
    if isinstance(claim, Linear):
        return term(value(claim) >= 0)
    parts = [_truth(part, unexpressed) for part in claim.parts]
    return every(*parts) if isinstance(claim, Both) else z3.Or(*parts, False)


def new_ranges() -> Ranges:
    return Ranges(ir.Kernel("any", (), (), (), I32, NOWHERE), None)
