"""A GPU as a device: each launch copies its arrays up, runs, and copies back what it wrote."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from surak import debug, interp, limits
from surak.drivers.base import Cached, DeviceInfo
from surak.drivers.gpu import reading
from surak.drivers.gpu.backend import Backend
from surak.drivers.gpu.pieces import Piece, chosen_block, pieces
from surak.drivers.gpu.transfers import Transfers
from surak.errors import Refusal
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.variant import Variant
from surak.targets.gpu.form import Source


@dataclass(frozen=True)
class Gpu:
    backend: Backend

    def info(self) -> DeviceInfo:
        return self.backend.info()

    def load(self, kernel: ir.Kernel, variant: Variant, cached: Cached) -> "Program":
        return Program(self.backend, kernel, variant, cached)


class Program:
    shortcut = None

    def __init__(
        self, backend: Backend, kernel: ir.Kernel, variant: Variant, cached: Cached
    ) -> None:
        self._backend, self._limits = backend, backend.limits()
        self._kernel, self._block, self._aliases = kernel, variant.block, variant.aliases(kernel)
        self._refuse_over(self._limits.block_threads, math.prod(variant.block or ()), "threads")
        code = backend.emit(kernel, variant)
        self._lowered = lowered = code.lowered
        pairs = zip(lowered.kernel.params, lowered.sources, strict=True)
        self._written = [
            source for p, source in pairs if p in lowered.written and isinstance(source, ir.Array)
        ]
        self._computed = [
            source
            for source in lowered.sources
            if isinstance(source, ir.Expr) and not _is_first_block(source)
        ]
        if isinstance(lowered.shared_bytes, ir.Const):
            self._refuse_shared(int(lowered.shared_bytes.value))
        with backend.active(), debug.stage(kernel.name, "loading"):
            self._function = backend.load(code, cached)

    def run(self, geometry: Geometry, args: Sequence[Any]) -> None:
        lowered = self._lowered
        with limits.room_to_recurse():
            exprs = [lowered.shared_bytes, *self._computed]
            shared_bytes, *scalars = interp.evaluate(self._kernel, geometry, args, exprs)
        self._refuse_shared(int(shared_bytes))
        arrays: dict[Source, Any] = {
            param: arg
            for param, arg in zip(self._kernel.params, args, strict=True)
            if isinstance(param, ir.Array) and param not in self._aliases
        }
        if lowered.faults:
            arrays["faults"] = reading.fault_log(lowered)
        if lowered.prints:
            arrays["prints"] = reading.print_log(lowered)
        with self._backend.active(), ExitStack() as releasing:
            transfers = Transfers(self._backend, releasing)
            values = {source: transfers.send(array) for source, array in arrays.items()}
            values |= {alias: values[array] for alias, array in self._aliases.items()}
            values |= zip(self._computed, scalars, strict=True)

            def fetch(source: Source) -> Any:
                transfers.fetch(values[source], arrays[source])
                return arrays[source]

            block = self._block or chosen_block(geometry.extent, lowered.bounded_axes)
            fault, dynamic_bytes = None, int(shared_bytes) if lowered.pooled else 0
            for piece in pieces(geometry, block, lowered.block or block, self._limits):
                self._launch(piece, lowered.block or block, dynamic_bytes, values)
                if lowered.faults and fetch("faults")[0]:
                    fault = reading.fault(lowered, arrays["faults"], geometry, block, piece.first)
                    break
            if lowered.prints:
                reading.show_prints(lowered, fetch("prints"))
            if fault:
                raise fault
            for array in self._written:
                fetch(array)

    def _launch(
        self, piece: Piece, block: ir.Dims, dynamic_bytes: int, values: dict[Source, Any]
    ) -> None:
        def argument(source: Source) -> Any:
            if isinstance(source, ir.Id) and _is_first_block(source):
                return source.type.dtype.type(piece.first[source.axis])
            return values[source]

        arguments = [argument(source) for source in self._lowered.sources]
        self._backend.launch(self._function, piece.grid, block, dynamic_bytes, arguments)

    def _refuse_shared(self, size: int) -> None:
        self._refuse_over(self._limits.shared_bytes, size, "bytes of shared memory")

    def _refuse_over(self, most: int, wanted: int, what: str) -> None:
        if wanted > most:
            name = self._backend.info().name
            cause = (
                f"a block of {self._kernel.name} needs {wanted} {what}, and {name} allows {most}"
            )
            raise Refusal(cause, self._kernel.pos, "Use smaller blocks, or another device.")


def _is_first_block(source: Source) -> bool:
    return isinstance(source, ir.Id) and source.kind == "block_idx"
