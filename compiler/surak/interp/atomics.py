"""Atomics. The updates that one statement makes to an element are applied in thread order."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.interp.arithmetic import Data, maximum, minimum
from surak.interp.threads import Indices

_UPDATES: dict[str, Callable[..., Data]] = {
    "add": np.add,
    "sub": np.subtract,
    "min": minimum,
    "max": maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "exch": lambda old, v: v,
    "inc": lambda old, v: np.where(old >= v, 0, old + 1),
    "dec": lambda old, v: np.where((old == 0) | (old > v), v, old - 1),
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
}
_CROWD = 32  # updates to one element, from which a running total beats taking turns


def apply(
    name: str, where: Indices, current: NDArray[Any], args: list[NDArray[Any]]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each thread, the value that it finds and the value that its element ends with."""
    order = np.argsort(where, kind="stable")
    _, starts, counts = np.unique(where[order], return_index=True, return_counts=True)
    args = [arg[order] for arg in args]
    values, found = current[order[starts]], np.empty_like(current)
    update = _UPDATES[name]
    running = update if isinstance(update, np.ufunc) else None
    if name in ("min", "max") and current.dtype.kind != "f":
        running = np.minimum if name == "min" else np.maximum
    waiting = np.arange(len(starts))
    if running is not None:
        for group in waiting[counts > _CROWD]:
            span = slice(starts[group], starts[group] + counts[group])
            totals = running.accumulate(np.append(values[group], args[0][span]), dtype=values.dtype)
            found[order[span]], values[group] = totals[:-1], totals[-1]
        waiting = waiting[counts <= _CROWD]
    for turn in range(counts[waiting].max(initial=0)):
        waiting = waiting[counts[waiting] > turn]
        now = starts[waiting] + turn
        found[order[now]] = values[waiting]
        values[waiting] = update(values[waiting], *(arg[now] for arg in args))
    final = np.empty_like(current)
    final[order] = np.repeat(values, counts)
    return found, final
