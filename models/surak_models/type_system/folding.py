"""What is settled before types are: arithmetic on literals alone, and tests of truth."""

import operator
from collections.abc import Callable
from typing import Any

from surak_models.type_system import syntax as s
from surak_models.type_system.rules import BOOL, IllTyped

_SPELT_OTHERWISE: dict[str, Callable[..., Any]] = {
    "div": operator.truediv,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "min": min,
    "max": max,
}


def fold(block: s.Block) -> s.Block:
    return tuple(folded for statement in block for folded in _statement(statement))


def _statement(statement: s.Statement) -> s.Block:
    match statement:
        case s.Assign(name, value, annotation):
            return (s.Assign(name, _expression(value), annotation),)
        case s.Store(array, index, value):
            return (s.Store(array, _expression(index), _expression(value)),)
        case s.If(test, then, otherwise):
            if isinstance(test := _test(test), s.Literal):
                return fold(then if test.value else otherwise)
            return (s.If(test, fold(then), fold(otherwise)),)
        case s.While(test, body):
            if isinstance(test := _test(test), s.Literal) and not test.value:
                return ()
            return (s.While(test, fold(body)),)
        case s.For(name, start, stop, body):
            return (s.For(name, _expression(start), _expression(stop), fold(body)),)


def _expression(node: s.Expression) -> s.Expression:
    match node:
        case s.Literal(value):
            return s.Literal(value)
        case s.Load(array, index):
            return s.Load(array, _expression(index))
        case s.Cast(type_, operand):
            if isinstance(operand := _expression(operand), s.Literal) and type_ == BOOL:
                operand = s.Literal(bool(operand.value))
            return s.Cast(type_, operand)
        case s.Operation(name, operands):
            operands = tuple(map(_expression, operands))
            values = [each.value for each in operands if isinstance(each, s.Literal)]
            folded = _by_python(name, values) if len(values) == len(operands) else None
            return folded or s.Operation(name, operands)
        case s.Conditional(test, then, otherwise):
            if isinstance(test := _test(test), s.Literal):
                return _expression(then if test.value else otherwise)
            return s.Conditional(test, _expression(then), _expression(otherwise))
        case s.Logical():
            return _logical(node, _expression)
    return node


def _test(node: s.Expression) -> s.Expression:
    """Any number may be tested. The operands of a tested `and` or `or` need no common type."""
    if isinstance(node, s.Logical):
        return _logical(node, _test)
    node = _expression(node)
    return s.Literal(bool(node.value)) if isinstance(node, s.Literal) else s.Cast(BOOL, node)


def _logical(node: s.Logical, each: Callable[[s.Expression], s.Expression]) -> s.Expression:
    if node.operator == "not":
        return _expression(s.Conditional(node.operands[0], s.Literal(False), s.Literal(True)))
    first, is_and = each(node.operands[0]), node.operator == "and"
    if isinstance(first, s.Literal):
        return each(node.operands[1]) if bool(first.value) == is_and else first
    test, second = s.Cast(BOOL, first), each(node.operands[1])
    return s.Conditional(test, *((second, first) if is_and else (first, second)))


def _by_python(name: str, values: list[Any]) -> s.Literal | None:
    """What Python has no number for is left to the kernel's own rules."""
    if name == "invert" and isinstance(values[0], bool):
        return None
    grows = name == "shl" or (name == "pow" and abs(values[0]) > 1)
    if grows and all(isinstance(value, int) for value in values) and values[1] > 2048:
        raise IllTyped("a literal does not fit its type")  # and Python would never finish
    function = _SPELT_OTHERWISE.get(name) or getattr(operator, f"__{name}__")
    try:
        result = function(*values)
    except (ArithmeticError, TypeError, ValueError):
        return None
    return s.Literal(result) if isinstance(result, int | float) else None
