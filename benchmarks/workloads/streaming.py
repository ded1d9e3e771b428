"""One-dimensional kernels that are bound by memory."""

import numpy as np

import surak as sk
from benchmarks.contenders import Problem, two_functions
from benchmarks.model import Setup, Trial, Workload
from benchmarks.peers.numba import NUMBA, parallel, prange
from benchmarks.workloads.data import BLOCK, Inputs, blank, blocks
from surak import Array, f32, i32


@sk.kernel
def saxpy_kernel(a: f32, x: Array[f32], y: Array[f32]) -> None:
    i = sk.global_idx.x
    if i < len(x):
        y[i] = a * x[i] + y[i]


@parallel
def saxpy_numba(a, x, y):
    for i in prange(len(x)):
        y[i] = a * x[i] + y[i]


def saxpy_problem(n: int, launches: int = 1) -> Problem:
    inputs = Inputs()
    a, x, y = np.float32(2.5), inputs.uniform(n), inputs.uniform(n)
    expected = y
    for _ in range(launches):
        expected = a * x + expected
    return Problem((a, x, y), expected)


def saxpy(setup: Setup) -> Trial:
    n = setup.size(2**24, 2**10)
    return two_functions(f"{n:,}", saxpy_problem(n), saxpy_kernel[blocks(n), BLOCK], saxpy_numba)


@sk.kernel
def grid_stride_kernel(a: f32, x: Array[f32], y: Array[f32]) -> None:
    for i in range(sk.global_idx.x, len(x), sk.global_dim.x):
        y[i] = a * x[i] + y[i]


def grid_stride(setup: Setup) -> Trial:
    n, grid = setup.size((20_000_003, 128), (2001, 2))
    launch = grid_stride_kernel[grid, BLOCK]
    return two_functions(f"{n:,}, {grid} blocks", saxpy_problem(n), launch, saxpy_numba)


@sk.kernel
def gather_kernel(table: Array[f32], index: Array[i32], out: Array[f32]) -> None:
    i = sk.global_idx.x
    out[i] = table[index[i]]


@parallel
def gather_numba(table, index, out):
    for i in prange(len(index)):
        out[i] = table[index[i]]


def gather(setup: Setup) -> Trial:
    n, entries = setup.size((10_000_019, 1_000_003), (1001, 101))
    inputs = Inputs()
    table, index = inputs.uniform(entries), inputs.integers(n, entries, np.int32)
    problem = Problem((table, index, blank(n)), table[index])
    return two_functions(f"{n:,} from {entries:,}", problem, gather_kernel.over(n), gather_numba)


WORKLOADS = [
    Workload("saxpy", saxpy, NUMBA, target=0.9),
    Workload("saxpy-grid-stride", grid_stride, NUMBA),
    Workload("gather", gather, NUMBA),
]
