"""Prefix sums within a block: Hillis and Steele's, and Blelloch's."""

import surak as sk
from benchmarks.verdicts.case import by_block, case, floats, ints
from surak import Array, f32, i32

N = 128


@sk.func
def padded(i):
    return i + (i >> 5)


def inclusive(size: int):
    return lambda x: by_block(x, size).cumsum(axis=1).ravel()[: len(x)]


def exclusive(size: int):
    return lambda x: inclusive(size)(x) - x


@case(1, 512, ints(500), gives=inclusive(512))
def two_barriers(x: Array[i32]) -> None:
    tile = sk.shared(i32, sk.block_dim.x)
    t, i = sk.thread_idx.x, sk.global_idx.x
    tile[t] = x[i] if i < len(x) else 0
    offset = 1
    while offset < sk.block_dim.x:
        sk.barrier()
        left = tile[t - offset] if t >= offset else 0
        sk.barrier()
        tile[t] += left
        offset *= 2
    if i < len(x):
        x[i] = tile[t]


@case(1, 64, ints(60), fails="races")
def one_barrier(x: Array[i32]) -> None:
    tile = sk.shared(i32, sk.block_dim.x)
    t, i = sk.thread_idx.x, sk.global_idx.x
    tile[t] = x[i] if i < len(x) else 0
    offset = 1
    while offset < sk.block_dim.x:
        sk.barrier()
        if t >= offset:
            tile[t] += tile[t - offset]
        offset *= 2
    if i < len(x):
        x[i] = tile[t]


@case(2, N, floats(2 * N), gives=inclusive(N))
def double_buffer(x: Array[f32]) -> None:
    assert len(x) == sk.global_dim.x
    tile = sk.shared(f32, (2, N))
    t = sk.thread_idx.x
    side = 0
    tile[side, t] = x[sk.global_idx.x]
    sk.barrier()
    for level in range(7):
        offset = 1 << level
        if t >= offset:
            tile[1 - side, t] = tile[side, t] + tile[side, t - offset]
        else:
            tile[1 - side, t] = tile[side, t]
        side = 1 - side
        sk.barrier()
    x[sk.global_idx.x] = tile[side, t]


@case(2, N, floats(2 * N), fails="init")
def double_buffer_without_the_copy(x: Array[f32]) -> None:
    assert len(x) == sk.global_dim.x
    tile = sk.shared(f32, (2, N))
    t = sk.thread_idx.x
    side = 0
    tile[side, t] = x[sk.global_idx.x]
    sk.barrier()
    for level in range(7):
        offset = 1 << level
        if t >= offset:
            tile[1 - side, t] = tile[side, t] + tile[side, t - offset]
        side = 1 - side
        sk.barrier()
    x[sk.global_idx.x] = tile[side, t]


@case(1, 64, ints(64), 64, gives=lambda x, n: x.cumsum())
def flat_buffers(x: Array[i32], n: i32) -> None:
    assert n == len(x) == sk.block_dim.x and sk.grid_dim.x == 1
    both = sk.shared(i32, 2 * n)
    t = sk.thread_idx.x
    source, target = 0, n
    both[t] = x[t]
    offset = 1
    while offset < n:
        sk.barrier()
        both[target + t] = both[source + t] + (both[source + t - offset] if t >= offset else 0)
        source, target = target, source
        offset <<= 1
    x[t] = both[source + t]


@case(1, 64, ints(64), 64, fails="races")
def flat_buffers_swapped_in_turn(x: Array[i32], n: i32) -> None:
    assert n == len(x) == sk.block_dim.x and sk.grid_dim.x == 1
    both = sk.shared(i32, 2 * n)
    t = sk.thread_idx.x
    source, target = 0, n
    both[t] = x[t]
    offset = 1
    while offset < n:
        sk.barrier()
        both[target + t] = both[source + t] + (both[source + t - offset] if t >= offset else 0)
        source = target
        target = source
        offset <<= 1
    x[t] = both[source + t]


@case(2, N, ints(200), gives=exclusive(N))
def blelloch(x: Array[i32]) -> None:
    tile = sk.shared(i32, N)
    t, i = sk.thread_idx.x, sk.global_idx.x
    tile[t] = x[i] if i < len(x) else 0
    d = 1
    while d < N:
        sk.barrier()
        k = (t + 1) * 2 * d - 1
        if k < N:
            tile[k] += tile[k - d]
        d *= 2
    if t == 0:
        tile[N - 1] = 0
    while d > 1:
        d //= 2
        sk.barrier()
        k = (t + 1) * 2 * d - 1
        if k < N:
            tile[k - d], tile[k] = tile[k], tile[k] + tile[k - d]
    sk.barrier()
    if i < len(x):
        x[i] = tile[t]


@case(2, N, ints(200), fails="races")
def blelloch_last_thread_clears(x: Array[i32]) -> None:
    tile = sk.shared(i32, N)
    t, i = sk.thread_idx.x, sk.global_idx.x
    tile[t] = x[i] if i < len(x) else 0
    d = 1
    while d < N:
        sk.barrier()
        k = (t + 1) * 2 * d - 1
        if k < N:
            tile[k] += tile[k - d]
        d *= 2
    if t == N - 1:
        tile[t] = 0
    while d > 1:
        d //= 2
        sk.barrier()
        k = (t + 1) * 2 * d - 1
        if k < N:
            tile[k - d], tile[k] = tile[k], tile[k] + tile[k - d]
    sk.barrier()
    if i < len(x):
        x[i] = tile[t]


@sk.func
def scan_padded(x, tile):
    """Two elements for each thread, with a gap after every 32 to spread them over the banks."""
    t, base = sk.thread_idx.x, sk.block_idx.x * N
    tile[padded(t)] = x[base + t]
    tile[padded(t + N // 2)] = x[base + t + N // 2]
    offset, active = 1, N >> 1
    while active > 0:
        sk.barrier()
        if t < active:
            tile[padded(offset * (2 * t + 2) - 1)] += tile[padded(offset * (2 * t + 1) - 1)]
        offset <<= 1
        active >>= 1
    if t == 0:
        tile[padded(N - 1)] = 0
    active = 1
    while active < N:
        offset >>= 1
        sk.barrier()
        if t < active:
            a, b = padded(offset * (2 * t + 1) - 1), padded(offset * (2 * t + 2) - 1)
            left = tile[a]
            tile[a] = tile[b]
            tile[b] += left
        active <<= 1
    sk.barrier()
    x[base + t] = tile[padded(t)]
    x[base + t + N // 2] = tile[padded(t + N // 2)]


@case(2, N // 2, ints(2 * N), gives=exclusive(N))
def blelloch_padded(x: Array[i32]) -> None:
    assert len(x) // N >= sk.grid_dim.x
    scan_padded(x, sk.shared(i32, N + N // 32))


@case(2, N // 2, ints(2 * N), fails="bounds")
def blelloch_no_room_for_padding(x: Array[i32]) -> None:
    assert len(x) // N >= sk.grid_dim.x
    scan_padded(x, sk.shared(i32, N))
