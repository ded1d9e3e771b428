"""Subgroup operations. A vector is a subgroup, and by convergence its mask is all that exist."""

from collections.abc import Sequence
from functools import partial

from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.types import BOOL, I32, U64
from surak.targets.llvm import arithmetic
from surak.targets.llvm.lanes import FULL, ByLane, Lanes, Value, constant

_SOURCES = {"shuffle_up": "sub", "shuffle_down": "add", "shuffle_xor": "xor"}


def operation(lanes: Lanes, name: str, args: Sequence[Value], mask: Value) -> Value:
    value = args[0]
    if name == "any":
        return Value(BOOL, lanes.any(lanes.both(mask, value)), 0)
    if name == "all":
        return Value(BOOL, lanes.all(lanes.either(lanes.invert(mask), value)), 0)
    if name == "ballot":
        return Value(U64, lanes.wide_bits(lanes.both(mask, value)), 0)
    if name.startswith("reduce"):
        return _reduce(lanes, name.removeprefix("reduce_"), value, mask)
    return value if value.stride == 0 else _shuffle(lanes, name, value, args[1], mask)


def _apply(lanes: Lanes, name: str, *args: Value) -> Value:
    names = {ir.Var("operand", arg.type): arg for arg in args}
    return arithmetic.evaluate(lanes, build.op(name, *names), names.__getitem__)


def _exists(lanes: Lanes, lane: Value, mask: Value) -> Value:
    count = constant(lanes.width, I32)
    if mask is not FULL:
        wide = lanes.b.call("i64", "llvm.ctpop.i64", f"i64 {lanes.wide_bits(mask)}")
        count = Value(I32, lanes.b.let(f"trunc i64 {wide} to i32"), 0)
    return _apply(lanes, "below", lane, count)


def _shuffle(lanes: Lanes, name: str, value: Value, operand: Value, mask: Value) -> Value:
    own = Value(I32, "0", 1)
    source = _apply(lanes, _SOURCES[name], own, operand) if name in _SOURCES else operand
    exists, value = _exists(lanes, source, mask), lanes.vector(value)
    if operand.stride != 0 or not operand.text.startswith("%"):
        return _by_lane(lanes, value, lanes.select(exists, source, own))
    if name == "shuffle":
        moved = lanes.lane(value, _within(lanes, operand))
    elif name == "shuffle_xor":
        moved = _swapped(lanes, value, operand)
    else:
        moved = _turned(lanes, value, lanes.lane(source, 0))
    return lanes.vector(lanes.select(exists, moved, value))


def _within(lanes: Lanes, lane: Value) -> str:
    """An i64, modulo the width."""
    low = _apply(lanes, "and", lane, constant(lanes.width - 1, I32))
    return lanes.b.let(f"zext i32 {low.text} to i64")


def _by_lane(lanes: Lanes, value: Value, source: Value) -> Value:
    """LLVM makes one shuffle of this if it can work out the sources."""
    b, items, result = lanes.b, ByLane(lanes, value), "poison"
    for lane in range(lanes.width):
        item = items[_within(lanes, lanes.lane(source, lane))]
        so_far = f"{lanes.type_of(value.type, None)} {result}"
        result = b.let(f"insertelement {so_far}, {lanes.typed(item)}, i64 {lane}")
    return Value(value.type, result, None)


def _swapped(lanes: Lanes, value: Value, flips: Value) -> Value:
    """A constant shuffle for each bit that is set."""
    b, type_ = lanes.b, lanes.type_of(value.type, None)
    for bit in (1 << k for k in range(lanes.width.bit_length() - 1)):
        order = ", ".join(f"i32 {lane ^ bit}" for lane in range(lanes.width))
        swap = f"shufflevector {lanes.typed(value)}, {type_} poison, {lanes.vector_of('i32')}"
        is_set = b.let(f"icmp ne i32 {b.let(f'and i32 {flips.text}, {bit}')}, 0")
        either = partial(b.let, f"{swap} <{order}>"), partial(str, value.text)
        value = Value(value.type, b.choose(is_set, type_, *either), None)
    return value


def _turned(lanes: Lanes, value: Value, first: Value) -> Value:
    """From the `first` lane on, and round again: one load from two copies in a row."""
    b, element = lanes.b, lanes.stored_type(value.type, 0)
    slot = b.slot(f"[{2 * lanes.width} x {element}]", 64)
    for start in (0, lanes.width):
        lanes.write(value, b.element(element, slot, start))
    return lanes.read(value.type, None, b.element(element, slot, _within(lanes, first)))


def _reduce(lanes: Lanes, name: str, value: Value, mask: Value) -> Value:
    value, distance = lanes.vector(value), lanes.width // 2
    while distance:
        order = f"{lanes.vector_of('i32')} {lanes.steps('i32', 1, distance)}"
        above = lanes.b.let(f"shufflevector {lanes.typed(value)}, {lanes.typed(value)}, {order}")
        joined = _apply(lanes, name, value, Value(value.type, above, None))
        value = lanes.select(_exists(lanes, Value(I32, str(distance), 1), mask), joined, value)
        distance //= 2
    return lanes.lane(value, 0)
