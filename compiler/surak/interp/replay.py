"""Running some blocks of a launch on a budget, to see one kind of thing go wrong.

Blocks may run in any order, so whatever some of them do by themselves, the launch can do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from surak.errors import KernelFault
from surak.interp.machine import Machine, blocks_per_batch
from surak.interp.races import MAX_THREADS
from surak.interp.threads import Batch, Indices
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.geometry import Geometry

Sought = Literal["bounds", "races", "barriers", "init", "faults"]

_LANES_A_STEP = 2048


@dataclass
class Budget:
    """Counts statements, and not seconds, so that a replay ends alike each time."""

    steps: int


@dataclass(frozen=True)
class Sighting:
    """A race has two statements, the later first, each with its loops' variables as text."""

    fault: KernelFault
    stmts: tuple[ir.Stmt, ...]
    loop_values: tuple[str, ...] = ()
    same_block: bool = True


class _Stop(Exception):
    """The replay can show nothing more."""


class _Seen(Exception):
    def __init__(self, sighting: Sighting) -> None:
        self.sighting = sighting


def property_of(stmt: ir.Check | ir.Access) -> Sought:
    """What fails when this does."""
    return "faults" if isinstance(stmt, ir.Check) and not stmt.of_index else "bounds"


def replay(
    kernel: ir.Kernel,
    geometry: Geometry,
    args: Sequence[Any],
    subgroup_size: int,
    blocks: Sequence[int] | None,
    sought: Sought,
    budget: Budget,
) -> Sighting | None:
    """Runs the numbered blocks in turn, or with None all of them. The arguments are written to."""
    if sought == "races" and geometry.threads > MAX_THREADS:
        return None
    try:
        return Replayer(kernel, args, sought, budget).seek(geometry, subgroup_size, blocks)
    except MemoryError:
        return None


class Replayer(Machine):
    """A thread that fails a check of another kind is poisoned, and the others go on."""

    def __init__(
        self, kernel: ir.Kernel, args: Sequence[Any], sought: Sought, budget: Budget
    ) -> None:
        self.finds_races, self.finds_unwritten = sought == "races", sought == "init"
        super().__init__(kernel, args)
        self._kernel, self._sought, self._budget = kernel, sought, budget
        self._loop_variables = _loop_variables(kernel.body, ()) if self.finds_races else {}
        self._snapshots: dict[int, tuple[int, dict[str, Any]]] = {}

    def seek(
        self, geometry: Geometry, subgroup_size: int, blocks: Sequence[int] | None
    ) -> Sighting | None:
        size = math.prod(geometry.block or (1,))
        count, step = geometry.threads // size, blocks_per_batch(self._kernel, size)
        runs = [(b, 1) for b in blocks or ()] or [
            (b, min(step, count - b)) for b in range(0, count, step)
        ]
        try:
            for first, length in runs:
                self.run(self._kernel.body, Batch(geometry, first, length, subgroup_size))
        except _Seen as seen:
            return seen.sighting
        except _Stop:
            pass
        return None

    def _body(self, body: ir.Body, lanes: Indices) -> Indices:
        self._budget.steps -= (
            max(len(body), 1) * (1 + len(lanes) // _LANES_A_STEP) * bool(len(lanes))
        )
        if self._budget.steps < 0:
            raise _Stop
        return super()._body(body, lanes)

    def _step(self, stmt: ir.Stmt, lanes: Indices) -> Indices:
        if isinstance(stmt, ir.Check | ir.Access) and property_of(stmt) != self._sought:
            lanes = self._survivors(stmt, lanes)
        if isinstance(stmt, ir.Print) or not len(lanes):
            return lanes
        if isinstance(stmt, ir.Subgroup) and not self._alive.all():
            raise _Stop  # what a poisoned lane contributes is unspecified
        if stmt in self._loop_variables:
            self._take_snapshot(stmt)
        try:
            self._effect(stmt, lanes)
        except KernelFault as fault:
            if isinstance(stmt, ir.Barrier | ir.Subgroup) != (self._sought == "barriers"):
                raise _Stop from None
            raise _Seen(self._sighting(stmt, fault)) from None
        return lanes

    def _survivors(self, stmt: ir.Check | ir.Access, lanes: Indices) -> Indices:
        if isinstance(stmt, ir.Check):
            passes = self._each(stmt.condition, lanes)
        else:
            index = (self._each(part, lanes).astype(np.int64) for part in stmt.index)
            pairs = zip(index, self._memories[stmt.array].shape(stmt), strict=True)
            passes = np.logical_and.reduce([(at >= 0) & (at < length) for at, length in pairs])
        if not passes.all() and self._sought == "init":
            raise _Stop  # what a poisoned thread leaves unwritten is no fault of its own
        self._alive[lanes[~passes]] = False
        survivors: Indices = lanes[passes]
        return survivors

    def _take_snapshot(self, access: ir.Stmt) -> None:
        held = (var for var in self._loop_variables[access] if var in self._values)
        values = {var.name: self._values[var].copy() for var in held}
        self._snapshots[len(self._clock.accesses) + 1] = self._batch.first_thread, values

    def _sighting(self, stmt: ir.Stmt, fault: KernelFault) -> Sighting:
        if (clash := self._clock.clash) is None:
            return Sighting(fault, (stmt,))
        stmts = tuple(self._clock.explain(stamp)[0] for stamp in clash)
        return Sighting(fault, stmts, tuple(map(self._then, clash)), self._clock.same_block(*clash))

    def _then(self, stamp: int) -> str:
        time, thread = self._clock.read(stamp)
        first, values = self._snapshots.get(time, (0, {}))
        return ", ".join(
            f"{name} = {value[thread - first] if value.ndim else value}"
            for name, value in values.items()
        )


def _loop_variables(body: ir.Body, outer: tuple[ir.Var, ...]) -> dict[ir.Stmt, tuple[ir.Var, ...]]:
    """For each access, the user's variables that tell the iterations of its loops apart."""
    found: dict[ir.Stmt, tuple[ir.Var, ...]] = {}
    for stmt in body:
        if isinstance(stmt, ir.Access):
            found[stmt] = outer
        for inner in walk.bodies(stmt):
            found.update(_loop_variables(inner, (*outer, *_counters(stmt))))
    return found


def _counters(loop: ir.Stmt) -> list[ir.Var]:
    match loop:
        case ir.For(body=(ir.Assign(target=var), *_)):
            named = [var]
        case ir.Loop(body=(ir.If(condition=condition), *_)):
            changed = walk.assigned(loop.body)
            named = [var for var in dict.fromkeys(walk.variables(condition)) if var in changed]
        case _:
            named = []
    return [var for var in named if var.name.isidentifier() and var.name != "_"]
