"""One GPU of a Mac."""

import math
import mmap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surak.drivers.base import Cached, Device, DeviceInfo
from surak.drivers.gpu import troubles
from surak.drivers.gpu.backend import Bytes, Limits
from surak.drivers.gpu.compiling import Rejected, blaming
from surak.drivers.gpu.program import Gpu
from surak.drivers.metal import framework
from surak.errors import Refusal
from surak.features import Answer, Feature, available, unavailable
from surak.ir.layout import round_up
from surak.ir.nodes import Dims, Kernel
from surak.ir.variant import Variant
from surak.position import calling_line
from surak.targets import cfamily
from surak.targets.cfamily import metal
from surak.targets.gpu import Code
from surak.targets.gpu.form import SUBGROUP_SIZE

_METAL_3_2 = 15  # the first macOS to have it, and the options that replace `fastMathEnabled`
_GRID = (2**31 - 1,) * 3
_EXTENT = (2**32 - 1,) * 3  # a position in the grid is a uint
_BUFFER_BYTES = 2**31 - 1


def count() -> int:
    return len(framework.started().gpus())


def device(name: str, index: int) -> Device:
    found = framework.started()
    with found.active():
        return Gpu(Card(name, found, found.gpus()[index]))


@dataclass(frozen=True)
class Pipeline:
    state: Any
    threadgroup_bytes: int


@dataclass(eq=False)
class Buffer:
    handle: Any  # the only reference that is kept to Metal's object
    shared: Bytes | None = None  # the host's memory that it lies in, which Metal does not keep


class Card:
    """PyObjC releases each of Metal's objects when Python collects it."""

    def __init__(self, name: str, found: framework.Framework, gpu: Any) -> None:
        self._framework, self._api, self._gpu = found, found.api, gpu
        is_apples = bool(gpu.supportsFamily_(found.api.MTLGPUFamilyApple7))
        if not is_apples and not gpu.supportsFamily_(found.api.MTLGPUFamilyMac2):
            cause, remedy = f"{gpu.name()} is older than the family Mac2", "Name another device."
            raise Refusal(cause, calling_line(), remedy, feature="Metal", source="supportsFamily")
        self._has_fences = is_apples and found.major_version >= _METAL_3_2
        self._is_managed = not gpu.hasUnifiedMemory()
        # On AMD's and Intel's GPUs the width of a SIMD-group may change with the kernel.
        lanes = SUBGROUP_SIZE if is_apples else 1
        self._dialect = replace(
            metal.METAL, traits=replace(metal.METAL.traits, subgroup_size=lanes)
        )
        description = f"{gpu.name()}, Metal on macOS {found.macos}"
        self._info = DeviceInfo(name, description, True, lanes, is_gpu=True)
        self._limits = Limits(
            _GRID,
            _EXTENT,
            int(gpu.maxThreadsPerThreadgroup().width),
            int(gpu.maxThreadgroupMemoryLength()),
            min(int(gpu.maxBufferLength()), _BUFFER_BYTES),
        )
        self._queue = self._made(gpu.newCommandQueue(), "a command queue")

    def info(self) -> DeviceInfo:
        return self._info

    def limits(self) -> Limits:
        return self._limits

    def answers(self) -> Mapping[Feature, Answer]:
        source = f"fences came with Metal 3.2, which needs Apple's GPU and macOS {_METAL_3_2}"
        fences = available(source) if self._has_fences else unavailable("device", source)
        return {**self._dialect.lacks, "block fences": fences, "device fences": fences}

    def driver(self) -> str:
        return self._info.description

    def emit(self, kernel: Kernel, variant: Variant) -> Code:
        return cfamily.emit(kernel, variant, self._dialect)

    def active(self) -> AbstractContextManager[object]:
        return self._framework.active()

    def load(self, code: Code, cached: Cached) -> Pipeline:
        """Metal keeps its own cache of what it compiles."""
        with blaming(code.kernel, "metal"):
            state = self._compiled(code)
        width = state.threadExecutionWidth()
        if metal.uses_simd_groups(code.lowered) and width != SUBGROUP_SIZE:
            raise Refusal(
                f"{code.kernel.name} needs SIMD-groups of {SUBGROUP_SIZE}, and was given {width}",
                code.kernel.pos,
                "Use shared memory in place of the subgroup operations, or another device.",
                feature="subgroups",
                source="the pipeline's threadExecutionWidth",
            )
        return Pipeline(state, metal.threadgroup_bytes(code.lowered))

    def allocate(self, size: int) -> Buffer:
        """Metal clears a new buffer."""
        api = self._api
        mode = (
            api.MTLResourceStorageModeManaged
            if self._is_managed
            else api.MTLResourceStorageModeShared
        )
        if (handle := self._gpu.newBufferWithLength_options_(round_up(size, 4), mode)) is None:
            raise troubles.no_memory(self._info.name, size, "Metal returned nil")
        return Buffer(handle)

    def upload(self, data: Bytes) -> Buffer:
        buffer = self.allocate(len(data))
        _contents(buffer, len(data))[:] = data
        if self._is_managed:
            buffer.handle.didModifyRange_((0, round_up(len(data), 4)))
        return buffer

    def share(self, data: Bytes) -> Buffer | None:
        is_paged = not (data.ctypes.data % mmap.PAGESIZE or len(data) % mmap.PAGESIZE)
        is_fit = is_paged and data.flags.writeable and len(data) <= self._limits.buffer_bytes
        if self._is_managed or not is_fit:
            return None
        handle = self._gpu.newBufferWithBytesNoCopy_length_options_deallocator_(
            data.data, len(data), self._api.MTLResourceStorageModeShared, None
        )
        return None if handle is None else Buffer(handle, data)

    def download(self, buffer: Buffer, into: Bytes) -> None:
        if buffer.shared is not None and buffer.shared.ctypes.data == into.ctypes.data:
            return
        if self._is_managed:
            with self._blitting() as encoder:
                encoder.synchronizeResource_(buffer.handle)
        into[:] = _contents(buffer, len(into))

    def copy(self, source: Buffer, start: int, target: Buffer, at: int, size: int) -> None:
        if size:
            with self._blitting() as encoder:
                encoder.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(
                    source.handle, start, target.handle, at, size
                )

    def release(self, buffer: Buffer) -> None:
        buffer.handle = buffer.shared = None

    def launch(
        self,
        function: Pipeline,
        grid: Dims,
        block: Dims,
        dynamic_shared_bytes: int,
        arguments: Sequence[Any],
    ) -> None:
        if (threads := math.prod(block)) > (most := function.state.maxTotalThreadsPerThreadgroup()):
            raise Refusal(
                f"{self._info.name} has too few registers for {threads} threads of this kernel",
                calling_line(),
                f"Use a block of at most {most} threads.",
                feature="registers",
                source="the pipeline's maxTotalThreadsPerThreadgroup",
            )
        commands = self._commands()
        encoder = self._made(commands.computeCommandEncoder(), "an encoder")
        try:
            encoder.setComputePipelineState_(function.state)
            for index, buffer in enumerate(arguments):
                encoder.setBuffer_offset_atIndex_(buffer.handle, 0, index)
            if function.threadgroup_bytes:
                encoder.setThreadgroupMemoryLength_atIndex_(function.threadgroup_bytes, 0)
            encoder.dispatchThreadgroups_threadsPerThreadgroup_(grid, block)
        finally:
            encoder.endEncoding()  # releasing an open encoder ends the process
        self._framework.finish(commands)

    def _compiled(self, code: Code) -> Any:
        """An error may come with a library, when it holds only warnings."""
        library, error = self._gpu.newLibraryWithSource_options_error_(
            code.text, self._options(), None
        )
        if library is None:
            raise Rejected("Metal", framework.described(error))
        function = self._made(library.newFunctionWithName_(code.entry), "a function")
        state, error = self._gpu.newComputePipelineStateWithFunction_error_(function, None)
        if state is None:
            raise Rejected("Metal", framework.described(error))
        return state

    def _options(self) -> Any:
        api = self._api
        options = api.MTLCompileOptions.alloc().init()
        options.setLanguageVersion_(
            api.MTLLanguageVersion3_2 if self._has_fences else api.MTLLanguageVersion2_3
        )
        if self._framework.major_version >= _METAL_3_2:
            options.setMathMode_(api.MTLMathModeSafe)
            options.setMathFloatingPointFunctions_(api.MTLMathFloatingPointFunctionsPrecise)
        else:
            options.setFastMathEnabled_(False)
        return options

    @contextmanager
    def _blitting(self) -> Iterator[Any]:
        commands = self._commands()
        encoder = self._made(commands.blitCommandEncoder(), "an encoder")
        try:
            yield encoder
        finally:
            encoder.endEncoding()
        self._framework.finish(commands)

    def _commands(self) -> Any:
        return self._made(self._queue.commandBuffer(), "a command buffer")

    def _made(self, thing: Any, what: str) -> Any:
        if thing is None:
            raise Refusal(
                f"{self._info.name} could not provide {what}",
                calling_line(),
                troubles.FREE_MEMORY,
                feature="memory",
                source="Metal returned nil",
            )
        return thing


def _contents(buffer: Buffer, size: int) -> Bytes:
    return np.frombuffer(buffer.handle.contents().as_buffer(size), np.uint8)
