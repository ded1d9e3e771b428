"""Whether two arguments share memory, wherever they are."""

from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surak.drivers.memory import Resident, place_of
from surak.runtime.columns import Columns

Part: TypeAlias = NDArray[Any] | Resident
Held: TypeAlias = Part | Columns
"""An array as a launch has it. A vector that is lent on the host has become a NumPy array."""

SOMEWHERE = 4096  # an address that will do for any other; NumPy takes 0 for none
_EFFORT = 100_000  # candidate solutions that NumPy may try before we assume an overlap


def parts(array: Held) -> tuple[Part, ...]:
    return array.parts if isinstance(array, Columns) else (array,)


def overlap(a: Held, b: Held) -> bool:
    return any(_parts_overlap(p, q) for p in parts(a) for q in parts(b))


def is_same(a: Held, b: Held) -> bool:
    """Whether they are the very same elements."""
    if isinstance(a, Columns) != isinstance(b, Columns) or (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    return all(map(_is_same_part, parts(a), parts(b)))


def overlaps_itself(array: Held) -> bool:
    if isinstance(array, Resident) and array.strides:
        return _view_overlaps_itself(outline(array, SOMEWHERE))
    return isinstance(array, np.ndarray) and _view_overlaps_itself(array)


def _view_overlaps_itself(array: NDArray[Any]) -> bool:
    """Two distinct indices agree up to some axis, and then differ along it."""
    for axis in range(0 if array.flags.forc else array.ndim):
        rest = array[(0,) * axis]
        if len(rest) > 1 and _views_overlap(rest[:1], rest[1:]):
            return True
    return False


def outline(array: Resident, start: int, keeping: object = None) -> NDArray[Any]:
    """An array at a device's addresses, for NumPy to reason about. To read it would crash."""
    interface = {
        "version": 3,
        "shape": array.shape,
        "typestr": f"|V{array.dtype.itemsize}" if array.dtype.fields else array.dtype.str,
        "strides": array.strides,
        "data": (start + array.origin, not array.is_writeable),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, kept=keeping))


def _lent_together(a: Resident, b: Resident) -> tuple[int, int] | None:
    """Their addresses, if both are lent on one device, where others may have made views."""
    first, second = a.storage.master, b.storage.master
    if first and second and place_of(first.backend) == place_of(second.backend):
        return first.buffer, second.buffer
    return None


def _parts_overlap(a: Part, b: Part) -> bool:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and _views_overlap(a, b)
    if a.storage is b.storage:
        return True
    starts = _lent_together(a, b)
    return bool(starts and _views_overlap(outline(a, starts[0]), outline(b, starts[1])))


def _is_same_part(a: Part, b: Part) -> bool:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and _is_same_view(a, b)
    if a.storage is b.storage:
        return True
    starts = _lent_together(a, b)
    return bool(starts and _is_same_view(outline(a, starts[0]), outline(b, starts[1])))


def _views_overlap(a: NDArray[Any], b: NDArray[Any]) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=_EFFORT))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _is_same_view(a: NDArray[Any], b: NDArray[Any]) -> bool:
    if a.ctypes.data != b.ctypes.data:
        return False
    return all(s == t for s, t, n in zip(a.strides, b.strides, a.shape, strict=True) if n > 1)
