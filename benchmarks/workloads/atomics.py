"""Kernels that combine their threads' results with atomics, which Numba does without."""

import numpy as np

import surak as sk
from benchmarks.contenders import Problem, two_functions
from benchmarks.model import Setup, Trial, Workload
from benchmarks.peers.numba import NUMBA, parallel, prange, thread_count
from benchmarks.workloads.data import BLOCK, Inputs, blocks
from surak import Array, f32, i32, u8

BINS = 256


@sk.kernel
def histogram_global_kernel(values: Array[u8], bins: Array[i32]) -> None:
    sk.atomic_add(bins, values[sk.global_idx.x], 1)


@sk.kernel
def histogram_shared_kernel(values: Array[u8], bins: Array[i32]) -> None:
    counts = sk.shared(i32, BINS)
    for b in range(sk.thread_idx.x, BINS, sk.block_dim.x):
        counts[b] = 0
    sk.barrier()
    for i in range(sk.global_idx.x, len(values), sk.global_dim.x):
        sk.atomic_add(counts, values[i], 1)
    sk.barrier()
    for b in range(sk.thread_idx.x, BINS, sk.block_dim.x):
        sk.atomic_add(bins, b, counts[b])


@parallel
def count_in_parts(values, parts, bins):
    counts = np.empty((parts, BINS), np.int32)
    length = (len(values) + parts - 1) // parts
    for part in prange(parts):
        own = np.zeros(BINS, np.int32)
        for value in values[part * length : (part + 1) * length]:
            own[value] += 1
        counts[part] = own
    for part in range(parts):
        for b in range(BINS):
            bins[b] += counts[part, b]


def histogram_numba(values: np.ndarray, bins: np.ndarray) -> None:
    count_in_parts(values, thread_count(), bins)


def histogram_problem(n: int) -> Problem:
    values = Inputs().integers(n, BINS, np.uint8)
    return Problem((values, np.zeros(BINS, np.int32)), np.bincount(values, minlength=BINS))


def histogram_global(setup: Setup) -> Trial:
    n = setup.size(10_000_019, 2001)
    launch = histogram_global_kernel.over(n)
    return two_functions(f"{n:,}, {BINS} bins", histogram_problem(n), launch, histogram_numba)


def histogram_shared(setup: Setup) -> Trial:
    n, grid = setup.size((20_000_003, 128), (2001, 2))
    launch = histogram_shared_kernel[grid, BLOCK]
    size = f"{n:,}, {BINS} bins, {grid} blocks"
    return two_functions(size, histogram_problem(n), launch, histogram_numba)


@sk.kernel
def dot_kernel(x: Array[f32], y: Array[f32], out: Array[f32]) -> None:
    tile = sk.shared(f32, BLOCK)
    t = sk.thread_idx.x
    i = sk.global_idx.x
    tile[t] = x[i] * y[i] if i < len(x) else 0.0
    sk.barrier()
    step = sk.block_dim.x // 2
    while step > 0:
        if t < step:
            tile[t] += tile[t + step]
        sk.barrier()
        step //= 2
    if t == 0:
        sk.atomic_add(out, 0, tile[0])


@parallel
def dot_numba(x, y, out):
    total = np.float32(0)
    for i in prange(len(x)):
        total += x[i] * y[i]
    out[0] += total


def dot(setup: Setup) -> Trial:
    n, inputs = setup.size(16_000_057, 1001), Inputs()
    x, y = inputs.whole_floats(n), inputs.whole_floats(n)
    problem = Problem((x, y, np.zeros(1, np.float32)), np.array([(x * y).sum(dtype=np.float64)]))
    return two_functions(f"{n:,}", problem, dot_kernel[blocks(n), BLOCK], dot_numba)


WORKLOADS = [
    Workload("histogram-global", histogram_global, NUMBA),
    Workload("histogram-shared", histogram_shared, NUMBA),
    Workload("dot", dot, NUMBA),
]
