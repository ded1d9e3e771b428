"""Shorthand for making expressions."""

import numpy as np

from surak.ir.nodes import Assign, Const, Expr, Op, Stmt, Var
from surak.ir.ops import OPS
from surak.ir.types import BOOL, Type
from surak.position import Pos

TRUE = Const(True, BOOL)
FALSE = Const(False, BOOL)


def const(value: bool | int | float, type_: Type) -> Const:
    """A constant, rounded or wrapped to its type."""
    if type_ is BOOL:
        return Const(bool(value), BOOL)
    if type_.is_integer:
        return Const(type_.wrap(int(value)), type_)
    with np.errstate(over="ignore"):
        return Const(float(type_.dtype.type(float(value))), type_)


def op(name: str, *args: Expr | int | float) -> Op:
    """An operation. A Python number takes the type of the operands beside it."""
    shape = OPS[name].shape
    typed = [arg for arg in args[shape == "select" :] if not isinstance(arg, int | float)]
    type_ = typed[0].type
    operands = tuple(const(a, type_) if isinstance(a, int | float) else a for a in args)
    return Op(name, operands, BOOL if shape == "test" else type_, typed[0].pos)


def cast(value: Expr, type_: Type) -> Expr:
    return value if value.type is type_ else Op("cast", (value,), type_, value.pos)


def negate(condition: Expr) -> Expr:
    if isinstance(condition, Op) and condition.name == "not":
        return condition.args[0]
    return op("not", condition)


def named(value: Expr, out: list[Stmt], pos: Pos) -> Expr:
    """A value that can be used more than once: an operation is first assigned to a variable."""
    if not isinstance(value, Op):
        return value
    var = Var("part", value.type, value.pos)
    out.append(Assign(var, value, pos))
    return var
