"""`legalise`'s lowering of `range`, by induction from one iteration to the next."""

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
from surak.position import NOWHERE
from surak_proofs import ir_terms
from surak_proofs.passes.folding import any_constant, symbolic_constants
from surak_proofs.passes.machine import Machine, State
from surak_proofs.symbolic import holds
from surak_proofs.theorem import Query, Term, theorem

_START, _STOP, _STEP, _ANY = z3.Ints("start stop step any")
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
