"""The prover's verdicts against the model's runs, and faults in the prover that this must catch."""

import inspect
import itertools
import json
import os
import pkgutil
import runpy
import subprocess
import sys
import textwrap
from collections import Counter

import pytest

import breadth
from surak import cli
from surak_conformance.kernels import campaign as ordinary
from surak_conformance.kernels.runners import OnDevice
from surak_conformance.kernels.source import kernel_source
from surak_conformance.verdicts import campaign, generator, truth
from surak_conformance.verdicts.checks import ALL, DEVICE, ONE, SEQUENCE, Trial, examine
from surak_conformance.verdicts.generator import arrays, blocks, values


@pytest.fixture(autouse=True)
def no_cached_proofs(monkeypatch):
    monkeypatch.setenv("SURAK_CACHE_MB", "0")


def seeds(*families):
    """The numbers of the kernels of `surak conform --verdicts --seed 0` that are of these kinds."""
    return (seed for seed in itertools.count() if generator.family_for(seed) in families)


def results(numbers, folder, *checks):
    for seed in numbers:
        case, module = campaign.prepare(seed, folder)
        trial = campaign.trial_for(seed, OnDevice("cpu"), 32)
        trial = Trial(checks, trial.narrow, trial.runner, 32) if checks else trial
        yield seed, case, examine(module, case, trial)


def agree(numbers, folder, *checks):
    counts = Counter()
    for seed, case, result in results(numbers, folder, *checks):
        assert not result.found, f"kernel {seed}: {result.found}\n{kernel_source(case)}"
        counts += result.counts
    return counts


def assert_not_hollow(counts, names, least):
    for name in names:
        assert counts[ONE, name, "proved", truth.HELD] >= least, name
        assert counts[ONE, name, "refuted", truth.VIOLATED] >= least, name


def sample(folder, family, count, name):
    assert_not_hollow(agree(itertools.islice(seeds(family), count), folder, ONE), [name], 1)


def test_verdicts_on_checks(tmp_path):
    sample(tmp_path, values.wrapping, 8, "faults")


def test_verdicts_on_races(tmp_path):
    sample(tmp_path, blocks.phases, 5, "races")


def test_verdicts_on_barriers(tmp_path):
    sample(tmp_path, blocks.converging, 8, "barriers")


def test_verdicts_on_init(tmp_path):
    sample(tmp_path, blocks.filling, 7, "init")


def test_proofs_that_later_launches_are_given(tmp_path):
    counts = agree(itertools.islice(seeds(arrays.sized), 1), tmp_path, SEQUENCE)
    assert counts[SEQUENCE, "admitted"] and counts[SEQUENCE, "refused"]


def test_proofs_for_all_launches_and_on_cpu(tmp_path):
    numbers = itertools.islice(seeds(arrays.owners, None), breadth.count(5, campaign=6))
    counts = agree(numbers, tmp_path, ALL, DEVICE)
    assert counts[ALL, "bounds", "proved", truth.HELD] and counts[DEVICE, "ran"]


@pytest.mark.campaign
def test_the_campaign_is_not_hollow(tmp_path):
    counts = agree(range(400), tmp_path)
    assert_not_hollow(counts, truth.KINDS, 15)
    for name in truth.KINDS:
        assert counts[ALL, name, "proved", truth.HELD] >= 15, name
        assert counts[ALL, name, "not proved", truth.VIOLATED] >= 15, name


# Each is a function of the prover, an edit to it, and the family and check that are to catch it.
FAULTS = {
    "a dropped wrap": (
        "prover.trace.arithmetic:wrapped",
        ("shows(between(type_.min, exact, type_.max))", "True"),
        (values.wrapping, ONE),
    ),
    "a negative divisor taken as positive": (
        "prover.logic.integers:mod",
        ("-mod(-a, -b)", "mod(a, -b)"),
        (values.products, ONE),
    ),
    "a wrong lemma on remainders": (
        "prover.logic.lemmas:definition",
        ("between(0, rest, b - 1)", "between(1, rest, b - 1)"),
        (values.inequalities, ALL),
    ),
    "unchecked invariants": (
        "prover.knowledge:Knowledge._drop_broken",
        ('answer.status == "impossible"', "True"),
        (values.carried, ALL),
    ),
    "a changing step taken as constant": (
        "prover.trace.carried:_add_linear_form",
        (" and moving.isdisjoint(gain.names)", ' and all("head" not in x for x in gain.names)'),
        (values.carried, ONE),
    ),
    "a range that loses its last trip": (
        "prover.trace.counting:Range.has",
        ("self.at(trip) > self.stop", "self.at(trip) > self.stop + 1"),
        (values.carried, ONE),
    ),
    "the back edge starts a barrier interval": (
        "prover.trace.since:at_head",
        ("(between(0, last, number - 1), inner)", "(number > 0, {(-1, (number,)): TRUE})"),
        (blocks.phases, ONE),
    ),
    "a barrier in a branch is always passed": (
        "prover.trace.since:either",
        ("all(since is ways[0][1] for _, since in ways)", "True"),
        (blocks.phases, ONE),
    ),
    "a subgroup barrier orders the block": (
        "prover.races:unseparated",
        (" | ~equal(grid.subgroup, other(grid.subgroup))", ""),
        (blocks.subgroups, ONE),
    ),
    "an atomic races with nothing": (
        "prover.races:Races._may_race",
        ("ir.Atomic) and isinstance", "ir.Atomic) or isinstance"),
        (arrays.sharing, ONE),
    ),
    "a carried value taken as uniform": (
        "prover.trace.summary:Summary._unknown_value",
        ("(*inputs, iteration)", "(iteration,)"),
        (blocks.converging, ALL),
    ),
    "loads taken as uniform": (
        "prover.trace.walker:Walker._loaded",
        ("if is_agreed else self.everything()", ""),
        (blocks.converging, ONE),
    ),
    "another thread's store needs no barrier": (
        "prover.initialisation:Initialisation._cover",
        (", is_seen]", "]"),
        (blocks.filling, ONE),
    ),
    "a later store covers a read": (
        "prover.initialisation:_is_before",
        ("TRUE if store.time < read.time else FALSE", "TRUE"),
        (blocks.filling, ONE),
    ),
    "a region forgets its conditions": (
        "runtime.clearance:_with_bounds",
        (", *conditions", ","),
        (arrays.sized, SEQUENCE),
    ),
    "compiled code admits any launch": (
        "passes.proved:guard_unproved",
        ("kernel.requires + admits", "kernel.requires"),
        (arrays.sized, DEVICE),
    ),
    "a refutation with no replay": (
        "prover.findings:explain",
        ('"unknown"', '"refuted"'),
        (blocks.converging, ONE),
    ),
}


def plant(monkeypatch, symbol, old, new):
    function = pkgutil.resolve_name(f"surak.{symbol}")
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(old) == 1
    made = {}
    exec(f"from __future__ import annotations\n{source.replace(old, new)}", {}, made)
    monkeypatch.setattr(function, "__code__", made[function.__name__].__code__)


@pytest.mark.campaign
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_prover_is_caught_within_500_kernels(fault, tmp_path, monkeypatch):
    symbol, edit, (family, check) = FAULTS[fault]
    plant(monkeypatch, symbol, *edit)
    numbers = itertools.takewhile(lambda seed: seed < 500, seeds(family))
    caught = next((x for x in results(numbers, tmp_path, check) if x[2].found), None)
    assert caught and not caught[2].found.kind.startswith("a raw")
    monkeypatch.undo()
    monkeypatch.setenv("SURAK_CACHE_MB", "0")
    agree([caught[0]], tmp_path, check)
    print(f"\n{fault}: kernel {caught[0]}, as {caught[2].found.kind}")


def test_the_command_reports_verdicts_against_truth(tmp_path, capsys):
    options = ["--verdicts", "--count", "6", "--seed", "0", "--output", str(tmp_path)]
    assert cli.main(["conform", *options, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["kernels"], result["failures"]) == (6, []) and not list(tmp_path.iterdir())
    for row in result["verdicts"][ONE].values():
        assert sum(sum(cell.values()) for cell in row.values()) == 6


PLANTED = """
from surak.prover import guards
guards.dangers = lambda judge, steps: iter(())
"""


@pytest.mark.campaign
def test_a_wrong_proof_is_found_shrunk_and_written(tmp_path, monkeypatch, capsys):
    (tmp_path / "sitecustomize.py").write_text(PLANTED)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(ordinary, "MOST_FAILURES", 1)
    status = cli.main(["conform", "--verdicts", "--seed", "0", "--output", str(tmp_path / "out")])
    (path,) = (tmp_path / "out").iterdir()
    out = capsys.readouterr().out
    assert status == 1 and f"python {path}" in out and "For all launches" in out
    kernel = path.read_text().partition("@sk.kernel")[2].partition("if __name__")[0]
    assert len(kernel.strip().splitlines()) <= 5
    planted = subprocess.run([sys.executable, path], capture_output=True, text=True)
    assert planted.returncode == 1 and "a wrong proof of" in planted.stderr
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out == "the prover agrees with the model\n"
