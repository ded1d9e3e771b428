"""The prover on the benchmark's corpus, and the corpus's own truth."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import breadth
import surak as sk

# The benchmarks are not installed with the packages.
sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.__main__ import main
from benchmarks.verdicts import oracle, scaling, survey
from benchmarks.verdicts.case import SCOPES
from benchmarks.verdicts.corpus import CASES
from benchmarks.verdicts.judging import judge

BY_NAME = {case.name: case for case in CASES}

QUICK = """
    atomics.histogram atomics.histogram_clears_a_quarter atomics.total_cleared_in_the_kernel
    awkward.sum_rounds_up awkward.unsigned_count_wraps_at_zero
    barriers.whole_blocks_return barriers.part_of_a_block_may_return barriers.equal_trips
    barriers.at_least_one_round barriers.no_rounds_no_barrier
    chunks.even_shares chunks.four_each chunks.coalesced_blocks_overlap
    division.unflatten division.rotate division.mask_too_narrow
    elementwise.saxpy elementwise.reverse_swaps_twice elementwise.conjugate_index_wraps
    faults.lower_bound faults.reverse_rows faults.means_of_empty_groups faults.hash_overflows
    flat.invert flat.numbered_by_launch
    matrices.transpose matrices.double_buffered matrices.matmul_open_back_edge
    reductions.interleaved reductions.subgroup_tail reductions.tail_assumes_lanes_in_step
    scans.double_buffer scans.blelloch scans.one_barrier
    sharing.field_for_each_thread sharing.any_above sharing.differences_onto_themselves
    solvers.red_black solvers.eliminate_the_pivot_column_too
    sorting.bitonic_step sorting.bitonic_step_assumes_a_power_of_two
    stencils.cooperative stencils.box_without_corners stencils.heat_ring_open_back_edge
    strides.square strides.add_strides_by_block
""".split()


def test_half_of_the_corpus_is_faulty():
    assert len(BY_NAME) == len(CASES) == 2 * sum(case.is_faulty for case in CASES)


@pytest.mark.parametrize("name", breadth.part(BY_NAME, *list(BY_NAME)[::3]))
def test_a_whole_run_bears_out_the_truth(name):
    case = BY_NAME[name]
    broken, args = oracle.run(case)
    assert broken == next(iter(case.fails["launch"]), None)
    if case.gives:
        result = [arg for arg in args if isinstance(arg, np.ndarray)][-1]
        np.testing.assert_allclose(result, case.gives(*case.arguments()), rtol=1e-5)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("name", breadth.part(QUICK, *QUICK[::3]))
def test_decided_and_right(name, scope):
    outcome = judge(BY_NAME[name], scope)
    assert (outcome.wrong, outcome.undecided) == ([], []), outcome.reasons


@pytest.mark.campaign
@pytest.mark.parametrize("scope", SCOPES)
def test_the_whole_corpus(scope):
    outcomes = [judge(case, scope) for case in CASES]
    assert {outcome.case.name: outcome.wrong for outcome in outcomes if outcome.wrong} == {}
    undecided = [outcome.case.name for outcome in outcomes if outcome.undecided]
    assert 1 - len(undecided) / len(CASES) >= survey.TARGET.decided, undecided


@pytest.mark.campaign
@pytest.mark.parametrize("name", BY_NAME)
def test_a_launch_is_refused_or_agrees_with_the_interpreter(name):
    case = BY_NAME[name]
    args, launch = case.arguments(), case.launch(case.kernel())
    if case.fails["launch"]:
        with pytest.raises(sk.VerificationError):
            launch(*args, device="cpu")
        np.testing.assert_equal(args, case.args)
    else:
        launch(*args, device="cpu")
        np.testing.assert_equal(args, oracle.run(case)[1])


@pytest.mark.parametrize("function", scaling.LOOPS, ids=lambda function: function.__name__)
def test_changing_sizes_seldom_call_the_solver(function, monkeypatch):
    monkeypatch.setenv("SURAK_CACHE_MB", "0")
    assert 1 <= scaling.loop(function, launches=40).solver_calls <= 8


@pytest.mark.parametrize(
    ("name", "claimed", "wrong"),
    [
        ("elementwise.saxpy", (), []),
        ("elementwise.saxpy", ("races",), ["races"]),
        ("elementwise.saxpy_unguarded", (), ["bounds"]),
    ],
)
def test_the_benchmark_fails_on_a_wrong_verdict(
    name, claimed, wrong, monkeypatch, tmp_path, capsys
):
    case = replace(BY_NAME[name], fails=dict.fromkeys(SCOPES, claimed))
    path = tmp_path / "verdicts.json"
    monkeypatch.setattr(survey, "CASES", [case])
    monkeypatch.setenv("SURAK_CACHE_MB", "0")  # as the benchmark will, but undone afterwards
    monkeypatch.setattr(sys, "argv", ["bench", "--verdicts", name, "--json", str(path)])
    assert main() == (1 if wrong else 0)
    assert ("WRONG" in capsys.readouterr().out) == bool(wrong)
    assert [outcome["wrong"] for outcome in json.loads(path.read_text())["outcomes"]] == [wrong] * 2
