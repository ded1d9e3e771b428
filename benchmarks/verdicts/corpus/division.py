"""Indices taken apart with division and remainder."""

import numpy as np

import surak as sk
from benchmarks.verdicts.case import case, floats, zeros
from surak import Array, Array2, Array3, f32, i32


@case(2, 128, floats(12, 20), gives=lambda a: a + 1)
def unflatten(a: Array2[f32]) -> None:
    i = sk.global_idx.x
    if i < a.size:
        row, col = divmod(i, a.shape[1])
        a[row, col] += 1.0


@case(2, 128, floats(12, 20), fails="bounds")
def unflatten_by_rows(a: Array2[f32]) -> None:
    i = sk.global_idx.x
    if i < a.size:
        row, col = divmod(i, a.shape[0])
        a[row, col] += 1.0


@case(4, 64, floats(240), zeros(240), 12, 20, gives=lambda a, b, r, c: a.reshape(r, c).T.ravel())
def transpose(a: Array[f32], b: Array[f32], rows: i32, cols: i32) -> None:
    assert 0 < rows <= 32768 and 0 < cols <= 32768 and len(a) == len(b) == rows * cols
    i = sk.global_idx.x
    if i < len(a):
        b[i % cols * rows + i // cols] = a[i]


@case(4, 64, floats(240), zeros(240), 20, 12, fails="races", ever="races bounds")
def transpose_keeps_the_stride(a: Array[f32], b: Array[f32], rows: i32, cols: i32) -> None:
    assert 0 < rows <= 32768 and 0 < cols <= 32768 and len(a) == len(b) == rows * cols
    i = sk.global_idx.x
    if i < len(a):
        b[i % cols * cols + i // cols] = a[i]


@case(1, 256, floats(6, 32), gives=lambda a: 2 * a)
def shift_and_mask(a: Array2[f32]) -> None:
    assert a.shape[1] == 32
    row, lane = sk.global_idx.x >> 5, sk.global_idx.x & 31
    if row < a.shape[0]:
        a[row, lane] *= 2.0


@case(1, 256, floats(6, 32), fails="races")
def mask_too_narrow(a: Array2[f32]) -> None:
    assert a.shape[1] == 32
    row, lane = sk.global_idx.x >> 5, sk.global_idx.x & 15
    if row < a.shape[0]:
        a[row, lane] *= 2.0


@case(2, 64, floats(100), zeros(100), 37, gives=lambda x, y, by: np.roll(x, by))
def rotate(x: Array[f32], y: Array[f32], by: i32) -> None:
    assert len(x) == len(y) <= 2**30 and 0 <= by < len(x)
    i = sk.global_idx.x
    if i < len(x):
        y[(i + by) % len(x)] = x[i]


@case(2, 64, floats(100), zeros(100), 37, fails="bounds")
def rotate_folds_one_late(x: Array[f32], y: Array[f32], by: i32) -> None:
    assert len(x) == len(y) <= 2**30 and 0 <= by < len(x)
    i = sk.global_idx.x
    if i < len(x):
        j = i + by
        if j > len(x):
            j -= len(x)
        y[j] = x[i]


@case(2, 64, floats(3), zeros(120), 20, gives=lambda b, x, n: np.tile(np.repeat(b, n), 2))
def channel_bias(bias: Array[f32], x: Array[f32], plane: i32) -> None:
    assert plane > 0 and len(bias) > 0
    i = sk.global_idx.x
    if i < len(x):
        x[i] += bias[i // plane % len(bias)]


@case(2, 64, floats(120), zeros(3), 20, fails="races")
def channel_sums_not_atomic(x: Array[f32], sums: Array[f32], plane: i32) -> None:
    assert plane > 0 and len(sums) > 0
    i = sk.global_idx.x
    if i < len(x):
        sums[i // plane % len(sums)] += x[i]


@case(1, 128, floats(3, 5, 7), gives=lambda v: v - 1)
def unflatten_volume(v: Array3[f32]) -> None:
    depth, height, width = v.shape
    for i in range(sk.global_idx.x, depth * height * width, sk.global_dim.x):
        v[i // width // height, i // width % height, i % width] -= 1.0


@case(1, 128, floats(3, 5, 7), fails="bounds")
def unflatten_volume_forgets_a_remainder(v: Array3[f32]) -> None:
    depth, height, width = v.shape
    for i in range(sk.global_idx.x, depth * height * width, sk.global_dim.x):
        v[i // width // height, i // width, i % width] -= 1.0
