"""Where the scalars of a vector lie under `layout="soa"`: in columns, one for each scalar field.

The rules come first. They see only counts and indices, which may be Python's integers or symbolic
ones. `columns` and `locate` apply them to a shape of any nesting.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from surak_models.layout import TAG, FixedArray, Scalar, Shape, Struct, Variant


class Run(NamedTuple):
    """One of `total` places that follow each other with no gaps."""

    place: int
    total: int


ALONE = Run(0, 1)


def after(before: int, run: Run) -> Run:
    """A member's columns follow those of the members before it."""
    return Run(before + run.place, before + run.total)


def under(index: int, length: int, run: Run) -> Run:
    """A new leading axis, in C order: each of its items takes a whole run."""
    return Run(index * run.total + run.place, length * run.total)


def in_c_order(indices: Sequence[int], lengths: Sequence[int]) -> Run:
    run = ALONE
    for index, length in reversed(list(zip(indices, lengths, strict=True))):
        run = under(index, length, run)
    return run


class Column(NamedTuple):
    size: int  # of one scalar, in bytes
    axes: tuple[int, ...]  # the lengths of the fixed arrays around it, outermost first


class Cell(NamedTuple):
    column: int
    position: int


Path: TypeAlias = tuple[int, ...]
"""From a shape to one scalar: the number of a member or the index of an item, at each level."""


def members(shape: Struct | Variant) -> tuple[Shape, ...]:
    """A variant's tag and cases lie side by side, as a record's fields do."""
    return shape.fields if isinstance(shape, Struct) else (Scalar(TAG.size), *shape.cases)


def columns(shape: Shape) -> list[Column]:
    """A vector's own axes follow each column's `axes`."""
    match shape:
        case Scalar(size):
            return [Column(size, ())]
        case FixedArray(element, length):
            return [Column(size, (length, *axes)) for size, axes in columns(element)]
    return [column for member in members(shape) for column in columns(member)]


def locate(shape: Shape, path: Path, element: Run) -> Cell:
    """Where a scalar of one element lies. `element` is its place among the vector's, in C order."""
    column, position = _runs(shape, path, element)
    return Cell(column.place, position.place)


def _runs(shape: Shape, path: Path, element: Run) -> tuple[Run, Run]:
    match shape:
        case Scalar():
            return ALONE, element
        case FixedArray(item, length):
            column, position = _runs(item, path[1:], element)
            return column, under(path[0], length, position)
    *earlier, member = members(shape)[: path[0] + 1]
    column, position = _runs(member, path[1:], element)
    return after(sum(len(columns(each)) for each in earlier), column), position


def paths(shape: Shape) -> Iterator[Path]:
    """To each scalar, in the order of `lay_out`."""
    if isinstance(shape, Scalar):
        yield ()
    elif isinstance(shape, FixedArray):
        yield from ((i, *path) for i, path in product(range(shape.length), paths(shape.element)))
    else:
        yield from ((k, *path) for k, each in enumerate(members(shape)) for path in paths(each))


def conditions(shape: Shape, path: Path) -> Iterator[tuple[Path, int]]:
    """The tags on the way to a scalar, and what each must hold for the scalar to count."""
    for depth, step in enumerate(path):
        assert not isinstance(shape, Scalar)
        if isinstance(shape, Variant) and step:
            yield (*path[:depth], 0), step - 1
        shape = shape.element if isinstance(shape, FixedArray) else members(shape)[step]
