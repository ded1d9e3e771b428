"""A pair from any number: in a kernel, and on the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak import f32, i32
from surak.lang.functions import as_written
from surak.lib.doublefloat.steps import Pair, settled

_HALF = f32(0.5)
_NOT_AN_F32 = i32(2**24 + 1)
_SPLITTER = 2.0**29 + 1.0  # Veltkamp's, to keep 24 of a double's 53 bits
_LEAST = 2.0**-149


@as_written
def pair_of(x: Any) -> Pair:
    """Kernels cannot ask what a number is, so each test here is of how its arithmetic behaves.

    Every test is a constant. The first holds only for a literal, since Python's shifts lose no bit.
    """
    if ((x == x) | True) << 64 != 0:
        return _of_literal(x, x * _SPLITTER - (x * _SPLITTER - x))
    if type(x)(_NOT_AN_F32) == type(x)(_NOT_AN_F32 - 1):
        return f32(x), 0.0
    # An integer's head is rounded towards zero, or it might not fit the integer's own type.
    head = type(x)(f32(x) * (1.0 - 2.0**-24 if type(x)(_HALF) == 0 else 1.0))
    return settled(f32(head), f32(x - head), f32(x))


@as_written
def _of_literal(x: Any, head: Any) -> Pair:
    if abs(x - head) >= _LEAST:
        return settled(f32(head), f32(x - head), f32(x))
    return f32(x), 0.0


def split(values: NDArray[np.float64]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The high and the low parts of normal pairs."""
    with np.errstate(all="ignore"):
        head = values.astype(np.float32)
        tail = np.where(np.isfinite(head), values - head, 0).astype(np.float32)
        # Rounding the tail may have made it a tie, which goes the other way.
        high = np.where(tail != 0, head + tail, head)
        return high, np.where(np.isfinite(high), tail - (high - head), 0)
