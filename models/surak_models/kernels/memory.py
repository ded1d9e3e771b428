"""Arrays that hold each scalar apart, and notice races and reads of what was never written."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from surak_models import operations
from surak_models.kernels.findings import Findings, Kind, Stop
from surak_models.kernels.tree import Aggregates, Value

TAG = -1

Cell: TypeAlias = tuple[int, ...]
"""An element's row-major position, then the index of a part at each level within it.

Within a variant the index is TAG, or the tag of a case.
"""

Moment: TypeAlias = tuple[int | None, ...]
"""A block, the barriers that it has passed, a subgroup, its barriers since, and a thread.

It may end early in None, for several blocks, subgroups or threads.
"""


class Touch(NamedTuple):
    kind: str  # "read", "store" or "atomic"
    detail: Hashable = None  # the value stored, or what an atomic commutes with; None matches none


READ = Touch("read")


def cells(types: Aggregates, t: str, value: Value, cell: Cell) -> Iterator[tuple[Cell, Value]]:
    """The scalars that storing a value writes. Those of a variant's other cases are left."""
    if t not in types:
        yield cell, value
    elif types[t].kind == "variant":
        tag, record = value
        yield (*cell, TAG), tag
        yield from cells(types, types[t].parts[tag], record, (*cell, tag))
    else:
        for index, part in enumerate(types[t].parts):
            yield from cells(types, part, value[index], (*cell, index))


def _parting(earlier: Moment, later: Moment) -> int | None:
    """Where two moments first differ, if that is in who it is and not in barriers passed."""
    for place, (a, b) in enumerate(zip(earlier, later, strict=False)):
        if a != b:
            return None if place % 2 else place
    return None


def conflict(a: Touch, b: Touch) -> Kind | None:
    """What comes of two threads touching one scalar, with nothing to order them."""
    if a.kind != b.kind:
        return Kind.RACE
    if a.kind == "read" or (a.detail is not None and a.detail == b.detail):
        return None
    return Kind.RACE if a.kind == "store" else Kind.SCHEDULE


def _remember(touches: dict[Touch, Moment], touch: Touch, moment: Moment) -> None:
    """Blocks run one after another, so the latest moment of each touch stands for the rest."""
    known = touches.get(touch, moment)
    place = _parting(known, moment)
    touches[touch] = max(known, moment) if place is None else (*moment[:place], None)


class Memory:
    def __init__(
        self, name: str, shape: tuple[int, ...], types: Aggregates, findings: Findings
    ) -> None:
        self.name, self.shape, self.types, self.findings = name, shape, types, findings
        self.space = "global"
        self.watched = True  # whether it is written, and by more than one thread
        self.given: dict[Cell, Value] = {}
        self.stored: dict[Cell, Value] = {}  # in the order of the last store to each
        self.touches: dict[Cell, dict[Touch, Moment]] = {}

    def fill(self, t: str, values: Sequence[Value]) -> None:
        for position, value in enumerate(values):
            self.given.update(cells(self.types, t, value, (position,)))

    def position(self, indices: Sequence[int]) -> int:
        position = 0
        for index, size in zip(indices, self.shape, strict=True):
            position = position * size + checked(index, size, self.name)
        return position

    def read(self, t: str, cell: Cell, now: Moment, touch: Touch = READ) -> Value:
        if t not in self.types:
            return self._read_scalar(t, cell, now, touch)
        parts = self.types[t].parts
        if self.types[t].kind == "variant":
            tag = self.read("i32", (*cell, TAG), now)
            return tag, self.read(parts[tag], (*cell, tag), now)
        return tuple(self.read(part, (*cell, index), now) for index, part in enumerate(parts))

    def write(
        self, t: str, cell: Cell, now: Moment, value: Value, touch: Touch | None = None
    ) -> None:
        for own, scalar in cells(self.types, t, value, cell):
            # repr tells 0.0 from -0.0, and takes any two NaNs to be one value.
            self._touch(own, now, touch or Touch("store", repr(scalar)))
            self.stored.pop(own, None)
            self.stored[own] = scalar

    def _read_scalar(self, t: str, cell: Cell, now: Moment, touch: Touch) -> Value:
        self._touch(cell, now, touch)
        value = self.stored.get(cell, self.given.get(cell))
        if value is None:
            self.findings.add(Kind.UNWRITTEN, f"{self.name}{list(cell)}")
            return operations.cast("i32", t, 0)
        return value

    def _touch(self, cell: Cell, now: Moment, touch: Touch) -> None:
        if not self.watched:
            return
        earlier = self.touches.setdefault(cell, {})
        for other, then in list(earlier.items()):
            if (kind := conflict(other, touch)) is None:
                continue
            if _parting(then, now) is not None:
                self.findings.add(kind, f"{other.kind} and {touch.kind} of {self.name}{list(cell)}")
            elif other.kind == touch.kind and other.detail is not None:
                # What is unordered with that touch is so with this one, and cannot agree with both.
                # Forgetting its detail keeps a loop of stores from taking quadratic time.
                _remember(earlier, Touch(other.kind), earlier.pop(other))
        _remember(earlier, touch, now)


def checked(index: int, size: int, name: str) -> int:
    if not 0 <= index < size:
        raise Stop(Kind.OUT_OF_BOUNDS, f"index {index} in an axis of {size} of {name}")
    return index
