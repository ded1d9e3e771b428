"""The four operations and the square root, on pairs of f32 whose sum is the number.

A pair is normal if its high part is that sum rounded to f32. The steps need only sums and products
that round to nearest: there is no fma, which WGSL lacks, and a quotient or a root is only a guess.
The sum and the product are those that Joldes, Muller and Popescu bound in "Tight and rigorous error
bounds for basic building blocks of double-word arithmetic".
"""

from typing import TypeAlias

import surak as sk
from surak import f32, u32
from surak.lang.functions import as_written
from surak.mathlib.doubleword import long_sum

Pair: TypeAlias = tuple[f32, f32]

_INFINITY = 0x7F80_0000
_MAGNITUDE = 0x7FFF_FFFF
_UPPER_DIGITS = 0xFFFF_F000


@sk.func
def is_ordinary(x: f32) -> bool:
    """Finite and not zero. It is found from the bits, since a driver may assume that it is so."""
    return (sk.bitcast(u32, x) & _MAGNITUDE) - 1 < _INFINITY - 1


@sk.func
def _infinite_or(x: f32, other: f32) -> f32:
    return x if sk.bitcast(u32, x) & _MAGNITUDE == _INFINITY else other


@as_written
def settled(head: f32, tail: f32, plain: f32) -> Pair:
    """head + tail as a normal pair. Where that is zero or NaN, `plain` is what f32 gives."""
    high, low = long_sum(head, tail)
    special, ordinary = _infinite_or(high, plain), is_ordinary(high)
    return high if ordinary else special, low if ordinary else 0.0


@as_written
def _exact_sum(a: f32, b: f32) -> Pair:
    high = a + b
    taken = high - a
    return high, (a - (high - taken)) + (b - taken)


@as_written
def exact_product(a: f32, b: f32) -> Pair:
    """In halves of 12 bits, whose products are exact. A mask cannot overflow, as a scaling can."""
    a_high = sk.bitcast(f32, sk.bitcast(u32, a) & _UPPER_DIGITS)
    b_high = sk.bitcast(f32, sk.bitcast(u32, b) & _UPPER_DIGITS)
    a_low, b_low, high = a - a_high, b - b_high, a * b
    return high, a_high * b_high - high + a_high * b_low + a_low * b_high + a_low * b_low


@as_written
def add(a: Pair, b: Pair) -> Pair:
    high, high_lost = _exact_sum(a[0], b[0])
    low, low_lost = _exact_sum(a[1], b[1])
    head, tail = long_sum(high, high_lost + low)
    return settled(head, tail + low_lost, _infinite_or(head, high))


@as_written
def multiply(a: Pair, b: Pair) -> Pair:
    high, lost = exact_product(a[0], b[0])
    return settled(high, lost + (a[0] * b[1] + a[1] * b[0]), high)


@as_written
def _remainder(a: Pair, guess: f32, b: Pair) -> Pair:
    """a - guess * b, where the two agree in all but the last few bits of their high parts."""
    high, lost = exact_product(guess, b[0])
    return _exact_sum(a[0] - high, a[1] - lost - guess * b[1])


@as_written
def divide(a: Pair, b: Pair) -> Pair:
    """Long division. Two digits would leave 42 bits where each may be 2.5 ULP out."""
    first = a[0] / b[0]
    rest = _remainder(a, first, b)
    second = rest[0] / b[0]
    third = _remainder(rest, second, b)[0] / b[0]
    head, tail = long_sum(first, second)
    return settled(head, tail + third, _infinite_or(head, first))


@as_written
def root(a: Pair) -> Pair:
    """Three digits, as in `divide`. A digit d after s takes d * (2s + d) from the remainder."""
    first = sk.sqrt(a[0])
    twice = first + first
    rest = _remainder(a, first, (first, 0.0))
    second = rest[0] / twice
    third = _remainder(rest, second, (twice, second))[0] / twice
    head, tail = long_sum(first, second)
    return settled(head, tail + third, first)
