"""Random whole kernels, bit for bit against the oracle.

To shrink a failing seed, run from tests/:  python -m oracle.campaign SEED 1 DEVICE
"""

import dataclasses
import subprocess
import sys
from functools import lru_cache

import pytest

from oracle import tree
from oracle.compare import disagreement
from oracle.execute import execute
from oracle.generate import generate
from oracle.reproducer import description, script
from oracle.scalars import Unspecified
from oracle.shrink import shrink
from oracle.source import kernel_source
from oracle.tree import Assign, Element, literal, operation

SEEDS = range(64)
CAMPAIGN_SEEDS = range(64, 4000)


@lru_cache(maxsize=len(SEEDS))
def judged(seed):
    case = generate(seed)
    return case, execute(case)


def check(seed, device, load):
    case, expected = judged(seed)
    if finding := disagreement(load(kernel_source(case)).kernel, case, expected, device):
        report = f"seed {seed} on {device}: {finding.kind}. {finding.detail}"
        pytest.fail(f"{report}\n\n{description(case)}", pytrace=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_kernel_agrees_with_the_oracle(device, load, seed):
    check(seed, device, load)


@pytest.mark.campaign
@pytest.mark.parametrize("seed", CAMPAIGN_SEEDS)
def test_thousands_more_agree(device, load, seed):
    check(seed, device, load)


def test_the_seeds_hold_every_construct_and_some_faults():
    cases = [generate(seed) for seed in SEEDS]
    seen = {type(node) for case in cases for node in tree.walk(case)}
    assert seen >= {*tree.Expression.__subclasses__(), *tree.Statement.__subclasses__()}
    assert 3 <= sum(judged(seed)[1] is None for seed in SEEDS) <= 20


# The rest plants bugs, to show that the checks above can fail.

THREAD = tree.Id("i32", "global_idx.x")


def storing(index):
    """Four threads do `out[index] = i + 1`, in an array that has gaps between its elements."""
    out = tree.ArrayArgument("out", "i32", (4,), (2,), (0, 0, 0, 0), True)
    store = Assign(Element("i32", "out", (index,)), operation("+", THREAD, 1))
    return tree.Case(tree.Launch((4,), None), "i32", (out,), (store,), ())


@pytest.mark.parametrize(
    ("index", "right", "wrong", "kind"),
    [
        (THREAD, "+ 1", "+ 3", "a wrong value"),
        (operation("+", THREAD, 0), "+ 0", "+ 1", "a false fault"),
        (operation("+", THREAD, 1), "+ 1]", "+ 0]", "a missed fault"),
        (THREAD, "+ 1", "+ nothing", "CompileError"),
    ],
)
def test_a_bug_planted_in_the_source_is_noticed(load, index, right, wrong, kind):
    case = storing(index)
    source = kernel_source(case)
    assert disagreement(load(source).kernel, case, execute(case), "interp") is None
    planted = load(source.replace(right, wrong)).kernel
    assert disagreement(planted, case, execute(case), "interp").kind == kind


@pytest.mark.parametrize("offset", [-1, 4, 28])
def test_a_write_beside_an_element_is_noticed(offset):
    class Scribbler:
        def over(self, shape):
            return self

        def __call__(self, out, device):
            out[:] = [1, 2, 3, 4]
            out.base[out.ctypes.data - out.base.ctypes.data + offset] = 0

    case = storing(THREAD)
    assert disagreement(Scribbler(), case, execute(case), "interp").kind == "a stray write"


def test_the_oracle_refuses_to_judge_a_race():
    with pytest.raises(Unspecified, match="race"):
        execute(storing(operation("//", THREAD, 2)))


def test_shrinking_keeps_only_what_fails():
    def faults(case):
        try:
            return execute(case) is None
        except Unspecified:
            return False

    case = next(case for case, expected in map(judged, SEEDS) if expected is None)
    shrunk = shrink(case, faults, seconds=60)
    assert faults(shrunk)
    assert len(kernel_source(shrunk)) < len(kernel_source(case)) / 4


def test_a_reproducer_fails_only_while_the_device_disagrees(tmp_path):
    def run(case, expected):
        path = tmp_path / "reproducer.py"
        path.write_text(script(case, expected, "interp", "A heading"), encoding="utf-8")
        return subprocess.run([sys.executable, path], capture_output=True, text=True, check=False)

    case = storing(THREAD)
    assert run(case, execute(case)).stdout == "agrees with the oracle\n"
    other = dataclasses.replace(case, body=(Assign(case.body[0].target, literal("i32", 1)),))
    assert "AssertionError: ('out'" in run(case, execute(other)).stderr
