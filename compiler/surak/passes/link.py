"""Inlining the maths library. Its rare paths stay calls, as do helpers with native code."""

from surak.ir import nodes as ir
from surak.ir import walk


def link(body: ir.Body, target: str) -> ir.Body:
    return walk.map_body(body, lambda stmt: _inline(stmt, target))


def _inline(stmt: ir.Stmt, target: str) -> ir.Body:
    if not isinstance(stmt, ir.Call) or stmt.callee.rare or target in dict(stmt.callee.native):
        return (stmt,)
    callee = stmt.callee
    variables = [*callee.params, *walk.assigned(callee.body)]
    fresh = {var: ir.Var(var.name, var.type, var.pos) for var in variables}
    labels = {
        inner.label: ir.Label(inner.label.name)
        for inner in walk.statements(callee.body)
        if isinstance(inner, ir.Labelled)
    }
    pairs = zip(callee.params, stmt.args, strict=True)
    return (
        *(ir.Assign(fresh[param], arg, stmt.pos) for param, arg in pairs),
        *link(walk.rename(callee.body, {**fresh, **labels}), target),
        ir.Assign(stmt.target, fresh[callee.result], stmt.pos),
    )
