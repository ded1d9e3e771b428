"""What the runtime asks of a device."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from surak.features import Answer, Feature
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
    flaws: tuple[str, ...] = ()  # why it is not exact

    def __str__(self) -> str:
        return self.name


Cached = Callable[[str, Callable[[], bytes]], bytes]
"""Given a text that determines some code, and a way to build it: the code, built or recalled."""

Shortcut = Callable[[tuple[Any, ...], Geometry], bool]
"""Checks raw arguments itself and, if they are plainly right, launches. False: nothing ran."""

interrupters: list[Callable[[int], None]] = []
"""Each makes a thread's launches on some device raise KeyboardInterrupt, until it is given 0."""


class Program(Protocol):
    """One that would notice a driver ending a loop early also has `notices_cut_loops = True`.

    Its arrays are NumPy's, unless it has `takes_residents = True`: see `memory.Resident`.
    """

    @property
    def shortcut(self) -> Shortcut | None: ...

    def run(self, geometry: Geometry, args: Sequence[Any]) -> None:
        """Launch with arguments that the runtime has checked against the variant, and wait."""


class Device(Protocol):
    def info(self) -> DeviceInfo:
        """What it says of itself. Probes may find that it is not `exact` after all."""

    def answers(self) -> Mapping[Feature, Answer]:
        """A feature that is left out is unknown, and a kernel that needs it is refused."""

    def driver(self) -> str:
        """The chip, and the versions of all that compiles for it. Measurements are kept by this."""

    def load(self, kernel: Kernel, variant: Variant, cached: Cached) -> Program: ...
