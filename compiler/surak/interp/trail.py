"""The accesses that lead up to a race, for a picture of it."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surak.errors import KernelFault
from surak.interp.memory import VERBS, element_text
from surak.interp.races import Kind
from surak.interp.replay import Budget, Replayer
from surak.interp.threads import Indices
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry

_STEPS = 100_000
_NEIGHBOURS = 6  # threads shown for each of the two that clash, itself included


@dataclass(frozen=True)
class Touch:
    """`phase` counts the barriers that the thread's block has passed."""

    thread: int
    name: str
    phase: int
    cell: int
    element: str
    kind: Kind
    line: int


@dataclass(frozen=True)
class Trail:
    """What a few threads did to one array. `clash` is the earlier access, and then the later."""

    touches: list[Touch]
    clash: tuple[Touch, Touch]
    same_block: bool


def to_race(
    kernel: ir.Kernel,
    geometry: Geometry,
    fresh_args: Callable[[], Sequence[Any]],
    subgroup_size: int,
    blocks: Sequence[int] | None,
) -> Trail | None:
    """The blocks are run twice: to find the race, and then to watch the threads around it."""
    finder = _Watcher(kernel, fresh_args(), (), ())
    if (seen := finder.seek(geometry, subgroup_size, blocks)) is None or finder.clash is None:
        return None
    (_, first), (_, second) = finder.clash
    threads = {*_around(first, geometry), *_around(second, geometry)}
    watcher = _Watcher(kernel, fresh_args(), threads, finder.raced_on)
    watcher.seek(geometry, subgroup_size, blocks)
    earlier, later = (watcher.touches[moment] for moment in finder.clash)
    return Trail(list(watcher.touches.values()), (earlier, later), seen.same_block)


def _around(thread: int, geometry: Geometry) -> range:
    """A run of threads from its own block."""
    size = int(np.prod(geometry.block)) if geometry.block else geometry.threads
    first = thread - thread % size % _NEIGHBOURS
    return range(first, min(first + _NEIGHBOURS, thread - thread % size + size))


class _Watcher(Replayer):
    """A moment is a time and a thread, as the race detector's stamps have them."""

    def __init__(
        self,
        kernel: ir.Kernel,
        args: Sequence[Any],
        threads: Collection[int],
        arrays: Collection[ir.Array],
    ) -> None:
        super().__init__(kernel, args, "races", Budget(_STEPS))
        self._threads, self._arrays = list(threads), arrays
        self._phases = Counter[int]()
        self.touches: dict[tuple[int, int], Touch] = {}
        self.clash: tuple[tuple[int, int], tuple[int, int]] | None = None
        self.raced_on: list[ir.Array] = []

    def _watched(self, lanes: Indices) -> Indices:
        return lanes[np.isin(lanes + self._batch.first_thread, self._threads)]

    def _access(self, access: ir.Access, lanes: Indices) -> None:
        if access.array in self._arrays and len(watched := self._watched(lanes)):
            self._note(access, watched)
        try:
            super()._access(access, lanes)
        except KernelFault:
            if self._clock.clash is not None:
                later, earlier = map(self._clock.read, self._clock.clash)
                memory = self._memories[access.array]
                self.clash = earlier, later
                self.raced_on = [array for array, m in self._memories.items() if m is memory]
            raise

    def _note(self, access: ir.Access, lanes: Indices) -> None:
        index, time = self._index(access, lanes), len(self._clock.accesses) + 1
        cells = self._memories[access.array].cells(access, index).tolist()
        for at, thread in enumerate((lanes + self._batch.first_thread).tolist()):
            self.touches[time, thread] = Touch(
                thread,
                self._batch.name(thread),
                self._phases[thread],
                cells[at],
                element_text(access, index, at),
                VERBS[type(access)],
                access.pos.line,
            )

    def _meet(self, stmt: ir.Barrier | ir.Subgroup, level: str, lanes: Indices) -> None:
        super()._meet(stmt, level, lanes)
        if level == "block":
            self._phases.update((self._watched(lanes) + self._batch.first_thread).tolist())
