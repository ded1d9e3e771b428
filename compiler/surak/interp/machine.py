"""Running statements for a batch of threads.

A statement is run for the set of threads that reach it, its *lanes*. Threads that part at a branch
are run one set after the other, and go on together from where their paths meet.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from surak import limits
from surak.errors import KernelFault, LaunchError, Refusal
from surak.interp import subgroups
from surak.interp.arithmetic import CONVERSIONS, OPERATIONS, Data
from surak.interp.memory import Index, Memory
from surak.interp.races import MAX_THREADS, Clock
from surak.interp.threads import Batch, Indices
from surak.ir import messages, walk
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.position import calling_line

_BATCH_THREADS = 1 << 16
_BATCH_ELEMENTS = 1 << 22  # of shared and local memory
_NOBODY: Indices = np.empty(0, np.int64)


def run(kernel: ir.Kernel, geometry: Geometry, args: Sequence[Any], subgroup_size: int) -> float:
    """Run a launch whose arguments have been checked. The first fault or race is raised.

    Gives the most that float atomics added to one element, in magnitude: a scale for rounding.
    """
    check_size(geometry)
    machine = Machine(kernel, args)
    block_size = math.prod(geometry.block or (1,))
    blocks, step = geometry.threads // block_size, blocks_per_batch(kernel, block_size)
    for first in range(0, blocks, step):
        machine.run(kernel.body, Batch(geometry, first, min(step, blocks - first), subgroup_size))
    return machine.most_summed


def check_size(geometry: Geometry) -> None:
    if geometry.threads > MAX_THREADS:
        raise Refusal(
            f"the interpreter runs at most {MAX_THREADS} threads in a launch",
            calling_line(),
            "Check a smaller launch.",
            feature="threads in a launch",
            kind="policy",
            source="the interpreter's own limit",
        )


def check_preconditions(kernel: ir.Kernel, geometry: Geometry, args: Sequence[Any]) -> None:
    if not kernel.requires:
        return
    try:
        _OnHost(kernel, args).run(kernel.requires, Batch(geometry, 0, 1, 1), np.zeros(1, np.int64))
    except KernelFault as fault:
        marks = [
            (fault.marks[0][0], "this precondition"),
            (calling_line(), "fails for this launch"),
        ]
        raise LaunchError(fault.cause, marks, fault.remedy) from None


def evaluate(
    kernel: ir.Kernel, geometry: Geometry, args: Sequence[Any], exprs: Sequence[ir.Expr]
) -> list[Any]:
    """Expressions of a launch's scalars, shapes and sizes, as NumPy scalars."""
    machine, lanes = _OnHost(kernel, args), np.zeros(1, np.int64)
    machine.run((), Batch(geometry, 0, 1, 1), lanes)
    with np.errstate(all="ignore"):
        return [expr.type.dtype.type(machine._value(expr, lanes)) for expr in exprs]


def blocks_per_batch(kernel: ir.Kernel, block_size: int) -> int:
    arrays = [declaration.array for declaration in walk.find(kernel.body, ir.Declare)]
    elements = sum(
        math.prod(ir.fixed_shape(array) or (limits.SHARED_BYTES,))
        * (block_size if array.space == "local" else 1)
        for array in arrays
    )
    return max(1, min(_BATCH_THREADS // block_size, _BATCH_ELEMENTS // max(1, elements)))


def _union(parts: list[Indices]) -> Indices:
    parts = [part for part in parts if len(part)]
    if len(parts) < 2:
        return parts[0] if parts else _NOBODY
    return np.sort(np.concatenate(parts), kind="stable")


class Machine:
    finds_races = finds_unwritten = True

    def __init__(self, kernel: ir.Kernel, args: Sequence[Any]) -> None:
        self._name = kernel.name
        self._clock = Clock()
        self.most_summed = 0.0
        pairs = list(zip(kernel.params, args, strict=True))
        self._scalars = {p: a for p, a in pairs if isinstance(p, ir.Var)}
        self._shapes = {p: a.shape for p, a in pairs if isinstance(p, ir.Array)}
        self._arguments = self._watch(kernel, {p: a for p, a in pairs if isinstance(p, ir.Array)})

    def _watch(self, kernel: ir.Kernel, arrays: dict[ir.Array, Any]) -> dict[ir.Array, Memory]:
        """One Memory for each distinct view, so that an array passed twice has one history."""
        stores = (s for s in walk.statements(kernel.body) if isinstance(s, ir.Store | ir.Atomic))
        written = {store.array for store in stores}
        names: dict[object, list[ir.Array]] = {}
        for array, data in arrays.items():
            strides = tuple(s for s, n in zip(data.strides, data.shape, strict=True) if n > 1)
            view = data.__array_interface__["data"][0], data.shape, strides, data.dtype
            names.setdefault(view, []).append(array)
        memories = {}
        for aliases in names.values():
            writer = next((array for array in aliases if array in written), None)
            data, may_race = arrays[writer or aliases[0]], self.finds_races and writer is not None
            memory = Memory(
                self._name, aliases[0].type, data, self._clock, may_race=may_race, fresh=False
            )
            memories.update(dict.fromkeys(aliases, memory))
        return memories

    def run(self, body: ir.Body, batch: Batch, lanes: Indices | None = None) -> None:
        self._batch = batch
        self._alive = np.ones(batch.size, bool)
        self._values: dict[ir.Var, Data] = dict(self._scalars)
        self._memories = dict(self._arguments)
        self._waiting: dict[ir.Label, list[Indices]] = {}
        self._clock.start(batch)
        with np.errstate(all="ignore"):
            self._body(body, batch.everyone if lanes is None else lanes)
        for memory in self._memories.values():
            if memory.magnitudes is not None:
                self.most_summed = max(self.most_summed, float(memory.magnitudes.max()))

    def _value(self, expr: ir.Expr, lanes: Indices) -> Data:
        match expr:
            case ir.Op():
                args = [self._value(arg, lanes) for arg in expr.args]
                if expr.name in CONVERSIONS:
                    return CONVERSIONS[expr.name](args[0], expr.type)
                return OPERATIONS[expr.name](*args)
            case ir.Const():
                return expr.type.dtype.type(expr.value)
            case ir.Extent():
                return expr.type.dtype.type(self._shapes[expr.array][expr.axis])
        whole = self._values[expr] if isinstance(expr, ir.Var) else self._batch.id_values(expr)
        return whole if whole.ndim == 0 or len(lanes) == len(whole) else whole[lanes]

    def _each(self, expr: ir.Expr, lanes: Indices) -> Any:
        """The value as an array with an item for each lane."""
        value = self._value(expr, lanes)
        return value if value.ndim else np.full(len(lanes), value)

    def _assign(self, var: ir.Var, value: Data, lanes: Indices) -> None:
        whole = self._values.get(var)
        if len(lanes) == self._batch.size or (whole is None and value.ndim == 0):
            self._values[var] = value.copy()
            return
        if whole is None or whole.ndim == 0:
            fill = 0 if whole is None else whole
            whole = self._values[var] = np.full(self._batch.size, fill, var.type.dtype)
        whole[lanes] = value

    def _body(self, body: ir.Body, lanes: Indices) -> Indices:
        """Run a body, and give the lanes that reach its end."""
        for stmt in body:
            if not len(lanes):
                break
            match stmt:
                case ir.Assign():
                    self._assign(stmt.target, self._value(stmt.value, lanes), lanes)
                case ir.If():
                    lanes = self._branch(stmt, lanes)
                case ir.Block() | ir.Loop() | ir.For():
                    lanes = self._labelled(stmt, lanes)
                case ir.Exit():
                    self._waiting[stmt.label].append(lanes)
                    return _NOBODY
                case _:
                    lanes = self._step(stmt, lanes)
        return lanes

    def _step(self, stmt: ir.Stmt, lanes: Indices) -> Indices:
        """Run a statement that has an effect, and give the lanes that go on."""
        self._effect(stmt, lanes)
        return lanes

    def _part(self, holds: Data, lanes: Indices) -> tuple[Indices, Indices]:
        count = np.count_nonzero(holds)
        if count == holds.size:
            return lanes, _NOBODY
        return (lanes[holds], lanes[~holds]) if count else (_NOBODY, lanes)

    def _branch(self, stmt: ir.If, lanes: Indices) -> Indices:
        yes, no = self._part(self._value(stmt.condition, lanes), lanes)
        ends = [self._body(stmt.then, yes), self._body(stmt.otherwise, no)]
        return lanes if len(ends[0]) + len(ends[1]) == len(lanes) else _union(ends)

    def _labelled(self, stmt: ir.Labelled, lanes: Indices) -> Indices:
        arrived = self._waiting[stmt.label] = []
        if isinstance(stmt, ir.Block):
            arrived.append(self._body(stmt.body, lanes))
        elif isinstance(stmt, ir.For):
            self._count(stmt, lanes, arrived)
        else:
            running = lanes
            while len(running):
                running = self._body(stmt.body, running)
        return lanes if sum(map(len, arrived)) == len(lanes) else _union(arrived)

    def _count(self, loop: ir.For, lanes: Indices, arrived: list[Indices]) -> None:
        start, stop, step = (self._value(e, lanes) for e in (loop.start, loop.stop, loop.step))
        trips, stride = ir.Var("trips", loop.counter.type), ir.Var("step", loop.counter.type)
        for var, value in ((loop.counter, start), (stride, step)):
            self._assign(var, value, lanes)
        self._assign(trips, _trip_count(start, stop, step).astype(trips.type.dtype), lanes)
        done = 0
        while len(lanes):
            finished = self._value(trips, lanes) == trips.type.wrap(done)
            leaving, lanes = self._part(finished, lanes)
            arrived.extend([leaving] if len(leaving) else [])
            lanes = self._body(loop.body, lanes)
            done += 1
            if len(lanes):
                advanced = np.add(self._value(loop.counter, lanes), self._value(stride, lanes))
                self._assign(loop.counter, advanced, lanes)
        del self._values[trips], self._values[stride]

    def _effect(self, stmt: ir.Stmt, lanes: Indices) -> None:
        match stmt:
            case ir.Load() | ir.Store() | ir.Atomic():
                self._access(stmt, lanes)
            case ir.Declare():
                self._declare(stmt.array, lanes)
            case ir.Call():
                args = [self._value(arg, lanes) for arg in stmt.args]
                for param, arg in zip(stmt.callee.params, args, strict=True):
                    self._assign(param, arg, lanes)
                self._body(stmt.callee.body, lanes)
                self._assign(stmt.target, self._value(stmt.callee.result, lanes), lanes)
            case ir.Check():
                if not (holds := self._each(stmt.condition, lanes)).all():
                    lane = lanes[[holds.argmin()]]
                    raise self._fault(stmt.message, stmt.values, lane)
            case ir.Print():
                columns = [self._each(value, lanes) for value in stmt.values]
                rows = ([column[k] for column in columns] for k in range(len(lanes)))
                sys.stdout.write("".join(messages.render(stmt.message, row) for row in rows))
            case ir.Barrier():
                self._meet(stmt, "block", lanes)
            case ir.Fence():
                self._clock.fence(lanes, stmt.scope == "device")
            case ir.Subgroup():
                self._meet(stmt, "subgroup", lanes)
                if stmt.target is not None:
                    args = [self._each(arg, lanes) for arg in stmt.args]
                    self._assign(
                        stmt.target, subgroups.apply(stmt.name, self._batch, lanes, args), lanes
                    )

    def _fault(self, message: ir.Message, values: Sequence[ir.Expr], lane: Indices) -> KernelFault:
        thread = self._batch.name(self._batch.first_thread + lane[0])
        return messages.fault(self._name, message, [self._each(v, lane)[0] for v in values], thread)

    def _declare(self, array: ir.Array, lanes: Indices) -> None:
        is_shared = array.space == "shared"
        if array not in self._memories:
            copies = self._batch.blocks if is_shared else self._batch.size
            shape = (
                n if isinstance(n, int) else int(self._value(n, lanes)) for n in array.shape or ()
            )
            data = np.zeros((copies, *shape), array.type.dtype)
            may_race, fresh = is_shared and self.finds_races, self.finds_unwritten
            memory = Memory(
                self._name, array.type, data, self._clock, may_race=may_race, fresh=fresh
            )
            self._memories[array] = memory
        elif not is_shared and (written := self._memories[array].written) is not None:
            written[lanes] = False

    def _index(self, access: ir.Access, lanes: Indices) -> Index:
        array = access.array
        shape = self._memories[array].shape(access)
        index = []
        for axis, (expr, length) in enumerate(zip(access.index, shape, strict=True)):
            # A u64 too large for an i64 turns negative, and so is still out of bounds.
            part = self._each(expr, lanes).astype(np.int64)
            if part.min() < 0 or part.max() >= length:
                lane = lanes[[((part < 0) | (part >= length)).argmax()]]
                values = expr, ir.Const(length, expr.type)
                raise self._fault(messages.bounds_message(access, axis, *values), values, lane)
            index.append(part)
        if array.space == "global":
            return tuple(index)
        return (lanes // self._batch.block_size if array.space == "shared" else lanes, *index)

    def _access(self, access: ir.Access, lanes: Indices) -> None:
        memory, index = self._memories[access.array], self._index(access, lanes)
        if isinstance(access, ir.Load):
            self._assign(access.target, memory.load(access, index, lanes), lanes)
        elif isinstance(access, ir.Store):
            memory.store(access, index, lanes, self._each(access.value, lanes))
        else:
            found = memory.update(access, index, lanes, [self._each(a, lanes) for a in access.args])
            if access.target is not None:
                self._assign(access.target, found, lanes)

    def _meet(self, stmt: ir.Barrier | ir.Subgroup, level: str, lanes: Indices) -> None:
        """Every block or subgroup that is here must be here whole."""
        batch = self._batch
        group_of = batch.block_of if level == "block" else batch.subgroup_of
        groups = group_of(batch.everyone)
        present = np.zeros(groups[-1] + 1, bool)
        present[groups[lanes]] = True
        if len(expected := batch.everyone[present[groups] & self._alive]) != len(lanes):
            absent = batch.name(batch.first_thread + np.setdiff1d(expected, lanes)[0])
            what = "barrier" if level == "block" else "subgroup operation"
            raise KernelFault(
                f"a {what} in {self._name} diverges",
                [(stmt.pos, f"{absent} does not reach it with the rest of its {level}")],
                f"Move it to where every thread of the {level} passes.",
            )
        if isinstance(stmt, ir.Barrier) or stmt.name == "barrier":
            self._clock.barrier(level, np.flatnonzero(present))


def _trip_count(start: Data, stop: Data, step: Data) -> Data:
    """The length of a range, in unsigned arithmetic, where no distance overflows."""
    up = step > 0
    start_, stop_, step_ = (np.asarray(v).astype(np.uint64) for v in (start, stop, step))
    distance = np.where(up, stop_ - start_, start_ - stop_)
    trips = (distance - np.uint64(1)) // np.where(up, step_, -step_) + np.uint64(1)
    return np.where(np.where(up, start < stop, start > stop), trips, np.uint64(0))


class _OnHost(Machine):
    """For what a launch's sizes settle. Its arrays may be elsewhere, and need only a `shape`."""

    def _watch(self, kernel: ir.Kernel, arrays: dict[ir.Array, Any]) -> dict[ir.Array, Memory]:
        return {}
