"""What a Python expression in a kernel can stand for."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from surak.ir import build, types
from surak.ir import nodes as ir


@dataclass(frozen=True, eq=False)
class Static:
    """A Python object known when compiling: a literal, a module, a type, a function."""

    value: Any


Value: TypeAlias = ir.Expr | ir.Array | Static | tuple["Value", ...]

NONE = Static(None)
TEMPORARY = "%"  # the name of a variable that the user did not write


def of_python(value: object) -> Value:
    """A constant from outside the kernel. A NumPy scalar keeps its type; Python's are literals."""
    if isinstance(value, np.generic) and (type_ := types.of_dtype(value.dtype)):
        return build.const(value.item(), type_)
    if isinstance(value, int) and not isinstance(value, bool):
        return Static(int(value))  # an IntEnum is its number
    return Static(value)


def is_literal(value: Value) -> bool:
    return isinstance(value, Static) and isinstance(value.value, int | float)


def is_scalar(value: Value) -> bool:
    return isinstance(value, ir.Expr) or is_literal(value)


def describe(value: Value) -> str:
    """A noun phrase, for errors."""
    if isinstance(value, ir.Array):
        return f"the array `{value.name}`"
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    if not isinstance(value, Static) or is_literal(value):
        return "a scalar"
    if value.value is None:
        return "None"
    if isinstance(value.value, np.ndarray):
        return "a NumPy array from outside the kernel"
    return f"a Python object of type {type(value.value).__name__}"
