"""One launch: it stages its arguments, runs in pieces, and reads its logs."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from surak import interp
from surak.drivers.gpu import reading
from surak.drivers.gpu.backend import Backend, Buffer, Function
from surak.drivers.gpu.pieces import Piece, chosen_block, pieces
from surak.drivers.gpu.transfers import Transfers
from surak.drivers.memory import Resident, is_writeable
from surak.errors import KernelFault, Refusal
from surak.forking import lazy
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.variant import Variant
from surak.targets.gpu import Lowered, words
from surak.targets.gpu.form import Arena, Bundle, Source, Stride

_Limit = Literal["block_threads", "shared_bytes", "buffer_bytes", "local_bytes"]
_WORDS: dict[_Limit, tuple[str, str]] = {
    "block_threads": ("threads in a block", "Use smaller blocks"),
    "shared_bytes": ("bytes of shared memory", "Use smaller shared arrays"),
    "buffer_bytes": ("bytes in one buffer", "Launch on parts of the arrays in turn"),
    "local_bytes": ("bytes of local arrays in a block", "Use smaller blocks or local arrays"),
}
_NOTHING = np.empty(0, np.uint8)
LIMITED = tuple(what for what, _ in _WORDS.values())
"""The features that a refusal for a limit names."""


def refuse_over(
    backend: Backend, kernel: ir.Kernel, limit: _Limit, wanted: int, ceiling: int = 2**63
) -> None:
    if wanted > (most := min(getattr(backend.limits(), limit), ceiling)):
        what, remedy = _WORDS[limit]
        raise Refusal(
            f"{kernel.name} needs {wanted} {what}, and {backend.info().name} allows {most}",
            kernel.pos,
            f"{remedy}, or another device.",
            feature=what,
            kind="device",
            source="its driver's limits",
        )


class Launch:
    def __init__(
        self,
        backend: Backend,
        lowered: Lowered,
        variant: Variant,
        geometry: Geometry,
        args: Sequence[Any],
    ) -> None:
        self._backend, self._lowered, self._geometry = backend, lowered, geometry
        kernel = lowered.original
        block = variant.block or lowered.counted_block
        self._block = block or chosen_block(geometry.extent, lowered.bounded_axes)
        exprs = [lowered.shared_bytes, *filter(_is_of_launch, _expressions(lowered.sources))]
        self._scalars = _evaluated(kernel, geometry, args, exprs)
        self._shared_bytes = int(self._scalars[lowered.shared_bytes])
        refuse_over(backend, kernel, "shared_bytes", self._shared_bytes)
        self._arrays: dict[Source, Any] = dict(zip(kernel.params, args, strict=True))
        for alias, first in variant.aliases(kernel).items():  # only the later view may be writeable
            if is_writeable(self._arrays[alias]):
                self._arrays[first] = self._arrays[alias]
        if lowered.faults:
            self._arrays["faults"] = reading.fault_log(lowered)
        if lowered.prints:
            self._arrays["prints"] = reading.print_log(lowered)
        self._buffers: dict[Source, Buffer] = {}

    def run(self, function: Function, transfers: Transfers) -> None:
        self._transfers, lowered = transfers, self._lowered
        for param, source in zip(lowered.kernel.params, lowered.sources, strict=True):
            if param in lowered.accessed and isinstance(source, ir.Array | Arena):
                self._buffers[source] = self._stage(source, param in lowered.written)
        fault = self._run_pieces(function)
        if "prints" in self._buffers:
            reading.show_prints(lowered, self._fetch("prints"))
        if fault:
            raise fault

    def _run_pieces(self, function: Function) -> KernelFault | Refusal | None:
        lowered, backend, block = self._lowered, self._backend, self._block
        hardware, dynamic = lowered.block or block, self._shared_bytes if lowered.pooled else 0
        for piece in pieces(self._geometry, block, hardware, backend.limits()):
            assert lowered.can_cut_x or not piece.first[0], "its traits promise long grids"
            arguments = [self._argument(source, piece) for source in lowered.sources]
            with backend.active():
                backend.launch(function, piece.grid, hardware, dynamic, arguments)
            if "faults" in self._buffers and (log := self._fetch("faults"))[0]:
                return reading.fault(lowered, log, self._geometry, block, piece.first)
        return None

    def _argument(self, source: Source, piece: Piece) -> Buffer | np.generic:
        if isinstance(source, Bundle):
            values = (self._argument(value, piece) for value in source.values)
            sizes = (4 * words.count(value.type) for value in source.values)
            packed = b"".join(
                v.tobytes().ljust(n, b"\0") for v, n in zip(values, sizes, strict=True)
            )
            return self._transfers.send(np.frombuffer(packed, np.uint8))
        if isinstance(source, Stride):
            return np.int64(_stride(self._arrays[source.array], source.axis))
        if not isinstance(source, ir.Expr):
            return self._buffer(source)
        if isinstance(source, ir.Id) and not _is_of_launch(source):
            return source.type.dtype.type(piece.first[source.axis])
        return self._scalars[source]

    def _buffer(self, source: Source) -> Buffer:
        """A log is made when it is first asked for. Arrays that are never touched do not move."""
        if source not in self._buffers and not isinstance(source, str):
            return self._stand_in
        if source not in self._buffers:
            self._buffers[source] = self._transfers.send(self._arrays[source])
        return self._buffers[source]

    @lazy
    def _stand_in(self) -> Buffer:
        return self._transfers.send(_NOTHING)

    def _stage(self, source: ir.Array | Arena, is_written: bool) -> Buffer:
        refuse = partial(refuse_over, self._backend, self._lowered.original, "buffer_bytes")
        if isinstance(source, ir.Array):
            refuse(self._arrays[source].nbytes)
            return self._transfers.stage(self._arrays[source], is_written)
        *offsets, size = (int(self._scalars[offset]) for offset in source.offsets)
        refuse(size, 2**31 - 1)  # its offsets are i32
        members = [(at, self._arrays[a]) for at, a in zip(offsets, source.arrays, strict=True)]
        return self._transfers.stage_together(members, size, is_written)

    def _fetch(self, source: Source) -> Any:
        self._transfers.fetch(self._buffers[source], self._arrays[source])
        return self._arrays[source]


def _evaluated(
    kernel: ir.Kernel, geometry: Geometry, args: Sequence[Any], exprs: list[ir.Expr]
) -> dict[ir.Expr, Any]:
    """Mostly all are leaves, and starting the interpreter would be much of a launch's time."""
    given: dict[object, Any] = dict(zip(kernel.params, args, strict=True))

    def leaf(expr: ir.Expr) -> Any:
        if isinstance(expr, ir.Extent):
            return given[expr.array].shape[expr.axis]
        if isinstance(expr, ir.Id):
            return geometry.size(expr.kind, expr.axis)
        return expr.value if isinstance(expr, ir.Const) else given[expr]

    if any(isinstance(expr, ir.Op) for expr in exprs):
        return dict(zip(exprs, interp.evaluate(kernel, geometry, args, exprs), strict=True))
    return {expr: expr.type.dtype.type(leaf(expr)) for expr in exprs}


def _stride(array: Resident, axis: int | None) -> int:
    assert array.strides is not None
    return (array.origin if axis is None else array.strides[axis]) // array.dtype.itemsize


def _expressions(sources: Sequence[Source]) -> Iterator[ir.Expr]:
    for source in sources:
        if isinstance(source, Bundle):
            yield from source.values
        elif isinstance(source, Arena):
            yield from source.offsets
        elif isinstance(source, ir.Expr):
            yield source


def _is_of_launch(expr: ir.Expr) -> bool:
    """The others say which piece of it is being run."""
    return not (isinstance(expr, ir.Id) and expr.kind == "block_idx")
