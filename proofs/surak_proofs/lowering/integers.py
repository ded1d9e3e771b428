"""Integer division, shifts and overflow tests."""

from collections.abc import Iterator

import z3

from surak.ir.build import op
from surak.ir.ops import OPS
from surak.ir.types import INTEGERS, Type
from surak_models import operations
from surak_models.operations import terms
from surak_models.operations.scalars import Scalar
from surak_proofs import ir_terms
from surak_proofs.lowering import rules
from surak_proofs.theorem import Query, Term, theorem


class _ByFacts(rules.Noting, terms.Unbounded):
    """Z3's integers, on which division and xor are known only by facts that are proved apart.

    Wide bit-vector division is beyond the solver, and its integers have no xor.
    """

    def div(self, t: Scalar, a: Term, b: Term) -> Term:
        return self._divide(t, a, b)[0]

    def rem(self, t: Scalar, a: Term, b: Term) -> Term:
        return self._divide(t, a, b)[1]

    def _divide(self, t: Scalar, a: Term, b: Term) -> tuple[Term, Term]:
        q, r = (z3.Function(name, a.sort(), a.sort(), a.sort())(a, b) for name in ("q", "r"))
        self.facts.append(_truncates(t.name, a, b, q, r))
        return q, r

    def xor(self, t: Scalar, a: Term, b: Term) -> Term:
        if not t.is_integer:
            return a ^ b
        result = z3.Int(f"xor{len(self.facts)}")
        self.facts.append(_has_sign_of_xor(t.name, result, a, b))
        return result


def _truncates(type_: str, a: Term, b: Term, q: Term, r: Term) -> Term:
    size = z3.If(b < 0, -b, b)
    small = z3.If(a < 0, z3.And(-size < r, a <= r, r <= 0), z3.And(r >= 0, r <= a, r < size))
    divides = z3.If(b == -1, q == operations.apply("neg", type_, a), a == q * b + r)
    holds = z3.And(small, divides, ir_terms.in_range(type_, q))
    return z3.Implies(z3.And(b != 0, ir_terms.in_range(type_, a, b)), holds)


def _has_sign_of_xor(type_: str, result: Term, a: Term, b: Term) -> Term:
    signs = [operations.apply("lt", type_, x, 0) for x in (result, a, b)]
    return signs[0] == z3.Xor(signs[1], signs[2])


@theorem("lowering.integer_division")
def integer_division() -> Iterator[Query]:
    """Lowered `//` and `%` on integers give the model's result, and never divide by 0 or -1."""
    for type_ in INTEGERS:
        for name in ("floordiv", "mod"):
            yield rules.keeps_meaning(op(name, *rules.operands(type_)), _ByFacts())
        yield from _facts_hold(type_.name)


def _facts_hold(type_: str) -> Iterator[Query]:
    a, b = z3.Ints("a b")
    q, r = (operations.apply(name, type_, a, b) for name in ("quot", "rem"))
    yield Query(f"truncation on {type_}", z3.BoolVal(True), _truncates(type_, a, b, q, r))
    a, b = (terms.variable(type_, name) for name in "ab")
    lemma = _has_sign_of_xor(type_, operations.apply("xor", type_, a, b), a, b)
    yield Query(f"the sign of xor on {type_}", z3.BoolVal(True), lemma)


@theorem("lowering.power_of_two_division")
def power_of_two_division() -> Iterator[Query]:
    """Lowered `//` and `%` by a constant power of two give the floor and what it leaves."""
    for type_ in INTEGERS:
        goals = [_splits(type_, k) for k in range(type_.max.bit_length())]
        yield Query(f"each power of two in {type_}", z3.BoolVal(True), z3.And(*goals))


def _splits(type_: Type, places: int) -> Term:
    """That a == q * 2**places + r exactly, with 0 <= r < 2**places."""
    a, _ = rules.operands(type_)
    stmts = tuple(rules.assignment(op(name, a, 2**places)) for name in ("floordiv", "mod"))
    thread, _ = rules.start([a], terms.TERMS)
    thread.run(rules.legalised(stmts))
    extend = z3.SignExt if type_.is_signed else z3.ZeroExt
    whole, q, r = (extend(type_.bits, thread.env[x]) for x in (a, *(s.target for s in stmts)))
    return z3.And(thread.defined, whole == q * 2**places + r, z3.ULT(r, 2**places))


@theorem("lowering.shifts")
def shifts() -> Iterator[Query]:
    """Lowered `<<` and `>>` give the model's result for any count, and shift only within range."""
    for type_ in INTEGERS:
        for name in ("shl", "shr"):
            yield rules.keeps_meaning(op(name, *rules.operands(type_)))


@theorem("lowering.overflow_tests")
def overflow_tests() -> Iterator[Query]:
    """The lowered overflow tests hold just when the exact sum or difference does not fit."""
    for name in ("add_overflows", "sub_overflows"):
        for type_ in OPS[name].types:
            yield rules.keeps_meaning(op(name, *rules.operands(type_)))
