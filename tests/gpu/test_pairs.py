"""64-bit integers as pairs of words, on the strict PTX machine, against the model."""

import dataclasses
import functools
import random

import emulators
import numpy as np
import pytest
import test_sweep_runs as sweeps

import breadth
from surak.drivers import registry
from surak.drivers.gpu.program import Gpu
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import F64, I64, U64
from surak.targets import gpu
from surak.targets.gpu import pair_rules
from surak_conformance.edges import edges
from surak_proofs.ptx import rows
from surak_proofs.ptx.kernels import Batch

WIDE = {I64, U64}
TRAITS = dataclasses.replace(emulators.SPARSE, has_wide_integers=False)
DEVICE = Gpu(emulators.Lacking("ptx", traits=TRAITS))
THREADS = 256


def wide_rows(*names):
    for row in rows.operations():
        types = {*row.types, row.result}
        if types & WIDE and F64 not in types and row.name in (names or [row.name]):
            yield row


def mistakes(batch, launches):
    run = functools.partial(
        sweeps.launch, batch, DEVICE.load(batch.kernel, batch.variant, None).run
    )
    return [mistake for inputs in launches for mistake in sweeps.mistakes(batch, run, inputs)]


def test_no_wide_type_is_left():
    batch = Batch(wide_rows())
    body = gpu.lower(batch.kernel, batch.variant, TRAITS).kernel.body
    assert WIDE.isdisjoint(x.type for x in (*walk.expressions(body), *walk.assigned(body)))


def test_every_row_agrees_with_the_model_on_drawn_values():
    batch, rng = Batch(wide_rows(), 64), random.Random(0)
    launches = (sweeps.drawn(batch, rng) for _ in range(breadth.count(1, campaign=30)))
    assert mistakes(batch, launches) == []


@pytest.mark.campaign
def test_every_row_agrees_with_the_model_on_all_pairs_of_edges():
    batch = Batch(wide_rows(), THREADS)
    launches = sweeps.all_pairs(batch, lambda type_: edges(type_.name), random.Random(0))
    assert mistakes(batch, launches) == []


@pytest.mark.campaign
def test_every_row_agrees_with_the_model_with_constant_operands():
    forms = [form for row in wide_rows() for form in rows.with_constants(row)]
    batch = Batch(forms, 16)
    assert mistakes(batch, [sweeps.drawn(batch, random.Random(0))]) == []


def hard_divisions(batch, rng):
    """Digits at their extremes make guesses too large, and near multiples test the last step."""

    def number():
        choices = (0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFE, 0xFFFF, rng.getrandbits(16))
        return sum(rng.choice(choices) << 16 * k for k in range(4)) >> rng.choice((0, 16, 32, 33))

    def pair():
        a, b = number(), max(number() >> rng.choice((0, rng.randrange(32))), 1)
        return rng.choice((a, a // b * b, max(a // b * b - 1, 0))), b

    drawn = [pair() for _ in range(batch.threads)]
    return {(type_, k): [type_.wrap(x[k]) for x in drawn] for type_, k in batch.inputs}


def test_division_agrees_with_the_model_where_its_guesses_are_wrong():
    batch, rng = Batch(wide_rows("quot", "rem"), THREADS), random.Random(0)
    launches = (hard_divisions(batch, rng) for _ in range(breadth.count(4, campaign=400)))
    assert mistakes(batch, launches) == []


def test_a_quotient_that_is_never_corrected_is_caught(monkeypatch):
    real = pair_rules.op

    def once_at_most(name, *args):
        is_twice = name == "select" and args[1] == ir.Const(2, pair_rules.U32)
        return ir.Const(1, pair_rules.U32) if is_twice else real(name, *args)

    monkeypatch.setattr(pair_rules, "op", once_at_most)
    batch, rng = (
        Batch((row for row in wide_rows("quot") if row.type is U64), THREADS),
        random.Random(0),
    )
    assert mistakes(batch, (hard_divisions(batch, rng) for _ in range(4)))


def test_casts_to_f32_break_ties_by_the_last_bit():
    batch = Batch((row for row in wide_rows("cast") if row.result.name == "f32"), 240)
    ties = [(1 << 24 | odd << 1 | 1) << places for odd in (0, 1) for places in range(40)]
    near = [tie + step for tie in ties for step in (-1, 0, 1)]
    launches = ({key: [key[0].wrap(s * x) for x in near] for key in batch.inputs} for s in (1, -1))
    assert mistakes(batch, launches) == []


def test_routines_take_and_give_wide_values_and_loops_count_in_them(load):
    kernel = load("""
        @sk.func(native={"ptx": "this text must not be used"})
        def mixed(a: i64, small: i32, b: u64) -> i64:
            return (a << small) ^ i64(b >> 7)

        @sk.kernel(index=i64, verify="off")
        def k(x: Array[i64], out: Array[i64], step: i64):
            i = sk.global_idx.x
            value = x[i]
            for j in range(value, value + 3 * step, step):
                value = mixed(value, 32, u64(j)) + (value << 32)
            out[i] = value
    """).k
    registry.provide("emulated-pairs", DEVICE)
    x = np.random.default_rng(0).integers(-(2**62), 2**62, 40)
    got, wanted = np.zeros_like(x), np.zeros_like(x)
    kernel.over(40)(x, got, 2**33 + 5, device="emulated-pairs")
    kernel.over(40)(x, wanted, 2**33 + 5, device="interp")
    assert got.tolist() == wanted.tolist() and wanted.all()
