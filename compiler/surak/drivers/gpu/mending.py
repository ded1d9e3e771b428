"""A GPU whose code depends on what probes find wrong with its driver's floats."""

from collections.abc import Set
from dataclasses import dataclass, field
from typing import Protocol

from surak import forking
from surak.drivers.base import Cached
from surak.drivers.gpu.backend import Backend
from surak.drivers.gpu.program import Gpu, Program
from surak.ir.nodes import Kernel
from surak.ir.variant import Variant


class Mendable(Backend, Protocol):
    def mended(self, flaws: Set[str]) -> Backend:
        """The same GPU, with code that avoids what it can of flaws such as "f32 fma"."""


class _Unmended(Gpu):
    def driver(self) -> str:
        """So that its measurements are kept apart."""
        return f"{super().driver()}, unmended"


@dataclass(frozen=True)
class Mending(Gpu):
    backend: Mendable
    _mended: list[Backend] = field(default_factory=list, compare=False)

    def load(self, kernel: Kernel, variant: Variant, cached: Cached) -> Program:
        from surak.drivers import probes  # not needed to list the device

        with forking.COMPILING:
            if not self._mended:
                found = probes.measure(_Unmended(self.backend), "floats", cached)
                self._mended.append(self.backend.mended({flaw.subject for flaw in found.flaws}))
        return Program(self._mended[0], kernel, variant, cached, self.backend)
