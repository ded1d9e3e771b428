"""Arrays, watched for races and for reads of what was never written."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.errors import KernelFault
from surak.interp import atomics
from surak.interp.races import Clock, History, Kind, Race
from surak.interp.threads import Indices
from surak.ir import nodes as ir

Index = tuple[Indices, ...]

_VERBS: dict[type, Kind] = {ir.Load: "reads", ir.Store: "writes", ir.Atomic: "updates"}


class Memory:
    """One argument, or the copies of a shared or local array, which gain a leading axis."""

    def __init__(
        self, kernel: str, data: NDArray[Any], clock: Clock, *, may_race: bool, fresh: bool
    ) -> None:
        self.data = data
        self.written = np.zeros(data.shape, bool) if fresh else None
        self._kernel = kernel
        self._clock = clock
        self._history = History(data.size, clock) if may_race else None

    def load(self, access: ir.Load, index: Index, lanes: Indices) -> NDArray[Any]:
        self._observe(access, index, lanes)
        self._need_written(access, index, lanes)
        values: NDArray[Any] = self.data[index]
        return values

    def store(self, access: ir.Store, index: Index, lanes: Indices, values: NDArray[Any]) -> None:
        changes = _bits(self.data[index]) != _bits(values)
        stamps = self._observe(access, index, lanes, changes)
        self.data[index] = values
        if self.written is not None:
            self.written[index] = True
        if stamps is not None and (lost := _bits(self.data[index]) != _bits(values)).any():
            at, where = int(lost.argmax()), self._flat(index)
            other = int(((where == where[at]) & ~lost).argmax())
            raise self._race(index, stamps, Race(at, int(stamps[other])))

    def update(
        self, access: ir.Atomic, index: Index, lanes: Indices, args: list[NDArray[Any]]
    ) -> NDArray[Any]:
        self._observe(access, index, lanes)
        self._need_written(access, index, lanes)
        found, final = atomics.apply(access.name, self._flat(index), self.data[index], args)
        self.data[index] = final
        return found

    def _flat(self, index: Index) -> Indices:
        flat = index[0]
        for part, length in zip(index[1:], self.data.shape[1:], strict=True):
            flat = flat * length + part
        return flat

    def _observe(
        self, access: ir.Access, index: Index, lanes: Indices, changes: Any = None
    ) -> Indices | None:
        if self._history is None:
            return None
        kind, where = _VERBS[type(access)], self._flat(index)
        stamps = self._clock.stamps(access, lanes)
        if race := self._history.conflict(kind, where, stamps, changes):
            raise self._race(index, stamps, race)
        if changes is not None:
            self._history.replace(where[changes])
        self._history.record(kind, where, stamps)
        return stamps

    def _race(self, index: Index, stamps: Indices, race: Race) -> KernelFault:
        now = int(stamps[race.at])
        sides = [self._clock.explain(stamp) for stamp in (now, race.earlier)]
        marks = [
            (access.pos, f"{thread} {_VERBS[type(access)]} {_element(access, index, race.at)}")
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
                    f"{thread} reads {_element(access, index, at)}, which nothing has written",
                )
            ],
            "Write the element first; if another thread writes it, put sk.barrier() between.",
        )


def _bits(values: NDArray[Any]) -> NDArray[Any]:
    return values.view(f"u{values.itemsize}") if values.dtype.kind == "f" else values


def _element(access: ir.Access, index: Index, at: int) -> str:
    array = access.array
    return f"{array.name}[{', '.join(str(part[at]) for part in index[-array.rank :])}]"
