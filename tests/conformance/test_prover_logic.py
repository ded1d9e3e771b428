"""The prover's terms, encodings and shortcuts, against Python at every point of a small box."""

import itertools
import operator
from functools import cache

import pytest
import z3

import breadth
from surak.ir.types import I8, U8
from surak.prover.logic import integers, lemmas, smt, terms
from surak.prover.logic.evident import Evident
from surak.prover.logic.rewriting import evaluate, substitution, subterms
from surak.prover.logic.solver import Solver
from surak.prover.logic.tightening import with_fewer_products
from surak.prover.trace import arithmetic
from surak.prover.trace.counting import Range
from surak_models import operations
from surak_proofs.prover.drawing import EVERY, EXACT, LINEAR, Box, Drawn, hidden, wrapping


def check(box, drawn):
    """The term has Python's value at each point, and each of its parts keeps to its bounds."""
    parts = subterms([drawn.term])
    for point, wanted in zip(box.points, drawn.values, strict=True):
        known = {}
        assert value_at(drawn.term, point, known) == wanted, (drawn.text, point)
        for part in parts:
            assert part.low <= value_at(part, point, known) <= part.high, (drawn.text, point)


def value_at(term, point, known):
    def leaf(part):
        return hidden(evaluate(part.args[0], leaf, known)) if part.args else point[part.data]

    return evaluate(term, leaf, known)


def seeds(batch, count):
    return range(batch * count, (batch + 1) * count)


BATCHES = pytest.mark.parametrize("batch", breadth.part(range(3), 0))


@BATCHES
def test_terms_mean_what_python_does(batch):
    for seed in seeds(batch, 120):
        box = Box(seed, EVERY)
        for sort in "nnt":
            check(box, box.draw(sort, 3))


@BATCHES
def test_substitution_keeps_meaning_within_bounds(batch):
    for seed in seeds(batch, 100):
        box, inner = Box(seed, EVERY), Box(seed + 10_000, EVERY)
        drawn, values, columns = box.draw("nt"[seed % 2], 3), {}, []
        for symbol in box.symbols:
            low, count = symbol.term.low, symbol.term.high - symbol.term.low + 1
            value = inner.draw("n", seed % 3)
            values[symbol.text] = integers.mod(value.term, count) + low
            columns.append([n % count + low for n in value.values])
        table = dict(zip((tuple(at.values()) for at in box.points), drawn.values, strict=True))
        wanted = [table[at] for at in zip(*columns, strict=True)]
        check(inner, Drawn(substitution(values)(drawn.term), wanted, f"{drawn.text} at {values}"))


@BATCHES
def test_operations_on_constants_and_choices_are_the_models(batch):
    """The theorem on operations takes symbols. These operands take the other ways through."""
    names = "add", "sub", "mul", "floordiv", "mod", "shl", "shr", "and", "or", "xor", "min", "max"
    for seed in seeds(batch, 100):
        box, type_, name = Box(seed, LINEAR), (I8, U8)[seed // 12 % 2], names[seed % 12]
        _, build, compute = wrapping(type_.min, 256)
        a, b = box.draw("n", 2), box.draw("n", 1)
        args = [build(a.term * 9), build(b.term)]
        wanted = [
            operations.apply(name, type_.name, compute(x * 9), compute(y))
            for x, y in zip(a.values, b.values, strict=True)
        ]
        term = arithmetic.operation(name, args, type_, type_, Evident(()).shows)
        if not any(part.kind == "apply" for part in subterms([term])):
            check(box, Drawn(term, wanted, f"{name}({a.text} * 9, {b.text}) in {type_}"))


def test_an_equation_is_split_by_digits_only_where_none_can_carry():
    for base, low, count, offset in itertools.product(
        (3, 4), (-4, -1, 0), range(2, 9), range(-2, 3)
    ):
        q, r = terms.symbol("q", -2, 2), terms.symbol("r", low, low + count - 1)
        wanted = sum(low <= -offset - base * n < low + count for n in range(-2, 3))
        assert count_of_solutions(terms.zero(q * base + r + offset), [q, r]) == wanted


def test_divisions_and_masks_by_constants_are_pythons_in_pairs():
    """Random terms seldom stack two of these, which is where the rewriting rules apply."""
    x, divisors = terms.symbol("x", -40, 40), (-3, 2, 3, 4, 6)
    steps = [(integers.floordiv, operator.floordiv, n) for n in divisors]
    steps += [(integers.mod, operator.mod, n) for n in divisors]
    steps += [(integers.masked, operator.and_, mask) for mask in (-11, 5, 6, 0b101101)]
    for (inner, first, m), (outer, second, n) in itertools.product(steps, repeat=2):
        term = outer(inner(x, m) + 1, n)
        for at in range(-40, 41, 3):
            assert value_at(term, {"x": at}, {}) == second(first(at, m) + 1, n), (m, n, at)


def test_range_is_pythons():
    ends, trips = range(-2, 4), range(7)
    for start, stop, step in itertools.product(ends, ends, (-3, -2, -1, 1, 2, 3)):
        span, items = Range(*map(terms.constant, (start, stop, step))), range(start, stop, step)
        made = [trip for trip in map(terms.constant, trips) if span.has(trip) is terms.TRUE]
        assert [span.at(trip).low for trip in made] == list(items)
        assert span.trips.low == len(items) <= span.most_trips


@BATCHES
def test_lemmas_are_true_at_every_point(batch):
    found = 0
    for seed in seeds(batch, 12):
        box = Box(seed, EXACT)
        x, y, z = (box.draw("n", 1).term for _ in "xyz")
        about = lemmas.Lemmas(box.draw("t", 2).term & terms.equal(x * y, z * y + x))
        about.add_broken(lambda term: -1, 4)  # a model in which -1 * -1 is -1 breaks them all
        check(box, Drawn(terms.all_of(about.known), [True] * len(box.points), f"seed {seed}"))
        found += len(about.known)
    assert found > 15


@BATCHES
def test_what_is_evident_is_true(batch):
    shown = 0
    for seed in seeds(batch, 100):
        box = Box(seed, {name: LINEAR[name] for name in ("+", "-", "* k", "min")})
        x, y, z = (box.draw("n", 1) for _ in "xyz")
        premises = [box.split(x, y), box.split(y, z), box.draw("t", 0)]
        evident = Evident(premise.term for premise in premises)
        met = list(map(all, zip(*(premise.values for premise in premises), strict=True)))
        for goal in (box.split(x, z), box.split(x, y), box.split(z, y), box.draw("t", 2)):
            if any(met) and not goal.term.is_constant and evident.shows(goal.term):
                shown += 1
                assert all(itertools.compress(goal.values, met)), (seed, goal.text)
    assert shown > 15


def questions(box):
    """Formulas that bounds do not settle, each with the points at which it holds."""
    while (drawn := box.draw("n", 3)).term.is_constant:
        pass
    absent = [n for n in range(min(drawn.values), max(drawn.values)) if n not in drawn.values]
    for value in (box.rng.choice(drawn.values), *absent[:1]):
        yield terms.equal(drawn.term, value), [n == value for n in drawn.values]
    at = box.rng.randrange(len(box.points))
    there = terms.all_of(terms.equal(symbol.term, symbol.values[at]) for symbol in box.symbols)
    yield there & ~terms.equal(drawn.term, drawn.values[at]), [False] * len(box.points)
    yield box.draw("t", 2)[:2]


@cache
def context():
    return z3.Context()


def can_hold(script):
    solver = z3.SimpleSolver(context())
    solver.from_string(script.text)
    answer = solver.check()
    assert answer != z3.unknown
    return answer == z3.sat


@BATCHES
def test_the_linear_encoding_is_exact_for_linear_terms(batch):
    for seed in seeds(batch, 20):
        for formula, truths in questions(Box(seed, LINEAR)):
            assert can_hold(smt.Linear([formula])) == any(truths), (seed, formula)


def test_wrapping_is_encoded_for_any_number_of_turns():
    for below, above in itertools.product(range(3), repeat=2):
        x = terms.symbol("x", -4 - 8 * below, 3 + 8 * above)
        for end, wanted in ((x.low, -4), (x.high, 3)):
            at_end, is_right = terms.equal(x, end), terms.equal(integers.wrap(x, -4, 8), wanted)
            assert can_hold(smt.Linear([at_end, is_right]))
            assert not can_hold(smt.Linear([at_end, ~is_right]))


@BATCHES
def test_the_vector_encoding_is_exact(batch):
    for seed in seeds(batch, 20):
        for formula, truths in questions(Box(seed, EXACT)):
            assert can_hold(smt.Vectors([formula])) == any(truths), (seed, formula)


@pytest.mark.parametrize("encoding", [smt.Linear, smt.Vectors])
def test_an_unknown_function_is_any_function_within_its_bounds(encoding):
    x, y = terms.symbol("x", -4, 3), terms.symbol("y", 0, 40)
    fx, fy, gx = (terms.apply(name, [at], -2, 4) for name, at in (("f", x), ("f", y), ("g", x)))
    assert not can_hold(encoding([terms.equal(x, y) & (fx < fy)]))
    assert can_hold(encoding([terms.equal(x + 32, y) & (fx < fy)]))
    assert can_hold(encoding([fx + 5 < gx]))
    assert not can_hold(encoding([(fx + 5 < gx) & (gx + 1 < fy + fy - 3)]))


UNKNOWNS = {
    "tables": terms.symbol,
    "vectors": lambda name, low, high: terms.apply(name, (), low, high),
    "tightening": lambda name, low, high: terms.symbol(name, -(2**31), 2**31 - 1),
    "lemmas": lambda name, low, high: terms.apply(name, (), -(2**31), 2**31 - 1),
}
"""How a box's unknowns are made, by the part of the solver that they lead to."""


@pytest.mark.parametrize("route", UNKNOWNS)
def test_the_solver_agrees_with_trying_every_point(route):
    table = {name: row for name, row in EXACT.items() if route != "lemmas" or name not in "&|^"}
    solver, decided = Solver(10**9), {True: 0, False: 0}
    for seed in range(14):
        box = Box(seed, table, UNKNOWNS[route])
        ends = [terms.between(min(s.values), s.term, max(s.values)) for s in box.symbols]
        for question, truths in questions(box):
            answer = solver.ask(formula := terms.all_of([question, *ends]))
            if answer.status == "impossible":
                assert not any(truths), (seed, formula)
            elif answer.status == "possible" and answer.model[formula]:
                point = {symbol.text: answer.model[symbol.term] for symbol in box.symbols}
                assert truths[box.points.index(point)], (seed, formula)
            else:
                assert route == "lemmas", (seed, formula)  # the one that is not complete
                continue
            decided[any(truths)] += 1
    assert min(decided.values()) > 10


def test_lemmas_rule_out_no_real_product():
    """Each of these is where the lemma on signs is tight."""
    x, y = (UNKNOWNS["lemmas"](name, 0, 0) for name in "xy")
    for a, b in itertools.product((-5, -1, 1, 5), (-1, 1)):
        near = terms.equal(x, a) & terms.between(b - 1, y, b + 1)
        assert not Solver(10**9).rules_out(near & terms.equal(x * y, a * b)), (a, b)


def count_of_solutions(formula, symbols):
    spans = (range(symbol.low, symbol.high + 1) for symbol in symbols)
    points = (dict(zip(symbols, at, strict=True)) for at in itertools.product(*spans))
    return sum(evaluate(formula, point.__getitem__) for point in points)


@pytest.mark.parametrize("base", [3, 4, 5])
def test_solving_for_a_sum_of_digits_keeps_every_solution(base):
    t, b, n = terms.symbol("t", 0, 2), terms.symbol("b", -1, 2), terms.symbol("n", -2, 3)
    for limit in (-5, 0, 6):
        formula = ((b * base + t) * n >= limit) & (t + n > b)
        other, (change,) = with_fewer_products(formula)
        symbols = [term for term in subterms([change(t), n]) if term.kind == "symbol"]
        assert count_of_solutions(other, symbols) == count_of_solutions(formula, [t, b, n]) > 0


def test_a_solver_that_runs_out_of_budget_rules_nothing_out():
    x, y = terms.symbol("x", 0, 2**31), terms.symbol("y", 0, 2**31)
    for steps in (0, 1):
        assert Solver(steps).ask(terms.equal(x * y, x + 35)).status == "undecided"
