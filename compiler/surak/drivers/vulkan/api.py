"""The binding, the one instance, and Vulkan's errors in a user's terms."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from surak.drivers.gpu import troubles
from surak.errors import Refusal, lacking_tool
from surak.position import calling_line

DRIVER = "a Vulkan driver"
GET_A_DRIVER = (
    "Install the GPU's Vulkan driver and the loader. Debian's packages mesa-vulkan-drivers and"
    " libvulkan1 hold both, and a driver that runs on the CPU."
)

try:
    import vulkan as vk
except ImportError:
    _cause, _remedy = "the package vulkan is not installed", "Run pip install 'surak[vulkan]'."
    raise lacking_tool("vulkan", _cause, _remedy) from None
except OSError:
    raise lacking_tool("Vulkan's loader", "there is no Vulkan loader", GET_A_DRIVER) from None

__all__ = ["DRIVER", "GET_A_DRIVER", "Handle", "check_not_forked", "instance", "translating", "vk"]

Handle = Any

_NO_MEMORY = ("it is out of memory", troubles.FREE_MEMORY)
_MEANINGS = {
    "VkErrorOutOfHostMemory": _NO_MEMORY,
    "VkErrorOutOfDeviceMemory": _NO_MEMORY,
    "VkErrorTooManyObjects": _NO_MEMORY,  # some drivers allow only 4,096 allocations
    "VkErrorIncompatibleDriver": ("the loader finds no driver", GET_A_DRIVER),
    "VkErrorInitializationFailed": ("no driver could start", GET_A_DRIVER),
    "VkErrorDeviceLost": (
        "the device was lost, as happens when a kernel runs for too long",
        "Only a new process can use it again. Split the work into shorter launches.",
    ),
}
_UNFORESEEN = ("its driver reported an error", "Look the error up in Vulkan's specification.")


@contextlib.contextmanager
def translating() -> Iterator[None]:
    try:
        yield
    except (vk.VkError, vk.VkException) as error:
        name = type(error).__name__
        meaning, remedy = _MEANINGS.get(name, _UNFORESEEN)
        cause = f"Vulkan cannot go on: {meaning} ({name})"
        if remedy == GET_A_DRIVER:
            raise lacking_tool(DRIVER, cause, remedy) from None
        feature = "memory" if remedy == troubles.FREE_MEMORY else "a working Vulkan device"
        raise Refusal(cause, calling_line(), remedy, feature=feature, source=name) from None


class _Started(NamedTuple):
    instance: Handle
    process: int


@functools.cache
def _started() -> _Started:
    about = vk.VkApplicationInfo(pEngineName="Surak", apiVersion=vk.VK_MAKE_VERSION(1, 3, 0))
    with translating():
        made = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=about), None)
    return _Started(made, os.getpid())


def check_not_forked() -> None:
    troubles.check_not_forked("Vulkan", _started().process)


def instance() -> Handle:
    """It lasts as long as the process."""
    check_not_forked()
    return _started().instance
