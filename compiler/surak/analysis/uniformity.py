"""Which values, and which paths, are the same for every thread of a group.

The group is a block when barriers are checked, and the lanes of a vector when code is made for the
CPU. Facts are about the threads that reach a point *together*: inside `if i < n`, a loop counter is
still uniform. Threads part at a condition that varies and meet again at the end of that `if`, or at
the label that some of them exit to. What was assigned while they were apart varies from then on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.ops import THREAD_IDS
from surak.position import Pos

_MAX_STRIDE = 1 << 16


@dataclass(frozen=True, eq=False)
class Varying:
    """A value that may differ between threads, and the origin of the difference."""

    pos: Pos
    why: str


Shape: TypeAlias = int | Varying
"""An integer is the stride from one thread's value to the next one's: 0 means uniform."""


@dataclass(frozen=True)
class Group:
    """The threads that are compared."""

    id_shape: Callable[[ir.Id], Shape]
    changing: frozenset[ir.Array]  # arrays in which two threads may find one element different
    in_one_subgroup: bool
    heeds_agreement: bool = True  # lanes do not, since those that are not running compute too


def _own(id_: ir.Id) -> Varying:
    return Varying(id_.pos, "each thread has its own id")


def block_group(block: ir.Dims, changing: frozenset[ir.Array]) -> Group:
    def id_shape(id_: ir.Id) -> Shape:
        along_an_axis = id_.kind in THREAD_IDS and block[id_.axis] > 1
        return _own(id_) if along_an_axis or id_.kind in ("lane_id", "subgroup_id") else 0

    return Group(id_shape, changing, False)


def subgroup(block: ir.Dims, changing: frozenset[ir.Array]) -> Group:
    """A subgroup of any size."""
    in_block = block_group(block, changing).id_shape
    return Group(lambda id_: 0 if id_.kind == "subgroup_id" else in_block(id_), changing, True)


def lane_group(axis: int | None) -> Group:
    """Neighbours along one axis, or with None, threads that run on from one row into the next.

    They make a load together, so one address gives them one value.
    """

    def id_shape(id_: ir.Id) -> Shape:
        if id_.kind in THREAD_IDS:
            return _own(id_) if axis is None else int(id_.axis == axis)
        return int(id_.kind == "lane_id")

    return Group(id_shape, frozenset(), True, heeds_agreement=False)


@dataclass(frozen=True)
class Split:
    """Why threads are apart: a condition, and the jump under it, if any."""

    condition: Pos
    origin: Varying
    jump: Pos | None = None


@dataclass
class Uniformity:
    split: dict[ir.Label, Split] = field(default_factory=dict)  # labels reached at several times
    apart: dict[ir.Stmt, Split] = field(default_factory=dict)  # where only some threads may be
    entry: dict[ir.Label, dict[ir.Var, Shape]] = field(default_factory=dict)  # a loop's is its head
    after: dict[ir.Label, dict[ir.Var, Shape]] = field(default_factory=dict)
    indices: dict[ir.Access, list[Shape]] = field(default_factory=dict)


def analyse(body: ir.Body, group: Group) -> Uniformity:
    """A variable that the body never assigns is a parameter, and uniform."""
    analysis = _Analysis(group)
    analysis.body(body, _State({}, {}, {}), 0)
    return analysis.result


def stride_of(expr: ir.Op, strides: Sequence[int | None]) -> int | None:
    """An operation's stride from its operands'. None is varying. Strides wrap as values do."""
    if all(stride == 0 for stride in strides):
        return 0
    known = [stride for stride in strides if stride is not None]
    if len(known) < len(strides) or not expr.type.is_integer or expr.type.bits < 32:
        return None
    stride = _linear(expr, known)
    return stride if stride is not None and abs(stride) <= _MAX_STRIDE else None


def _linear(expr: ir.Op, strides: list[int]) -> int | None:
    match expr.name, expr.args:
        case "add", _:
            return strides[0] + strides[1]
        case "sub", _:
            return strides[0] - strides[1]
        case "neg" | "not", _:
            return -strides[0]
        case ("mul", (_, ir.Const(value=factor))) | ("mul", (ir.Const(value=factor), _)):
            return (strides[0] + strides[1]) * int(factor)
        case "shl_in", (_, ir.Const(value=count)) if 0 <= count < expr.type.bits:
            return strides[0] << int(count)
        case "select", _ if strides[0] == 0 and strides[1] == strides[2]:
            return strides[1]
        case "widen", _:
            return strides[0]
        case "cast" | "bitcast", (source,) if source.type.bits >= expr.type.bits:
            return strides[0]
    return None


@dataclass
class _State:
    shapes: dict[ir.Var, Shape]
    late: dict[ir.Var, int]  # the deepest meeting point that was awaited when each was assigned
    apart: dict[int, Split]  # the meeting points, by depth, that other threads are bound for

    def copy(self) -> "_State":
        return _State(dict(self.shapes), dict(self.late), dict(self.apart))


@dataclass
class _Open:
    depth: int
    arrivals: list[_State] = field(default_factory=list)


def _join_shapes(a: Shape, b: Shape, pos: Pos) -> Shape:
    if isinstance(a, Varying) or a == b:
        return a
    return b if isinstance(b, Varying) else Varying(pos, "its stride depends on the path taken")


def _merge(arrivals: list[_State], changed: Sequence[ir.Var], pos: Pos) -> _State:
    """Join states that differ at most in the `changed` variables."""
    merged = arrivals[0].copy()
    for other in arrivals[1:]:
        merged.apart = {**other.apart, **merged.apart}
        for var in changed:
            if var in merged.shapes and var in other.shapes:
                merged.shapes[var] = _join_shapes(merged.shapes[var], other.shapes[var], pos)
                merged.late[var] = max(merged.late.get(var, -1), other.late.get(var, -1))
            else:
                merged.shapes.pop(var, None)
        changed = [var for var in changed if var in merged.shapes]
    return merged


def _settled(head: _State, merged: _State, changed: Sequence[ir.Var]) -> bool:
    return head.apart.keys() == merged.apart.keys() and all(
        head.shapes.get(var) == merged.shapes.get(var)
        and head.late.get(var, -1) == merged.late.get(var, -1)
        for var in changed
    )


class _Analysis:
    def __init__(self, group: Group) -> None:
        self.result = Uniformity()
        self._group = group
        self._open: dict[ir.Label, _Open] = {}
        self._departures: list[tuple[int, Split]] = []  # exits that only some threads take
        self._heads: dict[ir.Label, _State] = {}

    def shape(self, expr: ir.Expr, state: _State) -> Shape:
        if isinstance(expr, ir.Var):
            return state.shapes.get(expr, 0)
        if isinstance(expr, ir.Id):
            return self._group.id_shape(expr)
        if not isinstance(expr, ir.Op):
            return 0
        if expr.name == "agreed":
            return 0 if self._group.heeds_agreement else self.shape(expr.args[0], state)
        shapes = [self.shape(arg, state) for arg in expr.args]
        stride = stride_of(expr, [s if isinstance(s, int) else None for s in shapes])
        return self._blame(shapes, expr.pos) if stride is None else stride

    def _blame(self, shapes: Sequence[Shape], pos: Pos) -> Varying:
        varying = (shape for shape in shapes if isinstance(shape, Varying))
        return next(varying, None) or Varying(pos, "it depends on the thread's id")

    def _difference(self, exprs: Sequence[ir.Expr], state: _State, pos: Pos) -> Varying | None:
        shapes = [self.shape(expr, state) for expr in exprs]
        return None if all(shape == 0 for shape in shapes) else self._blame(shapes, pos)

    def body(self, body: ir.Body, state: _State, depth: int) -> _State | None:
        """The state at the end, if it is reached. The given state is used up."""
        for stmt in body:
            after = self._stmt(stmt, state, depth)
            if after is None:
                return None
            state = after
        return state

    def _stmt(self, stmt: ir.Stmt, state: _State, depth: int) -> _State | None:
        if isinstance(stmt, ir.If | ir.Labelled):
            return self._nested(stmt, state, depth + 1)
        if isinstance(stmt, ir.Barrier | ir.Subgroup | ir.Exit) and state.apart:
            self.result.apart[stmt] = state.apart[max(state.apart)]
        if isinstance(stmt, ir.Exit):
            self._exit(stmt.label, state, stmt.pos)
            return None
        if isinstance(stmt, ir.Access):
            self.result.indices[stmt] = [self.shape(index, state) for index in stmt.index]
        if (var := walk.target(stmt)) is not None:
            self._assign(var, self._result_shape(stmt, state), state)
        return state

    def _assign(self, var: ir.Var, shape: Shape, state: _State) -> None:
        state.shapes[var] = shape
        state.late[var] = max(state.apart, default=-1)

    def _result_shape(self, stmt: ir.Stmt, state: _State) -> Shape:
        if isinstance(stmt, ir.Assign):
            return self.shape(stmt.value, state)
        if isinstance(stmt, ir.Atomic):
            return Varying(stmt.pos, "each thread gets its own result from an atomic")
        if isinstance(stmt, ir.Subgroup) and self._group.in_one_subgroup:
            is_shuffle = stmt.name.startswith("shuffle")  # which may give each lane its own value
            return (is_shuffle and self._difference(stmt.args[:1], state, stmt.pos)) or 0
        if isinstance(stmt, ir.Subgroup):
            return Varying(stmt.pos, "each subgroup gets its own result")
        if difference := self._difference(walk.operands(stmt), state, stmt.pos):
            return difference
        if isinstance(stmt, ir.Load) and stmt.array.space == "local":
            return Varying(stmt.pos, "each thread has its own local array")
        if isinstance(stmt, ir.Load) and stmt.array in self._group.changing:
            return Varying(stmt.pos, "the kernel writes this array, so threads may read it apart")
        return 0

    def _exit(self, label: ir.Label, state: _State, pos: Pos | None) -> None:
        target = self._open[label]
        target.arrivals.append(state)
        if state.apart and max(state.apart) > target.depth:
            split = replace(state.apart[max(state.apart)], jump=pos)
            self.result.split.setdefault(label, split)
            self._departures.append((target.depth, split))

    def _nested(self, stmt: ir.If | ir.Labelled, state: _State, depth: int) -> _State | None:
        changed = list(walk.assigned([stmt]))
        departures = len(self._departures)
        if isinstance(stmt, ir.If):
            arrivals, split = self._branches(stmt, state, depth)
        else:
            arrivals = self._labelled(stmt, state, depth, changed)
            split = self.result.split.get(stmt.label)
        if not arrivals:
            return None
        after = _merge(arrivals, changed, stmt.pos)
        for var in changed:
            if split and isinstance(after.shapes.get(var), int) and after.late[var] >= depth:
                why = f"`{var.name}` is assigned by only some threads, because of this"
                after.shapes[var] = Varying(split.condition, why)
        self._note_departures(after, departures)
        after.apart = {d: cause for d, cause in after.apart.items() if d < depth}
        if not isinstance(stmt, ir.If):
            self.result.after[stmt.label] = dict(after.shapes)
        return after

    def _note_departures(self, state: _State, since: int) -> None:
        for depth, split in self._departures[since:]:
            state.apart.setdefault(depth, split)

    def _branches(
        self, stmt: ir.If, state: _State, depth: int
    ) -> tuple[list[_State], Split | None]:
        split = None
        if difference := self._difference([stmt.condition], state, stmt.pos):
            split = state.apart[depth] = Split(stmt.pos, difference)
        ends = [self.body(body, state.copy(), depth) for body in walk.bodies(stmt)]
        arrivals = [end for end in ends if end is not None]
        return arrivals, split if len(arrivals) > 1 else None

    def _labelled(
        self, stmt: ir.Labelled, state: _State, depth: int, changed: list[ir.Var]
    ) -> list[_State]:
        target = self._open[stmt.label] = _Open(depth)
        if isinstance(stmt, ir.Block):
            self.result.entry[stmt.label] = dict(state.shapes)
            end = self.body(stmt.body, state, depth)
            return target.arrivals if end is None else [*target.arrivals, end]
        entry = state
        # Inside another loop, start from where the last visit ended, which keeps nests polynomial.
        earlier = self._heads.get(stmt.label)
        head = _merge([entry, earlier] if earlier else [entry], changed, stmt.pos)
        while True:
            target.arrivals.clear()
            end = self._iteration(stmt, entry, head.copy(), depth)
            merged = _merge([head, end] if end else [head], changed, stmt.pos)
            if _settled(head, merged, changed):
                self._heads[stmt.label] = head
                self.result.entry[stmt.label] = head.shapes
                return target.arrivals
            head = merged

    def _iteration(
        self, loop: ir.Loop | ir.For, entry: _State, state: _State, depth: int
    ) -> _State | None:
        if isinstance(loop, ir.For):
            if difference := self._difference(walk.operands(loop), entry, loop.pos):
                split = state.apart[depth] = Split(loop.pos, difference)
                self.result.split.setdefault(loop.label, split)
            self._exit(loop.label, state.copy(), None)
            shape = self._difference([loop.step], entry, loop.pos) or self.shape(loop.start, entry)
            self._assign(loop.counter, shape, state)
        return self.body(loop.body, state, depth)
