"""Values across the lanes of a vector, and the masks that say which lanes are running."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from surak.ir.types import BOOL, F16, F32, F64, Type
from surak.targets.llvm.builder import Builder

_REGISTER_BITS = 256


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """A vector (`stride` is None), or a scalar from which each lane steps by `stride`.

    A vector of bools may carry scalar conditions that imply it is true in `every` lane or in `no`
    lane. They are cheaper to test than the vector, which then need not be computed at all.
    It may also be `spread`: held as integers of all ones or all zeros, as a comparison leaves it.
    """

    type: Type
    text: str
    stride: int | None
    every: str = "false"
    no: str = "false"
    spread: str = ""


FULL = Value(BOOL, "true", 0)
EMPTY = Value(BOOL, "false", 0)


def scalar_type(type_: Type) -> str:
    """An f16 is only ever moved, so it is kept as its bits."""
    return {F32: "float", F64: "double"}.get(type_, f"i{type_.bits}")


def constant(value: bool | int | float, type_: Type) -> Value:
    if type_ is BOOL:
        return FULL if value else EMPTY
    if type_ is F16:
        return Value(type_, str(*struct.unpack("h", struct.pack("e", value))), 0)
    if type_.is_float:
        return Value(type_, f"0x{struct.pack('>d', value).hex()}", 0)
    return Value(type_, str(_signed(int(value), type_.bits)), 0)


def _signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


class Lanes:
    """While it `spreads`, masks are worked out as integers of `mask_bits`."""

    def __init__(self, builder: Builder, width: int, mask_bits: int = 0) -> None:
        self.b = builder
        self.width = width
        self.mask_bits, self.spreads = mask_bits, False
        self._word = f"i{max(width, 64)}"  # has a bit for each lane

    def vector_of(self, element: str) -> str:
        return f"<{self.width} x {element}>"

    def type_of(self, type_: Type, stride: int | None) -> str:
        return self.vector_of(scalar_type(type_)) if stride is None else scalar_type(type_)

    def typed(self, value: Value) -> str:
        return f"{self.type_of(value.type, value.stride)} {value.text}"

    def suffix(self, type_: Type, stride: int | None) -> str:
        """The part of an intrinsic's name that gives its type."""
        return (
            f"v{self.width}" * (stride is None)
            + f"{'f' if type_ in (F32, F64) else 'i'}{type_.bits}"
        )

    def steps(self, element: str, stride: int, start: int = 0) -> str:
        items = (f"{element} {start + lane * stride}" for lane in range(self.width))
        return f"<{', '.join(items)}>"

    def splat(self, element: str, text: str) -> str:
        if not text.startswith("%"):
            return f"splat ({element} {text})"
        vector = self.vector_of(element)
        first = self.b.let(f"insertelement {vector} poison, {element} {text}, i64 0")
        everywhere = f"{self.vector_of('i32')} zeroinitializer"
        return self.b.let(f"shufflevector {vector} {first}, {vector} poison, {everywhere}")

    def vector(self, value: Value) -> Value:
        if value.stride is None:
            return value
        element = scalar_type(value.type)
        text = self.splat(element, value.text)
        if value.stride:
            steps = self.steps(element, value.stride)
            text = self.b.let(f"add {self.vector_of(element)} {text}, {steps}")
        return Value(value.type, text, None)

    def operand(self, value: Value) -> str:
        """The value as a vector, with its type."""
        return self.typed(self.vector(value))

    def reshape(self, value: Value, stride: int | None, mask: Value) -> Value:
        """The value in another form, which the analysis says that it has in the running lanes."""
        if value.stride == stride:
            return value
        if stride is None:
            return self.vector(value)
        lane = self.first(mask)
        base = self.lane(value, lane).text
        if stride:
            element = scalar_type(value.type)
            base = self.b.let(f"sub {element} {base}, {self._travel(value.type, stride, lane)}")
        return Value(value.type, base, stride)

    def lane(self, value: Value, lane: str | int) -> Value:
        """One lane's value, as a uniform. The lane is an i64."""
        if value.stride is None:
            return Value(
                value.type, self.b.let(f"extractelement {self.typed(value)}, i64 {lane}"), 0
            )
        if value.stride == 0 or lane == 0:
            return Value(value.type, value.text, 0)
        travel = self._travel(value.type, value.stride, lane)
        return Value(value.type, self.b.let(f"add {self.typed(value)}, {travel}"), 0)

    def slice(self, value: Value, first: int, count: int) -> Value:
        """Some neighbouring lanes, as a vector of that many."""
        whole, order = self.operand(value), Lanes(self.b, count).steps("i32", 1, first)
        text = self.b.let(f"shufflevector {whole}, {whole}, <{count} x i32> {order}")
        return Value(value.type, text, None)

    def _travel(self, type_: Type, stride: int, lane: str | int) -> str:
        if isinstance(lane, int):
            return str(stride * lane)
        wide = self.b.let(f"mul i64 {lane}, {stride}")
        return wide if type_.bits == 64 else self.b.let(f"trunc i64 {wide} to i{type_.bits}")

    def select(self, mask: Value, yes: Value, no: Value) -> Value:
        if mask is FULL or mask is EMPTY or yes is no:
            return no if mask is EMPTY else yes
        if mask.stride == 0 and yes.stride == no.stride:
            text = self.b.let(f"select i1 {mask.text}, {self.typed(yes)}, {self.typed(no)}")
            return Value(yes.type, text, yes.stride)
        operands = f"{self.typed(mask)}, {self.operand(yes)}, {self.operand(no)}"
        return Value(yes.type, self.b.let(f"select {operands}"), None)

    def both(self, a: Value, b: Value) -> Value:
        return self._connect("and", FULL, a, b)

    def either(self, a: Value, b: Value) -> Value:
        return self._connect("or", EMPTY, a, b)

    def _connect(self, opcode: str, neutral: Value, a: Value, b: Value) -> Value:
        if neutral in (a, b):
            return b if a is neutral else a
        if a.stride == 0 and b.stride == 0:
            return Value(BOOL, self.b.let(f"{opcode} i1 {a.text}, {b.text}"), 0)
        (every_a, no_a), (every_b, no_b) = self._hints(a), self._hints(b)
        if opcode == "and":
            every, no = self.b.both(every_a, every_b), self.b.either(no_a, no_b)
        else:
            every, no = self.b.either(every_a, every_b), self.b.both(no_a, no_b)
        if self.spreads:
            spread = self.b.let(f"{opcode} {self.spread_type} {self.spread(a)}, {self.spread(b)}")
            return replace(self.gathered(spread), every=every, no=no)
        text = self.b.let(f"{opcode} {self.operand(a)}, {self.vector(b).text}")
        return Value(BOOL, text, None, every, no)

    @property
    def spread_type(self) -> str:
        return self.vector_of(f"i{self.mask_bits}")

    def spread(self, mask: Value) -> str:
        """The fence makes no code, but keeps LLVM from seeing that these are bools."""
        if mask.spread:
            return mask.spread
        b, float_ = self.b, F32 if self.mask_bits == 32 else F64
        if mask.stride == 0:
            lane = f"i{self.mask_bits}"
            whole = self.splat(lane, b.let(f"sext i1 {mask.text} to {lane}"))
        else:
            whole = b.let(f"sext {self.typed(mask)} to {self.spread_type}")
        floats = self.type_of(float_, None)
        hidden = f"{floats} {b.let(f'bitcast {self.spread_type} {whole} to {floats}')}"
        fenced = b.call(floats, f"llvm.arithmetic.fence.{self.suffix(float_, None)}", hidden)
        return b.let(f"bitcast {floats} {fenced} to {self.spread_type}")

    def gathered(self, spread: str) -> Value:
        text = self.b.let(f"icmp slt {self.spread_type} {spread}, zeroinitializer")
        return Value(BOOL, text, None, spread=spread)

    def _hints(self, value: Value) -> tuple[str, str]:
        return (
            (value.text, self.invert(value).text) if value.stride == 0 else (value.every, value.no)
        )

    def invert(self, a: Value) -> Value:
        if a is FULL or a is EMPTY:
            return EMPTY if a is FULL else FULL
        if self.spreads and a.stride is None:
            spread = self.b.let(
                f"xor {self.spread_type} {self.spread(a)}, {self.splat(f'i{self.mask_bits}', '-1')}"
            )
            return replace(self.gathered(spread), every=a.no, no=a.every)
        true = "true" if a.stride == 0 else "splat (i1 true)"
        return Value(BOOL, self.b.let(f"xor {self.typed(a)}, {true}"), a.stride, a.no, a.every)

    def bits(self, mask: Value) -> str:
        return self.b.let(f"bitcast {self.operand(mask)} to i{self.width}")

    def any(self, mask: Value) -> str:
        if mask.stride == 0:
            return mask.text
        if mask.spread and self.width * self.mask_bits > _REGISTER_BITS:
            half, whole = Lanes(self.b, self.width // 2, self.mask_bits), self.spread_type
            orders = (half.steps("i32", 1, first) for first in (0, half.width))
            start = f"shufflevector {whole} {mask.spread}, {whole} poison, {half.vector_of('i32')}"
            low, high = (self.b.let(f"{start} {order}") for order in orders)
            return half.any(half.gathered(self.b.let(f"or {half.spread_type} {low}, {high}")))
        return self.b.let(f"icmp ne i{self.width} {self.bits(mask)}, 0")

    def all(self, mask: Value) -> str:
        if mask.stride == 0:
            return mask.text
        return self.b.let(f"icmp eq i{self.width} {self.bits(mask)}, -1")

    def first(self, mask: Value) -> str | int:
        """The first running lane. There must be one."""
        return 0 if mask.stride == 0 else self._lowest(self.wide_bits(mask))

    def wide_bits(self, mask: Value) -> str:
        """In an i64, or in the `_word` of a wider vector."""
        bits = self.bits(mask)
        return self.b.let(f"zext i{self.width} {bits} to i64") if self.width < 64 else bits

    def _lowest(self, bits: str) -> str:
        word = self._word
        lane = self.b.call(word, f"llvm.cttz.{word}", f"{word} {bits}", "i1 true")
        return lane if word == "i64" else self.b.let(f"trunc {word} {lane} to i64")

    @contextmanager
    def each(self, mask: Value) -> Iterator[str]:
        """A loop over the running lanes, in order. There must be one."""
        b, word = self.b, self._word
        if mask.stride == 0:
            with b.count(0, self.width, unroll=False) as lane:
                yield lane
            return
        start, before = self.wide_bits(mask), b.block
        head, done = b.new_block("lane"), b.new_block("lanes")
        left, rest = b.new_name(), b.new_name()
        b.jump(head)
        b.block = head
        yield self._lowest(left)
        b.do(f"{rest} = and {word} {left}, {b.let(f'sub {word} {left}, 1')}")
        b.branch(b.let(f"icmp ne {word} {rest}, 0"), head, done)
        head.lines.insert(0, f"{left} = phi {word} [{start}, {before}], [{rest}, {b.block}]")
        b.block = done

    def stored_type(self, type_: Type, stride: int | None) -> str:
        """The type in memory, where a bool is a byte."""
        element = "i8" if type_ is BOOL else scalar_type(type_)
        return self.vector_of(element) if stride is None else element

    def to_memory(self, value: Value) -> str:
        stored = self.stored_type(value.type, value.stride)
        if value.type is not BOOL:
            return f"{stored} {value.text}"
        return f"{stored} {self.b.let(f'zext {self.typed(value)} to {stored}')}"

    def from_memory(self, type_: Type, text: str, stride: int | None) -> Value:
        if type_ is BOOL:
            text = self.b.let(f"icmp ne {self.stored_type(BOOL, stride)} {text}, zeroinitializer")
        return Value(type_, text, stride)

    def read(self, type_: Type, stride: int | None, pointer: str) -> Value:
        text = self.b.let(
            f"load {self.stored_type(type_, stride)}, ptr {pointer}, align {type_.size}"
        )
        return self.from_memory(type_, text, stride)

    def write(self, value: Value, pointer: str) -> None:
        self.b.do(f"store {self.to_memory(value)}, ptr {pointer}, align {value.type.size}")


class ByLane:
    """A value that a loop over lanes can read and write, one lane at a time."""

    def __init__(self, lanes: Lanes, value: Value) -> None:
        self._lanes = lanes
        self._value = value
        if value.stride is None:
            self._slot = lanes.b.slot(lanes.stored_type(value.type, None))
            lanes.write(value, self._slot)

    @classmethod
    def zeros(cls, lanes: Lanes, type_: Type) -> "ByLane":
        return cls(lanes, Value(type_, "zeroinitializer", None))

    def _pointer(self, lane: str) -> str:
        return self._lanes.b.element(self._lanes.stored_type(self._value.type, 0), self._slot, lane)

    def __getitem__(self, lane: str) -> Value:
        if self._value.stride is not None:
            return self._lanes.lane(self._value, lane)
        return self._lanes.read(self._value.type, 0, self._pointer(lane))

    def __setitem__(self, lane: str, value: Value) -> None:
        self._lanes.write(value, self._pointer(lane))

    def whole(self) -> Value:
        return self._lanes.read(self._value.type, None, self._slot)
