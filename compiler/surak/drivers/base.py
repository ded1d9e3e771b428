"""What the runtime asks of a device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from surak.ir.geometry import Geometry
from surak.ir.nodes import Kernel
from surak.ir.variant import Variant


@dataclass(frozen=True)
class DeviceInfo:
    """One entry of `sk.devices()`. An `exact` device gives IEEE results, bit for bit."""

    name: str
    description: str
    exact: bool
    subgroup_size: int
    is_gpu: bool = False  # and no driver that runs on the CPU

    def __str__(self) -> str:
        return self.name


Cached = Callable[[str, Callable[[], bytes]], bytes]
"""Given a text that determines some code, and a way to build it: the code, built or recalled."""

Shortcut = Callable[[tuple[Any, ...], Geometry], bool]
"""Checks raw arguments itself and, if they are plainly right, launches. False: nothing ran."""


class Program(Protocol):
    @property
    def shortcut(self) -> Shortcut | None: ...

    def run(self, geometry: Geometry, args: Sequence[Any]) -> None:
        """Launch with arguments that the runtime has checked against the variant, and wait."""


class Device(Protocol):
    def info(self) -> DeviceInfo: ...

    def load(self, kernel: Kernel, variant: Variant, cached: Cached) -> Program: ...
