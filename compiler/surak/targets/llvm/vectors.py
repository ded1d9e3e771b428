"""Running a piece of a kernel for one vector of threads."""

from collections.abc import Callable

from surak.analysis.uniformity import Uniformity
from surak.ir.types import BOOL
from surak.targets.llvm.control import Emitter, Restart
from surak.targets.llvm.frame import Frame
from surak.targets.llvm.lanes import FULL, Value


def run_vector(
    frame: Frame,
    facts: Uniformity,
    remaining: str | None,
    has_fast_form: bool,
    emit: Callable[[Emitter, Value], bool],
) -> None:
    """Emit the fast form and, if it is needed, the general form.

    `remaining` is an i64: how many threads are left in this row, or None if surely enough. `emit`
    writes the piece for a mask, and says whether its end is reached.
    """
    lanes, b = frame.lanes, frame.lanes.b
    general, done = Restart(b.new_block("general")), b.new_block("vector")
    if has_fast_form:
        if remaining is not None:
            b.go_on_if(b.let(f"icmp sge i64 {remaining}, {lanes.width}"), general.block)
        if emit(Emitter(frame, facts, general), FULL):
            b.jump(done)
    else:
        b.jump(general.block)
    if general.is_used or remaining is not None or not has_fast_form:
        b.block = general.block
        if emit(
            Emitter(frame, facts), FULL if remaining is None else first_lanes(frame, remaining)
        ):
            b.jump(done)
    b.block = done


def first_lanes(frame: Frame, count: str) -> Value:
    lanes, b = frame.lanes, frame.lanes.b
    capped = b.call("i64", "llvm.smin.i64", f"i64 {count}", f"i64 {lanes.width}")
    limit = lanes.splat("i32", b.let(f"trunc i64 {capped} to i32"))
    test = f"icmp slt {lanes.vector_of('i32')} {lanes.steps('i32', 1)}, {limit}"
    return Value(BOOL, b.let(test), None)
