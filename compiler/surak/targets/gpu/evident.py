"""For a language that takes a barrier only where it can see that the whole block arrives.

The block does, since convergence is proved. But WGSL sees no agreement in what comes from a
thread's id, from memory that may be written, or from code that only some threads run. A branch that
decides a barrier by such a value takes a vote on it instead. Every thread votes alike, so the
result is the condition itself, and the language trusts it.
"""

from dataclasses import replace

from surak.analysis import accesses
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import BOOL
from surak.targets.gpu.form import Traits
from surak.targets.gpu.memory import ALIGNMENT
from surak.targets.gpu.nesting import without_single_trips
from surak.targets.gpu.poison import mattering


def evident_barriers(body: ir.Body) -> ir.Body:
    if not walk.find(body, ir.Barrier):
        return body
    body = without_single_trips(body)  # WGSL takes every loop to repeat
    matters = mattering(body, (ir.Barrier,))
    sight = _Sight(body, matters)

    def is_unseen(condition: ir.Expr, before: list[ir.Stmt]) -> bool:
        is_a_vote = any(isinstance(s, ir.Barrier) and s.target is condition for s in before[-1:])
        return not is_a_vote and sight.varies(condition)

    def rewritten(body: ir.Body) -> ir.Body:
        out: list[ir.Stmt] = []
        for stmt in body:
            new = walk.map_bodies(stmt, rewritten) if stmt in matters else stmt
            if isinstance(new, ir.If) and stmt in matters and is_unseen(new.condition, out):
                agreed = ir.Var("agreed", BOOL, stmt.pos)
                out.append(ir.Barrier(stmt.pos, agreed, (new.condition,)))
                new = replace(new, condition=agreed)
            out.append(new)
        return tuple(out)

    return rewritten(body)


def votes_room(body: ir.Body, traits: Traits) -> int:
    """The bytes of shared memory in which such a language counts votes."""
    if traits.trusts_barriers:
        return 0
    return ALIGNMENT * any(barrier.args for barrier in walk.find(body, ir.Barrier))


class _Sight:
    """Sees no more than WGSL does, even once exits have become flags.

    For that, a variable that varies anywhere is taken to vary everywhere.
    """

    def __init__(self, body: ir.Body, matters: set[ir.Stmt]) -> None:
        self._matters, self._written = matters, accesses.writes(body)
        self._varying: set[ir.Var] = set()
        self._parted: set[ir.Label] = set()  # loops that threads leave at different times
        known = -1
        while known < (known := len(self._varying) + len(self._parted)):
            self._body(body, False)

    def varies(self, *exprs: ir.Expr) -> bool:
        """Floats pass through a private variable, which keeps them exact."""
        return any(
            expr.type.is_float
            or (isinstance(expr, ir.Var) and expr in self._varying)
            or (isinstance(expr, ir.Id) and expr.kind == "thread_idx")
            for expr in walk.subexpressions(*exprs)
        )

    def _body(self, body: ir.Body, apart: bool) -> set[ir.Label]:
        """The labels outside it that only some threads may have left for."""
        left: set[ir.Label] = set()
        for stmt in body:
            left |= self._stmt(stmt, apart or bool(left))
        return left

    def _stmt(self, stmt: ir.Stmt, apart: bool) -> set[ir.Label]:
        if isinstance(stmt, ir.Exit):
            return {stmt.label} if apart else set()
        if isinstance(stmt, ir.If):
            apart = apart or (stmt not in self._matters and self.varies(stmt.condition))
            return self._body(stmt.then, apart) | self._body(stmt.otherwise, apart)
        if isinstance(stmt, ir.Labelled):
            left = self._body(stmt.body, apart or stmt.label in self._parted)
            if left and isinstance(stmt, ir.Loop):
                self._parted.add(stmt.label)
            return left - {stmt.label}
        if (var := walk.target(stmt)) and (apart or self._gives_varying(stmt)):
            self._varying.add(var)
        return set()

    def _gives_varying(self, stmt: ir.Stmt) -> bool:
        if isinstance(stmt, ir.Load) and stmt.array.space == "global":
            return stmt.array in self._written or self.varies(*stmt.index)
        if isinstance(stmt, ir.Assign):
            return self.varies(stmt.value)
        return not isinstance(stmt, ir.Barrier)
