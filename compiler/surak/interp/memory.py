"""Arrays, watched for races and for reads of what was never written."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.errors import KernelFault
from surak.interp import atomics
from surak.interp.races import Clock, History, Kind, Race
from surak.interp.threads import Indices
from surak.ir import layout
from surak.ir import nodes as ir
from surak.ir.types import Type

Index = tuple[Indices, ...]

VERBS: dict[type, Kind] = {ir.Load: "reads", ir.Store: "writes", ir.Atomic: "updates"}


class Memory:
    """One argument, or the copies of a shared or local array, which gain a leading axis."""

    def __init__(
        self,
        kernel: str,
        type_: Type,
        data: NDArray[Any],
        clock: Clock,
        *,
        may_race: bool,
        fresh: bool,
    ) -> None:
        self.data = data
        self.written = np.zeros(data.shape, bool) if fresh else None
        self.magnitudes: NDArray[np.float64] | None = None  # of all that atomics have added
        self._kernel = kernel
        self._clock = clock
        # A field is watched at its first byte. Fields overlap only in a variant, whose tag is
        # touched whenever they are.
        self._grain = min((scalar.type.size for scalar in layout.scalars(type_)), default=1)
        self._cells_each = type_.size // self._grain
        self._history = History(data.size * self._cells_each, clock) if may_race else None

    def _view(self, access: ir.Access) -> NDArray[Any]:
        """The scalars that an access chooses among."""
        if (field := access.field) is None:
            return self.data
        first = self.data.getfield(field.type.dtype, field.offset)
        shape = (*first.shape, *(length for length, _ in field.axes))
        strides = (*first.strides, *(stride for _, stride in field.axes))
        return np.lib.stride_tricks.as_strided(first, shape, strides)

    def shape(self, access: ir.Access) -> tuple[int, ...]:
        return self._view(access).shape[-len(access.index) :]

    def load(self, access: ir.Load, index: Index, lanes: Indices) -> NDArray[Any]:
        self._observe(access, index, lanes)
        self._need_written(access, index, lanes)
        values: NDArray[Any] = self._view(access)[index]
        return values

    def store(self, access: ir.Store, index: Index, lanes: Indices, values: NDArray[Any]) -> None:
        view = self._view(access)
        stamps = self._observe(access, index, lanes, _bits(view[index]) != _bits(values))
        view[index] = values
        if self.written is not None:
            self.written[index] = True
        if stamps is not None and (lost := _bits(view[index]) != _bits(values)).any():
            at, where = int(lost.argmax()), self.cells(access, index)
            other = int(((where == where[at]) & ~lost).argmax())
            raise self._race(index, stamps, Race(at, int(stamps[other])))

    def update(
        self, access: ir.Atomic, index: Index, lanes: Indices, args: list[NDArray[Any]]
    ) -> NDArray[Any]:
        self._observe(access, index, lanes)
        self._need_written(access, index, lanes)
        where = self.cells(access, index)
        found, self.data[index] = atomics.apply(access.name, where, self.data[index], args)
        self._clock.atomic(id(self), where, lanes)
        if access.array.type.is_float and access.name in ("add", "sub"):
            self.magnitudes = (
                np.zeros(self.data.size) if self.magnitudes is None else self.magnitudes
            )
            np.add.at(self.magnitudes, where, np.where(np.isfinite(args[0]), np.abs(args[0]), 0))
        return found

    def cells(self, access: ir.Access, index: Index) -> Indices:
        """A number for each scalar that is touched, in the order of memory."""
        flat, rank = index[0], self.data.ndim
        for part, length in zip(index[1:rank], self.data.shape[1:], strict=True):
            flat = flat * length + part
        if access.field is None:
            return flat
        flat = flat * self._cells_each + access.field.offset // self._grain
        for part, (_, stride) in zip(index[rank:], access.field.axes, strict=True):
            flat = flat + part * (stride // self._grain)
        return flat

    def _observe(
        self, access: ir.Access, index: Index, lanes: Indices, changes: Any = None
    ) -> Indices | None:
        if self._history is None:
            return None
        kind, where = VERBS[type(access)], self.cells(access, index)
        stamps = self._clock.stamps(access, lanes)
        if race := self._history.conflict(kind, where, stamps, changes):
            raise self._race(index, stamps, race)
        if changes is not None:
            self._history.replace(where[changes])
        self._history.record(kind, where, stamps)
        return stamps

    def _race(self, index: Index, stamps: Indices, race: Race) -> KernelFault:
        now = int(stamps[race.at])
        self._clock.clash = now, race.earlier
        sides = [self._clock.explain(stamp) for stamp in (now, race.earlier)]
        marks = [
            (access.pos, f"{thread} {VERBS[type(access)]} {element_text(access, index, race.at)}")
            for access, thread in sides
        ]
        remedy = "Nothing orders the two threads. Give each its own element, use atomics for both "
        remedy += "accesses, or split the work over two launches."
        if self._clock.same_block(now, race.earlier):
            remedy = "No barrier separates them. Add sk.barrier() between the two accesses, give "
            remedy += "each thread its own element, or use atomics for both."
        return KernelFault(
            f"data race on `{sides[0][0].array.name}` in {self._kernel}", marks, remedy
        )

    def _need_written(self, access: ir.Access, index: Index, lanes: Indices) -> None:
        if self.written is None or (written := self.written[index]).all():
            return
        at, batch = int(written.argmin()), self._clock.batch
        thread, array = batch.name(batch.first_thread + lanes[at]), access.array
        raise KernelFault(
            f"read of unwritten {array.space} memory in `{array.name}`, in {self._kernel}",
            [
                (
                    access.pos,
                    f"{thread} reads {element_text(access, index, at)}, which nothing has written",
                )
            ],
            "Write the element first; if another thread writes it, put sk.barrier() between.",
        )


def _bits(values: NDArray[Any]) -> NDArray[Any]:
    return values.view(f"u{values.itemsize}") if values.dtype.kind == "f" else values


def element_text(access: ir.Access, index: Index, at: int) -> str:
    array, parts = access.array, [str(part[at]) for part in index[-len(access.index) :]]
    field = "" if access.field is None else access.field.name
    return f"{array.name}[{', '.join(parts[: array.rank])}]{field}" + "".join(
        f"[{part}]" for part in parts[array.rank :]
    )
