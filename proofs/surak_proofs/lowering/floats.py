"""Float division, saturating casts, and casts to and from f16."""

from collections.abc import Iterator
from functools import partial

import z3

from surak.ir import nodes as ir
from surak.ir.build import op
from surak.ir.types import F16, F32, F64, FLOATS, INTEGERS, Type
from surak.passes import half
from surak_models.operations.primitives import Rounding
from surak_models.operations.scalars import Scalar
from surak_proofs.lowering import rules
from surak_proofs.theorem import Query, Term, theorem


def _any_function(name: str, t: Scalar, *operands: Term) -> Term:
    sorts = [x.sort() for x in operands]
    return z3.Function(f"{name}_{t.name}", *sorts, sorts[0])(*operands)


class _AnyArithmetic(rules.Noting):
    """What holds for any functions in these places holds for IEEE's, whose circuits are huge."""

    def add(self, t: Scalar, a: Term, b: Term) -> Term:
        return _any_function("add", t, a, b)

    def sub(self, t: Scalar, a: Term, b: Term) -> Term:
        return _any_function("sub", t, a, b)

    def div(self, t: Scalar, a: Term, b: Term) -> Term:
        return _any_function("div", t, a, b)

    def rem(self, t: Scalar, a: Term, b: Term) -> Term:
        return _any_function("rem", t, a, b)

    def whole(self, t: Scalar, a: Term, rounding: Rounding) -> Term:
        return _any_function(rounding, t, a)


@theorem("lowering.float_division")
def float_division() -> Iterator[Query]:
    """Lowered `//` and `%` on floats give the model's result, with its zeros and NaNs."""
    for type_ in FLOATS:
        for name in ("mod", "floordiv"):
            yield rules.keeps_meaning(op(name, *rules.operands(type_)), _AnyArithmetic())


class _EachArm(rules.Noting):
    """Converts each arm of a choice by itself, so that a clamped value shares the circuit."""

    def convert(self, t: Scalar, a: Term, target: Scalar) -> Term:
        if not z3.is_app_of(a, z3.Z3_OP_ITE):
            return super().convert(t, a, target)
        condition, *arms = a.children()
        return z3.If(condition, *(self.convert(t, arm, target) for arm in arms))


def _cast(source: Type, target: Type) -> ir.Op:
    return ir.Op("cast", (ir.Var("a", source),), target)


@theorem("lowering.saturating_casts")
def saturating_casts() -> Iterator[Query]:
    """A lowered cast from float to integer saturates, and converts only a value that fits."""
    for source in FLOATS:
        for target in INTEGERS:
            yield rules.keeps_meaning(_cast(source, target), _EachArm())


def _without(source: Type, target: Type, converts_f16: bool, body: ir.Body) -> ir.Body:
    body = half.lower_f16_casts(body, converts_f16)
    for expr in rules.operations_in(body):
        if (expr.name, expr.args[0].type, expr.type) == ("cast", source, target):
            raise AssertionError(f"the cast from {source} to {target} is not lowered")
    return body


@theorem("lowering.f16_by_integers")
def f16_by_integers() -> Iterator[Query]:
    """For a target with no f16, the casts between f32 and f16 that are made for it are IEEE's."""
    for pair in ((F32, F16), (F16, F32)):
        yield rules.keeps_meaning(_cast(*pair), lower=partial(_without, *pair, False))


@theorem("lowering.f64_to_f16")
def f64_to_f16() -> Iterator[Query]:
    """A cast from f64 to f16 goes by way of f32, and yet gives the result of one rounding."""
    yield rules.keeps_meaning(_cast(F64, F16), lower=partial(_without, F64, F16, True))
