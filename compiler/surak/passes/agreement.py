"""Telling the uniformity analysis which branches the solver has shown a block to take alike."""

from collections.abc import Collection
from dataclasses import replace

from surak.ir import build, types, walk
from surak.ir import nodes as ir
from surak.ir.build import cast, op


def with_agreement(
    kernel: ir.Kernel, agreed: Collection[ir.Stmt], unreached: Collection[ir.Stmt]
) -> ir.Kernel:
    """A statement that holds no other stays the very same object."""

    def rewritten(body: ir.Body) -> ir.Body:
        out: list[ir.Stmt] = []
        for stmt in body:
            new = walk.map_bodies(stmt, rewritten)
            if stmt in unreached:
                var = walk.target(stmt)
                out += [ir.Assign(var, build.const(0, var.type), stmt.pos)] if var else []
            elif stmt in agreed and isinstance(new, ir.If):
                out.append(replace(new, condition=op("agreed", new.condition)))
            elif stmt in agreed and isinstance(new, ir.For):
                out += _by_trips(new)
            else:
                out.append(new)
        return tuple(out)

    return replace(kernel, body=rewritten(kernel.body)) if agreed or unreached else kernel


def _by_trips(loop: ir.For) -> list[ir.Stmt]:
    """Threads whose ranges differ may still make the same number of trips, so count those."""
    type_, pos = loop.counter.type, loop.pos
    start, stop, step = (ir.Var(name, type_, pos) for name in ("start", "stop", "step"))
    plain, rises = types.unsigned(type_), op("lt", 0, step)
    distance = cast(op("select", rises, op("sub", stop, start), op("sub", start, stop)), plain)
    stride = cast(op("select", rises, step, op("neg", step)), plain)
    runs = op("select", rises, op("lt", start, stop), op("lt", stop, start))
    trips = op("select", runs, op("add", op("floordiv", op("sub", distance, 1), stride), 1), 0)
    trip, zero, one = ir.Var("trip", plain, pos), build.const(0, plain), build.const(1, plain)
    count = ir.Assign(loop.counter, op("add", start, op("mul", cast(trip, type_), step)), pos)
    return [
        *map(ir.Assign, (start, stop, step), walk.operands(loop), [pos] * 3),
        ir.For(loop.label, trip, zero, op("agreed", trips), one, (count, *loop.body), pos),
    ]
