"""What a workload is, and what measuring it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Peer:
    name: str
    missing: Callable[[], str | None]  # why it cannot run here, if it cannot
    facts: Callable[[], dict[str, object]]  # its version and settings, for the report


@dataclass(frozen=True)
class Contender:
    check: Callable[[], None]  # runs from the first inputs; raises Failure on a wrong output
    time: Callable[[], float]  # runs once; seconds for each unit of work


@dataclass(frozen=True)
class Setup:
    """What a workload is told as it is built."""

    small: bool
    with_peers: bool
    scratch: Path  # an empty folder, removed once the row is measured

    def size(self, full: T, small: T) -> T:
        return small if self.small else full


@dataclass(frozen=True)
class Trial:
    size: str
    surak: Contender
    peer: Callable[[], Contender]  # deferred, so that a run without peers never needs them


@dataclass(frozen=True)
class Workload:
    name: str
    build: Callable[[Setup], Trial]
    peer: Peer
    target: float | None = None  # the least acceptable ratio of the peer's time to Surak's
    unit: Literal["run", "launch", "thread"] = "run"


@dataclass(frozen=True)
class Row:
    """A workload's samples, in seconds for each unit. Without peers, `peer` is empty."""

    workload: Workload
    size: str
    surak: list[float]
    peer: list[float]

    @property
    def ratio(self) -> float | None:
        """How many times faster Surak is. Noise only ever adds time, so minimums are compared."""
        return min(self.peer) / min(self.surak) if self.peer else None


@dataclass
class Run:
    device: str
    rounds: int
    small: bool
    with_peers: bool
    rows: list[Row] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # reasons, by row name
    errors: dict[str, str] = field(default_factory=dict)

    def verdict(self, row: Row) -> Literal["met", "short"] | None:
        """Targets are set for the full sizes, so a small run has no verdicts."""
        if self.small or row.ratio is None or row.workload.target is None:
            return None
        return "met" if row.ratio >= row.workload.target else "short"
