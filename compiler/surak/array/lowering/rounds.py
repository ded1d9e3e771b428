"""A loop inside one kernel, where each element's next state comes from its own state alone."""

from collections.abc import Container
from typing import NamedTuple

from surak.array import build, dtypes, host
from surak.array.graph import Graph, Node
from surak.array.lowering import threads
from surak.array.lowering.elements import Elements
from surak.array.lowering.fusion import Group, beneath
from surak.array.lowering.indices import Index
from surak.array.lowering.rewriting import LONGEST_LOOP
from surak.array.lowering.source import Source
from surak.array.lowering.threads import Written


class Rounds(NamedTuple):
    """The kernel is told how many rounds are to be `made`, up to `most`.

    A Python scalar that follows the counter is still the host's work. It comes in a table.
    """

    source: Source
    made: Node
    most: int
    tables: dict[Node, Node]


def in_one_kernel(
    body: Graph, groups: list[Group], stored: Container[Node], rounds: int
) -> Rounds | None:
    """For a body whose outputs are all state. None if it does not suit."""
    outputs = [beneath(node) for node in body.outputs]
    if len(groups) != 1 or groups[0].kind != "map" or set(groups[0].owners) != set(outputs):
        return None
    states, most = body.inputs[1 : 1 + len(outputs)], min(rounds, LONGEST_LOOP)
    count = build.cast(Node("input", (), (), dtypes.I64, weak=True), dtypes.I32)
    tables = {node: Node("input", (), (most,), node.dtype) for node in _following_counter(body)}
    if dtypes.F16 in (node.dtype for node in states):  # such a variable would become f32
        return None

    def write(extent: tuple[int, ...]) -> Written:
        source = Source("loop", extent)
        elements = Elements(source, stored, outputs)
        index = threads.position(source, elements, extent)
        names = [elements.value(node, index) for node in states]
        with source.under(
            f"for r in range(min({source.scalar(count)}, {most if tables else LONGEST_LOOP}))"
        ):
            round_ = elements.indices.variable("r", most)
            for node, table in tables.items():
                elements.give(node, Index(), elements.value(table, round_))
            values = [elements.value(node, index) for node in outputs]
            source.line(f"{', '.join(names)} = {', '.join(values)}")
        elements.restart(outputs)
        for node, name in dict(zip(outputs, names, strict=True)).items():
            elements.store(node, index, name)
        return source, elements

    source, elements = threads.in_rows(write, groups[0].size, 3)
    is_own = sum(access.node in states for access in elements.accesses) == len(states)
    return Rounds(source, count, most, tables) if is_own else None


def _following_counter(body: Graph) -> list[Node]:
    following = {body.inputs[0]}
    for node in filter(host.is_on_host, body.nodes):
        if not following.isdisjoint(node.inputs):
            following.add(node)
    return [node for node in body.nodes if node in following and not node.weak]
