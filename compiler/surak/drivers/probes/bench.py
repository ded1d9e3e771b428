"""Running a probe, and what it finds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from surak.drivers.base import Cached, Device
from surak.frontend import Captures, Options, compile_kernel, parameters, source
from surak.ir.geometry import Geometry
from surak.ir.nodes import Kernel
from surak.ir.variant import Variant
from surak.lang.functions import Definition


@dataclass(frozen=True)
class Reading:
    """Of the cases in which one flaw could show, how many it did show in."""

    flaw: str
    type: str
    wrong: int
    tried: int
    example: str = ""

    @property
    def subject(self) -> str:
        return f"{self.type} {self.flaw}".strip()

    def __str__(self) -> str:
        example = f"; {self.example}" if self.example else ""
        return f"{self.subject}: {self.wrong:,} of {self.tried:,} wrong{example}"


@dataclass(frozen=True)
class Bench:
    device: Device
    cached: Cached
    trusts_loops: bool = True  # so that a cap shows as a wrong count, and not as a refusal

    def run(self, kernel: Kernel, threads: int, *args: Any) -> None:
        variant = replace(Variant.plain(kernel, None), trusts_loops=self.trusts_loops)
        program = self.device.load(kernel, variant, self.cached)
        program.run(Geometry((threads, 1, 1), None), args)


def compiled(function: Callable[..., None]) -> Kernel:
    definition = Definition(function, "a probe")
    given = map(parameters.as_annotated, parameters.read(source.read(definition)))
    return compile_kernel(definition, Options(), cast(Any, tuple(given)), Captures())


def differ(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.bool_]:
    """Bit for bit, but any NaN is like any other."""
    bits = f"u{a.itemsize}"
    return np.asarray((a.view(bits) != b.view(bits)) & ~(np.isnan(a) & np.isnan(b)))
