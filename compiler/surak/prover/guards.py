"""Bounds and faults: whether a thread can fail a check."""

from collections.abc import Iterator

from surak.interp.replay import property_of
from surak.ir import nodes as ir
from surak.prover.judge import Danger, Judge
from surak.prover.outcome import Property
from surak.prover.trace.events import Guard


def dangers(judge: Judge, steps: int) -> Iterator[Danger]:
    """The checks that may fail. Each may assume the earlier ones, which stay unless proved.

    Each property has its own steps, so that a hard overflow does not starve a plain index.
    """
    left: dict[Property, int] = {"bounds": steps, "faults": steps}
    doubted: set[tuple[ir.Stmt, int]] = set()
    for guard in judge.trace.events:
        if not isinstance(guard, Guard) or (guard.stmt, guard.axis) in doubted:
            continue
        kind = property_of(guard.stmt)
        danger = Danger(kind, (guard.stmt,), guard.path, ~guard.holds, [(guard, None)], guard.axis)
        judge.solver.steps_left = left[kind]
        is_cleared, left[kind] = judge.clears(danger), judge.solver.steps_left
        if is_cleared:
            judge.knowledge.proved.add(guard)
        else:
            doubted.add((guard.stmt, guard.axis))
            yield danger
    judge.solver.steps_left = left["bounds"]
