"""Expressions as text."""

import math

from surak.ir import nodes as ir
from surak.ir import types
from surak.ir.types import BOOL, F16, F32, I32, I64, U32, U64, Type
from surak.targets.cfamily.dialect import Dialect
from surak.targets.gpu.naming import Names
from surak.targets.gpu.words import bitcast

_ENDINGS = {I32: "", U32: "u", I64: "ll", U64: "ull"}
_DEEPEST = 24  # operations inside one another: compilers limit the nesting of brackets


class Expressions:
    def __init__(self, dialect: Dialect, names: Names) -> None:
        self._dialect, self._names = dialect, names
        self.parts: list[tuple[ir.Var, str]] = []
        """Values that were too deep to stand inline. The caller assigns them first."""

    def text(self, expr: ir.Expr, depth: int = 0) -> str:
        if isinstance(expr, ir.Var):
            return self._names(expr)
        if isinstance(expr, ir.Const):
            return self._constant(expr)
        if isinstance(expr, ir.Id):
            return self._dialect.spelling(expr.kind).format("xyz"[expr.axis])
        assert isinstance(expr, ir.Op)
        if depth == _DEEPEST:
            part = ir.Var("part", expr.type), self.text(expr)
            self.parts.append(part)
            return self._names(part[0])
        name, source = expr.name, expr.args[-1].type
        keys = [f"{name}.relaxed"] * expr.relaxed
        keys += [f"{name}.{source}.{expr.type}", f"{name}.{source}", name]
        return self.filled(keys, expr.type, *[self.text(arg, depth + 1) for arg in expr.args])

    def filled(self, keys: list[str], result: Type, *operands: str) -> str:
        names = self._dialect.types
        plain = names[types.unsigned(result)]
        return self._dialect.spelling(*keys).format(*operands, T=names[result], U=plain)

    def _constant(self, const: ir.Const) -> str:
        value, type_ = const.value, const.type
        if type_ is BOOL:
            return "true" if value else "false"
        if type_.is_float:
            return self._float(float(value), type_)
        if type_ not in _ENDINGS:
            return self.filled(["cast"], type_, self._constant(ir.Const(value, I32)))
        ending = _ENDINGS[type_]
        if value == type_.min < 0:  # whose magnitude the type does not hold
            return f"({value + 1}{ending} - 1{ending})"
        return f"({value}{ending})" if value < 0 else f"{value}{ending}"

    def _float(self, value: float, type_: Type) -> str:
        """Decimal where that is exact, and otherwise hexadecimal, which needs no rounding."""
        if type_ is F16 or not math.isfinite(value):
            plain = types.unsigned(type_)
            bits = int(type_.dtype.type(value).view(plain.dtype))
            return self.text(bitcast(ir.Const(bits, plain), type_))
        is_short = abs(value) < 1e6 and (value * 256).is_integer()
        mantissa, exponent = value.hex().split("p")
        digits = repr(value) if is_short else f"{mantissa.rstrip('0')}p{exponent}"
        text = digits + "f" * (type_ is F32)
        return f"({text})" if text.startswith("-") else text
