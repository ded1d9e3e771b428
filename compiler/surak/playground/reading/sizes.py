"""Keeping a program's values within the caps. Each check comes before the memory is taken."""

import dataclasses
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from surak.lang.records import declaration_of
from surak.playground import caps
from surak.runtime.vector import Vector

_WORD = 8  # bytes; a wider element counts as several


class TooLarge(Exception):
    """Its text says what was too large."""


def allow(count: int, itemsize: int = _WORD) -> None:
    if count * -(-itemsize // _WORD) > caps.ELEMENTS:
        raise TooLarge(f"an array or a list may hold {caps.ELEMENTS:,} numbers")


def _count(lengths: Iterable[Any]) -> int:
    """An empty axis counts as one, since a sum along it has all the others."""
    return math.prod(max(1, operator.index(length)) for length in lengths)


def allow_shape(shape: Any, itemsize: int = _WORD) -> None:
    lengths = shape if isinstance(shape, tuple | list) else () if shape is None else (shape,)
    allow(_count(lengths), itemsize)


def allow_broadcast(operands: Iterable[Any]) -> None:
    allow_shape(np.broadcast_shapes(*map(np.shape, operands)))


def allow_product(left: Any, right: Any) -> None:
    if max(np.ndim(left), np.ndim(right)) > 2:
        raise TypeError("a product takes vectors and matrices here")
    allow_shape((*np.shape(left)[:-1], *np.shape(right)[1:]))


def allow_index(owner: object, index: Any) -> None:
    """Arrays of indices broadcast, and each of them may pick whole rows."""
    parts = index if isinstance(index, tuple) else (index,)
    picks = [part for part in parts if isinstance(part, np.ndarray | list | tuple)]
    if picks and isinstance(owner, np.ndarray | Vector):
        hollow = np.broadcast_to(np.zeros((), bool), owner.shape)
        allow_broadcast(picks)
        row = hollow.size // max(1, min(hollow.shape, default=1)) if len(picks) < hollow.ndim else 1
        is_mask = all(np.asarray(pick).dtype == bool for pick in picks)
        allow(np.broadcast(*picks, 0).size * (1 if is_mask else row), owner.dtype.itemsize)


def allow_bits(count: float) -> None:
    if count > caps.INTEGER_BITS:
        raise TooLarge(f"an integer may have {caps.INTEGER_BITS:,} bits")


def weight(value: Any) -> int:
    """The numbers in a value, counted each time that they appear. It raises past the cap."""
    total, pending = 0, [value]
    while pending:
        each = pending.pop()
        if isinstance(each, tuple | list):
            pending += each
            total += not each
        elif declaration_of(type(each)):
            pending += [0, *(getattr(each, field.name) for field in dataclasses.fields(each))]
        elif isinstance(each, np.ndarray | Vector):
            total += _count(each.shape) * max(1, -(-each.dtype.itemsize // _WORD))
        else:
            total += max(1, len(each)) if isinstance(each, str | range) else 1
        allow(total + len(pending))
    return total
