"""The passes that rewrite a `range`: `legalise` lowers it, and `agreement` counts its trips."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import z3

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import INTEGERS, Type
from surak.passes import legalise
from surak.passes.agreement import _by_trips
from surak.position import NOWHERE
from surak_proofs import ir_terms
from surak_proofs.passes.folding import any_constant, symbolic_constants
from surak_proofs.passes.machine import Machine, State
from surak_proofs.symbolic import holds
from surak_proofs.theorem import Query, Term, theorem

_START, _STOP, _STEP, _ANY, _TRIP = z3.Ints("start stop step any trip")
_WORK = ir.Barrier(NOWHERE)  # stands for the loop's body


@dataclass
class _Watcher(Machine):
    """Notes each time that the body runs, and takes the first for any iteration at all."""

    counter: ir.Var | None = None
    visits: list[tuple[Term, Term]] = field(default_factory=list)

    def statement(self, stmt: ir.Stmt, state: State) -> State | None:
        if stmt is not _WORK:
            return super().statement(stmt, state)
        assert self.counter is not None
        self.visits.append((state.reached, state.variables[self.counter]))
        # The body may change any of the kernel's variables but the counter.
        for var in self.inputs:
            state.variables[var] = z3.Int(f"changed {len(self.visits)} {getattr(var, 'name', '')}")
        state.variables[self.counter] = _ANY
        return state


def _in_range(number: Term) -> Term:
    rising, falling = (
        z3.And(_START <= number, number < _STOP),
        z3.And(_STOP < number, number <= _START),
    )
    return z3.If(_STEP > 0, rising, falling)


def _visits(visit: tuple[Term, Term], number: Term) -> Term:
    """That the body runs, with this counter, just if the number is in the range."""
    reached, counter = visit
    return z3.And(reached == _in_range(number), z3.Implies(reached, counter == number))


def _is_pythons(type_: Type, constants: tuple[str, ...], leaves: bool) -> Any:
    counter, label = ir.Var("counter", type_), ir.Label("loop")
    names = ("start", "stop", "step")
    ends = [any_constant(n, type_) if n in constants else ir.Var(n, type_) for n in names]
    body = (_WORK, ir.Exit(label, NOWHERE))[: 1 + leaves]
    loop = ir.For(label, counter, ends[0], ends[1], ends[2], body, NOWHERE)
    lowered = legalise._counted_loop(loop)
    inputs: dict[ir.Expr, Term] = {e: z3.Int(e.name) for e in ends if isinstance(e, ir.Var)}
    watcher = _Watcher(inputs, type_, 2, counter=counter)
    watcher.run(tuple(lowered))
    loops = walk.find(lowered, ir.Loop)
    # So the counter is all that differs between one iteration and another.
    if len(loops) != 1 or not set(walk.assigned(loops)) <= {counter}:
        return False
    first, *second = watcher.visits
    if len(second) != (0 if leaves else 1):
        return False
    steps = [z3.Implies(_in_range(_ANY), _visits(visit, _ANY + _STEP)) for visit in second]
    return z3.And(_visits(first, _START), *steps)


@theorem("passes.counted_loop")
def counted_loop() -> Iterator[Query]:
    """A lowered `for` runs at `start`, and after any n at n + step, just if that is in range."""
    forms = [((), False), (("step",), False), (("stop", "step"), False), ((), True)]
    for type_, (constants, leaves) in itertools.product(INTEGERS, forms):
        case = f"{type_}, constant {constants}" + ", leaving at once" * leaves
        given = ir_terms.in_range(type_.name, _START, _STOP, _STEP), _STEP != 0
        with symbolic_constants():
            query = holds(case, partial(_is_pythons, type_, constants, leaves), *given)
        yield query


@dataclass
class _AtAnyTrip(_Watcher):
    """Notes a `for`'s range, and runs its body once, with `_TRIP` as its counter."""

    ranges: list[tuple[Term, Term, Term]] = field(default_factory=list)

    def _range(
        self, loop: ir.For, entry: State, start: Term, stop: Term, step: Term
    ) -> State | None:
        self.ranges.append((start, stop, step))
        entry.variables[loop.counter] = _TRIP
        return self.body(loop.body, entry)


def _counted(type_: Type) -> tuple[Term, Term, Term]:
    """Whether the new loop has the right shape, its number of trips, and the old counter."""
    counter, label = ir.Var("counter", type_), ir.Label("loop")
    start, stop, step = (ir.Var(name, type_) for name in ("start", "stop", "step"))
    counted = _by_trips(ir.For(label, counter, start, stop, step, (_WORK,), NOWHERE))
    watcher = _AtAnyTrip({start: _START, stop: _STOP, step: _STEP}, type_, 1, counter=counter)
    watcher.run(tuple(counted))
    (loop,), ((first, trips, by),) = walk.find(counted, ir.For), watcher.ranges
    ((_, number),) = watcher.visits
    # So that a trip reads nothing that an earlier one may have changed, and `break` still leaves.
    changing = {start, stop, step, *walk.assigned(loop.body)}
    is_sound = changing.isdisjoint(walk.expressions(loop.body)) and loop.label is label
    return z3.And(is_sound, first == 0, by == 1), trips, number


@theorem("passes.by_trips")
def by_trips() -> Iterator[Query]:
    """Counted by trips, a `for` makes trip k just if start + k * step is in range, and at that."""
    item = _START + _TRIP * _STEP
    for rises in (True, False):
        sign, distance, stride = (
            (_STEP > 0, _STOP - _START, _STEP) if rises else (_STEP < 0, _START - _STOP, -_STEP)
        )
        length = z3.If(distance > 0, (distance - 1) / stride + 1, 0)
        is_pythons = (_TRIP < length) == _in_range(item)
        yield Query(f"the length, if {sign}", z3.And(sign, _TRIP >= 0), is_pythons)
        for type_ in (each for each in INTEGERS if rises or each.is_signed):
            has_shape, trips, number = _counted(type_)
            given = z3.And(ir_terms.in_range(type_.name, _START, _STOP, _STEP), sign)
            yield Query(f"{type_}, {sign}: trips", given, z3.And(has_shape, trips == length))
            is_made = z3.And(_TRIP >= 0, _in_range(item))  # as a premise, Z3 finds no model of it
            yield Query(f"{type_}, {sign}: counter", given, z3.Implies(is_made, number == item))
