"""Making a block take its grid-stride loops in step.

A target that runs one vector of threads at a time would take `for i in range(id, n, threads)` to
its end for each vector, leaping through memory. With a barrier in the loop, each iteration of the
block reads one run of it.
"""

from collections.abc import Callable
from dataclasses import replace

from surak.analysis import accesses, uniformity
from surak.ir import build, walk
from surak.ir import nodes as ir

_LEAST_STEP = 64
_MOST_LOOPS = 8  # each costs a run of the analysis


def keep_in_step(body: ir.Body, block: ir.Dims) -> ir.Body:
    """Loops are changed only where the whole block reaches them with the same bounds."""
    group = uniformity.block_group(block, accesses.changing(body, {}))
    loops = walk.find(body, ir.For)
    for loop in [loop for loop in loops if _leaps(loop) or _by_blocks(loop, block)][:_MOST_LOOPS]:
        trial = _with_loop_in_step(body, loop.label)
        apart = uniformity.analyse(trial, group).apart
        if not any(isinstance(stmt, ir.Barrier) for stmt in apart):
            body = trial
    return body


def _leaps(loop: ir.For) -> bool:
    start, step = loop.start, loop.step
    if not (isinstance(start, ir.Id) and start.kind in ("global_idx", "thread_idx")):
        return False
    is_long = step == ir.Id("global_dim", 0, step.type) or (
        isinstance(step, ir.Const) and step.value >= _LEAST_STEP
    )
    reads_memory = any(access.array.space == "global" for access in accesses.accesses(loop.body))
    return start.axis == 0 and is_long and reads_memory and not walk.escapes(loop.body)


def _by_blocks(loop: ir.For, block: ir.Dims) -> bool:
    """Whether it only streams, at an index such as `(first + k) * block_dim.x + thread_idx.x`."""
    if block[0] < _LEAST_STEP or block[1:] != (1, 1) or walk.escapes(loop.body):
        return False
    if any(
        isinstance(s, ir.Barrier | ir.Loop | ir.For | ir.Declare)
        for s in walk.statements(loop.body)
    ):
        return False
    changing = {loop.counter, *walk.assigned(loop.body)}

    def hops(expr: ir.Expr) -> bool:
        args = expr.args if isinstance(expr, ir.Op) and expr.name == "mul" else ()
        is_by_block = any(isinstance(arg, ir.Const) and arg.value == block[0] for arg in args)
        return is_by_block and not changing.isdisjoint(walk.variables(expr))

    reads_memory = any(access.array.space == "global" for access in accesses.accesses(loop.body))
    return reads_memory and any(map(hops, walk.expressions(loop.body)))


def _with_loop_in_step(body: ir.Body, label: ir.Label) -> ir.Body:
    def change(stmt: ir.Stmt) -> list[ir.Stmt]:
        if not (isinstance(stmt, ir.For) and stmt.label is label):
            return [stmt]
        if _leaps(stmt):
            return _in_step(stmt)
        return [replace(stmt, body=(*stmt.body, ir.Barrier(stmt.pos)))]

    return walk.map_body(body, change)


def _in_step(loop: ir.For) -> list[ir.Stmt]:
    """Count for the block's first thread, which makes the most trips. No sum here can wrap."""
    type_, pos = loop.counter.type, loop.pos
    thread, corner, stop = (
        ir.Id("thread_idx", 0, type_),
        ir.Var("corner", type_),
        ir.Var("stop", type_),
    )
    start: ir.Expr = build.const(0, type_)
    if loop.start != thread:
        start = build.op("mul", ir.Id("block_idx", 0, type_), ir.Id("block_dim", 0, type_))
    has_work = build.op("lt", thread, build.op("sub", stop, corner))
    work = (ir.Assign(loop.counter, build.op("add", corner, thread), pos), *loop.body)
    body = (ir.If(has_work, work, (), pos), ir.Barrier(pos))
    return [
        ir.Assign(stop, loop.stop, pos),
        replace(loop, counter=corner, start=start, stop=stop, body=body),
    ]


def count_while_loops(body: ir.Body) -> ir.Body:
    """Give `i = id; while i < n: ...; i += threads` a counted form, for when `i` cannot wrap."""
    assignments = walk.assigned(body)
    starts = {a.target: a.value for a in walk.find(body, ir.Assign) if isinstance(a.value, ir.Id)}

    def change(stmt: ir.Stmt) -> list[ir.Stmt]:
        loop = _as_counted(stmt, starts) if isinstance(stmt, ir.Loop) else None
        if loop is None or not _leaps(loop) or assignments[loop.counter] != 2:
            return [stmt]
        reads = [sum(e is loop.counter for e in walk.expressions(part)) for part in (body, [stmt])]
        if reads[0] != reads[1]:
            return [stmt]
        is_safe = build.op("le", loop.stop, build.op("sub", loop.counter.type.max, loop.step))
        labelled = (s for s in walk.statements([loop]) if isinstance(s, ir.Labelled))
        fresh: dict[object, object] = {s.label: ir.Label(s.label.name) for s in labelled}
        fresh[loop.counter] = replace(loop.counter)
        return [ir.If(is_safe, walk.rename((loop,), fresh), (stmt,), stmt.pos)]

    # A loop inside another is entered more than once, but its counter may be set only once.
    return _outside_loops(body, change)


def _outside_loops(body: ir.Body, change: Callable[[ir.Stmt], list[ir.Stmt]]) -> ir.Body:
    out: list[ir.Stmt] = []
    for stmt in body:
        if isinstance(stmt, ir.If | ir.Block):
            stmt = walk.map_bodies(stmt, lambda inner: _outside_loops(inner, change))
        out.extend(change(stmt))
    return tuple(out)


def _as_counted(loop: ir.Loop, starts: dict[ir.Var, ir.Id]) -> ir.For | None:
    match loop.body:
        case (
            ir.If(ir.Op("not", (ir.Op("lt", (ir.Var() as counter, stop)),)), (ir.Exit(label),), ()),
            *work,
            ir.Assign(target, ir.Op("add", (moved, step))),
        ) if label is loop.label and counter is target is moved and counter in starts:
            is_fixed = walk.assigned(loop.body).keys().isdisjoint(walk.variables(stop, step))
            if is_fixed and counter not in walk.assigned(work) and not walk.find(work, ir.Declare):
                return ir.For(label, counter, starts[counter], stop, step, tuple(work), loop.pos)
    return None
