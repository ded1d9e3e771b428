"""Finding a device by name. Its module is imported only when it is first asked for."""

import functools
import importlib
import typing

from surak import forking
from surak.drivers import interp
from surak.drivers.base import Device, DeviceInfo
from surak.errors import LaunchError, Refusal
from surak.position import calling_line

_NAMES = ("interp", "cpu")
_UNIMPLEMENTED = ("cuda", "cuda-c", "hip", "opencl", "vulkan", "webgpu", "metal")
_DEFAULT = "cpu"
_provided: dict[str, Device] = {}


def devices() -> list[DeviceInfo]:
    """The devices that can run a kernel on this machine."""
    with forking.COMPILING:
        return [device(name).info() for name in _NAMES]


def canonical(requested: object) -> str:
    """The name of the device that `device=` or SURAK_DEVICE asks for."""
    text = "" if requested is None else str(requested)
    if text in _provided:
        return text
    name, _, which = text.partition(":")
    name = _DEFAULT if not text or name == "best" else name
    if name in _NAMES and which in ("", "0"):
        return name
    if name == "interp" and which in interp.CHOICES:
        return text
    remedy = f"Name {', '.join(_NAMES)}, interp:subgroup=N or best, in device= or SURAK_DEVICE."
    if name in _UNIMPLEMENTED:
        raise Refusal(f"the device `{name}` is not implemented yet", calling_line(), remedy)
    raise LaunchError(f"there is no device {requested!r}", calling_line(), remedy)


def provide(name: str, provided: Device) -> None:
    """Makes an emulated device launchable by name. It is never listed, and never `best`."""
    _provided[name] = provided


def device(name: str) -> Device:
    return _provided.get(name) or _built_in(name)


@functools.cache
def _built_in(name: str) -> Device:
    if name.startswith("interp"):
        return interp.Interpreter(interp.CHOICES.get(name.partition(":")[2], interp.USUAL_SUBGROUP))
    with forking.COMPILING:
        return typing.cast(Device, importlib.import_module(f"surak.drivers.{name}"))
