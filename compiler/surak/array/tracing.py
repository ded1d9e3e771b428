"""Recording what array code does.

Inside `sa.jit` one trace takes in the whole function. Outside it, each call has a trace of its own,
which is run at once.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import numpy as np

from surak.array import build, data, host, running, trees
from surak.array.arrays import Array
from surak.array.data import Kind, Value
from surak.array.dtypes import misuse
from surak.array.graph import Graph, Node, ancestry
from surak.array.host import Scalar
from surak.errors import CompileError, Error
from surak.position import calling_line
from surak.runtime import placement

P = ParamSpec("P")
R = TypeVar("R")

current: ContextVar["Trace | None"] = ContextVar("trace", default=None)


class Trace:
    """If it `runs_once`, the user's Python scalars are inputs, so new values compile nothing."""

    def __init__(self, runs_once: bool) -> None:
        self.runs_once = runs_once
        self.depth = 0  # of the array functions that are under way
        self.device: object = None
        self.arguments: dict[Node, Value] = {}
        self.captured: dict[Node, Value] = {}
        self.fixed: set[Node] = set()  # integer arguments whose values the trace has used
        self._seen: dict[int, tuple[object, Node]] = {}

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = current.set(self)
        try:
            yield
        finally:
            current.reset(token)

    def argument(self, value: Value, kind: Kind) -> Array:
        node = _input(kind)
        self.arguments[node] = value
        return Array._traced(node, self)

    def node_of(self, thing: Any) -> Node:
        if isinstance(thing, Array) and thing._node is not None:
            if thing._trace is not self:
                raise escaped(thing._node)
            return thing._node
        if isinstance(thing, list | tuple | range):
            from surak.array.functions.creation import asarray

            return self.node_of(asarray(thing))
        if seen := self._seen.get(id(thing)):
            return seen[1]
        if (found := read(thing)) is None:
            cause = f"{type(thing).__name__} is not an array or a number"
            raise misuse(cause, "Make an array with sa.asarray.")
        value, kind = found
        if not (self.runs_once and self.depth <= 1):
            if kind.weak:
                return build.weak(value)  # type: ignore[arg-type]
            if isinstance(thing, np.generic):
                return build.cast(build.weak(thing.item()), kind.dtype)
        node = _input(kind)
        self.captured[node] = value
        if not kind.weak:
            self._seen[id(thing)] = thing, node
        return node

    def scalar(self, node: Node, may_fix: bool) -> Scalar | None:
        """A weak node's value, if it is known. That may tie the trace to integer arguments."""
        if not node.weak:
            return None
        nodes, given = ancestry([node]), self.arguments
        values = {n: given.get(n, self.captured.get(n)) for n in nodes if n.op == "input"}
        used = values.keys() & given.keys()
        if None in values.values() or any(n.op == "copy" for n in nodes):
            return None
        if used and not (may_fix and all(n.dtype.kind == "i" for n in used)):
            return None
        self.fixed |= used
        host.evaluate(nodes, values)
        return values[node]  # type: ignore[return-value]

    def graph(self, outputs: Sequence[Node]) -> Graph:
        """Its inputs are the arguments, and then what was captured."""
        graph = Graph((*self.arguments, *self.captured), tuple(outputs))
        for node in graph.nodes:
            if node.op == "input" and node not in self.arguments and node not in self.captured:
                raise escaped(node)
        return graph


def _input(kind: Kind) -> Node:
    return Node("input", (), build.sized(kind.shape), kind.dtype, (), kind.weak, site=None)


def read(thing: Any) -> tuple[Value, Kind] | None:
    return thing._contents() if isinstance(thing, Array) else data.read(thing)


def escaped(node: Node) -> CompileError:
    return CompileError(
        "a traced value is used outside the function or loop that it was traced in",
        [(calling_line(), ""), (node.pos, "it comes from here")],
        "Return it, rather than storing it in a variable outside.",
    )


def active() -> Trace:
    trace = current.get()
    assert trace is not None
    return trace


def node_of(thing: Any) -> Node:
    return active().node_of(thing)


def traced(node: Node) -> Array:
    return Array._traced(node, active())


def operand(thing: Any) -> Array:
    return traced(node_of(thing))


def at_once(work: Callable[[], R]) -> R:
    """Trace some work that was asked for outside any trace, and run it."""
    trace = Trace(runs_once=True)
    with trace.entered():
        leaves, structure = trees.flatten(work())
        graph = trace.graph([trace.node_of(leaf) for leaf in leaves])
    values = list(trace.captured.values())
    results = running.run(graph, values, placement.device_for(values, trace.device))
    arrays: R = trees.unflatten(structure, map(Array._of, graph.outputs, results))
    return arrays


def operation(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function of arrays. It always runs in a trace."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **keywords: P.kwargs) -> R:
        trace = current.get()
        try:
            if trace is None:
                result: R = at_once(lambda: wrapper(*args, **keywords))
                return result
            trace.depth += 1
            try:
                return function(*args, **keywords)
            finally:
                trace.depth -= 1
        except Error as error:
            raise error.bare() from None

    return wrapper
