"""What a program does in turn: launch a kernel, multiply matrices, or run a loop."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

import surak as sk
from surak import Array, i32
from surak.array import data
from surak.array.buffers import Buffers
from surak.array.data import Buffer
from surak.array.graph import DType, Node
from surak.array.lowering.fusion import beneath
from surak.array.lowering.rounds import Rounds
from surak.array.lowering.source import MODULE, Source
from surak.errors import Error, KernelFault, Mark, VerificationError
from surak.lib.matrix.product import multiply
from surak.position import Pos, calling_line

if TYPE_CHECKING:
    from surak.array.running import Program

Held = dict[Node, Buffer]
Scalars = dict[Node, Any]


class Step(Protocol):
    reads: Sequence[Node]
    writes: Sequence[Node]

    def run(self, held: Held, scalars: Scalars, buffers: Buffers) -> None: ...


class Launch:
    def __init__(self, source: Source, fastmath: bool) -> None:
        self.source, self.kernel = source, source.kernel(fastmath)
        self.reads: Sequence[Node] = [node for node in source.buffers if node not in source.writes]
        self.writes: Sequence[Node] = source.writes
        self.offsets = [offset.value for offset in source.passed]
        extent, block = source.extent, source.block
        self.grid = (extent[0] // block, *extent[1:]) if block else extent
        self._launch = self.kernel[self.grid, block] if block else self.kernel.over(extent)

    def run(self, held: Held, scalars: Scalars, buffers: Buffers) -> None:
        for node in self.writes:
            if node not in held:
                held[node] = buffers.take(node.size, node.dtype)
        args: list[Any] = [held[node] for node in self.source.buffers]
        args += [scalars[node] for node in self.source.scalars]
        try:
            self._launch(*args, *self.offsets, device=buffers.device)
        except Error as error:
            raise self._at_users_line(error) from None

    def _at_users_line(self, error: Error) -> Error:
        """The user never wrote the kernel, and a fault is one however it was found."""
        nodes = [self._origin(pos) for pos, _ in error.marks]
        node = next(filter(None, nodes), self.writes[0])
        marks: list[Mark] = [
            (pos._replace(caller=None), label)
            for pos, label in error.marks
            if node.op == "map" and not pos.file.startswith(f"<{MODULE}")
        ]
        marks.append((node.pos if node.site else calling_line(), "mapped here" * bool(marks)))
        if isinstance(error, KernelFault | VerificationError) and (fault := _fault(node, error)):
            return KernelFault(fault[0], marks, fault[1])
        Error.__init__(error, error.cause, marks, error.remedy)  # a refusal keeps its facts
        return error

    def _origin(self, pos: Pos | None) -> Node | None:
        while pos is not None and not pos.file.startswith(f"<{MODULE}"):
            pos = pos.caller
        return None if pos is None else self.source.numbered[pos.line - 1][1]


def _fault(node: Node, error: Error) -> tuple[str, str] | None:
    match node.op:
        case "checked":
            length = node.attrs[0]
            remedy = f"Keep indices from {-length} to {length - 1}, as with sa.clip."
            return f"an index is out of range for an axis of length {length}", remedy
        case "floor_divide" | "remainder":
            return "an integer is divided by zero", "Replace such divisors first, with sa.where."
        case "pow":
            return "an integer is raised to a negative power", "Convert it to a float first."
        case "map":
            return error.cause, "Keep the helper's inputs in its range, as with sa.where."
    return None


class Product:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.reads: Sequence[Node] = [beneath(each) for each in node.inputs]
        self.writes: Sequence[Node] = [node]

    def run(self, held: Held, scalars: Scalars, buffers: Buffers) -> None:
        node = self.node
        held[node] = buffers.take(node.size, node.dtype)
        a, b, out = (data.shaped(held[beneath(x)], x.shape) for x in (*node.inputs, node))
        multiply(a, b, out, buffers.device)


class Loop:
    """The host counts, and the body is a program of its own."""

    def __init__(self, node: Node, body: "Program", items: Sequence[Node]) -> None:
        self.node, self.body = node, body
        self.reads: Sequence[Node] = [beneath(x) for x in node.inputs if not x.weak and x.size]
        self.writes: Sequence[Node] = items
        self.steps: Sequence[Step] = body.steps
        self.times: int = node.attrs[1]  # that those steps run

    def run(self, held: Held, scalars: Scalars, buffers: Buffers) -> None:
        _, count, states = self.node.attrs
        values = [_value(each, held, scalars, buffers) for each in self.node.inputs]
        stacks = [item for item in self.writes if item.attrs[0] >= states]
        for item in stacks:
            held[item] = buffers.take(item.size, item.dtype)
        for round_ in range(count):
            results = self.body.run_with([round_, *values], buffers)
            for item in stacks:
                row = results[item.attrs[0]]
                put = _put(item.dtype).over(len(row))
                put(row, round_ * len(row), held[item], device=buffers.device)
            spent = {id(each): each for each in values[:states] if round_}
            for buffer in spent.values():
                buffers.give_back(buffer)
            values[:states] = results[:states]
        held.update({item: values[item.attrs[0]] for item in self.writes if item not in stacks})


class LoopInKernel(Loop):
    def __init__(self, node: Node, body: "Program", items: Sequence[Node], rounds: Rounds) -> None:
        super().__init__(node, body, items)
        self._rounds = rounds
        self.steps, self.times = (
            [Launch(rounds.source, body.fastmath)],
            -(-self.times // rounds.most),
        )

    def run(self, held: Held, scalars: Scalars, buffers: Buffers) -> None:
        graph, (_, count, states) = self.body.graph, self.node.attrs
        values = [_value(each, held, scalars, buffers) for each in self.node.inputs]
        for first in range(0, count, self._rounds.most):
            counters = range(first, min(first + self._rounds.most, count))
            inner: Held = dict(zip(graph.inputs[1:], values, strict=True))
            given = self.body.scalars([first, *values]) | {self._rounds.made: len(counters)}
            self.steps[0].run(inner := inner | self._tables(counters, values), given, buffers)
            values[:states] = [inner[beneath(node)] for node in graph.outputs]
        held.update({item: values[item.attrs[0]] for item in self.writes})

    def _tables(self, counters: range, values: list[Any]) -> Held:
        tables = {node: np.zeros(t.size, t.dtype) for node, t in self._rounds.tables.items()}
        for place, counter in enumerate(counters if tables else ()):
            scalars = self.body.scalars([counter, *values])
            for node, table in tables.items():
                table[place] = scalars[node]
        return {self._rounds.tables[node]: table for node, table in tables.items()}


def _value(node: Node, held: Held, scalars: Scalars, buffers: Buffers) -> Any:
    if node.weak:
        return scalars[node]
    return held[beneath(node)] if node.size else buffers.take(0, node.dtype)


@functools.cache
def _put(dtype: DType) -> sk.Kernel:
    element: Any = dtype.type

    @sk.kernel
    def put(row: Array[element], first: i32, stack: Array[element]) -> None:
        assert len(row) == sk.global_dim.x and 0 <= first <= len(stack) - len(row)
        stack[first + sk.global_idx.x] = row[sk.global_idx.x]

    return put
