"""Floats as bits, and arithmetic that rounds in any direction."""

import math
from struct import Struct

from surak_models.ptx.types import Type

PRECISION = {16: 11, 32: 24, 64: 53}
NANS = {16: 0xFEA5, 32: 0xFFD5_A5A5, 64: 0xFFFA_5A5A_A5A5_A5A5}
"""No processor makes these, so code that relies on a NaN's sign or payload shows."""

_CODES = {16: "He", 32: "If", 64: "Qd"}
_FORMATS = {bits: Struct(f"<{codes[1]}") for bits, codes in _CODES.items()}
_CASTS = {
    bits: [(Struct(f"<{n}{codes[0]}").pack, Struct(f"<{n}{codes[1]}").unpack) for n in range(4)]
    for bits, codes in _CODES.items()
}


def numbers(t: Type, bits: tuple[int, ...]) -> tuple[float, ...]:
    """The floats that up to three patterns stand for."""
    pack, unpack = _CASTS[t.bits][len(bits)]
    return unpack(pack(*bits))


def number(t: Type, bits: int) -> float:
    return numbers(t, (bits,))[0]


def encode(t: Type, x: float) -> int:
    """The bits of the nearest float."""
    if x != x:
        return NANS[t.bits]
    try:
        return int.from_bytes(_FORMATS[t.bits].pack(x), "little")
    except OverflowError:
        return encode(t, math.copysign(math.inf, x))


def round_ratio(mode: str, t: Type, top: int, bottom: int) -> int:
    """The bits of top / bottom, rounded once. Neither is zero."""
    negative, top, bottom = (top < 0) != (bottom < 0), abs(top), abs(bottom)
    precision = PRECISION[t.bits]
    exponent = top.bit_length() - bottom.bit_length()
    if top << max(-exponent, 0) < bottom << max(exponent, 0):
        exponent -= 1
    least = 2 - (1 << t.bits - precision - 1)
    exponent = max(exponent, least)
    shift = precision - 1 - exponent
    bottom <<= max(-shift, 0)
    digits, rest = divmod(top << max(shift, 0), bottom)
    outwards = mode == ("rm" if negative else "rp")
    if mode == "rn":
        digits += 2 * rest + (digits & 1) > bottom
    elif outwards and rest:
        digits += 1
    infinity = t.top - (1 << precision - 1)
    limit = infinity if outwards or mode == "rn" else infinity - 1
    # The hidden bit carries into the exponent's field.
    return min((exponent - least << precision - 1) + digits, limit) | (t.top if negative else 0)


def divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def root(a: float) -> float:
    return math.nan if a < 0 else math.sqrt(a)


def fused(mode: str, t: Type, a: float, b: float, c: float) -> int:
    if not (math.isfinite(a) and math.isfinite(b)):
        return encode(t, a * b + c)
    if not math.isfinite(c):
        return encode(t, c)
    (p, q), (r, s), (u, v) = a.as_integer_ratio(), b.as_integer_ratio(), c.as_integer_ratio()
    if top := p * r * v + u * q * s:
        return round_ratio(mode, t, top, q * s * v)
    # The product is exact here. Terms that cancel leave -0 only when rounding down.
    return encode(t, -(-a * b - c) if mode == "rm" else a * b + c)


def directed(name: str, mode: str, t: Type, a: float, b: float = 1.0) -> int:
    """One of add, sub, mul, div and sqrt."""
    if name in ("add", "sub"):
        return fused(mode, t, a, 1.0, b if name == "add" else -b)
    if not (a and b and math.isfinite(a) and math.isfinite(b)) or (name == "sqrt" and a < 0):
        return encode(t, root(a) if name == "sqrt" else a * b if name == "mul" else divide(a, b))
    (p, q), (r, s) = a.as_integer_ratio(), b.as_integer_ratio()
    if name == "sqrt":
        return round_ratio(mode, t, *_close_root(p, q))
    return round_ratio(mode, t, *((p * r, q * s) if name == "mul" else (p * s, q * r)))


def _close_root(top: int, bottom: int) -> tuple[int, int]:
    """A ratio that rounds as a float's square root does: no float or tie lies between the two."""
    scale = 1 << 600
    square = top * scale * scale // bottom
    floor = math.isqrt(square)
    return 2 * floor + (floor * floor != square), 2 * scale
