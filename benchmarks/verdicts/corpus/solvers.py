"""Numerical methods that update an array in place, and sums over rows and pairs."""

import surak as sk
from benchmarks.verdicts.case import case, floats, zeros
from surak import Array, Array2, f32, i32


@case((2, 1), (16, 16), floats(12, 20), 1)
def red_black(u: Array2[f32], colour: i32) -> None:
    row, col = sk.global_idx.y, sk.global_idx.x
    if 0 < row < u.shape[0] - 1 and 0 < col < u.shape[1] - 1 and (row + col) % 2 == colour:
        u[row, col] = 0.25 * (u[row - 1, col] + u[row + 1, col] + u[row, col - 1] + u[row, col + 1])


@case((2, 1), (16, 16), floats(12, 20), 1, fails="races")
def red_black_with_diagonals(u: Array2[f32], colour: i32) -> None:
    row, col = sk.global_idx.y, sk.global_idx.x
    if 0 < row < u.shape[0] - 1 and 0 < col < u.shape[1] - 1 and (row + col) % 2 == colour:
        u[row, col] = 0.5 * (u[row - 1, col - 1] + u[row + 1, col + 1])


@case((1, 3), (32, 4), floats(240), zeros(240), 20, 12)
def jacobi(u: Array[f32], out: Array[f32], nx: i32, ny: i32) -> None:
    assert 0 < nx <= 16384 and 0 < ny <= 16384 and len(u) == len(out) == nx * ny
    x, y = sk.global_idx.x, sk.global_idx.y
    if 1 <= x < nx - 1 and 1 <= y < ny - 1:
        i = y * nx + x
        out[i] = 0.25 * (u[i - 1] + u[i + 1] + u[i - nx] + u[i + nx])


@case((1, 3), (32, 4), floats(240), zeros(240), 20, 12, fails="bounds")
def jacobi_guards_by_element(u: Array[f32], out: Array[f32], nx: i32, ny: i32) -> None:
    assert 0 < nx <= 16384 and 0 < ny <= 16384 and len(u) == len(out) == nx * ny
    x, y = sk.global_idx.x, sk.global_idx.y
    i = y * nx + x
    if x < nx and y < ny and 0 < i < len(u) - 1:
        out[i] = 0.25 * (u[i - 1] + u[i + 1] + u[i - nx] + u[i + nx])


@case((2, 2), (8, 8), floats(12, 12), 3)
def eliminate(a: Array2[f32], pivot: i32) -> None:
    assert 0 <= pivot < a.shape[0] == a.shape[1]
    row, col = sk.global_idx.y, sk.global_idx.x
    if pivot < row < a.shape[0] and pivot < col < a.shape[1]:
        a[row, col] -= a[row, pivot] / a[pivot, pivot] * a[pivot, col]


@case((2, 2), (8, 8), floats(12, 12), 3, fails="races")
def eliminate_the_pivot_column_too(a: Array2[f32], pivot: i32) -> None:
    assert 0 <= pivot < a.shape[0] == a.shape[1]
    row, col = sk.global_idx.y, sk.global_idx.x
    if pivot < row < a.shape[0] and pivot <= col < a.shape[1]:
        a[row, col] -= a[row, pivot] / a[pivot, pivot] * a[pivot, col]


@case(1, 64, floats(128), 3)
def butterflies(x: Array[f32], level: i32) -> None:
    assert 0 <= level < 20 and len(x) >> 1 == sk.global_dim.x and len(x) % (2 << level) == 0
    i, half = sk.global_idx.x, 1 << level
    low = ((i >> level) << (level + 1)) | (i & (half - 1))
    x[low], x[low + half] = x[low] + x[low + half], x[low] - x[low + half]


@case(1, 64, floats(128), 3, fails="races")
def butterflies_leave_no_gap(x: Array[f32], level: i32) -> None:
    assert 0 <= level < 20 and len(x) >> 1 == sk.global_dim.x and len(x) % (2 << level) == 0
    i, half = sk.global_idx.x, 1 << level
    low = ((i >> level) << level) | (i & (half - 1))
    x[low], x[low + half] = x[low] + x[low + half], x[low] - x[low + half]


@case(2, 32, floats(50), zeros(50), gives=lambda x, out: abs(x[:, None] - x).sum(axis=1))
def all_pairs(x: Array[f32], out: Array[f32]) -> None:
    assert len(x) == len(out)
    tile = sk.shared(f32, sk.block_dim.x)
    t, i = sk.thread_idx.x, sk.global_idx.x
    mine, total = x[i] if i < len(x) else 0.0, 0.0
    for start in range(0, len(x), sk.block_dim.x):
        if start + t < len(x):
            tile[t] = x[start + t]
        sk.barrier()
        for k in range(min(sk.block_dim.x, len(x) - start)):
            total += abs(mine - tile[k])
        sk.barrier()
    if i < len(out):
        out[i] = total


@case(2, 32, floats(20), zeros(20), fails="init")
def all_pairs_reads_the_whole_tile(x: Array[f32], out: Array[f32]) -> None:
    assert len(x) == len(out)
    tile = sk.shared(f32, sk.block_dim.x)
    t, i = sk.thread_idx.x, sk.global_idx.x
    mine, total = x[i] if i < len(x) else 0.0, 0.0
    for start in range(0, len(x), sk.block_dim.x):
        if start + t < len(x):
            tile[t] = x[start + t]
        sk.barrier()
        for k in range(sk.block_dim.x):
            total += abs(mine - tile[k])
        sk.barrier()
    if i < len(out):
        out[i] = total


@case((2, 1), (32, 4), floats(7, 45), floats(45), zeros(7), gives=lambda a, x, y: a @ x)
def row_products(a: Array2[f32], x: Array[f32], y: Array[f32]) -> None:
    assert a.shape == (len(y), len(x)) and sk.grid_dim.y == 1
    partial = sk.shared(f32, (4, 32))
    lane, group = sk.thread_idx.x, sk.thread_idx.y
    row = sk.block_idx.x * 4 + group
    partial[group, lane] = 0.0
    if row < len(y):
        for col in range(lane, len(x), 32):
            partial[group, lane] += a[row, col] * x[col]
    for level in range(5):
        sk.barrier()
        if lane < 16 >> level:
            partial[group, lane] += partial[group, lane + (16 >> level)]
    if lane == 0 and row < len(y):
        y[row] = partial[group, 0]


@case((2, 1), (32, 4), floats(7, 45), floats(45), zeros(7), fails="races")
def row_products_share_one_buffer(a: Array2[f32], x: Array[f32], y: Array[f32]) -> None:
    assert a.shape == (len(y), len(x)) and sk.grid_dim.y == 1
    partial = sk.shared(f32, 32)
    lane = sk.thread_idx.x
    row = sk.block_idx.x * 4 + sk.thread_idx.y
    total = 0.0
    if row < len(y):
        for col in range(lane, len(x), 32):
            total += a[row, col] * x[col]
    partial[lane] = total
    sk.barrier()
    if lane == 0 and row < len(y):
        for k in range(1, 32):
            total += partial[k]
        y[row] = total


@case((2, 2), (8, 8), floats(12, 12), gives=lambda a: a.T)
def transpose_in_place(a: Array2[f32]) -> None:
    assert a.shape[0] == a.shape[1]
    row, col = sk.global_idx.y, sk.global_idx.x
    if col < row < a.shape[0]:
        a[row, col], a[col, row] = a[col, row], a[row, col]


@case((2, 2), (8, 8), floats(12, 12), fails="races")
def transpose_in_place_whole_diagonal_blocks(a: Array2[f32]) -> None:
    assert a.shape[0] == a.shape[1]
    row, col = sk.global_idx.y, sk.global_idx.x
    if sk.block_idx.x <= sk.block_idx.y and row < a.shape[0] and col < a.shape[1]:
        a[row, col], a[col, row] = a[col, row], a[row, col]
