"""Every row of the table in Metal and in HIP, run through g++ and the C++ shim."""

import dataclasses
import functools
import json
import random

import pytest
import sweep_batches as batches
from test_sweep_runs import all_pairs, drawn, launch, mistakes

import breadth
from surak import cli
from surak.analysis import needs
from surak.drivers import registry
from surak.drivers.gpu.program import Gpu
from surak.ir.types import F64, I32
from surak.runtime.emit import target_answer
from surak.targets import cfamily
from surak_conformance import emulation
from surak_conformance.edges import edges
from surak_conformance.kernels import compare
from surak_conformance.kernels.generator import kernel_for
from surak_conformance.kernels.runners import Emulated
from surak_conformance.kernels.source import kernel_source
from surak_conformance.shim import metal
from surak_models.kernels.execute import execute
from surak_proofs.ptx import rows
from surak_proofs.ptx.kernels import Batch

pytestmark = pytest.mark.needs("g++")
TARGETS = ["metal", "hip", "hip-wave64"]


def metal_lacks(row):
    if F64 in (*row.types, row.result):
        return "f64"
    return "64-bit atomics" if row.kind == "atomic" and row.type.bits == 64 else None


@functools.cache
def batch_for(target, group):
    """`to_int` is left to the rows of `cast`, which alone makes it, on a clamped operand."""
    whole = batches.batch(group)
    kept = (row for row in whole.results if row.name != "to_int")
    return Batch((r for r in kept if target != "metal" or not metal_lacks(r)), whole.threads)


def backend(target):
    return registry.device(emulation.provide(target)).backend


def runner(backend, batch):
    program = Gpu(backend).load(batch.kernel, batch.variant, cached=None)
    return functools.partial(launch, batch, program.run)


def assert_right(target, group):
    batch, rng = batch_for(target, group), random.Random(f"{group} {target}")
    run = runner(backend(target), batch)
    for _ in range(breadth.count(1, campaign=4)):
        assert list(mistakes(batch, run, drawn(batch, rng))) == []


@pytest.mark.parametrize("group", breadth.part(batches.GROUPS, "operations", "atomics"))
def test_every_row_in_metal_agrees_with_the_model(group):
    assert_right("metal", group)


@pytest.mark.parametrize("target", breadth.part(TARGETS[1:], "hip-wave64"))
@pytest.mark.parametrize("group", breadth.part(batches.GROUPS, "subgroups"))
def test_every_row_in_hip_agrees_with_the_model(group, target):
    assert_right(target, group)


@pytest.mark.campaign
@pytest.mark.parametrize("target", TARGETS[:2])
@pytest.mark.parametrize("group", ["operations", "atomics"])
def test_every_row_agrees_with_the_model_on_all_pairs_of_edges(group, target):
    batch = batch_for(target, group)
    run = runner(backend(target), batch)
    launches = all_pairs(batch, lambda type_: edges(type_.name), random.Random(0))
    found = [list(mistakes(batch, run, inputs)) for inputs in launches]
    assert found and not any(found)


def test_every_row_that_metal_does_not_run_is_refused():
    answer = functools.partial(target_answer, "metal")
    tables = rows.operations(), rows.atomics(), rows.subgroups(), rows.accesses()
    lacking = [row for table in tables for row in table if metal_lacks(row)]
    assert {metal_lacks(row) for row in lacking} == set(cfamily.DIALECTS["metal"].lacks)
    for row in lacking:
        refusals = needs.refusals(needs.of(Batch([row]).kernel), "metal", answer)
        assert (metal_lacks(row), "language") in [(r.feature, r.kind) for r in refusals], row


@pytest.mark.needs("clang")
@pytest.mark.parametrize("group", breadth.part(batches.USUAL, "atomics", "accesses", "subgroups"))
def test_every_pointer_in_metal_keeps_its_address_space(group):
    text = batches.emit(batch_for("metal", group), "metal").text
    metal.check_address_spaces(text)


def test_a_shuffle_that_forgets_the_upper_half_of_a_wave_is_caught():
    wide = backend("hip-wave64")
    support = {
        name: text.replace("sk_first_lane() + lane", "lane")
        for name, text in wide.dialect.support.items()
    }
    wrong = dataclasses.replace(wide, dialect=dataclasses.replace(wide.dialect, support=support))
    batch = Batch((r for r in rows.subgroups() if (r.name, r.type) == ("reduce_add", I32)), 64)
    inputs = {key: list(range(64)) for key in batch.inputs}
    (mistake,) = mistakes(batch, runner(wrong, batch), inputs)
    assert "in thread 32" in mistake


@pytest.mark.needs("clang")
@pytest.mark.parametrize("target", breadth.part(TARGETS, "metal"))
@pytest.mark.parametrize("seed", breadth.part(range(30), 1, 2))
def test_a_generated_kernel_agrees_with_the_model(seed, target, tmp_path, monkeypatch):
    def checked(text):
        metal.check_address_spaces(text)
        return compiled(text)

    compiled = metal.Function
    monkeypatch.setattr(metal, "Function", checked)
    case = kernel_for(seed, lacks=set(backend(target).dialect.lacks))
    run = execute(case, 32)
    module = compare.load(kernel_source(case), tmp_path)
    assert not compare.disagreement(module, case, compare.expectation(run), Emulated(target))


@pytest.mark.usefixtures("quick_workers")
def test_conform_says_that_it_ran_a_shim_and_counts_what_was_refused(capsys, tmp_path):
    command = f"conform --target metal --count 1 --seed 0 --json --output {tmp_path}"
    assert cli.main(command.split()) == 0
    report = json.loads(capsys.readouterr().out)
    assert "C++ shim; not Apple's compiler" in report["emulations"]["emulated-metal"]
    assert (report["kernels"], sum(report["refused"].values())) == (1, 1)
