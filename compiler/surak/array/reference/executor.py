"""Runs a graph, one node at a time."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from surak.array.graph import Graph, Node
from surak.array.reference import casts, combining, elementwise, helpers, moves, weak
from surak.array.reference.numbers import Value

Rounds: TypeAlias = tuple[tuple[Node, int], ...]
"""The loops that are running, outermost first, each with its counter."""

Step: TypeAlias = Callable[[Node, list[Value], Rounds], Value]

_RULES: dict[str, Callable[..., Value]] = {
    **moves.RULES,
    **combining.RULES,
    **casts.RULES,
    "map": helpers.mapped,
}


def apply(node: Node, inputs: Sequence[Value]) -> Value:
    """One operation's value. It is not an input, a loop or an item."""
    with np.errstate(all="ignore"):
        if node.weak:
            return weak.value(node, inputs)
        result = _RULES.get(node.op, elementwise.value)(node, *inputs)
        rounded = np.asarray(result).astype(node.dtype, copy=False)
    return rounded if rounded.shape == node.shape else np.broadcast_to(rounded, node.shape)


def run(
    graph: Graph, values: Sequence[Value], step: Step | None = None, rounds: Rounds = ()
) -> list[Value]:
    """The outputs, which may share memory. A `step` gives each value in place of `apply`."""
    known = dict(zip(graph.inputs, values, strict=True))
    last_reader = {each: node for node in graph.nodes for each in node.inputs}
    outputs = set(graph.outputs)
    for node in graph.nodes:
        inputs = [known[each] for each in node.inputs]
        if node.op == "loop":
            known[node] = _loop(node, inputs, step, rounds)
        elif node.op == "item":
            known[node] = inputs[0][node.attrs[0]]
        elif node.op != "input":
            known[node] = step(node, inputs, rounds) if step else apply(node, inputs)
        for each in set(node.inputs) - outputs:
            if last_reader[each] is node:
                del known[each]
    return [known[node] for node in graph.outputs]


def _loop(node: Node, inputs: list[Value], step: Step | None, rounds: Rounds) -> Value:
    body, count, states = node.attrs
    state, fixed = inputs[:states], inputs[states:]
    stacks = [np.empty((count, *each.shape), each.dtype) for each in body.outputs[states:]]
    for counter in range(count):
        results = run(body, [counter, *state, *fixed], step, (*rounds, (node, counter)))
        state = results[:states]
        for stack, result in zip(stacks, results[states:], strict=True):
            stack[counter] = result
    return *state, *stacks
