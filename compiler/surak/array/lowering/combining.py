"""A running total in a kernel. A sum of floats keeps what rounding takes, to add at the end."""

import math

import numpy as np

from surak.array.graph import DType, Node
from surak.array.host import Scalar
from surak.array.lowering.source import Source, literal
from surak.array.operations import TABLE


class Total:
    def __init__(self, source: Source, op: str, node: Node) -> None:
        self._source, self._op, self._node = source, op, node
        source.computes[node] = None
        self._name = source.assign(literal(identity(op, node.dtype), node.dtype), node, "total")
        is_compensated = op == "add" and node.dtype.kind == "f"
        self._lost = is_compensated and source.assign(literal(0, node.dtype), node, "lost")

    def take(self, value: str) -> None:
        name, lost = self._name, self._lost
        if lost:
            text = f"{name}, {lost} = routines.add_exactly({name}, {lost}, {value})"
        else:
            text = f"{name} = {self.combined(name, value)}"
        self._source.line(text, self._node)

    def combined(self, first: str, second: str) -> str:
        return TABLE[self._op].text.format(first, second)

    def result(self) -> str:
        if not self._lost:
            return self._name
        return self._source.assign(f"routines.corrected({self._name}, {self._lost})", self._node)


def identity(op: str, dtype: DType) -> Scalar:
    if op in ("minimum", "maximum"):
        if dtype.kind == "f":
            return math.inf if op == "minimum" else -math.inf
        return np.iinfo(dtype).max if op == "minimum" else np.iinfo(dtype).min
    if op == "bitwise_and":
        return (~dtype.type(0)).item()  # type: ignore[no-any-return]
    return int(op == "multiply")
