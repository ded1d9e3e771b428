"""Private copies of small arrays that a kernel only counts into.

No thread can see an integer array that is touched only by `atomic_add` and `atomic_sub` with unused
results. So a task counts without locks in a copy of its own, and adds that in when it ends.
"""

from dataclasses import replace

from surak.analysis import accesses
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import I32, I64
from surak.targets.llvm.arrays import Scratch
from surak.targets.llvm.backlog import VECTORS, Backlog
from surak.targets.llvm.frame import Frame
from surak.targets.llvm.lanes import scalar_type
from surak.targets.llvm.plan import Plan

_BYTES = 32 * 1024
_WORK_FOR_EACH_ELEMENT = 16  # below this, clearing and adding in the copy would cost the more


class Tallies:
    def __init__(self, frame: Frame, scratch: Scratch, kernel: ir.Kernel, plan: Plan) -> None:
        self._frame = frame
        self._lengths: dict[ir.Array, str] = {}
        b = frame.lanes.b
        for array in _only_counted(kernel.body):
            if not frame.storage[array].dense:
                continue
            length = "1"
            for axis in range(array.rank):
                extent = frame.leaves[ir.Extent(array, axis, kernel.index_type)].text
                extent = extent if kernel.index_type is I64 else b.let(f"sext i32 {extent} to i64")
                length = b.let(f"mul i64 {length}, {extent}")
            work = b.let(f"mul i64 {b.let('sub i64 %end, %begin')}, {plan.work}")
            is_used = b.both(
                b.let(f"icmp ult i64 {b.let(f'sub i64 {length}, 1')}, {_BYTES // array.type.size}"),
                b.let(
                    f"icmp ule i64 {b.let(f'mul i64 {length}, {_WORK_FOR_EACH_ELEMENT}')}, {work}"
                ),
            )
            copy = scratch.take(_BYTES + array.type.size)
            size = b.let(
                f"select i1 {is_used}, i64 {b.let(f'mul i64 {length}, {array.type.size}')}, i64 0"
            )
            b.call("void", "llvm.memset.p0.i64", f"ptr {copy}", "i8 0", f"i64 {size}", "i1 false")
            backlog = None
            if (step := _only_step(kernel.body, array)) is not None:
                room = scratch.take(VECTORS * plan.width * I32.size)
                backlog = Backlog(frame.lanes, copy, step, room, _BYTES // array.type.size)
            storage = frame.storage[array]
            frame.storage[array] = replace(storage, tally=(is_used, copy), backlog=backlog)
            self._lengths[array] = length

    def hand_in(self) -> None:
        b = self._frame.lanes.b
        for array, length in self._lengths.items():
            storage, element = self._frame.storage[array], scalar_type(array.type)
            assert storage.tally is not None
            is_used, copy = storage.tally
            done = b.new_block("handed")
            b.go_on_if(is_used, done)
            if storage.backlog is not None:
                storage.backlog.clear()
            with b.count(0, length, unroll=False) as index:
                count = b.let(f"load {element}, ptr {b.element(element, copy, index)}")
                added = b.new_block("added")
                b.go_on_if(b.let(f"icmp ne {element} {count}, 0"), added)
                pointer = b.element(element, storage.pointer, index)
                b.let(f"atomicrmw add ptr {pointer}, {element} {count} monotonic")
                b.jump(added)
                b.block = added
            b.jump(done)
            b.block = done


def _only_step(body: ir.Body, array: ir.Array) -> ir.Const | None:
    """The constant that every atomic on an array adds, if there is one."""
    updates = {(a.name, a.args[0]) for a in walk.find(body, ir.Atomic) if a.array == array}
    match list(updates):
        case [("add", ir.Const() as step)]:
            return step
    return None


def _only_counted(body: ir.Body) -> list[ir.Array]:
    counted: dict[ir.Array, bool] = {}
    for access in accesses.accesses(body):
        counts = (
            isinstance(access, ir.Atomic) and access.name in ("add", "sub") and not access.target
        )
        counted[access.array] = counted.get(access.array, True) and counts
    return [a for a, only in counted.items() if only and a.space == "global" and a.type.is_integer]
