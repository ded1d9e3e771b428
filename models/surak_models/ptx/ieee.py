"""Floats as bits, and arithmetic that rounds in any direction."""

import math
import struct
from fractions import Fraction

from surak_models.ptx.types import Type

PRECISION = {16: 11, 32: 24, 64: 53}
NANS = {16: 0xFEA5, 32: 0xFFD5_A5A5, 64: 0xFFFA_5A5A_A5A5_A5A5}
"""No processor makes these, so code that relies on a NaN's sign or payload shows."""

_FORMATS = {16: struct.Struct("<e"), 32: struct.Struct("<f"), 64: struct.Struct("<d")}


def number(t: Type, bits: int) -> float:
    x: float = _FORMATS[t.bits].unpack(bits.to_bytes(t.size, "little"))[0]
    return x


def encode(t: Type, x: float) -> int:
    """The bits of the nearest float."""
    if x != x:
        return NANS[t.bits]
    try:
        return int.from_bytes(_FORMATS[t.bits].pack(x), "little")
    except OverflowError:
        return encode(t, math.copysign(math.inf, x))


def round_exact(mode: str, t: Type, exact: Fraction) -> int:
    """The bits of a number that is rounded once. Zero is positive."""
    top, bottom, precision = abs(exact.numerator), exact.denominator, PRECISION[t.bits]
    if not top:
        return 0
    exponent = top.bit_length() - bottom.bit_length()
    if top << max(-exponent, 0) < bottom << max(exponent, 0):
        exponent -= 1
    least = 2 - (1 << t.bits - precision - 1)
    exponent = max(exponent, least)
    shift = precision - 1 - exponent
    bottom <<= max(-shift, 0)
    digits, rest = divmod(top << max(shift, 0), bottom)
    outwards = mode == ("rm" if exact < 0 else "rp")
    if mode == "rn":
        digits += 2 * rest + (digits & 1) > bottom
    elif outwards and rest:
        digits += 1
    infinity = encode(t, math.inf)
    limit = infinity if outwards or mode == "rn" else infinity - 1
    # The hidden bit carries into the exponent's field.
    return min((exponent - least << precision - 1) + digits, limit) | (t.top if exact < 0 else 0)


def divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def root(a: float) -> float:
    return math.nan if a < 0 else math.sqrt(a)


def fused(mode: str, t: Type, a: float, b: float, c: float) -> int:
    if not (math.isfinite(a) and math.isfinite(b)):
        return encode(t, a * b + c)
    if not math.isfinite(c):
        return encode(t, c)
    if exact := Fraction(a) * Fraction(b) + Fraction(c):
        return round_exact(mode, t, exact)
    # The product is exact here. Terms that cancel leave -0 only when rounding down.
    return encode(t, -(-a * b - c) if mode == "rm" else a * b + c)


def directed(name: str, mode: str, t: Type, a: float, b: float = 1.0) -> int:
    """One of add, sub, mul, div and sqrt."""
    if name in ("add", "sub"):
        return fused(mode, t, a, 1.0, b if name == "add" else -b)
    if not (a and b and math.isfinite(a) and math.isfinite(b)) or (name == "sqrt" and a < 0):
        return encode(t, root(a) if name == "sqrt" else a * b if name == "mul" else divide(a, b))
    if name == "sqrt":
        return round_exact(mode, t, _close_root(a))
    return round_exact(mode, t, Fraction(a) * Fraction(b) ** (1 if name == "mul" else -1))


def _close_root(a: float) -> Fraction:
    """A number that rounds as the square root does: no float or tie lies between the two."""
    scale = 1 << 600
    square = int(Fraction(a) * scale * scale)
    floor = math.isqrt(square)
    return Fraction(2 * floor + (floor * floor != square), 2 * scale)
