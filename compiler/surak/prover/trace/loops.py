"""Loops. One is followed for an arbitrary iteration, unless only unrolling it says what it does.

A loop that halves or doubles a step ends within the width of a type, and unrolled it is linear.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from surak.ir import nodes as ir
from surak.ir import walk
from surak.prover.logic.terms import FALSE, TRUE, Term, constant, symbol
from surak.prover.trace.counting import Range
from surak.prover.trace.events import Fork, State
from surak.prover.trace.summary import Summary

if TYPE_CHECKING:
    from surak.prover.trace.walker import Walker

_MOST_TRIPS = 66
_FEW_TRIPS = 12
_STEPS_FOR_UNROLLING = 12_000


def follow(walker: Walker, loop: ir.Loop | ir.For, entry: State) -> State | None:
    span = None
    if isinstance(loop, ir.For):
        span = Range(*(walker.value(end, entry) for end in (loop.start, loop.stop, loop.step)))
        if span.has(constant(0)) is FALSE:
            return entry
        trip = symbol(f"trip:{walker.tick()}", 0, span.most_trips)
        walker.note(Fork(*walker.here(entry), span.has(trip), loop))
    summary = None
    if loop not in walker.unrolls:
        summary = Summary(walker, loop, entry, span)
        walker.unrolls[loop] = summary.has_steps_without_a_form() or _takes_powers(
            walker, loop, span
        )
    if walker.unrolls[loop] and (span is None or span.most_trips <= _MOST_TRIPS):
        if (ends := _unrolled(walker, loop, entry, span)) is not None:
            return walker.join(loop, entry, ends)
        walker.unrolls[loop] = False
    return (summary or Summary(walker, loop, entry, span)).close()


def _takes_powers(walker: Walker, loop: ir.Loop | ir.For, span: Range | None) -> bool:
    """Whether a short, counted loop may be making a step such as `1 << level` from its counter."""
    if span is None or span.most_trips > _FEW_TRIPS:
        return False
    shifts = (
        e for e in walk.expressions(loop.body) if isinstance(e, ir.Op) and e.name in ("shl", "shr")
    )
    by_variable = any(not isinstance(shift.args[1], ir.Const) for shift in shifts)
    return by_variable or any(walker.unrolls.get(inner) for inner in walk.find(loop.body, ir.Loop))


def _unrolled(
    walker: Walker, loop: ir.Loop | ir.For, entry: State, span: Range | None
) -> list[State] | None:
    """The states in which threads leave. If the loop does not soon end, nothing is noted."""
    events, exits = len(walker.record.events), len(walker.record.exits)
    state: State | None = entry.given()
    for trip in range(_MOST_TRIPS + 1):
        assert state is not None
        if span is not None:
            state = _enter(walker, loop, state, span.has(constant(trip)), span.at(constant(trip)))
        before = None if state is None or span is not None else dict(state.values)
        state = walker.body(loop.body, state)
        if state is None:
            return walker.arrivals(loop.label, exits)
        if walker.steps > _STEPS_FOR_UNROLLING or state.values == before:
            break
    del walker.record.events[events:], walker.record.exits[exits:]
    return None


def _enter(
    walker: Walker, loop: ir.Loop | ir.For, state: State, goes_on: Term, counter: Term
) -> State | None:
    assert isinstance(loop, ir.For)
    if goes_on is not TRUE:
        walker.record.exits.append((loop.label, state.given(~goes_on)))
        state = state.given(goes_on)
    state.values[loop.counter] = counter
    return None if goes_on is FALSE else state
