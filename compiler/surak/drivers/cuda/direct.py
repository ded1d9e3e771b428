"""The `cuda` devices: Surak's own PTX, which needs only the driver."""

from typing import Any

from surak.drivers.base import Cached, Device
from surak.drivers.cuda.card import Nvidia
from surak.drivers.cuda.driver import count
from surak.drivers.gpu.compiling import blaming
from surak.drivers.gpu.program import Gpu
from surak.errors import Refusal
from surak.ir.nodes import Kernel
from surak.ir.variant import Variant
from surak.position import calling_line
from surak.targets import ptx
from surak.targets.gpu import Code

__all__ = ["count", "device"]


def device(name: str, index: int) -> Device:
    return Gpu(Direct(name, index))


def newest_ptx(driver: tuple[int, int]) -> tuple[int, int]:
    """What a driver of CUDA 11 or later reads. Each release has its own PTX, but for 12.6."""
    major, minor = driver
    return major - 4, minor - (major == 12 and minor >= 6)


class Direct(Nvidia):
    def __init__(self, name: str, index: int) -> None:
        super().__init__(name, index, "Surak's PTX")
        readable = newest_ptx(self._driver.version)
        usable = [sm for sm, v in ptx.ARCHITECTURES.items() if sm <= self._sm and v <= readable]
        if not usable:
            remedy = f"Use a GPU of sm_{min(ptx.ARCHITECTURES)} or later."
            raise Refusal(
                f"the {self._model} is too old, at sm_{self._sm}",
                calling_line(),
                remedy,
                feature=f"sm_{self._sm}",
                kind="unimplemented",
                source="the architectures that Surak writes PTX for",
            )
        self._target = max(usable)

    def emit(self, kernel: Kernel, variant: Variant) -> Code:
        return ptx.emit(kernel, variant, self._target)

    def _module(self, code: Code, cached: Cached) -> Any:
        with blaming(code.kernel, "ptx"):
            return self._load_image(code.text.encode())  # the driver has a disk cache of its own
