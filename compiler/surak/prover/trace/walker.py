"""Following one thread through statements, and noting what it does."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from surak.analysis import accesses
from surak.analysis.steering import steering_variables
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import BOOL, Type
from surak.prover.launches import bounds
from surak.prover.logic.evident import Evident
from surak.prover.logic.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    any_of,
    apply,
    between,
    constant,
    ite,
    number,
)
from surak.prover.trace import arithmetic, floats, loops, since
from surak.prover.trace.arithmetic import typed
from surak.prover.trace.events import (
    Event,
    Fact,
    Fork,
    Guard,
    Memory,
    Nest,
    Since,
    State,
    Touch,
    counters,
)
from surak.prover.trace.grid import Grid

_DEEPEST_VALUE = 48
_WIDEST_SUM = 48
_LONGEST_PATH = 128  # conditions met in one body
_FIRST_KEPT, _LAST_KEPT = 48, 16
_MOST_STEPS = 40_000
_CONDITIONS_A_STEP = 12  # a long path makes each statement dearer


class TooLarge(Exception):
    """The kernel is past what the prover follows."""


@dataclass(frozen=True)
class Trust:
    """What a trace may take for granted. The caller sees to it that each is proved."""

    subgroups_converge: bool = False
    no_races: bool = False  # so threads of a block that make one load of one element agree


@dataclass
class Record:
    events: list[Event] = field(default_factory=list)
    exits: list[tuple[ir.Label, State]] = field(default_factory=list)


def _bytes_touched(access: ir.Access) -> tuple[int, int]:
    """The span of an element that an access stays within."""
    offset, axes = (access.field.offset, access.field.axes) if access.field else (0, ())
    last = offset + sum((length - 1) * stride for length, stride in axes)
    return offset, last + ir.element_type(access).size


class Walker:
    def __init__(self, kernel: ir.Kernel, grid: Grid, trust: Trust, given: Sequence[Term]) -> None:
        self.grid, self.record, self.nest = grid, Record(), Nest()
        self.steps = 0
        self.own = {at.data: at for at in (*grid.block, *grid.thread) if not at.is_constant}
        self.steering = steering_variables(kernel)
        self.unrolls: dict[ir.Stmt, bool] = {}
        self._index_type, self._trust = kernel.index_type, trust
        self._given = (*grid.ranges, *given)
        self._written: dict[ir.Array, set[tuple[int, int]]] = {}
        for access in accesses.accesses(kernel.body):
            if not isinstance(access, ir.Load):
                array = grid.aliases.get(access.array, access.array)
                self._written.setdefault(array, set()).add(_bytes_touched(access))
        self._memories: dict[ir.Array, Memory] = {}
        self._routines: dict[ir.Function, str] = {}
        self._clock = itertools.count(1)
        self._shapes: dict[ir.Stmt, tuple[list[ir.Var], bool]] = {}
        self._evident: tuple[tuple[Term, ...], Evident] = (), Evident(self._given)
        params = (param for param in kernel.params if isinstance(param, ir.Var))
        values = {param: typed(grid.size(param), param.type) for param in params}
        meets = any(stmt.name == "barrier" for stmt in walk.find(kernel.body, ir.Subgroup))
        self.start = State(values, (), (since.START,) * (1 + meets))

    def tick(self) -> int:
        return next(self._clock)

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > _MOST_STEPS:
            raise TooLarge

    def here(self, state: State) -> tuple[Term, Nest, int]:
        return all_of(state.path), self.nest, self.tick()

    def note(self, event: Event) -> None:
        self.record.events.append(event)

    # Values.

    def unknown(self, word: str, args: Iterable[Term], type_: Type) -> Term:
        return typed(apply(f"{word}:{self.tick()}", args, *bounds(type_)), type_)

    def everything(self) -> list[Term]:
        """What tells this thread, in these iterations, from any other."""
        return [*self.grid.block, *self.grid.thread, *counters(self.nest)]

    def inputs(self, names: Iterable[str]) -> list[Term]:
        """Those of the named symbols that may differ within a launch."""
        return [self.own[name] for name in sorted(names) if name in self.own]

    def value(self, expr: ir.Expr, state: State) -> Term:
        match expr:
            case ir.Var():
                return state.values[expr]
            case ir.Const(value=value, type=type_) if type_.is_float:
                return floats.literal(value, type_)
            case ir.Const():
                return typed(constant(int(expr.value)), expr.type)
            case ir.Id():
                return self.grid.id_(expr)
            case ir.Extent():
                return self.grid.size(expr)
        args, source = [self.value(arg, state) for arg in expr.args], expr.args[0].type
        if expr.name == "select":
            return ite(*args)
        if not (source.is_float or expr.type.is_float):
            return arithmetic.operation(expr.name, args, source, expr.type, self.shows(state))
        if floats.is_repeatable(expr):
            return floats.operation(expr, args, state.path)
        return self.unknown("float", self.everything(), expr.type)

    def shows(self, state: State) -> arithmetic.Shows:
        def shows(goal: Term) -> bool:
            if goal is not TRUE and self._evident[0] is not state.path:
                self._evident = state.path, Evident((*self._given, *state.path))
            return self._evident[1].shows(goal)

        return shows

    def assign(self, var: ir.Var, value: Term, state: State) -> None:
        sums = (term for term in (value, *value.args) if term.kind == "sum")
        if value.depth > _DEEPEST_VALUE or any(len(term.args) > _WIDEST_SUM for term in sums):
            value = self._opaque(value, var.type)
        state.values[var] = value

    def _opaque(self, value: Term, type_: Type) -> Term:
        """A value that has grown too large to reason about keeps only its bounds and its inputs."""
        name = f"deep:{self.tick()}"
        return typed(apply(name, self.inputs(value.names), value.low, value.high), type_)

    def _shortened(self, path: tuple[Term, ...], start: int) -> tuple[Term, ...]:
        """The same condition, with one name for the middle of a long run of early exits.

        What comes before `start` must stay, since `join` finds a way's own part by its length.
        """
        first, last = start + _FIRST_KEPT, len(path) - _LAST_KEPT
        return *path[:first], self._opaque(all_of(path[first:last]), BOOL), *path[last:]

    # Statements.

    def body(self, body: ir.Body, state: State | None) -> State | None:
        """The state at the end, if that is reached. The given state is used up."""
        start = len(state.path) if state else 0
        for stmt in body:
            if state is None:
                break
            if len(state.path) - start > _LONGEST_PATH:
                state.path = self._shortened(state.path, start)
            self.spend(1 + len(state.path) // _CONDITIONS_A_STEP)
            state = self._stmt(stmt, state)
        return state

    def _stmt(self, stmt: ir.Stmt, state: State) -> State | None:
        match stmt:
            case ir.If():
                return self._branch(stmt, state)
            case ir.Block():
                first = len(self.record.exits)
                end = self.body(stmt.body, state.given())
                return self.join(stmt, state, [*self.arrivals(stmt.label, first), end])
            case ir.Loop() | ir.For():
                return loops.follow(self, stmt, state)
            case ir.Exit():
                self.record.exits.append((stmt.label, state))
                return None
            case ir.Assign():
                self.assign(stmt.target, self.value(stmt.value, state), state)
            case ir.Check():
                self._guard(stmt, 0, self.value(stmt.condition, state), state)
            case ir.Load() | ir.Store() | ir.Atomic():
                self._access(stmt, state)
            case ir.Call():
                self._call(stmt, state)
            case ir.Declare(array=array) if array.space == "local":
                self._memories[array] = Memory(array, self.tick(), self.nest)
            case ir.Barrier() | ir.Subgroup():
                self._meet(stmt, state)
        return state

    def _branch(self, stmt: ir.If, state: State) -> State | None:
        test = self.value(stmt.condition, state)
        if test.is_constant:
            return self.body(stmt.then if test is TRUE else stmt.otherwise, state)
        self.note(Fork(*self.here(state), test, stmt))
        sides = (stmt.then, test), (stmt.otherwise, ~test)
        return self.join(stmt, state, [self.body(body, state.given(c)) for body, c in sides])

    def arrivals(self, label: ir.Label, first: int) -> list[State]:
        """Take the exits to a label, which are all at or after `first`."""
        exits = self.record.exits[first:]
        self.record.exits[first:] = [exit_ for exit_ in exits if exit_[0] is not label]
        return [state for target, state in exits if target is label]

    def assigned(self, stmt: ir.Stmt) -> list[ir.Var]:
        if stmt not in self._shapes:
            self._shapes[stmt] = list(walk.assigned([stmt])), bool(walk.escapes([stmt]))
        return self._shapes[stmt][0]

    def join(self, stmt: ir.Stmt, entry: State, ends: Sequence[State | None]) -> State | None:
        """The state after a statement, from those of the paths that reach its end."""
        ways = [(all_of(end.path[len(entry.path) :]), end) for end in ends if end is not None]
        ways = [way for way in ways if way[0] is not FALSE]
        if not ways:
            return None
        met = entry.given()
        for var in self.assigned(stmt):
            if any(var not in end.values for _, end in ways):
                met.values.pop(var, None)
                continue
            value = ways[-1][1].values[var]
            for taken, end in reversed(ways[:-1]):
                value = ite(taken, end.values[var], value)
            self.assign(var, value, met)
        if self._shapes[stmt][1]:  # some threads may have left for elsewhere
            met.path += (any_of(taken for taken, _ in ways),)
        levels = range(len(entry.since))
        met.since = tuple(since.either([(c, end.since[k]) for c, end in ways]) for k in levels)
        return met

    def _guard(self, stmt: ir.Check | ir.Access, axis: int, holds: Term, state: State) -> None:
        if not self.shows(state)(holds):
            self.note(guard := Guard(*self.here(state), holds, stmt, axis))
            self.note(Fact(*self.here(state), holds, frozenset(), guard))

    def _access(self, stmt: ir.Access, state: State) -> None:
        array = self.grid.aliases.get(stmt.array, stmt.array)
        index = tuple(self.value(part, state) for part in stmt.index)
        lengths = [
            self.value(ir.length(array, k, self._index_type), state) for k in range(array.rank)
        ]
        lengths += [constant(length) for length, _ in (stmt.field.axes if stmt.field else ())]
        inside = [between(0, at, length - 1) for at, length in zip(index, lengths, strict=True)]
        for axis, holds in enumerate(inside):
            self._guard(stmt, axis, holds, state)
        if self._may_change(stmt, array):
            stored = number(self.value(stmt.value, state)) if isinstance(stmt, ir.Store) else None
            memory = self._memories.get(array) or Memory(array)
            self.note(
                Touch(*self.here(state), stmt, memory, index, all_of(inside), stored, state.since)
            )
        if (target := walk.target(stmt)) is not None:
            self.assign(target, self._loaded(stmt, array, index), state)

    def _may_change(self, access: ir.Access, array: ir.Array) -> bool:
        start, end = _bytes_touched(access)
        written = self._written.get(array, ())
        if array.space != "global" or (start, end) in written:
            return True
        return any(a < end and start < b for a, b in written)

    def _loaded(self, stmt: ir.Access, array: ir.Array, index: tuple[Term, ...]) -> Term:
        """The index comes last among the operands, where a counterexample looks for it."""
        type_ = ir.element_type(stmt)
        if not self._may_change(stmt, array):
            name = self.grid.contents(array, stmt.field, None)
            return typed(apply(name, index, *bounds(type_)), type_)
        is_agreed = self._trust.no_races and isinstance(stmt, ir.Load) and array.space != "local"
        who = [*self.grid.block, *counters(self.nest)] if is_agreed else self.everything()
        name = self.grid.contents(array, stmt.field, self.tick())
        return typed(apply(name, (*who, *index), *bounds(type_)), type_)

    def _call(self, stmt: ir.Call, state: State) -> None:
        """Nothing is taken from a body, since native code may run in its place."""
        type_ = stmt.callee.result.type
        if stmt.callee.native:
            self.assign(stmt.target, self.unknown("native", self.everything(), type_), state)
        else:
            args = [number(self.value(arg, state)) for arg in stmt.args]
            name = self._routines.setdefault(stmt.callee, f"float:{self.tick()}")
            result = apply(name, args, *bounds(type_))
            self.assign(stmt.target, typed(result, type_), state)

    def _meet(self, stmt: ir.Barrier | ir.Subgroup, state: State) -> None:
        self.note(Fork(*self.here(state), TRUE, stmt))
        passed: Since = {(self.tick(), counters(self.nest)): TRUE}
        if isinstance(stmt, ir.Barrier):
            state.since = (passed,) * len(state.since)
        elif stmt.name == "barrier":
            state.since = state.since[0], passed
        elif stmt.target is not None:
            is_agreed = self._trust.subgroups_converge and not stmt.name.startswith("shuffle")
            group = [*self.grid.block, self.grid.subgroup, *counters(self.nest)]
            who = group if is_agreed else self.everything()
            self.assign(stmt.target, self.unknown("subgroup", who, stmt.target.type), state)
