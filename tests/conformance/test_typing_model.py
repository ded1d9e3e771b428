"""The front end accepts, refuses and types programs as the model does."""

from collections import Counter

import pytest
from hypothesis import given, settings

from surak_conformance.type_system.compare import compare_runs, compare_types
from surak_conformance.type_system.programs import constructs, pairs, programs, seeded_programs
from surak_models.type_system import rules
from surak_models.type_system.checker import Checked

REFUSALS = {
    "a literal does not fit its type",
    "a conversion needs a cast",
    "two types meet that need a cast",
    "an operator does not take this type",
    "an integer is needed",
    "a variable may be unassigned",
    "a variable has one type",
}
CONSTRUCTS = {
    *("Literal", "Variable", "Load", "Cast", "Operation", "Conditional", "Logical"),
    *("Assign", "annotation", "Store", "If", "While", "For"),
}


def verdicts(programs):
    return Counter(isinstance(compare_types(program), Checked) for program in programs)


def test_every_pair_of_operands_in_a_sum_and_a_quotient():
    found = verdicts(pairs(["div", "add"]))
    assert found.total() == 2 * 19 * 19 and found[True] > found[False] > 0


@pytest.mark.campaign
def test_every_pair_of_operands_in_every_form():
    found = verdicts(pairs())
    assert found.total() == 9_177 and found[True] > found[False] > 0


def compare(program, inputs):
    """The constructs of a program that is accepted, or the rule that refuses it."""
    verdict = compare_types(program)
    if not isinstance(verdict, Checked):
        return ["refused", str(verdict)]
    return [*constructs(program), "ran" if compare_runs(program, verdict, inputs) else "skipped"]


def assert_varied(seen, count):
    assert count / 5 < seen["refused"] < count / 2 and seen["ran"] > count / 3, seen
    assert CONSTRUCTS | REFUSALS | set(rules.OPERATORS) <= seen.keys()


def compare_seeded(seed, count):
    cases = seeded_programs(seed, count)
    assert_varied(Counter(name for case in cases for name in compare(*case)), count)


def test_generated_programs():
    compare_seeded(1, 150)


@pytest.mark.campaign
@settings(max_examples=50)
@given(programs())
def test_programs_from_hypothesis(case):
    compare(*case)


@pytest.mark.campaign
def test_many_generated_programs():
    compare_seeded(1000, 4000)


@pytest.mark.campaign
def test_many_programs_from_hypothesis():
    seen = Counter()

    @settings(max_examples=2000)
    @given(programs())
    def run(case):
        seen.update(compare(*case))

    run()
    assert_varied(seen, 2000)
