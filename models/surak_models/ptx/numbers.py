"""The domain of Python's ints and bools."""

import math
import operator
from collections.abc import Callable
from functools import cache

from surak_models.ptx import ieee
from surak_models.ptx.domain import Value
from surak_models.ptx.ieee import encode, number, numbers
from surak_models.ptx.types import PRED, Type

WINDOWS = {"shared": 0x180_8000_0000, "local": 0x280_8000_0000, "const": 0x380_8000_0000}

_NEAREST: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": ieee.divide,
    "sqrt": ieee.root,
}
_ORDERS = {"eq": operator.eq, "lt": operator.lt, "le": operator.le}
_WHOLE: dict[str, Callable[[float], int]] = {
    "rn": round,
    "rz": math.trunc,
    "rm": math.floor,
    "rp": math.ceil,
}
_JUNK = bytes.fromhex("a7d35b6ec9e5936d")


def junk(size: int) -> bytearray:
    """Bytes that nothing has written."""
    return bytearray((_JUNK * (size // len(_JUNK) + 1))[:size])


@cache
def _junk_bits(size: int) -> int:
    return int.from_bytes(junk(size), "little")


def integer(t: Type, a: int) -> int:
    """The number that the bits stand for."""
    return (a ^ t.top) - t.top if t.signed else a


class Numbers:
    def constant(self, t: Type, bits: int) -> Value:
        return bool(bits) if t is PRED else bits & t.mask

    def choose(self, condition: Value, a: Value, b: Value) -> Value:
        return a if condition else b

    def unspecified(self, t: Type) -> Value:
        return True if t is PRED else _junk_bits(t.size)

    def window(self, space: str) -> Value:
        return WINDOWS[space]

    def and_(self, t: Type, a: Value, b: Value) -> Value:
        return a & b

    def or_(self, t: Type, a: Value, b: Value) -> Value:
        return a | b

    def xor(self, t: Type, a: Value, b: Value) -> Value:
        return a ^ b

    def not_(self, t: Type, a: Value) -> Value:
        return not a if t is PRED else a ^ t.mask

    def add(self, t: Type, a: Value, b: Value) -> Value:
        return (a + b) & t.mask

    def sub(self, t: Type, a: Value, b: Value) -> Value:
        return (a - b) & t.mask

    def mul(self, t: Type, a: Value, b: Value) -> Value:
        return (a * b) & t.mask

    def equal(self, t: Type, a: Value, b: Value) -> Value:
        return a == b

    def less(self, t: Type, a: Value, b: Value) -> Value:
        return a ^ t.top < b ^ t.top if t.signed else a < b

    def count_ones(self, t: Type, a: Value) -> Value:
        return a.bit_count()

    def leading_zeros(self, t: Type, a: Value) -> Value:
        return t.bits - a.bit_length()

    def reverse(self, t: Type, a: Value) -> Value:
        return int(f"{a:0{t.bits}b}"[::-1], 2)

    def div(self, t: Type, a: Value, b: Value) -> Value:
        x, y = integer(t, a), integer(t, b)
        size = abs(x) // abs(y) if y else 0
        return (size if (x < 0) == (y < 0) else -size) & t.mask

    def rem(self, t: Type, a: Value, b: Value) -> Value:
        return (a - self.div(t, a, b) * b) & t.mask

    def shl(self, t: Type, a: Value, count: Value) -> Value:
        return (a << count) & t.mask if count < t.bits else 0

    def shr(self, t: Type, a: Value, count: Value) -> Value:
        return (integer(t, a) >> count) & t.mask

    def resize(self, t: Type, a: Value, target: Type) -> Value:
        return ((a ^ t.top) - t.top if t.signed else a) & target.mask

    def field(self, t: Type, a: Value, low: int) -> Value:
        return (a >> low) & t.mask

    def join(self, t: Type, low: Value, high: Value) -> Value:
        return high << t.bits | low

    def rounded(self, name: str, mode: str, t: Type, *operands: Value) -> Value:
        floats = numbers(t, operands)
        if name == "fma":
            return ieee.fused(mode, t, *floats)
        if mode != "rn":
            return ieee.directed(name, mode, t, *floats)
        # A double has over twice the digits of an f32, so these survive being rounded twice.
        return encode(t, _NEAREST[name](*floats))

    def compare(self, name: str, t: Type, a: Value, b: Value) -> Value:
        return _ORDERS[name](*numbers(t, (a, b)))

    def nan(self, t: Type) -> Value:
        return ieee.NANS[t.bits]

    def negate(self, t: Type, a: Value) -> Value:
        return encode(t, -number(t, a))

    def absolute(self, t: Type, a: Value) -> Value:
        return encode(t, abs(number(t, a)))

    def sign(self, t: Type, a: Value) -> Value:
        return a >= t.top

    def copysign(self, t: Type, magnitude: Value, sign: Value) -> Value:
        return magnitude & ~t.top | sign & t.top

    def whole(self, mode: str, t: Type, a: Value) -> Value:
        x = number(t, a)
        return encode(t, math.copysign(_WHOLE[mode](x), x) if math.isfinite(x) else x)

    def to_float(self, mode: str, t: Type, a: Value, target: Type) -> Value:
        x = number(t, a) if t.is_float else integer(t, a)
        is_double = t.is_float or abs(x) < 1 << 53
        if (mode == "rn" and is_double) or not x or not math.isfinite(x):
            return encode(target, float(x))
        return ieee.round_ratio(mode, target, *x.as_integer_ratio())

    def to_integer(self, t: Type, a: Value, target: Type) -> Value:
        x = number(t, a)
        return int(x) & target.mask if math.isfinite(x) else 0


NUMBERS = Numbers()
