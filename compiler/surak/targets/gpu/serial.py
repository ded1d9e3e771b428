"""For a driver that would run a block as loops over its threads: those loops, written out.

PoCL copies the code after a barrier for each way of getting there. That takes exponential time,
and where the copies part at a thread's own branch, it sends the whole block the first thread's way.
So it is given no barrier. One of its threads runs a whole block, a phase at a time.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import FALSE, const, op
from surak.ir.types import BOOL, I32
from surak.passes.fold import fold
from surak.passes.phases import Phases, split_at_barriers
from surak.position import Pos
from surak.targets.gpu.keeping import Keeper, Steady
from surak.targets.gpu.poison import mattering
from surak.targets.gpu.together import keep_together

_FIRST = const(0, I32)
_FIRSTS = [_FIRST] * 3


def serialised(body: ir.Body, block: ir.Dims, pos: Pos) -> ir.Body | None:
    """None for a kernel of one phase, which the driver may be left to run."""
    together = keep_together(body, block)
    if not walk.find(together, ir.Barrier):
        return None
    steady, tally = Steady(together), ir.Var("tally", BOOL, pos)
    phases = _phases(_with_votes_counted(steady.removed_from(together), tally))
    return _Serial(phases, Keeper(phases, steady, block, tally), block, pos).whole()


def _with_votes_counted(body: ir.Body, tally: ir.Var) -> ir.Body:
    """No vote follows one that passes, so the tally is cleared only once."""

    def count(stmt: ir.Stmt) -> ir.Body:
        if not (isinstance(stmt, ir.Barrier) and stmt.target):
            return (stmt,)
        pos, barrier = stmt.pos, ir.Barrier(stmt.pos)
        vote = ir.Assign(tally, op("or", tally, stmt.args[0]), pos)
        result = ir.Assign(stmt.target, op("agreed", tally), pos)
        return vote, barrier, result, barrier

    return ir.Assign(tally, FALSE, tally.pos), ir.Barrier(tally.pos), *walk.map_body(body, count)


def _phases(body: ir.Body) -> Phases:
    """The whole block takes any exit that skips a barrier, so only the others can part it."""
    body = walk.map_body(body, lambda stmt: (replace(stmt),))  # one exit may stand in two places
    matters = mattering(body, (ir.Barrier,))
    parting = [stmt for stmt in walk.find(body, ir.Exit) if stmt not in matters]
    return split_at_barriers(body, set(parting))


class _Serial:
    def __init__(self, phases: Phases, keeper: Keeper, block: ir.Dims, pos: Pos) -> None:
        self._phases, self._keeper, self._block, self._pos = phases, keeper, block, pos
        self._ids = [ir.Var("thread", I32, pos) if n > 1 else _FIRST for n in block]
        self._number: ir.Expr = _FIRST
        for length, id_ in reversed(list(zip(block, self._ids, strict=True))):
            self._number = fold(op("add", fold(op("mul", self._number, length)), id_))
        self._widened: dict[ir.Array, ir.Array] = {}

    def whole(self) -> ir.Body:
        common, own = self._keeper.cleared(self._number, self._pos)
        return *common, *self._for_each_thread(own), *self._body(self._phases.body)

    def _body(self, body: ir.Body) -> ir.Body:
        out: list[ir.Stmt] = []
        for stmt in body:
            if isinstance(stmt, ir.Block) and stmt.label in self._phases.labels:
                out += self._phase(stmt)
                continue
            if isinstance(stmt, ir.If):  # the threads agree, so the first one's values will do
                known = self._keeper.recalled(walk.variables(stmt.condition), _FIRST, stmt.pos)
                out += _with_ids(known, _FIRSTS)
                stmt = replace(stmt, condition=walk.map_expr(stmt.condition, _reading(_FIRSTS)))
            out.append(walk.map_bodies(stmt, self._body))
        return tuple(out)

    def _phase(self, phase: ir.Block) -> ir.Body:
        once, before, after = self._keeper.around(phase, self._number)
        work = walk.map_body((phase,), self._in_own_array)
        return *once, *self._for_each_thread((*before, *work, *after))

    def _in_own_array(self, stmt: ir.Stmt) -> ir.Body:
        """A local array has an element for each thread, side by side."""
        if not (isinstance(stmt, ir.Access) and stmt.array.space == "local"):
            return (stmt,)
        threads, (length,) = math.prod(self._block), ir.fixed_shape(stmt.array) or ()
        wide = self._widened.setdefault(stmt.array, replace(stmt.array, shape=(length * threads,)))
        index = op("add", fold(op("mul", stmt.index[0], threads)), self._number)
        return (replace(stmt, array=wide, index=(index,)),)

    def _for_each_thread(self, body: ir.Body) -> ir.Body:
        body, pos = _with_ids(body, self._ids), self._pos
        is_alike = set(self._ids).isdisjoint(e for e in walk.expressions(body) if type(e) is ir.Var)
        if is_alike and not any(isinstance(s, ir.Store | ir.Atomic) for s in walk.statements(body)):
            return body
        for length, id_ in zip(self._block, self._ids, strict=True):
            if isinstance(id_, ir.Var):
                label = ir.Label("threads")
                step = ir.Assign(id_, op("add", id_, 1), pos)
                leave = ir.If(op("eq", id_, length), (ir.Exit(label, pos),), (), pos)
                body = ir.Assign(id_, _FIRST, pos), ir.Loop(label, (*body, step, leave), pos)
        return body


def _with_ids(body: ir.Body, ids: Sequence[ir.Expr]) -> ir.Body:
    return walk.map_expressions(body, _reading(ids))


def _reading(ids: Sequence[ir.Expr]) -> Callable[[ir.Expr], ir.Expr]:
    def value(expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Op) and expr.name == "agreed":
            return expr.args[0]
        return ids[expr.axis] if isinstance(expr, ir.Id) and expr.kind == "thread_idx" else expr

    return value
