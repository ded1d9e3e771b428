"""Each example runs, and checks its own result."""

import itertools
import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import breadth
import surak as sk
from devices import on
from surak import cli
from surak.testing import assert_verdicts

FOLDER = Path(__file__).parent.parent / "examples"
EXAMPLES = sorted(FOLDER.glob("*.py"))


def test_there_are_examples():
    assert EXAMPLES


INTS = np.zeros(1, np.int32)
GENERIC_ARGUMENTS = {
    "tabulate": (12, INTS, INTS, INTS.view(np.uint32)),
    "reduce": (INTS, max, 0, INTS, INTS),
}


CLUSTER = FOLDER / "dask_orbits.py"
ALONE = [path for path in EXAMPLES if path != CLUSTER]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(path):
        monkeypatch.chdir(tmp_path)
        runpy.run_path(str(path), run_name="__main__")
        output, errors = capsys.readouterr()
        assert output and not errors

    return run


@pytest.mark.parametrize(
    "path", breadth.part(ALONE, FOLDER / "saxpy.py", cpu=ALONE), ids=lambda path: path.stem
)
def test_an_example_runs(device, run, path):
    run(path)


@pytest.mark.campaign
@on("interp", "cpu")
def test_the_example_with_a_cluster_runs(device, run):
    run(CLUSTER)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_quiet_when_imported_and_its_kernels_emit(path, capsys):
    kernels = [k for k in runpy.run_path(str(path)).values() if isinstance(k, sk.Kernel)]
    assert kernels
    for kernel, target in itertools.product(kernels, ("ir", "llvm")):
        block = (16, 16) if kernel.__name__ == "matmul" else 256
        assert kernel.emit(target, block, GENERIC_ARGUMENTS.get(kernel.__name__))
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "block", "left"),
    [
        ("histogram", "128", []),
        ("matmul", "16,16", []),
        ("particles", "64", []),
        ("saxpy", "256", []),
        ("shapes", "256", [("faults", "refuted", "tag")]),
    ],
)
def test_what_is_proved_of_an_example_for_all_launches(name, block, left, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    status = cli.main(["verify", str(FOLDER / f"{name}.py"), "--block", block, "--json"])
    (report,) = json.loads(capsys.readouterr().out)["reports"]
    assert status == bool(left)
    for finding, (property_, verdict, word) in zip(report["findings"], left, strict=True):
        assert (finding["property"], finding["verdict"]) == (property_, verdict)
        assert word in finding["cause"]


def test_the_image_filter_is_proved_for_all_launches():
    kernels = runpy.run_path(str(FOLDER / "image_filter.py"))
    for name in ("blur", "sobel"):
        assert_verdicts(kernels[name], block=(16, 16))


@pytest.mark.parametrize(
    ("name", "kernel", "left", "why"),
    breadth.rows(
        [
            ("number_theory", "tabulate", {"faults": "refuted"}, "factorial"),
            ("reduce", "reduce", {"races": "refuted"}, "finished[0]="),  # unless it starts at zero
        ],
        1,
    ),
)
def test_what_is_proved_of_a_generic_example_for_all_launches(name, kernel, left, why):
    found = runpy.run_path(str(FOLDER / f"{name}.py"))[kernel]
    assert why in str(assert_verdicts(found, block=128, args=GENERIC_ARGUMENTS[kernel], **left))
