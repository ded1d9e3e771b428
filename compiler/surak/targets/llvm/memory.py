"""Loads and stores: one scalar, one vector, or lane by lane, as the addresses allow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from surak.ir.nodes import Access, Field
from surak.ir.types import BOOL, I32, I64, U8, Type
from surak.targets.llvm import bypassing
from surak.targets.llvm.arithmetic import widen
from surak.targets.llvm.backlog import Backlog
from surak.targets.llvm.builder import Builder
from surak.targets.llvm.fetching import fetch_each
from surak.targets.llvm.lanes import FULL, ByLane, Lanes, Value, scalar_type

_REGISTER_BYTES = 32
_SHUFFLED_STRIDE = 4  # up to here, loading the gaps too is quicker than a gather


@dataclass(frozen=True)
class Storage:
    """Where an array is. Strides count units of its alignment, and are constants or i64 values.

    A `private` array belongs to one worker and has a vector's length of room on each side, so
    lanes that are not running may read it, and write back what they read. `lane_stride` is 1 when
    each lane has its own array, interleaved with the others'.
    """

    type: Type
    pointer: str
    strides: tuple[int | str, ...]
    small: bool  # every element's offset fits an i32
    dense: bool
    private: bool = False
    lane_stride: int = 0
    tally: tuple[str, str] | None = None  # whether atomics go to a private copy, and where it is
    backlog: Backlog | None = None  # for that copy, if every atomic adds the same
    streams: frozenset[Access] = frozenset()
    appends: frozenset[Access] = frozenset()
    fenced: bool = True  # the kernel has a fence, which may order through an atomic on it
    is_large: str = "false"  # an i1: whether scattered stores to it are to fetch their lines first
    bypass: bypassing.Bypass | None = None

    def of_field(self, b: Builder, field: Field | None) -> "Storage":
        """One scalar of each aggregate element, as if it were an array of its own."""
        if field is None:
            return self
        size, scale = field.type.size, self.type.align // field.type.size
        strides = [
            n * scale if isinstance(n, int) else b.let(f"mul i64 {n}, {scale}")
            for n in self.strides
        ]
        strides.extend(stride // size for _, stride in field.axes)
        pointer = b.element("i8", self.pointer, field.offset)
        return Storage(
            field.type, pointer, tuple(strides), False, self.dense, is_large=self.is_large
        )


class Place:
    """The elements that the lanes name: a pointer, and each lane's offset from it.

    The offset is `lane * step + spread`, where `step` is a constant or an i64 value and `spread`,
    if there is one, is a vector.
    """

    def __init__(self, lanes: Lanes, storage: Storage, index: Sequence[Value]) -> None:
        self.lanes = lanes
        self.storage = storage
        self.type = storage.type
        self._b = b = lanes.b
        self._element = lanes.stored_type(storage.type, 0)
        self._offset_type = I32 if storage.small else I64
        self.pointer = storage.pointer
        self.step: int | str = storage.lane_stride
        self._spread: Value | None = None
        is_spread = any(part.stride is None for part in index)
        for part, stride in zip(index, storage.strides, strict=True):
            if part.stride is None or (is_spread and part.stride):
                self._add_spread(lanes.vector(part), stride)
                continue
            first = part if part.type.bits == 64 else widen(lanes, part, I64)
            offset = b.let(f"mul i64 {first.text}, {stride}")
            self.pointer = b.element(self._element, self.pointer, offset)
            self._add_step(part.stride, stride)

    def _add_step(self, times: int, stride: int | str) -> None:
        if isinstance(self.step, int) and isinstance(stride, int):
            self.step += times * stride
        elif times:
            self.step = self._b.let(
                f"add i64 {self.step}, {self._b.let(f'mul i64 {stride}, {times}')}"
            )

    def _as_offset(self, value: Value) -> Value:
        wanted = self._offset_type
        if value.type.bits == wanted.bits:
            return Value(wanted, value.text, value.stride)
        opcode = "sext" if value.type.bits < wanted.bits else "trunc"
        result = self.lanes.type_of(wanted, value.stride)
        return Value(
            wanted, self._b.let(f"{opcode} {self.lanes.typed(value)} to {result}"), value.stride
        )

    def _scaled(self, vector: Value, stride: int | str) -> Value:
        factor = self._as_offset(
            Value(I64 if isinstance(stride, str) else self._offset_type, str(stride), 0)
        )
        product = (
            f"mul {self.lanes.typed(self._as_offset(vector))}, {self.lanes.vector(factor).text}"
        )
        return Value(self._offset_type, self._b.let(product), None)

    def _add_spread(self, vector: Value, stride: int | str) -> None:
        self._spread = self._sum(self._scaled(vector, stride), self._spread)

    def _sum(self, a: Value, b: Value | None) -> Value:
        return (
            a
            if b is None
            else Value(a.type, self._b.let(f"add {self.lanes.typed(a)}, {b.text}"), None)
        )

    @property
    def is_uniform(self) -> bool:
        return self._spread is None and self.step == 0

    @property
    def is_regular(self) -> bool:
        return self._spread is None

    def offsets(self) -> Value:
        ramp = Value(self._offset_type, self.lanes.steps(scalar_type(self._offset_type), 1), None)
        return self._sum(self._scaled(ramp, self.step), self._spread)

    def at(self, offset: str | int) -> str:
        return self._b.element(self._element, self.pointer, offset)

    def wide(self, offset: Value) -> str:
        return offset.text if offset.type is I64 else self._b.let(f"sext i32 {offset.text} to i64")

    def by_lane(self) -> Callable[[str], str]:
        """For use in a loop over lanes: from a lane's number to its pointer."""
        if self._spread is None:
            return lambda lane: self.at(self._b.let(f"mul i64 {lane}, {self.step}"))
        offsets = ByLane(self.lanes, self.offsets())
        return lambda lane: self.at(self.wide(offsets[lane]))

    def pointers(self, offsets: Value) -> str:
        text = self._b.let(
            f"getelementptr {self._element}, ptr {self.pointer}, {self.lanes.typed(offsets)}"
        )
        return f"{self.lanes.vector_of('ptr')} {text}"

    def if_consecutive(
        self, mask: Value, type_: str, run: Callable[[str], str], scattered: Callable[[Value], str]
    ) -> str:
        """Indices such as `min(i + 1, n - 1)` or `i % n` are consecutive for most vectors."""
        lanes, offsets = self.lanes, self.offsets()
        if self.storage.lane_stride:
            return scattered(offsets)
        first = lanes.lane(offsets, 0)
        ramp = lanes.vector(Value(offsets.type, first.text, 1))
        same = Value(BOOL, self._b.let(f"icmp eq {lanes.typed(offsets)}, {ramp.text}"), None)
        test = lanes.all(lanes.both(mask, same))
        return self._b.choose(
            test, type_, lambda: run(self.at(self.wide(first))), lambda: scattered(offsets)
        )


def load(place: Place, mask: Value) -> Value:
    lanes = place.lanes
    if place.is_uniform:
        return lanes.read(place.type, 0, place.pointer)
    stored = lanes.stored_type(place.type, None)

    def run(pointer: str) -> str:
        return lanes.b.let(f"load {stored}, ptr {pointer}, align {place.type.size}")

    if not place.is_regular:
        text = place.if_consecutive(
            mask, stored, run, lambda offsets: _gather(place, offsets, mask)
        )
    elif place.step == 1 and (mask is FULL or place.storage.private):
        text = run(place.pointer)
    elif place.step == 1 and place.type.size >= 4:
        name = f"llvm.masked.load.{lanes.suffix(place.type, None)}.p0"
        operands = _aligned(place, f"ptr {place.pointer}"), lanes.operand(mask)
        text = lanes.b.call(stored, name, *operands, f"{stored} zeroinitializer")
    else:
        text = lanes.b.choose(
            lanes.all(mask),
            stored,
            lambda: _load_stepped(place),
            lambda: _load_by_lane(place, mask),
        )
    return lanes.from_memory(place.type, text, None)


def _aligned(place: Place, pointer: str) -> str:
    type_, _, text = pointer.rpartition(" ")
    return f"{type_} align {place.type.size} {text}"


def _load_stepped(place: Place) -> str:
    lanes, b, step = place.lanes, place.lanes.b, place.step
    element, width, size = lanes.stored_type(place.type, 0), lanes.width, place.type.size
    if isinstance(step, int) and abs(step) <= (_SHUFFLED_STRIDE if place.storage.dense else 1):
        low = min(0, step * (width - 1))
        span = f"<{abs(step) * (width - 1) + 1} x {element}>"
        whole = b.let(f"load {span}, ptr {place.at(low)}, align {size}")
        order = f"{lanes.vector_of('i32')} {lanes.steps('i32', step, -low)}"
        return b.let(f"shufflevector {span} {whole}, {span} poison, {order}")
    vector, pointer = "poison", place.pointer
    for lane in range(width):
        item = b.let(f"load {element}, ptr {pointer}, align {size}")
        vector = b.let(
            f"insertelement {lanes.vector_of(element)} {vector}, {element} {item}, i64 {lane}"
        )
        pointer = b.element(element, pointer, step)
    return vector


def _load_by_lane(place: Place, mask: Value) -> str:
    lanes = place.lanes
    result, pointer_of = ByLane.zeros(lanes, place.type), place.by_lane()
    with lanes.each(mask) as lane:
        result[lane] = lanes.read(place.type, 0, pointer_of(lane))
    return lanes.to_memory(result.whole()).rpartition(" ")[2]


def _gather(place: Place, offsets: Value, mask: Value) -> str:
    """A lane that is not running reads what the first running lane does, so nothing branches."""
    lanes = place.lanes
    if mask is not FULL:
        offsets = lanes.select(mask, offsets, lanes.lane(offsets, lanes.first(mask)))
    stored = lanes.stored_type(place.type, None)
    if lanes.b.module.gathers_slowly:
        return _gather_through_memory(place, offsets)
    name = f"llvm.masked.gather.{_memory_suffix(place)}.v{lanes.width}p0"
    pointers = _aligned(place, place.pointers(offsets))
    return lanes.b.call(stored, name, pointers, lanes.operand(FULL), f"{stored} poison")


def _gather_through_memory(place: Place, offsets: Value) -> str:
    """LLVM would work out each address in a vector and extract it, in twice the instructions."""
    lanes, b = place.lanes, place.lanes.b
    slot, offset = b.slot(lanes.type_of(offsets.type, None)), scalar_type(offsets.type)
    lanes.write(offsets, slot)
    element, vector = lanes.stored_type(place.type, 0), "poison"
    for lane in range(lanes.width):
        own = b.let(f"load volatile {offset}, ptr {b.element(offset, slot, lane)}")
        pointer = place.at(place.wide(Value(offsets.type, own, 0)))
        item = b.let(f"load {element}, ptr {pointer}, align {place.type.size}")
        so_far = f"{lanes.vector_of(element)} {vector}"
        vector = b.let(f"insertelement {so_far}, {element} {item}, i64 {lane}")
    return vector


def _memory_suffix(place: Place) -> str:
    return place.lanes.suffix(U8 if place.type is BOOL else place.type, None)


def store(place: Place, value: Value, mask: Value) -> None:
    lanes, b = place.lanes, place.lanes.b
    if place.is_uniform:  # the lanes agree, or they race
        lanes.write(lanes.reshape(value, 0, mask), place.pointer)
        return
    vector = lanes.vector(value)

    def run(pointer: str) -> str:
        lanes.write(vector, pointer)
        return ""

    def by_lane(*_: Value) -> str:
        if mask is FULL and b.module.gathers_slowly:
            return _scatter_from_registers(place, vector)
        values, pointer_of = ByLane(lanes, value), place.by_lane()
        fetch_each(place, pointer_of, mask)
        with lanes.each(mask) as lane:
            lanes.write(values[lane], pointer_of(lane))
        return ""

    if not place.is_regular:
        place.if_consecutive(mask, "void", run, by_lane)
    elif place.step == 1 and place.storage.private and mask is not FULL:
        old = lanes.read(place.type, None, place.pointer)
        lanes.write(lanes.select(mask, vector, old), place.pointer)
    elif place.step == 1 and mask is FULL:
        bypassing.write(place, vector)
    else:
        is_run = place.step == 1 and place.type.size >= 4
        some = partial(_store_masked, place, vector, mask) if is_run else by_lane
        b.choose(lanes.all(mask), "void", lambda: _store_stepped(place, vector), some)


def _scatter_from_registers(place: Place, vector: Value) -> str:
    """A load between the stores would wait until the address of each earlier one is known."""
    lanes, offsets = place.lanes, place.offsets()
    for lane in range(lanes.width):
        lanes.write(lanes.lane(vector, lane), place.at(place.wide(lanes.lane(offsets, lane))))
    return ""


def _store_masked(place: Place, vector: Value, mask: Value) -> str:
    """A masked store is slow on some processors, so a register whose lanes all run makes none."""
    whole = place.lanes
    part = Lanes(whole.b, min(whole.width, _REGISTER_BYTES // place.type.size))
    for first in range(0, whole.width, part.width):
        value, on = (whole.slice(v, first, part.width) for v in (vector, mask))
        _store_register(part, value, on, place.at(first))
    return ""


def _store_register(lanes: Lanes, value: Value, mask: Value, pointer: str) -> None:
    def plain() -> str:
        lanes.write(value, pointer)
        return ""

    def masked() -> str:
        name = f"llvm.masked.store.{lanes.suffix(value.type, None)}.p0"
        on = _hidden(lanes, mask) if lanes.b.module.has_mask_registers else lanes.typed(mask)
        at = f"ptr align {value.type.size} {pointer}"
        return lanes.b.call("void", name, lanes.typed(value), at, on)

    lanes.b.choose(lanes.all(mask), "void", plain, masked)


def _hidden(lanes: Lanes, mask: Value) -> str:
    """With AVX-512, LLVM 22 joins a narrowing to the store that follows it. If it then knows that
    the mask has one lane, it stores that lane at its full width, over the next element.
    """
    b, bits = lanes.b, f"i{lanes.width}"
    wide = b.let(f"zext {bits} {lanes.bits(lanes.vector(mask))} to i32")
    unknown = b.let(f'call i32 asm "", "=r,0"(i32 {wide})')
    vector = lanes.vector_of("i1")
    narrow = b.let(f"trunc i32 {unknown} to {bits}")
    return f"{vector} {b.let(f'bitcast {bits} {narrow} to {vector}')}"


def _store_stepped(place: Place, vector: Value) -> str:
    lanes, b = place.lanes, place.lanes.b
    if place.step == 1:
        lanes.write(vector, place.pointer)
    elif place.step == -1:
        order = f"{lanes.vector_of('i32')} {lanes.steps('i32', -1, lanes.width - 1)}"
        empty = f"{lanes.type_of(place.type, None)} poison"
        reverse = b.let(f"shufflevector {lanes.typed(vector)}, {empty}, {order}")
        lanes.write(Value(place.type, reverse, None), place.at(1 - lanes.width))
    else:
        pointer = place.pointer
        for lane in range(lanes.width):
            lanes.write(lanes.lane(vector, lane), pointer)
            pointer = b.element(lanes.stored_type(place.type, 0), pointer, place.step)
    return ""
