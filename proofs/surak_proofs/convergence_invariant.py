"""What it means for the analysis to be right about a statement, and parts of which it is assumed.

`alone` is about one thread: where the analysis says that threads may be apart, the thread does
nothing that a thread which stayed behind could be out of step with. `together` is about two threads
that start a statement together. `Hypotheses` supplies arbitrary parts, of which nothing is known
but that these two hold of whatever a rule asks of them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import z3

from surak_models.convergence import analysis, semantics, syntax
from surak_models.convergence.analysis import End, Facts, Launch, Summary
from surak_models.convergence.semantics import Place, State, Thread
from surak_models.convergence.syntax import Way
from surak_proofs import convergence_values as values
from surak_proofs.convergence_values import alike, for_each, holds_each
from surak_proofs.symbolic import term
from surak_proofs.theorem import Term


@dataclass(frozen=True)
class Run:
    """One thread's passage through a statement."""

    before: State
    after: State


def _ending(summary: Summary, state: State, of: Callable[[End], Term]) -> Term:
    """What the summary says of the way in which the thread ended."""
    if isinstance(state.way, Way):
        return of(summary[state.way])
    way = term(state.way)
    return z3.Or(*(z3.And(way == int(w), of(end)) for w, end in summary.ends.items()))


def _marked(summary: Summary, state: State) -> Term:
    return _ending(summary, state, lambda end: holds_each(end.varying))


def _declared(summary: Summary, state: State) -> Term:
    """If the thread jumped, the summary says that such a jump may part threads."""
    parts = _ending(summary, state, lambda end: term(end.parts))
    return z3.Or(term(state.way == Way.NEXT), parts)


def _same(a: Any, b: Any) -> Term:
    return a.variables.each == b.variables.each


def agree(facts: Facts, a: State, b: State) -> Term:
    """What is called uniform is equal."""
    return for_each(z3.Or(holds_each(facts.varying), _same(a, b)))


def in_step(facts: Facts, a: State, b: State) -> Term:
    return z3.And(agree(facts, a, b), alike(a.trace, b.trace))


def alone(facts: Facts, summary: Summary, run: Run) -> Term:
    """The thread ends in a way that was foreseen. Where threads may be apart, it also passes no
    barrier, changes no variable that stays uniform, and makes no jump that is not said to part."""
    before, after = run.before, run.after
    untouched = z3.And(_same(before, after), z3.Not(holds_each(facts.varying)))
    unseen = z3.And(
        alike(before.trace, after.trace),
        for_each(z3.Or(_marked(summary, after), untouched)),
        _declared(summary, after),
    )
    foreseen = _ending(summary, after, lambda end: term(end.possible))
    return z3.And(foreseen, z3.Implies(term(facts.apart), unseen))


def together(summary: Summary, a: State, b: State) -> Term:
    """Their traces are equal, and so is what stays uniform. They end in the same way, unless each
    jump that they made is said to part threads."""
    return z3.And(
        alike(a.trace, b.trace),
        for_each(z3.Or(_marked(summary, a), _marked(summary, b), _same(a, b))),
        z3.Or(term(a.way == b.way), z3.And(_declared(summary, a), _declared(summary, b))),
    )


def _name_of(thread: Thread) -> str:
    return next(name for name, known in values.THREADS.items() if known is thread)


@dataclass
class AnyExpression(syntax.Expression):
    name: str
    facts: Facts | None = None
    states: dict[str, State] = field(default_factory=dict)

    def varies(self, facts: Facts, _: Launch) -> Any:
        assert self.facts is None
        self.facts = facts
        return values.any_bool(f"{self.name}.varies")

    def value(self, state: State, thread: Thread, _: Place) -> Any:
        who = _name_of(thread)
        assert who not in self.states
        self.states[who] = state
        return values.any_int(f"{self.name}.{who}")

    def known(self) -> Iterator[Term]:
        if self.facts is not None and len(self.states) == 2:
            a, b = (z3.Int(f"{self.name}.{who}") for who in self.states)
            uniform = z3.Not(z3.Bool(f"{self.name}.varies"))
            yield z3.Implies(z3.And(uniform, agree(self.facts, *self.states.values())), a == b)


@dataclass
class AnyStatement(syntax.Loop):
    """As a loop, it is one whose iteration is an arbitrary statement."""

    name: str
    facts: Facts | None = None
    runs: dict[str, Run] = field(default_factory=dict)
    places: list[Place] = field(default_factory=list)

    def analyse(self, facts: Facts, _: Launch) -> Summary:
        assert self.facts is None
        self.facts = facts
        return values.any_summary(self.name)

    def run(self, state: State, thread: Thread, place: Place) -> State:
        who = _name_of(thread)
        assert who not in self.runs
        self.runs[who] = Run(state, values.any_state(f"{self.name}.{who}"))
        self.places.append(place)
        return self.runs[who].after

    def iterate(self, _: State, count: int, state: State, thread: Thread, place: Place) -> State:
        return self.run(state, thread, semantics.inside(place, count))

    def known(self) -> Iterator[Term]:
        """Nothing is known of a part that the rule did not analyse, or whose analysis refused."""
        if self.facts is None or not self.runs:
            return
        summary = values.any_summary(self.name)
        given = [z3.Not(term(summary.refused))]
        given += [term(run.before.way == Way.NEXT) for run in self.runs.values()]
        for run in self.runs.values():
            yield z3.Implies(z3.And(*given), alone(self.facts, summary, run))
        if len(self.runs) == 2:
            a, b = self.runs.values()
            given += [in_step(self.facts, a.before, b.before), alike(*self.places)]
            yield z3.Implies(z3.And(*given), together(summary, a.after, b.after))


analysis.varies.register(AnyExpression, AnyExpression.varies)
semantics.value.register(AnyExpression, AnyExpression.value)
analysis.analyse.register(AnyStatement, AnyStatement.analyse)
semantics.run.register(AnyStatement, AnyStatement.run)
semantics.iterate.register(AnyStatement, AnyStatement.iterate)


class Hypotheses:
    """The arbitrary parts of one construct, on one path through its rule and its semantics."""

    def __init__(self) -> None:
        self._parts: list[AnyExpression | AnyStatement] = []
        self._assumed: list[Term] = []

    def expression(self) -> AnyExpression:
        self._parts.append(part := AnyExpression(f"part{len(self._parts)}"))
        return part

    def statement(self) -> AnyStatement:
        self._parts.append(part := AnyStatement(f"part{len(self._parts)}"))
        return part

    def assume(self, *formulas: Any) -> None:
        self._assumed += map(term, formulas)

    def formula(self) -> Term:
        return z3.And(*self._assumed, *(fact for p in self._parts for fact in p.known()), True)
