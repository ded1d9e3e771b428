"""An array of records that is kept as an array for each field, on the host's side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.drivers.memory import Resident
from surak.ir import layout
from surak.ir.types import Type


@dataclass(frozen=True, eq=False)
class Columns:
    """`parts` follow `layout.columns`."""

    element: Type
    shape: tuple[int, ...]
    parts: tuple[Resident | NDArray[Any], ...]

    @classmethod
    def of(cls, element: Type, records: NDArray[Any]) -> "Columns":
        kinds = layout.columns(element)
        parts = [np.zeros(kind.shape(records.shape), kind.type.dtype) for kind in kinds]
        scatter(element, records, parts, ())
        return cls(element, records.shape, tuple(parts))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element.dtype


def gather(
    element: Type, parts: Sequence[NDArray[Any]], shape: Sequence[int], index: Any
) -> NDArray[Any]:
    """The records at an index, packed. Padding and the rest of a variant are zeros."""
    places = np.broadcast_to(False, shape)[index]
    records = np.zeros(np.shape(places), element.dtype)
    for kind, part, field, counts in _fields(element, records, parts):
        np.copyto(field, part[_with_items(index, kind)], where=counts)
    return records


def scatter(
    element: Type, records: NDArray[Any], parts: Sequence[NDArray[Any]], index: Any
) -> None:
    """Store records at an index of integers. A variant's other cases stay as they were."""
    for _, part, field, counts in _fields(element, records, parts):
        np.copyto(part[(*index, ...)], field, where=counts)


def _with_items(index: Any, kind: layout.Column) -> tuple[Any, ...]:
    return *(index if isinstance(index, tuple) else (index,)), *[slice(None)] * len(kind.axes)


def _fields(
    element: Type, records: NDArray[Any], parts: Sequence[NDArray[Any]]
) -> Iterator[tuple[layout.Column, NDArray[Any], NDArray[Any], Any]]:
    """Each column with its items' axes last, its place in the records, and where it counts.

    A tag comes before its cases, so one that is being filled in is ready for them.
    """
    fields: dict[str, NDArray[Any]] = {}
    for kind, part in zip(layout.columns(element), parts, strict=True):
        first = records.getfield(kind.type.dtype, kind.offset)
        field = fields[kind.name] = np.lib.stride_tricks.as_strided(
            first,
            (*first.shape, *(length for length, _ in kind.axes)),
            (*first.strides, *(stride for _, stride in kind.axes)),
        )
        counts: Any = True
        for name, case in kind.cases:
            tags = fields[name]
            counts = counts & (tags.reshape(tags.shape + (1,) * (field.ndim - tags.ndim)) == case)
        items = range(len(kind.axes))
        yield kind, np.moveaxis(part, items, [k - len(items) for k in items]), field, counts
