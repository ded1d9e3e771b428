"""Keeping the solver from building multipliers, dividers and float units.

An operator of Z3's is replaced by an unknown function, the same on both sides of a query. What
holds for any function there holds for the operator. `lemmas` proves the few rewrites that bring
the two sides to the same operators.
"""

from collections.abc import Iterator

import z3

from surak_models import operations
from surak_models.operations import terms
from surak_models.operations.primitives import Rounding
from surak_models.operations.scalars import FLOATS, INTEGERS, SCALARS, Scalar, integer
from surak_models.ptx.symbolic import Exact
from surak_models.ptx.types import Type
from surak_proofs import ir_terms
from surak_proofs.theorem import Query, Term

_WORD = 32


def opaque(term: Term) -> Term:
    """Integer arithmetic with a constant stays as it is, for addresses."""
    term = _as_sum(term)
    operator, args = term.decl().name(), term.children()
    if any(z3.is_bv_value(x) for x in args):
        return term
    if z3.is_fprm(args[0]):
        operator += f".{args.pop(0).decl().name()}"
    return z3.Function(f"any.{operator}", *(x.sort() for x in args), term.sort())(*args)


def _as_sum(term: Term) -> Term:
    if not z3.is_app_of(term, z3.Z3_OP_FPA_SUB):
        return term
    rounding, a, b = term.children()
    return z3.fpAdd(rounding, a, -b)


class Machine(Exact):
    def mul(self, t: Type, a: Term, b: Term) -> Term:
        return opaque(super().mul(t, a, b))

    def div(self, t: Type, a: Term, b: Term) -> Term:
        return opaque(super().div(t, a, b))

    def rem(self, t: Type, a: Term, b: Term) -> Term:
        return opaque(super().rem(t, a, b))

    def rounded(self, name: str, mode: str, t: Type, *operands: Term) -> Term:
        return opaque(super().rounded(name, mode, t, *operands))

    def whole(self, mode: str, t: Type, a: Term) -> Term:
        return opaque(super().whole(mode, t, a))

    def to_float(self, mode: str, t: Type, a: Term, target: Type) -> Term:
        return opaque(super().to_float(mode, t, a, target))


def fmod(a: Term, b: Term) -> Term:
    """Stands for the model's fmod, and for a call of the routine that computes it."""
    return z3.Function("fmod", a.sort(), a.sort(), a.sort())(a, b)


def _when_nan(name: str, result: Term, *args: Term) -> Term:
    """All that is known of an opaque float. It settles where a NaN's sign could have shown."""
    given = z3.Or(*map(z3.fpIsNaN, args))
    if name == "convert":
        return z3.fpIsNaN(result) == given
    a, b = args
    if name == "div":
        both = [z3.And(test(a), test(b)) for test in (z3.fpIsInf, z3.fpIsZero)]
        return z3.fpIsNaN(result) == z3.Or(given, *both)
    if name == "rem":
        return z3.fpIsNaN(result) == z3.Or(given, z3.fpIsInf(a), z3.fpIsZero(b))
    return z3.Implies(given, z3.fpIsNaN(result))


class Model(terms.Terms):
    """Small integers are multiplied, divided and made floats in 32 bits."""

    def __init__(self) -> None:
        self.facts: list[Term] = []

    def _noting(self, name: str, result: Term, *args: Term) -> Term:
        if z3.is_fp(result):
            self.facts.append(_when_nan(name, result, *args))
        return result

    def add(self, t: Scalar, a: Term, b: Term) -> Term:
        exact = super().add(t, a, b)
        return self._noting("add", opaque(exact), a, b) if t.is_float else exact

    def sub(self, t: Scalar, a: Term, b: Term) -> Term:
        return self.add(t, a, -b) if t.is_float else super().sub(t, a, b)

    def mul(self, t: Scalar, a: Term, b: Term) -> Term:
        return _in_words(self, "mul", t, a, b) if _is_small(t) else opaque(super().mul(t, a, b))

    def div(self, t: Scalar, a: Term, b: Term) -> Term:
        if _is_small(t):
            return _in_words(self, "div", t, a, b)
        return self._noting("div", opaque(super().div(t, a, b)), a, b)

    def rem(self, t: Scalar, a: Term, b: Term) -> Term:
        if t.is_float:
            return self._noting("rem", fmod(a, b), a, b)
        return _in_words(self, "rem", t, a, b) if _is_small(t) else opaque(super().rem(t, a, b))

    def sqrt(self, t: Scalar, a: Term) -> Term:
        return opaque(super().sqrt(t, a))

    def fma(self, t: Scalar, a: Term, b: Term, c: Term) -> Term:
        return opaque(super().fma(t, a, b, c))

    def whole(self, t: Scalar, a: Term, rounding: Rounding) -> Term:
        return opaque(super().whole(t, a, rounding))

    def convert(self, t: Scalar, a: Term, target: Scalar) -> Term:
        if not target.is_float:
            return super().convert(t, a, target)
        if _is_small(t):
            return _from_word(self, t, a, target)
        result = opaque(super().convert(t, a, target))
        return self._noting("convert", result, a) if t.is_float else result


def _is_small(t: Scalar) -> bool:
    return t.is_integer and t.bits < _WORD


def _in_words(p: terms.Terms, name: str, t: Scalar, a: Term, b: Term, bits: int = _WORD) -> Term:
    wide = integer(bits, t.is_signed)
    return p.convert(wide, getattr(p, name)(wide, p.convert(t, a, wide), p.convert(t, b, wide)), t)


def _from_word(p: terms.Terms, t: Scalar, a: Term, target: Scalar) -> Term:
    wide = integer(_WORD, t.is_signed)
    return p.convert(wide, p.convert(t, a, wide), target)


def low_half(p: terms.Terms, t: Scalar, a: Term, b: Term) -> Term:
    """That a wrapped product is the low half of the exact one."""
    return p.mul(t, a, b) == _in_words(p, "mul", t, a, b, 2 * t.bits)


def lemmas() -> Iterator[Query]:
    """When a quotient or a remainder is a NaN is not among them: the solver cannot tell in time."""
    exact = terms.TERMS
    for t in map(SCALARS.__getitem__, (*INTEGERS, *FLOATS, "f16")):
        a, b = (terms.variable(t.name, name) for name in "ab")
        floats = [SCALARS[name] for name in (*FLOATS, "f16") if name != t.name]
        if t.is_float:
            goals = [_when_nan("convert", exact.convert(t, a, to), a) for to in floats]
            goals.append(_when_nan("add", exact.add(t, a, b), a, b))
            goals.append(exact.sub(t, a, b) == _as_sum(exact.sub(t, a, b)))
        elif _is_small(t):
            goals = [exact.convert(t, a, to) == _from_word(exact, t, a, to) for to in floats[:2]]
            goals.append(exact.mul(t, a, b) == _in_words(exact, "mul", t, a, b))
            yield _small_division(t)
        else:
            goals = [low_half(exact, t, a, b)]
        yield Query(t.name, z3.BoolVal(True), z3.And(*goals))


def _small_division(t: Scalar) -> Query:
    """On Z3's integers, since two dividers of different widths are beyond the solver."""
    (a, b), p = z3.Ints("a b"), terms.UNBOUNDED
    premises = z3.And(ir_terms.in_range(t.name, a, b), operations.defined("quot", t.name, a, b))
    goals = [getattr(p, name)(t, a, b) == _in_words(p, name, t, a, b) for name in ("div", "rem")]
    return Query(f"division of {t.name} in {_WORD} bits", premises, z3.And(*goals))
