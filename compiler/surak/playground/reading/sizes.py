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


def allow_shape(shape: Any, itemsize: int = _WORD) -> None:
    lengths = shape if isinstance(shape, tuple | list) else () if shape is None else (shape,)
    allow(math.prod(max(1, operator.index(length)) for length in lengths), itemsize)


def allow_broadcast(operands: Iterable[Any]) -> None:
    allow_shape(np.broadcast_shapes(*map(np.shape, operands)))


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
            total += max(1, math.prod(each.shape) * -(-each.dtype.itemsize // _WORD))
        else:
            total += max(1, len(each)) if isinstance(each, str | range) else 1
        allow(total + len(pending))
    return total
