"""Counting into a private copy later, many vectors at a time.

An offset that has only just left a vector register is known late, and the processor holds up each
later update in case it is to the same element. Offsets that were stored long ago hold up nothing.
"""

from collections.abc import Callable

from surak.ir import nodes as ir
from surak.ir.types import I32
from surak.targets.llvm.lanes import Lanes, Value, constant, scalar_type

CAPACITY = 1024  # a multiple of every width
_BATCH = 8


class Backlog:
    """Offsets into `copy`, to each of which `step` is still to be added. `room` holds them."""

    def __init__(self, lanes: Lanes, copy: str, step: ir.Const, room: str) -> None:
        self._lanes, self._b = lanes, lanes.b
        self._copy, self._step, self._room = copy, step, room
        self._length = self._b.slot("i64", 8)
        self._b.do(f"store i64 0, ptr {self._length}")

    def add(self, pointer: str, offsets: Value) -> str:
        """One for each lane, counted from a pointer into the copy."""
        lanes, b = self._lanes, self._b
        at, start = (b.let(f"ptrtoint ptr {p} to i64") for p in (pointer, self._copy))
        ahead = b.let(f"sdiv i64 {b.let(f'sub i64 {at}, {start}')}, {self._step.type.size}")
        first = lanes.vector(Value(I32, b.let(f"trunc i64 {ahead} to i32"), 0))
        rest = offsets.text
        if offsets.type is not I32:
            rest = b.let(f"trunc {lanes.typed(offsets)} to {lanes.vector_of('i32')}")
        whole = Value(I32, b.let(f"add {lanes.typed(first)}, {rest}"), None)
        length = b.let(f"load i64, ptr {self._length}")
        lanes.write(whole, b.element("i32", self._room, length))
        length = b.let(f"add i64 {length}, {lanes.width}")
        b.do(f"store i64 {length}, ptr {self._length}")
        return b.choose(b.let(f"icmp eq i64 {length}, {CAPACITY}"), "void", self._drain, str)

    def clear(self) -> None:
        """Bring the copy up to date."""
        b = self._b
        length = b.let(f"load i64, ptr {self._length}")
        b.choose(b.let(f"icmp ne i64 {length}, 0"), "void", self._drain, str)

    def _drain(self) -> str:
        lanes, b, type_ = self._lanes, self._b, self._step.type
        element, step = scalar_type(type_), constant(self._step.value, type_).text

        def count(number: str) -> None:
            offset = lanes.read(I32, 0, b.element("i32", self._room, number)).text
            pointer = b.element(element, self._copy, b.let(f"zext i32 {offset} to i64"))
            old = lanes.typed(lanes.read(type_, 0, pointer))
            lanes.write(Value(type_, b.let(f"add {old}, {step}"), 0), pointer)

        in_batches(lanes, b.let(f"load i64, ptr {self._length}"), count)
        b.do(f"store i64 0, ptr {self._length}")
        return ""


def in_batches(lanes: Lanes, stop: str | int, code: Callable[[str], None]) -> str:
    """A loop to a multiple of the width, for code that costs less than a loop's trip does.

    Some loop must stay, or LLVM extracts each lane from a register, which is slower than a load.
    """
    b, batch = lanes.b, min(_BATCH, lanes.width)
    with b.count(0, b.let(f"udiv i64 {stop}, {batch}"), unroll=False) as trip:
        first = b.let(f"mul i64 {trip}, {batch}")
        for k in range(batch):
            code(b.let(f"add i64 {first}, {k}"))
    return ""
