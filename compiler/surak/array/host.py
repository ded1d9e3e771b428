"""Working out weak nodes, and the scalars that they become, in Python."""

import math
from collections.abc import Iterable, MutableMapping
from typing import Any, TypeAlias

import numpy as np

from surak.array.graph import DType, Node
from surak.array.operations import TABLE
from surak.errors import KernelFault, LaunchError

Scalar: TypeAlias = bool | int | float

_PYTHON: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float}


def is_on_host(node: Node) -> bool:
    """Such a node reaches a kernel as a scalar argument."""
    return node.weak or (node.op == "cast" and node.inputs[0].weak)


def evaluate(nodes: Iterable[Node], values: MutableMapping[Node, Any]) -> None:
    """Add each node's value, given those of the inputs among them."""
    with np.errstate(all="ignore"):
        for node in nodes:
            if node.op != "input":
                values[node] = _value(node, [values[each] for each in node.inputs])


def _value(node: Node, args: list[Any]) -> Any:
    try:
        if operation := TABLE.get(node.op):
            return _PYTHON[node.dtype.kind](operation.on_host(*args))
        match node.op:
            case "const":
                return node.attrs[0]
            case "cast":
                return _cast(args[0], node)
            case "where":
                return args[1] if args[0] else args[2]
        return args[0]
    except (ArithmeticError, ValueError) as error:
        remedy = "Check the Python scalars that reach this line."
        raise KernelFault(f"{node.op} failed: {error}", node.pos, remedy) from None


def _cast(value: Scalar, node: Node) -> Any:
    dtype = node.dtype
    if node.weak or dtype.kind == "b":
        return _PYTHON[dtype.kind](value)
    if dtype.kind == "f":
        return _rounded(value, dtype)
    least, most = _bounds(dtype)
    if isinstance(value, float):
        return 0 if math.isnan(value) else int(min(max(value, least), most))
    if not least <= value <= most:
        remedy = "Convert the array that it meets to a wider dtype, with sa.astype."
        raise LaunchError(f"the integer {value} does not fit {dtype}", node.pos, remedy)
    return int(value)


def _rounded(value: Scalar, dtype: DType) -> float:
    return float(dtype.type(float(value)))


def _bounds(dtype: DType) -> tuple[int, int]:
    bits = 8 * dtype.itemsize
    return (0, 2**bits - 1) if dtype.kind == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
