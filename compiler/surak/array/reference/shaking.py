"""What rounding can explain, found by running a graph with each result moved by its leeway.

This follows an error through cancellation, comparisons and loops, as no bound does. It is sampled.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from surak.array.graph import Graph, Node
from surak.array.reference.comparing import differing
from surak.array.reference.executor import Rounds, Step, apply, run
from surak.array.reference.leeway import leeway
from surak.array.reference.numbers import Array, Value
from surak.errors import KernelFault

_PAIRS = 8


class Span:
    """The values that each element of an output has been seen to take."""

    def __init__(self, value: Value) -> None:
        self._low = self._high = np.asarray(value)
        self._has_nan = self._low != self._low

    def add(self, value: Value) -> None:
        self._low, self._high = np.fmin(self._low, value), np.fmax(self._high, value)
        self._has_nan = self._has_nan | (value != value)

    def lacks(self, value: Value) -> Array:
        """An element that is only sometimes NaN, or reaches both infinities, may be anything."""
        inside = (self._low <= value) & (value <= self._high)
        is_wild = self._has_nan & (self._low == self._low)
        is_wild |= (self._low == -np.inf) & (self._high == np.inf)
        return np.asarray(~(inside | is_wild | (self._has_nan & (value != value))))


def unexplained(
    graph: Graph,
    values: Sequence[Value],
    trusted: Sequence[Value],
    found: Sequence[Value],
    fastmath: bool,
    relaxed: bool,
) -> list[Array]:
    """The elements of each output that lie outside all that the shaken runs and `trusted` span."""
    spans = [Span(value) for value in trusted]
    outside = [differing(a, b, np.zeros(())) for a, b in zip(trusted, found, strict=True)]
    for step in _steps(fastmath, relaxed):
        if not any(each.any() for each in outside):
            break
        try:
            results = run(graph, values, step)
        except KernelFault:  # a shaken float became an index or a divisor
            continue
        for span, result in zip(spans, results, strict=True):
            span.add(result)
        outside = [span.lacks(value) for span, value in zip(spans, found, strict=True)]
    return outside


def _steps(fastmath: bool, relaxed: bool) -> Iterator[Step]:
    """In opposite pairs, so that a threshold is approached from both sides."""
    for seed in range(_PAIRS):
        for direction in (1, -1):
            yield _Shaker(seed, direction, fastmath, relaxed)


class _Shaker:
    def __init__(self, seed: int, direction: int, fastmath: bool, relaxed: bool) -> None:
        self._random, self._seed = np.random.default_rng(seed), seed
        self._direction, self._modes = direction, (fastmath, relaxed)

    def __call__(self, node: Node, inputs: list[Value], rounds: Rounds) -> Value:
        result = apply(node, inputs)
        if node.weak or (room := leeway(node, inputs, result, *self._modes)) is None:
            return result
        signs = self._signs(node)
        if node.dtype.kind != "f":
            return np.where(np.isinf(room), signs > 0, result) if node.dtype.kind == "b" else result
        with np.errstate(all="ignore"):
            moved = np.where(result == 0, signs * room, result + signs * room)
            wild = np.nan if self._seed % 4 == 3 else signs * np.inf
            return np.where(np.isinf(room), wild, moved).astype(node.dtype)

    def _signs(self, node: Node) -> Array:
        """Errors may all lean one way, or each node's may, or each element's may be its own."""
        shape = node.shape if self._seed % 2 else ()
        flips = self._random.integers(2, size=shape, dtype=np.int8) * (self._seed > 0)
        return np.asarray(self._direction * (1.0 - 2 * flips))
