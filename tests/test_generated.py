"""Generated kernels against the model, and the parts that make, compare and shrink them."""

import dataclasses
import itertools
import math
import runpy
from functools import cache

import hypothesis
import numpy as np
import pytest

import breadth
from surak.drivers import registry
from surak_conformance.kernels import coverage
from surak_conformance.kernels.build import literal, operation
from surak_conformance.kernels.compare import REFUSED, disagreement, expectation, load
from surak_conformance.kernels.generator import kernel_for, kernels
from surak_conformance.kernels.reproducer import script
from surak_conformance.kernels.runners import OnDevice
from surak_conformance.kernels.shrink import shrink
from surak_conformance.kernels.source import kernel_source
from surak_models.kernels import tree
from surak_models.kernels.execute import execute
from surak_models.kernels.findings import Malformed
from surak_models.kernels.tree import Assign, Build, Element

SEEDS = range(breadth.count(140, campaign=240))
INTERP = OnDevice("interp")


@cache
def judged(seed):
    case = kernel_for(seed)
    return case, execute(case)


def check(case, run, device, folder):
    source = kernel_source(case)
    found = disagreement(load(source, folder), case, expectation(run), OnDevice(device))
    if found and found.kind == REFUSED:
        pytest.skip(f"{device} lacks {found.detail}")
    assert found is None, f"{found}\n{source}\n{case.launch}"


@pytest.mark.parametrize("seed", breadth.part(SEEDS[:48], *SEEDS[:16]))
def test_a_generated_kernel_agrees_with_the_model(device, tmp_path, seed):
    case, run = judged(seed)
    if (size := registry.device(device).info().subgroup_size) != 32:
        run = execute(case, size)
    check(case, run, device, tmp_path)


@pytest.mark.parametrize("size", [1, 4, 64])
def test_the_model_follows_the_size_of_a_subgroup(tmp_path, size):
    using = (case for case, _ in map(judged, SEEDS) if "subgroup_" in kernel_source(case))
    cases = list(itertools.islice(using, 12))[-breadth.count(4, campaign=12) :]
    assert any(execute(case, size).stores != execute(case).stores for case in cases)
    for case in cases:
        check(case, execute(case, size), f"interp:subgroup={size}", tmp_path)


def test_the_kernels_differ_and_have_one_right_outcome_which_is_seldom_a_fault():
    cases, runs = zip(*map(judged, SEEDS), strict=True)
    assert len(set(map(kernel_source, cases))) > 0.95 * len(SEEDS)
    assert [run.findings for run in runs if not run.is_specified] == []
    assert 0.02 < sum(run.faults for run in runs) / len(SEEDS) < 0.2


def test_the_kernels_reach_every_type_and_most_of_each_table():
    ran = {pair for seed in SEEDS for pair in coverage.exercised(judged(seed)[1])}
    groups = coverage.measure(ran)
    assert not groups.pop("maths library").covered
    assert not groups["types"].missing
    for name, (covered, missing) in groups.items():
        assert len(covered) >= 0.7 * len(covered | missing), (name, missing)


def test_a_seed_always_gives_the_same_kernel():
    assert repr(kernel_for(7)) == repr(judged(7)[0]) != repr(judged(8)[0])


def test_hypothesis_shrinks_a_kernel():
    least = hypothesis.find(kernels(1), lambda case: case.trap)
    assert least.launch == tree.Launch((1,)) and least.index_type == "i32"
    assert len(least.body) <= 4


# The rest plants bugs, to show that the checks above can fail.

THREAD = tree.Id("i32", "global_idx.x")


def storing(index):
    """Four threads do `out[index] = i + 1`, in an array that has gaps between its elements."""
    out = tree.ArrayArgument("out", "i32", (4,), (2,), (0, 0, 0, 0), True)
    store = Assign(Element("i32", "out", (index,)), operation("+", THREAD, 1))
    return tree.Case(tree.Launch((4,)), (out,), (store,))


def test_coverage_counts_what_ran_and_not_what_was_written():
    case = storing(THREAD)
    skipped = Assign(tree.Name("i32", "x"), operation("*", THREAD, 3))
    body = (tree.If(operation("<", THREAD, 0), (skipped,)), *case.body)
    covered, missing = coverage.measure(execute(dataclasses.replace(case, body=body)).ran)[
        "operations"
    ]
    assert covered == {"add": ["i32"], "lt": ["i32"]}
    assert "i32" in missing["mul"] and "i64" in missing["add"]
    faulting = execute(storing(operation("+", THREAD, 1)))
    assert list(coverage.exercised(faulting)) == [("an index out of bounds", "")]


@pytest.mark.parametrize(
    ("index", "right", "wrong", "kind"),
    [
        (THREAD, "+ 1", "+ 3", "a wrong value"),
        (operation("+", THREAD, 0), "+ 0", "+ 1", "a false fault"),
        (operation("+", THREAD, 1), "+ 1]", "+ 0]", "a missed fault"),
        (THREAD, "+ 1", "+ nothing", "CompileError"),
    ],
)
def test_a_bug_planted_in_the_source_is_noticed(tmp_path, index, right, wrong, kind):
    case = storing(index)
    source, expected = kernel_source(case), expectation(execute(case))
    assert disagreement(load(source, tmp_path), case, expected, INTERP) is None
    planted = load(source.replace(right, wrong), tmp_path)
    assert disagreement(planted, case, expected, INTERP).kind == kind


@dataclasses.dataclass
class Scribbler:
    """Runs the kernel, and then puts bytes at an offset from the first array's first element."""

    offset: int
    data: bytes
    name = "scribbler"

    def run(self, kernel, launch, arguments):
        INTERP.run(kernel, launch, arguments)
        memory = arguments[0].base
        start = arguments[0].ctypes.data - memory.ctypes.data + self.offset
        memory[start : start + len(self.data)] = list(self.data)


def scribbled(case, folder, offset, data):
    module = load(kernel_source(case), folder)
    found = disagreement(module, case, expectation(execute(case)), Scribbler(offset, data))
    return found and str(found)


@pytest.mark.parametrize("offset", [-1, 4, 28])
def test_a_write_beside_an_element_is_noticed(tmp_path, offset):
    assert scribbled(storing(THREAD), tmp_path, offset, b"\0") == "a stray write: in or around out"


@pytest.mark.parametrize(
    ("offset", "data", "wanted"),
    [
        (4, np.float32(-0.0).tobytes(), "out[0].0.0 is -0.0, not 0.0"),
        (8, np.float32(1).tobytes(), "out[0].0.1 is 1.0, not nan"),
        (8, b"\x01\x00\xc0\xff", None),  # another NaN
        (13, b"\0", "out[0] changed in a byte that nothing stores to"),
        (0, b"\1", "out[0].tag is 1, not 0"),
    ],
)
def test_every_byte_of_a_variant_is_compared(tmp_path, offset, data, wanted):
    types = (
        tree.Aggregate("A", "record", ("f32", "f32")),
        tree.Aggregate("B", "record", ("i32", "i32", "i8")),
        tree.Aggregate("V", "variant", ("A", "B")),
    )
    out = tree.ArrayArgument("out", "V", (1,), (1,), ((1, (1, 2, 3)),), True)
    value = Build("V", (literal("f32", 0), literal("f32", math.nan)), 0)
    body = (Assign(Element("V", "out", (THREAD,)), value),)
    case = tree.Case(tree.Launch((1,)), (out,), body, aggregates=types)
    assert scribbled(case, tmp_path, offset, data) == (wanted and f"a wrong value: {wanted}")


def test_shrinking_keeps_only_what_fails():
    def faults(case):
        try:
            return execute(case, most_steps=100).faults
        except Malformed:
            return False

    def nodes(case):
        return len(list(tree.walk(case)))

    case = max((case for case, run in map(judged, SEEDS) if run.faults), key=nodes)
    shrunk = shrink(case, faults, seconds=60)
    assert faults(shrunk)
    assert nodes(shrunk) < 30 < nodes(case) / 4
    assert len(repr(shrunk.arguments)) < 500


def test_a_reproducer_fails_only_while_the_device_disagrees(tmp_path, capsys):
    def run(case, expected, name):
        (tmp_path / name).write_text(script(case, expected, INTERP, "Two\nlines"), "utf-8")
        runpy.run_path(str(tmp_path / name), run_name="__main__")

    case, right = next(x for x in map(judged, SEEDS) if x[0].aggregates and not x[1].faults)
    run(case, right.stores, "right.py")
    assert capsys.readouterr().out == "interp agrees with the model\n"
    with pytest.raises(SystemExit, match="interp: a missed fault"):
        run(case, None, "wrong.py")
