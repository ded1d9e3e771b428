"""The operations that GPUs lack, or define otherwise, in terms of those that they all have."""

from collections.abc import Callable

from surak.frontend.toplevel import library_function
from surak.ir import nodes as ir
from surak.ir import types, walk
from surak.ir.build import cast, const, negate, op
from surak.ir.ops import OPS
from surak.ir.types import BOOL, F32, F64, I32, U32, Type
from surak.passes.fold import fold
from surak.passes.legalise import Name, Rule
from surak.targets.gpu.form import Traits
from surak.targets.gpu.stand_ins import STAND_INS
from surak.targets.gpu.tuning import by_reciprocal, has_known_divisor

_TRUTH_TABLES: dict[str, Callable[..., ir.Expr]] = {
    "ne": lambda a, b: op("xor", a, b),
    "eq": lambda a, b: negate(op("xor", a, b)),
    "lt": lambda a, b: op("and", negate(a), b),
    "le": lambda a, b: op("or", negate(a), b),
}
_ONLY_MOVES = ("select", "cast", "bitcast")


def lower_arithmetic(body: ir.Body, traits: Traits) -> ir.Body:
    return walk.map_body(body, lambda stmt: _Statement(stmt, traits).lowered())


class _Statement:
    """Rules apply from the root down, so that one may leave its work to another."""

    def __init__(self, stmt: ir.Stmt, traits: Traits) -> None:
        self._stmt, self._traits = stmt, traits
        self._before: list[ir.Stmt] = []

    def lowered(self) -> list[ir.Stmt]:
        last = walk.map_operands(self._stmt, self._lower)
        return [*self._before, last]

    def _lower(self, expr: ir.Expr) -> ir.Expr:
        if not isinstance(expr, ir.Op):
            return expr
        if routine := _routine_for(expr, self._traits):
            return self._called(routine, expr)
        if rule := _for_target(expr, self._traits) or _rule_for(expr):
            return self._lower(fold(rule(expr, self._name)))
        return walk.with_args(expr, [self._lower(arg) for arg in expr.args])

    def _name(self, value: ir.Expr) -> ir.Expr:
        if not isinstance(value, ir.Op):
            return value
        var = ir.Var("part", value.type, value.pos)
        self._before.append(ir.Assign(var, self._lower(value), self._stmt.pos))
        return var

    def _called(self, routine: ir.Function, expr: ir.Op) -> ir.Expr:
        var, args = ir.Var(expr.name, expr.type, expr.pos), tuple(map(self._lower, expr.args))
        self._before.append(ir.Call(var, routine, args, self._stmt.pos))
        return var


def _routine_for(expr: ir.Op, traits: Traits) -> ir.Function | None:
    """Each is loaded only by the kernels that need it."""
    if expr.name == "fmod":
        from surak.mathlib import remainder

        return library_function(remainder.fmod_f32 if expr.type is F32 else remainder.fmod_f64)
    if expr.name == "fma" and expr.type in traits.unfused:
        from surak.mathlib import fused

        if expr.type is not F32:
            return library_function(fused.fma_f64)
        has_f64 = F64 in traits.unfused  # the only sign of it that traits give
        return library_function(fused.fma_f32_in_f64 if has_f64 else fused.fma_f32)
    return None


def _for_target(expr: ir.Op, traits: Traits) -> Rule | None:
    if (expr.name, expr.type) in traits.lacks:
        return STAND_INS[expr.name]
    return by_reciprocal if traits.is_only_assembled and has_known_divisor(expr) else None


def _rule_for(expr: ir.Op) -> Rule | None:
    name, source = expr.name, expr.args[-1].type
    if name in _ALWAYS:
        return _ALWAYS[name]
    if source is BOOL or (name == "cast" and expr.type is BOOL):
        return None if name in ("and", "or", "xor", "not") else _on_bools
    if name == "bitcast" and expr.type is source:
        return _identity
    if source.is_float:
        return _extreme if name in ("min", "max") else None
    if name == "abs" and not source.is_signed:
        return _identity
    return _in_32_bits if source.bits < 32 and name not in _ONLY_MOVES else None


def _identity(expr: ir.Op, name: Name) -> ir.Expr:
    return expr.args[0]


def _below(expr: ir.Op, name: Name) -> ir.Expr:
    return op("lt", *(fold(cast(arg, types.unsigned(arg.type))) for arg in expr.args))


def _trailing_zeros(expr: ir.Op, name: Name) -> ir.Expr:
    value = name(expr.args[0])
    return op("popcount", op("and", op("sub", value, 1), op("not", value)))


def _product_overflows(expr: ir.Op, name: Name) -> ir.Expr:
    a, b = map(name, expr.args)
    return op("ne", op("mulhi", a, b), op("shr_in", op("mul", a, b), a.type.bits - 1))


_ALWAYS: dict[str, Rule] = {
    "agreed": _identity,
    "below": _below,
    "ctz": _trailing_zeros,
    "mul_overflows": _product_overflows,
}

KEPT = tuple(
    name for name, row in OPS.items() if row.level != "source" and name not in (*_ALWAYS, "fmod")
)
"""What is left for an emitter. `min` and `max` are left only on integers."""


def _on_bools(expr: ir.Op, name: Name) -> ir.Expr:
    first = expr.args[0]
    if expr.name in _TRUTH_TABLES:
        return _TRUTH_TABLES[expr.name](*expr.args)
    if expr.name == "select":
        test, (yes, no) = name(first), expr.args[1:]
        return op("or", op("and", test, yes), op("and", negate(test), no))
    if expr.type is not BOOL:
        return op("select", first, const(1, expr.type), 0)
    return first if first.type is BOOL else op("ne", first, 0)


def _extreme(expr: ir.Op, name: Name) -> ir.Expr:
    """The hardware's own drops a NaN, and orders the two zeros."""
    a, b = map(name, expr.args)
    wins = op("lt", b, a) if expr.name == "min" else op("lt", a, b)
    if not isinstance(b, ir.Const) or b.value != b.value:
        wins = op("or", wins, op("ne", b, b))
    return op("select", wins, b, a)


def _in_32_bits(expr: ir.Op, name: Name) -> ir.Expr:
    narrow = expr.args[0].type
    if expr.name in ("clz", "popcount"):
        count = op(expr.name, cast(cast(expr.args[0], types.unsigned(narrow)), U32))
        return cast(op("sub", count, 32 - narrow.bits) if expr.name == "clz" else count, narrow)
    args = [fold(cast(arg, _wide(narrow))) for arg in expr.args]
    if expr.name == "mulhi":
        return cast(op("shr_in", op("mul", *args), narrow.bits), narrow)
    return cast(op(expr.name, *args), expr.type)


def _wide(narrow: Type) -> Type:
    return I32 if narrow.is_signed else U32
