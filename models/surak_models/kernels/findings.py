"""What can be wrong with a run."""

from enum import Enum


class Kind(Enum):
    OUT_OF_BOUNDS = "an index out of bounds"
    FAULT = "another fault"
    RACE = "a race"
    DIVERGENT_BARRIER = "a divergent barrier"  # or subgroup operation
    UNWRITTEN = "a read of unwritten memory"
    OUT_OF_STEPS = "a thread out of steps"
    SCHEDULE = "a result that may depend on the order of atomics"
    NAN_BITS = "a result that shows a NaN's sign or payload"


FAULTS = frozenset((Kind.OUT_OF_BOUNDS, Kind.FAULT))


class Findings(dict[Kind, str]):
    """Each kind that a run has, in the order met, with words on its first instance."""

    def add(self, kind: Kind, detail: str) -> None:
        self.setdefault(kind, detail)


class Stop(Exception):
    """A finding after which its thread cannot go on."""

    def __init__(self, kind: Kind, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


class Malformed(Exception):
    """The tree is no kernel: for one, it reads a name that it has not assigned."""
