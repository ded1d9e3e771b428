"""The front end accepts, refuses and types programs as the model does."""

from collections import Counter

import pytest
from hypothesis import Phase, given, settings

from surak_conformance.type_system.compare import compare_runs, compare_types
from surak_conformance.type_system.programs import constructs, pairs, programs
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


def compare_generated(examples, phases):
    """How often each construct was accepted, and each rule was the reason to refuse."""
    seen = Counter()

    @settings(max_examples=examples, phases=phases)
    @given(programs())
    def compare(case):
        program, inputs = case
        verdict = compare_types(program)
        if isinstance(verdict, Checked):
            seen.update(constructs(program))
            seen["ran"] += compare_runs(program, verdict, inputs)
        else:
            seen.update(["refused", str(verdict)])

    compare()
    assert examples / 5 < seen["refused"] < examples / 2 and seen["ran"] > examples / 3, seen
    return seen


def test_generated_programs():
    assert CONSTRUCTS <= compare_generated(80, [Phase.generate]).keys()


@pytest.mark.campaign
def test_many_generated_programs():
    seen = compare_generated(3000, [Phase.generate, Phase.shrink])
    assert CONSTRUCTS | REFUSALS | set(rules.OPERATORS) <= seen.keys()
