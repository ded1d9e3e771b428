"""Expressions as text."""

import numpy as np

from surak.ir import nodes as ir
from surak.ir import types
from surak.ir.build import op
from surak.ir.types import BOOL, F16, I32, Type
from surak.targets.cfamily.dialect import Dialect
from surak.targets.gpu.naming import Names
from surak.targets.gpu.words import bitcast

_DEEPEST = 12  # operations inside one another: compilers limit the nesting of brackets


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
        operands = [self.text(arg, depth + 1) for arg in expr.args]
        if "opaque" in self._dialect.spellings and all(isinstance(a, ir.Const) for a in expr.args):
            last = expr.args[-1].type
            operands[-1] = self.filled([f"opaque.{last}", "opaque"], last, operands[-1])
        name, source = expr.name, expr.args[-1].type
        keys = [f"{name}.relaxed"] * expr.relaxed
        keys += [f"{name}.{source}.{expr.type}", f"{name}.{source}", name]
        return self.filled(keys, expr.type, *operands)

    def bare(self, expr: ir.Expr) -> str:
        """Without the brackets that enclose all of it."""
        text, depth = self.text(expr), 0
        for count, character in enumerate(text, 1):
            depth += (character == "(") - (character == ")")
            if depth == 0:
                return text[1:-1] if count == len(text) > 1 else text
        return text

    def filled(self, keys: list[str], result: Type, *operands: str, **more: str) -> str:
        names = self._dialect.types
        plain = names.get(types.unsigned(result))
        return self._dialect.spelling(*keys).format(*operands, T=names[result], U=plain, **more)

    def _constant(self, const: ir.Const) -> str:
        value, type_ = const.value, const.type
        if type_ is BOOL:
            return "true" if value else "false"
        if type_.is_float and not _has_digits(float(value), type_):
            plain = types.unsigned(type_)
            bits = int(type_.dtype.type(value).view(plain.dtype))
            return self.text(bitcast(ir.Const(bits, plain), type_))
        if type_.bits < 32:
            return self.text(ir.Op("cast", (ir.Const(value, I32),), type_))
        if type_.is_signed and value == type_.min:  # whose magnitude the type does not hold
            return self.text(op("sub", ir.Const(value + 1, type_), 1))
        text = self.filled([f"constant.{type_}"], type_, repr(value))
        return f"({text})" if text.startswith("-") else text


def _has_digits(value: float, type_: Type) -> bool:
    """Whether every compiler reads it alike. An f32 is written with the digits of its f64."""
    if type_ is F16 or repr(value) == "-0.0":
        return False
    limits = np.finfo(type_.dtype)
    return value == 0 or float(limits.tiny) < abs(value) < float(limits.max)
