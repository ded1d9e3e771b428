"""One element, or one pair, for each thread."""

import numpy as np

import surak as sk
from benchmarks.verdicts.case import case, floats, zeros
from surak import Array, Array2, f32, i32, i64


@sk.func
def lerp(a, b, weight):
    return a + (b - a) * weight


@case(2, 256, 2.0, floats(300), floats(300), gives=lambda a, x, y: a * x + y)
def saxpy(a: f32, x: Array[f32], y: Array[f32]) -> None:
    assert len(x) == len(y)
    i = sk.global_idx.x
    if i < len(y):
        y[i] = a * x[i] + y[i]


@case(2, 256, 2.0, floats(300), floats(300), fails="bounds")
def saxpy_unguarded(a: f32, x: Array[f32], y: Array[f32]) -> None:
    assert len(x) == len(y)
    i = sk.global_idx.x
    y[i] = a * x[i] + y[i]


@case(1, 1024, floats(700) - 350, zeros(700), 700, gives=lambda x, y, n: np.maximum(x, 0))
def relu(x: Array[f32], y: Array[f32], n: i32) -> None:
    assert n <= len(x) and n <= len(y)
    i = sk.block_idx.x * sk.block_dim.x + sk.thread_idx.x
    if i >= n:
        return
    y[i] = max(x[i], 0.0)


@case(1, 1024, floats(700), zeros(700), 700, fails="bounds")
def relu_returns_one_late(x: Array[f32], y: Array[f32], n: i32) -> None:
    assert n <= len(x) and n <= len(y)
    i = sk.block_idx.x * sk.block_dim.x + sk.thread_idx.x
    if i > n:
        return
    y[i] = max(x[i], 0.0)


@case(100, None, floats(100), 3 * floats(100), zeros(100), gives=lambda a, b, out: (a + b) / 2)
def blend(a: Array[f32], b: Array[f32], out: Array[f32]) -> None:
    assert len(a) == len(b) == len(out) == sk.global_dim.x
    i = sk.global_idx.x
    out[i] = lerp(a[i], b[i], 0.5)


@case(4, 32, floats(100), floats(100), zeros(100), fails="races")
def blend_stores_by_thread(a: Array[f32], b: Array[f32], out: Array[f32]) -> None:
    assert len(a) == len(b) == len(out)
    i = sk.global_idx.x
    if i < len(out):
        out[sk.thread_idx.x] = lerp(a[i], b[i], 0.5)


@case(2, 64, floats(201), gives=lambda x: x[::-1])
def reverse(x: Array[f32]) -> None:
    i, n = sk.global_idx.x, len(x)
    if i < n // 2:
        x[i], x[n - 1 - i] = x[n - 1 - i], x[i]


@case(4, 64, floats(201), fails="races")
def reverse_swaps_twice(x: Array[f32]) -> None:
    i, n = sk.global_idx.x, len(x)
    if i < n:
        x[i], x[n - 1 - i] = x[n - 1 - i], x[i]


@case(1, 128, floats(90), -floats(90), zeros(180), gives=lambda a, b, z: np.c_[a, b].ravel())
def interleave(real: Array[f32], imag: Array[f32], z: Array[f32]) -> None:
    assert len(real) == len(imag) == len(z) // 2
    i = sk.global_idx.x
    if i < len(real):
        z[2 * i] = real[i]
        z[2 * i + 1] = imag[i]


@case(1, 128, floats(180), ever="bounds")
def conjugate_index_wraps(z: Array[f32]) -> None:
    i = 2 * sk.global_idx.x + 1
    if i < len(z):
        z[i] = -z[i]


@case((2, 1), (16, 16), floats(12, 20), 3.0, index=i64, gives=lambda image, gain: image * gain)
def brighten(image: Array2[f32], gain: f32) -> None:
    col, row = sk.global_idx.x, sk.global_idx.y
    if row < image.shape[0] and col < image.shape[1]:
        image[row, col] *= gain


@case((2, 1), (16, 16), floats(12, 20), 3.0, index=i64, fails="bounds")
def brighten_swapped_axes(image: Array2[f32], gain: f32) -> None:
    col, row = sk.global_idx.x, sk.global_idx.y
    if row < image.shape[0] and col < image.shape[1]:
        image[col, row] *= gain
