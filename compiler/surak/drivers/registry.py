"""Finding a device by name. Its module is imported only when it is first asked for."""

import functools
import importlib
import typing

from surak.drivers.base import Device, DeviceInfo
from surak.errors import LaunchError, Refusal
from surak.position import calling_line

_MODULES = {"interp": "surak.drivers.interp", "cpu": "surak.drivers.cpu"}
_UNIMPLEMENTED = ("cuda", "cuda-c", "hip", "opencl", "vulkan", "webgpu", "metal")
_DEFAULT = "cpu"


def devices() -> list[DeviceInfo]:
    """The devices that can run a kernel on this machine."""
    return [device(name).info() for name in _MODULES]


def canonical(requested: object) -> str:
    """The name of the device that `device=` or SURAK_DEVICE asks for."""
    if isinstance(requested, DeviceInfo):
        return requested.name
    name, _, number = ("" if requested is None else str(requested)).partition(":")
    name = _DEFAULT if name in ("", "best") else name
    if name in _MODULES and number in ("", "0"):
        return name
    remedy = f"Use one of {', '.join(_MODULES)} or best, in device= or SURAK_DEVICE."
    if name in _UNIMPLEMENTED:
        raise Refusal(f"the device `{name}` is not implemented yet", calling_line(), remedy)
    raise LaunchError(f"there is no device {requested!r}", calling_line(), remedy)


@functools.cache
def device(name: str) -> Device:
    return typing.cast(Device, importlib.import_module(_MODULES[name]))
