"""Bounds are as tight as they can be, where a rule sets out to be exact.

The theorems show that a rule is sound, and so would hold of one that always gave up.
"""

import itertools
import operator

import pytest

from surak.analysis import intervals
from surak.analysis.intervals import Interval
from surak.ir.types import I64
from surak.prover.logic import integers, terms


def spans(*ends):
    return list(itertools.combinations_with_replacement(ends, 2))


ANY, POSITIVE, NATURAL = spans(-5, -2, -1, 0, 1, 3, 6), spans(1, 2, 3, 5), spans(0, 1, 2, 5)
ONES = [(0, 2**bits - 1) for bits in range(4)]
FROM_ZERO = [(0, high) for high in range(8)]
ACROSS_ZERO = [(-8, 7), (-1, 7)]


def hull(function, *operands):
    points = itertools.product(*(range(low, high + 1) for low, high in operands))
    values = list(itertools.starmap(function, points))
    return min(values), max(values)


@pytest.mark.parametrize(
    ("name", "function", "operands"),
    [
        ("mul", operator.mul, (ANY, ANY)),
        ("min", min, (ANY, ANY)),
        ("max", max, (ANY, ANY)),
        ("abs", abs, (ANY,)),
        ("floordiv", operator.floordiv, (ANY, POSITIVE)),
        ("mod", operator.mod, (FROM_ZERO + ACROSS_ZERO, POSITIVE)),
        ("and", operator.and_, (ONES + ACROSS_ZERO, FROM_ZERO)),
        ("or", operator.or_, (ONES, ONES)),
        ("xor", operator.xor, (ONES, ONES)),
        ("shl", operator.lshift, (ANY, NATURAL)),
        ("shr", operator.rshift, (ANY, [*NATURAL, (63, 63)])),
    ],
)
def test_an_interval_rule_gives_the_hull_of_its_results(name, function, operands):
    for given in itertools.product(*operands):
        found = intervals.result(name, [Interval(*span) for span in given], I64)
        assert found == hull(function, *given), given


def bounds(term):
    return term.low, term.high


def constants(*numbers):
    return [(n, n) for n in numbers]


@pytest.mark.parametrize(
    ("build", "function", "operands"),
    [
        (operator.sub, operator.sub, (ANY, ANY)),
        (operator.mul, operator.mul, (ANY, ANY)),
        (integers.floordiv, operator.floordiv, (ANY, constants(-3, -1, 1, 2, 4))),
        (integers.mod, operator.mod, (FROM_ZERO + ACROSS_ZERO, POSITIVE)),
        (lambda a, b: integers.bitwise("and", a, b), operator.and_, (ONES + ACROSS_ZERO, ONES)),
        (lambda a, b: integers.bitwise("or", a, b), operator.or_, (ONES, ONES)),
    ],
    ids=["sub", "mul", "floordiv", "mod", "and", "or"],
)
def test_a_term_is_bounded_by_the_hull_of_its_values(build, function, operands):
    for a, b in itertools.product(*operands):
        term = build(terms.symbol("a", *a), terms.symbol("b", *b))
        assert bounds(term) == hull(function, a, b), (a, b)


@pytest.mark.parametrize("compare", [operator.lt, operator.le, operator.gt, operator.ge])
def test_a_comparison_that_bounds_settle_is_a_constant(compare):
    for a, b in itertools.product(ANY, ANY):
        term = compare(terms.symbol("a", *a), terms.symbol("b", *b))
        low, high = hull(compare, a, b)
        assert (term is terms.TRUE, term is terms.FALSE) == (low, not high), (a, b)


@pytest.mark.parametrize("base", [2, 3, 8])
def test_the_digits_of_a_number_are_found_again(base):
    high, low = terms.symbol("high", -9, 9), terms.symbol("low", 0, base - 1)
    number, span = high * base + low, 19 * base
    assert (integers.floordiv(number, base), integers.mod(number, base)) == (high, low)
    assert integers.wrap(number + span, number.low, span) is number
    assert terms.zero(number) is terms.zero(high) & terms.zero(low)
