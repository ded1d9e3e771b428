"""Where the bytes of a record, tuple, fixed array or variant lie: the aligned C ABI.

The rules come first. They see only sizes and alignments, which may be Python's integers or
symbolic ones. `lay_out` applies them to a shape of any nesting.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeAlias


class Extent(NamedTuple):
    """How many bytes something takes, and what its address must be a multiple of."""

    size: int
    align: int


NOTHING = Extent(0, 1)
TAG = Extent(4, 4)  # an i32


def align_up(offset: int, align: int) -> int:
    return offset + -offset % align


def append(before: Extent, field: Extent) -> tuple[int, Extent]:
    """The offset of a struct's next field, and the extent of its fields with that one."""
    offset = align_up(before.size, field.align)
    return offset, Extent(offset + field.size, max(before.align, field.align))


def overlay(before: Extent, case: Extent) -> Extent:
    """The extent of a union's cases with one more. Each starts at offset 0."""
    return Extent(max(before.size, case.size), max(before.align, case.align))


def close(members: Extent) -> Extent:
    """Pad the end of a struct or a union, so that another can follow it."""
    return Extent(align_up(members.size, members.align), members.align)


def struct(fields: Iterable[Extent]) -> tuple[list[int], Extent]:
    """The offset of each field, and the extent of the whole."""
    offsets, so_far = [], NOTHING
    for field in fields:
        offset, so_far = append(so_far, field)
        offsets.append(offset)
    return offsets, close(so_far)


def element_offset(element: Extent, index: int) -> int:
    return index * element.size


def array(element: Extent, length: int) -> Extent:
    return Extent(element_offset(element, length), element.align)


def tagged(cases: Extent) -> tuple[int, int, Extent]:
    """The offsets of a variant's tag and payload, and its extent, given its cases overlaid."""
    (tag, payload), whole = struct([TAG, close(cases)])
    return tag, payload, whole


def variant(cases: Iterable[Extent]) -> tuple[int, int, Extent]:
    return tagged(reduce(overlay, cases, NOTHING))


@dataclass(frozen=True)
class Scalar:
    size: int


@dataclass(frozen=True)
class Struct:
    """A record or a tuple."""

    fields: tuple[Shape, ...]


@dataclass(frozen=True)
class FixedArray:
    element: Shape
    length: int


@dataclass(frozen=True)
class Variant:
    cases: tuple[Struct, ...]


Shape: TypeAlias = Scalar | Struct | FixedArray | Variant


class Place(NamedTuple):
    """The bytes of one scalar."""

    offset: int
    size: int


class Layout(NamedTuple):
    extent: Extent
    scalars: list[Place]  # as declared; a variant gives its tag, then each case's scalars


def lay_out(shape: Shape) -> Layout:
    match shape:
        case Scalar(size):
            return Layout(Extent(size, size), [Place(0, size)])
        case Struct(fields):
            parts = [lay_out(field) for field in fields]
            offsets, whole = struct(part.extent for part in parts)
        case FixedArray(element, length):
            part = lay_out(element)
            parts, whole = [part] * length, array(part.extent, length)
            offsets = [element_offset(part.extent, index) for index in range(length)]
        case Variant(cases):
            parts = [lay_out(case) for case in cases]
            tag, payload, whole = variant(part.extent for part in parts)
            offsets, parts = [tag] + [payload] * len(parts), [lay_out(Scalar(TAG.size)), *parts]
    return Layout(whole, _gather(offsets, parts))


def within(start: int, place: Place) -> Place:
    """Where a part's scalar lies in the whole, if the part lies at `start`."""
    return Place(start + place.offset, place.size)


def _gather(offsets: Sequence[int], parts: Sequence[Layout]) -> list[Place]:
    placed = zip(offsets, parts, strict=True)
    return [within(start, place) for start, part in placed for place in part.scalars]
