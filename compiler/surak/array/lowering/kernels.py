"""The kernels of elementwise groups, scans and scatters."""

import math
from collections.abc import Container

from surak.array.graph import Node
from surak.array.lowering import threads
from surak.array.lowering.combining import Total
from surak.array.lowering.elements import Elements
from surak.array.lowering.fusion import Group
from surak.array.lowering.indices import Index
from surak.array.lowering.source import Source, literal
from surak.array.lowering.threads import Written


def elementwise(group: Group, stored: Container[Node]) -> list[Source]:
    return [_each({node: node for node in reversed(group.owners)}, group.size, stored)]


def _each(values: dict[Node, Node], size: int, stored: Container[Node]) -> Source:
    """A kernel that fills each buffer with its node's elements."""

    def write(extent: tuple[int, ...], cut: tuple[int, ...] = ()) -> Written:
        source = Source("elementwise", extent)
        elements = Elements(source, stored, [node for node in values if values[node] is node])
        if cut:
            index = threads.position_in_strips(source, elements, *cut)
        else:
            index = threads.position(source, elements, extent)
        found = {target: elements.value(node, index) for target, node in values.items()}
        for target, value in found.items():
            elements.store(target, index, value)
        source.is_for_any_length = (
            len(extent) == 1 and size > 1 and _is_plain(elements, index, size)
        )
        return source, elements

    written = threads.in_rows(write, size, 3)
    strips = threads.strips(written)
    return (write(strips, written[0].extent) if strips else written)[0]


def _is_plain(elements: Elements, own: Index, size: int) -> bool:
    """Whether a thread touches only scalars and its own elements, so the text has no size."""
    return all(
        node.size == 1 or (node.size == size and index == own and not wanted)
        for node, index, wanted in elements.known
    )


def scatter(group: Group, stored: Container[Node]) -> list[Source]:
    (node,) = group.owners
    base, places, x = node.inputs

    def write(extent: tuple[int, ...]) -> Written:
        source = Source("scatter_add", extent)
        elements = Elements(source, stored, [])
        index = threads.position(source, elements, extent)
        place, value = elements.value(places, index), elements.value(x, index)
        source.line(f"sk.atomic_add({source.target(node)}, {place}, {value})", node)
        source.computes[node] = None
        return source, elements

    return [_each({node: base}, node.size, stored), threads.in_rows(write, x.size, 3)[0]]


def scan(group: Group, stored: Container[Node]) -> list[Source]:
    """A thread for each line."""
    (node,) = group.owners
    axis = node.attrs[-1]
    length, inner = node.shape[axis], math.prod(node.shape[axis + 1 :])
    lines = node.size // length
    extent = (inner, lines // inner) if inner >= threads.SHORTEST_ROW else (lines,)
    source = Source("scan", extent)
    elements = Elements(source, stored, [])
    line = threads.position(source, elements, extent)
    first = elements.indices.strided(line, (lines // inner, inner), (length * inner, 1))
    total = Total(source, node.attrs[0], node) if node.op == "scan" else None
    last = None if total else source.assign(literal(0, node.dtype), node)
    with source.under(f"for r in range({length})"):
        index = first.plus(elements.indices.variable("r", length).times(inner))
        values = [elements.value(each, index) for each in node.inputs]
        if total:
            total.take(values[0])
        else:
            a, b = values
            source.line(f"{last} = {a} * {last} + {b} if r > 0 else {b}", node)
        elements.store(node, index, total.result() if total else str(last))
    source.computes[node] = None
    return [source]
