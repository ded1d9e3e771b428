"""How many trips a loop can make, where constants or the launch fix that."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from surak.ir import nodes as ir
from surak.ir import walk

_LARGEST_BOUND = 16  # operations
_MOST_SCALINGS = 64
_MOVES = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_MOVES |= {"shl_in": operator.lshift, "shr_in": operator.rshift, "quot": operator.floordiv}

Span: TypeAlias = tuple[ir.Expr, ir.Expr]
"""The integers from one value to below another, both of which the launch fixes."""

Known: TypeAlias = dict[ir.Var, ir.Expr]
"""Variables, in terms of what the launch fixes."""


def fixed(expr: ir.Expr, known: Known) -> ir.Expr | None:
    """An integer in terms of what the launch fixes, if it can be put so."""
    leaves = (e for e in walk.subexpressions(expr) if isinstance(e, ir.Var | ir.Id))
    if not expr.type.is_integer or not all(
        leaf in known if isinstance(leaf, ir.Var) else leaf.kind == "global_dim" for leaf in leaves
    ):
        return None
    result = walk.substitute(expr, known)
    return result if walk.size(result) <= _LARGEST_BOUND else None


@dataclass(frozen=True)
class Count:
    """A counter that each trip moves once, and a test of it that each trip must pass."""

    start: ir.Expr | None
    move: str
    by: int
    end: ir.Expr
    rises: bool  # the test is of `counter < end`, not of `end < counter`
    is_strict: bool  # and not of `<=`
    is_alone: bool  # the loop's first statement tests nothing else

    @property
    def _step(self) -> int:
        """How far a trip moves towards the end, if by adding."""
        return {"add": self.by, "sub": -self.by}.get(self.move, 0) * (1 if self.rises else -1)

    def span(self) -> Span | None:
        """With these steps and this test, the counter cannot wrap."""
        if self.start is None or self._step != 1 or not self.is_strict:
            return None
        return (self.start, self.end) if self.rises else (self.end, self.start)

    def most_trips(self) -> int | None:
        type_, halves = self.end.type, self.move in ("shr_in", "quot") and not self.rises
        is_known = isinstance(self.start, ir.Const)
        if not (isinstance(self.end, ir.Const) and (is_known or halves)):
            return None
        value = int(self.start.value) if isinstance(self.start, ir.Const) else type_.max
        end, sign = int(self.end.value), 1 if self.rises else -1
        end += sign * (not self.is_strict)
        if self._step > 0:
            trips = max(-(sign * (value - end) // self._step), 0)
            return trips if type_.min <= value + sign * trips * self._step <= type_.max else None
        for trips in range(_MOST_SCALINGS + 1):
            if not (0 <= value <= type_.max and 0 < self.by < type_.bits and end >= 0):
                break
            if sign * (end - value) <= 0:
                return trips
            value = _MOVES[self.move](value, self.by)
        return None


def ceiling(expr: ir.Expr, ceilings: Known) -> ir.Expr | None:
    """A constant that an integer does not pass, as in `min(256, n - start)`."""
    if isinstance(expr, ir.Op) and expr.name == "min" and expr.type.is_integer:
        return next((arg for arg in expr.args if isinstance(arg, ir.Const)), None)
    return ceilings.get(expr) if isinstance(expr, ir.Var) else None


def counts(loop: ir.Loop, before: Known, inside: Known, ceilings: Known) -> Iterator[Count]:
    match loop.body[:1]:
        case [ir.If(ir.Op("not", (whole,)), (ir.Exit(),), ())]:
            assigned = walk.assigned(loop.body)
        case _:
            return
    moves = {s.target: s.value for s in loop.body if isinstance(s, ir.Assign)}
    for test in _comparisons(whole):
        low, high = test.args
        for counter, other, rises in ((low, high, True), (high, low, False)):
            if not (isinstance(counter, ir.Var) and assigned.get(counter) == 1):
                continue
            most = ceiling(other, ceilings) if rises else None
            match moves.get(counter), most or fixed(other, inside):
                case ir.Op(move, (moved, ir.Const(by))), end if end and moved is counter:
                    if move in _MOVES:
                        facts = rises, test.name == "lt", test is whole
                        yield Count(before.get(counter), move, int(by), end, *facts)


def _comparisons(condition: ir.Expr) -> list[ir.Op]:
    """The tests `a < b` and `a <= b` that a condition implies."""
    if not isinstance(condition, ir.Op):
        return []
    if condition.name == "and":
        return [test for part in condition.args for test in _comparisons(part)]
    return [condition] if condition.name in ("lt", "le") else []
