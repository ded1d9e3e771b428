"""For a target that limits how deeply statements nest, as an `elif` chain or a recursion may.

Branches and blocks only go forwards, so a nest of them can be a *row* of numbered steps, each run
by the threads that are due at it. Only loops must stay within one another.
"""

import itertools
from dataclasses import replace

from surak.errors import Refusal, RefusalKind
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import const, op
from surak.ir.types import U32
from surak.position import Pos
from surak.targets.gpu.form import Traits

_LEFT_ALONE = 4  # levels
_OF_LAVAPIPE: tuple[RefusalKind, str] = "measured", "lavapipe miscompiles deeper nests"
_OF_A_LANGUAGE: tuple[RefusalKind, str] = "language", "its limit on statements within statements"


def shallow(body: ir.Body, traits: Traits, pos: Pos) -> ir.Body:
    deepest = traits.deepest
    if deepest is None or _depth(body, traits.nests_after_exits) <= deepest:
        return body
    body = in_rows(body)
    if _depth(body, traits.nests_after_exits) > deepest:
        kind, source = _OF_LAVAPIPE if traits.nests_after_exits else _OF_A_LANGUAGE
        raise Refusal(
            f"the kernel has more loops within one another than {traits.name} takes",
            pos,
            "Nest fewer loops, counting those of helpers, or name another device.",
            feature="deep nesting",
            kind=kind,
            source=source,
        )
    return body


def in_rows(body: ir.Body) -> ir.Body:
    return _flattened(without_single_trips(body), ())  # a row would hide that a loop never repeats


def without_single_trips(body: ir.Body) -> ir.Body:
    """A loop that cannot repeat becomes a block."""

    def plain(stmt: ir.Stmt) -> ir.Body:
        if isinstance(stmt, ir.Loop) and not walk.falls_through(stmt.body):
            return (ir.Block(stmt.label, stmt.body, stmt.pos),)
        return (stmt,)

    return walk.map_body(body, plain)


def _depth(body: ir.Body, after_exits: bool) -> int:
    """Mesa turns `if c: break` and the rest of a block into `if c: pass, else: the rest`."""

    def measure(body: ir.Body) -> tuple[int, set[ir.Label]]:
        depth, passed, left = 0, 0, set[ir.Label]()
        for stmt in body:
            escapes = set[ir.Label]()
            for inner, labels in map(measure, walk.bodies(stmt)):
                depth = max(depth, passed + 1 + inner)
                escapes |= labels
            if isinstance(stmt, ir.Labelled):
                escapes.discard(stmt.label)
            passed += len(escapes) * after_exits
            left |= {stmt.label} if isinstance(stmt, ir.Exit) else escapes
        return depth, left

    return measure(body)[0]


def _is_deep(stmt: ir.Stmt) -> bool:
    return _depth((stmt,), after_exits=True) > _LEFT_ALONE


def _flattened(body: ir.Body, around: tuple[ir.Label, ...]) -> ir.Body:
    out: list[ir.Stmt] = []
    for stmt in body:
        if not _is_deep(stmt):
            out.append(stmt)
        elif isinstance(stmt, ir.Loop):
            out.append(replace(stmt, body=_flattened(_trip(stmt), (*around, stmt.label))))
        else:
            out += _Row(stmt, around).statements()
    return tuple(out)


def _trip(loop: ir.Loop) -> ir.Body:
    """A body with many ways out is one block, so that they become steps too."""
    if sum(bool(walk.escapes([stmt])) for stmt in loop.body) <= _LEFT_ALONE:
        return loop.body
    return (ir.Block(ir.Label("trip"), loop.body, loop.pos),)


class _Row:
    """No exit skips more than it did, so threads still agree on each branch that decides a barrier.

    For that, exits from the row wait for its end, and there the longest come first.
    """

    def __init__(self, nest: ir.Stmt, around: tuple[ir.Label, ...]) -> None:
        self._nest, self._around, self._pos = nest, around, nest.pos
        self._due = ir.Var("due", U32, nest.pos)
        self._numbers = (const(number, U32) for number in itertools.count())
        self._ends: dict[ir.Label, ir.Const] = {}  # the step that follows each
        self._steps: list[tuple[ir.Const, list[ir.Stmt]]] = []

    def statements(self) -> list[ir.Stmt]:
        escapes = walk.escapes([self._nest])
        self._ends = {label: next(self._numbers) for label in self._around if label in escapes}
        exits = [self._when(end, ir.Exit(label, self._pos)) for label, end in self._ends.items()]
        first = next(self._numbers)
        self._arm(first, (self._nest,), next(self._numbers))
        steps = (self._when(number, *step) for number, step in self._steps)
        return [self._go(first), *steps, *exits]

    def _when(self, number: ir.Const, *stmts: ir.Stmt) -> ir.If:
        return ir.If(op("eq", self._due, number), stmts, (), self._pos)

    def _arm(self, first: ir.Const, body: ir.Body, then: ir.Const) -> None:
        self._steps.append((first, []))
        for stmt in body:
            if isinstance(stmt, ir.Exit):
                then = self._ends[stmt.label]
                break
            if _is_deep(stmt) or walk.escapes([stmt]):
                after = next(self._numbers)
                self._compound(stmt, after)
                self._steps.append((after, []))
            else:
                self._put(stmt)
        self._put(self._go(then))

    def _compound(self, stmt: ir.Stmt, after: ir.Const) -> None:
        if isinstance(stmt, ir.If) and _is_deep(stmt):
            yes, no = next(self._numbers), next(self._numbers)
            self._put(self._go(op("select", stmt.condition, yes, no)))
            self._arm(yes, stmt.then, after)
            self._arm(no, stmt.otherwise, after)
        elif isinstance(stmt, ir.Block) and _is_deep(stmt):
            self._ends[stmt.label], inside = after, next(self._numbers)
            self._put(self._go(inside))
            self._arm(inside, stmt.body, after)
        else:
            whole = (self._contained(stmt),)
            self._put(self._go(after), *(_flattened(whole, ()) if _is_deep(stmt) else whole))

    def _contained(self, stmt: ir.Stmt) -> ir.Stmt:
        """With its exits leaving only itself, once they have said which step is due."""
        whole = (
            stmt
            if isinstance(stmt, ir.Labelled)
            else ir.Block(ir.Label("step"), (stmt,), self._pos)
        )

        def redirected(inner: ir.Stmt) -> ir.Body:
            if isinstance(inner, ir.Exit) and inner.label in self._ends:
                return self._go(self._ends[inner.label]), ir.Exit(whole.label, inner.pos)
            return (inner,)

        return replace(whole, body=walk.map_body(whole.body, redirected))

    def _go(self, step: ir.Expr) -> ir.Assign:
        return ir.Assign(self._due, step, self._pos)

    def _put(self, *stmts: ir.Stmt) -> None:
        self._steps[-1][1].extend(stmts)
