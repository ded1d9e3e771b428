"""For a compiler that runs a block as loops over its threads, from one barrier to the next.

PoCL copies the code after a barrier for each way of getting there. That takes exponential time,
and where the copies part at a thread's own branch, it sends the whole block the first thread's way.

So a kernel with a barrier in a branch or a loop becomes one loop with one barrier. Its code is cut
into numbered *steps*, in source order. In each *round* a thread takes steps until it comes to a
barrier, the end of a loop that holds one, or the kernel's end. Convergence means that the whole
block comes to the same one.
"""

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import const, op
from surak.ir.types import I32
from surak.position import Pos


def in_rounds(body: ir.Body, pos: Pos) -> ir.Body:
    if not any(walk.bodies(stmt) and _has_barrier(stmt) for stmt in body):
        return body
    return _Steps(pos).rounds(body)


def _has_barrier(stmt: ir.Stmt) -> bool:
    return bool(walk.find([stmt], ir.Barrier))


class _Step:
    def __init__(self, number: int) -> None:
        self.number, self.label = const(number, I32), ir.Label("step")
        self.body: list[ir.Stmt] = []


class _Steps:
    def __init__(self, pos: Pos) -> None:
        self._pos, self._next, self._round = pos, ir.Var("step", I32, pos), ir.Label("round")
        self._count = 0
        self._steps = [self._new()]
        self._after: dict[ir.Label, _Step] = {}

    def rounds(self, body: ir.Body) -> ir.Body:
        pos, rounds, end = self._pos, ir.Label("rounds"), self._new()
        self._cut(body)
        self._put(self._go(end))
        steps = tuple(
            ir.If(self._is_next(step), (ir.Block(step.label, tuple(step.body), pos),), (), pos)
            for step in self._steps
        )
        leave = ir.If(self._is_next(end), (ir.Exit(rounds, pos),), (), pos)
        loop = ir.Loop(rounds, (ir.Block(self._round, steps, pos), ir.Barrier(pos), leave), pos)
        return ir.Assign(self._next, self._steps[0].number, pos), loop

    def _cut(self, body: ir.Body) -> None:
        for stmt in body:
            if not _has_barrier(stmt):
                self._put(*walk.map_body((stmt,), self._redirected))
            elif isinstance(stmt, ir.If):
                self._branch(stmt)
            elif isinstance(stmt, ir.Block | ir.Loop):
                self._labelled(stmt)
            else:
                after = self._new()
                self._put(self._go(after), ir.Exit(self._round, self._pos))
                self._steps.append(after)

    def _branch(self, stmt: ir.If) -> None:
        then, otherwise, after = self._new(), self._new(), self._new()
        self._put(ir.If(stmt.condition, (self._go(then),), (self._go(otherwise),), stmt.pos))
        for step, arm in ((then, stmt.then), (otherwise, stmt.otherwise)):
            self._steps.append(step)
            self._cut(arm)
            self._put(self._go(after))
        self._steps.append(after)

    def _labelled(self, stmt: ir.Block | ir.Loop) -> None:
        """A loop's head has been passed in this round, so going back to it waits for the next."""
        then = after = self._after[stmt.label] = self._new()
        if isinstance(stmt, ir.Loop):
            then = self._new()
            self._put(self._go(then))
            self._steps.append(then)
        self._cut(stmt.body)
        self._put(self._go(then))
        self._steps.append(after)

    def _redirected(self, stmt: ir.Stmt) -> ir.Body:
        if isinstance(stmt, ir.Exit) and stmt.label in self._after:
            return self._go(self._after[stmt.label]), ir.Exit(self._steps[-1].label, stmt.pos)
        return (stmt,)

    def _put(self, *stmts: ir.Stmt) -> None:
        body = self._steps[-1].body
        if walk.falls_through(tuple(body[-1:])):
            body += stmts

    def _new(self) -> _Step:
        self._count += 1
        return _Step(self._count)

    def _go(self, step: _Step) -> ir.Stmt:
        return ir.Assign(self._next, step.number, self._pos)

    def _is_next(self, step: _Step) -> ir.Expr:
        return op("eq", self._next, step.number)
