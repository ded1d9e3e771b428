"""What a thread may do on its way through a kernel, and what is known of it there."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from surak.ir import nodes as ir
from surak.prover.logic.rewriting import Rewrite
from surak.prover.logic.terms import FALSE, Term


@dataclass(eq=False)
class Cycle:
    """A loop that is followed for one arbitrary iteration, whose number is `counter`."""

    counter: Term
    endings: list[Fact] = field(default_factory=list)  # what holds once it is over


Nest: TypeAlias = tuple[Cycle, ...]

Since: TypeAlias = dict[tuple[int | Cycle, tuple[Term, ...]], Term]
"""Each barrier and iteration that may be the last that a thread passed, and when it may be.

A number is a barrier, and 0 the kernel's start. A cycle stands for whatever came before its head.
"""


def counters(nest: Nest) -> tuple[Term, ...]:
    return tuple(cycle.counter for cycle in nest)


def changed_since(since: Since, change: Rewrite) -> Since:
    changed: Since = {}
    for (barrier, at), when in since.items():
        key = barrier, tuple(map(change, at))
        changed[key] = changed.get(key, FALSE) | change(when)
    return since if changed == since else changed  # so that paths can see that they agree


@dataclass(eq=False)
class Event:
    """`path` holds just when a thread that neither faults nor hangs gets here."""

    path: Term
    nest: Nest
    time: int

    def rewrite(self, change: Rewrite) -> None:
        self.path = change(self.path)


@dataclass(eq=False)
class Goal(Event):
    """Something that should hold here."""

    holds: Term

    def rewrite(self, change: Rewrite) -> None:
        super().rewrite(change)
        self.holds = change(self.holds)


@dataclass(eq=False)
class Guard(Goal):
    """A check, or one axis of an access. A thread that fails it goes no further."""

    stmt: ir.Check | ir.Access
    axis: int


@dataclass(eq=False)
class Guess(Goal):
    """That a guessed invariant still holds at the end of an iteration.

    One that `counter` does not wrap is worth a condition on the launch.
    """

    counter: ir.Var | None = None


@dataclass(eq=False)
class Fact(Goal):
    """It is known at later events in the same iterations, if its `source` passed or is sound.

    It is of use only to a formula that names something that it is `about`. A `detail` is costly,
    and is tried only once the rest have failed.
    """

    about: frozenset[str]
    source: Guard | Guess | None = None
    is_detail: bool = False

    def is_known_at(self, event: Event) -> bool:
        return self.time < event.time and event.nest[: len(self.nest)] == self.nest


@dataclass(frozen=True)
class Memory:
    """An array under its one name. A local array is a new memory each time it is declared."""

    array: ir.Array
    made_at: int = 0
    made_in: Nest = ()


@dataclass(eq=False)
class Touch(Event):
    """`since` has an item for barriers, and one that counts subgroup barriers too."""

    stmt: ir.Access
    memory: Memory
    index: tuple[Term, ...]
    inside: Term  # that the index is in bounds
    stored: Term | None
    since: tuple[Since, ...]

    def rewrite(self, change: Rewrite) -> None:
        super().rewrite(change)
        self.index, self.inside = tuple(map(change, self.index)), change(self.inside)
        self.stored = None if self.stored is None else change(self.stored)
        self.since = tuple(changed_since(since, change) for since in self.since)


@dataclass(eq=False)
class Fork(Goal):
    """Threads stay together here if they agree on `holds`. At a barrier there is no choice."""

    stmt: ir.If | ir.For | ir.Barrier | ir.Subgroup


@dataclass
class State:
    """One thread's variables, the conditions that it has met in order, and its last barriers."""

    values: dict[ir.Var, Term]
    path: tuple[Term, ...]
    since: tuple[Since, ...]

    def given(self, *conditions: Term) -> State:
        return State(dict(self.values), (*self.path, *conditions), self.since)
