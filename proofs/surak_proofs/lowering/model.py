"""The model that the lowerings are held to has the properties that the manual states."""

from collections.abc import Iterator

import z3

from surak_models import operations
from surak_models.operations import terms
from surak_models.operations.scalars import FLOATS, INTEGERS, SCALARS
from surak_proofs import ir_terms
from surak_proofs.theorem import Query, theorem


@theorem("operations.floor_division")
def floor_division() -> Iterator[Query]:
    """Exactly, a == (a // b) * b + a % b with a % b from 0 towards b; only MIN // -1 wraps."""
    a, b = z3.Ints("a b")
    for type_ in INTEGERS:
        q, r = (operations.apply(name, type_, a, b) for name in ("floordiv", "mod"))
        lowest = SCALARS[type_].lowest
        divides = z3.If(z3.And(a == lowest, b == -1), q == lowest, a == q * b + r)
        between = z3.If(b > 0, z3.And(r >= 0, r < b), z3.And(b < r, r <= 0))
        yield Query(type_, z3.And(ir_terms.in_range(type_, a, b), b != 0), z3.And(divides, between))


@theorem("operations.extremes")
def extremes() -> Iterator[Query]:
    """`min` and `max` give NaN if either operand is, the first on a tie, and else the extreme."""
    for type_ in FLOATS:
        a, b = (terms.variable(type_, name) for name in "ab")
        least, most = (operations.apply(name, type_, a, b) for name in ("min", "max"))
        nans = z3.And(z3.fpIsNaN(least), z3.fpIsNaN(most))
        ordered = z3.And(least == z3.If(a <= b, a, b), most == z3.If(a >= b, a, b))
        goal = z3.If(z3.Or(z3.fpIsNaN(a), z3.fpIsNaN(b)), nans, ordered)
        yield Query(type_, z3.BoolVal(True), goal)
