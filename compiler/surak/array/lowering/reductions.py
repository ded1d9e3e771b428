"""The kernels of reductions. Their order of operations rests on the graph alone, not the device.

Where neighbours in memory go to different results, a thread takes each result. Where they go to the
same one, a block of lanes takes it, and ends with a tree. If there are few results, each is cut
into chunks, and a second kernel reduces those.
"""

from collections.abc import Container
from dataclasses import dataclass, replace

from surak.array import dtypes
from surak.array.graph import Node
from surak.array.lowering import threads
from surak.array.lowering.combining import Total
from surak.array.lowering.elements import Elements
from surak.array.lowering.fusion import Group
from surak.array.lowering.indices import Index, strides_of
from surak.array.lowering.rewriting import LONGEST_LOOP
from surak.array.lowering.source import Source
from surak.array.lowering.threads import Written

LANES = 32
_ENOUGH_THREADS = 1 << 16
_SHORTEST_CHUNK = 64  # rounds of one thread
_MOST_CHUNKS = 2048
_WIDE = 1024  # results, from which a thread's rounds are on different pages
_ROWS_FOLLOWED = 16  # as many pages as a processor can fetch ahead in


@dataclass(frozen=True)
class _Pass:
    """`results` maps each reduction to its buffer. `along` are stored on the way."""

    results: dict[Node, Node]
    along: list[Node]
    epilogue: list[Node]
    stored: Container[Node]
    chunks: int = 1

    @property
    def model(self) -> Node:
        return next(iter(self.results))

    @property
    def count(self) -> int:
        return self.model.size

    @property
    def length(self) -> int:
        return self.model.inputs[0].size // self.count


def reduction(group: Group, stored: Container[Node]) -> list[Source]:
    owners = group.owners[::-1]
    results = {node: node for node in owners if node.op == "reduce"}
    along = [node for node in owners if node not in results]
    whole = _Pass(results, along, group.epilogue[::-1], stored)
    by_lanes = _suits_lanes(whole)
    chunks = _chunks(whole.count, whole.length, LANES if by_lanes else 1)
    if chunks == 1:
        return [_written(whole, by_lanes)]
    shape, axis = ((whole.count, chunks), 1) if by_lanes else ((chunks, whole.count), 0)
    parts = {node: Node("input", (), shape, node.dtype, site=node.site) for node in results}
    first = replace(whole, results=parts, epilogue=[], chunks=chunks)
    again = {
        replace(node, inputs=(part,), attrs=(node.attrs[0], (axis,))): node
        for node, part in parts.items()
    }
    second = replace(whole, results=again, along=[])
    is_few = by_lanes or whole.count < _WIDE
    return [_written(first, by_lanes), _written(second, is_few and chunks >= 4 * LANES)]


def _suits_lanes(whole: _Pass) -> bool:
    """By how much of the memory that it touches lies side by side each way."""
    if whole.length < 4 * LANES:
        return False
    if whole.count < threads.SHORTEST_ROW:
        return True
    elements = _by_threads(whole, (whole.count,))[1]

    def side_by_side(variable: str) -> int:
        near = (e for e in elements.accesses if abs(elements.indices.step(e.at, variable)) == 1)
        return sum(element.node.size for element in near if element.node not in whole.results)

    return side_by_side("r") >= side_by_side("x")


def _chunks(count: int, length: int, lanes: int) -> int:
    rounds = -(-length // lanes)
    if rounds <= 4 * _SHORTEST_CHUNK:
        return 1
    wanted = min(-(-_ENOUGH_THREADS // (count * lanes)), rounds // _SHORTEST_CHUNK)
    if lanes == 1 and count >= _WIDE:
        wanted = rounds // _ROWS_FOLLOWED
    each = min(-(-rounds // min(wanted, _MOST_CHUNKS)), LONGEST_LOOP)
    return -(-rounds // each)


def _written(part: _Pass, by_lanes: bool) -> Source:
    if by_lanes:
        return _by_lanes(part)
    return threads.in_rows(lambda extent: _by_threads(part, extent), part.count, 2)[0]


def _by_threads(part: _Pass, extent: tuple[int, ...]) -> Written:
    source = Source("reduce", (*extent, part.chunks))
    elements = Elements(source, part.stored, part.along)
    result = threads.position(source, elements, extent)
    chunk = _variable(
        source, elements, "chunk", f"sk.global_idx.{'yz'[len(extent) - 1]}", part.chunks
    )
    totals = [Total(source, node.attrs[0], node) for node in part.results]
    with source.under(f"for r in {_span(source, part, 1)}"):
        _take(part, elements, result, totals)
    values = [total.result() for total in totals]
    _finish(part, elements, chunk.times(part.count).plus(result), values)
    return source, elements


def _by_lanes(part: _Pass) -> Source:
    grid = (part.count,) if part.chunks == 1 else (part.chunks, part.count)
    source = Source("reduce", (grid[0] * LANES, *grid[1:]), block=LANES)
    elements = Elements(source, part.stored, part.along)
    source.line("lane = sk.thread_idx.x")
    chunk = _variable(source, elements, "chunk", "sk.block_idx.x", part.chunks)
    result = _variable(source, elements, "x", f"sk.block_idx.{'xy'[len(grid) - 1]}", part.count)
    totals = [Total(source, node.attrs[0], node) for node in part.results]
    with source.under(f"for start in {_span(source, part, LANES)}"):
        source.line("r = start + lane")
        with source.under(f"if r < {part.length}"):
            _take(part, elements, result, totals)
    values = _tree(source, part, totals)
    with source.under("if lane == 0"):
        _finish(part, elements, result.times(part.chunks).plus(chunk), values)
    return source


def _variable(source: Source, elements: Elements, name: str, text: str, count: int) -> Index:
    if count > 1:
        source.line(f"{name} = {text}")
    return elements.indices.variable(name, count)


def _span(source: Source, part: _Pass, lanes: int) -> str:
    step = f", {lanes}" * (lanes > 1)
    if part.chunks == 1:
        return f"range(0, {part.length}{step})"
    each = -(-part.length // (lanes * part.chunks)) * lanes
    source.line(f"first = chunk * {each}")
    return f"range(first, first + min({each}, {part.length} - first){step})"


def _take(part: _Pass, elements: Elements, result: Index, totals: list[Total]) -> None:
    shape, axes = part.model.inputs[0].shape, part.model.attrs[1]
    strides, indices = strides_of(shape), elements.indices

    def offset(index: Index, among: list[int]) -> Index:
        return indices.strided(index, [shape[k] for k in among], [strides[k] for k in among])

    kept = [k for k in range(len(shape)) if k not in axes]
    index = offset(result, kept).plus(offset(indices.variable("r", part.length), list(axes)))
    for node in part.along:
        elements.store(node, index, elements.value(node, index))
    for node, total in zip(part.results, totals, strict=True):
        total.take(elements.value(node.inputs[0], index))


def _tree(source: Source, part: _Pass, totals: list[Total]) -> list[str]:
    names = []
    for node, total in zip(part.results, totals, strict=True):
        names.append(source.assign(f"sk.shared({dtypes.name(node.dtype)}, {LANES})", node, "lanes"))
        source.line(f"{names[-1]}[lane] = {total.result()}", node)
    source.line("sk.barrier()")
    source.line(f"half = {LANES // 2}")
    with source.under("while half > 0"):
        with source.under("if lane < half"):
            for name, total in zip(names, totals, strict=True):
                source.line(
                    f"{name}[lane] = {total.combined(f'{name}[lane]', f'{name}[lane + half]')}"
                )
        source.line("sk.barrier()")
        source.line("half //= 2")
    return [f"{name}[0]" for name in names]


def _finish(part: _Pass, elements: Elements, index: Index, values: list[str]) -> None:
    elements.restart(part.epilogue)
    for target, value in zip(part.results.values(), values, strict=True):
        elements.give(target, index, value)
        elements.store(target, index, value)
    for node in part.epilogue:
        elements.store(node, index, elements.value(node, index))
