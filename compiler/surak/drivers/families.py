"""The kinds of GPU, and which of each this machine has. A kind's module is imported on demand."""

import functools
import importlib
import operator
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

from surak import forking
from surak.debug import logger
from surak.drivers.base import Device, DeviceInfo
from surak.errors import Error, Refusal, RefusalKind

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")

MODULES: dict[str, str] = {
    "cuda": "surak.drivers.cuda.direct",
    "cuda-c": "surak.drivers.cuda.compiled",
    "hip": "surak.drivers.hip.card",
    "opencl": "surak.drivers.opencl.device",
    "vulkan": "surak.drivers.vulkan.card",
    "webgpu": "surak.drivers.webgpu.adapter",
    "metal": "surak.drivers.metal.card",
}
"""Each family's name, and its module, which is a `Family`. `best` tries them in this order."""

_GROUP = "surak.devices"
_RESERVED = ("interp", "cpu", "best")
_METHODS = ("info", "answers", "driver", "load")
_OPENING = "an attempt to open it"


class Family(Protocol):
    """Either call may raise `Refusal`, to say why there is no device and how to get one."""

    def count(self) -> int: ...

    def device(self, name: str, index: int) -> Device: ...


@dataclass(frozen=True)
class Absence:
    """Why a device cannot be had."""

    name: str
    cause: str
    remedy: str
    kind: RefusalKind = "device"
    source: str = "its driver's list of devices"


@functools.cache
def plug_ins() -> dict[str, "EntryPoint"]:
    """The families that installed packages add, none of them imported. None may replace ours."""
    from importlib import metadata  # slow, and no launch on the host needs it

    found: dict[str, EntryPoint] = {}
    for distribution in metadata.distributions():
        try:
            points = distribution.entry_points.select(group=_GROUP)
        except Exception:  # one package's damaged metadata must not hide the others'
            logger.debug("a package's entry points cannot be read", exc_info=True)
            continue
        for point in points:
            is_free = point.name not in (*_RESERVED, *MODULES, *found)
            if is_free and re.fullmatch(r"[\w-]+", point.name):
                found[point.name] = point
    return dict(sorted(found.items()))


def is_emulated(name: str) -> bool:
    """Such a device is a model: it is launched only by name, and is never listed or probed."""
    return name.startswith("emulated-")


def of_machine() -> Iterator[str]:
    yield from MODULES
    yield from (name for name in plug_ins() if not is_emulated(name))


def member_name(family: str, index: int) -> str:
    return f"{family}:{index}" if index else family


@functools.cache
def members(family: str) -> tuple[Device | Absence, ...]:
    """In the driver's own numbering. A family with none has one absence."""
    with forking.COMPILING:
        count = _or_absence(family, lambda: operator.index(_family(family).count()))
        if isinstance(count, Absence):
            return (count,)
        if not count:
            return (Absence(family, "its driver finds no GPU", "Check the GPU's driver."),)
        return tuple(_member(family, index) for index in range(count))


def _family(name: str) -> Family:
    path = MODULES.get(name)
    return cast(Family, importlib.import_module(path) if path else plug_ins()[name].load())


def _member(family: str, index: int) -> Device | Absence:
    name = member_name(family, index)

    def open_device() -> Device:
        device = _family(family).device(name, index)
        if missing := [m for m in _METHODS if not callable(getattr(device, m, None))]:
            raise TypeError(f"the device has no method {', '.join(missing)}")
        if not isinstance(device.info(), DeviceInfo):
            raise TypeError("the device's info() gives no DeviceInfo")
        return device

    return _or_absence(name, open_device)


def _or_absence(name: str, get: Callable[[], T]) -> T | Absence:
    try:
        return get()
    except Refusal as refusal:
        return Absence(name, refusal.cause, refusal.remedy, refusal.kind, refusal.source)
    except Error as error:
        return Absence(name, error.cause, error.remedy, "tool", _OPENING)
    except (Exception, SystemExit) as error:  # it must not take other devices with it
        logger.debug("the device %s failed", name, exc_info=True)
        cause = f"its driver failed with {type(error).__name__}: {error}"
        return Absence(name, cause, "Install the driver and its bindings again.", "tool", _OPENING)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=members.cache_clear)  # a child may have lost its GPUs
