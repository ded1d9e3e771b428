"""`sa.plan`: the kernels and buffers that a call would use."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import surak as sk
from surak import notebook
from surak.array import calls, host, pictures, running
from surak.array.graph import DType, Node, Shape
from surak.array.lowering.fusion import beneath
from surak.array.running import Program
from surak.array.steps import Launch, Loop, Step
from surak.errors import Error

_VIEWS = ("reshape", "broadcast", "copy", "input")


@dataclass(frozen=True)
class PlannedBuffer:
    """`role` is "input", "output" or "intermediate", and `reason` says why it is stored."""

    name: str
    shape: Shape
    dtype: DType
    role: str
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}{list(self.shape)}"


@dataclass(frozen=True)
class PlannedKernel:
    """`rounds` is how often it runs. A matmul is the library's, so it has no `source` here."""

    name: str
    kind: str
    operations: dict[str, int]
    reads: tuple[PlannedBuffer, ...]
    writes: tuple[PlannedBuffer, ...]
    rounds: int
    source: str | None = field(repr=False)
    _step: Step = field(repr=False, compare=False)

    @property
    def summary(self) -> str:
        counted = (op if n == 1 else f"{n} {op}" for op, n in self.operations.items())
        return ", ".join(counted) or "copy"

    def __str__(self) -> str:
        reads, writes = (", ".join(b.name for b in each) for each in (self.reads, self.writes))
        rounds = f", {self.rounds} times" * (self.rounds > 1)
        return f"{self.name} {self.kind}({reads}) -> {writes}{rounds}: {self.summary}"

    def verify(self) -> sk.VerifyReport | None:
        """The five verdicts on this launch, whatever its buffers hold. None for a matmul."""
        if not isinstance(step := self._step, Launch):
            return None
        args: list[Any] = [np.zeros(node.size, node.dtype) for node in step.source.buffers]
        args += [node.dtype.type(1) for node in step.source.scalars]
        return sk.verify(step.kernel, step.grid, step.source.block, *args, *step.offsets)


@dataclass(frozen=True)
class Plan:
    kernels: tuple[PlannedKernel, ...]
    buffers: tuple[PlannedBuffer, ...]

    @property
    def intermediates(self) -> tuple[PlannedBuffer, ...]:
        return tuple(buffer for buffer in self.buffers if buffer.role == "intermediate")

    def _counts(self) -> str:
        kernels = _counted(self.kernels, "kernel")
        return f"{kernels}, {_counted(self.intermediates, 'intermediate buffer')}"

    def __str__(self) -> str:
        lines = [self._counts(), *(f"  {kernel}" for kernel in self.kernels)]
        return "\n".join([*lines, *(f"  {buffer}, {buffer.reason}" for buffer in self.buffers)])

    def __repr__(self) -> str:
        return str(self)

    def _repr_svg_(self) -> str:
        return pictures.svg(self)

    def _repr_html_(self) -> str:
        kernels = [
            notebook.folded(str(kernel), notebook.listing(kernel.source or "The library's."))
            for kernel in self.kernels[: pictures.MOST_KERNELS]
        ]
        picture = notebook.table([], [[notebook.Html(pictures.svg(self))]])
        return notebook.section(self._counts(), "", picture, *kernels)


def _counted(things: tuple[Any, ...], noun: str) -> str:
    return f"{len(things)} {noun}{'s' * (len(things) != 1)}"


class _Planner:
    def __init__(self, program: Program) -> None:
        self._of: dict[Node, PlannedBuffer] = {}
        self._counts = Counter[str]()
        graph = program.graph
        for node in (node for node in graph.inputs if not node.weak):
            self._add(node, "input", "an input")
        for node in (node for node in graph.outputs if not node.weak):
            self._add(beneath(node), "output", "an output", node.shape)
        self.kernels = tuple(self._kernels(program, program.steps, 1))
        self.buffers = tuple(dict.fromkeys(self._of.values()))

    def _name(self, prefix: str) -> str:
        self._counts[prefix] += 1
        return f"{prefix}{self._counts[prefix] - 1}"

    def _add(self, node: Node, role: str, reason: str, shape: Shape | None = None) -> PlannedBuffer:
        if node not in self._of:
            name = self._name({"input": "in", "output": "out"}.get(role, "tmp"))
            shape = node.shape if shape is None else shape
            self._of[node] = PlannedBuffer(name, shape, node.dtype, role, reason)
        return self._of[node]

    def _kernels(
        self, program: Program, steps: Sequence[Step], rounds: int
    ) -> Iterator[PlannedKernel]:
        for step in steps:
            if isinstance(step, Loop):
                yield from self._of_loop(step, rounds)
                continue
            reasons = (program.reasons.get(n, "a reduction's partial results") for n in step.writes)
            writes = tuple(
                map(self._add, step.writes, ["intermediate"] * len(step.writes), reasons)
            )
            reads = tuple(
                self._add(n, "intermediate", "a scalar for each round") for n in step.reads
            )
            kind, operations, source = _described(step)
            yield PlannedKernel(
                self._name("k"), kind, operations, reads, writes, rounds, source, step
            )

    def _of_loop(self, loop: Loop, rounds: int) -> Iterator[PlannedKernel]:
        """The body is shown reading the first state, and writing the last."""
        body, states = loop.body.graph, loop.node.attrs[2]
        for inner, outer in zip(body.inputs[1:], loop.node.inputs, strict=True):
            if beneath(outer) in self._of and not host.is_on_host(inner):
                self._of[inner] = self._of[beneath(outer)]
        for item in loop.writes:
            reason = (
                "a loop's state" if item.attrs[0] < states else "kept from each round of a loop"
            )
            self._of.setdefault(
                beneath(body.outputs[item.attrs[0]]), self._add(item, "intermediate", reason)
            )
        for node in body.outputs:
            self._add(beneath(node), "intermediate", "a loop's state")
        yield from self._kernels(loop.body, loop.steps, rounds * loop.times)


def _described(step: Step) -> tuple[str, dict[str, int], str | None]:
    if not isinstance(step, Launch):
        return "matmul", {"matmul": 1}, None
    nodes = sorted(step.source.computes, key=lambda node: node.number)
    names = (f"{n.op} {n.attrs[0]}" if n.op in ("reduce", "scan") else n.op for n in nodes)
    operations = Counter(name for name in names if name not in _VIEWS)
    return step.source.name, dict(operations), "\n".join(text for text, _ in step.source.numbered)


def plan(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Plan:
    """What the function would run under `jit`, on any device. Nothing is compiled or run."""
    try:
        call = calls.capture(function, args, None, keywords)
        planner = _Planner(running.program_of(call.graph, call.fastmath))
    except Error as error:
        raise error.bare() from None
    return Plan(planner.kernels, planner.buffers)
