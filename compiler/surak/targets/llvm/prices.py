"""What code costs in fuel, which `abi` explains: it decides how often a kernel looks for Ctrl-C."""

import math
from collections import Counter
from typing import TypeAlias

from surak.ir import build, types, walk
from surak.ir import nodes as ir
from surak.targets.llvm import abi, arithmetic
from surak.targets.llvm.frame import Frame
from surak.targets.llvm.trips import Known, Span, ceiling, counts, fixed

BRIEF = 2 * abi.FUEL  # the most that a unit's loops may take without a poll
_DOUBTFUL = abi.FUEL // 64  # the same for a loop that may end early, and so be overpaid
_SLOW_OPERATIONS = {"quot": 64, "rem": 64, "fmod": 1 << 14}  # which may take a step for each bit
_Price: TypeAlias = Counter[tuple[Span, ...]]
"""A polynomial in the lengths of spans: a high guess at the operations of one vector."""


class Prices:
    """A loop is either part of the price of what holds it, or has a toll, which each trip pays."""

    def __init__(self, kernel: ir.Kernel, vectors: int, is_watchful: bool) -> None:
        self.vectors, self._is_watchful = vectors, is_watchful
        self.tolls: dict[ir.Label, _Price] = {}
        self._ceilings: Known = {}
        assigned = walk.assigned(kernel.body)
        for stmt in walk.find(kernel.body, ir.Assign):
            if assigned[stmt.target] == 1 and (most := ceiling(stmt.value, self._ceilings)):
                self._ceilings[stmt.target] = most
        self.unit = self._body(kernel.body, {p: p for p in kernel.params if isinstance(p, ir.Var)})

    def _body(self, body: ir.Body, known: Known) -> _Price:
        total: _Price = Counter({(): 1})
        known = dict(known)
        for stmt in body:
            value = fixed(stmt.value, known) if isinstance(stmt, ir.Assign) else None
            total[()] += _own_price(stmt)
            if isinstance(stmt, ir.Loop):
                total.update(self._loop(stmt, known, BRIEF // self.vectors - total[()]))
            else:
                for inner in walk.bodies(stmt):
                    total.update(self._body(inner, known))
            for var in walk.assigned([stmt]):
                known.pop(var, None)
            if isinstance(stmt, ir.Assign) and value is not None:
                known[stmt.target] = value
        return total

    def _loop(self, loop: ir.Loop, before: Known, room: int) -> _Price:
        assigned = walk.assigned(loop.body)
        inside = {var: value for var, value in before.items() if var not in assigned}
        trip, found = (
            self._body(loop.body, inside),
            list(counts(loop, before, inside, self._ceilings)),
        )
        may_end_early = bool(walk.escapes(loop.body[1:])) or not all(c.is_alone for c in found)
        for count in found:
            if (trips := count.most_trips()) is not None:
                if trips * trip[()] <= (min(room, _DOUBTFUL) if may_end_early else room):
                    return Counter({spans: n * (trips + 1) for spans, n in trip.items()})
            elif (span := count.span()) and not (self._is_watchful or may_end_early):
                if not walk.find(loop.body, ir.Barrier):  # next to which a toll is nothing
                    return Counter({(*spans, span): n for spans, n in trip.items()})
        self.tolls[loop.label] = trip
        return trip


def _own_price(stmt: ir.Stmt) -> int:
    """What may go lane by lane, or wait for memory, is dear."""
    names = [e.name for e in walk.subexpressions(*walk.operands(stmt)) if isinstance(e, ir.Op)]
    operations = sum(_SLOW_OPERATIONS.get(name, 1) for name in names)
    if isinstance(stmt, ir.Declare):
        return math.prod(ir.fixed_shape(stmt.array) or (1024,)) if stmt.zeroed else 0
    if isinstance(stmt, ir.Call | ir.Print | ir.Fence):
        return operations + 256
    if isinstance(stmt, ir.Access):
        reach = 32 if stmt.array.space == "global" else 4
        return operations + reach * (4 if isinstance(stmt, ir.Atomic) else 1)
    return operations


def evaluated(frame: Frame, price: _Price) -> str:
    """An i64, which is not zero unless the price is empty. A term stops just past `BRIEF`."""
    b = frame.lanes.b

    def capped(value: str) -> str:
        return b.call("i64", "llvm.umin.i64", f"i64 {value}", f"i64 {BRIEF + 1}")

    def trips(low: ir.Expr, high: ir.Expr) -> str:
        gap = build.cast(build.op("sub", build.op("max", low, high), low), types.unsigned(low.type))
        wide = build.cast(gap, types.U64)
        length = arithmetic.evaluate(frame.lanes, wide, frame.leaves.__getitem__).text
        return b.let(f"add i64 {capped(length)}, 1")

    total = "0"
    for spans, times in price.items():
        term = str(min(times, BRIEF + 1))
        for span in spans:
            term = capped(b.let(f"mul i64 {term}, {trips(*span)}"))
        total = b.let(f"add i64 {total}, {term}")
    return total
