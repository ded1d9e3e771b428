"""Making a block take its grid-stride loops in step.

A target that runs one vector of threads at a time would take `for i in range(id, n, threads)` to
its end for each vector, leaping through memory. With a barrier in the loop, each iteration of the
block reads one run of it.
"""

from dataclasses import replace

from surak.analysis import accesses, uniformity
from surak.ir import build, walk
from surak.ir import nodes as ir

_LEAST_STEP = 64
_MOST_LOOPS = 8  # each costs a run of the analysis


def keep_in_step(body: ir.Body, block: ir.Dims) -> ir.Body:
    """Loops are changed only where the whole block reaches them with the same bounds."""
    group = uniformity.block_group(block, accesses.changing(body, {}))
    for loop in [loop for loop in walk.find(body, ir.For) if _leaps(loop)][:_MOST_LOOPS]:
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


def _with_loop_in_step(body: ir.Body, label: ir.Label) -> ir.Body:
    def change(stmt: ir.Stmt) -> list[ir.Stmt]:
        return _in_step(stmt) if isinstance(stmt, ir.For) and stmt.label is label else [stmt]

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
