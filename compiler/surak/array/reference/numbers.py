"""What the reference computes with."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surak.array.graph import DType

Array: TypeAlias = NDArray[Any]

Value: TypeAlias = Any
"""A Python scalar for a weak node, a tuple of arrays for a loop, and otherwise an array."""


def wider(dtype: DType) -> DType:
    """A float type with more digits, if the platform has one. Any other type is kept."""
    if dtype.kind != "f":
        return dtype
    return np.dtype(np.longdouble if dtype.itemsize == 8 else np.float64)


def widened(x: Array) -> Array:
    return x.astype(wider(x.dtype), copy=False)
