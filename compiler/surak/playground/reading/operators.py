"""Python's operators, on the values of a program's host code and within the caps."""

import ast
import operator
from collections.abc import Callable
from types import UnionType
from typing import Any

import numpy as np

from surak.playground.reading import sizes

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
}
_SEQUENCE = list, tuple, str
_NUMBER = int | float | np.generic | np.ndarray


def unary(op: ast.unaryop, operand: Any) -> Any:
    return _OPERATORS[type(op)](operand)


def operate(op: ast.AST, left: Any, right: Any) -> Any:
    if type(op) not in _OPERATORS:
        raise TypeError("the playground has no `is` or `in` outside a kernel")
    if isinstance(left, np.ndarray | np.generic) or isinstance(right, np.ndarray | np.generic):
        _allow_arrays(op, left, right)
    elif isinstance(left, _NUMBER) and isinstance(right, _NUMBER):
        _allow_integers(op, left, right)
    elif isinstance(op, ast.Mult) and isinstance(left, _SEQUENCE):
        sizes.allow(sizes.weight(left) * operator.index(right))
    elif isinstance(op, ast.Mult) and isinstance(right, _SEQUENCE):
        sizes.allow(sizes.weight(right) * operator.index(left))
    elif not (isinstance(op, ast.cmpop | ast.Add) or all(map(_is_type, (left, right)))):
        raise TypeError(f"this takes numbers, not {type(left).__name__} and {type(right).__name__}")
    sizes.weight(result := _OPERATORS[type(op)](left, right))
    return result


def _is_type(thing: object) -> bool:
    return isinstance(thing, type | UnionType)


def _allow_arrays(op: ast.AST, left: Any, right: Any) -> None:
    if not (isinstance(left, _NUMBER) and isinstance(right, _NUMBER)):
        if not isinstance(op, ast.cmpop):
            raise TypeError("make both sides arrays or numbers, as with np.array")
    if isinstance(op, ast.MatMult):
        sizes.allow_product(left, right)
    else:
        sizes.allow_broadcast((left, right))


def _allow_integers(op: ast.AST, left: Any, right: Any) -> None:
    if isinstance(left, int) and isinstance(right, int):
        if isinstance(op, ast.Pow):
            sizes.allow_bits((abs(left).bit_length() - 1) * right if abs(left) > 1 else 0)
        elif isinstance(op, ast.LShift):
            sizes.allow_bits(left.bit_length() + right)
        elif isinstance(op, ast.Mult):
            sizes.allow_bits(left.bit_length() + right.bit_length())
