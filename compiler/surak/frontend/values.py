"""What a Python expression in a kernel can stand for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.ir.types import Type
from surak.lang.functions import Helper


@dataclass(frozen=True, eq=False)
class Static:
    """A Python object known when compiling: a literal, a module, a type, a function.

    A literal that `was_passed` to a helper is a computed index there, so it may not be negative.
    """

    value: Any
    was_passed: bool = False
    origin: Any = None  # what a number was lifted from, such as a member of an IntEnum


@dataclass(frozen=True, eq=False)
class Compound:
    """A record, a variant or a fixed array, taken apart: a value for each member of its type.

    A variant holds its tag and *all* of its cases, of which the tag says which one counts.
    """

    type: Aggregate
    parts: tuple["Value", ...]


@dataclass(frozen=True)
class Method:
    """A helper looked up on a record, or on each case of a variant, with the test for that case."""

    choices: list[tuple[ir.Expr | bool, Helper[..., object], "Value"]]


Value: TypeAlias = ir.Expr | ir.Array | Static | Compound | tuple["Value", ...]

NONE = Static(None)
TEMPORARY = "%"  # the name of a variable that the user did not write


def leaves(value: Value) -> list[Value]:
    """What is left when every tuple and compound is taken apart."""
    parts = value.parts if isinstance(value, Compound) else value
    return (
        [leaf for part in parts for leaf in leaves(part)] if isinstance(parts, tuple) else [value]
    )


def map_leaves(value: Value, change: Callable[[Value], Value]) -> Value:
    if isinstance(value, Compound):
        return Compound(value.type, tuple(map_leaves(part, change) for part in value.parts))
    if isinstance(value, tuple):
        return tuple(map_leaves(part, change) for part in value)
    return change(value)


def assemble(type_: Aggregate, parts: Iterable[Value]) -> Value:
    return tuple(parts) if type_.form == "tuple" else Compound(type_, tuple(parts))


def of_type(type_: Type, leaf: Callable[[str, Type], Value], path: str = "") -> Value:
    """A value of a type, from one for each scalar in it, which is named by its path."""
    if not isinstance(type_, Aggregate):
        return leaf(path, type_)
    return assemble(type_, (of_type(m.type, leaf, path + type_.step(m)) for m in type_.members))


def is_literal(value: Value) -> bool:
    return isinstance(value, Static) and isinstance(value.value, int | float)


def is_scalar(value: Value) -> bool:
    return isinstance(value, ir.Expr) or is_literal(value)


def with_article(type_: Aggregate) -> str:
    return f"{'an' if str(type_).startswith(tuple('AEIO')) else 'a'} {type_}"


def advice_on_axes(value: Value) -> str | None:
    """The n of `Array[T, n]` is easily taken for a number of axes."""
    if not (isinstance(value, Compound) and value.type.form == "array"):
        return None
    return (
        f"{value.type} is a value of {len(value.parts)} items, as in a record. "
        "An array of two or three axes is Array2[T] or Array3[T]."
    )


def describe(value: Value) -> str:
    """A noun phrase, for errors."""
    if isinstance(value, ir.Array):
        return f"the array `{value.name}`"
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    if isinstance(value, Compound):
        return with_article(value.type)
    if not isinstance(value, Static) or is_literal(value):
        return "a scalar"
    if value.value is None:
        return "None"
    if isinstance(value.value, np.ndarray):
        return "a NumPy array from outside the kernel"
    if isinstance(value.value, Type | type):
        return "a type"
    if isinstance(value.value, Method | Helper):
        return "a helper that is not called"
    return f"a Python object of type {type(value.value).__name__}"
