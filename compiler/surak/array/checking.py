"""`sa.check`: an array program on a device, held against the reference executor.

Outputs that are all but equal to the reference's pass at once. Others prove nothing, since a right
program may cancel or branch on a rounding error. So each node is then run alone, on the device's
own inputs, and held to its own bound, and the fused program is held to that unfused run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from surak import notebook
from surak.array import reference, running
from surak.array.calls import Call, capture
from surak.array.graph import Graph, Node
from surak.array.reference import comparing, leeway, shaking
from surak.array.reference.executor import Rounds
from surak.array.reference.numbers import Array, Value
from surak.drivers.base import DeviceInfo
from surak.errors import Error, KernelFault, LaunchError, Mismatch
from surak.position import calling_line
from surak.runtime import capabilities

_CLOSE_ULP = 2
# These are no code of their own, but a part of their readers' indices, so only fusion tests them.
_NOT_RUN_ALONE = ("const", "iota", "reshape", "broadcast", "transpose", "slice")

_ALONE = "It differs when run alone on the same inputs, so the device or the compiler is at fault."
_FUSED = "Each operation is right alone, so fusion, indexing or the reuse of a buffer is at fault."
_NATIVE = "The helper's native code, the device or the compiler is at fault."
_ROUNDING = "This may be no fault: {why}, so rounding may differ. Check with exact floats."


@dataclass(frozen=True)
class CheckReport:
    """How each output was compared, by its place among the graph's outputs."""

    function: str
    device: str
    nodes: int
    worst_ulp: float  # of any output, from the reference's run of the whole program
    identical: tuple[int, ...]
    close: tuple[int, ...]
    by_node: tuple[int, ...]
    within_rounding: tuple[int, ...]

    def _rows(self) -> list[tuple[str, str]]:
        groups = {
            "identical, bit for bit": self.identical,
            f"within {_CLOSE_ULP} ULP": self.close,
            "each node within its bound, and unchanged by fusion": self.by_node,
            "each node within its bound, and fusion within rounding": self.within_rounding,
        }
        rows = [
            (how, f"output{'s' * (len(places) > 1)} {', '.join(map(str, places))}")
            for how, places in groups.items()
            if places
        ]
        return [*rows, ("worst error", f"{self.worst_ulp:.3g} ULP")]

    def _about(self) -> str:
        return f" on {self.device}, {self.nodes} nodes, against the reference"

    def __str__(self) -> str:
        lines = [f"  {how}: {what}" for how, what in self._rows()]
        return "\n".join([self.function + self._about(), *lines])

    def _repr_html_(self) -> str:
        return notebook.section(self.function, self._about(), notebook.table([], self._rows()))


def check(
    function: Callable[..., Any], /, *args: Any, device: str | DeviceInfo | None = None
) -> CheckReport:
    """Run an array function on a device and on the reference executor, and compare them.

    Raises `Mismatch` at the first node that differs, and `KernelFault` for a fault, even in an
    element that the device need not compute.
    """
    try:
        if not callable(function):
            cause = f"sa.check takes a function, not {type(function).__name__}"
            raise LaunchError(cause, calling_line(), "Call sa.check(f, *args), not on f(*args).")
        return _check(
            getattr(function, "__name__", "the function"), capture(function, args, device)
        )
    except Error as error:
        raise error.bare() from None


def _check(name: str, call: Call) -> CheckReport:
    graph, judge = call.graph, _Judge(call.device, call.fastmath)
    values = [
        value if node.weak else np.array(value, node.dtype).reshape(node.shape)
        for node, value in zip(graph.inputs, call.values, strict=True)
    ]
    found = judge.fused(graph, call.values, values)
    try:
        expected = reference.run(graph, values)
    except KernelFault:  # unless rounding alone brought it about, this meets it again
        expected = judge.unfused(graph, values)
    inexact = _downstream(graph, lambda node: leeway.is_inexact(node, judge.is_loose))
    identical, close, far = list[int](), list[int](), list[int]()
    for k, node in enumerate(graph.outputs):
        if not comparing.differing(expected[k], found[k]).any():
            identical.append(k)
        else:
            (close if node in inexact and _is_close(expected[k], found[k]) else far).append(k)
    moved = judge.moved_by_fusion(graph, values, found) if far else set()
    return CheckReport(
        name,
        call.device,
        _count(graph),
        max(map(comparing.worst_ulp, expected, found), default=0.0),
        tuple(identical),
        tuple(close),
        tuple(k for k in far if k not in moved),
        tuple(k for k in far if k in moved),
    )


def _is_close(expected: Value, found: Value) -> bool:
    """A zero of the wrong sign is not, since most operations specify it."""
    expected = np.asarray(expected)
    is_zero = (expected == 0) & (found == 0)
    if expected.dtype.kind != "f" or (is_zero & comparing.differing(expected, found)).any():
        return False
    return comparing.worst_ulp(expected, found) <= _CLOSE_ULP


def _count(graph: Graph) -> int:
    return sum(1 + (_count(node.attrs[0]) if node.op == "loop" else 0) for node in graph.nodes)


def _downstream(graph: Graph, is_source: Callable[[Node], bool]) -> set[Node]:
    reached = set[Node]()
    for node in graph.nodes:
        starts = _downstream(node.attrs[0], is_source) if node.op == "loop" else is_source(node)
        if starts or not reached.isdisjoint(node.inputs):
            reached.add(node)
    return reached


class _Difference(NamedTuple):
    node: Node
    expected: Value
    found: Value
    differs: Array


class _Judge:
    """Runs graphs on one device, fused or a node at a time."""

    def __init__(self, device: str, fastmath: bool) -> None:
        floats = capabilities.answer(device, "exact floats")
        self._device, self._fastmath, self._relaxed = device, fastmath, not floats.is_available
        self._why_loose = "fastmath is on" * fastmath
        if self._relaxed:
            self._why_loose = f"{device} is relaxed ({floats.source})"
        self.is_loose = bool(self._why_loose)
        self._lone_graphs: dict[Any, Graph] = {}

    def fused(self, graph: Graph, given: Sequence[Value], values: list[Value]) -> list[Value]:
        """`values` is a copy of what the program is `given`."""
        try:
            found = self._evaluate(graph, given)
        except KernelFault as fault:
            self.unfused(graph, values)
            self._stray_fault(fault, _FUSED)
        for node, before, after in zip(graph.inputs, values, given, strict=True):
            after = after if node.weak else np.array(after, node.dtype).reshape(node.shape)
            if (differs := comparing.differing(before, after)).any():
                remedy = "The program wrote to its argument, so the compiler is at fault."
                self._mismatch(_Difference(node, before, after, differs), (), remedy)
        return found

    def unfused(self, graph: Graph, values: Sequence[Value], rounds: Rounds = ()) -> list[Value]:
        """The device's outputs when each node runs alone, and is judged as it does."""
        return reference.run(graph, values, self._judged, rounds)

    def moved_by_fusion(self, graph: Graph, values: list[Value], found: list[Value]) -> set[int]:
        """The outputs that fusion changes by no more than rounding can explain."""
        unfused = self.unfused(graph, values)
        if difference := self._first_difference(graph, values, unfused, found):
            self._blame(graph, values, difference, ())
        return {k for k, x in enumerate(found) if comparing.differing(unfused[k], x).any()}

    def _evaluate(self, graph: Graph, values: Sequence[Value]) -> list[Value]:
        found = running.evaluate(graph, list(values), self._device, fastmath=self._fastmath)
        for node, value in zip(graph.outputs, found, strict=True):
            if not node.weak and (value.shape, value.dtype) != (node.shape, node.dtype):
                cause = f"{_named(node)} comes back as {value.dtype}{list(value.shape)}"
                raise Mismatch(cause, node.pos, "The compiler is at fault.")
        return list(found)

    def _judged(self, node: Node, inputs: list[Value], rounds: Rounds) -> Value:
        if node.op in _NOT_RUN_ALONE or not node.size:
            return reference.apply(node, inputs)
        try:
            expected = reference.apply(node, inputs)
        except KernelFault as fault:
            self._missed_fault(node, inputs, fault)
        try:
            found = self._alone(node, inputs)
        except KernelFault as fault:
            self._stray_fault(fault, _ALONE)
        if comparing.differing(expected, found).any():
            room = leeway.leeway(node, inputs, expected, self._fastmath, self._relaxed)
            if (differs := comparing.differing(expected, found, room)).any():
                is_native = node.op == "map" and node.attrs[0].native
                remedy = _NATIVE if is_native else _ALONE
                self._mismatch(_Difference(node, expected, found, differs), rounds, remedy, room)
        return found

    def _alone(self, node: Node, inputs: list[Value]) -> Value:
        """Nodes of one kind share a graph, so a long program needs few kernels."""
        types = tuple((each.shape, each.dtype, each.weak) for each in node.inputs)
        attrs = node.attrs[:1] if node.op == "map" else node.attrs
        key = node.op, node.shape, node.dtype, node.weak, attrs, types
        if key not in self._lone_graphs:
            given = tuple(
                Node("input", (), shape, dtype, (), weak, node.site) for shape, dtype, weak in types
            )
            self._lone_graphs[key] = Graph(given, (node.on(given),))
        return self._evaluate(self._lone_graphs[key], _packed(inputs))[0]

    def _first_difference(
        self, graph: Graph, values: Sequence[Value], unfused: list[Value], found: list[Value]
    ) -> _Difference | None:
        """Fusion may change no bit, except downstream of a node whose rounding is left open."""
        unsettled = _downstream(graph, lambda node: leeway.is_unsettled(node, self.is_loose))
        differs = list(map(comparing.differing, unfused, found))
        doubts = [k for k, x in enumerate(graph.outputs) if x in unsettled and differs[k].any()]
        outside = shaking.unexplained(
            Graph(graph.inputs, tuple(graph.outputs[k] for k in doubts)),
            values,
            [unfused[k] for k in doubts],
            [found[k] for k in doubts],
            self._fastmath,
            self._relaxed,
        )
        for k, each in zip(doubts, outside, strict=True):
            differs[k] = each
        wrong = filter(_has_any, map(_Difference, graph.outputs, unfused, found, differs))
        return min(wrong, key=lambda each: each.node.number, default=None)

    def _changed(self, graph: Graph, values: Sequence[Value]) -> _Difference | None:
        found = self._evaluate(graph, _packed(values))
        return self._first_difference(graph, values, self.unfused(graph, values), found)

    def _blame(
        self, graph: Graph, values: Sequence[Value], difference: _Difference, rounds: Rounds
    ) -> NoReturn:
        """Bisects to the shortest beginning of the program that is wrong when it is fused."""
        right, wrong = 0, len(graph.nodes)
        while wrong - right > 1:
            middle = (right + wrong) // 2
            if earlier := self._changed(_beginning(graph, middle), values):
                wrong, difference = middle, earlier
            else:
                right = middle
        if difference.node.op == "item":
            self._blame_body(graph, values, difference.node.inputs[0], rounds)
        self._mismatch(difference, rounds, _FUSED)

    def _blame_body(
        self, graph: Graph, values: Sequence[Value], loop: Node, rounds: Rounds
    ) -> None:
        """Returns if each round is right by itself, which leaves the loop at fault."""
        body, count, states = loop.attrs
        inputs = self.unfused(Graph(graph.inputs, loop.inputs), values)
        for counter in range(count):
            given = [counter, *inputs]
            found, unfused = self._evaluate(body, _packed(given)), self.unfused(body, given)
            if difference := self._first_difference(body, given, unfused, found):
                self._blame(body, given, difference, (*rounds, (loop, counter)))
            inputs[:states] = unfused[:states]

    def _missed_fault(self, node: Node, inputs: list[Value], fault: KernelFault) -> NoReturn:
        try:
            self._alone(node, inputs)
        except KernelFault:
            raise fault from None
        cause = f"{_named(node)} does not fault on {self._device}, though {fault.cause}"
        raise Mismatch(cause, node.pos, _ALONE)

    def _stray_fault(self, fault: KernelFault, remedy: str) -> NoReturn:
        cause = f"{self._device} faults where the reference does not: {fault.cause}"
        raise Mismatch(cause, fault.marks or calling_line(), remedy)

    def _mismatch(
        self, difference: _Difference, rounds: Rounds, remedy: str, room: Array | None = None
    ) -> NoReturn:
        node, expected, found, differs = difference
        at = tuple(map(int, np.unravel_index(differs.argmax(), differs.shape)))
        got, wanted = np.asarray(found)[at], np.asarray(expected)[at]
        place = f" at {list(at)}" if at else ""
        bound = "" if room is None else f" ± {room[at]:.2g}"
        cause = (
            f"{_named(node)} is {got!s}{place} on {self._device}, but should be {wanted!s}{bound} "
            f"({differs.sum()} of {differs.size} differ)"
        )
        loops = [(loop.pos, f"in round {k} of this loop") for loop, k in reversed(rounds)]
        if self.is_loose and any(each.dtype.kind == "f" for each in (node, *node.inputs)):
            remedy = _ROUNDING.format(why=self._why_loose)
        raise Mismatch(cause, [(node.pos, "the first node that differs"), *loops], remedy)


def _has_any(difference: _Difference) -> bool:
    return bool(difference.differs.any())


def _packed(values: Sequence[Value]) -> list[Value]:
    """The reference's values may be views, and a device is given arrays of its own."""
    return [np.array(x, order="C") if isinstance(x, np.ndarray) else x for x in values]


def _beginning(graph: Graph, length: int) -> Graph:
    """Its first nodes. Only those that the rest read are outputs, so it fuses much as the whole."""
    made = [node for node in graph.nodes[:length] if node.op != "loop"]
    rest = [node for node in graph.nodes[length:] if node.op != "item"]
    wanted = {*graph.outputs, *(each for node in rest for each in node.inputs)}
    return Graph(graph.inputs, tuple(x for x in made if x in wanted and x.op != "input"))


def _named(node: Node) -> str:
    op = "loop" if node.op == "item" else node.op
    if op in ("reduce", "scan"):
        op = f"{op} {node.attrs[0]}"
    kind = f"a Python {node.dtype.name.rstrip('64')}" if node.weak else node.dtype
    return f"`{op}` ({kind}{'' if node.weak else list(node.shape)})"
