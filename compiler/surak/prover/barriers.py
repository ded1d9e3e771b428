"""Convergence where the analysis cannot show it: the solver finds the branches that threads share.

Those are marked, and the analysis is asked again. So a target needs no other notion of convergence.
"""

from dataclasses import dataclass, field, replace

from surak.analysis import convergence
from surak.ir import nodes as ir
from surak.ir import walk
from surak.passes.agreement import with_agreement
from surak.prover.judge import Danger, Judge
from surak.prover.logic.terms import TRUE, equal
from surak.prover.trace.events import Fork, counters


@dataclass
class Agreement:
    """`agreed` is for blocks. There are `dangers` just when convergence is not proved."""

    agreed: set[ir.Stmt] = field(default_factory=set)
    unreached: set[ir.Stmt] = field(default_factory=set)
    dangers: list[Danger] = field(default_factory=list)


def settle(kernel: ir.Kernel, judge: Judge) -> Agreement:
    result, grid = Agreement(), judge.trace.grid
    forks: dict[ir.Stmt, list[Fork]] = {}
    for event in judge.trace.events:
        if isinstance(event, Fork):
            forks.setdefault(event.stmt, []).append(event)
    for kind in convergence.SYNCS:
        agreed = result.agreed if kind is ir.Barrier else set(result.agreed)
        parting: dict[ir.Stmt, Danger] | None = None
        while True:
            marked = with_agreement(kernel, agreed, result.unreached)
            if (found := convergence.divergence(marked, kind, grid.shape, grid.aliases)) is None:
                break
            sync, split = found
            if parting is None:
                parting = _parting(kernel, kind, forks, judge)
                agreed.update(stmt for stmt in _branches(kernel, kind) if stmt not in parting)
                continue
            reaching = (_reaches(fork) for fork in forks.get(sync, ()))
            if (danger := next((d for d in reaching if not judge.clears(d)), None)) is not None:
                blamed = sorted(parting.values(), key=lambda d: d.stmts[0].pos != split.condition)
                result.dangers = [_at(sync, one) for one in blamed] or [danger]
                return result
            result.unreached.add(sync)
    return result


def _branches(kernel: ir.Kernel, kind: type[ir.Sync]) -> list[ir.Stmt]:
    """Those that can keep a thread from such a statement."""
    forks = (stmt for stmt in walk.statements(kernel.body) if isinstance(stmt, ir.If | ir.For))
    return [stmt for stmt in forks if walk.find([stmt], kind) or walk.escapes([stmt])]


def _parting(
    kernel: ir.Kernel, kind: type[ir.Sync], forks: dict[ir.Stmt, list[Fork]], judge: Judge
) -> dict[ir.Stmt, Danger]:
    """The branches at which two threads of a group, in the same iterations, may part."""
    grid, found = judge.trace.grid, {}
    for stmt in _branches(kernel, kind):
        for fork in forks.get(stmt, ()):
            other = judge.trace.twin(shared=(*grid.block, *counters(fork.nest)))
            together = TRUE if kind is ir.Barrier else equal(grid.subgroup, other(grid.subgroup))
            reached = together & fork.path & other(fork.path)
            parts = fork.holds & ~other(fork.holds)
            danger = Danger("barriers", (stmt,), reached, parts, [(fork, None), (fork, other)])
            if not judge.clears(danger):
                found[stmt] = danger
                break
    return found


def _reaches(fork: Fork) -> Danger:
    return Danger("barriers", (fork.stmt,), TRUE, fork.path, [(fork, None)])


def _at(sync: ir.Stmt, danger: Danger) -> Danger:
    return replace(danger, stmts=(sync, *danger.stmts))
