"""Intervals of integers, and the interval of each operation's exact result."""

from collections.abc import Callable
from typing import NamedTuple

from surak.ir.types import Type


class Interval(NamedTuple):
    low: int
    high: int

    @classmethod
    def of(cls, type_: Type) -> "Interval":
        return cls(type_.min, type_.max)

    def within(self, other: "Interval") -> bool:
        return other.low <= self.low and self.high <= other.high

    def hull(self, other: "Interval") -> "Interval":
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def meet(self, other: "Interval") -> "Interval":
        return Interval(max(self.low, other.low), min(self.high, other.high))


def _corners(f: Callable[[int, int], int], a: Interval, b: Interval) -> Interval:
    """For a function that is monotonic in each operand."""
    values = [f(x, y) for x in a for y in b]
    return Interval(min(values), max(values))


def _floordiv(a: Interval, b: Interval) -> Interval | None:
    return _corners(lambda x, y: x // y, a, b) if b.low > 0 else None


def _mod(a: Interval, b: Interval) -> Interval | None:
    if b.low < 0:
        return None
    high = max(b.high - 1, 0)
    return Interval(0, min(high, a.high) if a.low >= 0 else high)


def _and(a: Interval, b: Interval) -> Interval | None:
    highs = [side.high for side in (a, b) if side.low >= 0]
    return Interval(0, min(highs)) if highs else None


def _or(a: Interval, b: Interval) -> Interval | None:
    if a.low < 0 or b.low < 0:
        return None
    return Interval(0, (1 << max(a.high, b.high).bit_length()) - 1)


def _shl(a: Interval, b: Interval) -> Interval | None:
    return _corners(lambda x, y: x << y, a, b) if b.within(Interval(0, 63)) else None


def _shr(a: Interval, b: Interval) -> Interval | None:
    if b.within(Interval(0, 63)):
        return _corners(lambda x, y: x >> y, a, b)
    return a.hull(Interval(0, 0))


_RULES: dict[str, Callable[..., Interval | None]] = {
    "mul": lambda a, b: _corners(lambda x, y: x * y, a, b),
    "min": lambda a, b: _corners(min, a, b),
    "max": lambda a, b: _corners(max, a, b),
    "abs": lambda a: Interval(max(a.low, -a.high, 0), max(-a.low, a.high)),
    "floordiv": _floordiv,
    "mod": _mod,
    "and": _and,
    "or": _or,
    "xor": _or,
    **dict.fromkeys(("clz", "ctz", "popcount"), lambda a: Interval(0, 64)),
    "shl": _shl,
    "shr": _shr,
}


def result(name: str, operands: list[Interval], type_: Type) -> Interval:
    """Where an operation's result lies. One that may wrap may be anything."""
    exact = _RULES[name](*operands) if name in _RULES else None
    return exact if exact and exact.within(Interval.of(type_)) else Interval.of(type_)
