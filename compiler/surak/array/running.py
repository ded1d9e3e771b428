"""A graph as a sequence of steps, and running it."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from surak.array import build, data, host
from surak.array.buffers import Buffers
from surak.array.data import Value
from surak.array.graph import Graph, Node
from surak.array.lowering import fusion, kernels, reductions, rewriting, rounds
from surak.array.lowering.fusion import Group, beneath
from surak.array.steps import Held, Launch, Loop, LoopInKernel, Product, Step
from surak.errors import Error

_REMEMBERED = 512

_WRITERS = {
    "map": kernels.elementwise,
    "reduce": reductions.reduction,
    "scan": kernels.scan,
    "recur": kernels.scan,
    "scatter_add": kernels.scatter,
}


class Program:
    """It serves every device. Its outputs never share memory with its inputs."""

    def __init__(self, original: Graph, fastmath: bool) -> None:
        self.original, self.fastmath = original, fastmath
        self.graph = graph = _with_own_outputs(rewriting.rewritten(original))
        self._groups, self.reasons = fusion.fuse(graph)
        self._items: dict[Node, list[Node]] = {}
        for item in (node for node in graph.nodes if node.op == "item"):
            self._items.setdefault(item.inputs[0], []).append(item)
        self.steps = [step for group in self._groups for step in self._steps(group)]
        self._constants, self._on_host = _host_work(graph)
        self._outputs = [node if node.weak else beneath(node) for node in graph.outputs]
        self._spent = self._last_uses()
        loops = [step for step in self.steps if isinstance(step, Loop)]
        self._reads = Counter(node for step in (*self.steps, *loops) for node in step.reads)

    def _steps(self, group: Group) -> Iterator[Step]:
        node = group.owners[0]
        if group.kind == "matmul":
            yield Product(node)
        elif group.kind == "loop":
            yield self._loop(node)
        else:
            for source in _WRITERS[group.kind](group, self.reasons):
                source.passes_offsets = len(self._groups) > rewriting.MANY_KERNELS
                yield Launch(source, self.fastmath)

    def _loop(self, node: Node) -> Loop:
        graph, count, states = node.attrs
        body, items = Program(graph, self.fastmath), self._items[node]
        if len(graph.outputs) == states:
            if found := rounds.in_one_kernel(body.graph, body._groups, body.reasons, count):
                return LoopInKernel(node, body, items, found)
        return Loop(node, body, items)

    def _last_uses(self) -> list[list[Node]]:
        """For each step, the buffers that no later one needs."""
        seen, spent = {*self._outputs, *self.graph.inputs}, []
        for step in reversed(self.steps):
            spent.append([n for n in dict.fromkeys([*step.reads, *step.writes]) if n not in seen])
            seen.update(spent[-1])
        return spent[::-1]

    def run(self, values: Sequence[Value], device: str) -> list[Any]:
        """Each output is a Python scalar if it is weak, and otherwise has one axis."""
        buffers, taken = Buffers(device), list[Any]()
        for node, value in zip(self.graph.inputs, values, strict=True):
            if not node.weak and node in self._reads:
                value = data.flat(value, node.dtype)  # type: ignore[arg-type]
                value = buffers.resident(value) if self._reads[node] > 1 else value
            taken.append(value)
        return self.run_with(taken, buffers)

    def scalars(self, values: Sequence[Any]) -> dict[Node, Any]:
        scalars = self._constants | dict(zip(self.graph.inputs, values, strict=True))
        if self._on_host:
            host.evaluate(self._on_host, scalars)
        return scalars

    def run_with(self, values: Sequence[Any], buffers: Buffers) -> list[Any]:
        held: Held = dict(zip(self.graph.inputs, values, strict=True))
        scalars = self.scalars(values)
        for step, spent in zip(self.steps, self._spent, strict=True):
            step.run(held, scalars, buffers)
            for node in spent:
                if node.op != "item":  # results of one loop may share a buffer
                    buffers.give_back(held[node])
                del held[node]
        return [
            scalars[node] if node.weak else held[node] if node.size else buffers.take(0, node.dtype)
            for node in self._outputs
        ]


def _host_work(graph: Graph) -> tuple[dict[Node, Any], list[Node]]:
    """The scalars that are the same in every run, and the nodes of the rest."""
    constants: dict[Node, Any] = {}
    rest = []
    for node in filter(host.is_on_host, graph.nodes):
        if node.op != "input" and all(each in constants for each in node.inputs):
            host.evaluate([node], constants)
        else:
            rest.append(node)
    return constants, rest


def _with_own_outputs(graph: Graph) -> Graph:
    def own(node: Node) -> Node:
        is_input = beneath(node).op == "input" and not node.weak
        return build.identity("copy", node) if is_input else node

    return Graph(graph.inputs, tuple(map(own, graph.outputs)))


_programs: dict[Hashable, Program] = {}


def program_of(graph: Graph, fastmath: bool = False) -> Program:
    """Graphs of one structure share a program, wherever they were traced."""
    key = _structure(graph), fastmath
    if (program := _programs.get(key)) is None:
        if len(_programs) >= _REMEMBERED:
            _programs.clear()
        program = _programs[key] = Program(graph, fastmath)
    return program


def _structure(graph: Graph) -> Hashable:
    numbers = {node: k for k, node in enumerate(dict.fromkeys([*graph.inputs, *graph.nodes]))}
    rows = [
        (n.op, tuple([numbers[x] for x in n.inputs]), n.shape, n.dtype, n.weak, _attributes(n))
        for n in numbers
    ]
    return tuple(rows), tuple([numbers[node] for node in graph.outputs])


def _attributes(node: Node) -> Hashable:
    match node.op:
        case "const":
            return repr(node.attrs)  # zeros have signs, and no NaN equals another
        case "loop":
            return _structure(node.attrs[0]), node.attrs[1:]
        case "map":
            return node.attrs[0]  # type: ignore[no-any-return]
    return node.attrs


def run_as(program: Program, graph: Graph, values: Sequence[Value], device: str) -> list[Any]:
    """Run a graph by its program. An error must name this graph's lines, and not another's."""
    try:
        return program.run(values, device)
    except Error:
        if program.original is graph:
            raise
    return Program(graph, program.fastmath).run(values, device)


def run(graph: Graph, values: Sequence[Value], device: str, fastmath: bool = False) -> list[Any]:
    return run_as(program_of(graph, fastmath), graph, values, device)


def evaluate(
    graph: Graph, values: Sequence[Value], device: str, fastmath: bool = False
) -> list[Any]:
    """The outputs as NumPy arrays of their shapes, or as Python scalars where they are weak."""
    pairs = zip(graph.outputs, run(graph, values, device, fastmath), strict=True)
    return [value if node.weak else data.on_host(value, node.shape) for node, value in pairs]
