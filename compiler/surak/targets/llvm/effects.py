"""The statements that hold no other statements, for the lanes of a mask."""

from collections.abc import Sequence

from surak.ir import nodes as ir
from surak.targets.llvm import atomics, fetching, memory, subgroups
from surak.targets.llvm.frame import Frame
from surak.targets.llvm.lanes import FULL, ByLane, Value, constant, scalar_type
from surak.targets.llvm.memory import Place


def perform(frame: Frame, stmt: ir.Stmt, operands: Sequence[Value], mask: Value) -> Value | None:
    """Emit a statement, given the values of its operands in order, and give its result."""
    if isinstance(stmt, ir.Atomic):
        return atomics.atomic(frame.lanes, stmt, frame.storage[stmt.array], operands, mask)
    if isinstance(stmt, ir.Load | ir.Store):
        storage = frame.storage[stmt.array].of_field(frame.lanes.b, stmt.field)
        place = Place(frame.lanes, storage, operands[: len(stmt.index)])
        if mask is FULL and stmt in frame.storage[stmt.array].streams:
            fetching.fetch_ahead(place)
        if isinstance(stmt, ir.Load):
            return memory.load(place, mask)
        if stmt in frame.storage[stmt.array].appends:
            fetching.fetch_next_line(place)
        memory.store(place, operands[-1], mask)
    elif isinstance(stmt, ir.Call):
        return _call(frame, stmt.callee, operands, mask)
    elif isinstance(stmt, ir.Subgroup) and stmt.target is not None:
        return subgroups.operation(frame.lanes, stmt.name, operands, mask)
    elif isinstance(stmt, ir.Fence) and stmt.scope == "device":
        frame.lanes.b.do("fence seq_cst")  # one worker runs a block in order, and needs no fence
    elif isinstance(stmt, ir.Print):
        frame.print(stmt.message, operands, mask)
    elif isinstance(stmt, ir.Declare) and stmt.array.space == "local" and stmt.zeroed:
        clear(frame, stmt.array, mask)
    return None


def clear(frame: Frame, array: ir.Array, mask: Value) -> None:
    """Zero a shared array, or the running lanes' local arrays."""
    lanes, storage = frame.lanes, frame.storage[array]
    length = frame.lengths[array]
    if mask is FULL:
        size = lanes.b.let(
            f"mul i64 {length}, {array.type.size * lanes.width**storage.lane_stride}"
        )
        operands = f"ptr align {array.type.size} {storage.pointer}", "i8 0", f"i64 {size}"
        lanes.b.call("void", "llvm.memset.p0.i64", *operands, "i1 false")
        return
    with lanes.b.count(0, length) as index:
        row = lanes.b.let(f"mul i64 {index}, {lanes.width}")
        pointer = lanes.b.element(lanes.stored_type(array.type, 0), storage.pointer, row)
        old = lanes.read(array.type, None, pointer)
        lanes.write(lanes.select(mask, constant(0, array.type), old), pointer)


def _call(frame: Frame, callee: ir.Function, args: Sequence[Value], mask: Value) -> Value:
    lanes, type_ = frame.lanes, callee.result.type

    def call(scalars: Sequence[Value]) -> Value:
        name = frame.function_name(callee)
        return Value(type_, lanes.b.call(scalar_type(type_), name, *map(lanes.typed, scalars)), 0)

    if all(arg.stride == 0 for arg in args):
        return call(args)
    columns, results = [ByLane(lanes, arg) for arg in args], ByLane.zeros(lanes, type_)
    with lanes.each(mask) as lane:
        results[lane] = call([column[lane] for column in columns])
    return results.whole()
