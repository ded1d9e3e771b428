"""Barriers that make `serial` put the loop over a block's threads inside the kernel's own loops.

A compiler vectorises only an innermost loop, and does so best if its trips all take one path.
"""

from dataclasses import replace

from surak.analysis import accesses
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import negate, op
from surak.ir.types import BOOL
from surak.targets.gpu.keeping import shapes

_MOST_COPIED = 200  # statements
_MOST_GUARDS = 2
_FEW_ACCESSES = 8
_SCALAR = ir.Atomic | ir.Call | ir.Fence | ir.Barrier


def keep_together(body: ir.Body, block: ir.Dims) -> ir.Body:
    """A loop gets a barrier only if the whole block is seen to reach it, on every trip."""
    barriers: dict[ir.Stmt, ir.Label] = {}

    def with_barrier(stmt: ir.Stmt) -> ir.Body:
        if not (isinstance(stmt, ir.Loop) and _could_be_vectors(stmt.body)):
            return (stmt,)
        barriers[barrier := ir.Barrier(stmt.pos)] = stmt.label
        return (replace(stmt, body=(barrier, *stmt.body)),)

    guards = _MOST_GUARDS if _repays_a_vote(body, block) else 0
    trial = walk.map_body(_unguarded(body, guards, set()), with_barrier)
    if not barriers:
        return trial
    facts = shapes(trial, block)
    wrong = {b for b, loop in barriers.items() if b in facts.apart or loop not in facts.entry}
    return walk.map_body(trial, lambda stmt: () if stmt in wrong else (stmt,))


def _repays_a_vote(body: ir.Body, block: ir.Dims) -> bool:
    """Over several short rows, a vote costs about as much as a light kernel's work."""
    is_light = not walk.find(body, ir.Loop) and len(accesses.accesses(body)) <= _FEW_ACCESSES
    return block[1:] == (1, 1) or not is_light


def _could_be_vectors(body: ir.Body) -> bool:
    return not any(isinstance(stmt, _SCALAR) for stmt in walk.statements(body))


def _unguarded(body: ir.Body, guards: int, earlier: set[ir.Var]) -> ir.Body:
    """Where a kernel ends in `if i < n:`, a block all of whose threads pass has its own copy."""
    last = body[-1] if body and guards else None
    if not isinstance(last, ir.If) or (last.then and last.otherwise):
        return body
    work, pos = last.then or last.otherwise, last.pos
    if len(list(walk.statements(work))) > _MOST_COPIED or not _could_be_vectors(work):
        return body
    fails = negate(last.condition) if last.then else last.condition
    some_fail = ir.Var("some_fail", BOOL, pos)
    earlier = earlier.union(walk.assigned(body[:-1]))
    unguarded = ir.Barrier(pos), *_unguarded(_copy(work, earlier), guards - 1, earlier)
    choice = ir.If(op("agreed", some_fail), (last,), unguarded, pos)
    return *body[:-1], ir.Barrier(pos, some_fail, (fails,)), choice


def _copy(body: ir.Body, earlier: set[ir.Var]) -> ir.Body:
    """It has its own variables, which may be common to the threads where the first's are not."""
    labels = (stmt.label for stmt in walk.statements(body) if isinstance(stmt, ir.Labelled))
    own = {var: replace(var) for var in walk.assigned(body) if var not in earlier}
    return walk.rename(body, own | {label: replace(label) for label in labels})
