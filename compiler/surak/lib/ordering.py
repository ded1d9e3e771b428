"""The order of `np.sort`, as an unsigned integer for each number.

It is found from the bits, so it holds on a device that flushes subnormals or ignores NaNs.
"""

import functools
from typing import Any

import numpy as np

import surak as sk


@functools.cache
def rank_of(dtype: np.dtype[Any]) -> Any:
    """A helper that gives a number's rank. Zeros share one, and every NaN has the greatest."""
    unsigned: Any = np.dtype(f"u{dtype.itemsize}").type
    sign = unsigned(1 << (8 * dtype.itemsize - 1))
    if dtype.kind != "f":
        flip = sign if dtype.kind == "i" else unsigned(0)

        @sk.func
        def integer_rank(x: Any) -> Any:
            return unsigned(x) ^ flip

        return integer_rank

    infinity, last = dtype.type(np.inf).view(unsigned), ~unsigned(0)

    @sk.func
    def float_rank(x: Any) -> Any:
        bits = sk.bitcast(unsigned, x)
        magnitude = bits & ~sign
        rank = sign + magnitude if bits < sign else sign - magnitude
        return last if magnitude > infinity else rank

    return float_rank
