"""Rewriting the operations whose C spelling could have undefined behaviour.

A compiler may assume that signed arithmetic does not overflow, that a divisor is not zero and that
a shift's count is in range, even in a value that is never used.
"""

from surak.ir import nodes as ir
from surak.ir import types, walk
from surak.ir.build import cast, op
from surak.passes.fold import fold
from surak.passes.legalise import Name, Rule, expand

_WRAPPING = ("add", "sub", "mul", "neg", "shl_in")


def well_defined(body: ir.Body) -> ir.Body:
    return walk.map_expressions(expand(body, _rule_for), in_unsigned)


def in_unsigned(expr: ir.Expr) -> ir.Expr:
    """Unsigned arithmetic wraps."""
    if not isinstance(expr, ir.Op):
        return expr
    if expr.name == "bitcast" and expr.type.is_integer and expr.args[0].type.is_integer:
        return cast(expr.args[0], expr.type)
    if expr.name not in _WRAPPING or not expr.type.is_signed:
        return expr
    plain = types.unsigned(expr.type)
    return cast(op(expr.name, *(_as(arg, plain) for arg in expr.args)), expr.type)


def _as(value: ir.Expr, plain: types.Type) -> ir.Expr:
    if isinstance(value, ir.Op) and value.name == "cast" and value.args[0].type is plain:
        return value.args[0]
    return fold(cast(value, plain))


def _rule_for(expr: ir.Op) -> Rule | None:
    last = expr.args[-1]
    known = last.value if isinstance(last, ir.Const) else None
    if expr.name in ("quot", "rem") and known in (None, 0, -1):
        return _safe_divisor
    if expr.name in ("shl_in", "shr_in") and known not in range(expr.type.bits):
        return _safe_count
    return _by_select if expr.name in ("abs", "min", "max") and expr.type.is_integer else None


def _safe_divisor(expr: ir.Op, name: Name) -> ir.Expr:
    a, b = expr.args
    is_unsafe = op("or", op("eq", b, 0), op("eq", b, -1)) if b.type.is_signed else op("eq", b, 0)
    return op(expr.name, a, op("select", is_unsafe, 1, b))


def _safe_count(expr: ir.Op, name: Name) -> ir.Expr:
    return op(expr.name, expr.args[0], op("and", expr.args[1], expr.type.bits - 1))


def _by_select(expr: ir.Op, name: Name) -> ir.Expr:
    a, b = expr.args[0], expr.args[-1]
    if expr.name == "abs":
        return op("select", op("lt", a, 0), op("neg", a), a)
    return op("select", op("lt", b, a) if expr.name == "min" else op("lt", a, b), b, a)
