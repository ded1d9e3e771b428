"""Taking other libraries' arrays where they lie."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surak.errors import LaunchError
from surak.position import calling_line
from surak.runtime import device_interop
from surak.runtime.vector import Vector

Taken: TypeAlias = NDArray[Any] | Vector

_NO_ARRAYS = (int, float, str, tuple, type, np.generic)
_ON_THE_HOST = (1, 3, 11)  # DLPack's kinds: plain memory, and that which CUDA or ROCm has pinned


def as_array(thing: Any) -> Taken | None:
    """The same memory, as an array that a launch takes. None if the thing is no array."""
    if isinstance(thing, np.ndarray | Vector):
        return thing
    if isinstance(thing, _NO_ARRAYS):
        return None
    if (own := getattr(thing, "_as_vector", None)) is not None:
        return own()  # type: ignore[no-any-return]
    try:
        return _foreign(thing)
    except (BufferError, NotImplementedError, RuntimeError, TypeError, ValueError) as error:
        cause = f"this {type(thing).__name__} cannot be used where it lies: {error}"
        remedy = "Pass a plain array of one of Surak's types; for PyTorch, try .detach()."
        raise LaunchError(cause, calling_line(), remedy) from None


def is_masked(thing: Any) -> bool:
    """Without importing `numpy.ma`, which is slow."""
    return isinstance(thing, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ()))


def _foreign(thing: Any) -> Taken | None:
    """A buffer says whether it may be written, as older DLPack does not, so it is asked first."""
    if getattr(thing, "is_neg", bool)() is True:  # PyTorch would export it with the wrong sign
        raise BufferError("it is negated lazily, which .resolve_neg() mends")
    has_dlpack = hasattr(thing, "__dlpack__") and hasattr(thing, "__dlpack_device__")
    if has_dlpack and thing.__dlpack_device__()[0] not in _ON_THE_HOST:
        return Vector._over(device_interop.from_dlpack(thing))
    if not has_dlpack and (interface := getattr(thing, "__cuda_array_interface__", None)):
        return Vector._over(device_interop.from_cuda_interface(interface, thing))
    if (buffer := _buffer_of(thing)) is not None:
        return np.asarray(buffer)
    if has_dlpack:
        return device_interop.from_dlpack_on_host(thing)
    return np.asarray(thing, copy=False) if hasattr(thing, "__array_interface__") else None


def _buffer_of(thing: Any) -> memoryview | None:
    try:
        return memoryview(thing)
    except (TypeError, BufferError):
        return None
