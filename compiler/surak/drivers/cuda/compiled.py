"""The `cuda-c` devices: Surak's CUDA C, through NVRTC."""

from typing import Any

from surak.drivers.base import Cached, Device
from surak.drivers.cuda import nvrtc
from surak.drivers.cuda.card import Nvidia
from surak.drivers.cuda.driver import count
from surak.drivers.gpu.compiling import blaming
from surak.drivers.gpu.program import Gpu
from surak.errors import lacking_tool
from surak.ir.nodes import Kernel
from surak.ir.variant import Variant
from surak.targets import cfamily
from surak.targets.gpu import Code

__all__ = ["count", "device"]

_OLDER_NVRTC = (
    "Use the device `cuda`, which needs no NVRTC, or an older one: `pip uninstall "
    "nvidia-cuda-nvrtc && pip install 'cuda-bindings<13' nvidia-cuda-nvrtc-cu12`."
)


def device(name: str, index: int) -> Device:
    return Gpu(Compiled(name, index))


class Compiled(Nvidia):
    def __init__(self, name: str, index: int) -> None:
        compiler = nvrtc.version()
        self._compiler = "NVRTC {}.{}".format(*compiler)
        super().__init__(name, index, self._compiler)
        known = [sm for sm in nvrtc.architectures() if sm <= self._sm]
        if not known:
            cause = f"{self._compiler} does not compile for the {self._model}, at sm_{self._sm}"
            raise lacking_tool("NVRTC", cause, _OLDER_NVRTC)
        self._target = max(known)
        self._is_cubin = self._target == self._sm
        # A driver loads a cubin from any release of its major version, but no newer PTX.
        needed = (compiler[0], 0) if self._is_cubin else compiler
        if self._driver.version < needed:
            cause = "the driver, of CUDA {}.{}, is too old".format(*self._driver.version)
            remedy = f"Update it to CUDA {needed[0]}.{needed[1]}. {_OLDER_NVRTC}"
            raise lacking_tool("NVIDIA's driver", f"{cause} for {self._compiler}", remedy)

    def emit(self, kernel: Kernel, variant: Variant) -> Code:
        return cfamily.emit(kernel, variant, cfamily.CUDA)

    def _module(self, code: Code, cached: Cached) -> Any:
        settings = self._compiler, nvrtc.OPTIONS, self._target, self._is_cubin
        with blaming(code.kernel, "cuda"):
            image = cached(f"{settings}\n{code.text}", lambda: self._compile(code.text))
            return self._load_image(image)

    def _compile(self, source: str) -> bytes:
        if self._is_cubin:
            return nvrtc.to_cubin(source, self._target)
        return nvrtc.to_ptx(source, self._target).encode()
