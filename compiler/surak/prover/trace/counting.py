"""Python's `range`, as terms."""

from dataclasses import dataclass

from surak.prover.logic import integers
from surak.prover.logic.terms import ZERO, Term, ite, maximum


@dataclass(frozen=True)
class Range:
    """The step is not zero: a thread whose step is has faulted."""

    start: Term
    stop: Term
    step: Term

    def at(self, trip: Term) -> Term:
        return self.start + trip * self.step

    def has(self, trip: Term) -> Term:
        return ite(self.step >= 0, self.at(trip) < self.stop, self.at(trip) > self.stop)

    @property
    def most_trips(self) -> int:
        distance, step = self.stop - self.start, self.step
        up = -(-distance.high // max(step.low, 1)) if step.high > 0 else 0
        down = -(distance.low // max(-step.high, 1)) if step.low < 0 else 0
        return max(up, down, 1)

    @property
    def trips(self) -> Term | None:
        """How many there are, where that is linear."""
        if not self.step.is_constant or self.step is ZERO:
            return None
        return maximum(-integers.floordiv(self.start - self.stop, self.step), ZERO)
