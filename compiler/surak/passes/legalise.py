"""Python's arithmetic and `range`, in terms of what machines do. No emitter sees the originals."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from surak.ir import nodes as ir
from surak.ir import types, walk
from surak.ir.build import cast, negate, op
from surak.passes.fold import fold

Name = Callable[[ir.Expr], ir.Expr]
"""Gives a value a variable, so that it can be used more than once."""

Rule = Callable[[ir.Op, Name], ir.Expr]


def legalise(body: ir.Body) -> ir.Body:
    body = expand(body, _rule_for)
    return walk.map_body(body, lambda s: _counted_loop(s) if isinstance(s, ir.For) else [s])


def expand(body: ir.Body, rule_for: Callable[[ir.Op], Rule | None]) -> ir.Body:
    """Replace each operation that has a rule. A rule's operands are variables or constants."""
    return walk.map_body(body, lambda stmt: _expand_in(stmt, rule_for))


def _expand_in(stmt: ir.Stmt, rule_for: Callable[[ir.Op], Rule | None]) -> list[ir.Stmt]:
    before: list[ir.Stmt] = []

    def name(value: ir.Expr) -> ir.Expr:
        if not isinstance(value, ir.Op):
            return value
        var = ir.Var("part", value.type, value.pos)
        before.append(ir.Assign(var, walk.map_expr(value, fold), stmt.pos))
        return var

    def lower(expr: ir.Expr) -> ir.Expr:
        if not isinstance(expr, ir.Op) or (rule := rule_for(expr)) is None:
            return expr
        return walk.map_expr(rule(replace(expr, args=tuple(map(name, expr.args))), name), fold)

    lowered = walk.map_operands(stmt, lambda expr: walk.map_expr(expr, lower))
    return [*before, lowered]


def _rule_for(expr: ir.Op) -> Rule | None:
    source = expr.args[0].type
    if expr.name in ("floordiv", "mod"):
        return _float_division if source.is_float else _integer_division
    if expr.name in ("shl", "shr"):
        return _shift
    if expr.name in ("add_overflows", "sub_overflows"):
        return _overflows
    if expr.name == "cast" and source.is_float and expr.type.is_integer:
        return _saturate
    return None


def is_power_of_two(value: ir.Expr) -> TypeGuard[ir.Const]:
    return isinstance(value, ir.Const) and value.value > 0 and int(value.value).bit_count() == 1


def _integer_division(expr: ir.Op, name: Name) -> ir.Expr:
    (a, b), is_quotient = expr.args, expr.name == "floordiv"
    if is_power_of_two(b):
        places = int(b.value).bit_length() - 1
        return op("shr_in", a, places) if is_quotient else op("and", a, int(b.value) - 1)
    is_zero = op("eq", b, 0)
    if not a.type.is_signed:
        result = op("quot" if is_quotient else "rem", a, op("select", is_zero, 1, b))
        return op("select", is_zero, 0, result)
    is_minus_one = op("eq", b, -1)
    safe = name(op("select", op("or", is_zero, is_minus_one), 1, b))
    quotient = name(op("quot", a, safe))
    remainder = name(op("sub", a, op("mul", quotient, safe)))
    signs_differ = op("and", op("ne", remainder, 0), op("lt", op("xor", remainder, safe), 0))
    if not is_quotient:
        return op("select", signs_differ, op("add", remainder, safe), remainder)
    floored = op("sub", quotient, cast(signs_differ, a.type))
    return op("select", is_zero, 0, op("select", is_minus_one, op("neg", a), floored))


def _float_division(expr: ir.Op, name: Name) -> ir.Expr:
    a, b = expr.args
    left = name(op("fmod", a, b))
    is_exact = name(op("eq", left, 0))
    signs_differ = op("xor", op("lt", b, 0), op("lt", left, 0))
    steps_down = name(op("and", negate(is_exact), signs_differ))
    if expr.name == "mod":
        nonzero = op("select", steps_down, op("add", left, b), left)
        return op("select", is_exact, op("copysign", 0, b), nonzero)
    whole = name(op("div", op("sub", a, left), b))
    near = name(op("select", steps_down, op("sub", whole, 1), whole))
    below = name(op("floor", near))
    nearest = op("select", op("lt", 0.5, op("sub", near, below)), op("add", below, 1), below)
    ratio = name(op("div", a, b))
    finite = op("select", op("eq", near, 0), op("copysign", 0, ratio), nearest)
    return op("select", op("eq", b, 0), ratio, finite)


def _shift(expr: ir.Op, name: Name) -> ir.Expr:
    (a, count), bits = expr.args, expr.type.bits
    in_range = op("below", count, bits)
    if expr.name == "shr" and a.type.is_signed:
        return op("shr_in", a, op("select", in_range, count, bits - 1))
    return op("select", in_range, op(f"{expr.name}_in", a, op("and", count, bits - 1)), 0)


def _overflows(expr: ir.Op, name: Name) -> ir.Expr:
    a, b = expr.args
    result = name(op(expr.name.removesuffix("_overflows"), a, b))
    other = op("xor", b, result) if expr.name == "add_overflows" else op("xor", a, b)
    return op("lt", op("and", op("xor", a, result), other), 0)


def _saturate(expr: ir.Op, name: Name) -> ir.Expr:
    (value,), target = expr.args, expr.type
    beyond = value.type.dtype.type(target.max + 1)
    highest = math.floor(np.nextafter(beyond, beyond.dtype.type(0)))
    number = op("select", op("eq", value, value), value, 0)
    clamped = op("min", op("max", number, target.min), highest)
    inside = ir.Op("to_int", (clamped,), target, expr.pos)
    if highest == target.max:
        return inside
    return op("select", op("le", target.max + 1, value), target.max, inside)


def _counted_loop(loop: ir.For) -> list[ir.Stmt]:
    counter, pos = loop.counter, loop.pos
    setup: list[ir.Stmt] = [ir.Assign(counter, loop.start, pos)]

    def fixed(value: ir.Expr) -> ir.Expr:
        if isinstance(value, ir.Const):
            return value
        var = ir.Var("bound", value.type, pos)
        setup.append(ir.Assign(var, walk.map_expr(value, fold), pos))
        return var

    def leave_if(condition: ir.Expr) -> ir.If:
        return ir.If(walk.map_expr(condition, fold), (ir.Exit(loop.label, pos),), (), pos)

    stop, step = fixed(loop.stop), fixed(loop.step)
    rises = fold(op("lt", 0, step))
    goes_on = op("select", rises, op("lt", counter, stop), op("lt", stop, counter))
    advance = (ir.Assign(counter, op("add", counter, step), pos),)
    falls_through = walk.falls_through(loop.body)
    if _cannot_wrap(stop, step) or not falls_through:
        body = (leave_if(negate(goes_on)), *loop.body, *advance[:falls_through])
        return [*setup, ir.Loop(loop.label, body, pos)]
    # The counter must not step past the end, where it might wrap: compare what is left to the step.
    plain = types.unsigned(counter.type)
    stride = fixed(cast(op("select", rises, step, op("neg", step)), plain))
    left = cast(op("select", rises, op("sub", stop, counter), op("sub", counter, stop)), plain)
    body = (*loop.body, leave_if(op("le", left, stride)), *advance)
    return [*setup, ir.If(walk.map_expr(goes_on, fold), (ir.Loop(loop.label, body, pos),), (), pos)]


def _cannot_wrap(stop: ir.Expr, step: ir.Expr) -> bool:
    if not isinstance(step, ir.Const):
        return False
    known_end = (
        isinstance(stop, ir.Const) and step.type.min <= stop.value + step.value <= step.type.max
    )
    return abs(step.value) == 1 or known_end
