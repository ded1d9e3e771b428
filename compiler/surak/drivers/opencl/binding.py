"""pyopencl, the devices that it finds, and its errors in a user's terms."""

import contextlib
import functools
import importlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from surak.debug import logger
from surak.drivers.gpu import own_llvm, troubles
from surak.errors import Refusal, lacking_tool
from surak.position import calling_line

POCL = "Portable Computing Language"  # the name of its platform

_GET_A_DRIVER = (
    "Install your GPU's OpenCL driver, or one for the CPU with `pip install 'pyopencl[pocl]'`."
)
_NO_MEMORY = ("it is out of memory", troubles.FREE_MEMORY)
_MEANINGS = {
    "MEM_OBJECT_ALLOCATION_FAILURE": _NO_MEMORY,
    "OUT_OF_HOST_MEMORY": _NO_MEMORY,
    "OUT_OF_RESOURCES": (
        "the kernel needs more than the device has, or it crashed or ran too long",
        "Use smaller blocks and arrays, or shorter launches, in a new process.",
    ),
    "DEVICE_NOT_AVAILABLE": (
        "the device is closed to this process",
        "End the program that has it.",
    ),
}
_UNFORESEEN = ("its driver reported an error", "Look the error up in the OpenCL specification.")


@dataclass(frozen=True)
class Started:
    cl: Any
    devices: tuple[Any, ...]  # GPUs first, and otherwise in the loader's order
    process: int


def started() -> Started:
    found = _start()
    troubles.check_not_forked("OpenCL", found.process)
    return found


@functools.cache
def _start() -> Started:
    try:
        cl = importlib.import_module("pyopencl")
    except ImportError as error:
        remedy = f"Run `pip install 'surak[opencl]'`. {_GET_A_DRIVER}"
        cause = f"pyopencl cannot be imported ({error})"
        raise lacking_tool("pyopencl", cause, remedy) from None
    if not (devices := _devices(cl)):
        raise lacking_tool("an OpenCL driver", "no OpenCL driver finds a device", _GET_A_DRIVER)
    devices.sort(key=lambda device: not device.type & cl.device_type.GPU)
    return Started(cl, tuple(devices), os.getpid())


def _devices(cl: Any) -> list[Any]:
    """Having no platform is an error to OpenCL, and one broken platform must not hide the rest."""
    own_llvm.check_before_opencl()
    found = []
    with _ignoring(cl):
        for platform in cl.get_platforms():
            with _ignoring(cl):
                found += platform.get_devices()
    return found


@contextlib.contextmanager
def _ignoring(cl: Any) -> Iterator[None]:
    try:
        yield
    except cl.Error:
        logger.debug("OpenCL could not list its devices", exc_info=True)


@contextlib.contextmanager
def translating(name: str) -> Iterator[None]:
    """Raises the driver's errors as refusals by the device of this name."""
    cl = started().cl
    try:
        yield
    except cl.Error as error:
        status = cl.status_code.to_string(error.code, "%d")
        meaning, remedy = _MEANINGS.get(status, _UNFORESEEN)
        cause = f"{name} cannot go on: {meaning} ({error.routine}: {status})"
        feature = "memory" if remedy == troubles.FREE_MEMORY else "a working OpenCL device"
        source = f"{error.routine}: {status}"
        raise Refusal(cause, calling_line(), remedy, feature=feature, source=source) from None
