"""Simplifying one operation whose operands are already simple. Float arithmetic is left alone."""

import operator
from collections.abc import Callable
from dataclasses import replace
from operator import lshift, rshift
from typing import Any

from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.types import BOOL

_EXACT: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "xor")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le")},
    "and": operator.and_,
    "or": operator.or_,
    "min": min,
    "max": max,
    "below": lambda a, b: 0 <= a < b,
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
}
_SHIFTS = {"shl": lshift, "shl_in": lshift, "shr": rshift, "shr_in": rshift}
_DIVISIONS = {"quot": operator.floordiv, "rem": operator.mod}
_COMMUTATIVE = ("add", "mul", "and", "or", "xor")


def fold(expr: ir.Expr) -> ir.Expr:
    if not isinstance(expr, ir.Op):
        return expr
    name, args = expr.name, expr.args
    if name == "select":
        return _select(expr)
    if args[0].type.is_float:
        return expr
    constants = [arg.value for arg in args if isinstance(arg, ir.Const)]
    if len(constants) == len(args):
        return _constant(expr, constants)
    if name == "not" and isinstance(args[0], ir.Op) and args[0].name == "not":
        return args[0].args[0]
    if name in _COMMUTATIVE and isinstance(args[0], ir.Const):
        expr = replace(expr, args=args[::-1])
    return _with_constant(expr) if len(args) == 2 else expr


def _constant(expr: ir.Op, values: list[Any]) -> ir.Expr:
    if expr.name in _EXACT:
        return build.const(_EXACT[expr.name](*values), expr.type)
    if expr.name in _SHIFTS and 0 <= values[1] < expr.type.bits:
        return build.const(_SHIFTS[expr.name](*values), expr.type)
    if expr.name in _DIVISIONS and values[0] >= 0 and values[1] > 0:
        return build.const(_DIVISIONS[expr.name](*values), expr.type)
    if expr.name == "not":
        return build.const(not values[0] if expr.type is BOOL else ~values[0], expr.type)
    if expr.name == "cast" and (not expr.type.is_float or abs(values[0]) < 2**53):
        return build.const(values[0], expr.type)
    return expr


def _with_constant(expr: ir.Op) -> ir.Expr:
    left, right = expr.args
    if not isinstance(right, ir.Const):
        return expr
    match expr.name, right.value:
        case ("add" | "sub" | "or" | "xor" | "shl" | "shr", 0) | ("mul" | "floordiv", 1):
            return left
        case "mul" | "and", 0:
            return right
        case "and" | "or", 1 if expr.type is BOOL:
            return left if expr.name == "and" else right
    return expr


def _select(expr: ir.Op) -> ir.Expr:
    test, yes, no = expr.args
    if isinstance(test, ir.Const):
        return yes if test.value else no
    if expr.type is BOOL and no in (test, build.FALSE):
        return build.op("and", test, yes)
    if expr.type is BOOL and yes in (test, build.TRUE):
        return build.op("or", test, no)
    return expr
