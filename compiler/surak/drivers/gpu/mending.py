"""A GPU whose code depends on what probes find wrong with its driver's floats."""

from collections.abc import Set
from dataclasses import dataclass, field, replace
from typing import Protocol

from surak import forking
from surak.drivers.base import Cached
from surak.drivers.gpu.backend import Backend
from surak.drivers.gpu.program import Gpu, Program
from surak.ir.nodes import Kernel
from surak.ir.types import F32, F64
from surak.ir.variant import Variant
from surak.targets.gpu.form import Traits


class Mendable(Backend, Protocol):
    def mended(self, flaws: Set[str]) -> Backend:
        """The same GPU, with code that avoids what it can of flaws such as "f32 fma"."""


def avoiding(flaws: Set[str], traits: Traits) -> Traits:
    """On some processors lavapipe's f64 `trunc` and `round` are wrong, and its `floor` is right."""
    unfused = frozenset(type_ for type_ in (F32, F64) if f"{type_} fma" in flaws)
    unrounded = [type_ for type_ in (F32, F64) if f"{type_} whole numbers" in flaws]
    lacks = {(name, type_) for name in ("trunc", "round") for type_ in unrounded}
    return replace(traits, unfused=unfused, lacks=traits.lacks | lacks)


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
