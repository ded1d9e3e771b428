"""A second opinion: Oclgrind runs our OpenCL C, and looks for what the prover has ruled out."""

import sys
from collections import Counter
from pathlib import Path

import pytest

from surak_conformance import oclgrind

# The benchmarks are not installed with the packages.
sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks.verdicts.corpus import CASES

pytestmark = pytest.mark.needs("oclgrind", "opencl")

WANTED = {
    "proved:saxpy": set(),
    "proved:histogram": set(),
    "proved:matmul": set(),
    "proved:barriers.whole_blocks_return": set(),
    "proved:scans.blelloch": set(),
    "proved:sharing.any_above": set(),  # whose threads store one and the same value
    "unchecked:scans.one_barrier": {"race"},
    "unchecked:elementwise.saxpy_unguarded": {"stray access"},
    "unchecked:barriers.flag_for_each_thread": {"divergence"},
    "guarded:elementwise.saxpy_unguarded": {"KernelFault"},
    "poisoned:4": {"KernelFault"},
    "poisoned_as_on_pocl:36": {"KernelFault"},
}
NOT_PROVED = {"VerificationError"}
NOT_RUN = {"lacks device fences"}  # Oclgrind is a device of OpenCL 1.2


def examine(launches):
    found = oclgrind.examine([str(Path(__file__).with_name("oclgrind_launches.py")), *launches])
    assert list(found) == list(launches)
    return found


def beyond(found, *allowed):
    return {launch: kinds for launch, kinds in found.items() if kinds not in allowed}


@pytest.fixture(scope="module")
def findings():
    return examine(WANTED)


@pytest.mark.parametrize("launch", WANTED)
def test_oclgrind_finds_just_what_is_there(findings, launch):
    assert findings[launch] == WANTED[launch]


@pytest.mark.campaign
def test_it_finds_nothing_in_the_proved_corpus():
    found = examine([f"proved:{case.name}" for case in CASES if not case.fails["launch"]])
    print(Counter(map(frozenset, found.values())))
    assert beyond(found, set(), NOT_PROVED, NOT_RUN) == {}
    assert list(found.values()).count(set()) > 0.8 * len(found)


@pytest.mark.campaign
def test_it_finds_nothing_in_generated_kernels_that_are_proved():
    found = examine([f"generated:{seed}" for seed in range(60)])
    print(Counter(map(frozenset, found.values())))
    assert beyond(found, set(), NOT_PROVED) == {}
    assert list(found.values()).count(set()) > 0.3 * len(found)


@pytest.mark.campaign
def test_a_guarded_kernel_that_faults_neither_strays_nor_diverges():
    straying = [case for case in CASES if case.fails["launch"] == ("bounds",)]
    assert beyond(examine([f"guarded:{case.name}" for case in straying]), {"KernelFault"}) == {}
    ways = "poisoned", "poisoned_as_on_pocl"
    found = examine([f"{way}:{seed}" for way in ways for seed in range(40)])
    assert beyond(found, {"KernelFault"}, set()) == {}
    assert list(found.values()).count({"KernelFault"}) > 0.5 * len(found)
