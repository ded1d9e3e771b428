"""The kinds of GPU, and which of each this machine has. A kind's module is imported on demand."""

import functools
import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar, cast

from surak import forking
from surak.debug import logger
from surak.drivers.base import Device
from surak.errors import Error

T = TypeVar("T")

MODULES: dict[str, str | None] = {
    "cuda": "surak.drivers.cuda.direct",
    "cuda-c": "surak.drivers.cuda.compiled",
    "hip": "surak.drivers.hip.card",
    "opencl": "surak.drivers.opencl.device",
    "vulkan": None,
    "webgpu": None,
    "metal": None,
}
"""Each family's name, and its module, which is a `Family`. `best` tries them in this order."""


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


def member_name(family: str, index: int) -> str:
    return f"{family}:{index}" if index else family


@functools.cache
def members(family: str) -> tuple[Device | Absence, ...]:
    """In the driver's own numbering. A family with none has one absence."""
    if (path := MODULES[family]) is None:
        return (Absence(family, "it is not implemented yet", ""),)
    with forking.COMPILING:
        count = _or_absence(family, lambda: _module(path).count())
        if isinstance(count, Absence):
            return (count,)
        if not count:
            return (Absence(family, "its driver finds no GPU", "Check the GPU's driver."),)
        return tuple(_member(path, member_name(family, index), index) for index in range(count))


def _module(path: str) -> Family:
    return cast(Family, importlib.import_module(path))


def _member(path: str, name: str, index: int) -> Device | Absence:
    return _or_absence(name, lambda: _module(path).device(name, index))


def _or_absence(name: str, get: Callable[[], T]) -> T | Absence:
    try:
        return get()
    except Error as error:
        return Absence(name, error.cause, error.remedy)
    except Exception as error:  # a broken driver or binding must not take other devices with it
        logger.debug("the device %s failed", name, exc_info=True)
        cause = f"its driver failed with {type(error).__name__}: {error}"
        return Absence(name, cause, "Install the driver and its bindings again.")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=members.cache_clear)  # a child may have lost its GPUs
