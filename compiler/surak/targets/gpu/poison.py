"""Failed checks, on hardware where a thread that just stopped would strand the rest of its block.

A thread that fails a check is *poisoned*. It skips everything until the next statement that
*matters* to its group: one that decides whether the group meets a barrier or a subgroup operation.
Convergence means that the whole group gets there, so the group votes, and leaves together if any
of it is poisoned. No poisoned thread ever decides a branch. A kernel with no checks is unchanged.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace

from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.ir.types import BOOL
from surak.position import Pos
from surak.targets.gpu.logs import FaultLog, most_words

_Protect = Callable[[ir.Body, bool], ir.Body]
"""Rewrites statements, given whether a thread may be poisoned as it comes to them."""


def lower_checks(body: ir.Body, log: FaultLog, pos: Pos) -> ir.Body:
    if not log.messages:
        return body
    poisoned = ir.Var("poisoned", BOOL, pos)

    def by_thread(run: ir.Body, doubt: bool) -> ir.Body:
        return _skippable(run, doubt, poisoned, log)

    subgroup_vote = ir.Subgroup(poisoned, "any", (poisoned,), pos)
    by_subgroup = _by_group(mattering(body, (ir.Barrier, ir.Subgroup)), subgroup_vote, by_thread)
    block_vote = ir.Barrier(pos, poisoned, (poisoned,))
    by_block = _by_group(mattering(body, (ir.Barrier,)), block_vote, by_subgroup)
    return (ir.Assign(poisoned, build.FALSE, pos), *by_block(body, False))


def _skippable(run: ir.Body, doubt: bool, poisoned: ir.Var, log: FaultLog) -> ir.Body:
    """Statements in which threads need not keep together."""
    checks, pos = walk.find(run, ir.Check), run[0].pos
    done, failed = ir.Label("done"), ir.Label("failed")
    words = most_words(check.message for check in checks)

    def lower(stmt: ir.Stmt) -> ir.Body:
        if not isinstance(stmt, ir.Check):
            return (stmt,)
        fail = (*log.note(stmt, words), ir.Exit(failed, stmt.pos))
        return (ir.If(build.negate(stmt.condition), fail, (), stmt.pos),)

    if checks:
        passed = (ir.Exit(done, pos),) if walk.falls_through(run) else ()
        attempt = ir.Block(failed, walk.map_body(run, lower) + passed, pos)
        run = (attempt, *log.report(checks), ir.Assign(poisoned, build.TRUE, pos))
    if doubt:
        run = (ir.If(poisoned, (ir.Exit(done, pos),), (), pos), *run)
    return (ir.Block(done, run, pos),) if checks or doubt else run


def _by_group(matters: set[ir.Stmt], vote: ir.Barrier | ir.Subgroup, inner: _Protect) -> _Protect:
    def protect(body: ir.Body, doubt: bool) -> ir.Body:
        if matters.isdisjoint(body):
            return inner(body, doubt)
        group = _Group(matters, vote, inner)
        return (ir.Block(group.leave, group.body(body, doubt)[0], vote.pos),)

    return protect


class _Group:
    """Walks the statements that matter. `doubt` is whether a poisoned thread may be among them."""

    def __init__(
        self, matters: set[ir.Stmt], vote: ir.Barrier | ir.Subgroup, inner: _Protect
    ) -> None:
        self.leave = ir.Label("abandoned")
        self._matters, self._vote, self._inner = matters, vote, inner
        self._doubted: set[ir.Label] = set()  # where a poisoned thread may arrive

    def body(self, body: ir.Body, doubt: bool) -> tuple[ir.Body, bool]:
        out: list[ir.Stmt] = []
        for matters, stmts in itertools.groupby(body, self._matters.__contains__):
            for part in [(stmt,) for stmt in stmts] if matters else [tuple(stmts)]:
                new, doubt = self._together(part[0], doubt) if matters else self._run(part, doubt)
                out += new
        return tuple(out), doubt

    def _run(self, run: ir.Body, doubt: bool) -> tuple[ir.Body, bool]:
        new = self._inner(run, doubt)
        if not doubt and not walk.find(run, ir.Check):
            return new, False
        labels = walk.escapes(run)
        self._doubted.update(labels)
        if walk.falls_through(run):
            return new, True
        # Nothing that matters lies on the way to any of these labels, so one is as good as another.
        return (*new, ir.Exit(labels[0] if labels else self.leave, run[-1].pos)), False

    def _together(self, stmt: ir.Stmt, doubt: bool) -> tuple[ir.Body, bool]:
        if isinstance(stmt, ir.Exit):
            self._doubted.update([stmt.label] * doubt)
            return (stmt,), False
        if isinstance(stmt, ir.Block):
            body, doubt = self.body(stmt.body, doubt)
            return (replace(stmt, body=body),), doubt or stmt.label in self._doubted
        votes = self._votes(stmt.pos, doubt)
        if isinstance(stmt, ir.If):
            (then, one), (otherwise, other) = (self.body(arm, False) for arm in walk.bodies(stmt))
            return (*votes, replace(stmt, then=then, otherwise=otherwise)), one or other
        if isinstance(stmt, ir.Loop):
            body, doubt = self.body(stmt.body, False)
            loop = replace(stmt, body=body + self._votes(stmt.pos, doubt))
            return (*votes, loop), stmt.label in self._doubted
        return votes if votes and isinstance(stmt, ir.Barrier) else (*votes, stmt), False

    def _votes(self, pos: Pos, doubt: bool) -> ir.Body:
        leave = ir.If(self._vote.args[0], (ir.Exit(self.leave, pos),), (), pos)
        return (replace(self._vote, pos=pos), leave) if doubt else ()


def mattering(body: ir.Body, syncs: tuple[type, ...]) -> set[ir.Stmt]:
    """The syncs, the exits that would skip something that matters, and whatever holds either."""
    found: set[ir.Stmt] = set()
    depths: dict[ir.Label, int] = {}

    def any_matters(body: ir.Body, depth: int, skipping: int) -> bool:
        """An exit skips something if its label is no deeper than `skipping`."""
        for stmt in reversed(body):
            if matters(stmt, depth, skipping):
                found.add(stmt)
                skipping = depth
        return not found.isdisjoint(body)

    def matters(stmt: ir.Stmt, depth: int, skipping: int) -> bool:
        if isinstance(stmt, ir.Exit):
            return depths[stmt.label] <= skipping
        if isinstance(stmt, ir.If):
            return any_matters(stmt.then, depth, skipping) | any_matters(
                stmt.otherwise, depth, skipping
            )
        if not isinstance(stmt, ir.Labelled):
            return isinstance(stmt, syncs)
        depths[stmt.label] = depth = depth + 1
        if not isinstance(stmt, ir.Loop) or not walk.falls_through(stmt.body):
            return any_matters(stmt.body, depth, skipping)
        # Any way out of a loop that matters skips its later iterations.
        is_known = stmt in found or any_matters(stmt.body, depth, skipping)
        return is_known and any_matters(stmt.body, depth, depth)

    any_matters(body, 0, 0)
    return found
