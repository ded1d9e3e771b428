"""The primitives on Python's bools, ints and floats."""

import math
import struct
from collections.abc import Callable
from fractions import Fraction

from surak_models.operations.primitives import Rounding, Value
from surak_models.operations.scalars import Scalar

_FORMATS = {16: struct.Struct("<e"), 32: struct.Struct("<f"), 64: struct.Struct("<d")}
_ROUNDINGS: dict[Rounding, Callable[[float], int]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "round": round,
}


def fit(t: Scalar, x: Value) -> Value:
    """Wraps an int, or rounds a double.

    A double has over twice the digits of an f32, so + - * / and sqrt survive being rounded twice.
    """
    if not t.is_float:
        return (x - t.lowest) % (1 << t.bits) + t.lowest
    if t.bits == 64:
        return x
    try:
        return _FORMATS[t.bits].unpack(_FORMATS[t.bits].pack(x))[0]
    except OverflowError:
        return math.copysign(math.inf, x)


def nearest(t: Scalar, exact: int | Fraction) -> float:
    """Rounds once to a float type, ties to even."""
    size, top = abs(Fraction(exact)), 2 ** (t.bits - t.precision - 1) - 1
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    if size < Fraction(2) ** exponent:
        exponent -= 1
    unit = Fraction(2) ** (max(exponent, 1 - top) - t.precision + 1)
    rounded = round(size / unit) * unit
    result = math.inf if rounded >= 2 ** (top + 1) else float(rounded)
    return -result if exact < 0 else result


class Values:
    def constant(self, t: Scalar, number: float) -> Value:
        return fit(t, float(number)) if t.is_float else number

    def choose(self, condition: Value, a: Value, b: Value) -> Value:
        return a if condition else b

    def invert(self, t: Scalar, a: Value) -> Value:
        return fit(t, ~a) if t.is_integer else not a

    def xor(self, t: Scalar, a: Value, b: Value) -> Value:
        return a ^ b

    def equal(self, t: Scalar, a: Value, b: Value) -> Value:
        return a == b

    def less(self, t: Scalar, a: Value, b: Value) -> Value:
        return a < b

    def add(self, t: Scalar, a: Value, b: Value) -> Value:
        return fit(t, a + b)

    def sub(self, t: Scalar, a: Value, b: Value) -> Value:
        return fit(t, a - b)

    def mul(self, t: Scalar, a: Value, b: Value) -> Value:
        return fit(t, a * b)

    def neg(self, t: Scalar, a: Value) -> Value:
        return fit(t, -a)

    def div(self, t: Scalar, a: Value, b: Value) -> Value:
        if t.is_float:
            return fit(t, a / b) if b else a * math.copysign(math.inf, b)
        size = abs(a) // abs(b) if b else 0
        return fit(t, size if (a < 0) == (b < 0) else -size)

    def rem(self, t: Scalar, a: Value, b: Value) -> Value:
        if t.is_float:
            return math.nan if b == 0 or math.isinf(a) else math.fmod(a, b)
        size = abs(a) % abs(b) if b else 0
        return -size if a < 0 else size

    def shl(self, t: Scalar, a: Value, count: Value) -> Value:
        return fit(t, a << count % t.bits)

    def shr(self, t: Scalar, a: Value, count: Value) -> Value:
        return a >> count % t.bits

    def sqrt(self, t: Scalar, a: Value) -> Value:
        return math.nan if a < 0 else fit(t, math.sqrt(a))

    def fma(self, t: Scalar, a: Value, b: Value, c: Value) -> Value:
        if not (math.isfinite(a) and math.isfinite(b)):
            return a * b + c
        if not math.isfinite(c):
            return c
        exact = Fraction(a) * Fraction(b) + Fraction(c)
        # Fractions have no negative zero; here the product is exact, so doubles find the sign.
        return nearest(t, exact) if exact else a * b + c

    def whole(self, t: Scalar, a: Value, rounding: Rounding) -> Value:
        return math.copysign(_ROUNDINGS[rounding](a), a) if math.isfinite(a) else a

    def sign(self, t: Scalar, a: Value) -> Value:
        return a == a and math.copysign(1, a) < 0

    def convert(self, t: Scalar, a: Value, target: Scalar) -> Value:
        if target.is_float:
            return fit(target, float(a)) if t.is_float or abs(a) < 2**53 else nearest(target, a)
        if t.is_float:
            return fit(target, int(a)) if math.isfinite(a) else 0
        return fit(target, a)

    def reinterpret(self, t: Scalar, a: Value, target: Scalar) -> Value:
        if t.is_float:
            return int.from_bytes(_FORMATS[t.bits].pack(a), "little", signed=target.is_signed)
        return _FORMATS[t.bits].unpack(a.to_bytes(t.bits // 8, "little", signed=t.is_signed))[0]


VALUES = Values()
