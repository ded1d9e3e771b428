"""The compiler against the model of whole kernels, in this process, so that the ledger sees it run.

The choices come from Python's generator, which unlike Hypothesis is the same in every version.
"""

import dataclasses
import random

import pytest

from surak_conformance import emulation
from surak_conformance.kernels.compare import disagreement, expectation, load
from surak_conformance.kernels.generator.whole import generate
from surak_conformance.kernels.runners import OnDevice
from surak_conformance.kernels.source import kernel_source
from surak_models.kernels import tree
from surak_models.kernels.execute import execute
from surak_models.kernels.findings import Kind


def small_kernels():
    cases = (generate(random.Random(seed).randrange, 3) for seed in range(10**6))
    return (case for case in cases if case.launch.threads <= 40)


def check(case, expected, device, folder):
    source = kernel_source(case)
    found = disagreement(load(source, folder), case, expected, OnDevice(device))
    assert found is None, f"{found}\n{source}\n{case.launch}"


def agree(device, count, folder):
    for _, case in zip(range(count), small_kernels(), strict=False):
        run = execute(case)
        assert run.is_specified
        check(case, expectation(run), device, folder)


def test_interp_agrees_with_the_model(tmp_path):
    agree("interp", 16, tmp_path)


def test_cpu_agrees_with_the_model(tmp_path, monkeypatch):
    monkeypatch.setenv("SURAK_CACHE_MB", "0")
    agree("cpu", 6, tmp_path)


def test_ptx_agrees_with_the_model(tmp_path):
    agree(emulation.provide("ptx"), 6, tmp_path)


@pytest.mark.needs("nvrtc")
def test_cuda_c_agrees_with_the_model(tmp_path):
    agree(emulation.provide("cuda"), 6, tmp_path)


def without_a_barrier(case):
    for place, node in enumerate(case.body):
        if node in (tree.Barrier(), tree.Subgroup("barrier")):
            yield dataclasses.replace(case, body=case.body[:place] + case.body[place + 1 :])


def reports_races(count, folder):
    outcomes = []
    broken = (variant for case in small_kernels() for variant in without_a_barrier(case))
    while len(outcomes) < count:
        run = execute(case := next(broken))
        if run.findings.keys() <= {Kind.RACE, Kind.UNWRITTEN}:
            check(case, None if run.findings else run.stores, "interp", folder)
            outcomes.append(list(run.findings))
    assert any(Kind.RACE in kinds for kinds in outcomes) and [] in outcomes


def test_interp_reports_a_missing_barrier_just_when_the_model_does(tmp_path):
    reports_races(8, tmp_path)


@pytest.mark.campaign
def test_hundreds_more_missing_barriers(tmp_path):
    reports_races(400, tmp_path)
