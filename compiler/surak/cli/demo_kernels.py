"""The kernels that `surak demo` runs: two that are right, and two that are not."""

import surak as sk
from surak import Array, Array3, f32, u8

STEPS = 256
BLOCK = 256


@sk.kernel
def mandelbrot(image: Array3[u8]) -> None:
    assert image.shape[2] == 3
    col, row = sk.global_idx.x, sk.global_idx.y
    height, width, _ = image.shape
    if row >= height or col >= width:
        return
    cx, cy = (col - 0.7 * width) * 3.2 / width, (row - 0.5 * height) * 3.2 / width
    x, y, steps = 0.0, 0.0, 0
    while steps < STEPS and x * x + y * y < 256.0:
        x, y = x * x - y * y + cx, 2.0 * x * y + cy
        steps += 1
    shade = 0.0
    if steps < STEPS:  # how far past the circle it landed smooths the bands away
        shade = sk.log(steps + 3.0 - sk.log(sk.log(x * x + y * y)) / 0.6931)
    for channel in range(3):
        wave = 0.5 + 0.5 * sk.cos(2.2 * shade + 1.6 - 0.7 * channel)
        image[row, col, channel] = u8(255.0 * wave * min(shade, 1.0))


@sk.kernel
def block_sum(x: Array[f32], out: Array[f32]) -> None:
    assert len(out) >= sk.grid_dim.x
    tile = sk.shared(f32, BLOCK)
    t, i = sk.thread_idx.x, sk.global_idx.x
    tile[t] = x[i] if i < len(x) else 0.0
    sk.barrier()
    step = BLOCK // 2
    while step > 0:
        if t < step:
            tile[t] += tile[t + step]
        sk.barrier()
        step //= 2
    if t == 0:
        out[sk.block_idx.x] = tile[0]


@sk.kernel
def sum_without_barrier(x: Array[f32], out: Array[f32]) -> None:
    tile = sk.shared(f32, BLOCK)
    t = sk.thread_idx.x
    tile[t] = x[t]
    sk.barrier()
    step = BLOCK // 2
    while step > 0:
        if t < step:
            tile[t] += tile[t + step]
        step //= 2
    if t == 0:
        out[0] = tile[0]


@sk.kernel
def return_before_barrier(x: Array[f32]) -> None:
    if sk.global_idx.x >= len(x):
        return
    sk.barrier()
