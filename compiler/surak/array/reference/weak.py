"""Weak nodes: Python's scalars, whose integers have no bounds."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from surak.array.graph import Node
from surak.array.reference import casts, elementwise
from surak.array.reference.numbers import Value
from surak.errors import LaunchError

_TYPES: dict[str, type] = {"b": bool, "i": int, "f": float}

_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["copy", "stop_gradient", "positive"], int),
    **dict.fromkeys(["floor", "ceil", "trunc", "round"], int),
    **dict.fromkeys(["isnan", "isinf"], lambda x: False),
    "isfinite": lambda x: True,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "pow": operator.pow,
    "square": lambda x: x * x,
    "abs": abs,
    "negative": operator.neg,
    "sign": lambda x: (x > 0) - (x < 0),
    "minimum": min,
    "maximum": max,
    "clip": lambda x, low, high: min(max(x, low), high),
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_invert": operator.invert,
    "bitwise_left_shift": operator.lshift,
    "bitwise_right_shift": operator.rshift,
}


def value(node: Node, inputs: Sequence[Value]) -> Value:
    return _TYPES[node.dtype.kind](_value(node, inputs))


def _value(node: Node, inputs: Sequence[Value]) -> Value:
    if node.op in ("const", "cast"):
        return _cast(node, *(inputs or node.attrs))
    if node.op == "where":
        return inputs[1] if inputs[0] else inputs[2]
    if node.inputs[0].dtype.kind != "i":
        typed = [np.asarray(x, each.dtype) for x, each in zip(inputs, node.inputs, strict=True)]
        return elementwise.value(node, *typed)
    if node.op in ("pow", "bitwise_left_shift", "bitwise_right_shift") and inputs[1] < 0:
        cause = f"`{node.op}` of Python integers is given {inputs[1]}, which is negative"
        raise LaunchError(cause, node.pos, "Give it a count of 0 or more.")
    elementwise.refuse_faults(node, inputs[-1])
    return _ON_INTEGERS[node.op](*inputs)


def _cast(node: Node, x: Value) -> Value:
    if node.dtype.kind == "f" and isinstance(x, int):
        return casts.as_float(x)
    if node.dtype.kind == "i" and isinstance(x, float) and not math.isfinite(x):
        return casts.cast(node, x)
    return x
