"""Sorting networks."""

import numpy as np

import surak as sk
from benchmarks.verdicts.case import by_block, case, ints
from surak import Array, i32

N = 64


@sk.func
def order(x, low, high, ascending):
    a, b = x[low], x[high]
    if (a > b) == ascending:
        x[low], x[high] = b, a


def sorted_by(size: int):
    return lambda x: np.sort(by_block(x, size)).ravel()


@case(1, 256, ints(256), gives=sorted_by(256))
def bitonic_shared(x: Array[i32]) -> None:
    assert len(x) == sk.global_dim.x
    keys = sk.shared(i32, sk.block_dim.x)
    t = sk.thread_idx.x
    keys[t] = x[sk.global_idx.x]
    sk.barrier()
    k = 2
    while k <= sk.block_dim.x:
        j = k >> 1
        while j > 0:
            if t ^ j > t:
                order(keys, t, t ^ j, t & k == 0)
            sk.barrier()
            j >>= 1
        k <<= 1
    x[sk.global_idx.x] = keys[t]


@case(1, N, ints(N), fails="races")
def bitonic_barrier_in_the_outer_loop(x: Array[i32]) -> None:
    assert len(x) == sk.global_dim.x
    keys = sk.shared(i32, sk.block_dim.x)
    t = sk.thread_idx.x
    keys[t] = x[sk.global_idx.x]
    sk.barrier()
    k = 2
    while k <= sk.block_dim.x:
        j = k >> 1
        while j > 0:
            if t ^ j > t:
                order(keys, t, t ^ j, t & k == 0)
            j >>= 1
        sk.barrier()
        k <<= 1
    x[sk.global_idx.x] = keys[t]


@case(2, N // 2, ints(2 * N), gives=sorted_by(N))
def bitonic_pairs(x: Array[i32]) -> None:
    assert len(x) // N == sk.grid_dim.x
    t, base = sk.thread_idx.x, sk.block_idx.x * N
    for stage in range(1, 7):
        for step in range(stage - 1, -1, -1):
            stride = 1 << step
            low = 2 * t - (t & (stride - 1))
            order(x, base + low, base + low + stride, low & (1 << stage) == 0)
            sk.barrier()


@case(2, N // 2, ints(2 * N), fails="races")
def bitonic_pairs_blocks_overlap(x: Array[i32]) -> None:
    assert len(x) // N == sk.grid_dim.x
    t, base = sk.thread_idx.x, sk.block_idx.x * sk.block_dim.x
    for stage in range(1, 7):
        for step in range(stage - 1, -1, -1):
            stride = 1 << step
            low = 2 * t - (t & (stride - 1))
            order(x, base + low, base + low + stride, low & (1 << stage) == 0)
            sk.barrier()


@case(2, 128, ints(256), 16, 64)
def bitonic_step(x: Array[i32], j: i32, k: i32) -> None:
    i = sk.global_idx.x
    partner = i ^ j
    if i < partner < len(x):
        order(x, i, partner, i & k == 0)


@case(2, 128, ints(256), 16, 64, fails="races")
def bitonic_step_both_partners_swap(x: Array[i32], j: i32, k: i32) -> None:
    assert j > 0
    i = sk.global_idx.x
    partner = i ^ j
    if i < len(x) and partner < len(x):
        order(x, min(i, partner), max(i, partner), i & k == 0)


@case(2, 64, ints(256), 16, 64)
def bitonic_step_by_pairs(x: Array[i32], j: i32, k: i32) -> None:
    assert 0 < j <= 2**29 and len(x) <= 2**30
    pair = sk.global_idx.x
    if pair >= len(x) // 2:
        return
    low = pair // j * 2 * j + pair % j
    if low + j < len(x):
        order(x, low, low + j, low & k == 0)


@case(2, 128, ints(200), 16, 64, fails="bounds")
def bitonic_step_assumes_a_power_of_two(x: Array[i32], j: i32, k: i32) -> None:
    i = sk.global_idx.x
    partner = i ^ j
    if i < len(x) and partner > i:
        order(x, i, partner, i & k == 0)


@case(1, 32, ints(41), gives=np.sort)
def odd_even(x: Array[i32]) -> None:
    assert sk.grid_dim.x == 1 and len(x) <= 2 * sk.block_dim.x
    for phase in range(len(x)):
        i = 2 * sk.thread_idx.x + phase % 2
        if i + 1 < len(x):
            order(x, i, i + 1, True)
        sk.barrier()


@case(2, 32, ints(80), fails="races")
def odd_even_across_blocks(x: Array[i32]) -> None:
    assert sk.grid_dim.x <= 1024
    for phase in range(len(x)):
        i = 2 * sk.global_idx.x + phase % 2
        if i + 1 < len(x):
            order(x, i, i + 1, True)
        sk.barrier()
