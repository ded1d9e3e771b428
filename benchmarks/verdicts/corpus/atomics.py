"""Histograms, and other uses of atomics."""

import numpy as np

import surak as sk
from benchmarks.verdicts.case import case, floats, ints, zeros
from surak import Array, f32, i32, u8

BINS = 256
BYTES = ints(400, below=BINS).astype(np.uint8)


def counted(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.bincount(values, minlength=len(counts))


@case(2, 64, BYTES, zeros(BINS, dtype=i32), gives=counted)
def histogram(data: Array[u8], counts: Array[i32]) -> None:
    assert len(counts) == BINS
    bins = sk.shared(i32, BINS)
    for b in range(sk.thread_idx.x, BINS, sk.block_dim.x):
        bins[b] = 0
    sk.barrier()
    for i in range(sk.global_idx.x, len(data), sk.global_dim.x):
        sk.atomic_add(bins, data[i], 1)
    sk.barrier()
    for b in range(sk.thread_idx.x, BINS, sk.block_dim.x):
        sk.atomic_add(counts, b, bins[b])


@case(2, 64, BYTES, zeros(BINS, dtype=i32), fails="init")
def histogram_clears_a_quarter(data: Array[u8], counts: Array[i32]) -> None:
    assert len(counts) == BINS
    bins = sk.shared(i32, BINS)
    bins[sk.thread_idx.x] = 0
    sk.barrier()
    for i in range(sk.global_idx.x, len(data), sk.global_dim.x):
        sk.atomic_add(bins, data[i], 1)
    sk.barrier()
    for b in range(sk.thread_idx.x, BINS, sk.block_dim.x):
        sk.atomic_add(counts, b, bins[b])


@case(2, 128, ints(200, below=16), zeros(16, dtype=i32), gives=counted)
def masked_bins(keys: Array[i32], counts: Array[i32]) -> None:
    assert len(counts) >= 16
    bins = sk.shared(i32, 16)
    t = sk.thread_idx.x
    if t < 16:
        bins[t] = 0
    sk.barrier()
    if sk.global_idx.x < len(keys):
        sk.atomic_add(bins, keys[sk.global_idx.x] & 15, 1)
    sk.barrier()
    if t < 16 and bins[t] > 0:
        sk.atomic_add(counts, t, bins[t])


@case(2, 128, ints(200, below=16), zeros(16, dtype=i32), fails="races")
def masked_bins_merged_too_soon(keys: Array[i32], counts: Array[i32]) -> None:
    assert len(counts) >= 16
    bins = sk.shared(i32, 16)
    t = sk.thread_idx.x
    if t < 16:
        bins[t] = 0
    sk.barrier()
    if sk.global_idx.x < len(keys):
        sk.atomic_add(bins, keys[sk.global_idx.x] & 15, 1)
    if t < 16:
        sk.atomic_add(counts, t, bins[t])


@case(2, 32, floats(100) / 100, zeros(50, dtype=i32))
def float_bins(x: Array[f32], counts: Array[i32]) -> None:
    assert 0 < len(counts) <= 4096
    n = len(counts)
    bins = sk.shared(i32, len(counts))
    b = sk.thread_idx.x
    while b < n:
        bins[b] = 0
        b += sk.block_dim.x
    sk.barrier()
    for i in range(sk.global_idx.x, len(x), sk.global_dim.x):
        sk.atomic_add(bins, min(max(i32(x[i] * n), 0), n - 1), 1)
    sk.barrier()
    for b in range(sk.thread_idx.x, n, sk.block_dim.x):
        sk.atomic_add(counts, b, bins[b])


@case(4, 32, floats(100) / 100, zeros(50, dtype=i32), fails="bounds")
def float_bins_top_edge(x: Array[f32], counts: Array[i32]) -> None:
    assert len(counts) > 0
    i = sk.global_idx.x
    if i < len(x) and 0.0 <= x[i] <= 1.0:
        sk.atomic_add(counts, i32(x[i] * len(counts)), 1)


@case(2, 64, ints(100, below=10), zeros(10, dtype=i32), gives=counted)
def global_bins(keys: Array[i32], counts: Array[i32]) -> None:
    i = sk.global_idx.x
    if i < len(keys) and 0 <= keys[i] < len(counts):
        sk.atomic_add(counts, keys[i], 1)


@case(2, 64, ints(100, below=10), zeros(10, dtype=i32), fails="races")
def global_bins_not_atomic(keys: Array[i32], counts: Array[i32]) -> None:
    i = sk.global_idx.x
    if i < len(keys) and 0 <= keys[i] < len(counts):
        counts[keys[i]] += 1


@case(2, 64, ints(100), zeros(1, dtype=i32), gives=lambda x, best: x.max())
def largest(x: Array[i32], best: Array[i32]) -> None:
    assert len(best) == 1
    ours = sk.shared(i32, 1)
    if sk.thread_idx.x == 0:
        ours[0] = -(2**31)
    sk.barrier()
    if sk.global_idx.x < len(x):
        sk.atomic_max(ours, 0, x[sk.global_idx.x])
    sk.barrier()
    if sk.thread_idx.x == 0:
        sk.atomic_max(best, 0, ours[0])


@case(2, 64, ints(100), zeros(1, dtype=i32), fails="races")
def total_cleared_in_the_kernel(x: Array[i32], total: Array[i32]) -> None:
    assert len(total) == 1
    if sk.global_idx.x == 0:
        total[0] = 0
    sk.barrier()
    if sk.global_idx.x < len(x):
        sk.atomic_add(total, 0, x[sk.global_idx.x])
