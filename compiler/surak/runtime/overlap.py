"""Whether two arguments share memory, wherever they are."""

from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surak.drivers.memory import Resident, place_of
from surak.runtime.columns import Columns

Part: TypeAlias = NDArray[Any] | Resident
Held: TypeAlias = Part | Columns
"""An array as a launch has it."""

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


def is_seen_outside(array: Held) -> bool:
    """Whether code that cannot be made to wait may use its memory."""
    return any(
        isinstance(part, np.ndarray) or part.storage.is_lent_on_host or part.storage.master
        for part in parts(array)
    )


def _as_views(a: Part, b: Part) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """Both at their addresses, if they are lent in one place, where others may have made views."""
    if isinstance(a, Resident) and isinstance(b, Resident):
        first, second = a.storage.master, b.storage.master
        if first and second and place_of(first.backend) == place_of(second.backend):
            return outline(a, first.buffer), outline(b, second.buffer)
        return None
    if any(isinstance(p, Resident) and not p.storage.is_lent_on_host for p in (a, b)):
        return None
    return a.read() if isinstance(a, Resident) else a, b.read() if isinstance(b, Resident) else b


def _has_one_storage(a: Part, b: Part) -> bool:
    return isinstance(a, Resident) and isinstance(b, Resident) and a.storage is b.storage


def _parts_overlap(a: Part, b: Part) -> bool:
    return _has_one_storage(a, b) or bool((views := _as_views(a, b)) and _views_overlap(*views))


def _is_same_part(a: Part, b: Part) -> bool:
    return _has_one_storage(a, b) or bool((views := _as_views(a, b)) and _is_same_view(*views))


def _views_overlap(a: NDArray[Any], b: NDArray[Any]) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=_EFFORT))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _is_same_view(a: NDArray[Any], b: NDArray[Any]) -> bool:
    if a.ctypes.data != b.ctypes.data:
        return False
    return all(s == t for s, t, n in zip(a.strides, b.strides, a.shape, strict=True) if n > 1)
