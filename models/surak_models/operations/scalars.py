"""The scalar types."""

from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True, eq=False, slots=True)
class Scalar:
    name: str
    bits: int
    is_integer: bool = False
    is_signed: bool = False
    is_float: bool = False
    lowest: int = 0
    highest: int = 0
    precision: int = 0
    """A float's significant bits, the hidden one included."""


@cache
def integer(bits: int, signed: bool) -> Scalar:
    lowest = -(2 ** (bits - 1)) if signed else 0
    name = f"{'i' if signed else 'u'}{bits}"
    return Scalar(name, bits, True, signed, lowest=lowest, highest=lowest + 2**bits - 1)


BOOL = Scalar("bool", 1, highest=1)
_INTEGERS = [integer(bits, signed) for signed in (True, False) for bits in (8, 16, 32, 64)]
_FLOATS = [
    Scalar(f"f{bits}", bits, is_float=True, precision=precision)
    for bits, precision in ((16, 11), (32, 24), (64, 53))
]
SCALARS = {t.name: t for t in (BOOL, *_INTEGERS, *_FLOATS)}

INTEGERS = tuple(t.name for t in _INTEGERS)
SIGNED = tuple(t.name for t in _INTEGERS if t.is_signed)
UNSIGNED = tuple(t.name for t in _INTEGERS if not t.is_signed)
FLOATS = ("f32", "f64")
"""The floats that have arithmetic. An f16 is only stored, selected and converted."""
NUMBERS = INTEGERS + FLOATS
