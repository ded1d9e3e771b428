"""Reshaping branches so that threads part less, and meet again sooner."""

from dataclasses import replace

from surak.ir import nodes as ir
from surak.ir import walk

_MAX_DEPTH = 16  # of the `else` chains that this makes


def reshape_branches(body: ir.Body) -> ir.Body:
    return walk.map_body(walk.map_body(body, _without_early_exits), _sink_stores)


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
    if a.array is not b.array or a.index != b.index:
        return (stmt,)
    value = ir.Var("stored", a.array.type, a.pos)
    then = (*stmt.then[:-1], ir.Assign(value, a.value, a.pos))
    otherwise = (*stmt.otherwise[:-1], ir.Assign(value, b.value, b.pos))
    return replace(stmt, then=then, otherwise=otherwise), replace(a, value=value)
