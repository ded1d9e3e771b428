"""Counting into a private copy a few vectors late.

An offset that has only just left a vector register is known late, and the processor holds up each
later update in case it is to the same element. Offsets that were stored long ago hold up nothing.
"""

from collections.abc import Callable

from surak.ir import nodes as ir
from surak.ir.types import I32
from surak.targets.llvm.lanes import Lanes, Value, constant, scalar_type

VECTORS = 4  # that wait at any time
_BATCH = 8


class Backlog:
    """A ring of offsets into `copy`, to each of which `step` is still to be added.

    `room` holds the ring. At first each offset is `spare`, an element past those that count.
    """

    def __init__(self, lanes: Lanes, copy: str, step: ir.Const, room: str, spare: int) -> None:
        self._lanes, self._b = lanes, lanes.b
        self._copy, self._step, self._room = copy, step, room
        self._oldest = self._b.slot("i64", 8)
        self._b.do(f"store i64 0, ptr {self._oldest}")
        for first in range(0, VECTORS * lanes.width, lanes.width):
            lanes.write(lanes.vector(constant(spare, I32)), self._b.element("i32", room, first))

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
        oldest = b.let(f"load i64, ptr {self._oldest}")
        place = b.element("i32", self._room, oldest)
        self._drain(place, lanes.width)
        lanes.write(whole, place)
        following = b.let(f"add i64 {oldest}, {lanes.width}")
        following = b.let(f"urem i64 {following}, {VECTORS * lanes.width}")
        b.do(f"store i64 {following}, ptr {self._oldest}")
        return ""

    def clear(self) -> None:
        """Bring the copy up to date, once and for all."""
        self._drain(self._room, VECTORS * self._lanes.width)

    def _drain(self, offsets: str, length: int) -> None:
        lanes, b, type_ = self._lanes, self._b, self._step.type
        element, step = scalar_type(type_), constant(self._step.value, type_).text
        # Intel's processors add a register to memory in fewer steps than they increment it.
        step = b.let(f'call {element} asm "", "=r,0"({element} {step})')

        def count(number: str) -> None:
            offset = lanes.read(I32, 0, b.element("i32", offsets, number)).text
            pointer = b.element(element, self._copy, b.let(f"zext i32 {offset} to i64"))
            old = lanes.typed(lanes.read(type_, 0, pointer))
            lanes.write(Value(type_, b.let(f"add {old}, {step}"), 0), pointer)

        in_batches(lanes, length, count)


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
