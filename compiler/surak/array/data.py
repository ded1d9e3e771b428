"""What a program is given: vectors, the arrays of NumPy and others, and Python's scalars."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surak.array import dtypes
from surak.array.graph import DType, Shape
from surak.array.host import Scalar
from surak.runtime import interop
from surak.runtime.vector import Vector

Buffer: TypeAlias = NDArray[Any] | Vector
Value: TypeAlias = Buffer | Scalar


class Kind(NamedTuple):
    """All that a trace may know of a value."""

    shape: Shape
    dtype: DType
    weak: bool = False


_WEAK = {python: Kind((), dtype, True) for python, dtype in dtypes.OF_PYTHON.items()}
_known: dict[DType, DType] = {}


def read(thing: Any) -> tuple[Value, Kind] | None:
    """With no copy. None if it is no array and no number."""
    if kind := _WEAK.get(type(thing)):
        return thing, kind
    if isinstance(thing, np.ma.MaskedArray):
        raise dtypes.misuse("a masked array would lose its mask", "Pass x.filled(value).")
    array = np.asarray(thing) if isinstance(thing, np.ndarray | np.generic | complex) else None
    if array is None and isinstance(thing, int | float):
        return read(int(thing) if isinstance(thing, int) else float(thing))
    if (found := interop.as_array(thing) if array is None else array) is None:
        return None
    if (dtype := _known.get(found.dtype)) is None:
        dtype = _known[found.dtype] = dtypes.read(found.dtype)
    return found, Kind(found.shape, dtype)


def from_lists(lists: Any, dtype: DType | None = None) -> NDArray[Any]:
    """Python's ints and floats have 32 bits, unless a dtype or a NumPy value says more."""
    try:
        array = np.array(lists, dtype)
        if dtype is None and array.dtype.kind in "iuf" and _are_plain(lists):
            array = np.array(lists, dtypes.F32 if array.dtype.kind == "f" else dtypes.I32)
    except (OverflowError, TypeError, ValueError) as error:
        remedy = "Give rows of one length, and a dtype that holds the numbers."
        raise dtypes.misuse(f"this cannot be made an array: {error}", remedy) from None
    dtypes.read(array.dtype)
    return array


def _are_plain(lists: Any) -> bool:
    if isinstance(lists, list | tuple | range):
        return all(map(_are_plain, lists))
    return type(lists) in _WEAK


def flat(buffer: Buffer, dtype: DType) -> Buffer:
    """As kernels take it: one axis with no gaps. That is a copy only where it must be."""
    if isinstance(buffer, Vector):
        if buffer._parts[0].strides is None:
            size = buffer._parts[0].nbytes // dtype.itemsize
            return buffer if buffer.ndim == 1 else buffer._reshaped((size,), is_writeable=False)
        buffer = np.array(buffer)
    if not (buffer.flags.c_contiguous and buffer.flags.aligned and buffer.dtype == dtype):
        buffer = np.array(buffer, dtype, order="C")
    return buffer if buffer.ndim == 1 else buffer.reshape(-1)


def shaped(buffer: Buffer, shape: Shape) -> Buffer:
    return buffer._reshaped(shape) if isinstance(buffer, Vector) else buffer.reshape(shape)


def on_host(buffer: Buffer, shape: Shape) -> NDArray[Any]:
    """A view that cannot be written. A vector keeps its copy on the device."""
    array = buffer._read()[0] if isinstance(buffer, Vector) else buffer
    view = array.reshape(shape).view()
    view.flags.writeable = False
    return view
