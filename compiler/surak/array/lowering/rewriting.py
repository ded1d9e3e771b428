"""Graph to graph, ahead of fusion: sharing equal nodes, and recasting awkward ones."""

import math
from collections.abc import Hashable
from dataclasses import replace

from surak.array import build
from surak.array.graph import Graph, Node, ancestry, derived_from, rebuilt
from surak.array.host import Scalar
from surak.array.lowering import fusion

_IDENTITIES: dict[str, Scalar] = {"add": 0, "multiply": 1, "bitwise_and": -1, "bitwise_or": 0}

_PIECE = 1040  # of a long scan. Lanes are this far apart, and a power of two would crowd a cache
_MANY_LINES = 4096  # enough to fill a device, with a thread for each
LONGEST_LOOP = 16384  # some drivers cap a thread's rounds
_SHORT_SUM = 4
MANY_KERNELS = 12


def rewritten(graph: Graph) -> Graph:
    known: dict[Hashable, Node] = {}
    new: dict[Node, Node] = {node: node for node in graph.inputs}
    bodies = _fullest_bodies(graph)

    def shared(root: Node) -> Node:
        """The nodes that a rule makes may need rules themselves."""
        for node in ancestry([root], stop=new.__contains__):
            if node not in new:
                made = node.on(new[each] for each in node.inputs)
                with derived_from(node):
                    simpler = _simpler(made)
                found = known.setdefault(_key(made), made) if simpler is None else shared(simpler)
                new[node] = new[found] = found
        return new[root]

    for node in graph.nodes:
        if node.op == "loop":
            new[node] = shared(replace(node, attrs=(bodies[node], *node.attrs[1:])))
        shared(node)
    graph = Graph(graph.inputs, tuple(new[node] for node in graph.outputs))
    work, passes = (
        sum(map(fusion.cost, graph.nodes)),
        sum(n.op in fusion.PASSES for n in graph.nodes),
    )
    is_long = work > 2 * fusion.MOST_WORK or passes > MANY_KERNELS
    return _with_constants_passed(graph) if is_long else graph


def _with_constants_passed(graph: Graph) -> Graph:
    """A long graph is mostly an unrolled loop. As arguments, its floats let kernels share code."""
    exponents = {node.inputs[1] for node in graph.nodes if node.op == "pow"}
    passed = {
        node: replace(node, op="cast", inputs=(build.weak(node.attrs[0]),), attrs=())
        for node in graph.nodes
        if node.op == "const" and node.dtype.kind == "f" and not node.weak and node not in exponents
    }
    return Graph(graph.inputs, tuple(rebuilt(graph.nodes, passed, graph.outputs)))


def _key(node: Node) -> Hashable:
    attrs = repr(node.attrs) if node.op == "const" else node.attrs
    return node.op, node.inputs, node.shape, node.dtype, attrs, node.weak


def _fullest_bodies(graph: Graph) -> dict[Node, Graph]:
    """A derivative repeats a loop with more outputs, and then one run can serve for both."""
    loops = [node for node in graph.nodes if node.op == "loop"]
    kin: dict[Hashable, list[Graph]] = {}
    for loop in loops:
        kin.setdefault((loop.inputs, loop.attrs[0].inputs), []).append(loop.attrs[0])

    def fullest(loop: Node) -> Graph:
        own = loop.attrs[0].outputs
        bodies = kin[loop.inputs, loop.attrs[0].inputs]
        fitting = (body for body in bodies if body.outputs[: len(own)] == own)
        return max(fitting, key=lambda body: len(body.outputs))

    return {loop: fullest(loop) for loop in loops}


def _simpler(node: Node) -> Node | None:
    x = node.inputs[0] if node.inputs else node
    if not node.size:
        is_final = node.op == "broadcast" and _constant(node) == 0
        return None if is_final else build.filled(node.shape, 0, node.dtype)
    match node.op:
        case "copy" | "stop_gradient":
            return x
        case "reshape" if x.op == "reshape" or x.shape == node.shape:
            return build.reshape(x, node.shape)
        case "multiply":
            return _without_one(node)
        case "place" | "scatter_add" if not node.inputs[-1].size:
            return x
        case "reduce" if not x.size:
            identity = build.filled((), _IDENTITIES[node.attrs[0]], node.dtype)
            return build.broadcast(identity, node.shape)
        case "reduce" if x.size == node.size:
            return build.reshape(x, node.shape)
        case "scan" | "recur":
            return _in_pieces(node)
        case "matmul":
            return _as_sum(node)
    return None


def _constant(node: Node) -> Scalar | None:
    while node.op in ("broadcast", "reshape"):
        node = node.inputs[0]
    return node.attrs[0] if node.op == "const" else None


def _without_one(product: Node) -> Node | None:
    """Every derivative starts from a 1."""
    for one, other in product.inputs, reversed(product.inputs):
        if not product.weak and _constant(one) == 1:
            return build.broadcast(other, product.shape)
    return None


def _as_sum(product: Node) -> Node | None:
    """With a vector for a side nothing is used twice, so a reduction serves, and can be fused."""
    a, b = product.inputs
    if min(product.shape[-2:]) > 1 and a.shape[-1] > _SHORT_SUM:
        return None
    rows = build.reshape(a, (*a.shape, 1))
    columns = build.reshape(b, (*b.shape[:-2], 1, *b.shape[-2:]))
    return build.reduce("add", build.elementwise("multiply", rows, columns), [a.ndim - 1])


def _in_pieces(scan: Node) -> Node | None:
    """A thread scans a line. Few long lines are cut up, and each piece takes in those before."""
    axis, length = scan.attrs[-1], scan.shape[scan.attrs[-1]]
    if length == 1:
        return scan.inputs[-1]
    if length <= (4 * _PIECE if scan.size // length < _MANY_LINES else LONGEST_LOOP):
        return None
    outer, inner = math.prod(scan.shape[:axis]), math.prod(scan.shape[axis + 1 :])
    pieces = -(-length // _PIECE)
    padded, cut = (outer, pieces * _PIECE, inner), (outer, pieces, _PIECE, inner)
    real = build.along(padded, 1, slice(length))

    def in_pieces(x: Node) -> Node:
        lines = build.reshape(x, (outer, length, inner))
        return build.reshape(build.placed(build.filled(padded, 0, x.dtype), lines, real), cut)

    inputs = [in_pieces(x) for x in scan.inputs]
    whole = _recurrence(*inputs) if scan.op == "recur" else _scan(scan.attrs[0], inputs[0])
    return build.reshape(build.sliced(build.reshape(whole, padded), real), scan.shape)


def _last(pieces: Node) -> Node:
    return build.sliced(pieces, build.along(pieces.shape, 2, slice(-1, None)))


def _scan(op: str, x: Node) -> Node:
    within = build.scan(op, x, 2)
    before = build.shifted(build.scan(op, _last(within), 1), 1, _IDENTITIES[op])
    return build.elementwise(op, before, within)


def _recurrence(a: Node, b: Node) -> Node:
    """What comes before a piece reaches each place through the product of `a` so far."""
    within, factors = build.recur(a, b, 2), build.scan("multiply", a, 2)
    before = build.shifted(build.recur(_last(factors), _last(within), 1), 1, 0)
    reached = build.elementwise("add", build.elementwise("multiply", factors, before), within)
    is_first = build.elementwise("equal", build.coordinate(a.shape, 1), build.weak(0))
    return build.where(is_first, within, reached)
