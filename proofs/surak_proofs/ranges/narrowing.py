"""The steps that `passes/narrow.py` takes with ranges: cheaper operations, joins and loops."""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import z3

from surak.analysis.intervals import Interval
from surak.analysis.linear import Facts, Linear, Unknown
from surak.analysis.ranges import Point
from surak.ir import nodes as ir
from surak.ir.ops import OPS
from surak.ir.types import I32, INTEGERS, Type
from surak.passes.narrow import _Narrower
from surak.position import NOWHERE
from surak_proofs import ir_terms
from surak_proofs.ranges.worlds import (
    always,
    any_interval,
    any_unknown,
    are_true,
    born,
    every,
    form,
    implies,
    inside,
    new_ranges,
    value,
)
from surak_proofs.symbolic import term
from surak_proofs.theorem import Query, Term, theorem

_VAR = ir.Var("x", I32)
_CHANGE = ir.Assign(_VAR, ir.Const(0, I32), NOWHERE)  # only its target is read
_LABEL = ir.Label("loop")


def _point(unknown: Unknown) -> Point:
    return Point({_VAR: form(0, (unknown, 1))}, {}, Facts())


def _are_values(*unknowns: Unknown) -> Term:
    """Each is an i32 within the bounds that it was made with."""
    return every(born(*unknowns), *(inside(value(u), Interval.of(I32)) for u in unknowns))


def _admits(known: Linear, number: Any) -> Term:
    """That a form with no facts on it may stand for the number."""
    return inside(number, Facts().interval(known))


@theorem("narrow.cheaper")
def cheaper() -> Iterator[Query]:
    """Within the ranges that it tests, a cheaper operation is defined and gives the same."""
    bounds, numbers = {name: any_interval(name) for name in "xyz"}, z3.Ints("x y z")
    known: Any = SimpleNamespace(interval=lambda var, _: bounds[var.name])

    rewritten = set[str]()

    def is_same(name: str, source: Type, target: Type) -> Any:
        args = tuple(ir.Var(letter, source) for letter in "xyz"[: OPS[name].arity])
        expr = ir.Op(name, args, target)
        chosen = _Narrower(known)._cheaper(expr, Point({}, {}, Facts()))
        if chosen == name:
            return True
        rewritten.add(name)
        env: dict[ir.Expr, Term] = dict(zip(args, numbers, strict=False))
        old, new = (ir_terms.value(ir.Op(n, args, target), env, True) for n in (name, chosen))
        same = every(source in OPS[chosen].types, new.defined, new.term == old.term)
        return implies(ir_terms.in_range(source.name, *numbers), same)

    given = every(*map(inside, numbers, bounds.values()))
    for signature in (s for s in OPS.values() if s.shape in ("same", "convert")):
        name, sources = signature.name, [t for t in INTEGERS if t in signature.types]
        pairs = [(s, t) for s in sources for t in (INTEGERS if name == "cast" else [s])]
        parts = [always(name, partial(is_same, name, *pair)).goal for pair in pairs]
        if name in rewritten:
            yield Query(name, given, every(*parts))


@theorem("narrow.counter")
def counter() -> Iterator[Query]:
    """What is assumed of a `for` loop's counter holds of every number in its range."""
    unknowns = [any_unknown(k) for k in range(3)]
    ends = [ir.Var(name, I32) for name in ("start", "stop", "step")]
    loop = ir.For(_LABEL, _VAR, ends[0], ends[1], ends[2], (), NOWHERE)
    (start, stop, step), number = (term(value(u)) for u in unknowns), z3.Int("number")

    def is_true() -> Term:
        entry = Point(
            {v: form(0, (u, 1)) for v, u in zip(ends, unknowns, strict=True)}, {}, Facts()
        )
        # The body may have changed the variables that the range was made from.
        head = Point({var: form(0, (any_unknown(3), 1)) for var in ends}, {}, Facts())
        _Narrower(new_ranges())._bound_counter(loop, entry, head)
        known = head.numbers[_VAR]
        true = every(_admits(known, number), are_true(head.facts))
        return implies(term(value(known)) == number, true)

    rising = every(step > 0, start <= number, number < stop)
    falling = every(step < 0, start >= number, number > stop)
    yield always("any range", is_true, _are_values(*unknowns), z3.Or(rising, falling))


@theorem("narrow.join")
def join() -> Iterator[Query]:
    """Where paths meet, a variable that changed may have the value that it had on any of them."""
    before, *arrivals = (any_unknown(k) for k in range(3))
    branch = ir.If(ir.Var("any", I32), (_CHANGE,), (), NOWHERE)

    def admits_each(reached: list[Unknown]) -> Any:
        ends = [None, *map(_point, reached)]
        after = _Narrower(new_ranges())._join(branch, _point(before), ends)
        return after is not None and every(
            *(_admits(after.numbers[_VAR], value(u)) for u in reached)
        )

    for count in (2, 1):
        goal = partial(admits_each, arrivals[:count])
        yield always(f"{count} paths", goal, _are_values(before, *arrivals))


class _AnyBody(_Narrower):
    """Stands for any loop body: each walk over it ends with the variable in any interval."""

    def __init__(self) -> None:
        super().__init__(new_ranges())
        self.walks: list[tuple[Linear, Unknown]] = []

    def body(self, body: ir.Body, point: Point) -> tuple[ir.Body, Point | None]:
        end = any_unknown(1 + len(self.walks))
        self.walks.append((point.numbers[_VAR], end))
        return body, _point(end)


@theorem("narrow.invariant")
def invariant() -> Iterator[Query]:
    """The bounds that a loop's body is last walked with hold on entry, and after that walk."""
    entry, *ends = (any_unknown(k) for k in range(4))  # each bound is given up once at most

    def is_inductive() -> Term:
        narrower = _AnyBody()
        narrower._loop(ir.Loop(_LABEL, (_CHANGE,), NOWHERE), _point(entry))
        head, end = narrower.walks[-1]
        return every(_admits(head, value(entry)), _admits(head, value(end)))

    yield always("one variable", is_inductive, _are_values(entry, *ends))
