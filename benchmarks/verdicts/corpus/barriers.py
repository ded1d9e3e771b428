"""Barriers under conditions, and in loops that may not run."""

import numpy as np

import surak as sk
from benchmarks.verdicts.case import by_block, case, floats, ints
from surak import Array, f32, i32

BLOCK = 64


@sk.func
def mirror(x, i):
    tile = sk.shared(f32, BLOCK)
    tile[sk.thread_idx.x] = x[i]
    sk.barrier()
    x[i] = tile[BLOCK - 1 - sk.thread_idx.x]
    sk.barrier()


def mirrored(x: np.ndarray) -> np.ndarray:
    return by_block(x, BLOCK)[:, ::-1].ravel()


@case(3, BLOCK, floats(128), gives=mirrored)
def whole_blocks_return(x: Array[f32]) -> None:
    assert len(x) % BLOCK == 0
    if sk.global_idx.x >= len(x):
        return
    mirror(x, sk.global_idx.x)


@case(3, BLOCK, floats(128), ever="barriers", gives=mirrored)
def part_of_a_block_may_return(x: Array[f32]) -> None:
    if sk.global_idx.x >= len(x):
        return
    mirror(x, sk.global_idx.x)


@case(2, BLOCK, floats(320), gives=mirrored)
def equal_trips(x: Array[f32]) -> None:
    assert len(x) % BLOCK == 0
    for i in range(sk.global_idx.x, len(x), sk.global_dim.x):
        mirror(x, i)


@case(2, BLOCK, floats(300), fails="barriers")
def unequal_trips(x: Array[f32]) -> None:
    for i in range(sk.global_idx.x, len(x), sk.global_dim.x):
        mirror(x, i)


@case(2, BLOCK, ints(2), floats(128))
def flag_for_each_block(wanted: Array[i32], x: Array[f32]) -> None:
    assert len(x) == sk.global_dim.x and len(wanted) == sk.grid_dim.x
    if wanted[sk.global_idx.x // BLOCK] != 0:
        mirror(x, sk.global_idx.x)


@case(2, BLOCK, ints(128, below=2), floats(128), fails="barriers")
def flag_for_each_thread(wanted: Array[i32], x: Array[f32]) -> None:
    assert len(x) == len(wanted) == sk.global_dim.x
    if wanted[sk.global_idx.x] != 0:
        mirror(x, sk.global_idx.x)


@case(1, BLOCK, floats(BLOCK), 2, gives=lambda x, rounds: x[::-1] / 4)
def at_least_one_round(x: Array[f32], rounds: i32) -> None:
    assert len(x) == sk.global_dim.x and rounds >= 1
    tile = sk.shared(f32, BLOCK)
    t = sk.thread_idx.x
    tile[t] = x[sk.global_idx.x]
    for _ in range(rounds):
        tile[t] *= 0.5
        sk.barrier()
    x[sk.global_idx.x] = tile[BLOCK - 1 - t]


@case(1, BLOCK, floats(BLOCK), 0, fails="races init")
def no_rounds_no_barrier(x: Array[f32], rounds: i32) -> None:
    assert len(x) == sk.global_dim.x and rounds >= 0
    tile = sk.shared(f32, BLOCK)
    t = sk.thread_idx.x
    tile[t] = x[sk.global_idx.x]
    for _ in range(rounds):
        tile[t] *= 0.5
        sk.barrier()
    x[sk.global_idx.x] = tile[BLOCK - 1 - t]


@case(2, BLOCK, ints(2), floats(128))
def broadcast_flag(wanted: Array[i32], x: Array[f32]) -> None:
    assert len(x) == sk.global_dim.x and len(wanted) == sk.grid_dim.x
    flag = sk.shared(i32, 1)
    if sk.thread_idx.x == 0:
        flag[0] = wanted[sk.block_idx.x]
    sk.barrier()
    if flag[0] != 0:
        mirror(x, sk.global_idx.x)


@case(1, BLOCK, floats(BLOCK), fails="barriers")
def barrier_in_each_arm(x: Array[f32]) -> None:
    assert len(x) == sk.global_dim.x
    if sk.thread_idx.x < BLOCK // 2:
        x[sk.global_idx.x] += 1.0
        sk.barrier()
    else:
        x[sk.global_idx.x] -= 1.0
        sk.barrier()
