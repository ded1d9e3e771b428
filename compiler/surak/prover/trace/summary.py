"""A loop, followed for one arbitrary iteration.

The body is walked once, with a symbol for each carried variable. Each symbol then gives way to the
variable's value in iteration k: a closed form, or an unknown function of k and of just those of the
thread's coordinates that can bear on it. So threads that must agree on a value are seen to.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from surak.ir import nodes as ir
from surak.ir import walk
from surak.prover.launches import bounds
from surak.prover.logic.rewriting import Rewrite, substitution, subterms
from surak.prover.logic.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    any_of,
    apply,
    equal,
    implies,
    number,
    symbol,
    zero,
)
from surak.prover.trace import carried, since
from surak.prover.trace.arithmetic import typed
from surak.prover.trace.carried import Carried
from surak.prover.trace.counting import Range
from surak.prover.trace.events import (
    Cycle,
    Fact,
    Goal,
    Guess,
    Since,
    State,
    Touch,
    changed_since,
)

if TYPE_CHECKING:
    from surak.prover.trace.walker import Walker

_MOST_ITERATIONS = 1 << 62
_DEEPEST_GUESS = 4  # in a deeper nest of loops, guessing would cost more than it gains


class Summary:
    """Making one walks the body, and notes nothing. `close` notes it all."""

    def __init__(
        self, walker: Walker, loop: ir.Loop | ir.For, entry: State, span: Range | None
    ) -> None:
        self._walker, self._loop, self._entry, self._span = walker, loop, entry, span
        self._time = walker.tick()
        self._most = span.most_trips if span else _MOST_ITERATIONS
        self._k = self._own(f"k:{self._time}", 0, max(self._most - 1, 1))
        self._last = symbol(f"last:{self._time}", 0, self._most)  # the iteration that it ends in
        self._cycle = Cycle(self._k)
        self._runs_out = span is not None and not walk.escapes(loop.body)
        changed = (var for var in walker.assigned(loop) if var is not walk.target(loop))
        self._carried = [self._carry(var) for var in changed if var in entry.values]
        self._moving = frozenset([self._k.data, *(one.head.data for one in self._carried)])
        self._walk()
        carried.find_forms(self._carried, self._moving)

    def _own(self, name: str, low: int, high: int) -> Term:
        self._walker.own[name] = symbol(name, low, high)
        return self._walker.own[name]

    def _carry(self, var: ir.Var) -> Carried:
        head = self._own(f"head:{self._walker.tick()}", *bounds(var.type))
        return Carried(var, number(self._entry.values[var]), head, head)

    def _walk(self) -> None:
        walker, span, outer = self._walker, self._span, self._walker.record
        goes_on = TRUE if span is None else span.has(self._k)
        state = self._entry.given(goes_on, TRUE if self._runs_out else self._k <= self._last)
        self._inside = state.path
        state.values.update({one.var: typed(one.head, one.var.type) for one in self._carried})
        if isinstance(self._loop, ir.For) and span is not None:
            state.values[self._loop.counter] = span.at(self._k)
        self._syncs = any(walk.find([self._loop], kind) for kind in (ir.Barrier, ir.Subgroup))
        if self._syncs:
            unresolved: Since = {(self._cycle, ()): TRUE}
            state.since = (unresolved,) * len(state.since)
        walker.record, walker.nest = type(outer)(), (*walker.nest, self._cycle)
        self._back = walker.body(self._loop.body, state)
        self._record, self._nest, self._end_time = walker.record, walker.nest, walker.tick()
        walker.record, walker.nest = outer, walker.nest[:-1]
        self._again = FALSE if self._back is None else goes_on & self._rest(self._back)
        if self._back is not None:
            for one in self._carried:
                one.step = number(self._back.values[one.var])

    def _rest(self, state: State) -> Term:
        """The condition on which an iteration that has begun gets to this state."""
        return all_of(state.path[len(self._inside) :])

    def has_steps_without_a_form(self) -> bool:
        """Whether something that steers the thread is computed from itself, and from no data."""
        return any(
            one.head.data in one.step.names
            and all(term.kind != "apply" for term in subterms([one.step]))
            for one in self._formless()
        )

    def _formless(self) -> list[Carried]:
        steers = (one for one in self._carried if one.var in self._walker.steering)
        return [one for one in steers if one.form is None and one.var.type.is_integer]

    def close(self) -> State | None:
        """The state after the loop."""
        walker = self._walker
        depth = max((len(event.nest) for event in self._record.events), default=0)
        formless = self._formless() if depth <= _DEEPEST_GUESS else []
        self._functions = {one.head.data: f"value:{walker.tick()}" for one in self._carried}
        for one in self._carried:
            inputs = self._inputs(one.head)
            one.form = one.form or partial(self._unknown_value, one, inputs)
        self._ended = self._last_iteration()
        self._earlier = apply(f"earlier:{self._time}", walker.everything(), 0, self._most)
        invariants = list(self._invariants(formless))
        now, heads = self._iteration(self._k), self._heads(self._k)
        walker.spend(len(self._record.events) * len(self._nest))
        for event in self._record.events:
            event.rewrite(now)
            if isinstance(event, Touch):
                event.since = self._resolved(event.since, heads)
            walker.note(event)
        self._note_facts(formless, invariants)
        return self._leave()

    def _inputs(self, *terms: Term) -> list[Term]:
        """What, besides the iteration, these terms depend on, through any number of iterations."""
        names, pending = set[str](), [name for term in terms for name in term.names]
        sources = {one.head.data: one.entry.names | one.step.names for one in self._carried}
        while pending:
            if (name := pending.pop()) not in names:
                names.add(name)
                pending += sources.get(name, ())
        return self._walker.inputs(names - self._moving)

    def _unknown_value(self, one: Carried, inputs: list[Term], iteration: Term) -> Term:
        name = self._functions[one.head.data]
        return apply(name, (*inputs, iteration), one.head.low, one.head.high)

    def _last_iteration(self) -> Term:
        if self._runs_out and self._span and (trips := self._span.trips) is not None:
            return trips
        conditions = [self._rest(state) for _, state in self._record.exits]
        inputs = self._inputs(*self._inside[-2:-1], *conditions)
        return apply(f"trips:{self._time}", inputs, 0, self._most)

    def _iteration(self, k: Term) -> Rewrite:
        values = {one.head.data: one.form(k) for one in self._carried if one.form}
        return substitution(values | {self._k.data: k, self._last.data: self._ended})

    def _heads(self, k: Term) -> list[Since]:
        """The last barriers as an iteration starts."""
        if not self._syncs or self._back is None:
            return list(self._entry.since)
        earlier = apply(self._earlier.data, (*self._earlier.args, k), 0, self._most)
        return [
            since.at_head(self._cycle, entry, back, k, self._iteration, earlier)
            for entry, back in zip(self._entry.since, self._back.since, strict=True)
        ]

    def _resolved(self, levels: tuple[Since, ...], heads: list[Since]) -> tuple[Since, ...]:
        pairs = zip(levels, heads, strict=True)
        return tuple(since.resolved(level, self._cycle, head) for level, head in pairs)

    # What is known.

    def _invariants(self, formless: list[Carried]) -> Iterator[tuple[Carried, carried.Invariant]]:
        for one in self._carried:
            if one.invariant and one.var in self._walker.steering:
                yield one, one.invariant
        if not formless:
            return
        goals = [event.holds for event in self._record.events if isinstance(event, Goal)]
        ends = [self._span.stop, self._span.start] if self._span else []
        limits = [*ends, *(one.entry for one in formless), *carried.limits(goals, self._moving)]
        for one in formless:
            yield from ((one, guess) for guess in carried.guesses(one, list(dict.fromkeys(limits))))

    def _note_facts(
        self, formless: list[Carried], invariants: list[tuple[Carried, carried.Invariant]]
    ) -> None:
        now = self._iteration(self._k)
        for one, invariant in invariants if self._back else ():
            assert one.form is not None and self._back is not None
            kept = invariant(now(one.step), self._k + 1)
            guess = Guess(now(all_of(self._back.path)), self._nest, self._end_time, kept)
            guess.counter = one.var if invariant is one.invariant else None
            self._walker.note(guess)
            self._know(one.form, partial(_holds_of, invariant, one.form), guess)
        for one in formless:
            assert one.form is not None
            self._know(one.form, partial(self._comes_from, one), None)
        if not self._runs_out or self._ended.kind == "apply":
            self._know(lambda k: k, self._went_round, None)

    def _went_round(self, k: Term) -> Term:
        return implies(k > 0, self._iteration(k - 1)(self._again))

    def _comes_from(self, one: Carried, k: Term) -> Term:
        assert one.form is not None
        stepped = equal(one.form(k), self._iteration(k - 1)(one.step))
        return implies(zero(k), equal(one.form(k), one.entry)) & implies(k > 0, stepped)

    def _know(self, subject: carried.Form, holds: carried.Form, guess: Guess | None) -> None:
        """Note what holds as each iteration starts: the arbitrary one, and the last."""
        inside = self._iteration(self._k)(all_of(self._inside)), self._nest, self._time
        for k, where in ((self._k, inside), (self._ended, self._walker.here(self._entry))):
            value = subject(k)
            about = frozenset([value.data]) if value.kind == "apply" else value.names
            fact = Fact(*where, holds(k), about, guess, is_detail=guess is None)
            self._walker.note(fact)
            if k is self._ended:
                self._cycle.endings.append(fact)

    # Leaving.

    def _leave(self) -> State | None:
        walker, entry, span, last = self._walker, self._entry, self._span, self._ended
        then, heads = self._iteration(last), self._heads(last)
        goes_on = TRUE if span is None else span.has(last)
        exits = []
        for label, state in self._record.exits:
            changed = (var for var in walker.assigned(self._loop) if var in state.values)
            values = entry.values | {var: then(state.values[var]) for var in changed}
            levels = tuple(changed_since(level, then) for level in state.since)
            path = (*entry.path, goes_on & then(self._rest(state)))
            exits.append((label, State(values, path, self._resolved(levels, heads))))
        if span is not None:
            ends = {one.var: typed(then(one.head), one.var.type) for one in self._carried}
            values = entry.values | ends
            exits.append((self._loop.label, State(values, (*entry.path, ~goes_on), tuple(heads))))
        if last.kind == "apply":
            left = any_of(state.path[-1] for _, state in exits)
            self._cycle.endings.append(Fact(*walker.here(entry), left, frozenset([last.data])))
            walker.note(self._cycle.endings[-1])
        first = len(walker.record.exits)
        walker.record.exits += exits
        return walker.join(self._loop, entry, walker.arrivals(self._loop.label, first))


def _holds_of(invariant: carried.Invariant, form: carried.Form, k: Term) -> Term:
    return invariant(form(k), k)
