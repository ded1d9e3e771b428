"""The order that fences make: fence-then-atomic comes before atomic-then-fence on that element.

An atomic after a fence *releases* what its thread knew at the fence: its own past, that of its
block and subgroup up to their last barriers, and what it had acquired. A fence after an atomic
*acquires* the releases that the element had seen by then. Between blocks, both need device scope.
"""

from collections import defaultdict
from dataclasses import dataclass

from surak.interp.threads import Batch

Who = tuple[str, int]
"""("thread", n), ("subgroup", n) or ("block", n)."""

_Element = tuple[int, int]
_Acquired = dict[tuple[_Element, bool], int]  # how many releases, and whether by a device fence


@dataclass(frozen=True)
class _Fence:
    block: int
    times: dict[Who, int]  # their accesses up to these times come before it
    acquired: _Acquired


def _merge(into: _Acquired, other: _Acquired) -> None:
    for key, count in other.items():
        into[key] = max(count, into.get(key, 0))


def identities(batch: Batch, thread: int) -> list[Who]:
    return [
        ("thread", thread),
        ("subgroup", batch.subgroup_of(thread)),
        ("block", batch.block_of(thread)),
    ]


class Fences:
    def __init__(self) -> None:
        self._latest: dict[int, tuple[_Fence, _Fence | None]] = {}  # of either scope; of the device
        self._releases: dict[_Element, list[tuple[_Fence, _Fence | None]]] = {}
        self._seen: defaultdict[int, dict[_Element, int]] = defaultdict(dict)
        self._acquired: dict[Who, _Acquired] = {}
        self._closures: dict[object, dict[Who, int]] = {}

    def _known_to(self, batch: Batch, thread: int) -> _Acquired:
        known: _Acquired = {}
        for who in identities(batch, thread):
            _merge(known, self._acquired.get(who, {}))
        return known

    def fence(self, batch: Batch, thread: int, is_device: bool, times: list[int]) -> None:
        """`times` are now, and the last barriers of the thread's subgroup and of its block."""
        if seen := self._seen.get(thread):
            gained = {(element, is_device): count for element, count in seen.items()}
            _merge(self._acquired.setdefault(("thread", thread), {}), gained)
        past = dict(zip(identities(batch, thread), times, strict=True))
        fence = _Fence(batch.block_of(thread), past, self._known_to(batch, thread))
        self._latest[thread] = fence, fence if is_device else self._latest.get(thread, (0, None))[1]

    def atomic(self, array: int, where: list[int], threads: list[int]) -> None:
        for cell, thread in zip(where, threads, strict=True):
            if earlier := self._releases.get((array, cell)):
                self._seen[thread][array, cell] = len(earlier)
            if thread in self._latest:
                self._releases.setdefault((array, cell), []).append(self._latest[thread])

    def barrier(self, batch: Batch, level: str, present: set[int]) -> None:
        """What any thread of these blocks or subgroups has acquired, they all now have."""
        for (kind, thread), acquired in list(self._acquired.items()):
            if kind == "thread" and (group := dict(identities(batch, thread))[level]) in present:
                _merge(self._acquired.setdefault((level, group), {}), acquired)

    @property
    def any_made(self) -> bool:
        return bool(self._latest)

    @property
    def any_acquired(self) -> bool:
        return bool(self._acquired)

    def orders(self, batch: Batch, earlier_thread: int, time: int, thread: int) -> bool:
        """Whether an access that was made at some time comes before what a thread does now."""
        acquired, block = self._known_to(batch, thread), batch.block_of(thread)
        key = block, frozenset(acquired.items())
        if key not in self._closures:
            self._closures[key] = self._closure(acquired, block)
        return any(
            self._closures[key].get(who, 0) >= time for who in identities(batch, earlier_thread)
        )

    def _closure(self, acquired: _Acquired, block: int) -> dict[Who, int]:
        times: dict[Who, int] = {}
        pending, visited = [(acquired, block)], set()
        while pending:
            acquired, block = pending.pop()
            for (element, is_device), count in acquired.items():
                for near, far in self._releases[element][:count]:
                    fence = near if near.block == block else far if is_device else None
                    if fence is not None and id(fence) not in visited:
                        visited.add(id(fence))
                        times.update({w: max(t, times.get(w, 0)) for w, t in fence.times.items()})
                        pending.append((fence.acquired, fence.block))
        return times
