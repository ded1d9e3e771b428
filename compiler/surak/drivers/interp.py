"""The interpreter as a device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surak import interp, limits
from surak.drivers.base import Cached, DeviceInfo
from surak.features import Answer, Feature, everything
from surak.ir.geometry import Geometry
from surak.ir.nodes import Kernel
from surak.ir.ops import MAX_SUBGROUP
from surak.ir.variant import Variant

USUAL_SUBGROUP = 32
CHOICES = {f"subgroup={1 << k}": 1 << k for k in range(MAX_SUBGROUP.bit_length())}


@dataclass(frozen=True)
class _Program:
    kernel: Kernel
    subgroup_size: int
    shortcut: None = None

    def run(self, geometry: Geometry, args: Sequence[Any]) -> None:
        with limits.room_to_recurse():
            interp.run(self.kernel, geometry, args, self.subgroup_size)


@dataclass(frozen=True)
class Interpreter:
    subgroup_size: int

    def info(self) -> DeviceInfo:
        description = "the reference interpreter; finds races and unwritten reads"
        return DeviceInfo("interp", description, True, self.subgroup_size)

    def answers(self) -> Mapping[Feature, Answer]:
        return everything("it runs the whole language")

    def driver(self) -> str:
        return f"NumPy {np.__version__}"

    def load(self, kernel: Kernel, variant: Variant, cached: Cached) -> _Program:
        return _Program(kernel, self.subgroup_size)
