"""Block sizes that are no power of two, unsigned indices, and tiles of other shapes."""

import numpy as np

import surak as sk
from benchmarks.verdicts.case import by_block, case, floats, ints, zeros
from surak import Array, f32, i32, u32


@case(2, 96, floats(150), zeros(2), gives=lambda x, out: by_block(x, 96).sum(axis=1))
def sum_rounds_up(x: Array[f32], out: Array[f32]) -> None:
    assert len(out) >= sk.grid_dim.x
    tile = sk.shared(f32, sk.block_dim.x)
    t, i = sk.thread_idx.x, sk.global_idx.x
    tile[t] = x[i] if i < len(x) else 0.0
    left = sk.block_dim.x
    while left > 1:
        sk.barrier()
        half = (left + 1) // 2
        if t + half < left:
            tile[t] += tile[t + half]
        left = half
    if t == 0:
        out[sk.block_idx.x] = tile[0]


@case(2, 96, floats(150), zeros(2), fails="bounds")
def sum_assumes_a_power_of_two(x: Array[f32], out: Array[f32]) -> None:
    assert len(out) >= sk.grid_dim.x
    tile = sk.shared(f32, sk.block_dim.x)
    t, i = sk.thread_idx.x, sk.global_idx.x
    tile[t] = x[i] if i < len(x) else 0.0
    s = 1
    while s < sk.block_dim.x:
        sk.barrier()
        if t & (2 * s - 1) == 0:
            tile[t] += tile[t + s]
        s <<= 1
    if t == 0:
        out[sk.block_idx.x] = tile[0]


@case(1, 128, floats(100), 100, gives=lambda x, n: np.r_[x[:50] + x[50:], x[50:]])
def fold_in_half(x: Array[f32], n: u32) -> None:
    assert n <= u32(len(x))
    i, half = u32(sk.global_idx.x), (n + 1) >> 1
    if i + half < n:
        x[i] += x[i + half]


@case(1, 128, floats(100), zeros(100), 100, ever="bounds")
def unsigned_count_wraps_at_zero(x: Array[f32], y: Array[f32], n: u32) -> None:
    assert n == u32(len(x)) == u32(len(y))
    i = u32(sk.global_idx.x)
    if i < n - 1:
        y[i] = x[i + 1] - x[i]


@case(2, 64, floats(100), zeros(100), gives=lambda x, y: np.convolve(x, [1, 0, 1], "same"))
def overlapping_tiles(x: Array[f32], y: Array[f32]) -> None:
    assert len(x) == len(y)
    tile = sk.shared(f32, sk.block_dim.x)
    t = sk.thread_idx.x
    i = sk.block_idx.x * (sk.block_dim.x - 2) + t - 1
    tile[t] = x[i] if 0 <= i < len(x) else 0.0
    sk.barrier()
    if 0 < t < sk.block_dim.x - 1 and i < len(y):
        y[i] = tile[t - 1] + tile[t + 1]


@case(2, 64, floats(100), zeros(100), fails="races")
def overlapping_tiles_write_their_edges(x: Array[f32], y: Array[f32]) -> None:
    assert len(x) == len(y)
    tile = sk.shared(f32, sk.block_dim.x)
    t = sk.thread_idx.x
    i = sk.block_idx.x * (sk.block_dim.x - 2) + t - 1
    tile[t] = x[i] if 0 <= i < len(x) else 0.0
    sk.barrier()
    if 0 <= i < len(y):
        y[i] = tile[max(t - 1, 0)] + tile[min(t + 1, sk.block_dim.x - 1)]


@case(1, 32, ints(96), gives=np.cumsum)
def scan_with_a_carry(x: Array[i32]) -> None:
    assert sk.grid_dim.x == 1
    tile = sk.shared(i32, 32)
    t, carry = sk.thread_idx.x, 0
    for start in range(0, len(x), 32):
        tile[t] = x[start + t] if start + t < len(x) else 0
        for level in range(5):
            sk.barrier()
            left = tile[t - 2**level] if t >= 2**level else 0
            sk.barrier()
            tile[t] += left
        sk.barrier()
        if start + t < len(x):
            x[start + t] = tile[t] + carry
        carry += tile[31]
        sk.barrier()


@case(1, 32, ints(96), fails="races")
def scan_reads_its_carry_too_late(x: Array[i32]) -> None:
    assert sk.grid_dim.x == 1
    tile = sk.shared(i32, 32)
    t, carry = sk.thread_idx.x, 0
    for start in range(0, len(x), 32):
        tile[t] = x[start + t] if start + t < len(x) else 0
        for level in range(5):
            sk.barrier()
            left = tile[t - 2**level] if t >= 2**level else 0
            sk.barrier()
            tile[t] += left
        sk.barrier()
        if start + t < len(x):
            x[start + t] = tile[t] + carry
        carry += tile[31]


@case(1, 48, floats(48 * 3), zeros(48), gives=lambda xyz, out: xyz.reshape(-1, 3).sum(axis=1))
def staged_triples(xyz: Array[f32], out: Array[f32]) -> None:
    assert len(out) == sk.global_dim.x == len(xyz) // 3
    tile = sk.shared(f32, 3 * sk.block_dim.x)
    t, size = sk.thread_idx.x, sk.block_dim.x
    for k in range(3):
        tile[k * size + t] = xyz[(3 * sk.block_idx.x + k) * size + t]
    sk.barrier()
    out[sk.global_idx.x] = tile[3 * t] + tile[3 * t + 1] + tile[3 * t + 2]


@case(1, 48, floats(48 * 3), zeros(48), fails="races init")
def staged_triples_without_barrier(xyz: Array[f32], out: Array[f32]) -> None:
    assert len(out) == sk.global_dim.x == len(xyz) // 3
    tile = sk.shared(f32, 3 * sk.block_dim.x)
    t, size = sk.thread_idx.x, sk.block_dim.x
    for k in range(3):
        tile[k * size + t] = xyz[(3 * sk.block_idx.x + k) * size + t]
    out[sk.global_idx.x] = tile[3 * t] + tile[3 * t + 1] + tile[3 * t + 2]


@case(1, 128, floats(100) - 50, zeros(1, dtype=i32), gives=lambda x, positives: 50)
def private_counts(x: Array[f32], positives: Array[i32]) -> None:
    assert len(positives) == 1
    counts = sk.shared(i32, 2 * sk.block_dim.x)
    t, size = sk.thread_idx.x, sk.block_dim.x
    for side in range(2):
        counts[side * size + t] = 0
    for i in range(sk.global_idx.x, len(x), sk.global_dim.x):
        counts[i32(x[i] > 0.0) * size + t] += 1
    sk.barrier()
    if t == 0:
        for k in range(size, 2 * size):
            sk.atomic_add(positives, 0, counts[k])


@case(1, 128, floats(100) - 50, zeros(1, dtype=i32), zeros(30), fails="bounds")
def keep_positives_without_room(x: Array[f32], count: Array[i32], kept: Array[f32]) -> None:
    assert len(count) == 1
    i = sk.global_idx.x
    if i < len(x) and x[i] > 0.0:
        kept[sk.atomic_add(count, 0, 1)] = x[i]
