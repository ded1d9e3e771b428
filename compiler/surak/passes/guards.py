"""Bounds guards: making them explicit, and moving them out of loops."""

from collections.abc import Callable
from dataclasses import replace

from surak.ir import build, messages, walk
from surak.ir import nodes as ir
from surak.ir.types import Type
from surak.position import NOWHERE

_NEVER_SHOWN = messages.message("", (), NOWHERE, "")


def insert_guards(
    kernel: ir.Kernel, is_proved: Callable[[ir.Stmt, int], bool] = lambda access, axis: False
) -> ir.Kernel:
    """Put a `Check` for each axis before each access. After this an access is taken to be safe."""

    def guard(stmt: ir.Stmt) -> list[ir.Stmt]:
        if not isinstance(stmt, ir.Access):
            return [stmt]
        axes = range(len(stmt.index))
        checks = (_guard(stmt, axis, kernel.index_type, is_proved(stmt, axis)) for axis in axes)
        return [*checks, stmt]

    return replace(kernel, body=walk.map_body(kernel.body, guard))


def _guard(access: ir.Access, axis: int, index_type: Type, proved: bool) -> ir.Check:
    array, index = access.array, access.index[axis]
    if access.field is not None and axis >= array.rank:
        extent: ir.Expr = ir.Const(access.field.axes[axis - array.rank][0], index_type)
    else:
        extent = ir.length(array, axis, index_type, access.pos)
    inside = build.op("below", index, build.cast(extent, index.type))
    if proved:
        return ir.Check(inside, _NEVER_SHOWN, (), access.pos, proved)
    message = messages.bounds_message(access, axis, index, extent)
    return ir.Check(inside, message, (index, extent), access.pos)


def hoist_checks(body: ir.Body) -> ir.Body:
    """Make a check once, before a counted loop, if every iteration would make it alike."""
    return walk.map_body(body, lambda stmt: _hoist(stmt) if isinstance(stmt, ir.For) else [stmt])


def _hoist(loop: ir.For) -> list[ir.Stmt]:
    if not isinstance(loop.step, ir.Const) or walk.find(loop.body, ir.Print):
        return [loop]
    ends = (loop.start, loop.stop) if loop.step.value > 0 else (loop.stop, loop.start)
    is_empty = build.negate(build.op("lt", *ends))
    changing = walk.assigned([loop])
    hoisted: list[ir.Stmt] = []
    kept: list[ir.Stmt] = []
    surely_reached = True
    for stmt in loop.body:
        reads = walk.variables(*walk.operands(stmt))
        if surely_reached and isinstance(stmt, ir.Check) and changing.keys().isdisjoint(reads):
            hoisted.append(replace(stmt, condition=build.op("or", is_empty, stmt.condition)))
        else:
            kept.append(stmt)
            surely_reached = surely_reached and not walk.escapes([stmt])
    return [*hoisted, replace(loop, body=tuple(kept))]
