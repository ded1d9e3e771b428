"""Tree reductions in shared memory."""

import surak as sk
from benchmarks.verdicts.case import by_block, case, floats, zeros
from surak import Array, Array2, f32


def sums_of(size: int):
    return lambda x, out: by_block(x, size).sum(axis=1)


@sk.func
def block_max(tile, value):
    t = sk.thread_idx.x
    tile[t] = value
    sk.barrier()
    half = sk.block_dim.x // 2
    while half > 0:
        if t < half:
            tile[t] = max(tile[t], tile[t + half])
        sk.barrier()
        half //= 2
    return tile[0]


@case(1, 1024, floats(1000), zeros(1), gives=sums_of(1024))
def sequential(x: Array[f32], out: Array[f32]) -> None:
    assert len(out) >= sk.grid_dim.x
    tile = sk.shared(f32, sk.block_dim.x)
    t, i = sk.thread_idx.x, sk.global_idx.x
    tile[t] = x[i] if i < len(x) else 0.0
    sk.barrier()
    s = sk.block_dim.x >> 1
    while s > 0:
        if t < s:
            tile[t] += tile[t + s]
        sk.barrier()
        s >>= 1
    if t == 0:
        out[sk.block_idx.x] = tile[0]


@case(2, 128, floats(200), zeros(2), fails="init")
def sequential_tail_unwritten(x: Array[f32], out: Array[f32]) -> None:
    assert len(out) >= sk.grid_dim.x
    tile = sk.shared(f32, sk.block_dim.x)
    t, i = sk.thread_idx.x, sk.global_idx.x
    if i < len(x):
        tile[t] = x[i]
    sk.barrier()
    s = sk.block_dim.x >> 1
    while s > 0:
        if t < s:
            tile[t] += tile[t + s]
        sk.barrier()
        s >>= 1
    if t == 0:
        out[sk.block_idx.x] = tile[0]


@case(2, 128, floats(200), zeros(2), gives=sums_of(128))
def interleaved(x: Array[f32], out: Array[f32]) -> None:
    assert len(out) == sk.grid_dim.x
    tile = sk.shared(f32, 128)
    t = sk.thread_idx.x
    tile[t] = 0.0
    if sk.global_idx.x < len(x):
        tile[t] = x[sk.global_idx.x]
    s = 1
    while s < 128:
        sk.barrier()
        if t % (2 * s) == 0:
            tile[t] += tile[t + s]
        s *= 2
    if t == 0:
        out[sk.block_idx.x] = tile[0]


@case(2, 128, floats(200), zeros(2), fails="barriers")
def interleaved_barrier_in_the_branch(x: Array[f32], out: Array[f32]) -> None:
    assert len(out) == sk.grid_dim.x
    tile = sk.shared(f32, 128)
    t = sk.thread_idx.x
    tile[t] = x[sk.global_idx.x] if sk.global_idx.x < len(x) else 0.0
    sk.barrier()
    s = 1
    while s < 128:
        if t % (2 * s) == 0:
            tile[t] += tile[t + s]
            sk.barrier()
        s *= 2
    if t == 0:
        out[sk.block_idx.x] = tile[0]


@case(1, 256, floats(256), zeros(1), gives=sums_of(256))
def strided_index(x: Array[f32], out: Array[f32]) -> None:
    assert len(x) == sk.global_dim.x and len(out) == sk.grid_dim.x
    tile = sk.shared(f32, 256)
    t = sk.thread_idx.x
    tile[t] = x[sk.global_idx.x]
    sk.barrier()
    for level in range(8):
        s = 1 << level
        k = 2 * s * t
        if k < 256:
            tile[k] += tile[k + s]
        sk.barrier()
    if t == 0:
        out[sk.block_idx.x] = tile[0]


@case(1, 256, floats(256), zeros(1), fails="bounds")
def strided_index_one_level_too_many(x: Array[f32], out: Array[f32]) -> None:
    assert len(x) == sk.global_dim.x and len(out) == sk.grid_dim.x
    tile = sk.shared(f32, 256)
    t = sk.thread_idx.x
    tile[t] = x[sk.global_idx.x]
    sk.barrier()
    for level in range(9):
        s = 1 << level
        k = 2 * s * t
        if k < 256:
            tile[k] += tile[k + s]
        sk.barrier()
    if t == 0:
        out[sk.block_idx.x] = tile[0]


@case(2, 64, floats(230), zeros(2), gives=sums_of(128))
def two_each(x: Array[f32], out: Array[f32]) -> None:
    assert len(out) >= sk.grid_dim.x and sk.grid_dim.x <= 2**20
    tile = sk.shared(f32, 64)
    t = sk.thread_idx.x
    i = sk.block_idx.x * 128 + t
    total = x[i] if i < len(x) else 0.0
    if i + 64 < len(x):
        total += x[i + 64]
    tile[t] = total
    for level in range(5, -1, -1):
        sk.barrier()
        if t < 1 << level:
            tile[t] += tile[t + (1 << level)]
    if t == 0:
        out[sk.block_idx.x] = tile[0]


@case(2, 64, floats(230), zeros(1), fails="races")
def two_each_blocks_share_the_total(x: Array[f32], out: Array[f32]) -> None:
    assert len(out) == 1 and sk.grid_dim.x <= 2**20
    tile = sk.shared(f32, 64)
    t = sk.thread_idx.x
    i = sk.block_idx.x * 128 + t
    total = x[i] if i < len(x) else 0.0
    if i + 64 < len(x):
        total += x[i + 64]
    tile[t] = total
    for level in range(5, -1, -1):
        sk.barrier()
        if t < 1 << level:
            tile[t] += tile[t + (1 << level)]
    if t == 0:
        out[0] += tile[0]


@case(1, 128, floats(300), zeros(1), gives=lambda x, out: x.sum())
def subgroup_tail(x: Array[f32], out: Array[f32]) -> None:
    assert len(out) >= 1
    partial = sk.shared(f32, 128)
    total = 0.0
    for i in range(sk.global_idx.x, len(x), sk.global_dim.x):
        total += x[i]
    total = sk.subgroup_reduce(total, "add")
    if sk.lane_id() == 0:
        partial[sk.subgroup_id()] = total
    sk.barrier()
    if sk.subgroup_id() == 0:
        groups = sk.block_dim.x // sk.subgroup_size()
        total = sk.subgroup_reduce(partial[sk.lane_id()] if sk.lane_id() < groups else 0.0, "add")
        if sk.lane_id() == 0:
            sk.atomic_add(out, 0, total)


@case(1, 64, floats(64), zeros(1), fails="races")
def tail_assumes_lanes_in_step(x: Array[f32], out: Array[f32]) -> None:
    assert len(x) == sk.global_dim.x and len(out) == sk.grid_dim.x
    tile = sk.shared(f32, 64)
    t = sk.thread_idx.x
    tile[t] = x[sk.global_idx.x]
    sk.barrier()
    if t < 32:
        tile[t] += tile[t + 32]
        tile[t] += tile[t + 16]
        tile[t] += tile[t + 8]
        tile[t] += tile[t + 4]
        tile[t] += tile[t + 2]
        tile[t] += tile[t + 1]
    if t == 0:
        out[sk.block_idx.x] = tile[0]


@case(1, 64, floats(64), zeros(1), gives=sums_of(64))
def tail_with_subgroup_barriers(x: Array[f32], out: Array[f32]) -> None:
    assert len(x) == sk.global_dim.x and len(out) == sk.grid_dim.x
    tile = sk.shared(f32, 64)
    t = sk.thread_idx.x
    tile[t] = x[sk.global_idx.x]
    sk.barrier()
    if t < 32:
        s = 32
        while s > 0:
            if t < s:
                tile[t] += tile[t + s]
            sk.subgroup_barrier()
            s //= 2
    if t == 0:
        out[sk.block_idx.x] = tile[0]


@case(2, 64, floats(100), zeros(1), fails="barriers")
def shuffle_under_the_guard(x: Array[f32], out: Array[f32]) -> None:
    assert len(out) >= 1
    if sk.global_idx.x < len(x):
        total = x[sk.global_idx.x]
        for level in range(5):
            total += sk.subgroup_shuffle_down(total, 16 >> level)
        if sk.lane_id() == 0:
            sk.atomic_add(out, 0, total)


@case(2, 32, floats(3, 32), gives=lambda a: a - a.max(axis=1, keepdims=True))
def rows_less_their_max(a: Array2[f32]) -> None:
    assert a.shape[1] == sk.block_dim.x
    tile = sk.shared(f32, sk.block_dim.x)
    for row in range(sk.block_idx.x, a.shape[0], sk.grid_dim.x):
        a[row, sk.thread_idx.x] -= block_max(tile, a[row, sk.thread_idx.x])
        sk.barrier()


@case(2, 32, floats(3, 32), fails="races")
def rows_reuse_the_tile_too_soon(a: Array2[f32]) -> None:
    assert a.shape[1] == sk.block_dim.x
    tile = sk.shared(f32, sk.block_dim.x)
    for row in range(sk.block_idx.x, a.shape[0], sk.grid_dim.x):
        a[row, sk.thread_idx.x] -= block_max(tile, a[row, sk.thread_idx.x])
