"""Positions in arrays, as sums of multiples of a kernel's variables.

A view divides a position to get its coordinates. Most such divisions cancel against the products
that made the position, and what is left tells a target which accesses are side by side.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple


class Index(NamedTuple):
    terms: tuple[tuple[str, int], ...] = ()
    constant: int = 0

    def plus(self, other: "Index | int") -> "Index":
        if isinstance(other, int):
            return Index(self.terms, self.constant + other)
        factors = dict(self.terms)
        for name, factor in other.terms:
            factors[name] = factors.get(name, 0) + factor
        terms = sorted((name, factor) for name, factor in factors.items() if factor)
        return Index(tuple(terms), self.constant + other.constant)

    def times(self, factor: int) -> "Index":
        terms = tuple((name, own * factor) for name, own in self.terms) if factor else ()
        return Index(terms, self.constant * factor)


def total(parts: Iterable[Index]) -> Index:
    result = Index()
    for part in parts:
        result = result.plus(part)
    return result


def strides_of(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[k + 1 :]) for k in range(len(shape))]


class Indices:
    """The variables that positions are made of. `assign` makes one in the kernel from its text."""

    def __init__(self, assign: Callable[[str], str]) -> None:
        self._assign = assign
        self._ranges: dict[str, tuple[int, int]] = {}
        self.derived: dict[str, tuple[Index, str, int]] = {}
        self._keys: dict[tuple[Index, str, int], str] = {}
        self._names: dict[str, str] = {}
        self.divisions: list[tuple[Index, int]] = []  # those that the kernel does make

    def variable(self, name: str, count: int) -> Index:
        """One that runs from 0 to below `count`."""
        self._ranges[name] = 0, count - 1
        return Index(((name, 1),)) if count > 1 else Index()

    def restart(self) -> None:
        self._names = {}

    def bounds(self, index: Index) -> tuple[int, int]:
        ends = [sorted(factor * end for end in self._ranges[name]) for name, factor in index.terms]
        return index.constant + sum(e[0] for e in ends), index.constant + sum(e[1] for e in ends)

    def text(self, index: Index) -> str:
        parts = []
        for name, factor in sorted(index.terms, key=lambda term: -term[1]):
            scale = "" if abs(factor) == 1 else f" * {abs(factor)}"
            parts.append(f"{'-' if factor < 0 else '+'} {self._named(name)}{scale}")
        if index.constant or not parts:
            parts.append(f"{'-' if index.constant < 0 else '+'} {abs(index.constant)}")
        return " ".join(parts).removeprefix("+ ")

    def _named(self, name: str) -> str:
        if name in self.derived and name not in self._names:
            dividend, sign, divisor = self.derived[name]
            self.divisions.append((dividend, divisor))
            text = self.text(dividend)
            self._names[name] = self._assign(
                f"{f'({text})' if ' ' in text else text} {sign} {divisor}"
            )
        return self._names.get(name, name)

    def step(self, index: Index, name: str) -> int:
        """How far the position usually moves when a variable goes up by one."""
        moved = 0
        for own, factor in index.terms:
            dividend, sign, _ = self.derived.get(own, (Index(), "", 0))
            moved += factor * (self.step(dividend, name) if sign == "%" else own == name)
        return moved

    def divide(self, index: Index, divisor: int) -> tuple[Index, Index]:
        if exact := self._divide_exactly(index, divisor):
            return exact
        whole, rest = self._split(index, divisor)
        for _, factor in sorted(rest.terms, key=lambda term: -abs(term[1])):
            part = math.gcd(factor, divisor)
            if part > 1 and (exact := self._divide_exactly(rest, part)):
                quotient, remainder = self.divide(exact[0], divisor // part)
                return whole.plus(quotient), remainder.times(part).plus(exact[1])
        quotient = self._derive(rest, "//", divisor, self.bounds(rest)[1] // divisor + 1)
        return whole.plus(quotient), self._derive(rest, "%", divisor, divisor)

    def _split(self, index: Index, divisor: int) -> tuple[Index, Index]:
        """Into a multiple of the divisor, and a rest whose least value is from 0 to below it."""
        rest = Index(tuple(term for term in index.terms if term[1] % divisor), index.constant)
        shift = self.bounds(rest)[0] // divisor
        whole = tuple((name, n // divisor) for name, n in index.terms if n % divisor == 0)
        return Index(whole, shift), rest.plus(-shift * divisor)

    def _divide_exactly(self, index: Index, divisor: int) -> tuple[Index, Index] | None:
        whole, rest = self._split(index, divisor)
        return (whole, rest) if self.bounds(rest)[1] < divisor else None

    def _derive(self, dividend: Index, sign: str, divisor: int, count: int) -> Index:
        name = self._keys.setdefault((dividend, sign, divisor), f"~{len(self._keys)}")
        self.derived[name] = dividend, sign, divisor
        return self.variable(name, count)

    def coordinates(self, index: Index, shape: Sequence[int]) -> list[Index]:
        found = []
        for length in reversed(shape[1:]):
            index, coordinate = self.divide(index, length)
            found.append(coordinate)
        return [index, *reversed(found)] if shape else []

    def strided(self, index: Index, shape: Sequence[int], strides: Sequence[int]) -> Index:
        """Where an element of this shape lies in memory that has these strides."""
        axes: list[tuple[int, int]] = []
        for length, stride in zip(shape, strides, strict=True):
            if axes and axes[-1][1] == length * stride:
                axes[-1] = axes[-1][0] * length, stride
            elif length > 1:
                axes.append((length, stride))
        coordinates = self.coordinates(index, [length for length, _ in axes])
        return total(c.times(stride) for c, (_, stride) in zip(coordinates, axes, strict=True))
