"""The family `vulkan`, and each of its devices as a backend."""

import contextlib
import weakref
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from surak import forking
from surak.drivers.base import Cached, Device, DeviceInfo
from surak.drivers.gpu.backend import Bytes, Limits
from surak.drivers.gpu.compiling import blaming
from surak.drivers.gpu.program import Gpu
from surak.drivers.vulkan import api, physical, spirv
from surak.drivers.vulkan.memory import Buffer, Memory
from surak.drivers.vulkan.pipeline import Pipeline
from surak.drivers.vulkan.queue import Queue
from surak.errors import Refusal
from surak.features import Answer, Feature, available, unavailable
from surak.ir.nodes import Dims, Kernel
from surak.ir.variant import Variant
from surak.position import calling_line
from surak.targets import cfamily
from surak.targets.cfamily.glsl import GLSL
from surak.targets.gpu import Code

_NEEDS: dict[Feature, tuple[str, ...]] = {
    "f64": ("shaderFloat64",),
    "64-bit atomics": ("shaderInt64", "shaderBufferInt64Atomics", "shaderSharedInt64Atomics"),
}


def count() -> int:
    if not (found := len(physical.handles())):
        raise Refusal("Vulkan finds no device", calling_line(), api.GET_A_DRIVER, kind="tool")
    return found


def device(name: str, index: int) -> Device:
    spirv.program("glslang")
    spirv.program("spirv-val")
    return Gpu(Vulkan(name, physical.describe(physical.handles()[index])))


class Vulkan:
    """The device is opened at its first use."""

    def __init__(self, name: str, described: physical.Physical) -> None:
        self._name, self._physical = name, described
        self._opened: tuple[Queue, Memory] | None = None
        self._unwanted: deque[contextlib.ExitStack] = deque()

    def info(self) -> DeviceInfo:
        it = self._physical
        return DeviceInfo(self._name, f"{it.model}, {it.driver}", True, it.subgroup_size, it.is_gpu)

    def limits(self) -> Limits:
        return self._physical.limits

    def answers(self) -> Mapping[Feature, Answer]:
        fences = available("Vulkan requires OpMemoryBarrier of every device")
        answers: dict[Feature, Answer] = {"block fences": fences, "device fences": fences}
        for feature, names in _NEEDS.items():
            missing = [name for name in names if name not in self._physical.features]
            answers[feature] = (
                unavailable("device", f"its driver does not report {' or '.join(missing)}")
                if missing
                else available(f"its driver reports {', '.join(names)}")
            )
        return answers

    def driver(self) -> str:
        return f"{self.info().description}, build {self._physical.build}, glslang {spirv.version()}"

    def emit(self, kernel: Kernel, variant: Variant) -> Code:
        it = self._physical
        traits = replace(GLSL.traits, subgroup_size=it.subgroup_size, most_buffers=it.most_buffers)
        asks = physical.RECONVERGENCE in it.extensions
        return cfamily.emit(kernel, variant, replace(GLSL, traits=traits, asks_to_reconverge=asks))

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        api.check_not_forked()
        with api.translating():
            with contextlib.suppress(IndexError):  # another thread may take the last
                while self._unwanted:
                    self._unwanted.popleft().close()
            yield

    def load(self, code: Code, cached: Cached) -> Pipeline:
        controls = self._physical.float_controls
        with blaming(code.kernel, "glsl"):
            module = cached(
                f"{spirv.version()} {controls}\n{code.text}",
                lambda: spirv.from_glsl(code.text, controls),
            )
        pipeline = Pipeline(self._open()[0], module, len(code.lowered.sources))
        # Collection may come in a forked child, or at exit, where no call to the driver is safe.
        weakref.finalize(pipeline, self._unwanted.append, pipeline.parts)
        return pipeline

    def upload(self, data: Bytes) -> Buffer:
        return self._open()[1].upload(data)

    def download(self, buffer: Buffer, into: Bytes) -> None:
        self._open()[1].download(buffer, into)

    def release(self, buffer: Buffer) -> None:
        self._open()[1].release(buffer)

    def launch(
        self,
        function: Pipeline,
        grid: Dims,
        block: Dims,
        dynamic_shared_bytes: int,
        arguments: Sequence[Any],
    ) -> None:
        function.dispatch(grid, arguments)

    def _open(self) -> tuple[Queue, Memory]:
        if self._opened is None:
            with forking.COMPILING:
                if self._opened is None:
                    queue = Queue(self._physical)
                    self._opened = queue, Memory(self._physical, queue)
        return self._opened
