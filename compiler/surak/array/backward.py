"""Reverse-mode differentiation: from the cotangents of some nodes, to those of others."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from surak.array import build, derivatives, dtypes, loops
from surak.array.graph import Graph, Node, ancestry, derived_from, rebuilt
from surak.array.tracing import node_of, traced

Pairs = Iterable[tuple[Node, Node]]


def gradients(seeds: Pairs, sources: Sequence[Node]) -> list[Node | None]:
    """None where no seed depends on a source. Each source was made for the purpose."""
    found: dict[Node, Node] = {}
    _add(found, seeds)
    oldest = min((source.number for source in sources), default=0)
    nodes = ancestry(found, stop=lambda node: node.number <= oldest)
    varying, ends = _varying(nodes, sources), set(sources)
    of_items: dict[Node, dict[int, Node]] = {}
    for node in reversed(nodes):
        if node not in varying or node in ends:
            continue
        with derived_from(node):
            if node in of_items:
                _add(found, _through_loop(node, of_items[node], varying))
            elif node in found and node.op == "item":
                of_items.setdefault(node.inputs[0], {})[node.attrs[0]] = found[node]
            elif node in found:
                _add(found, _through(node, found[node], varying))
    return [found.get(source) for source in sources]


def _add(found: dict[Node, Node], pairs: Pairs) -> None:
    for node, g in pairs:
        g = derivatives.suited(g, node)
        found[node] = build.elementwise("add", found[node], g) if node in found else g


def _through(node: Node, g: Node, varying: Collection[Node]) -> Iterator[tuple[Node, Node]]:
    for number, each in enumerate(node.inputs):
        if each in varying and (part := derivatives.cotangent(node, number, g)):
            yield each, part


def _varying(nodes: Sequence[Node], sources: Iterable[Node]) -> set[Node]:
    """Those that move smoothly with a source."""
    varying, of_loops = set(sources), dict[Node, list[bool]]()
    for node in nodes:
        if node.op in derivatives.FLAT or varying.isdisjoint(node.inputs):
            continue
        if node.op == "loop":
            of_loops[node] = _varying_in_loop(node, varying)[1]
        elif node.op == "item":
            if not of_loops[node.inputs[0]][node.attrs[0]]:
                continue
        elif node.dtype.kind != "f":
            continue
        varying.add(node)
    return varying


def _varying_in_loop(loop: Node, outside: Collection[Node]) -> tuple[list[int], list[bool]]:
    """The numbers of the inputs that vary in some round, and whether each output then does."""
    body, _, states = loop.attrs
    numbers = {k for k, each in enumerate(loop.inputs) if each in outside}
    while True:
        varying = _varying(body.nodes, (body.inputs[1 + k] for k in numbers))
        outputs = [output in varying for output in body.outputs]
        if not (more := {k for k in range(states) if outputs[k]} - numbers):
            return sorted(numbers), outputs
        numbers |= more


def _through_loop(loop: Node, given: dict[int, Node], varying: Collection[Node]) -> Pairs:
    """Run it again to keep each round's state, and then go back through the rounds."""
    body, count, states = loop.attrs
    numbers = _varying_in_loop(loop, varying)[0]
    keeping = Graph(body.inputs, (*body.outputs, *body.inputs[1 : 1 + states]))
    kept = loops.results(keeping, count, loop.inputs[:states], loop.inputs[states:])[-states:]

    def step(counter: Node, carried: list[Node]) -> list[Node]:
        round_ = node_of(count - 1 - traced(counter))
        taken = [*(_row(stack, round_) for stack in kept), *loop.inputs[states:]]
        inputs = [build.identity("copy", x) if k in numbers else x for k, x in enumerate(taken)]
        given_for = dict(zip(body.inputs, [round_, *inputs], strict=True))
        outputs = rebuilt(body.nodes, given_for, body.outputs)
        seeds = [(outputs[k], g) for k, g in zip(numbers, carried, strict=True) if k < states]
        seeds += [(outputs[k], _row(g, round_)) for k, g in given.items() if k >= states]
        found = gradients(seeds, [inputs[k] for k in numbers])
        return list(map(_next, carried, found, [k >= states for k in numbers]))

    starts = [given.get(k) if k < states else None for k in numbers]
    start = [g or _zeros(loop.inputs[k], body) for k, g in zip(numbers, starts, strict=True)]
    back, fixed = loops.body_of(step, start)
    totals = zip(numbers, loops.results(back, count, start, fixed), strict=True)
    return [(loop.inputs[k], total) for k, total in totals if loop.inputs[k] in varying]


def _row(stack: Node, round_: Node) -> Node:
    """The counter is in range, so the index needs no check."""
    size = stack.size // stack.shape[0]
    first = build.cast(build.elementwise("multiply", round_, build.weak(size)), dtypes.I32)
    index = build.elementwise("add", build.reshape(build.iota(size), stack.shape[1:]), first)
    return build.take(stack, index)


def _zeros(node: Node, body: Graph) -> Node:
    is_wide = any(each.dtype == dtypes.F64 and not each.weak for each in body.nodes)
    dtype = (dtypes.F64 if is_wide else dtypes.F32) if node.weak else dtypes.computed(node.dtype)
    return build.filled(node.shape, 0, dtype)


def _next(old: Node, found: Node | None, is_summed: bool) -> Node:
    """A state's cotangent is handed on, and that of a fixed input adds up over the rounds."""
    if found is None:
        return old if is_summed else build.filled(old.shape, 0, old.dtype)
    found = build.cast(found, old.dtype)
    return build.elementwise("add", old, found) if is_summed else found
