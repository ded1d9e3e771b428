"""Writing the statements that compute one element of a node, with all that is inlined into it."""

from collections.abc import Collection, Container, Generator
from typing import NamedTuple, TypeAlias

from surak.array import build, dtypes, host
from surak.array.graph import Node
from surak.array.lowering.indices import Index, Indices, strides_of, total
from surak.array.lowering.source import Offset, Source, literal
from surak.array.operations import TABLE


class Element(NamedTuple):
    """Unless the variable `wanted` holds, the index may be anything, and the value is not used."""

    node: Node
    at: Index
    wanted: str | None = None


Steps: TypeAlias = Generator[Element, str, str]
"""Asks for the text of other elements, and ends with its own. A long chain needs no deep stack."""


class Elements:
    """Nodes that are `stored` are read from their buffers, but for this kernel's `own`."""

    def __init__(self, source: Source, stored: Container[Node], own: Collection[Node]) -> None:
        self._source, self._stored, self._own = source, stored, set(own)
        self.indices = Indices(lambda text: source.assign(text, prefix="j"))
        self.known: dict[Element, str] = {}
        self.accesses: list[Element] = []

    def value(self, node: Node, index: Index) -> str:
        """A variable or a literal."""
        root = self._plain(Element(node, index))
        waiting = [] if root in self.known else [(root, self._steps(root))]
        answer = None
        while waiting:
            element, steps = waiting[-1]
            try:
                asked = self._plain(next(steps) if answer is None else steps.send(answer))
            except StopIteration as end:
                answer = self.known[element] = end.value
                waiting.pop()
                continue
            if (answer := self.known.get(asked)) is None:
                waiting.append((asked, self._steps(asked)))
        return self.known[root]

    def store(self, node: Node, index: Index, value: str) -> None:
        self.accesses.append(Element(node, index))
        value = f"f16({value})" if node.dtype == dtypes.F16 else value
        place = self.indices.text(index)
        self._source.line(f"{self._source.target(node)}[{place}] = {value}", node)

    def restart(self, own: Collection[Node]) -> None:
        """After a loop, whose variables are no longer to be had."""
        self._own, self.known = set(own), {}
        self.indices.restart()

    def give(self, node: Node, index: Index, value: str) -> None:
        """An element that the kernel has worked out by other means."""
        self.known[self._plain(Element(node, index))] = value

    def _plain(self, element: Element) -> Element:
        return element if element.node.size > 1 else Element(element.node, Index())

    def _steps(self, element: Element) -> Steps:
        node, index, wanted = element
        if node.op == "const":
            return literal(node.attrs[0], node.dtype)
        if host.is_on_host(node):
            return self._source.scalar(node)
        if node.op == "iota":
            return self._assign(f"i32({self.indices.text(index)})", node)
        if node.op in ("input", "item") or (node in self._stored and node not in self._own):
            return self._load(element)
        self._source.computes[node] = None
        match node.op:
            case "reshape" | "copy":
                return (yield Element(node.inputs[0], index, wanted))
            case "broadcast" | "transpose" | "slice":
                return (yield Element(node.inputs[0], self._through(node, index), wanted))
            case "place":
                return (yield from self._place(element))
            case "take":
                x, places = node.inputs
                place = self._assign((yield Element(places, index, wanted)), node)
                return (yield Element(x, self.indices.variable(place, x.size), wanted))
        operands = []
        for each in node.inputs:
            operands.append((yield Element(each, index, wanted)))
        text = self._operation(node, operands)
        return self._assign(_only_if(wanted, text, node) if _may_fault(node) else text, node)

    def _assign(self, text: str, node: Node) -> str:
        return self._source.assign(text, node)

    def _load(self, element: Element) -> str:
        node, index, wanted = element
        self.accesses.append(element)
        least, most = self.indices.bounds(index)
        if most < 0 or least >= node.size:  # never wanted, and a negative literal would wrap
            return literal(0, node.dtype)
        if wanted or not index.constant or least < 0 or most >= node.size:
            place = self.indices.text(index)
        else:
            start = index.constant
            place = self._source.offset(Offset(start, start - least, start + node.size - 1 - most))
            place = f"{self.indices.text(index.plus(-start))} + {place}".removeprefix("0 + ")
        text = f"{self._source.buffer(node)}[{place}]"
        return self._assign(_only_if(wanted, text, node), node)

    def _through(self, view: Node, index: Index) -> Index:
        shape = view.inputs[0].shape
        strides, first = strides_of(shape), 0
        if view.op == "broadcast":
            strides = [stride * (n > 1) for stride, n in zip(strides, shape, strict=True)]
        elif view.op == "transpose":
            strides = [strides[axis] for axis in view.attrs]
        else:
            starts, steps = view.attrs
            first = sum(stride * start for stride, start in zip(strides, starts, strict=True))
            strides = [stride * step for stride, step in zip(strides, steps, strict=True)]
        return self.indices.strided(index, view.shape, strides).plus(first)

    def _place(self, element: Element) -> Steps:
        node, index, wanted = element
        base, x = node.inputs
        inner, tests = self._inside(node, index)
        if "False" in tests:
            return (yield Element(base, index, wanted))
        if not tests:
            return (yield Element(x, inner, wanted))
        tests = [wanted, *tests] if wanted else tests
        is_inside = self._source.assign(" & ".join(tests), node, prefix="p")
        outside = yield Element(base, index, wanted)
        inside = yield Element(x, inner, is_inside)
        return self._assign(f"{inside} if {is_inside} else {outside}", node)

    def _inside(self, place: Node, index: Index) -> tuple[Index, list[str]]:
        """The position in the placed array, and the tests that there is one."""
        axes = _merged(place.shape, build.ranges_of(place))
        coordinates = self.indices.coordinates(index, [length for length, _ in axes])
        strides = strides_of([len(taken) for _, taken in axes])
        parts, tests = [], []
        for coordinate, (length, taken), stride in zip(coordinates, axes, strides, strict=True):
            first, last = sorted((taken[0], taken[-1]))
            tests += self._within(coordinate, first, last, length)
            offset = coordinate.plus(-taken.start).times(1 if taken.step > 0 else -1)
            count, rest = self.indices.divide(offset, abs(taken.step))
            tests += self._within(rest, 0, 0, abs(taken.step))
            parts.append(count.times(stride))
        return total(parts), tests

    def _within(self, index: Index, first: int, last: int, length: int) -> list[str]:
        """Wherever it is wanted, the index is from 0 to below `length`."""
        least, most = self.indices.bounds(index)
        least, most = max(least, 0), min(most, length - 1)
        if most < first or least > last:
            return ["False"]
        tests = [f">= {first}"] * (least < first) + [f"<= {last}"] * (most > last)
        return [f"({self.indices.text(index)} {test})" for test in tests]

    def _operation(self, node: Node, operands: list[str]) -> str:
        name, first = dtypes.name(node.dtype), node.inputs[0]
        match node.op:
            case "where":
                return "{1} if {0} else {2}".format(*operands)
            case "cast":
                return f"{operands[0]} != 0" if name == "bool" else f"{name}({operands[0]})"
            case "checked":
                routine = "unsigned_index" if first.dtype.kind == "u" else "signed_index"
                return f"routines.{routine}({operands[0]}, {node.attrs[0]})"
            case "map":
                return f"{name}({self._source.helper(node.attrs[0])}({', '.join(operands)}))"
        return TABLE[node.op].text.format(*operands, dtype=name)


def _may_fault(node: Node) -> bool:
    if node.op in TABLE:
        return TABLE[node.op].faults_on_integers and node.dtype.kind != "f"
    return node.op in ("checked", "map")


def _only_if(wanted: str | None, text: str, node: Node) -> str:
    return f"{text} if {wanted} else {literal(0, node.dtype)}" if wanted else text


def _merged(shape: tuple[int, ...], ranges: list[range]) -> list[tuple[int, range]]:
    """An axis that is taken whole joins the one before it, if that is taken in a run."""
    axes: list[tuple[int, range]] = []
    for length, taken in zip(shape, ranges, strict=True):
        if axes and taken == range(length) and axes[-1][1].step == 1:
            outer, run = axes[-1]
            axes[-1] = outer * length, range(run.start * length, run.stop * length)
        else:
            axes.append((length, taken))
    return axes
