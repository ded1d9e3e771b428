"""For a compiler that takes a loop with no side effect to end, as C++ may and ptxas does.

It deletes such a loop, and the code after it runs although the loop's test never failed. A guard
that was dropped on the strength of that test is then missing. So a loop that may never end counts
its trips, and makes a fence each time that the count wraps.
"""

from collections.abc import Collection, Iterator

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import const, op
from surak.ir.types import U32


def with_progress(body: ir.Body, original: ir.Kernel) -> ir.Body:
    """The loops that lowering adds, and those over a `range`, all end."""
    idle = {loop.label for loop in walk.find(original.body, ir.Loop) if _may_idle(loop)}

    def counted(stmt: ir.Stmt) -> ir.Body:
        if not (isinstance(stmt, ir.Loop) and stmt.label in idle and walk.falls_through(stmt.body)):
            return (stmt,)
        trips, pos = ir.Var("trips", U32, stmt.pos), stmt.pos
        count = ir.Assign(trips, op("add", trips, 1), pos)
        fence = ir.If(op("eq", trips, 0), (ir.Fence("block", pos),), (), pos)
        loop = ir.Loop(stmt.label, (*stmt.body, count, fence), pos)
        return ir.Assign(trips, const(0, U32), pos), loop

    return walk.map_body(body, counted) if idle else body


def _may_idle(loop: ir.Loop) -> bool:
    """Each trip that comes round again has run every statement at the top of the body."""
    if any(isinstance(stmt, ir.Barrier | ir.Atomic) for stmt in loop.body):
        return False
    assigned = walk.assigned(loop.body)
    counters = [var for stmt in loop.body if (var := _stepped(stmt)) and assigned[var] == 1]
    return not any(_must_fail(test, counters, assigned) for test in _tests(loop))


def _stepped(stmt: ir.Stmt) -> ir.Var | None:
    """An integer that moves by an odd step comes to take every value of its type."""
    match stmt:
        case ir.Assign(var, ir.Op("add" | "sub", (old, ir.Const(step)))) if old is var:
            return var if var.type.is_integer and step % 2 else None
    return None


def _tests(loop: ir.Loop) -> Iterator[ir.Expr]:
    """Conditions that hold on every trip but the last."""
    for stmt in loop.body:
        match stmt:
            case ir.If(ir.Op("not", (test,)), (ir.Exit(),)):
                yield from _conjuncts(test)


def _conjuncts(test: ir.Expr) -> list[ir.Expr]:
    if isinstance(test, ir.Op) and test.name == "and":
        return [part for arg in test.args for part in _conjuncts(arg)]
    return [test]


def _must_fail(test: ir.Expr, counters: list[ir.Var], assigned: Collection[ir.Var]) -> bool:
    """It does, at the latest, when a counter equals a bound that stays as it is."""
    if not (isinstance(test, ir.Op) and test.name in ("lt", "ne")):
        return False
    moving = [var for var in walk.variables(test) if var in assigned]
    return len(moving) == 1 and moving[0] in counters and moving[0] in test.args
