"""The family `webgpu`, and each of its devices as a backend."""

import contextlib
import copy
import threading
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surak import forking
from surak.drivers.base import Cached, Device, DeviceInfo
from surak.drivers.gpu import own_llvm, troubles
from surak.drivers.gpu.backend import Buffer, Bytes, Limits
from surak.drivers.gpu.compiling import Rejected, blaming
from surak.drivers.gpu.mending import Mending, avoiding
from surak.drivers.webgpu.binding import started
from surak.errors import Refusal
from surak.features import Answer, Feature, available, unavailable
from surak.ir.layout import round_up
from surak.ir.nodes import Dims, Kernel
from surak.ir.variant import Variant
from surak.position import calling_line
from surak.targets import cfamily
from surak.targets.cfamily import wgsl
from surak.targets.gpu import Code

_INTEGERS = "shader-int64"
_EXTRAS: dict[Feature, frozenset[str]] = {
    "f64": frozenset([_INTEGERS, "shader-f64"]),  # memory is words, which an f64 is joined from
    "64-bit atomics": frozenset([_INTEGERS, "shader-int64-atomic-all-ops"]),
}
_WIDEST_WORD = 8
_LONGEST = 2**31 - 1


def count() -> int:
    return len(started().adapters)


def device(name: str, index: int) -> Device:
    adapter = started().adapters[index]
    if "llvmpipe" in adapter.info["device"]:
        own_llvm.check("lavapipe", "libvulkan_lvp")
    return Mending(Adapter(name, adapter))


@dataclass(frozen=True)
class _Pipeline:
    handle: Any
    layout: Any


class Adapter:
    """It is opened at its first launch, so that listing devices is quick."""

    def __init__(self, name: str, adapter: Any) -> None:
        self._adapter, self._wgpu, self._lock = adapter, started().wgpu, threading.RLock()
        about = adapter.info
        self._driver = f"{about['device']}, {about['description']}, on {about['backend_type']}"
        self._info = DeviceInfo(name, self._driver, True, 1, about["adapter_type"] != "CPU")
        self._features = set(adapter.features) & {_INTEGERS}.union(*_EXTRAS.values())
        core = wgsl.with_wide_types(wgsl.WGSL) if _INTEGERS in self._features else wgsl.WGSL
        lavapipe = "llvmpipe" in self._driver
        traits = replace(
            core.traits, unfused=frozenset(), nests_after_exits=lavapipe, may_cap_loops=lavapipe
        )
        self._dialect = replace(core, traits=traits)

    def info(self) -> DeviceInfo:
        return self._info

    def limits(self) -> Limits:
        most = self._adapter.limits
        blocks = min(most["max-compute-workgroups-per-dimension"], _LONGEST)
        return Limits(
            grid=(blocks, blocks, blocks),
            extent=(2**32 - 1,) * 3,
            block_threads=most["max-compute-invocations-per-workgroup"],
            shared_bytes=most["max-compute-workgroup-storage-size"],
            buffer_bytes=min(most["max-storage-buffer-binding-size"], _LONGEST) & -_WIDEST_WORD,
        )

    def answers(self) -> Mapping[Feature, Answer]:
        answers = dict(wgsl.WGSL.lacks)
        for feature, names in _EXTRAS.items():
            if missing := " or ".join(sorted(names - self._features)):
                answers[feature] = unavailable("device", f"wgpu's adapter has no {missing}")
            else:
                answers[feature] = available(f"wgpu's adapter has {' and '.join(sorted(names))}")
        return answers

    def driver(self) -> str:
        return f"{self._driver}, wgpu {self._wgpu.__version__}"

    def emit(self, kernel: Kernel, variant: Variant) -> Code:
        return cfamily.emit(kernel, variant, self._dialect)

    def mended(self, flaws: Set[str]) -> "Adapter":
        twin = copy.copy(self)
        twin._device = self._device  # so that each can use the other's buffers
        twin._dialect = replace(self._dialect, traits=avoiding(flaws, self._dialect.traits))
        return twin

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        started()
        try:
            with self._lock:
                yield
        except self._wgpu.GPUError as error:
            is_full = self._is_lack_of_memory(error)
            raise Refusal(
                f"WebGPU cannot go on: {error}",
                calling_line(),
                troubles.FREE_MEMORY if is_full else "Check the GPU's driver.",
                feature="memory" if is_full else "a working WebGPU device",
                source="an error from wgpu",
            ) from None

    def _is_lack_of_memory(self, error: Exception) -> bool:
        return isinstance(error, self._wgpu.GPUOutOfMemoryError) or "Not enough memory" in str(
            error
        )

    @forking.lazy
    def _device(self) -> Any:
        return self._adapter.request_device_sync(required_features=sorted(self._features))

    def load(self, code: Code, cached: Cached) -> _Pipeline:
        device, lowered = self._device, code.lowered
        kinds = [
            "storage" if p in lowered.written else "read-only-storage"
            for p in lowered.kernel.params
        ]
        layout = device.create_bind_group_layout(
            entries=[
                {"binding": number, "visibility": "COMPUTE", "buffer": {"type": kind}}
                for number, kind in enumerate(kinds)
            ]
        )
        with blaming(code.kernel, "wgsl"):
            try:
                handle = device.create_compute_pipeline(
                    layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
                    compute={
                        "module": device.create_shader_module(code=code.text),
                        "entry_point": code.entry,
                    },
                )
            except self._wgpu.GPUValidationError as error:
                raise Rejected("wgpu", str(error)) from None
        return _Pipeline(handle, layout)

    def allocate(self, size: int) -> Buffer:
        """WebGPU's buffers start as zeros."""
        return self._buffer(size, is_mapped=False)

    def upload(self, data: Bytes) -> Buffer:
        buffer = self._buffer(len(data), is_mapped=True)
        buffer.write_mapped(data)
        buffer.unmap()
        return buffer

    def download(self, buffer: Buffer, into: Bytes) -> None:
        words = self._device.queue.read_buffer(buffer, 0, round_up(len(into), 4))
        into[:] = np.frombuffer(words, np.uint8, len(into))

    def copy(self, source: Buffer, start: int, target: Buffer, at: int, size: int) -> None:
        encoder = self._device.create_command_encoder()
        encoder.copy_buffer_to_buffer(source, start, target, at, size)
        self._finish(encoder)

    def release(self, buffer: Buffer) -> None:
        with contextlib.suppress(self._wgpu.GPUError):
            buffer.destroy()

    def launch(
        self,
        function: _Pipeline,
        grid: Dims,
        block: Dims,
        dynamic_shared_bytes: int,
        arguments: Sequence[Buffer],
    ) -> None:
        device = self._device
        entries = [{"binding": n, "resource": {"buffer": b}} for n, b in enumerate(arguments)]
        encoder = device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(function.handle)
        compute.set_bind_group(0, device.create_bind_group(layout=function.layout, entries=entries))
        compute.dispatch_workgroups(*grid)
        compute.end()
        self._finish(encoder)

    def _buffer(self, size: int, is_mapped: bool) -> Buffer:
        with troubles.allocating(self._info.name, size), self.active():
            return self._device.create_buffer(
                size=round_up(size, _WIDEST_WORD),
                usage="STORAGE|COPY_SRC|COPY_DST",
                mapped_at_creation=is_mapped,
            )

    def _finish(self, encoder: Any) -> None:
        self._device.queue.submit([encoder.finish()])
        self._device.queue.on_submitted_work_done_sync()
