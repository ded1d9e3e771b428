"""Our NVIDIA targets as devices with no GPU: their PTX runs on the model of the PTX machine.

The arrays, the launch and the faults go through the same host code as on a real GPU.
"""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from surak.drivers import registry
from surak.drivers.base import Cached, DeviceInfo
from surak.drivers.gpu import troubles
from surak.drivers.gpu.backend import Bytes, Limits
from surak.drivers.gpu.external import Entry, Source
from surak.drivers.gpu.program import Gpu
from surak.features import Answer, Feature, available
from surak.ir.layout import round_up
from surak.ir.nodes import Dims, Kernel
from surak.ir.variant import Variant
from surak.targets import cfamily, ptx
from surak.targets.gpu.form import SUBGROUP_SIZE, Code
from surak_conformance import browser, external_ptx
from surak_models import ptx as machine

TARGETS = {"ptx": "our PTX", "cuda": "NVRTC's PTX for our CUDA C"}
_SM = 75
_GRID = 2**31 - 1, 65535, 65535
_LIMITS = Limits(_GRID, (2**63,) * 3, block_threads=1024, shared_bytes=64 * 1024)


def device_name(target: str) -> str:
    return f"emulated-{target}"


@functools.cache
def provide(target: str) -> str:
    """Make a target launchable in this process, and give the name to launch it by."""
    registry.provide(device_name(target), _device(target))
    return device_name(target)


def has_driver(name: str) -> bool:
    """A browser's results, like a driver's, are decided by code that is not ours."""
    return name == browser.NAME or registry.has_driver(name)


def may_lack(name: str) -> bool:
    """The shim for Metal has no driver, but it keeps to that language's features and limits."""
    return name == device_name("metal") or has_driver(name)


def _device(target: str) -> Gpu:
    if target == "wgsl":
        from surak_conformance.browser.backend import Browser

        return Gpu(Browser())
    if target == "metal":
        from surak_conformance.shim import metal

        return Gpu(metal.backend(device_name(target)))
    if target in ("hip", "hip-wave64"):
        from surak_conformance.shim import hip

        return Gpu(hip.backend(device_name(target), lanes=32 if target == "hip" else 64))
    return Gpu(Emulator(target))


@dataclass(frozen=True)
class _Family:
    """What the entry points name."""

    target: str

    def count(self) -> int:
        return 1

    def device(self, name: str, index: int) -> Gpu:
        return _device(self.target)


PTX, CUDA = _Family("ptx"), _Family("cuda")
WGSL = _Family("wgsl")
METAL = _Family("metal")
HIP, HIP_WAVE64 = _Family("hip"), _Family("hip-wave64")


@dataclass(frozen=True)
class Emulator:
    target: str
    most: Limits = _LIMITS
    order: Literal["forward", "backward"] = "forward"
    memory: machine.Memory = field(default_factory=machine.Memory)
    languages = ("ptx", "cuda")

    def info(self) -> DeviceInfo:
        description = f"{TARGETS[self.target]}, on a model of the PTX machine; not a GPU"
        return DeviceInfo(device_name(self.target), description, True, SUBGROUP_SIZE)

    def limits(self) -> Limits:
        return self.most

    def answers(self) -> Mapping[Feature, Answer]:
        return dict.fromkeys(get_args(Feature), available("the PTX machine models it"))

    def driver(self) -> str:
        return self.info().description

    def emit(self, kernel: Kernel, variant: Variant) -> Code:
        if self.target == "ptx":
            return ptx.emit(kernel, variant, _SM)
        return cfamily.emit(kernel, variant, cfamily.CUDA)

    def active(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def load(self, code: Code, cached: Cached) -> tuple[machine.Module, str]:
        if self.target == "ptx":
            return machine.parse(code.text), code.entry
        from surak.drivers.cuda import nvrtc  # which the direct path does without

        return machine.parse(nvrtc.to_ptx(code.text, _SM)), code.entry

    def load_external(self, source: Source, name: str, cached: Cached) -> Entry:
        return external_ptx.load(self, _SM, source, name, cached)

    def allocate(self, size: int) -> int:
        with troubles.allocating(device_name(self.target), size):
            address = self.memory.allocate(round_up(size, 4))
            self.memory.write(address, bytes(round_up(size, 4)))
        return address

    def upload(self, data: Bytes) -> int:
        address = self.allocate(len(data))
        self.memory.write(address, data.tobytes())
        return address

    def download(self, buffer: int, into: Bytes) -> None:
        into[:] = np.frombuffer(self.memory.read(buffer, len(into)), np.uint8)

    def copy(self, source: int, start: int, target: int, at: int, size: int) -> None:
        self.memory.write(target + at, self.memory.read(source + start, size))

    def release(self, buffer: int) -> None:
        self.memory.free(buffer)

    def launch(
        self,
        function: tuple[machine.Module, str],
        grid: Dims,
        block: Dims,
        dynamic_shared_bytes: int,
        arguments: Sequence[int | np.generic],
    ) -> None:
        packed = [(np.uint64(a) if isinstance(a, int) else a).tobytes() for a in arguments]
        machine.launch(
            *function,
            grid,
            block,
            packed,
            self.memory,
            dynamic_shared=dynamic_shared_bytes,
            order=self.order,
        )
