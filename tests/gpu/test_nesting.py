"""Rows of steps, and votes that show convergence, keep a kernel's meaning and its barriers.

They run on the PTX machine, which fails a barrier that a thread misses.
"""

import dataclasses
import random

import emulators
import numpy as np
import pytest
import test_poison

import breadth
from surak.drivers import registry
from surak.drivers.gpu.program import Gpu
from surak.targets.gpu import lowering, nesting

TRAITS = dataclasses.replace(emulators.SPARSE, votes_at_barriers=True, trusts_barriers=False)
APART = """
@sk.kernel
def k(plan: Array[i32], out: Array[i32], who: i32, when: i32):
    assert len(plan) == 8 and len(out) == sk.block_dim.x and sk.grid_dim.x == 1
    t = sk.thread_idx.x
{}
    out[t] += 1
"""
SHAPES = {
    "beside a barrier": "if plan[0] < 9:| if t > 3:|  return|else:| sk.barrier()",
    "of one trip": "while True:| sk.barrier()| if t > 3:|  break| else:|  out[t] = 5|  return",
}


@pytest.fixture
def in_rows(monkeypatch):
    """A device on which every branch and block is flattened."""
    monkeypatch.setattr(nesting, "_LEFT_ALONE", 0)
    monkeypatch.setattr(lowering, "shallow", lambda body, *_: nesting.in_rows(body))
    registry.provide("emulated-rows", Gpu(emulators.Lacking("ptx", traits=TRAITS)))
    return "emulated-rows"


def agree(kernel, name, seed):
    draw = random.Random(seed)
    for when in (0, 1, 3):
        args = np.array([draw.randrange(4) for _ in range(8)], np.int32), 33, when
        wanted = test_poison.outcome(kernel, "interp", *args)
        assert test_poison.outcome(kernel, name, *args) == wanted


@pytest.mark.parametrize("seed", breadth.part(range(150), *range(4)))
def test_a_flattened_kernel_agrees_with_the_interpreter(load, in_rows, seed):
    agree(load(test_poison.Program(seed).source).k, in_rows, seed)


@pytest.mark.parametrize("shape", SHAPES)
def test_an_exit_of_some_threads_does_not_come_to_decide_a_barrier(load, in_rows, shape):
    lines = "\n".join(f"    {line}" for line in SHAPES[shape].split("|"))
    agree(load(APART.format(lines)).k, in_rows, 0)
