"""Which of the variables that a branch or a loop assigns are named outside it too."""

import itertools
from collections.abc import Iterable

from surak.ir import nodes as ir
from surak.ir import walk


class Lifetimes:
    """Statements are numbered in order. `outer` variables are named before or after the body."""

    def __init__(self, body: ir.Body, outer: Iterable[ir.Var]) -> None:
        self._first = dict.fromkeys(outer, -1)
        self._last: dict[ir.Var, int] = {}
        self._spans: dict[ir.Stmt, range] = {}
        self._numbers = itertools.count()
        self._read(body)

    def _read(self, body: ir.Body) -> None:
        for stmt in body:
            number, target = next(self._numbers), walk.target(stmt)
            for var in (*walk.variables(*walk.operands(stmt)), *([target] if target else [])):
                self._first.setdefault(var, number)
                self._last[var] = number
            for inner in walk.bodies(stmt):
                self._read(inner)
            self._spans[stmt] = range(number, next(self._numbers))

    def outliving(self, stmt: ir.Stmt) -> list[ir.Var]:
        span, first, last = self._spans[stmt], self._first, self._last
        return [v for v in walk.assigned([stmt]) if first[v] < span.start or last[v] > span.stop]
