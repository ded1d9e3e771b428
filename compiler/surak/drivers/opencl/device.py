"""One OpenCL device, as a GPU's backend."""

import contextlib
import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from surak import forking
from surak.drivers.base import Cached, Device, DeviceInfo
from surak.drivers.gpu import own_llvm
from surak.drivers.gpu.backend import Buffer, Bytes, Limits
from surak.drivers.gpu.compiling import blaming
from surak.drivers.gpu.launch import refuse_over
from surak.drivers.gpu.program import Gpu
from surak.drivers.opencl import abilities, binding, building
from surak.errors import Refusal
from surak.features import Answer, Feature
from surak.ir.nodes import Dims, Kernel
from surak.ir.variant import Variant
from surak.targets import cfamily
from surak.targets.cfamily.opencl import has_device_fence
from surak.targets.gpu import Code


def count() -> int:
    return len(binding.started().devices)


def device(name: str, index: int) -> Device:
    found = binding.started().devices[index]
    if found.platform.name == binding.POCL:
        own_llvm.check("PoCL", "libpocl.")
    return Gpu(OpenCl(name, found))


@dataclass(frozen=True)
class _Function:
    kernel: Any
    takes_pool: bool
    lock: threading.Lock = field(default_factory=threading.Lock)
    """A kernel holds its arguments, from when they are set until it is enqueued."""


class OpenCl:
    def __init__(self, name: str, device: Any) -> None:
        self._cl, self._device = binding.started().cl, device
        self._abilities = abilities.query(device)
        parts = device.name, device.platform.name, device.driver_version
        description = "{}, {} {}".format(*(part.strip() for part in parts))
        is_gpu = bool(device.type & self._cl.device_type.GPU)
        subgroup_size = self._abilities.dialect.traits.subgroup_size
        self._info = DeviceInfo(name, description, self._abilities.is_exact, subgroup_size, is_gpu)
        self._driver = f"{description}, {device.version}, {device.platform.version}"

    def info(self) -> DeviceInfo:
        return self._info

    def limits(self) -> Limits:
        return self._abilities.limits

    def answers(self) -> Mapping[Feature, Answer]:
        return self._abilities.answers

    def driver(self) -> str:
        return self._driver

    def emit(self, kernel: Kernel, variant: Variant) -> Code:
        return cfamily.emit(kernel, variant, self._abilities.dialect)

    def active(self) -> AbstractContextManager[object]:
        return binding.translating(self._info.name)

    def load(self, code: Code, cached: Cached) -> _Function:
        self._check_axes(code)
        with blaming(code.kernel, "opencl"):
            options = " ".join(["-w", f"-cl-std={self._standard(code)}", *self._abilities.options])
            built = building.program(self._queue.context, code.text, options, self._driver, cached)
        kernel = self._cl.Kernel(built, code.entry)
        size = self._cl.kernel_work_group_info.WORK_GROUP_SIZE
        most = kernel.get_work_group_info(size, self._device)
        refuse_over(self, code.kernel, "block_threads", code.lowered.most_threads, most)
        return _Function(kernel, bool(code.lowered.pooled))

    def upload(self, data: Bytes) -> Buffer:
        flags = self._cl.mem_flags.READ_WRITE | self._cl.mem_flags.COPY_HOST_PTR
        return self._cl.Buffer(self._queue.context, flags, hostbuf=data)

    def download(self, buffer: Buffer, into: Bytes) -> None:
        self._cl.enqueue_copy(self._queue, into, buffer, is_blocking=True)

    def release(self, buffer: Buffer) -> None:
        with contextlib.suppress(self._cl.Error):
            buffer.release()

    def launch(
        self,
        function: _Function,
        grid: Dims,
        block: Dims,
        dynamic_shared_bytes: int,
        arguments: Sequence[Buffer | np.generic],
    ) -> None:
        values = [each.tobytes() if isinstance(each, np.generic) else each for each in arguments]
        if function.takes_pool:
            values.append(self._cl.LocalMemory(dynamic_shared_bytes))
        extent = tuple(blocks * threads for blocks, threads in zip(grid, block, strict=True))
        with function.lock:
            for number, value in enumerate(values):
                function.kernel.set_arg(number, value)
            event = self._cl.enqueue_nd_range_kernel(self._queue, function.kernel, extent, block)
        event.wait()

    @forking.lazy
    def _queue(self) -> Any:
        """Made at the first launch, since a context may take a GPU's memory."""
        return self._cl.CommandQueue(self._cl.Context([self._device]))

    def _standard(self, code: Code) -> str | None:
        return self._abilities.fenced_standard if has_device_fence(code.lowered) else "CL1.2"

    def _check_axes(self, code: Code) -> None:
        assert code.lowered.block is not None
        for axis, length, most in zip(
            "xyz", code.lowered.block, self._abilities.block, strict=True
        ):
            if length > most:
                raise Refusal(
                    f"{code.kernel.name} needs blocks of {length} threads along {axis}, "
                    f"and {self._info.name} allows {most}",
                    code.kernel.pos,
                    "Use blocks of another shape, or another device.",
                    feature="threads in a block",
                    kind="device",
                    source="its driver's limits",
                )
