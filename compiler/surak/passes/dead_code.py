"""Removing what nothing depends on. Guards must be explicit already, since loads may go."""

from collections import defaultdict
from dataclasses import replace

from surak.ir import nodes as ir
from surak.ir import walk

_PURE = ir.Assign | ir.Load | ir.Call


def remove_dead_code(body: ir.Body) -> ir.Body:
    needed = _needed(body)

    def prune(stmt: ir.Stmt) -> list[ir.Stmt]:
        if isinstance(stmt, _PURE) and stmt.target not in needed:
            return []
        if isinstance(stmt, ir.Atomic) and stmt.target not in needed:
            return [replace(stmt, target=None)]
        is_empty = isinstance(stmt, ir.If | ir.Block | ir.For) and not any(walk.bodies(stmt))
        return [] if is_empty else [stmt]

    return walk.map_body(body, prune)


def _needed(body: ir.Body) -> set[ir.Var]:
    inputs: defaultdict[ir.Var, list[ir.Var]] = defaultdict(list)
    pending: list[ir.Var] = []
    for stmt in walk.statements(body):
        readers = inputs[stmt.target] if isinstance(stmt, _PURE) else pending
        readers.extend(walk.variables(*walk.operands(stmt)))
    needed: set[ir.Var] = set()
    while pending:
        if (var := pending.pop()) not in needed:
            needed.add(var)
            pending.extend(inputs[var])
    return needed
