"""The means of proof: they must be able to say no."""

import itertools
import operator

import pytest
import z3

from surak_proofs.symbolic import Bool, Int, choose, holds
from surak_proofs.theorem import Query, decide, prove, theorem

X, Y = Int("x"), Int("y")


def outcome(goal, *premises):
    return decide(holds("a case", goal, *premises))[0]


def test_branching_code_is_proved_on_every_path():
    assert outcome(lambda: min(X, Y) <= max(X, Y)) == "proved"
    assert outcome(lambda: min(X, Y) < max(X, Y)) == "refuted"
    assert outcome(lambda: min(X, Y) < max(X, Y), X != Y) == "proved"


def test_one_wrong_path_refutes():
    assert outcome(lambda: not (X == 123_456 and Y == -X)) == "refuted"


def test_each_option_is_tried():
    assert outcome(lambda: choose("k", "abc") in "abc") == "proved"
    assert {outcome(lambda x=x: choose("k", "abc") != x) for x in "abc"} == {"refuted"}


def test_contradictory_premises_prove_nothing():
    assert outcome(lambda: False, X < 0, X > 0) == "vacuous"
    assert prove(theorem("empty")(list)).outcome == "vacuous"


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "floordiv", "mod", "lt", "le", "gt", "ge", "eq", "ne"]
)
def test_integers_behave_as_pythons(name):
    apply = getattr(operator, name)
    for a, b in itertools.product((-7, 0, 6), (-2, 3)):

        def agrees(a=a, b=b):
            return all(apply(x, y) == apply(a, b) for x, y in ((X, Y), (a, Y), (X, b)))

        assert outcome(agrees, X == a, Y == b) == "proved"


def test_a_truth_value_counts_as_a_number():
    assert outcome(lambda: X + Bool("b") >= X) == "proved"
    assert outcome(lambda: X + Bool("b") > X) == "refuted"


def test_a_theorem_stops_at_its_first_false_query():
    @theorem("signs")
    def signs():
        """A square is not negative, and is positive."""
        yield Query("weak", z3.BoolVal(True), X.term * X.term >= 0)
        yield Query("strict", z3.BoolVal(True), X.term * X.term > 0)

    result = prove(signs)
    assert (result.outcome, result.detail) == ("refuted", "strict: [x = 0]")
