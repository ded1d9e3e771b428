"""The term that a trace gives an operation is what the model says that the operation gives."""

from collections.abc import Iterator
from typing import NamedTuple

import z3

from surak.ir.ops import OPS, Signature
from surak.ir.types import BOOL, INTEGERS, Type
from surak.prover.logic import terms
from surak.prover.trace import arithmetic
from surak_models import operations
from surak_models.operations import terms as model_terms
from surak_proofs.prover.meaning import InBits, Meaning
from surak_proofs.theorem import Query, Term, theorem

_TYPES = BOOL, *INTEGERS
_DIVISIONS = "floordiv", "mod"
_SHIFTS = "shl", "shr"
_ON_BITS = "and", "or", "xor", "clz", "ctz", "popcount", "mulhi", "cast", "bitcast", *_SHIFTS


class _Case(NamedTuple):
    premises: list[Term]
    goal: Term


def _signatures(row: Signature) -> Iterator[tuple[Type, Type]]:
    """The types of the operands and of the result, where neither is a float."""
    for source in (type_ for type_ in row.types if type_ in _TYPES):
        if row.shape != "convert":
            yield source, BOOL if row.shape == "test" else source
        elif row.name == "cast":
            yield from ((source, result) for result in _TYPES)
        else:
            yield from ((source, result) for result in INTEGERS if result.bits == source.bits)


class _Operands:
    """Any values of some types: as the model takes them, and as a trace holds them.

    They are bit-vectors, widened to `wide` bits for the trace, or integers if that is 0.
    """

    def __init__(self, types: list[Type], wide: int) -> None:
        self._wide = wide
        self.modelled, self.traced, self.premises, symbols = [], [], [], {}
        for number, type_ in enumerate(types):
            name = f"{type_} {number}"
            symbol = terms.symbol(name, type_.min, type_.max)
            is_int = type_.is_integer and not wide
            value = z3.Int(name) if is_int else model_terms.variable(type_.name, name)
            if is_int:
                self.premises += [type_.min <= value, value <= type_.max]
            symbols[symbol] = self.whole(value, type_)
            self.modelled.append(value)
            self.traced.append(~terms.zero(symbol) if type_ is BOOL else symbol)
        self.meaning = InBits(wide, symbols) if wide else Meaning(symbols)

    def whole(self, value: Term, type_: Type) -> Term:
        """A value of the model as a number that does not wrap."""
        if type_ is BOOL:
            return z3.If(value, z3.BitVecVal(1, self._wide) if self._wide else 1, 0)
        if not self._wide:
            return value
        return (z3.SignExt if type_.is_signed else z3.ZeroExt)(self._wide - type_.bits, value)


def _case(row: Signature, source: Type, result: Type) -> _Case:
    types = [BOOL, source, source] if row.shape == "select" else [source] * row.arity
    wide = max(source.bits, result.bits) * (2 if row.name == "shl" else 1) + 2
    operands = _Operands(types, wide if row.name in _ON_BITS else 0)
    if row.shape == "convert":
        wanted = operations.convert(row.name, source.name, result.name, *operands.modelled)
    else:
        wanted = operations.apply(row.name, source.name, *operands.modelled)
    if row.shape == "select":
        term = terms.ite(*operands.traced)
    else:
        term = arithmetic.operation(row.name, operands.traced, source, result, _is_plainly_true)
    wanted = wanted if result is BOOL else operands.whole(wanted, result)
    if term.kind == "apply":
        goal = z3.BoolVal(list(term.args) == operands.traced)
    else:
        goal = operands.meaning(term) == wanted
    if row.name in _SHIFTS:
        goal = _for_each_count(goal, operands.modelled[1])
    if term.low > result.min or term.high < result.max:
        goal = z3.And(goal, term.low <= wanted, wanted <= term.high)
    return _Case(operands.premises, goal)


def _for_each_count(goal: Term, count: Term) -> Term:
    """The same goal, split so that each shift is by a constant."""
    bits = count.size()
    inside = [z3.substitute(goal, (count, z3.BitVecVal(places, bits))) for places in range(bits)]
    return z3.And(*inside, z3.Implies(z3.UGE(count, bits), goal))


def _is_plainly_true(goal: terms.Term) -> bool:
    return goal is terms.TRUE


@theorem("prover.operations")
def every_operation() -> Iterator[Query]:
    """An operation's term is the model's result, or an unknown function whose bounds hold it."""
    for row in (row for row in OPS.values() if row.level != "target"):
        cases = [_case(row, *signature) for signature in _signatures(row)]
        # One query for a row is the cheaper, but for those that are not linear.
        for some in [[case] for case in cases] if row.name in _DIVISIONS else [cases] * bool(cases):
            premises = z3.And(*(premise for case in some for premise in case.premises), True)
            yield Query(row.name, premises, z3.And(*(case.goal for case in some)))


@theorem("prover.unwrapped")
def unwrapped() -> Iterator[Query]:
    """Where what `wrapped` asks to be shown does hold, it may leave the wrapping out."""
    exact, meaning = terms.symbol("exact", -(2**128), 2**128), Meaning()
    asked: list[terms.Term] = []

    def grant(goal: terms.Term) -> bool:
        asked.append(goal)
        return True

    for type_ in INTEGERS:
        term = arithmetic.wrapped(exact, type_, grant)
        wrapped = meaning.wrapped(meaning(exact), type_.min, 2**type_.bits)
        yield Query(type_.name, meaning(asked.pop()), meaning(term) == wrapped)
