"""An external kernel on one device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from surak import debug
from surak.drivers.gpu.backend import Backend, Buffer
from surak.drivers.gpu.compiling import Rejected
from surak.drivers.gpu.external import Entry, Hosting, NoEntry, Source, Stopped, plain_name
from surak.drivers.gpu.launch import refuse_over
from surak.drivers.gpu.transfers import Transfers
from surak.errors import CompileError, KernelFault, LaunchError, Refusal
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.nodes import Dims
from surak.position import calling_line
from surak.runtime import cache, overlap, placement
from surak.runtime.external import files, matching
from surak.runtime.external.stub import Stub
from surak.runtime.running import Loaded


def load(device: str, source: Source, name: str, stub: Stub) -> Loaded:
    backend = placement.backend_of(device)
    assert backend is not None and isinstance(backend, Hosting)
    try:
        with backend.active(), debug.stage(stub.kernel.name, "loading"):
            entry = backend.load_external(source, name, cache.cached)
    except Rejected as rejected:
        marks = [(files.blamed_line(source, rejected.log), ""), (stub.pos, "declared here")]
        remedy = "Correct the file. It must stand alone, as no folder is searched for headers."
        raise CompileError(f"in {source.path}, {rejected}", marks, remedy) from None
    except NoEntry as missing:
        raise _no_entry(source, name, stub, missing) from None
    matching.check(stub, entry.interface, source.path)
    written = [number for number, param in enumerate(stub.kernel.params) if param in stub.writes]
    return Loaded(Program(backend, entry, stub), device, written)


def _no_entry(source: Source, name: str, stub: Stub, missing: NoEntry) -> CompileError:
    if missing.fitting:
        cause = f"{source.path} has several entries named `{name}`: {', '.join(missing.fitting)}"
        return CompileError(cause, stub.pos, "Give one of these symbols as `entry`.")
    names = ", ".join(dict.fromkeys(map(plain_name, missing.symbols))) or "none"
    cause = f"{source.path} has no entry `{name}`; its entries are: {names}"
    return CompileError(cause, stub.pos, "Give one as `entry`, or as the stub's own name.")


@dataclass(frozen=True)
class Program:
    backend: Backend
    entry: Entry
    stub: Stub
    shortcut: ClassVar[None] = None
    takes_residents: ClassVar[bool] = True

    def admit(self, geometry: Geometry, values: Sequence[Any]) -> None:
        """Raise, before anything is queued or moved, unless the device can make this launch."""
        backend, entry, kernel = self.backend, self.entry, self.stub.kernel
        (grid, block), limits = _sizes(geometry), backend.limits()
        if entry.interface.block not in (None, block):
            cause = f"the code of {kernel.name} requires a block of {entry.interface.block}"
            raise LaunchError(f"{cause}, not {block}", calling_line(), "Launch it with that block.")
        refuse_over(backend, kernel, "block_threads", math.prod(block), entry.block_threads)
        for k, axis in enumerate("xyz"):
            most = min(limits.grid[k], limits.extent[k] // block[k])
            self._check_axis(f"threads in a block along {axis}", block[k], entry.block_axes[k])
            self._check_axis(f"blocks along {axis}", grid[k], most)
        shared = entry.shared_bytes + sum(self.stub.shared_bytes(geometry, values))
        refuse_over(backend, kernel, "shared_bytes", shared)
        for array, _ in self.stub.touches(values):
            refuse_over(backend, kernel, "buffer_bytes", overlap.parts(array)[0].nbytes)

    def _check_axis(self, what: str, wanted: int, most: int) -> None:
        if wanted > most:
            raise Refusal(
                f"the launch has {wanted} {what}, and {self.backend.info().name} allows {most}",
                calling_line(),
                "Use other sizes. External code reads its own ids, so it cannot run in pieces.",
                feature=what,
                source="its driver's limits",
            )

    def run(self, geometry: Geometry, args: Sequence[Any]) -> None:
        shared = self.stub.shared_bytes(geometry, args)
        with Transfers(self.backend) as transfers:
            arguments = self._staged(transfers, args)
            try:
                with self.backend.active():
                    self.entry.run(*_sizes(geometry), shared, arguments)
            except Stopped as stopped:
                remedy = "Correct the code or the launch, and rule this out by asserts in the stub."
                raise KernelFault(str(stopped), calling_line(), remedy) from None

    def _staged(self, transfers: Transfers, args: Sequence[Any]) -> list[Any]:
        """An array that is passed twice has one buffer, and comes back if either is written."""
        staged, params = list(args), self.stub.kernel.params
        arrays = [number for number, param in enumerate(params) if isinstance(param, ir.Array)]
        done: list[tuple[Any, Buffer]] = []
        for number in sorted(arrays, key=lambda k: params[k] not in self.stub.writes):
            array = args[number]
            same = [buffer for other, buffer in done if overlap.is_same(other, array)]
            is_written = params[number] in self.stub.writes
            staged[number] = same[0] if same else transfers.stage(array, is_written)
            done.append((array, staged[number]))
        return staged


def _sizes(geometry: Geometry) -> tuple[Dims, Dims]:
    assert geometry.block is not None
    x, y, z = (geometry.size("grid_dim", axis) for axis in range(3))
    return (x, y, z), geometry.block
