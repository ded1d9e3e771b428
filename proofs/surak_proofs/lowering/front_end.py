"""What the front end makes of faults, powers, casts and the tests for NaN and infinity."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import z3

import surak as sk
from surak.frontend import Captures, Options, compile_kernel, expand
from surak.frontend.parameters import Constant
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import const, op
from surak.ir.ops import MAX_SUBGROUP, OPS
from surak.ir.types import F16, FLOATS, I64, INTEGERS, SCALARS, Type
from surak.lang.functions import Definition
from surak.position import NOWHERE
from surak_models import operations
from surak_models.operations import terms
from surak_proofs.lowering import rules
from surak_proofs.theorem import Query, Term, theorem

_ANYTHING = z3.BoolVal(True)
_MAY_FAULT = ("floordiv", "mod", "add", "sub", "mul", "neg", "abs")
HIGHEST_EXPONENT = 8


@theorem("lowering.checks")
def checks() -> Iterator[Query]:
    """The checks put before integer arithmetic fail just when the language says that it faults."""
    for type_, trap in itertools.product(INTEGERS, (True, False)):
        a, b = rules.operands(type_)
        exprs = [op(name, *(a, b)[: OPS[name].arity]) for name in _MAY_FAULT]
        exprs += [op(name, a, divisor) for name in ("floordiv", "mod") for divisor in (0, -1)]
        goals = [_faults_as_modelled(expr, trap) for expr in exprs]
        yield Query(f"{type_}, {'trapping' if trap else 'wrapping'}", _ANYTHING, z3.And(*goals))


def _faults_as_modelled(expr: ir.Op, trap: bool) -> Term:
    stmt = rules.assignment(expr)
    thread, _ = rules.start(expr.args, terms.TERMS)
    faults = operations.faults(expr.name, expr.type.name, *map(thread.value, expr.args), trap=trap)
    thread.run(expand.assignment(stmt, Options(trap=trap)))
    return z3.And(thread.faulted == faults, thread.env[stmt.target] == thread.value(expr))


@theorem("lowering.constant_powers")
def constant_powers() -> Iterator[Query]:
    """An integer to a constant power from 0 to 8 is the wrapped product of that many factors."""
    for type_ in INTEGERS:
        a, _ = rules.operands(type_)
        thread, _ = rules.start([a], terms.TERMS)
        product, goals = terms.constant(type_.name, 1), []
        for exponent in range(HIGHEST_EXPONENT + 1):
            stmt = rules.assignment(ir.Op("power", (a, const(exponent, type_)), type_))
            thread.run(expand.assignment(stmt, Options()))
            goals.append(thread.env[stmt.target] == product)
            product = operations.apply("mul", type_.name, product, thread.env[a])
        yield Query(type_.name, _ANYTHING, z3.And(z3.Not(thread.faulted), *goals))


@theorem("lowering.trapping_sum")
def trapping_sum() -> Iterator[Query]:
    """A subgroup's sum, if it traps, faults just when the exact total does not fit."""
    for type_ in OPS["add_overflows"].types:
        yield from _sum_of_halves(type_)


def _sum_of_halves(type_: Type) -> Iterator[Query]:
    """Each lane's value splits into two small parts, and the check judges the parts' sums."""
    (a, total), half = rules.operands(type_), type_.bits // 2
    body = tuple(expand.trapping_sum(ir.Subgroup(total, "reduce_add", (a,), NOWHERE)))
    sums = [stmt for stmt in walk.find(body, ir.Subgroup) if stmt.target is not total]

    def exact(x: Term) -> Term:
        return z3.SignExt(2 * I64.bits - x.size(), x)

    def small(lanes: int, parts: list[Term]) -> Term:
        return z3.And(*(z3.And(-(lanes << half) <= x, x <= lanes << half) for x in parts))

    thread, _ = rules.start([a], terms.TERMS)
    high, low = parts = [thread.value(stmt.args[0]) for stmt in sums]
    splits = exact(thread.env[a]) == (exact(high) << half) + exact(low)
    yield Query(f"a lane's {type_}", _ANYTHING, z3.And(splits, small(1, parts)))

    high, low = parts = [terms.variable("i64", name) for name in ("high", "low")]
    thread.env |= {stmt.target: x for stmt, x in zip(sums, parts, strict=True) if stmt.target}
    thread.run(walk.find(body, ir.Check))
    whole = (exact(high) << half) + exact(low)
    goal = thread.faulted == z3.Or(whole < type_.min, whole > type_.max)
    yield Query(f"the sums for {type_}", small(MAX_SUBGROUP, parts), goal)


def _call(function, a):  # type: ignore[no-untyped-def]  # a generic kernel
    _result = function(a)


_CALL = Definition(_call, "@sk.kernel")


def _called(function: Callable[..., Any], type_: Type) -> tuple[Term, Term]:
    """An operand, and what the front end's IR for `function(operand)` makes of it."""
    kernel = compile_kernel(_CALL, Options(), (Constant(function, function), type_), Captures())
    (parameter,) = (var for var in kernel.params if isinstance(var, ir.Var))
    thread, _ = rules.start([parameter], terms.TERMS)
    thread.run(kernel.body)
    return thread.env[parameter], thread.env[walk.find(kernel.body, ir.Assign)[-1].target]


@theorem("lowering.classification")
def classification() -> Iterator[Query]:
    """`isnan`, `isinf` and `isfinite` tell the classes of float that IEEE 754 does."""
    for type_ in (*FLOATS, F16):
        a, nan = _called(sk.isnan, type_)
        (_, infinite), (_, finite) = _called(sk.isinf, type_), _called(sk.isfinite, type_)
        goals = nan == z3.fpIsNaN(a), infinite == z3.fpIsInf(a), finite != z3.Or(nan, infinite)
        yield Query(type_.name, _ANYTHING, z3.And(*goals))


@theorem("lowering.casts_through_f32")
def casts_through_f32() -> Iterator[Query]:
    """A cast between f16 and any other type, though it may go through f32, is as if direct."""
    for other in SCALARS:
        for source, target in ((other, F16), (F16, other)) if other is not F16 else ():
            a, result = _called(getattr(sk, target.name, bool), source)
            goal = result == operations.cast(source.name, target.name, a)
            yield Query(f"{source} to {target}", _ANYTHING, goal)
