"""Which nodes own a buffer, and which kernel computes each. All others are inlined.

A node's *level* counts the reductions, scans, products and loops that must end before it starts.
Nodes are decided from the outputs back, so that each knows every kernel that needs it, and at which
of its elements. Within a level, *stages* count back from the last kernel.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from surak.array import helpers, host
from surak.array.graph import Graph, Node
from surak.array.operations import TABLE

MOST_WORK = 1500  # in a kernel, by `cost`
MOST_READS = 48
MOST_OWNERS = 16
COSTLY = 12  # from here up, storing a value is better than computing it again

PASSES = ("reduce", "scan", "recur", "scatter_add", "matmul", "loop")
"""Operations that no consumer can compute an element of by itself."""

_VIEWS = ("reshape", "broadcast", "transpose", "slice")
_FREE = ("const", "iota", "reshape")
_SAME = 0  # the path to a kernel's own element


@dataclass(eq=False)
class Group:
    """One kernel, or two for a long reduction or a scatter.

    It stores `owners`: those of its `kind`, and elementwise ones of `size` elements. After a
    reduction, it also stores its `epilogue` for each result.
    """

    kind: str
    level: int
    stage: int
    size: int
    owners: list[Node] = field(default_factory=list)
    epilogue: list[Node] = field(default_factory=list)
    work: int = 0
    reads: set[Node] = field(default_factory=set)  # or nodes that are yet to be decided

    @property
    def has_room(self) -> bool:
        is_small = self.work < MOST_WORK // 2 and len(self.reads) < MOST_READS // 2
        return is_small and len(self.owners) < MOST_OWNERS


class _Use(NamedTuple):
    group: Group
    path: int  # numbers the chain of views from the group's element to the node's
    repeats: bool = False  # whether an element may be wanted more than once


class Fusion(NamedTuple):
    groups: list[Group]  # in an order in which they can run
    reasons: dict[Node, str]  # why each owner has a buffer


def beneath(node: Node) -> Node:
    """The node whose buffer this one can be read from as it is."""
    while node.op == "reshape":
        node = node.inputs[0]
    return node


def cost(node: Node) -> int:
    if node.op == "map":
        return helpers.size(node)
    if node.op == "pow" and node.inputs[1].op == "const" and node.inputs[1].attrs[0] in (2, 3, 4):
        return 2
    return TABLE[node.op].cost if node.op in TABLE else int(node.op not in _FREE)


def fuse(graph: Graph) -> Fusion:
    return _Fuser(graph).run()


def _is_given(node: Node) -> bool:
    return node.op in ("input", "item")


class _Fuser:
    def __init__(self, graph: Graph) -> None:
        self._nodes = [node for node in graph.nodes if not node.weak and node.size]
        self._levels: dict[Node, int] = {}
        self._costs: dict[Node, int] = {}  # of inlining all that a node rests on
        for node in self._nodes:
            self._measure(node)
        self._reasons = {beneath(node): "an output" for node in graph.outputs if not node.weak}
        self._uses: dict[Node, dict[_Use, None]] = {node: {} for node in self._nodes}
        self._paths: dict[Hashable, int] = {}
        self._groups: list[Group] = []
        self._open: dict[Hashable, Group] = {}

    def _measure(self, node: Node) -> None:
        inputs = [x for x in node.inputs if x in self._levels]
        self._levels[node] = max((self._levels[x] + (x.op in PASSES) for x in inputs), default=0)
        beneath_it = 0 if _is_given(node) else sum(self._costs[x] for x in inputs)
        self._costs[node] = 1 if node.op in PASSES else min(cost(node) + beneath_it, COSTLY)

    def run(self) -> Fusion:
        def order(node: Node) -> tuple[int, bool, int]:
            return self._levels[node], node.op in PASSES, node.number

        for node in sorted(self._nodes, key=order, reverse=True):
            if node.op in PASSES:
                self._start_pass(node)
            elif not _is_given(node):
                self._decide(node)
        groups = sorted(self._groups, key=lambda group: (group.level, -group.stage))
        return Fusion(self._with_epilogues(groups), self._reasons)

    def _start_pass(self, node: Node) -> None:
        level, x = self._levels[node], node.inputs[0] if node.inputs else node
        self._reasons.setdefault(node, f"a {node.op.replace('reduce', 'reduction')}")
        key = (level, x.shape, node.attrs[1]) if node.op == "reduce" else node
        group = self._joined(key, Group(node.op, level, 0, x.size))
        group.owners.append(node)
        for number, each in enumerate(node.inputs):
            if node.op in ("matmul", "loop"):
                self._reasons.setdefault(each := beneath(each), f"read whole by a {node.op}")
            is_own = node.op == "reduce"
            self._use(each, _Use(group, _SAME if is_own else self._path(node.op, min(number, 1))))

    def _joined(self, key: Hashable, new: Group) -> Group:
        if key not in self._open or not self._open[key].has_room:
            self._open[key] = new
            self._groups.append(new)
        return self._open[key]

    def _decide(self, node: Node) -> None:
        uses = list(self._uses[node])
        if reason := self._reasons.get(node) or self._reason_to_store(node, uses):
            self._reasons[node] = reason
            uses = [_Use(self._home(node, uses), _SAME)]
            uses[0].group.owners.append(node)
        for use in uses:
            use.group.work += cost(node)
            if not host.is_on_host(node):
                use.group.reads.discard(node)
            for each, path, repeats in self._edges(node, use):
                self._use(each, _Use(use.group, path, use.repeats or repeats))

    def _reason_to_store(self, node: Node, uses: list[_Use]) -> str | None:
        if not node.inputs or host.is_on_host(node):
            return None
        is_view, is_cheap = node.op in _VIEWS, self._costs[node] < COSTLY
        if not (is_view or is_cheap):
            if len({use.group for use in uses}) > 1:
                return "read by more than one kernel"
            if len(uses) > 1 or any(use.repeats for use in uses):
                return "too costly to repeat"
        # A cut is better made at a node that is no view, which may be far smaller.
        most = MOST_WORK * (2 if is_view or is_cheap else 1) - cost(node)
        for group, _, _ in uses:
            new = sum(x not in group.reads and x.op != "const" for x in node.inputs)
            if group.work > most or (new > 1 and len(group.reads) + new > MOST_READS):
                return "the limit on a kernel's size"
        return None

    def _home(self, node: Node, uses: list[_Use]) -> Group:
        """With its first reader if that takes each element once, and else before that."""
        level = self._levels[node]
        readers = [use for use in uses if use.group.level == level]
        stage = max((use.group.stage for use in readers), default=-1)
        first = [use for use in readers if use.group.stage == stage]
        if len(first) == 1 and first[0].path == _SAME and not first[0].repeats:
            group = first[0].group
            if group.size == node.size and self._fits(node, group):
                return group
        return self._joined(
            (level, stage + 1, node.size), Group("map", level, stage + 1, node.size)
        )

    def _fits(self, node: Node, group: Group) -> bool:
        is_narrow = len(group.reads) + len(node.inputs) <= MOST_READS
        return (
            is_narrow and group.work + cost(node) <= MOST_WORK and len(group.owners) < MOST_OWNERS
        )

    def _edges(self, node: Node, use: _Use) -> Iterator[tuple[Node, int, bool]]:
        for number, each in enumerate(node.inputs):
            if node.op == "take" and number == 0:
                yield each, self._path(use.path, node), True
            elif node.op in _VIEWS[1:] or (node.op == "place" and number == 1):
                path = self._path(use.path, node.op, node.attrs, node.shape, each.shape)
                yield each, path, node.op in ("broadcast", "place")
            elif each.size == node.size:
                yield each, use.path, False
            else:
                yield each, self._path("scalar"), True

    def _path(self, *steps: Hashable) -> int:
        return self._paths.setdefault(steps, len(self._paths) + 1)

    def _use(self, node: Node, use: _Use) -> None:
        if node in self._uses:
            self._uses[node][use] = None
            if node.op not in ("const", "iota"):
                use.group.reads.add(node)

    def _with_epilogues(self, groups: list[Group]) -> list[Group]:
        """Elementwise work on a reduction's results is done where those results are made."""
        homes = {node: group for group in groups for node in group.owners}
        places = {group: number for number, group in enumerate(groups)}
        for group in groups:
            read = [node.inputs[0] if node.op == "item" else node for node in group.reads]
            last = max((homes[n] for n in read if n in homes), key=places.__getitem__, default=None)
            if group.kind == "map" and last and self._can_end(last, group):
                last.epilogue, group.owners = group.owners, []
                homes.update(dict.fromkeys(last.epilogue, last))
        return [group for group in groups if group.owners]

    def _can_end(self, reduction: Group, group: Group) -> bool:
        if reduction.kind != "reduce" or reduction.epilogue:
            return False
        if len(reduction.reads | group.reads) > MOST_READS:
            return False
        for node in group.reads.intersection(reduction.owners):
            uses = [use for use in self._uses[node] if use.group is group]
            if node.op != "reduce" or node.size != group.size:
                return False
            if node.size > 1 and any(use.path != _SAME for use in uses):
                return False
        return True
