"""For a target with no 64-bit types: each i64 and u64 becomes a pair of u32.

Memory is words by now, and the scalars are in a buffer, so only variables and routines hold one.
"""

import functools

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import cast, const, op
from surak.ir.types import F32, I64, U32, U64
from surak.passes.fold import fold
from surak.position import NOWHERE
from surak.targets.gpu import words
from surak.targets.gpu.pair_rules import DERIVED, ON_HALVES, Pair, extension, to_float

_WIDE = (I64, U64)
_CONVERSIONS = ("cast", "bitcast", "widen")
_ROUTINES_KEPT = 64


def in_pairs(body: ir.Body) -> ir.Body:
    """Of a body whose arithmetic is lowered. What it adds needs that lowering too."""
    return walk.map_body(body, _Splitter().statement)


class _Splitter:
    def __init__(self) -> None:
        self._halves: dict[ir.Var, tuple[ir.Var, ir.Var]] = {}
        self._out: list[ir.Stmt] = []
        self._pos = NOWHERE

    def statement(self, stmt: ir.Stmt) -> list[ir.Stmt]:
        self._out, self._pos = [], stmt.pos
        if isinstance(stmt, ir.Assign):
            self._assign(stmt.target, stmt.value)
        elif isinstance(stmt, ir.Call) and _takes_or_gives_wide(stmt.callee):
            self._call(stmt)
        else:
            self._out.append(walk.map_operands(stmt, self._narrow))
        return self._out

    def _assign(self, target: ir.Var, value: ir.Expr) -> None:
        if target.type not in _WIDE:
            self._out.append(ir.Assign(target, self._narrow(value), self._pos))
            return
        pair, (low, high) = self._pair(value), self._variables(target)
        if low in walk.variables(pair.high):
            pair = Pair(pair.low, self._copy(pair.high))
        self._out += [ir.Assign(low, pair.low, self._pos), ir.Assign(high, pair.high, self._pos)]

    def _call(self, call: ir.Call) -> None:
        args = [
            self._copy(word)
            for arg in call.args
            for word in (self._pair(arg) if arg.type in _WIDE else [self._narrow(arg)])
        ]
        targets = self._variables(call.target) if call.target.type in _WIDE else [call.target]
        for target, routine in zip(targets, _in_words(call.callee), strict=True):
            self._out.append(ir.Call(target, routine, tuple(args), self._pos))

    def _variables(self, var: ir.Var) -> tuple[ir.Var, ir.Var]:
        if var not in self._halves:
            self._halves[var] = _two_words(var)
        return self._halves[var]

    def _narrow(self, expr: ir.Expr) -> ir.Expr:
        lowered = self._lower(expr)
        assert not isinstance(lowered, Pair), "a target with no 64-bit types has no such atomics"
        return lowered

    def _pair(self, expr: ir.Expr) -> Pair:
        lowered = self._lower(expr)
        assert isinstance(lowered, Pair)
        return lowered

    def _lower(self, expr: ir.Expr) -> Pair | ir.Expr:
        if isinstance(expr, ir.Op) and {expr.type, expr.args[-1].type}.isdisjoint(_WIDE):
            return walk.with_args(expr, [self._narrow(arg) for arg in expr.args])
        if isinstance(expr, ir.Op):
            made = self._operation(expr)
            return Pair(*map(_folded, made)) if isinstance(made, Pair) else _folded(made)
        if expr.type not in _WIDE:
            return expr
        if isinstance(expr, ir.Const):
            return Pair(const(expr.value, U32), const(int(expr.value) >> 32, U32))
        assert isinstance(expr, ir.Var)
        return Pair(*self._variables(expr))

    def _operation(self, expr: ir.Op) -> Pair | ir.Expr:
        if expr.name in ON_HALVES:
            a, b = (Pair(*map(self._word, self._pair(arg))) for arg in expr.args)
            return ON_HALVES[expr.name](a, b, expr.args[0].type, self._word)
        if expr.name == "select":
            test = self._name(expr.args[0])
            yes, no = map(self._pair, expr.args[1:])
            return Pair(op("select", test, yes.low, no.low), op("select", test, yes.high, no.high))
        if expr.name in _CONVERSIONS and expr.type is not F32:
            return self._converted(expr)
        rule = to_float if expr.name == "cast" else DERIVED[expr.name]
        named = walk.with_args(expr, [self._name(arg) for arg in expr.args])
        return self._lower(rule(named, self._name))

    def _converted(self, expr: ir.Op) -> Pair | ir.Expr:
        (value,) = expr.args
        assert not (value.type.is_float or expr.type.is_float), "such a target has no f64"
        if value.type in _WIDE:
            pair = self._pair(value)
            return pair if expr.type in _WIDE else cast(pair.low, expr.type)
        value = self._name(value)
        return Pair(cast(value, U32), const(0, U32) if expr.name == "widen" else extension(value))

    def _name(self, value: ir.Expr) -> ir.Expr:
        """A variable or a constant, of any type, for a value that is not yet lowered."""
        if not isinstance(value, ir.Op):
            return value
        if value.type not in _WIDE:
            return self._word(self._narrow(value))
        var = ir.Var("part", value.type, value.pos)
        self._assign(var, value)
        return var

    def _word(self, value: ir.Expr) -> ir.Expr:
        """The same, for a value that is."""
        value = _folded(value)
        return self._copy(value) if isinstance(value, ir.Op) else value

    def _copy(self, value: ir.Expr) -> ir.Var:
        var = ir.Var("part", value.type, value.pos)
        self._out.append(ir.Assign(var, value, self._pos))
        return var


def _folded(value: ir.Expr) -> ir.Expr:
    return walk.map_expr(value, fold)


def _two_words(var: ir.Var) -> tuple[ir.Var, ir.Var]:
    return ir.Var(f"{var.name}_low", U32, var.pos), ir.Var(f"{var.name}_high", U32, var.pos)


def _takes_or_gives_wide(routine: ir.Function) -> bool:
    return any(var.type in _WIDE for var in (*routine.params, routine.result))


@functools.lru_cache(_ROUTINES_KEPT)
def _in_words(routine: ir.Function) -> list[ir.Function]:
    """A routine for each word of the result, with no native code, which cannot name such types."""
    params, joining, pos = list[ir.Var](), list[ir.Stmt](), routine.pos
    for param in routine.params:
        parts = _two_words(param) if param.type in _WIDE else (param,)
        params += parts
        if param.type in _WIDE:
            joining.append(ir.Assign(param, words.join(parts, param.type), pos))
    values = words.split(routine.result) if routine.result.type in _WIDE else [routine.result]
    made = []
    for value in values:
        result = ir.Var("result", value.type, pos)
        body = (*joining, *routine.body, ir.Assign(result, value, pos))
        made.append(ir.Function(routine.name, tuple(params), result, body, routine.rare, (), pos))
    return made
