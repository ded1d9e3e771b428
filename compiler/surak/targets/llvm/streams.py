"""The accesses that go through an array in order, from one vector of threads to the next.

Their memory is fetched ahead, since the processor's own guesses stop at the end of each page.
"""

from collections.abc import Hashable

from surak.analysis import accesses
from surak.ir import nodes as ir
from surak.ir import walk

_MOST_STREAMS = 12
_NEAR = 16  # elements, within which one access fetches for another
_SHORT_HOP = 512  # elements that a loop may move by in a round


def streams(body: ir.Body) -> frozenset[ir.Access]:
    """Whether their lanes lie side by side is left to be seen as code is written."""
    hopping = {access for loop in walk.find(body, ir.Loop) for access in _hopping(loop)}
    found: dict[Hashable, ir.Access] = {}
    for access in accesses.accesses(body):
        if access.array.space == "global" and access not in hopping:
            *outer, last = access.index[: access.array.rank]
            found.setdefault((access.array, *outer, _without_nudge(last)), access)
    return frozenset(found.values() if len(found) <= _MOST_STREAMS else ())


def _without_nudge(index: ir.Expr) -> ir.Expr:
    match index:
        case ir.Op("add" | "sub", (base, ir.Const(by))) if abs(by) <= _NEAR:
            return base
    return index


def _hopping(loop: ir.Loop) -> list[ir.Access]:
    """Those that may be far off in the next round, so that what is just ahead may go unused."""
    changing, far = set(walk.assigned(loop.body)), set[ir.Var]()

    def is_far(*exprs: ir.Expr) -> bool:
        return any(e in far or _scales(e, changing) for e in walk.subexpressions(*exprs))

    for _ in range(2):  # a counter steps at the end of a round
        for stmt in walk.statements(loop.body):
            if (var := walk.target(stmt)) is not None:
                if not isinstance(stmt, ir.Assign) or is_far(stmt.value) or _strides(stmt):
                    far.add(var)
    return [a for a in accesses.accesses(loop.body) if a.array.rank > 1 or is_far(*a.index)]


def _is_short(expr: ir.Expr) -> bool:
    return isinstance(expr, ir.Const) and abs(expr.value) <= _SHORT_HOP


def _scales(expr: ir.Expr, changing: set[ir.Var]) -> bool:
    if not isinstance(expr, ir.Op) or expr.name != "mul" or any(map(_is_short, expr.args)):
        return False
    return not changing.isdisjoint(walk.variables(expr))


def _strides(stmt: ir.Assign) -> bool:
    """Whether a variable steps by something that may be large."""
    value = stmt.value
    args = value.args if isinstance(value, ir.Op) else ()
    return stmt.target in args and not any(map(_is_short, args))


def appends(body: ir.Body) -> frozenset[ir.Access]:
    """The writes to a place that a counter handed out. The next line will soon be wanted too."""
    counted = {a.target for a in walk.find(body, ir.Atomic) if a.name in ("add", "inc")}
    for stmt in walk.find(body, ir.Assign):
        if not counted.isdisjoint(walk.variables(stmt.value)):
            counted.add(stmt.target)
    return frozenset(
        access
        for access in accesses.accesses(body)
        if not isinstance(access, ir.Load) and not counted.isdisjoint(walk.variables(*access.index))
    )
