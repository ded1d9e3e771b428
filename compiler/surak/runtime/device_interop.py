"""Arrays in a GPU's memory, to and from other libraries.

NumPy makes and takes apart the DLPack capsules, and so keeps their rules on ownership. It knows
only the host, so a capsule's device is changed on the way, and its array is never read.
"""

import ctypes
import math
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from surak.drivers import registry
from surak.drivers.memory import Copy, Loan, Resident, Storage
from surak.runtime import overlap, placement

CUDA = 2
_HOST = 1, 0
_FAMILIES = {CUDA: "cuda", 10: "hip", 13: "cuda"}  # the last is CUDA's managed memory
_TENSOR_AT = {b"dltensor": 0, b"dltensor_versioned": 32}
_DEVICE_AT = 8  # in a tensor, after its address

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _relabelled(capsule: object, device: tuple[int, int]) -> object:
    name = _name_of(capsule)
    if name not in _TENSOR_AT:
        raise BufferError("its capsule is not DLPack's, or has been used")
    address = _pointer_of(capsule, name) + _TENSOR_AT[name] + _DEVICE_AT
    (ctypes.c_int32 * 2).from_address(address)[:] = list(device)
    return capsule


def from_dlpack(thing: Any) -> Resident:
    kind, number = map(int, thing.__dlpack_device__())
    if kind not in _FAMILIES:
        raise BufferError(f"it is on a device of DLPack's kind {kind}, which Surak cannot share")
    try:
        capsule = thing.__dlpack__(max_version=(1, 0))
    except TypeError:
        capsule = thing.__dlpack__()
    is_versioned = _name_of(capsule) == b"dltensor_versioned"
    owner = _Owner(_relabelled(capsule, _HOST))
    interface = owner.interface()
    if not is_versioned:  # which cannot say whether it may be written, but the other interface can
        said = getattr(thing, "__cuda_array_interface__", None)
        interface["data"] = interface["data"][0], said["data"][1] if said else True
    return _borrowed(interface, owner, f"{_FAMILIES[kind]}:{number}")


class _Owner:
    """Keeps a capsule's array, which must not be read, and is itself safe to print."""

    def __init__(self, capsule: object) -> None:
        giver = SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: _HOST)
        self._array = np.from_dlpack(giver)

    def interface(self) -> dict[str, Any]:
        return dict(self._array.__array_interface__)


def from_cuda_interface(interface: Mapping[str, Any], owner: object) -> Resident:
    if interface.get("mask") is not None:
        raise BufferError("it has a mask")
    try:
        backend: Any = placement.backend_of(registry.canonical("cuda"))
        address = interface["data"][0]
        with backend.active():
            number = backend.device_at(address) if address else 0
        return _borrowed(interface, owner, f"cuda:{number}")
    except KeyError as missing:
        raise BufferError(f"its __cuda_array_interface__ has no {missing}") from None


def _borrowed(interface: Mapping[str, Any], owner: object, device: str) -> Resident:
    dtype, shape = np.dtype(interface["typestr"]), tuple(map(int, interface["shape"]))
    (address, is_read_only), strides = interface["data"], _gapped(interface, dtype.itemsize)
    reach = [(length - 1) * stride for length, stride in zip(shape, strides or (), strict=False)]
    origin = -sum(step for step in reach if step < 0)
    size = sum(map(abs, reach)) + dtype.itemsize if strides else math.prod(shape) * dtype.itemsize
    if size and any(n % dtype.itemsize for n in (address, *(strides or ()))):
        raise BufferError("it is not aligned for its type")
    home = registry.canonical(device)
    backend = placement.backend_of(home)
    assert backend is not None
    storage = Storage.borrowed(Copy(backend, (address or 0) - origin, owner), size, home)
    return Resident(storage, dtype, shape, strides, origin, not is_read_only)


def _gapped(interface: Mapping[str, Any], itemsize: int) -> tuple[int, ...] | None:
    """The strides, unless they are those of C order."""
    shape, strides = interface["shape"], interface.get("strides")
    if strides is None or 0 in shape:
        return None
    dense = (itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    is_dense = all(n == 1 or s == d for n, s, d in zip(shape, strides, dense, strict=True))
    return None if is_dense else tuple(map(int, strides))


def to_dlpack(array: Resident, loan: Loan, **options: Any) -> object:
    """The loan lasts until the consumer lets go."""
    outline = overlap.outline(array, loan.copy.buffer or overlap.SOMEWHERE, keeping=loan)
    device = loan.copy.backend.dlpack_device()  # type: ignore[attr-defined]
    try:
        return _relabelled(outline.__dlpack__(**options), device)
    finally:
        del outline  # so that no traceback holds it


def to_cuda_interface(array: Resident, loan: Loan) -> dict[str, Any]:
    """Launches have ended by now, so the consumer has no stream to wait for."""
    address = loan.copy.buffer + array.origin if array.nbytes else 0
    return {
        "version": 3,
        "shape": array.shape,
        "typestr": array.dtype.str,
        "descr": array.dtype.descr,
        "strides": array.strides,
        "data": (address, not array.is_writeable),
        "stream": None,
    }
