"""`sa.fori_loop`: a counted loop whose body is traced once."""

from collections.abc import Callable, Sequence
from typing import Any

from surak.array import build, dtypes, trees
from surak.array.dtypes import misuse
from surak.array.functions import axes
from surak.array.graph import Graph, Node, ancestry, rebuilt
from surak.array.tracing import node_of, operation, traced

Step = Callable[[Node, list[Node]], Sequence[Node]]
"""From the counter and the state, to the next state and then anything to be stacked."""


def body_of(step: Step, state: Sequence[Node]) -> tuple[Graph, list[Node]]:
    """The graph of one round, and the nodes from outside that its last inputs stand for."""
    counter = Node("input", (), (), dtypes.I64, weak=True)
    own = [counter, *map(_like, state)]
    outputs = step(counter, own[1:])

    def is_outside(node: Node) -> bool:
        is_older = node.number < counter.number
        return node.op != "const" and (is_older or node.op == "input") and node not in own

    nodes = ancestry(outputs, stop=is_outside)
    fixed = {node: _like(node) for node in nodes if is_outside(node)}
    inputs = (*own, *fixed.values())
    return Graph(inputs, tuple(rebuilt(nodes, fixed, outputs))), list(fixed)


def _like(node: Node) -> Node:
    return Node("input", (), node.shape, node.dtype, weak=node.weak)


def results(body: Graph, count: int, state: Sequence[Node], fixed: Sequence[Node]) -> list[Node]:
    loop = Node("loop", (*state, *fixed), (), dtypes.BOOL, (body, count, len(state)))
    return [
        Node("item", (loop,), build.sized((count,) * (k >= len(state)) + x.shape), x.dtype, (k,))
        for k, x in enumerate(body.outputs)
    ]


@operation
def fori_loop(lower: Any, upper: Any, body: Callable[[Any, Any], Any], init: Any) -> Any:
    """`state = body(i, state)` for each i in `range(lower, upper)`, from `state = init`.

    The state is an array, or tuples, lists and dicts of them. It keeps its shapes and dtypes, but
    that a Python scalar in `init` takes the dtype that the body gives it.
    """
    first, end = axes.whole("`lower`", lower), axes.whole("`upper`", upper)
    if not callable(body):
        raise misuse("fori_loop's third argument must be a function", "Give body(i, state).")
    leaves, structure = trees.flatten(init)
    starts = [node_of(leaf) for leaf in leaves]

    def step(counter: Node, state: list[Node]) -> list[Node]:
        i = traced(counter) + first if first else traced(counter)
        result = body(i, trees.unflatten(structure, map(traced, state)))
        leaves, given = trees.flatten(trees.ordered_like(init, result))
        if given != structure:
            cause = "fori_loop's body must return its state in the form in which it takes it"
            raise misuse(cause, "Return the same tuple, list or dict as `init`.")
        return [node_of(leaf) for leaf in leaves]

    state = _typed(starts, step)

    def checked_step(counter: Node, state: list[Node]) -> list[Node]:
        return list(map(_next, state, step(counter, state)))

    graph, fixed = body_of(checked_step, state)
    last = results(graph, end - first, state, fixed) if end > first else state
    return trees.unflatten(structure, map(traced, last))


def _typed(starts: list[Node], step: Step) -> list[Node]:
    """One Python scalar may take its dtype from another, so this takes a trace for each."""
    state = list(starts)
    while any(node.weak for node in state):
        outputs = body_of(step, state)[0].outputs
        told = [k for k, node in enumerate(state) if node.weak and not outputs[k].weak]
        for k in told:
            start = build.cast(state[k], dtypes.common("fori_loop", (state[k], outputs[k])))
            state[k] = build.broadcast(start, outputs[k].shape)
        for k, node in enumerate(state) if not told else ():
            if node.weak:
                state[k] = build.cast(node, dtypes.default(dtypes.common("", (node, outputs[k]))))
    return state


def _next(old: Node, new: Node) -> Node:
    if new.weak and dtypes.common("fori_loop", (old, new)) == old.dtype:
        new = build.cast(new, old.dtype)
    if (new.shape, new.dtype) != (old.shape, old.dtype):
        cause = (
            f"fori_loop's body turns {old.dtype}{list(old.shape)} into {new.dtype}{list(new.shape)}"
        )
        raise misuse(cause, "Start from the shape and dtype that it gives, or convert its result.")
    return new
