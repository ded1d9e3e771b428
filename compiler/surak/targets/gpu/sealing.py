"""For a compiler that runs a block as loops over its threads, from one barrier to the next.

PoCL copies the code after a barrier for each branch by which it meets a way round that barrier.
It then sends the whole block wherever the first thread goes, though the branch was the thread's
own. So statements in which threads may part are *sealed*: they are left only by falling through,
to a barrier. Every branch between seals is then the same for a block.
"""

import itertools
from dataclasses import replace

from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.ir.types import BOOL
from surak.targets.gpu.poison import mattering

_Pending = tuple[ir.Label, ...]
"""The labels that some threads may be on their way to, skipping all until they get there."""


def seal(body: ir.Body) -> ir.Body:
    matters = mattering(body, (ir.Barrier,))
    if all(isinstance(stmt, ir.Barrier) for stmt in matters):
        return body
    return _Sealer(matters).body(body)[0]


class _Sealer:
    """Nothing that matters lies on the way to a pending label, so the threads can all walk it."""

    def __init__(self, matters: set[ir.Stmt]) -> None:
        self._matters = matters
        self._flags: dict[ir.Label, ir.Var] = {}

    def body(self, body: ir.Body) -> tuple[ir.Body, _Pending]:
        out: list[ir.Stmt] = []
        pending: _Pending = ()
        is_open = False
        for matters, group in itertools.groupby(body, self._matters.__contains__):
            stmts = tuple(group)
            if not matters:
                run, pending = self._run(stmts, pending)
                out += run
                is_open = _may_branch(run)
                continue
            if is_open and not isinstance(stmts[0], ir.Barrier):
                out.append(ir.Barrier(stmts[0].pos))
            is_open = False
            for stmt in stmts:
                assert not pending
                together, pending = self._together(stmt)
                out += together
        return (*out, ir.Barrier(out[-1].pos)) if is_open else tuple(out), pending

    def _run(self, run: ir.Body, pending: _Pending) -> tuple[ir.Body, _Pending]:
        escapes, pos, sealed = walk.escapes(run), run[0].pos, ir.Label("sealed")
        if not escapes and not pending:
            return run, ()

        def flagged(stmt: ir.Stmt) -> ir.Body:
            if not isinstance(stmt, ir.Exit) or stmt.label not in escapes:
                return (stmt,)
            flag = self._flags.setdefault(stmt.label, ir.Var(f"to_{stmt.label.name}", BOOL))
            return ir.Assign(flag, build.TRUE, stmt.pos), ir.Exit(sealed, stmt.pos)

        skips = (ir.If(self._flags[label], (ir.Exit(sealed, pos),), (), pos) for label in pending)
        block = ir.Block(sealed, (*skips, *walk.map_body(run, flagged)), pos)
        return (block,), tuple(dict.fromkeys([*pending, *escapes]))

    def _together(self, stmt: ir.Stmt) -> tuple[ir.Body, _Pending]:
        if isinstance(stmt, ir.If):
            (then, one), (otherwise, other) = map(self.body, walk.bodies(stmt))
            return (replace(stmt, then=then, otherwise=otherwise),), (*dict.fromkeys(one + other),)
        if not isinstance(stmt, ir.Block | ir.Loop):
            return (stmt,), ()
        body, pending = self.body(stmt.body)
        repeats = isinstance(stmt, ir.Loop) and walk.falls_through(stmt.body)
        new: ir.Body = ((ir.Loop if repeats else ir.Block)(stmt.label, body, stmt.pos),)
        if stmt.label in self._flags:
            new = ir.Assign(self._flags[stmt.label], build.FALSE, stmt.pos), *new
        return new, tuple(label for label in pending if label is not stmt.label)


def _may_branch(run: ir.Body) -> bool:
    """C's `?:`, `&&` and `||` are branches too."""
    if any(walk.bodies(stmt) or isinstance(stmt, ir.Call) for stmt in run):
        return True
    ops = (expr for expr in walk.expressions(run) if isinstance(expr, ir.Op))
    return any(op.name == "select" or (op.name in ("and", "or") and op.type is BOOL) for op in ops)
