"""`surak conform`, as a user runs it."""

import dataclasses
import functools
import json
import os
import runpy
import subprocess
import sys
import time

import pytest

import breadth
from surak import cli
from surak_conformance.kernels import campaign, report
from surak_conformance.kernels.runners import OnDevice
from surak_conformance.kernels.worker import Lost, Worker


@pytest.fixture
def here(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "here"


def conform(capsys, *arguments):
    try:
        status = cli.main(["conform", *arguments])
    except SystemExit as exit:
        status = exit.code
    return status, *capsys.readouterr()


@pytest.mark.usefixtures("quick_workers")
def test_a_run_that_holds_reports_its_coverage_and_leaves_nothing(here, monkeypatch, capsys):
    monkeypatch.setenv("SURAK_CACHE_DIR", str(here / "cache"))
    count = breadth.count(2, campaign=5)
    status, out, _ = conform(capsys, "--count", str(count), "--seed", "1", "--jobs", "2", "--json")
    result = json.loads(out)
    assert (status, result["version"], result["failures"]) == (0, 1, [])
    assert (result["kernels"], result["seed"], result["devices"]) == (count, 1, ["interp", "cpu"])
    operations = result["coverage"]["operations"]
    assert operations["covered"] and "u16" in operations["missing"]["mulhi"]
    assert "exp" in result["coverage"]["maths library"]["missing"]
    assert not list(here.iterdir())


@pytest.mark.usefixtures("quick_workers")
def test_a_time_limit_ends_a_run_after_at_least_one_kernel(here, monkeypatch, capsys):
    monkeypatch.setenv("SURAK_DEVICE", "interp:subgroup=8")
    status, out, _ = conform(capsys, "--seconds", "0.001", "--seed", "1")
    assert status == 0 and "Not covered" in out
    assert "1 distinct kernel on interp:subgroup=8" in out and "--seed 1: all agree" in out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--device nothing", "give --device one of interp, cpu"),
        ("--device interp:subgroup=3", "there is no device"),
        ("--device metal:999", "is absent"),
        ("--seconds 0", "not a number above 0"),
        ("--seconds nan", "not a number above 0"),
        ("--seconds inf", "not a number above 0"),
        ("--count 1.5", "not a whole number from 1"),
        ("--count 0", "not a whole number from 1"),
        ("--seed -1", "not a whole number from 0"),
        ("--jobs 0", "not a whole number from 1 to 256"),
        ("--output file/below", "name one with --output"),
    ],
)
def test_bad_usage(here, capsys, arguments, words):
    (here / "file").touch()
    status, out, error = conform(capsys, *arguments.split())
    assert (status, out) == (2, "") and words in error


def test_the_missing_extra_is_named(here, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "hypothesis", None)
    status, _, error = conform(capsys)
    assert status == 2 and "pip install 'surak[harness]'" in error


PLANTED = """
from surak.interp import arithmetic
arithmetic.OPERATIONS["mod"] = arithmetic.OPERATIONS["floordiv"]
"""


@pytest.mark.usefixtures("quick_workers")
def test_a_fault_in_the_compiler_is_found_shrunk_and_written(here, tmp_path, monkeypatch, capsys):
    (tmp_path / "sitecustomize.py").write_text(PLANTED)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(campaign, "MOST_FAILURES", 1)
    status, out, _ = conform(capsys, "--device", "interp", "--seed", "1", "--output", "new/folder")
    (path,) = (here / "new" / "folder").iterdir()
    assert status == 1 and f"python {path.relative_to(here)}" in out
    kernel = path.read_text().partition("@sk.kernel")[2].partition("if __name__")[0]
    assert " % " in kernel and len(kernel.strip().splitlines()) <= 8
    planted = subprocess.run([sys.executable, path], capture_output=True, text=True)
    assert planted.returncode == 1 and planted.stderr.startswith("interp: a ")
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out == "interp agrees with the model\n"


@dataclasses.dataclass(frozen=True)
class Unlucky(OnDevice):
    """Ends its process or never returns, the first time that it runs."""

    how: str
    marker: str

    def run(self, kernel, launch, arguments):
        if not os.path.exists(self.marker):
            os.mkdir(self.marker)
            os._exit(9) if self.how == "a crash" else time.sleep(600)
        super().run(kernel, launch, arguments)


@pytest.mark.usefixtures("quick_workers")
@pytest.mark.parametrize(("how", "patience"), breadth.rows([("a crash", 120), ("a hang", 4)], 0))
def test_a_run_outlives_a_device(tmp_path, how, patience):
    runner = Unlucky("interp", how, str(tmp_path / "marker"))
    plan = campaign.Plan((runner,), 32, 1, tmp_path, count=3, shrink_seconds=0, patience=patience)
    result = report.as_json(plan, campaign.Campaign(plan).run())
    (failure,) = result["failures"]
    assert (result["kernels"], failure["kernel"], failure["kind"]) == (3, 0, how)
    assert os.path.isfile(failure["file"])


def test_a_worker_that_does_not_answer_has_hung(tmp_path):
    with pytest.raises(Lost) as lost:
        Worker(tmp_path).call(functools.partial(time.sleep, 600), 0.05)
    assert lost.value.found.kind == "a hang"


@pytest.mark.usefixtures("quick_workers")
def test_an_interrupt_ends_a_hung_worker_and_blames_nothing(tmp_path):
    def interrupt(_):
        if (tmp_path / "marker").exists():
            raise KeyboardInterrupt

    plan = campaign.Plan((Unlucky("interp", "a hang", str(tmp_path / "marker")),), 32, 1, tmp_path)
    tally = campaign.Campaign(plan).run(interrupt)
    assert tally.interrupted and (tally.kernels, tally.failures) == (0, [])
