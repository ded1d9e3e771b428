"""Searching a sorted array."""

from typing import Any

from surak.array import build, dtypes
from surak.array.arrays import Array
from surak.array.dtypes import misuse
from surak.array.functions.elementwise import astype, isnan, minimum, where
from surak.array.functions.indexing import take
from surak.array.tracing import node_of, operand, operation, traced


@operation
def searchsorted(x1: Any, x2: Any, /, *, side: str = "left", sorter: Any = None) -> Array:
    """Where each of `x2` would go in `x1`, which ascends and has any NaN last, as in NumPy."""
    line, values = operand(x1), operand(x2)
    if line.ndim != 1:
        cause = f"searchsorted searches one axis, not an array of shape {line.shape}"
        raise misuse(cause, "Give a sorted vector first.")
    if side not in ("left", "right"):
        raise misuse(f"`side` cannot be {side!r}", 'Use "left" or "right".')
    dtype = dtypes.common("searchsorted", (node_of(line), node_of(values)))
    dtypes.require("searchsorted", dtype, "iuf")
    if sorter is not None:
        if (shape := node_of(sorter).shape) != line.shape:
            cause = f"`sorter` has the shape {shape}, and the array {line.shape}"
            raise misuse(cause, "Give the indices that would sort it.")
        line = take(line, sorter)
    return _count_before(line, astype(values, dtype), side == "right")


def _count_before(line: Array, values: Array, counts_ties: bool) -> Array:
    """A binary search, unrolled: each round settles one bit of the count."""
    count = traced(build.filled(values.shape, 0, dtypes.I32))
    for bit in reversed(range(line.size.bit_length())):
        more = count + 2**bit
        probe = traced(build.take(node_of(line), node_of(minimum(more, line.size) - 1)))
        is_before = probe <= values if counts_ties else probe < values
        if values.dtype.kind == "f":
            is_before |= isnan(values) if counts_ties else isnan(values) & ~isnan(probe)
        count = where(is_before & (more <= line.size), more, count)
    return count
