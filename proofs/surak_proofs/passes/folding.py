"""`passes/fold.py`, on every operation and type, with constants that are symbolic."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import Any
from unittest import mock

import z3

from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.ops import OPS, Signature
from surak.ir.types import BOOL, INTEGERS, Type
from surak.passes.fold import fold
from surak_models import operations
from surak_models.operations import terms
from surak_proofs import ir_terms
from surak_proofs.passes.machine import Expressions
from surak_proofs.symbolic import Bool, Int, holds
from surak_proofs.theorem import Query, Term, theorem

_BITWISE = ("and", "or", "xor", "not", "shl", "shr", "shl_in", "shr_in")
_COSTLY = ("add", "sub", "floordiv", "mod", "quot", "rem")  # quicker with a query for each type


def _on_words(function: Callable[[Term, Term], Term]) -> Callable[..., Any]:
    def method(self: Word, other: Word | int) -> Any:
        result = function(self.term, other.term if isinstance(other, Word) else other)
        return Bool(result) if z3.is_bool(result) else Word(result)

    return method


class Word:
    """An integer for bitwise work, as a signed bit-vector too wide for wrapping it to overflow.

    A shift to the left loses high bits, which wrapping would drop.
    """

    def __init__(self, bits: Term) -> None:
        self.term = bits

    def __invert__(self) -> Word:
        return Word(~self.term)

    __and__, __or__, __xor__ = map(_on_words, (operator.and_, operator.or_, operator.xor))
    __add__, __sub__, __mod__ = map(_on_words, (operator.add, operator.sub, operator.mod))
    __lshift__, __rshift__ = map(_on_words, (operator.lshift, operator.rshift))
    __ge__, __lt__ = map(_on_words, (operator.ge, operator.lt))
    __eq__ = _on_words(operator.eq)


class _Words(Expressions):
    def value(self, expr: ir.Expr) -> Term:
        number: object = expr.value if isinstance(expr, ir.Const) else None
        if isinstance(number, Word):
            return z3.Extract(expr.type.bits - 1, 0, number.term)
        return super().value(expr)


def symbolic_constants() -> AbstractContextManager[object]:
    """Within this, the `int()` in `build.const` lets a symbolic integer through, as it is one."""

    def integer(number: Any) -> Any:
        return number if isinstance(number, Int | Word) else int(number)

    const = FunctionType(build.const.__code__, {**vars(build), "int": integer})
    return mock.patch.object(build, "const", const)


def any_constant(name: str, type_: Type) -> ir.Const:
    number: Any = Int(name)
    return ir.Const(number, type_)


def _operands(name: str, type_: Type, bitwise: bool) -> list[ir.Expr]:
    """A variable stands for any expression that no rule looks into."""
    if type_ is BOOL:
        return [ir.Var(name, BOOL), build.TRUE, build.FALSE]
    if type_.is_float:
        return [ir.Var(name, type_), ir.Const(0.0, type_), ir.Const(1.0, type_)]
    extend = z3.SignExt if type_.is_signed else z3.ZeroExt
    word: Any = Word(extend(3, z3.BitVec(f"{name} {type_}", type_.bits))) if bitwise else None
    return [ir.Var(name, type_), ir.Const(word, type_) if bitwise else any_constant(name, type_)]


def _expressions(signature: Signature) -> Iterator[ir.Op]:
    name, bitwise = signature.name, signature.name in _BITWISE
    for type_ in signature.types:
        choices = [_operands(letter, type_, bitwise) for letter in "abc"[: signature.arity]]
        results = [BOOL if signature.shape == "test" else type_]
        if name == "select":
            choices[0] = _operands("a", BOOL, bitwise)
            for arm in choices[1:] if type_ is BOOL else ():
                arm.append(choices[0][0])
        elif signature.shape == "convert":
            results = [BOOL, *INTEGERS] if name == "cast" else [type_]
        for args, result in itertools.product(itertools.product(*choices), results):
            yield ir.Op(name, args, result)
        if name == "not":
            yield build.op("not", build.op("not", choices[0][0]))


def _is_kept(expr: ir.Op) -> Any:
    folded = fold(expr)
    if folded is expr:
        return True
    unbounded = expr.name not in _BITWISE
    leaves = [leaf for arg in expr.args for leaf in getattr(arg, "args", [arg])]
    env: dict[ir.Expr, Term] = {
        leaf: ir_terms.variable(leaf, f"{leaf.name} {leaf.type}", unbounded)
        for leaf in leaves
        if isinstance(leaf, ir.Var)
    }
    meaning = _Words(env, terms.UNBOUNDED if unbounded else terms.TERMS)
    given = [ir_terms.in_range(x.type.name, meaning.value(x)) for x in leaves if x.type.is_integer]
    same = operations.same(expr.type.name, meaning.value(expr), meaning.value(folded))
    if expr.name == "below":  # which means nothing for a negative length
        given.append(meaning.value(expr.args[1]) >= 0)
    return folded.type is expr.type and z3.Implies(z3.And(*given, True), same)


def _may_be_symbolic(expr: ir.Op) -> bool:
    return any(isinstance(arg, ir.Const) and arg.type.is_integer for arg in expr.args)


def _negations(a: Term, b: Term) -> Term:
    """How SMT-LIB divides negated numbers. With this, dividing constants is a linear matter."""
    quotient, rest = a / b, a % b
    size, sign = z3.If(b > 0, b, -b), z3.If(b > 0, 1, -1)
    return z3.Implies(
        b != 0,
        z3.And(
            -a / b == z3.If(rest == 0, -quotient, -quotient - sign),
            -a % b == z3.If(rest == 0, 0, size - rest),
            -a / -b == -(-a / b),
            -a % -b == -a % b,
        ),
    )


def _goal(expr: ir.Op) -> Any:
    with symbolic_constants():
        return holds("", partial(_is_kept, expr)).goal if _may_be_symbolic(expr) else _is_kept(expr)


@theorem("passes.fold")
def folding_keeps_values() -> Iterator[Query]:
    """Folding an operation keeps its type and value, whatever its constants and other operands."""
    lemma, anything = _negations(*z3.Ints("a b")), z3.BoolVal(True)
    for name, signature in OPS.items():
        for types in [(t,) for t in signature.types] if name in _COSTLY else [signature.types]:
            goals = map(_goal, _expressions(replace(signature, types=types)))
            if rewritten := [goal for goal in goals if goal is not True]:
                premises = lemma if name in ("floordiv", "mod") else anything
                yield Query(f"{name} of {types}", premises, z3.And(*rewritten))
    yield Query("the lemma on negations", anything, lemma)
