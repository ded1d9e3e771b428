"""NVIDIA's driver, through cuda-python."""

import ctypes
import functools
import importlib
import os
import sys
from typing import Any

from surak.drivers.gpu import troubles
from surak.errors import lacking_tool

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_INSTALL = "Install NVIDIA's driver, release 525 or later, and `pip install 'surak[cuda]'`."


class Driver:
    """A started driver. Raises `Refusal` if there can be none."""

    def __init__(self) -> None:
        self.api = _bindings()
        self._process = os.getpid()
        self.call("cuInit", 0)
        number = self.call("cuDriverGetVersion")
        self.version: tuple[int, int] = number // 1000, number % 1000 // 10

    def attempt(self, name: str, *arguments: object) -> tuple[str | None, Any]:
        """The name of the call's error, if any, and its result, if it has one."""
        troubles.check_not_forked("CUDA", self._process)
        try:
            status, *results = getattr(self.api, name)(*arguments)
        except RuntimeError as error:  # the bindings did not find the call in the driver
            cause = f"NVIDIA's driver is too old: {error}"
            raise lacking_tool("NVIDIA's driver", cause, _INSTALL) from None
        return status.name if status else None, results[0] if results else None

    def call(self, name: str, *arguments: object) -> Any:
        error, result = self.attempt(name, *arguments)
        if error:
            raise troubles.refusal("CUDA", name, error)
        return result

    def attribute(self, device: object, name: str) -> int:
        attribute = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self.call("cuDeviceGetAttribute", attribute, device))


@functools.cache
def started() -> Driver:
    return Driver()


def count() -> int:
    return int(started().call("cuDeviceGetCount"))


def _bindings() -> Any:
    try:
        ctypes.CDLL(_LIBRARY)  # first, since the bindings are slow to import
    except OSError as error:
        raise lacking_tool(
            "NVIDIA's driver", f"there is no NVIDIA driver: {error}", _INSTALL
        ) from None
    try:
        return importlib.import_module("cuda.bindings.driver")
    except ImportError as error:
        remedy = "Install them with `pip install 'surak[cuda]'`."
        raise lacking_tool(
            "cuda-bindings", f"NVIDIA's bindings are missing: {error}", remedy
        ) from None
