"""Finding data races as they happen.

Two accesses to an element are unordered if their threads differ and no barrier of a block that they
share came between. Whether a new access is unordered with *any* earlier one of some kind can be
told from two of them: the latest, and a second that is from another block if there ever was one, or
else from another thread since the last barrier.

An access is remembered as a stamp: its time in the high half of 64 bits, and its thread in the low.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from surak.interp.threads import Batch, Indices
from surak.ir.nodes import Access

Kind = Literal["reads", "writes", "updates"]
MAX_THREADS = 1 << 32
_THREAD = MAX_THREADS - 1


class Clock:
    """Counts the accesses of a launch, and knows when each block last met at a barrier."""

    def __init__(self) -> None:
        self.accesses: list[Access] = []

    def start(self, batch: Batch) -> None:
        self.batch = batch
        self._last_barrier = np.zeros(batch.blocks, np.int64)

    def stamps(self, access: Access, lanes: Indices) -> Indices:
        self.accesses.append(access)
        return lanes + ((len(self.accesses) << 32) + self.batch.first_thread)

    def barrier(self, blocks: Indices) -> None:
        self._last_barrier[blocks] = len(self.accesses)

    def explain(self, stamp: int) -> tuple[Access, str]:
        return self.accesses[(stamp >> 32) - 1], self.batch.name(stamp & _THREAD)

    def same_block(self, a: int, b: int) -> bool:
        return (a & _THREAD) // self.batch.block_size == (b & _THREAD) // self.batch.block_size

    def distance(self, earlier: Indices, now: Indices) -> NDArray[np.int8]:
        """0: ordered, or no access. 1: unordered, in the same block. 2: in another block."""
        result = np.zeros(len(now), np.int8)
        others = np.flatnonzero((earlier != 0) & ((earlier ^ now) & _THREAD != 0))
        if len(others):
            earlier, size = earlier[others], self.batch.block_size
            block = (now[others] & _THREAD) // size
            recent = earlier >> 32 > self._last_barrier[block - self.batch.first_block]
            result[others] = np.where((earlier & _THREAD) // size == block, recent, 2)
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
        self._tables: dict[str, Indices] = {}

    def _table(self, name: str) -> Indices:
        if name not in self._tables:
            self._tables[name] = np.zeros(self._size, np.int64)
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
            if unordered.any():
                at = int(unordered.argmax())
                return Race(at, int(earlier[at]))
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
        for rank in (1, 2):
            for old, distance in ranked:
                if len(chosen := np.flatnonzero(distance == rank)):
                    self._table(second)[where[chosen]] = old[chosen]
