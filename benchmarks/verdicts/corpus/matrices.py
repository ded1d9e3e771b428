"""Tiled transposes and matrix products."""

import numpy as np

import surak as sk
from benchmarks.verdicts.case import case, floats, zeros
from surak import Array, Array2, f32, i32

TILE = 8
A, B, C = floats(10, 19), floats(19, 13), zeros(10, 13)


@sk.func
def at(a, row, col):
    return a[row, col] if row < a.shape[0] and col < a.shape[1] else 0.0


def product(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return a @ b


@case((2, 1), (32, 8), floats(20, 40), zeros(40, 20), gives=lambda a, b: a.T)
def transpose(a: Array2[f32], b: Array2[f32]) -> None:
    assert a.shape[0] == b.shape[1] and a.shape[1] == b.shape[0] and sk.grid_dim.y <= 65535
    tile = sk.shared(f32, (32, 33))
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    left, top = sk.block_idx.x * 32, sk.block_idx.y * 32
    for j in range(0, 32, 8):
        if top + ty + j < a.shape[0] and left + tx < a.shape[1]:
            tile[ty + j, tx] = a[top + ty + j, left + tx]
    sk.barrier()
    for j in range(0, 32, 8):
        if left + ty + j < b.shape[0] and top + tx < b.shape[1]:
            b[left + ty + j, top + tx] = tile[tx, ty + j]


@case((3, 2), (TILE, TILE), floats(12, 20), zeros(20, 12), fails="init")
def transpose_forgets_to_turn_the_tile(a: Array2[f32], b: Array2[f32]) -> None:
    assert a.shape[0] == b.shape[1] and a.shape[1] == b.shape[0]
    tile = sk.shared(f32, (TILE, TILE + 1))
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    left, top = sk.block_idx.x * TILE, sk.block_idx.y * TILE
    if top + ty < a.shape[0] and left + tx < a.shape[1]:
        tile[ty, tx] = a[top + ty, left + tx]
    sk.barrier()
    if left + ty < b.shape[0] and top + tx < b.shape[1]:
        b[left + ty, top + tx] = tile[ty, tx]


@case(
    (2, 1),
    (16, 16),
    floats(240),
    zeros(240),
    20,
    12,
    gives=lambda a, b, width, height: a.reshape(height, width).T.ravel(),
)
def flat_transpose(a: Array[f32], b: Array[f32], width: i32, height: i32) -> None:
    assert 0 < width <= 32768 and 0 < height <= 32768 and len(a) == len(b) == width * height
    tile = sk.shared(f32, 16 * 17)
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    x, y = sk.global_idx.x, sk.global_idx.y
    if x < width and y < height:
        tile[ty * 17 + tx] = a[y * width + x]
    sk.barrier()
    x, y = sk.block_idx.y * 16 + tx, sk.block_idx.x * 16 + ty
    if x < height and y < width:
        b[y * height + x] = tile[tx * 17 + ty]


@case((2, 1), (16, 16), floats(240), zeros(240), 20, 12, fails="races init")
def flat_transpose_without_barrier(a: Array[f32], b: Array[f32], width: i32, height: i32) -> None:
    assert 0 < width <= 32768 and 0 < height <= 32768 and len(a) == len(b) == width * height
    tile = sk.shared(f32, 16 * 17)
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    x, y = sk.global_idx.x, sk.global_idx.y
    if x < width and y < height:
        tile[ty * 17 + tx] = a[y * width + x]
    x, y = sk.block_idx.y * 16 + tx, sk.block_idx.x * 16 + ty
    if x < height and y < width:
        b[y * height + x] = tile[tx * 17 + ty]


@case((1, 1), (16, 16), A, B, C, gives=product)
def matmul(a: Array2[f32], b: Array2[f32], c: Array2[f32]) -> None:
    assert a.shape[1] == b.shape[0] and c.shape == (a.shape[0], b.shape[1])
    ta, tb = sk.shared(f32, (16, 16)), sk.shared(f32, (16, 16))
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    col, row = sk.global_idx.x, sk.global_idx.y
    total = 0.0
    for step in range((a.shape[1] + 15) // 16):
        ta[ty, tx] = at(a, row, step * 16 + tx)
        tb[ty, tx] = at(b, step * 16 + ty, col)
        sk.barrier()
        for k in range(16):
            total += ta[ty, k] * tb[k, tx]
        sk.barrier()
    if row < c.shape[0] and col < c.shape[1]:
        c[row, col] = total


@case((2, 2), (TILE, TILE), A, B, C, fails="races")
def matmul_open_back_edge(a: Array2[f32], b: Array2[f32], c: Array2[f32]) -> None:
    assert a.shape[1] == b.shape[0] and c.shape == (a.shape[0], b.shape[1])
    ta, tb = sk.shared(f32, (TILE, TILE)), sk.shared(f32, (TILE, TILE))
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    col, row = sk.global_idx.x, sk.global_idx.y
    total = 0.0
    for start in range(0, a.shape[1], TILE):
        ta[ty, tx] = at(a, row, start + tx)
        tb[ty, tx] = at(b, start + ty, col)
        sk.barrier()
        for k in range(TILE):
            total += ta[ty, k] * tb[k, tx]
    if row < c.shape[0] and col < c.shape[1]:
        c[row, col] = total


@case((2, 2), (TILE, TILE), A, B, C, gives=product)
def double_buffered(a: Array2[f32], b: Array2[f32], c: Array2[f32]) -> None:
    assert a.shape[1] == b.shape[0] and c.shape == (a.shape[0], b.shape[1])
    ta, tb = sk.shared(f32, (2, TILE, TILE)), sk.shared(f32, (2, TILE, TILE))
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    col, row = sk.global_idx.x, sk.global_idx.y
    steps = (a.shape[1] + TILE - 1) // TILE
    ta[0, ty, tx] = at(a, row, tx)
    tb[0, ty, tx] = at(b, ty, col)
    total = 0.0
    for step in range(steps):
        sk.barrier()
        now = step % 2
        if step + 1 < steps:
            ta[1 - now, ty, tx] = at(a, row, (step + 1) * TILE + tx)
            tb[1 - now, ty, tx] = at(b, (step + 1) * TILE + ty, col)
        for k in range(TILE):
            total += ta[now, ty, k] * tb[now, k, tx]
    if row < c.shape[0] and col < c.shape[1]:
        c[row, col] = total


@case((2, 2), (TILE, TILE), A, B, C, fails="barriers")
def matmul_returns_early(a: Array2[f32], b: Array2[f32], c: Array2[f32]) -> None:
    assert a.shape[1] == b.shape[0] and c.shape == (a.shape[0], b.shape[1])
    ta, tb = sk.shared(f32, (TILE, TILE)), sk.shared(f32, (TILE, TILE))
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    col, row = sk.global_idx.x, sk.global_idx.y
    if row >= c.shape[0] or col >= c.shape[1]:
        return
    total = 0.0
    for start in range(0, a.shape[1], TILE):
        ta[ty, tx] = at(a, row, start + tx)
        tb[ty, tx] = at(b, start + ty, col)
        sk.barrier()
        for k in range(TILE):
            total += ta[ty, k] * tb[k, tx]
        sk.barrier()
    c[row, col] = total


@case((1, 1), (TILE, TILE), A, B, C, gives=product)
def register_blocked(a: Array2[f32], b: Array2[f32], c: Array2[f32]) -> None:
    assert a.shape[1] == b.shape[0] and c.shape == (a.shape[0], b.shape[1])
    ta, tb = sk.shared(f32, (2 * TILE, TILE)), sk.shared(f32, (TILE, 2 * TILE))
    totals = sk.local(f32, (2, 2))
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    col, row = 2 * sk.global_idx.x, 2 * sk.global_idx.y
    for i in range(2):
        for j in range(2):
            totals[i, j] = 0.0
    for start in range(0, a.shape[1], TILE):
        for i in range(2):
            ta[2 * ty + i, tx] = at(a, row + i, start + tx)
            tb[ty, 2 * tx + i] = at(b, start + ty, col + i)
        sk.barrier()
        for k in range(TILE):
            for i in range(2):
                for j in range(2):
                    totals[i, j] += ta[2 * ty + i, k] * tb[k, 2 * tx + j]
        sk.barrier()
    for i in range(2):
        for j in range(2):
            if row + i < c.shape[0] and col + j < c.shape[1]:
                c[row + i, col + j] = totals[i, j]


@case((1, 2), (TILE, TILE), A, B, C, fails="init")
def register_blocked_never_cleared(a: Array2[f32], b: Array2[f32], c: Array2[f32]) -> None:
    assert a.shape[1] == b.shape[0] and c.shape == (a.shape[0], b.shape[1])
    totals = sk.local(f32, 2)
    col, row = 2 * sk.global_idx.x, sk.global_idx.y
    totals[0] = 0.0
    for k in range(a.shape[1]):
        for j in range(2):
            totals[j] += at(a, row, k) * at(b, k, col + j)
    for j in range(2):
        if row < c.shape[0] and col + j < c.shape[1]:
            c[row, col + j] = totals[j]


@case(
    (2, 2),
    (TILE, TILE),
    floats(256),
    floats(256),
    zeros(256),
    16,
    gives=lambda a, b, c, n: (a.reshape(n, n) @ b.reshape(n, n)).ravel(),
)
def flat_matmul(a: Array[f32], b: Array[f32], c: Array[f32], n: i32) -> None:
    assert n == sk.global_dim.x == sk.global_dim.y and len(a) == len(b) == len(c) == n * n
    ta, tb = sk.shared(f32, TILE * TILE), sk.shared(f32, TILE * TILE)
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    col, row = sk.global_idx.x, sk.global_idx.y
    total = 0.0
    for step in range(n // TILE):
        ta[ty * TILE + tx] = a[row * n + step * TILE + tx]
        tb[ty * TILE + tx] = b[(step * TILE + ty) * n + col]
        sk.barrier()
        for k in range(TILE):
            total += ta[ty * TILE + k] * tb[k * TILE + tx]
        sk.barrier()
    c[row * n + col] = total


@case((2, 2), (TILE, TILE), floats(120), floats(156), zeros(130), 10, 13, 12, fails="bounds")
def flat_matmul_wrong_stride(
    a: Array[f32], b: Array[f32], c: Array[f32], m: i32, n: i32, depth: i32
) -> None:
    assert 0 < m <= 4096 and 0 < n <= 4096 and 0 < depth <= 4096
    assert len(a) == m * depth and len(b) == depth * n and len(c) == m * n
    col, row = sk.global_idx.x, sk.global_idx.y
    if row < m and col < n:
        total = 0.0
        for k in range(depth):
            total += a[row * n + k] * b[k * n + col]
        c[row * n + col] = total
