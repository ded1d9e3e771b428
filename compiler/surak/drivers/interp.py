"""The interpreter as a device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from surak import interp, limits
from surak.drivers.base import Cached, DeviceInfo
from surak.ir.geometry import Geometry
from surak.ir.nodes import Kernel
from surak.ir.variant import Variant


@dataclass(frozen=True)
class _Program:
    kernel: Kernel
    shortcut: None = None

    def run(self, geometry: Geometry, args: Sequence[Any]) -> None:
        with limits.room_to_recurse():
            interp.run(self.kernel, geometry, args)


def info() -> DeviceInfo:
    return DeviceInfo("interp", "the reference interpreter; finds races and unwritten reads", True)


def load(kernel: Kernel, variant: Variant, cached: Cached) -> _Program:
    return _Program(kernel)
