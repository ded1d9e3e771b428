"""Laying a kernel's elements out over the axes of its launch."""

import math
from collections.abc import Callable, Sequence

from surak.array.build import MOST_ELEMENTS
from surak.array.lowering.elements import Elements
from surak.array.lowering.indices import Index, strides_of, total
from surak.array.lowering.source import Source

SHORTEST_ROW = 8  # a shorter one would leave most lanes idle
_STRIP = 32

Written = tuple[Source, Elements]


def position(source: Source, elements: Elements, extent: Sequence[int]) -> Index:
    """The thread's number among those of the launch's first axes."""
    strides = strides_of(extent[::-1])[::-1]
    parts = []
    for axis, count, stride in zip("xyz", extent, strides, strict=False):
        if count > 1:
            source.line(f"{axis} = sk.global_idx.{axis}")
        parts.append(elements.indices.variable(axis, count).times(stride))
    return total(parts)


def position_in_strips(source: Source, elements: Elements, row: int, rows: int) -> Index:
    """For a launch over `strips`, whose threads go down each strip before they start the next."""
    source.line(f"x = sk.global_idx.z * {_STRIP} + sk.global_idx.x")
    source.line("y = sk.global_idx.y")
    with source.under(f"if x >= {row}"):
        source.line("return")
    return elements.indices.variable("y", rows).times(row).plus(elements.indices.variable("x", row))


def strips(written: Written) -> tuple[int, int, int] | None:
    """A launch that suits a transpose. Along whole rows, each line that is fetched is used once."""
    (source, elements), step = written, written[1].indices.step
    if len(source.extent) != 2 or source.extent[0] < 4 * _STRIP:
        return None
    if not any(abs(step(e.at, "y")) == 1 < abs(step(e.at, "x")) for e in elements.accesses):
        return None
    extent = _STRIP, source.extent[1], -(-source.extent[0] // _STRIP)
    return extent if math.prod(extent) <= MOST_ELEMENTS else None


def in_rows(write: Callable[[tuple[int, ...]], Written], size: int, most_axes: int) -> Written:
    """Write it on one axis, and again with a new axis wherever it divides the thread's number.

    A thread then has its coordinates with no division, and neighbours are seen to be neighbours.
    """
    extent: tuple[int, ...] = (size,)
    written = write(extent)
    while len(extent) < most_axes and (row := _row(written[1], extent)):
        extent = *extent[:-1], row, extent[-1] // row
        written = write(extent)
    return written


def _row(elements: Elements, extent: tuple[int, ...]) -> int | None:
    axis, least = "xyz"[len(extent) - 1], SHORTEST_ROW if len(extent) == 1 else 2
    rows = []
    for dividend, divisor in elements.indices.divisions:
        divisor *= _divided_by(elements, dividend, axis)
        if least <= divisor < extent[-1] and extent[-1] % divisor == 0:
            rows.append(divisor)
    return min(rows, default=None)


def _divided_by(elements: Elements, index: Index, axis: str) -> int:
    """d, if the position moves once for every d threads along the axis, and else 0."""
    for name, factor in index.terms:
        if abs(factor) == 1 and name == axis:
            return 1
        dividend, sign, divisor = elements.indices.derived.get(name, (Index(), "", 0))
        if abs(factor) == 1 and sign == "//" and (before := _divided_by(elements, dividend, axis)):
            return before * divisor
    return 0
