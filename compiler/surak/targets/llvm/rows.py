"""Running a kernel that names no block. A unit of work is one vector of a row, or of a band."""

from surak.analysis import uniformity
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import I64
from surak.targets.llvm.arrays import Arguments, Scratch
from surak.targets.llvm.builder import Block, Builder
from surak.targets.llvm.control import Emitter, Restart
from surak.targets.llvm.frame import Frame
from surak.targets.llvm.lanes import FULL, Value
from surak.targets.llvm.plan import Plan
from surak.targets.llvm.vectors import first_lanes


def units(b: Builder, arguments: Arguments, plan: Plan) -> str:
    _, second, third = (arguments.extent[axis] for axis in plan.axes)
    rows = b.let(f"mul i64 {b.divided_up(second, plan.band)}, {third}")
    return b.let(f"mul i64 {rows}, {b.divided_up(arguments.extent[plan.axis], plan.width)}")


def run(
    frame: Frame, arguments: Arguments, scratch: Scratch, kernel: ir.Kernel, plan: Plan
) -> None:
    """Run the units from %begin to below %end."""
    b = frame.lanes.b
    for declaration in walk.find(kernel.body, ir.Declare):
        frame.storage[declaration.array] = scratch.array(declaration.array)
    facts = uniformity.analyse(kernel.body, plan.lanes)
    height = arguments.extent[plan.axes[1]]
    bands = b.divided_up(height, plan.band)
    vectors = b.divided_up(arguments.extent[plan.axis], plan.width)
    first_row = b.let(f"udiv i64 %begin, {vectors}")
    last_row = b.let(f"udiv i64 {b.let('sub i64 %end, 1')}, {vectors}")
    with b.count(first_row, b.let(f"add i64 {last_row}, 1"), unroll=False) as row:
        before = b.let(f"mul i64 {row}, {vectors}")
        start = b.call("i64", "llvm.smax.i64", f"i64 {b.let(f'sub i64 %begin, {before}')}", "i64 0")
        stop = b.call(
            "i64", "llvm.smin.i64", f"i64 {b.let(f'sub i64 %end, {before}')}", f"i64 {vectors}"
        )
        band, layer = (b.let(f"{opcode} i64 {row}, {bands}") for opcode in ("urem", "udiv"))
        if plan.band == 1:
            _run_row(frame, arguments, kernel, plan, facts, (start, stop), [band, layer])
            return
        top = b.let(f"mul i64 {band}, {plan.band}")
        below = b.let(f"add i64 {top}, {plan.band}")
        bottom = b.call("i64", "llvm.umin.i64", f"i64 {below}", f"i64 {height}")
        with b.count(start, stop, unroll=False) as x, b.count(top, bottom, unroll=False) as y:
            span = x, b.let(f"add i64 {x}, 1")
            _run_row(frame, arguments, kernel, plan, facts, span, [y, layer])


def _run_row(
    frame: Frame,
    arguments: Arguments,
    kernel: ir.Kernel,
    plan: Plan,
    facts: uniformity.Uniformity,
    span: tuple[str, str],
    outer: list[str],
) -> None:
    """The fast form has a loop to itself, so that the general form takes none of its registers."""
    b, length = frame.lanes.b, arguments.extent[plan.axis]
    start, stop = (b.let(f"mul nuw nsw i64 {end}, {plan.width}") for end in span)
    whole = b.let(f"sub i64 {length}, {plan.width - 1}")
    fast_stop = b.call("i64", "llvm.smin.i64", f"i64 {stop}", f"i64 {whole}")
    before, again, fast, rest, done = (
        b.block,
        *(b.new_block(n) for n in ("again", "fast", "rest", "done")),
    )
    resumed, first = b.new_name(), b.new_name()
    b.jump(again)
    b.block = again
    b.jump(fast)
    b.block = fast
    point = dict(zip(plan.axes, (first, *outer), strict=True))
    frame.thread = [Value(I64, point[axis], plan.step(axis)) for axis in range(3)]
    for axis, value in enumerate(frame.thread):
        arguments.bind(ir.Id("global_idx", axis, kernel.index_type), value.text, value.stride or 0)

    def carry_on(emitter: Emitter, mask: Value, head: Block) -> str:
        """Run the body, and give the phi's entry for going round again."""
        if emitter.run(kernel.body, {}, mask) is None:
            return ""
        following = b.let(f"add nuw nsw i64 {first}, {plan.width}")
        b.jump(head)
        return f", [{following}, {b.block}]"

    general, looped = Restart(b.new_block("general")), ""
    if plan.has_fast_form:
        b.go_on_if(b.let(f"icmp slt i64 {first}, {fast_stop}"), rest)
        looped = carry_on(Emitter(frame, facts, general), FULL, fast)
    else:
        b.jump(rest)
    b.block = rest
    b.branch(b.let(f"icmp slt i64 {first}, {stop}"), general.block, done)
    b.block = general.block
    mask = FULL if plan.width == 1 else first_lanes(frame, b.let(f"sub i64 {length}, {first}"))
    resuming = carry_on(Emitter(frame, facts), mask, again)
    again.lines.insert(0, f"{resumed} = phi i64 [{start}, {before}]{resuming}")
    fast.lines.insert(0, f"{first} = phi i64 [{resumed}, {again}]{looped}")
    b.block = done
