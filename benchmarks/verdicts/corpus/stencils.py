"""Neighbours, read directly or through a tile with a halo."""

import numpy as np

import surak as sk
from benchmarks.verdicts.case import case, floats, zeros
from surak import Array, Array2, f32, i32

BLOCK = 64
RADIUS = 3
TILE = 8


@sk.func
def or_zero(x, i):
    return x[i] if 0 <= i < len(x) else 0.0


@sk.func
def clamped(image, row, col):
    return image[min(max(row, 0), image.shape[0] - 1), min(max(col, 0), image.shape[1] - 1)]


def window_sums(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.convolve(x, np.ones(2 * RADIUS + 1), "same")


def box_sums(image: np.ndarray, out: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, "edge"), (3, 3))
    return windows.sum(axis=(2, 3))


@case(1, 128, floats(100), zeros(100), gives=lambda u, out: np.pad(np.diff(u, 2), 1))
def laplace(u: Array[f32], out: Array[f32]) -> None:
    assert len(u) == len(out)
    i = sk.global_idx.x
    if 0 < i < len(u) - 1:
        out[i] = u[i - 1] - 2.0 * u[i] + u[i + 1]


@case(1, 128, floats(100), fails="races")
def laplace_in_place(u: Array[f32]) -> None:
    i = sk.global_idx.x
    if 0 < i < len(u) - 1:
        u[i] = u[i - 1] - 2.0 * u[i] + u[i + 1]


@case(2, BLOCK, floats(100), zeros(100), gives=window_sums)
def halo(x: Array[f32], y: Array[f32]) -> None:
    assert len(x) == len(y)
    tile = sk.shared(f32, BLOCK + 2 * RADIUS)
    t, i = sk.thread_idx.x, sk.global_idx.x
    tile[t + RADIUS] = or_zero(x, i)
    if t < RADIUS:
        tile[t] = or_zero(x, i - RADIUS)
        tile[t + BLOCK + RADIUS] = or_zero(x, i + BLOCK)
    sk.barrier()
    if i < len(y):
        total = 0.0
        for k in range(-RADIUS, RADIUS + 1):
            total += tile[t + RADIUS + k]
        y[i] = total


@case(2, BLOCK, floats(100), zeros(100), fails="init")
def halo_on_one_side(x: Array[f32], y: Array[f32]) -> None:
    assert len(x) == len(y)
    tile = sk.shared(f32, BLOCK + 2 * RADIUS)
    t, i = sk.thread_idx.x, sk.global_idx.x
    tile[t + RADIUS] = or_zero(x, i)
    if t < RADIUS:
        tile[t] = or_zero(x, i - RADIUS)
    sk.barrier()
    if i < len(y):
        total = 0.0
        for k in range(-RADIUS, RADIUS + 1):
            total += tile[t + RADIUS + k]
        y[i] = total


@case(2, 32, floats(60), zeros(60), RADIUS, gives=lambda x, y, radius: window_sums(x, y))
def cooperative(x: Array[f32], y: Array[f32], radius: i32) -> None:
    assert len(x) == len(y) and 0 <= radius <= 64
    tile = sk.shared(f32, sk.block_dim.x + 2 * radius)
    first = sk.block_idx.x * sk.block_dim.x - radius
    for k in range(sk.thread_idx.x, len(tile), sk.block_dim.x):
        tile[k] = or_zero(x, first + k)
    sk.barrier()
    total = 0.0
    for k in range(2 * radius + 1):
        total += tile[sk.thread_idx.x + k]
    if sk.global_idx.x < len(y):
        y[sk.global_idx.x] = total


@case(2, 32, floats(60), zeros(60), RADIUS, fails="races init")
def cooperative_without_barrier(x: Array[f32], y: Array[f32], radius: i32) -> None:
    assert len(x) == len(y) and 0 <= radius <= 64
    tile = sk.shared(f32, sk.block_dim.x + 2 * radius)
    first = sk.block_idx.x * sk.block_dim.x - radius
    for k in range(sk.thread_idx.x, len(tile), sk.block_dim.x):
        tile[k] = or_zero(x, first + k)
    total = 0.0
    for k in range(2 * radius + 1):
        total += tile[sk.thread_idx.x + k]
    if sk.global_idx.x < len(y):
        y[sk.global_idx.x] = total


@case((2, 2), (TILE, TILE), floats(11, 13), zeros(11, 13), gives=box_sums)
def box(image: Array2[f32], out: Array2[f32]) -> None:
    assert image.shape == out.shape and image.shape[0] > 0 and image.shape[1] > 0
    tile = sk.shared(f32, (TILE + 2, TILE + 2))
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    top, left = sk.block_idx.y * TILE - 1, sk.block_idx.x * TILE - 1
    for r in range(ty, TILE + 2, TILE):
        for c in range(tx, TILE + 2, TILE):
            tile[r, c] = clamped(image, top + r, left + c)
    sk.barrier()
    row, col = sk.global_idx.y, sk.global_idx.x
    if row < out.shape[0] and col < out.shape[1]:
        total = 0.0
        for dr in range(3):
            for dc in range(3):
                total += tile[ty + dr, tx + dc]
        out[row, col] = total


@case((2, 2), (TILE, TILE), floats(11, 13), zeros(11, 13), fails="init")
def box_without_corners(image: Array2[f32], out: Array2[f32]) -> None:
    assert image.shape == out.shape and image.shape[0] > 0 and image.shape[1] > 0
    tile = sk.shared(f32, (TILE + 2, TILE + 2))
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    row, col = sk.global_idx.y, sk.global_idx.x
    tile[ty + 1, tx + 1] = clamped(image, row, col)
    if tx == 0:
        tile[ty + 1, 0] = clamped(image, row, col - 1)
        tile[ty + 1, TILE + 1] = clamped(image, row, col + TILE)
    if ty == 0:
        tile[0, tx + 1] = clamped(image, row - 1, col)
        tile[TILE + 1, tx + 1] = clamped(image, row + TILE, col)
    sk.barrier()
    if row < out.shape[0] and col < out.shape[1]:
        total = 0.0
        for dr in range(3):
            for dc in range(3):
                total += tile[ty + dr, tx + dc]
        out[row, col] = total


@case((1, 2), (16, 16), floats(20, 14), zeros(20, 14))
def cross_flat_load(u: Array2[f32], out: Array2[f32]) -> None:
    assert u.shape == out.shape and u.shape[0] > 0 and u.shape[1] > 0
    tile = sk.shared(f32, (18, 18))
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    k = ty * 16 + tx
    while k < 18 * 18:
        r, c = k // 18, k % 18
        tile[r, c] = clamped(u, sk.block_idx.y * 16 + r - 1, sk.block_idx.x * 16 + c - 1)
        k += 256
    sk.barrier()
    row, col = sk.global_idx.y, sk.global_idx.x
    if row < u.shape[0] and col < u.shape[1]:
        across = tile[ty + 1, tx] + tile[ty + 1, tx + 2]
        out[row, col] = 0.25 * (across + tile[ty, tx + 1] + tile[ty + 2, tx + 1])


@case((1, 2), (16, 16), floats(20, 14), zeros(20, 14), fails="bounds")
def cross_forgets_the_last_row(u: Array2[f32], out: Array2[f32]) -> None:
    assert u.shape == out.shape
    row, col = sk.global_idx.y, sk.global_idx.x
    if 0 < row < u.shape[0] and 0 < col < u.shape[1] - 1:
        across = u[row, col - 1] + u[row, col + 1]
        out[row, col] = 0.25 * (across + u[row - 1, col] + u[row + 1, col])


@case(1, BLOCK, floats(BLOCK), 3)
def heat_ring(u: Array[f32], steps: i32) -> None:
    assert len(u) == sk.global_dim.x
    ring = sk.shared(f32, BLOCK)
    t = sk.thread_idx.x
    value = u[sk.global_idx.x]
    for _ in range(steps):
        ring[t] = value
        sk.barrier()
        value = 0.5 * (ring[(t - 1) % BLOCK] + ring[(t + 1) % BLOCK])
        sk.barrier()
    u[sk.global_idx.x] = value


@case(1, BLOCK, floats(BLOCK), 3, fails="races")
def heat_ring_open_back_edge(u: Array[f32], steps: i32) -> None:
    assert len(u) == sk.global_dim.x
    ring = sk.shared(f32, BLOCK)
    t = sk.thread_idx.x
    value = u[sk.global_idx.x]
    for _ in range(steps):
        ring[t] = value
        sk.barrier()
        value = 0.5 * (ring[(t - 1) % BLOCK] + ring[(t + 1) % BLOCK])
    u[sk.global_idx.x] = value
