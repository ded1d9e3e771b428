"""A run of elements for each thread, or for each block."""

import surak as sk
from benchmarks.verdicts.case import case, floats
from surak import Array, f32, i32

ITEMS = 4


@sk.func
def ceil_div(a, b):
    return (a + b - 1) // b


@case(2, 32, floats(250), gives=lambda x: 2 * x)
def four_each(x: Array[f32]) -> None:
    assert sk.global_dim.x <= 2**28
    start = sk.global_idx.x * ITEMS
    for k in range(ITEMS):
        if start + k < len(x):
            x[start + k] *= 2.0


@case(2, 32, floats(250), ever="bounds races", gives=lambda x: 2 * x)
def four_each_start_wraps(x: Array[f32]) -> None:
    start = sk.global_idx.x * ITEMS
    for k in range(ITEMS):
        if start + k < len(x):
            x[start + k] *= 2.0


@case(2, 32, floats(300), gives=lambda x: x + 1)
def even_shares(x: Array[f32]) -> None:
    assert len(x) <= 2**29 and sk.global_dim.x <= 2**29
    share = ceil_div(len(x), sk.global_dim.x)
    start = sk.global_idx.x * share
    for i in range(start, min(start + share, len(x))):
        x[i] += 1.0


@case(2, 32, floats(300), fails="bounds")
def even_shares_unclamped(x: Array[f32]) -> None:
    assert len(x) <= 2**29 and sk.global_dim.x <= 2**29
    share = ceil_div(len(x), sk.global_dim.x)
    start = sk.global_idx.x * share
    for i in range(start, start + share):
        x[i] += 1.0


@case(1, 64, floats(400), 7, gives=lambda x, size: x - 1)
def given_size(x: Array[f32], size: i32) -> None:
    assert 0 < size <= 1024 and sk.global_dim.x <= 2**20
    i = sk.global_idx.x * size
    end = min(i + size, len(x))
    while i < end:
        x[i] -= 1.0
        i += 1


@case(1, 64, floats(400), 7, fails="races")
def given_size_inclusive_end(x: Array[f32], size: i32) -> None:
    assert 0 < size <= 1024 and sk.global_dim.x <= 2**20
    i = sk.global_idx.x * size
    last = min(i + size, len(x) - 1)
    while i <= last:
        x[i] -= 1.0
        i += 1


@case(2, 128, floats(900), gives=lambda x: 3 * x)
def coalesced(x: Array[f32]) -> None:
    assert sk.grid_dim.x <= 65535
    base = sk.block_idx.x * sk.block_dim.x * ITEMS + sk.thread_idx.x
    for k in range(ITEMS):
        i = base + k * sk.block_dim.x
        if i >= len(x):
            break
        x[i] *= 3.0


@case(2, 128, floats(900), fails="races")
def coalesced_blocks_overlap(x: Array[f32]) -> None:
    assert sk.grid_dim.x <= 65535
    base = sk.block_idx.x * sk.block_dim.x + sk.thread_idx.x
    for k in range(ITEMS):
        i = base + k * sk.block_dim.x
        if i >= len(x):
            break
        x[i] *= 3.0


@case(2, 32, floats(200), gives=lambda x: x + 2)
def last_takes_the_rest(x: Array[f32]) -> None:
    me, threads = sk.global_idx.x, sk.global_dim.x
    share = len(x) // threads
    end = len(x) if me == threads - 1 else (me + 1) * share
    for i in range(me * share, end):
        x[i] += 2.0


@case(2, 32, floats(200), fails="races")
def last_of_each_block_takes_the_rest(x: Array[f32]) -> None:
    me = sk.global_idx.x
    share = len(x) // sk.global_dim.x
    end = len(x) if sk.thread_idx.x == sk.block_dim.x - 1 else (me + 1) * share
    for i in range(me * share, end):
        x[i] += 2.0
