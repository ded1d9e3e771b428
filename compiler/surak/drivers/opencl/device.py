"""One OpenCL device, as a GPU's backend."""

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from surak import forking
from surak.drivers.base import Cached, Device, DeviceInfo
from surak.drivers.gpu import own_llvm, troubles
from surak.drivers.gpu.backend import Buffer, Bytes, Limits
from surak.drivers.gpu.compiling import blaming
from surak.drivers.gpu.external import Entry, Source
from surak.drivers.gpu.launch import refuse_over
from surak.drivers.gpu.program import Gpu
from surak.drivers.opencl import abilities, binding, building, external
from surak.errors import Refusal
from surak.features import Answer, Feature
from surak.ir.layout import round_up
from surak.ir.nodes import Dims, Kernel
from surak.ir.variant import Variant
from surak.targets import cfamily
from surak.targets.cfamily.opencl import has_device_fence
from surak.targets.gpu import Code

_LEAST_SHARED = 4096  # bytes; fewer are cheap to copy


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
    languages = ("opencl",)

    def __init__(self, name: str, device: Any) -> None:
        self._cl, self._device = binding.started().cl, device
        self._abilities = abilities.query(device)
        parts = device.name, device.platform.name, device.driver_version
        description = "{}, {} {}".format(*(part.strip() for part in parts))
        is_gpu = bool(device.type & self._cl.device_type.GPU)
        subgroup_size = self._abilities.dialect.traits.subgroup_size
        self._info = DeviceInfo(name, description, self._abilities.is_exact, subgroup_size, is_gpu)
        self._driver = f"{description}, {device.version}, {device.platform.version}"
        self._of_thread = threading.local()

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
            built = building.program(self._context, code.text, options, self._driver, cached)
        kernel = self._cl.Kernel(built, code.entry)
        size = self._cl.kernel_work_group_info.WORK_GROUP_SIZE
        most = kernel.get_work_group_info(size, self._device)
        refuse_over(self, code.kernel, "block_threads", code.lowered.most_threads, most)
        return _Function(kernel, bool(code.lowered.pooled))

    def load_external(self, source: Source, name: str, cached: Cached) -> Entry:
        def launcher(kernel: Any) -> external.Launch:
            return partial(self.launch, _Function(kernel, takes_pool=False))

        return external.load(self._context, self._driver, source, name, cached, launcher)

    def allocate(self, size: int) -> Buffer:
        with troubles.allocating(self._info.name, size), self._new(size) as buffer:
            self._clear(buffer, 0)
        return buffer

    def upload(self, data: Bytes) -> Buffer:
        with troubles.allocating(self._info.name, len(data)), self._new(len(data)) as buffer:
            if len(data) % 4:
                self._clear(buffer, buffer.size - 4)
            self._cl.enqueue_copy(self._queue, buffer, data, is_blocking=True)
            self._queue.finish()  # a blocking write promises only to have read the host's memory
        return buffer

    def share(self, data: Bytes) -> Buffer | None:
        """A driver may copy memory that is less aligned than it asks for."""
        device, flags = self._device, self._cl.mem_flags
        is_aligned = not (data.ctypes.data % (device.mem_base_addr_align // 8) or len(data) % 4)
        is_fit = _LEAST_SHARED <= len(data) <= self.limits().buffer_bytes and data.flags.writeable
        if not (is_aligned and is_fit and device.host_unified_memory):
            return None
        return self._cl.Buffer(self._context, flags.READ_WRITE | flags.USE_HOST_PTR, hostbuf=data)

    def download(self, buffer: Buffer, into: Bytes) -> None:
        if buffer.hostbuf is None or buffer.hostbuf.ctypes.data != into.ctypes.data:
            self._cl.enqueue_copy(self._queue, into, buffer, is_blocking=True)
            return
        reading = self._cl.map_flags.READ  # mapping shared memory brings it up to date in place
        view, _ = self._cl.enqueue_map_buffer(self._queue, buffer, reading, 0, len(into), np.uint8)
        view.base.release(self._queue).wait()

    def copy(self, source: Buffer, start: int, target: Buffer, at: int, size: int) -> None:
        if size:
            places = {"src_offset": start, "dst_offset": at, "byte_count": size}
            self._cl.enqueue_copy(self._queue, target, source, **places).wait()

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
    def _context(self) -> Any:
        """Made at the first launch, since it may take a GPU's memory."""
        return self._cl.Context([self._device])

    @property
    def _queue(self) -> Any:
        """Each thread has its own, so that the work of several can overlap."""
        if not hasattr(self._of_thread, "queue"):
            self._of_thread.queue = self._cl.CommandQueue(self._context)
        return self._of_thread.queue

    @contextlib.contextmanager
    def _new(self, size: int) -> Iterator[Buffer]:
        """A buffer to fill. A driver may find that it has no room only then."""
        with self.active():
            flags = self._cl.mem_flags.READ_WRITE
            buffer = self._cl.Buffer(self._context, flags, round_up(size, 4))
            try:
                yield buffer
            except BaseException:
                self.release(buffer)
                raise

    def _clear(self, buffer: Buffer, start: int) -> None:
        size = buffer.size - start
        self._cl.enqueue_fill_buffer(self._queue, buffer, np.uint32(0), start, size).wait()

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
