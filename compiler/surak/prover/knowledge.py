"""What may be assumed at an event, and the guessed invariants that earn their place among it."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from surak.prover.logic.rewriting import Rewrite, subterms
from surak.prover.logic.solver import Solver
from surak.prover.logic.terms import Term, all_of, any_of, implies
from surak.prover.trace.events import Event, Fact, Guard, Guess
from surak.prover.trace.whole import Trace

_MOST_CHECKS = 12  # that the thread has passed, the latest first

Side = tuple[Event, Rewrite | None]
"""Where a thread is, and how its terms are renamed if it is not the traced one."""


class Knowledge:
    """`rescue` may rule out a formula by adding to `conditions`, given the part that goes wrong."""

    def __init__(self, trace: Trace, solver: Solver) -> None:
        self.trace, self.solver = trace, solver
        self.rescue: Callable[[Term, Term], bool] = lambda formula, goes_wrong: False
        self.other = trace.twin()
        self.conditions: list[Term] = []  # on the sizes, beyond the preconditions
        self.proved: set[Guard] = set()
        facts = [event for event in trace.events if isinstance(event, Fact)]
        self._checks = sorted((f for f in facts if isinstance(f.source, Guard)), key=_time)
        self._loops = [fact for fact in facts if not isinstance(fact.source, Guard)]
        self._sound: dict[Guess, bool] = {}
        self._rescued: set[Guess] = set()
        self._on_trial: dict[Guess, None] | None = None

    def without_checks(self) -> "Knowledge":
        """What holds even of a thread that has failed a check. The conditions stay shared."""
        events = [e for e in self.trace.events if not isinstance(getattr(e, "source", None), Guard)]
        other = Knowledge(replace(self.trace, events=events), self.solver)
        other.conditions = self.conditions
        return other

    def with_facts(self, formula: Term, sides: Sequence[Side], *, details: bool) -> Term:
        """A formula, and what is known where its threads are that may bear on it."""
        names = {name.rstrip("'") for name in formula.names}
        for event, rename in sides:
            passed = self._checks_at(event, names)
            known = all_of([*passed, *self.loop_facts_at(event, names, details=details)])
            formula &= rename(known) if rename else known
        return self.with_launch(formula)

    def with_launch(self, formula: Term) -> Term:
        grid = self.trace.grid
        pairs = zip(grid.block, grid.ranges, strict=True)
        ranges = [(at.data, inside) for at, inside in pairs if not at.is_constant]
        own = [inside for name, inside in ranges if name in formula.names]
        others = [self.other(inside) for name, inside in ranges if f"{name}'" in formula.names]
        formula = all_of([formula, *own, *others])
        given = _connected([*self.trace.given, *self.conditions], formula.names)
        formula = all_of([formula, *given])
        products = [term.names for term in subterms([formula]) if term.kind == "product"]
        bearing = (c for c in grid.limits if any(not c.names.isdisjoint(p) for p in products))
        return all_of([formula, *(limit for limit in bearing if limit.names <= formula.names)])

    def _checks_at(self, event: Event, names: set[str]) -> list[Term]:
        passed = (fact for fact in self._checks_before(event) if fact.is_known_at(event))
        useful = (fact for fact in passed if not names.isdisjoint(fact.holds.names))
        return [implies(fact.path, fact.holds) for fact in itertools.islice(useful, _MOST_CHECKS)]

    def _checks_before(self, event: Event) -> Iterator[Fact]:
        """The latest first. Those that were proved follow from the rest, and are dropped."""
        for at in reversed(range(bisect.bisect_left(self._checks, event.time, key=_time))):
            if self._checks[at].source in self.proved:
                del self._checks[at]
            else:
                yield self._checks[at]

    def loop_facts_at(
        self, event: Event, names: Iterable[str], *, details: bool, besides: Sequence[Fact] = ()
    ) -> list[Term]:
        wanted, found = set(names), list[Fact]()
        pending = [fact for fact in self._loops if fact.is_known_at(event)] + list(besides)
        pending = [fact for fact in pending if details or not fact.is_detail]
        while fresh := [fact for fact in pending if not wanted.isdisjoint(fact.about)]:
            pending = [fact for fact in pending if wanted.isdisjoint(fact.about)]
            self._settle([fact.source for fact in fresh if isinstance(fact.source, Guess)])
            fresh = [f for f in fresh if not isinstance(f.source, Guess) or self._sound[f.source]]
            wanted.update(*(fact.holds.names for fact in fresh))
            found += fresh
        return [implies(fact.path, fact.holds) for fact in found]

    def _settle(self, guesses: list[Guess]) -> None:
        """Assume them all, and drop each that an iteration may break, until the rest stand."""
        fresh = dict.fromkeys(guess for guess in guesses if guess not in self._sound)
        self._sound.update(dict.fromkeys(fresh, True))
        if self._on_trial is not None:
            self._on_trial.update(fresh)
        elif fresh:
            self._on_trial = fresh
            while self._try_all(fresh):
                pass
            self._on_trial = None

    def _try_all(self, on_trial: dict[Guess, None]) -> bool:
        """Whether anything changed: a guess fell, or another was needed."""
        before, loops = len(on_trial), dict[object, list[Guess]]()
        for guess in filter(self._sound.__getitem__, on_trial):
            loops.setdefault(guess.nest, []).append(guess)
        fallen = [self._drop_broken(guesses) for guesses in loops.values()]
        return any(fallen) or len(on_trial) > before

    def _drop_broken(self, guesses: list[Guess]) -> bool:
        if self.solver.is_spent:
            self._sound.update(dict.fromkeys(guesses, False))
            return True
        breaks = guesses[0].path & any_of(~guess.holds for guess in guesses)
        answer = self.solver.ask(self.with_facts(breaks, [(guesses[0], None)], details=False))
        if answer.status == "impossible":
            return False
        broken = [guess for guess in guesses if not answer.model.believed(guess.holds)]
        broken = broken or guesses
        self._sound.update(dict.fromkeys([g for g in broken if not self._is_rescued(g)], False))
        return True

    def _is_rescued(self, guess: Guess) -> bool:
        """Once only, so that a trial always ends."""
        if guess.counter is None or guess in self._rescued:
            return False
        self._rescued.add(guess)
        return self.rescue(self.breaking(guess), ~guess.holds)

    def breaking(self, guess: Guess) -> Term:
        """An iteration that starts with a guess true, and ends with it false."""
        was_sound, self._sound[guess] = self._sound[guess], True
        formula = self.with_facts(guess.path & ~guess.holds, [(guess, None)], details=False)
        self._sound[guess] = was_sound
        return formula

    def wrapping(self, names: frozenset[str]) -> list[Guess]:
        """The guesses that a counter does not wrap which fell, in the loops that are named."""
        fallen = (guess for guess, is_sound in self._sound.items() if not is_sound)
        return [g for g in fallen if g.counter and not g.nest[-1].counter.names.isdisjoint(names)]


def _time(event: Event) -> int:
    return event.time


def _connected(conditions: list[Term], names: frozenset[str]) -> list[Term]:
    """Those that share a name with the given ones, or with each other in turn."""
    found: list[Term] = []
    while fresh := [c for c in conditions if not names.isdisjoint(c.names) and c not in found]:
        found += fresh
        names = names.union(*(condition.names for condition in fresh))
    return found
