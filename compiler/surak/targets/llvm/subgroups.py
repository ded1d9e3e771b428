"""Subgroup operations. A vector is a subgroup, and by convergence its mask is all that exist."""

from collections.abc import Sequence

from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.types import BOOL, I32, U64
from surak.targets.llvm import arithmetic
from surak.targets.llvm.lanes import FULL, Lanes, Value, constant, scalar_type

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
    source = lanes.select(_exists(lanes, source, mask), source, own)
    b, vector, result = lanes.b, lanes.operand(value), "poison"
    for lane in range(lanes.width):
        item = b.let(f"extractelement {vector}, {lanes.typed(lanes.lane(source, lane))}")
        so_far = f"{lanes.type_of(value.type, None)} {result}"
        result = b.let(f"insertelement {so_far}, {scalar_type(value.type)} {item}, i64 {lane}")
    return Value(value.type, result, None)


def _reduce(lanes: Lanes, name: str, value: Value, mask: Value) -> Value:
    value, distance = lanes.vector(value), lanes.width // 2
    while distance:
        order = f"{lanes.vector_of('i32')} {lanes.steps('i32', 1, distance)}"
        above = lanes.b.let(f"shufflevector {lanes.typed(value)}, {lanes.typed(value)}, {order}")
        joined = _apply(lanes, name, value, Value(value.type, above, None))
        value = lanes.select(_exists(lanes, Value(I32, str(distance), 1), mask), joined, value)
        distance //= 2
    return lanes.lane(value, 0)
