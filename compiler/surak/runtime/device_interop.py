"""Arrays in a GPU's memory, to and from other libraries.

NumPy makes and takes apart the DLPack capsules, and so keeps their rules on ownership. It knows
only the host, so a capsule's device is changed on the way, and its array is never read.
"""

import contextlib
import ctypes
import math
from collections.abc import Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from surak.drivers import registry
from surak.drivers.memory import Copy, Loan, Resident, Storage
from surak.runtime import overlap, placement

if TYPE_CHECKING:  # `import surak` loads no target
    from surak.drivers.gpu.backend import Addressing, Locating

CUDA = 2
_HOST = 1, 0
_FAMILIES = {CUDA: "cuda", 10: "hip", 13: "cuda"}  # the last is CUDA's managed memory
_VERSIONED = b"dltensor_versioned"
_TENSOR_AT = {b"dltensor": 0, _VERSIONED: 32}
_DEVICE_AT = 8  # in a tensor, after its address
_FLAGS_AT, _IS_COPIED = 24, 2  # before a versioned tensor

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _label(capsule: object) -> "ctypes.Array[ctypes.c_int32]":
    """The kind and number of a capsule's device, where they lie."""
    name = _name_of(capsule)
    if name not in _TENSOR_AT:
        raise BufferError("its capsule is not DLPack's, or has been used")
    start = _pointer_of(capsule, name)
    if name == _VERSIONED and (major := ctypes.c_uint32.from_address(start).value) != 1:
        raise BufferError(f"its capsule is of DLPack {major}, whose layout is not known")
    return (ctypes.c_int32 * 2).from_address(start + _TENSOR_AT[name] + _DEVICE_AT)


def _capsule_of(thing: Any) -> object:
    """What a kernel wrote to a copy would be lost. Older producers never make one."""
    for options in ({"max_version": (1, 0), "copy": False}, {"max_version": (1, 0)}):
        with contextlib.suppress(TypeError):
            return thing.__dlpack__(**options)
    return thing.__dlpack__()


def from_dlpack_on_host(thing: Any) -> NDArray[Any]:
    return _array_in(_capsule_of(thing))


def from_dlpack(thing: Any) -> Resident:
    kind, number = map(int, thing.__dlpack_device__())
    if kind not in _FAMILIES:
        raise BufferError(f"it is on a device of DLPack's kind {kind}, which Surak cannot share")
    capsule = _capsule_of(thing)
    is_versioned = _name_of(capsule) == _VERSIONED
    owner = _Owner(capsule)
    interface = owner.interface()
    if not is_versioned:  # which cannot say whether it may be written, but the other interface can
        said = getattr(thing, "__cuda_array_interface__", None)
        interface["data"] = interface["data"][0], said["data"][1] if said else True
    return _borrowed(interface, owner, f"{_FAMILIES[kind]}:{number}")


def _array_in(capsule: object) -> NDArray[Any]:
    giver = SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: _HOST)
    return np.from_dlpack(giver)


class _Owner:
    """Keeps a capsule's array, which must not be read, and is itself safe to print."""

    def __init__(self, capsule: object) -> None:
        label = _label(capsule)
        true, label[:] = list(label), list(_HOST)
        try:
            self._array = _array_in(capsule)
        finally:
            label[:] = true  # the tensor is its producer's, whose deleter may go by it

    def interface(self) -> dict[str, Any]:
        return dict(self._array.__array_interface__)


def from_cuda_interface(interface: Mapping[str, Any], owner: object) -> Resident:
    if interface.get("mask") is not None:
        raise BufferError("it has a mask")
    try:
        backend = placement.backend_of(registry.canonical("cuda"))
        assert backend is not None
        address = interface["data"][0]
        with backend.active():
            number = cast("Locating", backend).device_at(address) if address else 0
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


def to_dlpack(
    array: Resident, loan: Loan, max_version: tuple[int, int] | None, is_copy: bool = False
) -> object:
    """The loan lasts until the consumer lets go."""
    outline = overlap.outline(array, loan.copy.buffer or overlap.SOMEWHERE, keeping=loan)
    try:
        capsule = outline.__dlpack__(max_version=max_version)
    finally:
        del outline  # so that no traceback holds it
    _label(capsule)[:] = list(cast("Addressing", loan.copy.backend).dlpack_device())
    if is_copy and _name_of(capsule) == _VERSIONED:
        flags = ctypes.c_uint64.from_address(_pointer_of(capsule, _VERSIONED) + _FLAGS_AT)
        flags.value |= _IS_COPIED
    return capsule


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
