"""A browser's WebGPU as a device. Its buffers stay here, and go to the page with each launch.

`page/webgpu.js` is the other end.
"""

import base64
import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surak.drivers.base import Cached, DeviceInfo
from surak.drivers.gpu import troubles
from surak.drivers.gpu.backend import Bytes, Limits
from surak.features import Answer, Feature
from surak.ir.layout import round_up
from surak.ir.nodes import Dims, Kernel
from surak.ir.variant import Variant
from surak.targets import cfamily
from surak.targets.cfamily.wgsl import WGSL
from surak.targets.gpu import Code

_DEFAULT_LIMITS = Limits((65535,) * 3, (2**32 - 1,) * 3, 256, 16 * 1024, 128 * 2**20)


@dataclass(eq=False)
class Browser:
    """`dispatch` has the page run one request, and gives each written buffer in base 64."""

    name: str
    description: str
    dispatch: Callable[[dict[str, Any]], Sequence[str | None]]

    def info(self) -> DeviceInfo:
        return DeviceInfo(self.name, self.description, False, WGSL.traits.subgroup_size)

    def limits(self) -> Limits:
        return _DEFAULT_LIMITS

    def answers(self) -> Mapping[Feature, Answer]:
        return WGSL.lacks

    def driver(self) -> str:
        return self.description

    def emit(self, kernel: Kernel, variant: Variant) -> Code:
        return cfamily.emit(kernel, variant, WGSL)

    def active(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def load(self, code: Code, cached: Cached) -> Code:
        return code

    def allocate(self, size: int) -> bytearray:
        with troubles.allocating(self.name, size):
            return bytearray(round_up(size, 4))

    def upload(self, data: Bytes) -> bytearray:
        buffer = self.allocate(len(data))
        buffer[: len(data)] = data.data
        return buffer

    def download(self, buffer: bytearray, into: Bytes) -> None:
        into[:] = np.frombuffer(buffer, np.uint8, len(into))

    def copy(self, source: bytearray, start: int, target: bytearray, at: int, size: int) -> None:
        target[at : at + size] = source[start : start + size]

    def release(self, buffer: bytearray) -> None:
        buffer.clear()

    def launch(
        self,
        function: Code,
        grid: Dims,
        block: Dims,
        dynamic_shared_bytes: int,
        arguments: Sequence[Any],
    ) -> None:
        lowered = function.lowered
        request = {
            "text": function.text,
            "entry": function.entry,
            "written": [param in lowered.written for param in lowered.kernel.params],
            "buffers": [base64.b64encode(buffer).decode() for buffer in arguments],
            "grid": list(grid),
        }
        for buffer, result in zip(arguments, self.dispatch(request), strict=True):
            if result is not None:
                buffer[:] = base64.b64decode(result)
