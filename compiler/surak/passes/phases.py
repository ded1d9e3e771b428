"""Splitting a kernel at its barriers, for a target that runs a block's threads one after another.

The result has two levels. *Phases* are `Block`s with no barrier and no way out but their end: every
thread runs one before any runs the next. Around them stands control flow that the block takes as a
whole, which is whatever holds a barrier, or an exit that the whole block takes at once.

An exit from a phase that only some threads take sets a flag, and those threads sit out what follows
up to its label. Convergence means that no barrier lies on that stretch.
"""

from collections.abc import Collection
from dataclasses import dataclass

from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.ir.types import BOOL


@dataclass(frozen=True)
class Phases:
    body: ir.Body
    labels: frozenset[ir.Label]


def split_at_barriers(body: ir.Body, apart: Collection[ir.Stmt]) -> Phases:
    """`apart` holds each exit that only some threads may take. Counted loops are lowered."""
    splitter = _Splitter(apart)
    result = splitter.body(body, frozenset(), [])[0]
    if splitter.flags:
        # A skipped assignment is never read, but only the flags say so: give everything a value.
        variables = [*walk.assigned(body), *splitter.flags.values()]
        zeros: list[ir.Stmt] = [
            ir.Assign(var, build.const(0, var.type), var.pos) for var in variables
        ]
        result = (*splitter.phase(zeros, []), *result)
    return Phases(result, frozenset(splitter.labels))


class _Splitter:
    def __init__(self, apart: Collection[ir.Stmt]) -> None:
        self._apart = apart
        self.labels: set[ir.Label] = set()
        self.flags: dict[ir.Label, ir.Var] = {}

    def _is_block_level(self, stmt: ir.Stmt, outer: frozenset[ir.Label]) -> bool:
        return any(
            isinstance(inner, ir.Barrier)
            or (isinstance(inner, ir.Exit) and inner.label in outer and inner not in self._apart)
            for inner in walk.statements([stmt])
        )

    def body(
        self, body: ir.Body, outer: frozenset[ir.Label], gone: list[ir.Label]
    ) -> tuple[ir.Body, list[ir.Label]]:
        """`gone` holds the labels that some threads may have left for, before and after."""
        out: list[ir.Stmt] = []
        run: list[ir.Stmt] = []
        for stmt in (*body, None):
            if stmt is not None and not self._is_block_level(stmt, outer):
                run.append(stmt)
                continue
            out.extend(self.phase(run, gone))
            gone = _union(gone, walk.escapes(run))
            run = []
            if stmt is not None and not isinstance(stmt, ir.Barrier):
                # Here either all of the threads have left, or none has.
                new, later = self._block_level(stmt, outer)
                out.extend(self._unless(gone, new))
                gone = _union(gone, later)
        return tuple(out), gone

    def _block_level(
        self, stmt: ir.Stmt, outer: frozenset[ir.Label]
    ) -> tuple[ir.Body, list[ir.Label]]:
        if isinstance(stmt, ir.If):
            (then, a), (otherwise, b) = (self.body(arm, outer, []) for arm in walk.bodies(stmt))
            return (ir.If(stmt.condition, then, otherwise, stmt.pos),), _union(a, b)
        if not isinstance(stmt, ir.Block | ir.Loop):
            return (stmt,), []
        body, gone = self.body(stmt.body, outer | {stmt.label}, [])
        if gone and isinstance(stmt, ir.Loop) and walk.falls_through(body):
            body = (*body, ir.If(self._any(gone), (ir.Exit(stmt.label, stmt.pos),), (), stmt.pos))
        new: ir.Body = (type(stmt)(stmt.label, body, stmt.pos),)
        if stmt.label in gone and walk.falls_through(new):
            new += self.phase([ir.Assign(self.flags[stmt.label], build.FALSE, stmt.pos)], [])
        return new, [label for label in gone if label is not stmt.label]

    def _any(self, gone: list[ir.Label]) -> ir.Expr:
        result: ir.Expr = self.flags[gone[0]]
        for label in gone[1:]:
            result = build.op("or", result, self.flags[label])
        return result

    def _unless(self, gone: list[ir.Label], body: ir.Body) -> ir.Body:
        return (ir.If(self._any(gone), (), body, body[0].pos),) if gone else body

    def phase(self, run: list[ir.Stmt], gone: list[ir.Label]) -> ir.Body:
        if not run:
            return ()
        label, leaving = ir.Label("phase"), walk.escapes(run)
        self.labels.add(label)

        def redirect(stmt: ir.Stmt) -> list[ir.Stmt]:
            if not (isinstance(stmt, ir.Exit) and stmt.label in leaving):
                return [stmt]
            flag = self.flags.setdefault(stmt.label, ir.Var("gone", BOOL, stmt.pos))
            return [ir.Assign(flag, build.TRUE, stmt.pos), ir.Exit(label, stmt.pos)]

        return (
            ir.Block(label, self._unless(gone, walk.map_body(tuple(run), redirect)), run[0].pos),
        )


def _union(a: list[ir.Label], b: list[ir.Label]) -> list[ir.Label]:
    return list(dict.fromkeys([*a, *b]))
