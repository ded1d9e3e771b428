"""Forwarding constants, copies and cheap functions of the ids to their uses, and folding.

Forwarding an expression of ids also means that it need not be stored across a barrier.
"""

from dataclasses import replace

from surak.ir import nodes as ir
from surak.ir import walk
from surak.passes.dead_code import remove_dead_code
from surak.passes.fold import fold

_FORWARDED_OPERATIONS = 4
_COSTLY = ("floordiv", "mod", "quot", "rem")

_Known = dict[ir.Var, ir.Expr]


def simplify(body: ir.Body) -> ir.Body:
    return remove_dead_code(_Forwarder(body).body(body, {}))


class _Forwarder:
    def __init__(self, body: ir.Body) -> None:
        self._assignments = walk.assigned(body)

    def body(self, body: ir.Body, known: _Known) -> ir.Body:
        out: list[ir.Stmt] = []
        for stmt in body:
            new = self._stmt(stmt, known)
            out.extend(new)
            if not walk.falls_through(new):
                break
        return tuple(out)

    def _stmt(self, stmt: ir.Stmt, known: _Known) -> ir.Body:
        def forward(expr: ir.Expr) -> ir.Expr:
            return known.get(expr, expr) if isinstance(expr, ir.Var) else fold(expr)

        stmt = walk.map_operands(stmt, lambda expr: walk.map_expr(expr, forward))
        match stmt:
            case ir.If(condition=ir.Const(value=taken)):
                return self.body(stmt.then if taken else stmt.otherwise, known)
            case ir.Check(condition=ir.Const(value=True)):
                return ()
            case ir.Block() if stmt.label not in walk.escapes(stmt.body):
                return self.body(stmt.body, known)
            case ir.If() | ir.Block() | ir.Loop() | ir.For():
                return (self._nested(stmt, known),)
            case ir.Assign() if self._is_cheap(stmt.value):
                known[stmt.target] = stmt.value
            case _ if (var := walk.target(stmt)) is not None:
                known.pop(var, None)
        return (stmt,)

    def _nested(self, stmt: ir.If | ir.Labelled, known: _Known) -> ir.Stmt:
        changed = walk.assigned([stmt])
        outside = {var: known.pop(var) for var in changed if var in known}
        on_entry = outside if isinstance(stmt, ir.If | ir.Block) else {}
        return walk.map_bodies(stmt, lambda inner: self.body(inner, known | on_entry))

    def _is_cheap(self, value: ir.Expr) -> bool:
        """Whether a value costs next to nothing, and is the same wherever it is forwarded to."""
        if not isinstance(value, ir.Op):
            return not isinstance(value, ir.Var) or self._assignments.get(value, 0) <= 1
        parts = list(walk.subexpressions(value))
        operations = [part for part in parts if isinstance(part, ir.Op)]
        return (
            len(operations) <= _FORWARDED_OPERATIONS
            and not any(part.type.is_float for part in parts)
            and not any(part.name in _COSTLY for part in operations)
            and not any(isinstance(part, ir.Var) and part in self._assignments for part in parts)
        )


def simplify_kernel(kernel: ir.Kernel) -> ir.Kernel:
    return replace(kernel, requires=simplify(kernel.requires), body=simplify(kernel.body))
