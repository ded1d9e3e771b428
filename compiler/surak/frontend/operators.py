"""Operations on values: folding literals as Python would, and typing everything else."""

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any

from surak.errors import CompileError
from surak.frontend.draft import Draft
from surak.frontend.infer import Open
from surak.frontend.values import Static, Value, is_literal
from surak.ir import nodes as ir
from surak.ir.ops import LIBRARY, OPS
from surak.ir.types import BOOL, F64, FLOATS, Type
from surak.position import Pos

BINARY: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "power",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "shr",
}
COMPARISONS: dict[type[ast.AST], str] = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_MIRRORED = {"gt": "lt", "ge": "le"}
_BITWISE = ("and", "or", "xor", "invert", "shl", "shr", "clz", "ctz", "popcount", "mulhi")
TRAPPING = ("add", "sub", "mul", "neg", "abs", "floordiv")

_PYTHON: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in (*COMPARISONS.values(), "add", "sub", "mul")},
    **{
        name: getattr(operator, name) for name in ("floordiv", "mod", "xor", "neg", "abs", "invert")
    },
    "div": operator.truediv,
    "power": operator.pow,
    "and": operator.and_,
    "or": operator.or_,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "min": lambda a, b: b if b < a or b != b else a,
    "max": lambda a, b: b if b > a or b != b else a,
}
_LITERAL_BITS = 2048  # beyond every type's range, and still quick to compute with


def apply(draft: Draft, name: str, args: Sequence[Value], pos: Pos) -> Value:
    """One operation, by its name in the table or in the maps above."""
    if all(map(is_literal, args)):
        folded = _fold(name, [arg.value for arg in args if isinstance(arg, Static)], pos)
        if folded is not None:
            return Static(folded, any(isinstance(arg, Static) and arg.was_passed for arg in args))
    if name in _MIRRORED:
        return apply(draft, _MIRRORED[name], args[::-1], pos)
    operands = [draft.scalar(arg, pos) for arg in args]
    type_ = _operand_type(draft, name, operands)
    converted = tuple(draft.convert(operand, type_, pos) for operand in operands)
    is_test = name in OPS and OPS[name].shape == "test"
    may_relax = draft.options.fastmath and not draft.scope.is_as_written
    result = ir.Op(name, converted, BOOL if is_test else type_, pos, may_relax)
    # What `resolve` may turn into statements must be a statement already, to keep its place.
    return draft.temporary(result, pos) if _may_expand(draft, name, args) else result


def _fold(name: str, numbers: list[Any], pos: Pos) -> int | float | None:
    if name not in _PYTHON or (name == "invert" and isinstance(numbers[0], bool)):
        return None
    grows = name == "shl" or (name == "power" and abs(numbers[0]) > 1)
    huge = grows and all(isinstance(n, int) for n in numbers) and numbers[1] > _LITERAL_BITS
    try:
        result = None if huge else _PYTHON[name](*numbers)
    except (ArithmeticError, TypeError, ValueError):
        return None  # left to the kernel's own rules: a fault, an IEEE result or a type error
    if huge or (isinstance(result, int) and result.bit_length() > _LITERAL_BITS):
        raise CompileError("this constant fits no type", pos, "Integers have at most 64 bits.")
    return result if isinstance(result, int | float) else None


def _operand_type(draft: Draft, name: str, operands: list[ir.Expr]) -> Type:
    solver = draft.solver
    if name == "div":
        return solver.quotient(*(operand.type for operand in operands))
    signature = OPS.get(name) or LIBRARY.get(name)
    hole = solver.computed(Open.FLOAT if signature and signature.types == FLOATS else None)
    if name in _BITWISE:
        solver.integral(hole)
    return hole


def _may_expand(draft: Draft, name: str, args: Sequence[Value]) -> bool:
    if name in LIBRARY or name == "power" or (draft.options.trap and name in TRAPPING):
        return True
    divisor = args[-1]
    return name in ("floordiv", "mod") and not (isinstance(divisor, Static) and divisor.value)


def cast(draft: Draft, value: Value, type_: Type, pos: Pos) -> ir.Expr:
    """An explicit cast. A literal takes the type directly, if it is of a kind that can."""
    if isinstance(value, Static) and is_literal(value):
        if type_ is BOOL:
            return ir.Const(bool(value.value), BOOL, pos)
        if isinstance(value.value, float) and type_.is_integer and type_.bits:
            return ir.Op("cast", (ir.Const(value.value, F64, pos),), type_, pos)
        return draft.convert(draft.scalar(value, pos), type_, pos)
    if isinstance(value, ir.Var) and value in draft.parameters and type_ is F64:
        draft.solver.prefer(value.type, F64)  # a Python float keeps its digits, as a literal would
    return ir.Op("cast", (draft.scalar(value, pos),), type_, pos)


def truth(draft: Draft, value: Value, pos: Pos) -> ir.Expr:
    """The value as a condition."""
    if isinstance(value, ir.Expr) and value.type is BOOL:
        return value
    return cast(draft, value, BOOL, pos)


def known_integer(draft: Draft, value: Value) -> int | None:
    """The value of an integer that is made of constants and of variables assigned only those."""
    if isinstance(value, Static):
        return value.value if type(value.value) is int else None
    known = draft.known_integer(value) if isinstance(value, ir.Expr) else None
    return None if known is None else known.value
