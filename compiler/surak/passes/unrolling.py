"""Writing out each trip of a loop whose range is constant."""

from dataclasses import replace

from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.passes.fold import fold
from surak.passes.simplify import simplify

_CALL_SIZE = 40  # a routine is inlined later
_MOST_TRIPS = 8
_MOST_GROWTH = 1000


class TooLarge(Exception):
    """Unrolling would make more code than it is worth."""


def unroll_short_loops(body: ir.Body) -> ir.Body:
    """All of them, or none if that would make much code."""
    short = {loop.counter for loop in walk.find(body, ir.For) if _is_short(loop)}
    try:
        return simplify(Unroller(short, _MOST_GROWTH).body(body)) if short else body
    except TooLarge:
        return body


def _is_short(loop: ir.For) -> bool:
    return (values := _values(loop)) is not None and not values[_MOST_TRIPS:]


def _values(loop: ir.For) -> range | None:
    match loop.start, loop.stop, loop.step:
        case ir.Const(value=start), ir.Const(value=stop), ir.Const(value=step) if step:
            return range(int(start), int(stop), int(step))
    return None


def size(body: ir.Body) -> int:
    return sum(
        (_CALL_SIZE if isinstance(stmt, ir.Call) else 1) + walk.size(*walk.operands(stmt))
        for stmt in walk.statements(body)
    )


class Unroller:
    """Works from the outside in, since an inner loop's range may be given by an outer counter."""

    def __init__(self, counters: set[ir.Var], room: int) -> None:
        self._counters = counters
        self._room = room

    def body(self, body: ir.Body) -> ir.Body:
        return tuple(self._stmt(stmt) for stmt in body)

    def _stmt(self, stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.For) and stmt.counter in self._counters and _can_repeat(stmt.body):
            if (values := _values(stmt)) is not None:
                stmt = self._unrolled(stmt, values)
        return walk.map_bodies(stmt, self.body)

    def _unrolled(self, loop: ir.For, values: range) -> ir.Block:
        """A `break` leaves the block that takes the loop's label."""
        copy_size = 1 + size(loop.body)
        if values[1 + self._room // copy_size :]:
            raise TooLarge
        self._room -= len(values[1:]) * copy_size
        copies = (stmt for value in values for stmt in _trip(loop, value))
        return ir.Block(loop.label, tuple(copies), loop.pos)


def _can_repeat(body: ir.Body) -> bool:
    """Targets take each array to be declared once, and make much code for each barrier."""
    return not any(isinstance(stmt, ir.Declare | ir.Sync) for stmt in walk.statements(body))


def _trip(loop: ir.For, value: int) -> ir.Body:
    """The loop's body for one value of the counter, with labels of its own."""
    counter = build.const(value, loop.counter.type)
    inner = (stmt.label for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Labelled))
    copy = walk.rename(loop.body, {label: replace(label) for label in inner})
    return walk.map_expressions(copy, lambda expr: counter if expr is loop.counter else fold(expr))
