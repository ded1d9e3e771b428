"""Reshaping branches so that threads part less, and meet again sooner."""

from dataclasses import replace

from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.ir.types import BOOL

_MAX_DEPTH = 16  # of the `else` chains that this makes


def reshape_branches(body: ir.Body) -> ir.Body:
    for rewrite in (_without_early_exits, _sink_stores, _lift_checks):
        body = walk.map_body(body, rewrite)
    return body


def _without_early_exits(stmt: ir.Stmt) -> ir.Body:
    """`if c: return` and the rest of a block become `if c: pass, else: the rest`."""
    if not isinstance(stmt, ir.Block):
        return (stmt,)
    body = _to_the_end(stmt.body, stmt.label, _MAX_DEPTH)
    return (replace(stmt, body=body),) if stmt.label in walk.escapes(body) else body


def _to_the_end(body: ir.Body, label: ir.Label, depth: int) -> ir.Body:
    """Rewrite a body after which control goes straight to the label."""
    for count, stmt in enumerate(body):
        if isinstance(stmt, ir.Exit) and stmt.label is label:
            return body[:count]
        if depth and isinstance(stmt, ir.If) and label in walk.escapes([stmt]):
            rest, arms = body[count + 1 :], walk.bodies(stmt)
            if not rest or not all(map(walk.falls_through, arms)):
                arms = tuple(arm + rest if walk.falls_through(arm) else arm for arm in arms)
                then, otherwise = (_to_the_end(arm, label, depth - 1) for arm in arms)
                return (*body[:count], replace(stmt, then=then, otherwise=otherwise))
    return body


def _sink_stores(stmt: ir.Stmt) -> ir.Body:
    """When both branches end by storing to one element, store once, after them."""
    if not (isinstance(stmt, ir.If) and stmt.then and stmt.otherwise):
        return (stmt,)
    a, b = stmt.then[-1], stmt.otherwise[-1]
    if not (isinstance(a, ir.Store) and isinstance(b, ir.Store)):
        return (stmt,)
    if a.array is not b.array or (a.index, a.field) != (b.index, b.field):
        return (stmt,)
    value = ir.Var("stored", a.value.type, a.pos)
    then = (*stmt.then[:-1], ir.Assign(value, a.value, a.pos))
    otherwise = (*stmt.otherwise[:-1], ir.Assign(value, b.value, b.pos))
    return replace(stmt, then=then, otherwise=otherwise), replace(a, value=value)


def _lift_checks(stmt: ir.Stmt) -> ir.Body:
    """Make a branch's checks ahead of it, if it then only computes and need not be a branch."""
    if not isinstance(stmt, ir.If):
        return (stmt,)
    inner = [*stmt.then, *stmt.otherwise]
    checks = [check for check in inner if isinstance(check, ir.Check)]
    others = walk.statements(other for other in inner if not isinstance(other, ir.Check))
    reads = [var for check in checks for var in walk.variables(*walk.operands(check))]
    only_computes = all(isinstance(other, ir.Assign | ir.If) for other in others)
    if not (checks and only_computes and walk.assigned(inner).keys().isdisjoint(reads)):
        return (stmt,)
    taken = ir.Var("taken", BOOL, stmt.pos)
    lifted = [
        replace(check, condition=build.op("or", excused, check.condition))
        for arm, excused in ((stmt.then, build.negate(taken)), (stmt.otherwise, taken))
        for check in arm
        if isinstance(check, ir.Check)
    ]
    rest = walk.map_bodies(replace(stmt, condition=taken), _without_checks)
    return ir.Assign(taken, stmt.condition, stmt.pos), *lifted, rest


def _without_checks(body: ir.Body) -> ir.Body:
    return tuple(stmt for stmt in body if not isinstance(stmt, ir.Check))
