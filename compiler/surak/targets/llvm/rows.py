"""Running a kernel that names no block. A unit of work is one vector of one row of the launch."""

from surak.analysis import uniformity
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import I64
from surak.targets.llvm.arrays import Arguments, Scratch
from surak.targets.llvm.builder import Builder
from surak.targets.llvm.frame import Frame
from surak.targets.llvm.lanes import Value
from surak.targets.llvm.plan import Plan
from surak.targets.llvm.vectors import run_vector


def units(b: Builder, arguments: Arguments, plan: Plan) -> str:
    _, second, third = (arguments.extent[axis] for axis in plan.axes)
    rows = b.let(f"mul i64 {second}, {third}")
    return b.let(f"mul i64 {rows}, {b.divided_up(arguments.extent[plan.axis], plan.width)}")


def run(
    frame: Frame, arguments: Arguments, scratch: Scratch, kernel: ir.Kernel, plan: Plan
) -> None:
    """Run the units from %begin to below %end."""
    b = frame.lanes.b
    for declaration in walk.find(kernel.body, ir.Declare):
        frame.storage[declaration.array] = scratch.array(declaration.array)
    facts = uniformity.analyse(kernel.body, plan.lanes)
    length, height, _ = (arguments.extent[axis] for axis in plan.axes)
    vectors = b.divided_up(arguments.extent[plan.axis], plan.width)
    first_row = b.let(f"udiv i64 %begin, {vectors}")
    last_row = b.let(f"udiv i64 {b.let('sub i64 %end, 1')}, {vectors}")
    with b.count(first_row, b.let(f"add i64 {last_row}, 1"), unroll=False) as row:
        before = b.let(f"mul i64 {row}, {vectors}")
        start = b.call("i64", "llvm.smax.i64", f"i64 {b.let(f'sub i64 %begin, {before}')}", "i64 0")
        stop = b.call(
            "i64", "llvm.smin.i64", f"i64 {b.let(f'sub i64 %end, {before}')}", f"i64 {vectors}"
        )
        outer = [b.let(f"{opcode} i64 {row}, {height}") for opcode in ("urem", "udiv")]
        with b.count(start, stop, unroll=False) as vector:
            first = b.let(f"mul nuw nsw i64 {vector}, {plan.width}")
            point = dict(zip(plan.axes, (first, *outer), strict=True))
            frame.thread = [Value(I64, point[axis], int(axis == plan.axis)) for axis in range(3)]
            for axis, value in enumerate(frame.thread):
                id_ = ir.Id("global_idx", axis, kernel.index_type)
                arguments.bind(id_, value.text, int(axis == plan.axis))
            run_vector(
                frame,
                facts,
                b.let(f"sub i64 {length}, {first}"),
                plan.has_fast_form,
                lambda emitter, mask: emitter.run(kernel.body, {}, mask) is not None,
            )
