"""The family `vulkan`, and each of its devices as a backend."""

import contextlib
import weakref
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

from surak.drivers.base import Cached, Device, DeviceInfo
from surak.drivers.gpu import own_llvm, troubles
from surak.drivers.gpu.backend import Bytes, Limits
from surak.drivers.gpu.compiling import blaming
from surak.drivers.gpu.mending import Mending, avoiding
from surak.drivers.vulkan import api, physical, spirv
from surak.drivers.vulkan.logical import Logical
from surak.drivers.vulkan.memory import Buffer
from surak.drivers.vulkan.pipeline import Pipeline
from surak.errors import lacking_tool
from surak.features import Answer, Feature, available, unavailable
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import F32, F64
from surak.ir.variant import Variant
from surak.targets import cfamily
from surak.targets.cfamily import glsl
from surak.targets.gpu import Code

_NEEDS: dict[Feature, tuple[str, ...]] = {
    "f64": ("shaderFloat64", "shaderInt64"),  # memory is words, which an f64 is joined from
    "64-bit atomics": ("shaderInt64", "shaderBufferInt64Atomics", "shaderSharedInt64Atomics"),
}
_DEEPEST_ON_LAVAPIPE = 48  # it ignores a branch's condition from 80, and routines add their own
_FROM_SIMPLIFYING = ("identities", "signed zero", "narrowing", "algebra")


def count() -> int:
    if not (found := len(physical.handles())):
        raise lacking_tool(api.DRIVER, "Vulkan finds no device", api.GET_A_DRIVER)
    return found


def device(name: str, index: int) -> Device:
    spirv.program("glslang")
    spirv.program("spirv-val")
    described = physical.describe(physical.handles()[index])
    if described.is_lavapipe:
        own_llvm.check("lavapipe", "libvulkan_lvp")
    return Mending(backend(name, described))


def backend(name: str, described: physical.Physical) -> "Vulkan":
    traits = replace(
        glsl.GLSL.traits,
        subgroup_size=described.subgroup_size,
        most_buffers=described.most_buffers,
        has_wide_integers="shaderInt64" in described.features,
        deepest=_DEEPEST_ON_LAVAPIPE if described.is_lavapipe else None,
        nests_after_exits=described.is_lavapipe,
        drops_fences=described.is_lavapipe,  # Mesa 22 takes one for a barrier
        may_cap_loops=True,
    )
    asks = physical.RECONVERGENCE in described.extensions
    dialect = replace(glsl.GLSL, traits=traits, asks_to_reconverge=asks)
    return Vulkan(name, described, Logical(described), dialect)


@dataclass(frozen=True, eq=False)
class Vulkan:
    name: str
    physical: physical.Physical
    logical: Logical
    dialect: glsl.Glsl

    def info(self) -> DeviceInfo:
        it = self.physical
        return DeviceInfo(self.name, f"{it.model}, {it.driver}", True, it.subgroup_size, it.is_gpu)

    def limits(self) -> Limits:
        return self.physical.limits

    def answers(self) -> Mapping[Feature, Answer]:
        fences = available("Vulkan requires OpMemoryBarrier of every device")
        answers: dict[Feature, Answer] = {"block fences": fences, "device fences": fences}
        for feature, names in _NEEDS.items():
            missing = [name for name in names if name not in self.physical.features]
            answers[feature] = (
                unavailable("device", f"its driver does not report {' or '.join(missing)}")
                if missing
                else available(f"its driver reports {', '.join(names)}")
            )
        return answers

    def driver(self) -> str:
        return f"{self.info().description}, build {self.physical.build}, glslang {spirv.version()}"

    def mended(self, flaws: Set[str]) -> "Vulkan":
        floats = (F32, F64)
        dialect = replace(self.dialect, traits=avoiding(flaws, self.dialect.traits))
        simplifies = any(f"{t} {flaw}" in flaws for t in floats for flaw in _FROM_SIMPLIFYING)
        return replace(self, dialect=glsl.veiled(dialect) if simplifies else dialect)

    def emit(self, kernel: ir.Kernel, variant: Variant) -> Code:
        return cfamily.emit(kernel, variant, self.dialect)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        api.check_not_forked()
        with api.translating():
            self.logical.unload_unwanted()
            yield

    def load(self, code: Code, cached: Cached) -> Pipeline:
        if collectives := walk.find(code.lowered.kernel.body, ir.Subgroup):
            self.logical.check_subgroups(collectives[0].pos, cached)
        with blaming(code.kernel, "glsl"):
            pipeline = self.logical.load(code.text, len(code.lowered.sources), cached)
        # Collection may come in a forked child, or at exit, where no call to the driver is safe.
        weakref.finalize(pipeline, self.logical.unwanted.append, pipeline.parts)
        return pipeline

    def allocate(self, size: int) -> Buffer:
        with troubles.allocating(self.name, size), api.translating():
            return self.logical.memory.zeros(size)

    def upload(self, data: Bytes) -> Buffer:
        with troubles.allocating(self.name, len(data)), api.translating():
            return self.logical.memory.upload(data)

    def share(self, data: Bytes) -> Buffer | None:
        return self.logical.memory.share(data) if len(data) <= self.limits().buffer_bytes else None

    def download(self, buffer: Buffer, into: Bytes) -> None:
        self.logical.memory.download(buffer, into)

    def copy(self, source: Buffer, start: int, target: Buffer, at: int, size: int) -> None:
        self.logical.memory.copy(source, start, target, at, size)

    def release(self, buffer: Buffer) -> None:
        self.logical.memory.release(buffer)

    def launch(
        self,
        function: Pipeline,
        grid: ir.Dims,
        block: ir.Dims,
        dynamic_shared_bytes: int,
        arguments: Sequence[Any],
    ) -> None:
        function.dispatch(grid, arguments)
