"""Running a program on arguments that may be on a device, or in columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.analysis import accesses
from surak.drivers import registry
from surak.drivers.base import Cached, Program
from surak.drivers.memory import Resident, place_of
from surak.errors import Refusal
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.variant import Variant
from surak.passes.columns import split_records
from surak.position import calling_line
from surak.runtime import columns, overlap, pending, placement
from surak.runtime.columns import Columns


@dataclass(frozen=True)
class Loaded:
    """A program, with where its arguments come from if records were split, and which it writes."""

    program: Program
    device: str
    written: Collection[int]
    sources: tuple[tuple[int, int | None], ...] | None = None

    def run(self, geometry: Geometry, values: Sequence[Any]) -> None:
        if not any(isinstance(value, Resident | Columns) for value in values):
            return self.program.run(geometry, values)
        wholes = values
        if self.sources is not None:
            values = [wholes[n] if k is None else wholes[n].parts[k] for n, k in self.sources]
        if getattr(self.program, "takes_residents", False):
            self.program.run(geometry, values)
            return self._settle_in(wholes, self.device)
        self._run_on_host(geometry, values)
        return self._settle_in(wholes, None)

    def _run_on_host(self, geometry: Geometry, values: Sequence[Any]) -> None:
        arrays = {id(value): _on_host(value) for value in values}
        try:
            self.program.run(geometry, [arrays[id(value)] for value in values])
        finally:
            for value in (values[number] for number in self.written):
                if isinstance(value, Columns):
                    parts = [_on_host(part) for part in value.parts]
                    columns.scatter(value.element, arrays[id(value)], parts, ())
                for part in overlap.parts(value):
                    if isinstance(part, Resident):
                        part.wrote_on_host()

    def _settle_in(self, values: Sequence[Any], home: str | None) -> None:
        """A vector lives where it was last written, or else where it was first read."""
        written = {self.sources[k][0] for k in self.written} if self.sources else self.written
        for number, value in enumerate(values):
            for part in overlap.parts(value):
                if isinstance(part, Resident) and not part.storage.master:
                    if number in written or part.storage.home is None:
                        part.storage.home = home


def load(device: str, kernel: ir.Kernel, variant: Variant, cached: Cached) -> Loaded:
    """The interpreter is the judge of the columns, so it is given the records packed."""
    sources = None
    if variant.split and not device.startswith("interp"):
        split = split_records(kernel, variant)
        kernel, variant, sources = split.kernel, split.variant, split.sources
    changing = accesses.changing(kernel.body, variant.aliases(kernel))
    written = [number for number, param in enumerate(kernel.params) if param in changing]
    return Loaded(registry.device(device).load(kernel, variant, cached), device, written, sources)


def check_reachable(device: str, values: Sequence[Any]) -> None:
    """An array with gaps can be used where it lies, or through the host by a device of the host."""
    backend = placement.backend_of(device)
    for value in values if backend else ():
        master = isinstance(value, Resident) and value.strides and value.storage.master
        if backend and master and place_of(master.backend) != place_of(backend):
            raise Refusal(
                f"an array with gaps lies on {value.storage.home}, and {device} cannot reach it",
                calling_line(),
                "Launch where it lies, or pass a contiguous copy.",
                feature="another device's strided array",
                kind="unimplemented",
                source="Surak moves only contiguous arrays between GPUs",
            )


def contents(values: Sequence[Any]) -> list[Any]:
    """The arguments once queued work has ended, in NumPy arrays that are only to be read."""
    arrays = [value for value in values if isinstance(value, np.ndarray | Resident | Columns)]
    pending.settle([(array, False) for array in arrays])
    return [_on_host(value) for value in values]


def _on_host(value: Any) -> NDArray[Any] | Any:
    if isinstance(value, Columns):
        return columns.gather(value.element, list(map(_on_host, value.parts)), value.shape, ...)
    return value.read() if isinstance(value, Resident) else value
