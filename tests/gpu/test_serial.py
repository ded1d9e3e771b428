"""One thread that runs a whole block gives what the block would.

The code runs on the PTX machine, which fails a read of what was never written.
"""

import random

import emulators
import numpy as np
import pytest
import test_poison

import breadth
from surak.targets import gpu
from surak_conformance.kernels import compare
from surak_conformance.kernels.generator import kernel_for
from surak_conformance.kernels.runners import OnDevice
from surak_conformance.kernels.source import kernel_source
from surak_models.kernels.execute import execute

KERNEL = """
@sk.kernel
def k(plan: Array[i32], out: Array[i32], n: i32):
    assert len(plan) == 8 and len(out) == 24 and sk.grid_dim.x == 2 and sk.grid_dim.y == 1
    t = sk.thread_idx.y * 4 + sk.thread_idx.x
    i = sk.block_idx.x * 12 + t
{}
"""
SHAPES = {
    "a thread's own value": "v = plan[t % 8]|sk.barrier()|out[i] = v",
    "a common value that moves": "v = plan[0]|sk.barrier()|v = v * 3 + n|sk.barrier()|out[i] = v",
    "a value that some threads change": (
        "v = plan[t % 8]|sk.barrier()|for j in range(t % 3):| v = plan[j]|sk.barrier()|out[i] = v"
    ),
    "a local array": (
        "a = sk.local(i32, 80)|a[plan[0] % 80] = i|sk.barrier()|out[i] = a[plan[0] % 80]"
    ),
    "a loop that the block shares": "v = t|for j in range(n):| v = v * 3 + plan[j % 8]|out[i] = v",
    "a loop of each thread's own": "v = 1|for j in range(t):| v = v * 3 + plan[j % 8]|out[i] = v",
    "a loop under a guard": "if i < n:| v = t| for j in range(n):|  v += plan[j % 8]| out[i] = v",
    "a value from before a guard": (
        "v = plan[t % 8]|if i < n:| for j in range(n):|  v += j| out[i] = v"
    ),
    "a guard after a vote": (
        "if i < n + 9:| if i >= n:|  for j in range(n):|   out[i] += plan[j % 8]"
    ),
    "a loop after some return": (
        "if t == 5:| out[i] = 1| return|for j in range(n):| out[i] += plan[j % 8]"
    ),
    "a continue after a barrier": (
        "for j in range(3 + n % 2):| sk.barrier()| if t % 3 == j:|  continue| out[i] += j + 1"
    ),
    "a return from a loop after a barrier": (
        "sk.barrier()|for j in range(t):| if plan[j % 8] == 5:|  out[i] = j|  return|out[i] = -1"
    ),
    "a value that a check may skip": (
        "v = plan[plan[t % 4]]|sk.barrier()|w = v * v|sk.barrier()|out[i] = w + w * w"
    ),
    "a break of the whole block": (
        "for j in range(n):| out[i] += t| if plan[j % 8] > 6:|  break| sk.barrier()"
    ),
    "a branch that only the solver sees agreed": "if t < 12 + n % 2:| sk.barrier()| out[i] = t",
    "short loops": "for a in range(3):| for b in range(4):|  out[i] += plan[a + b] * (t + b)",
}


def shaped(load, shape):
    lines = (
        " " * 4 * (1 + len(line) - len(line.lstrip())) + line.lstrip()
        for line in SHAPES[shape].split("|")
    )
    return load(KERNEL.format("\n".join(lines))).k


def result(kernel, device, n):
    out = np.zeros(24, np.int32)
    kernel[2, (4, 3)](np.array([3, 1, 4, 1, 5, 9, 2, 6], np.int32), out, n, device=device)
    return out.tolist()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_kernel_agrees_with_the_interpreter(load, shape):
    kernel = shaped(load, shape)
    for n in (0, 15):  # of the second's two blocks, one lies within it
        assert result(kernel, emulators.named("serial"), n) == result(kernel, "interp", n)


@pytest.mark.parametrize(
    ("shape", "kept"),
    [
        ("a thread's own value", 1),
        ("a common value that moves", 0),
        ("a loop that the block shares", 1),
        ("a loop under a guard", 1),
        ("a loop of each thread's own", None),
        ("short loops", None),
    ],
)
def test_only_what_differs_between_threads_is_kept_for_each(load, monkeypatch, shape, kept):
    made, lower = [], gpu.lower
    monkeypatch.setattr(gpu, "lower", lambda *args: made.append(lower(*args)) or made[-1])
    result(shaped(load, shape), emulators.named("serial"), 15)
    lowered = made[-1]
    assert lowered.looped == (None if kept is None else (4, 3, 1))
    assert len(lowered.declared) == (kept or 0)


@pytest.mark.parametrize("seed", breadth.part(range(300), 4, 18, 36))
def test_a_fault_among_barriers_is_reported(load, seed):
    program, draw = test_poison.Program(seed), random.Random(seed)
    kernel, device = load(program.source).k, emulators.named("serial")
    for when in (0, 1, 3, 5):
        plan = np.array([draw.randrange(4) for _ in range(8)], np.int32)
        args = plan, draw.choice([0, 7, 39]), when
        expected = test_poison.outcome(kernel, "interp:subgroup=1", *args)
        assert test_poison.outcome(kernel, device, *args) == expected, program.source


@pytest.mark.parametrize("seed", breadth.part(range(300), 1))
def test_a_generated_kernel_agrees_with_the_model(tmp_path, seed):
    case = kernel_for(seed)
    module = compare.load(kernel_source(case), tmp_path)
    expected, device = compare.expectation(execute(case, 1)), OnDevice(emulators.named("serial"))
    assert compare.disagreement(module, case, expected, device) is None
