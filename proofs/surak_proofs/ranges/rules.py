"""The rules for one operation: `analysis/intervals.py` and `analysis/ranges.py`."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import z3

from surak.analysis import intervals, ranges
from surak.analysis.intervals import Interval
from surak.analysis.linear import Claim, Facts, Linear
from surak.analysis.ranges import Point, Ranges
from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.ops import OPS
from surak.ir.types import BOOL, I32, I64, U8, Type
from surak.position import NOWHERE
from surak_models import operations
from surak_proofs import ir_terms
from surak_proofs.ranges.launches import launch, products_are_ordered
from surak_proofs.ranges.laws import Application, corners_bound, law, powers_rise
from surak_proofs.ranges.worlds import (
    always,
    any_interval,
    any_unknown,
    are_true,
    born,
    describes,
    every,
    form,
    implies,
    inside,
    may_hold,
    new_ranges,
    value,
)
from surak_proofs.symbolic import Int, bit_length, largest, power_of_two, term
from surak_proofs.theorem import Query, Term, theorem

_X, _Y, _R = map(any_unknown, range(3))
_TYPE: Any = SimpleNamespace(min=Int("type.min"), max=Int("type.max"), bits=Int("type.bits"))
"""Any integer type."""

_ON_INTEGERS = [s for s in OPS.values() if I32 in s.types and s.name != "select"]
_GIVE_INTEGERS = [s.name for s in _ON_INTEGERS if s.shape != "test"]


def _applies(name: str, x: Any, y: Any, limit: Term = 1) -> Term:
    """That the unknown `_R` is the operation's result."""
    application = Application(term(x), term(y), term(value(_R)), limit, Interval.of(_TYPE))
    return every(law(name, application), _TYPE.bits <= 64)


def _operand_forms() -> dict[str, list[Linear]]:
    """A linear form is opaque to these rules, unless it is a constant."""
    x, y = form(Int("a"), (_X, 1)), form(Int("b"), (_Y, -3))
    return {"forms": [x, y], "x, constant": [x, form(Int("b"))], "constant, y": [form(Int("a")), y]}


@theorem("ranges.intervals")
def intervals_hold_results() -> Iterator[Query]:
    """Each rule's interval holds the operation's result, for any operands in any intervals."""
    a, b, x, y = any_interval("a"), any_interval("b"), Int("x"), Int("y")
    top = term(largest(a.high, b.high))
    limit = power_of_two(bit_length(top))
    known = every(powers_rise(*map(term, (*b, y))), top < limit)
    given = inside(x, a), inside(y, b), bit_length(top) >= 0

    def holds_result(name: str) -> Term:
        return inside(value(_R), intervals.result(name, [a, b][: OPS[name].arity], _TYPE))

    for name in [*reversed(intervals._RULES), "mulhi"]:  # which stands for those with no rule
        query = always(name, partial(holds_result, name), *given)
        meaning = every(known, _applies(name, x, y, limit), corners_bound(name, a, x, b, y))
        yield replace(query, premises=every(query.premises, meaning))


@theorem("ranges.exact")
def exact_forms() -> Iterator[Query]:
    """Where an operation is given a linear form and that fits the type, it is the result."""

    def is_result(name: str, args: list[Linear]) -> Any:
        exact = ranges._exact(name, args[: OPS[name].arity], _TYPE)
        if exact is None:
            return True
        fits = inside(value(exact), Interval.of(_TYPE))
        return implies(every(fits, _applies(name, *map(value, args))), value(exact) == value(_R))

    for case, args in _operand_forms().items():
        parts = [always(case, partial(is_result, name, args)).goal for name in _GIVE_INTEGERS]
        yield Query(case, every(), every(*parts))


@theorem("ranges.relations")
def relations() -> Iterator[Query]:
    """What is claimed between the result of a nonlinear operation and its operands is true."""
    args, bounds = _operand_forms()["forms"], [any_interval("x"), any_interval("y")]
    x, y = map(value, args)

    def is_true(name: str) -> Any:
        claim = ranges._relation(name, form(0, (_R, 1)), args, bounds)
        return claim is None or implies(_applies(name, x, y), may_hold(claim))

    given = every(inside(x, bounds[0]), inside(y, bounds[1]), powers_rise(term(y)))
    parts = [always(name, partial(is_true, name), given).goal for name in _GIVE_INTEGERS]
    yield Query("every operation", given, every(*parts))


@theorem("ranges.comparisons")
def comparisons() -> Iterator[Query]:
    """The claim made of a test on integers holds just when the test does."""

    def agrees(name: str, type_: Type, args: list[Linear]) -> Any:
        args = args[: OPS[name].arity]
        claim, operands = ranges._comparison(name, args, type_), [term(value(a)) for a in args]
        if claim is None:
            return True
        if name == "cast":
            return describes(claim, operations.cast(type_.name, "bool", *operands))
        in_range = ir_terms.in_range(type_.name, *operands)
        return implies(in_range, describes(claim, operations.apply(name, type_.name, *operands)))

    for test in (s for s in _ON_INTEGERS if s.shape == "test" or s.name == "cast"):
        shapes = list(_operand_forms().values())[: 3 if test.name == "mul_overflows" else 1]
        cases = itertools.product((t for t in test.types if t.is_integer), shapes)
        parts = [always(test.name, partial(agrees, test.name, *case)).goal for case in cases]
        yield Query(test.name, every(), every(*parts))


@theorem("ranges.connectives")
def connectives() -> Iterator[Query]:
    """From claims that describe bool operands comes one that describes the result."""
    truths = [z3.Bool(f"operand{k}") for k in range(3)]
    expressed: list[Claim] = [form(0, (unknown, 1)) for unknown in (_X, _Y, _R)]
    for signature in (s for s in OPS.values() if BOOL in s.types and s.shape != "convert"):
        operands, cases = truths[: signature.arity], []
        result = operations.apply(signature.name, "bool", *operands)
        for parts in itertools.product(*((claim, None) for claim in expressed[: len(operands)])):
            claim = ranges._connective(signature.name, list(parts))
            given = every(*map(describes, parts, operands))
            cases.append(implies(given, describes(claim, result)))
        yield Query(signature.name, every(), every(*cases))


@theorem("ranges.ids")
def ids() -> Iterator[Query]:
    """What the analysis starts by knowing of the ids is true of every thread of every launch."""
    index, grid, size = z3.Ints("index grid size")
    ordered = products_are_ordered(size, grid, index * size, grid * size)
    yield Query("products", every(0 <= index, index < grid, 0 < size), ordered)
    for index_type, block in ((I32, (32, 4, 1)), (I64, (1, 1, 7)), (I32, None), (I64, None)):
        analysis = Ranges(ir.Kernel("any", (), (), (), index_type, NOWHERE), block)
        given, real = launch(index_type, block)
        named = [(analysis.number(id_, analysis.start), number) for id_, number in real.items()]
        # An unknown stands for the first id that it was given to.
        meant = {
            known: term(value(known)) == number for known, number in named[::-1] if known.terms
        }
        true = every(
            *(term(value(known)) == number for known, number in named),
            *(born(unknown) for known, _ in named for unknown, _ in known.terms),
            are_true(analysis.start.facts),
        )
        yield Query(f"{index_type}, block {block}", every(given, *meant.values()), true)


@theorem("ranges.values")
def values() -> Iterator[Query]:
    """An expression's form is its value, wrapped or not, and the facts that it adds are true."""
    x, y, flag = ir.Var("x", I32), ir.Var("y", I32), ir.Var("flag", BOOL)
    env: dict[ir.Expr, Term] = {x: term(value(_X)), y: term(value(_Y)), flag: z3.Bool("flag")}

    def is_its_value(expr: ir.Expr) -> Term:
        point = Point({x: form(0, (_X, 1)), y: form(0, (_Y, 1))}, {}, Facts())
        found = new_ranges().number(expr, point)
        real = ir_terms.value(expr, env, unbounded=True).term
        made = [unknown for unknown, _ in found.terms if unknown.number >= 0]
        true = every(term(value(found)) == real, born(*made), are_true(point.facts))
        return implies(every(*(term(value(unknown)) == real for unknown in made)), true)

    given = born(_X, _Y), ir_terms.in_range("i32", env[x], env[y])
    for case, expr in {
        "a sum": build.op("add", x, y),
        "a narrowing cast": build.cast(x, U8),
        "a rule and a relation": build.op("mod", x, y),
        "select": build.op("select", flag, x, y),
        "a cast of a bool": build.cast(flag, I32),
    }.items():
        yield always(case, partial(is_its_value, expr), *given)
