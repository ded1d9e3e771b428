"""Finding data races as they happen.

Two accesses to an element are unordered if their threads differ and no barrier of a block or a
subgroup that they share came between. Whether a new access is unordered with *any* earlier one of
some kind can be told from two of them: the latest, and the one that is furthest from it. Fences are
asked only about those two, so a kernel that has them may hide a race with a third.

An access is remembered as a stamp: its time in the high half of 64 bits, and its thread in the low.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from surak.interp.fences import Fences
from surak.interp.sparse import Sparse
from surak.interp.threads import Batch, Indices
from surak.ir.nodes import Access

Kind = Literal["reads", "writes", "updates"]
MAX_THREADS = 1 << 32
_THREAD = MAX_THREADS - 1
_LARGEST_DENSE = 1 << 27


class Clock:
    """Counts the accesses of a launch, and knows when each block last met at a barrier."""

    def __init__(self) -> None:
        self.accesses: list[Access] = []
        self.fences = Fences()
        self.clash: tuple[int, int] | None = None  # the stamps of the race that was raised

    def start(self, batch: Batch) -> None:
        self.batch = batch
        self._last_barrier = np.zeros(batch.blocks, np.int64)
        self._last_in_subgroup = np.zeros(batch.blocks * batch.subgroups, np.int64)

    def stamps(self, access: Access, lanes: Indices) -> Indices:
        self.accesses.append(access)
        return lanes + ((len(self.accesses) << 32) + self.batch.first_thread)

    def barrier(self, level: str, groups: Indices) -> None:
        """These blocks or subgroups of the batch meet."""
        table = self._last_barrier if level == "block" else self._last_in_subgroup
        table[groups] = len(self.accesses)
        if self.fences.any_acquired:
            first = self.batch.first_block * (1 if level == "block" else self.batch.subgroups)
            self.fences.barrier(self.batch, level, set((groups + first).tolist()))

    def fence(self, lanes: Indices, is_device: bool) -> None:
        batch = self.batch
        of_block = self._last_barrier[batch.block_of(lanes)].tolist()
        of_subgroup = self._last_in_subgroup[batch.subgroup_of(lanes)].tolist()
        for lane, *times in zip(lanes.tolist(), of_subgroup, of_block, strict=True):
            self.fences.fence(
                batch, batch.first_thread + lane, is_device, [len(self.accesses), *times]
            )

    def atomic(self, array: int, where: Indices, lanes: Indices) -> None:
        if self.fences.any_made:
            self.fences.atomic(array, where.tolist(), (lanes + self.batch.first_thread).tolist())

    def is_fenced(self, earlier: int, now: int) -> bool:
        return self.fences.any_acquired and self.fences.orders(
            self.batch, earlier & _THREAD, earlier >> 32, now & _THREAD
        )

    @staticmethod
    def read(stamp: int) -> tuple[int, int]:
        """A stamp's time and its thread."""
        return stamp >> 32, stamp & _THREAD

    def explain(self, stamp: int) -> tuple[Access, str]:
        return self.accesses[(stamp >> 32) - 1], self.batch.name(stamp & _THREAD)

    def same_block(self, a: int, b: int) -> bool:
        return (a & _THREAD) // self.batch.block_size == (b & _THREAD) // self.batch.block_size

    def distance(self, earlier: Indices, now: Indices) -> NDArray[np.int8]:
        """0: ordered, or no access. Else in 1: one subgroup, 2: one block, or 3: two blocks."""
        result, batch = np.zeros(len(now), np.int8), self.batch
        others = np.flatnonzero((earlier != 0) & ((earlier ^ now) & _THREAD != 0))
        if len(others):
            time = earlier[others] >> 32
            then, lane = (
                (stamps[others] & _THREAD) - batch.first_thread for stamps in (earlier, now)
            )
            block, subgroup = batch.block_of(lane), batch.subgroup_of(lane)
            near = np.where(
                batch.subgroup_of(then) == subgroup, time > self._last_in_subgroup[subgroup], 2
            )
            in_block = near * (time > self._last_barrier[block])
            result[others] = np.where(batch.block_of(then) == block, in_block, 3)
        return result


@dataclass(frozen=True)
class Race:
    """Access number `at` of those being made is unordered with the access stamped `earlier`."""

    at: int
    earlier: int


class History:
    """The accesses to one array. Its tables are made on demand, and cost only the pages touched."""

    def __init__(self, size: int, clock: Clock) -> None:
        self._size = size
        self._clock = clock
        self._tables: dict[str, Indices | Sparse] = {}

    def _table(self, name: str) -> Indices | Sparse:
        if name not in self._tables:
            is_huge = self._size > _LARGEST_DENSE
            self._tables[name] = Sparse(self._size) if is_huge else np.zeros(self._size, np.int64)
        return self._tables[name]

    def conflict(
        self, kind: Kind, where: Indices, stamps: Indices, changes: NDArray[np.bool_] | None = None
    ) -> Race | None:
        """A race of these accesses with an earlier one. `changes` marks stores of a new value."""
        against = [k for k in ("writes", "updates", "reads") if k != kind or kind == "writes"]
        names = [*against, *(f"other {k}" for k in against), *["replaced"] * (kind == "writes")]
        for name in filter(self._tables.__contains__, names):
            earlier = self._tables[name][where]
            unordered = self._clock.distance(earlier, stamps) != 0
            if changes is not None and name.endswith("writes"):
                unordered &= changes  # stores of one and the same value do not race
            for at in np.flatnonzero(unordered):
                if not self._clock.is_fenced(int(earlier[at]), int(stamps[at])):
                    return Race(int(at), int(earlier[at]))
        return None

    def replace(self, where: Indices) -> None:
        """Note that these elements' values change: their earlier stores now race with any store."""
        if "writes" in self._tables:
            self._table("replaced")[where] = self._tables["writes"][where]

    def record(self, kind: Kind, where: Indices, stamps: Indices) -> None:
        second = f"other {kind}"
        candidates = [self._tables[name][where] for name in (second, kind) if name in self._tables]
        table = self._table(kind)
        table[where] = stamps
        latest = table[where]
        ranked = [(old, self._clock.distance(old, latest)) for old in (*candidates, stamps)]
        for rank in (1, 2, 3):
            for old, distance in ranked:
                if len(chosen := np.flatnonzero(distance == rank)):
                    self._table(second)[where[chosen]] = old[chosen]
