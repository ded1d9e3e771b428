"""A workload's launch as a device receives it: the IR, the proof, the sizes and the arguments."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

from benchmarks.contenders import Failure
from benchmarks.model import Setup
from benchmarks.workloads import WORKLOADS
from surak.drivers import registry
from surak.drivers.base import Cached, DeviceInfo
from surak.features import Answer, Feature, everything
from surak.ir.geometry import Geometry
from surak.ir.nodes import Kernel
from surak.ir.variant import Variant
from surak.targets.gpu.form import SUBGROUP_SIZE

_DEVICE = "recorder"


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    variant: Variant
    geometry: Geometry
    args: Sequence[Any]


class _Recorded(Exception):
    """Carries a launch out of its workload, which may have meant to make many."""


@dataclass(frozen=True)
class _Program:
    kernel: Kernel
    variant: Variant
    shortcut = None

    def run(self, geometry: Geometry, args: Sequence[Any]) -> NoReturn:
        raise _Recorded(Launch(self.kernel, self.variant, geometry, args))


class _Recorder:
    def info(self) -> DeviceInfo:
        return DeviceInfo(_DEVICE, "records a launch, and runs nothing", True, SUBGROUP_SIZE)

    def answers(self) -> Mapping[Feature, Answer]:
        return everything("it runs nothing")

    def driver(self) -> str:
        return "none"

    def load(self, kernel: Kernel, variant: Variant, cached: Cached) -> _Program:
        return _Program(kernel, variant)


def record(name: str, small: bool) -> Launch:
    """The workload's first launch. It passes through the runtime, and so gets its real proof."""
    (workload,) = (each for each in WORKLOADS if each.name == name)
    registry.provide(_DEVICE, _Recorder())
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, SURAK_DEVICE=_DEVICE):
        trial = workload.build(Setup(small, with_peers=False, scratch=Path(folder)))
        try:
            trial.surak.time()
        except _Recorded as recorded:
            return recorded.args[0]
    raise Failure("it launched no kernel on the default device")
