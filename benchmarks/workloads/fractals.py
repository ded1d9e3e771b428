"""Loops whose length differs from one thread to the next."""

import numpy as np

import surak as sk
from benchmarks.contenders import Problem, two_functions
from benchmarks.model import Setup, Trial, Workload
from benchmarks.peers.numba import NUMBA, parallel, prange
from benchmarks.workloads.data import blank, squares
from surak import Array2, f32, f64, i32

STEPS = 256
JULIA_RE, JULIA_IM = -0.8, 0.156


def escape_steps(re: np.ndarray, im: np.ndarray, c_re: np.ndarray, c_im: np.ndarray) -> np.ndarray:
    """For how many steps z -> z*z + c stays within radius 2, in the inputs' own precision."""
    points = np.broadcast_arrays(re, im, c_re, c_im)
    re, im, c_re, c_im = (each.ravel() for each in points)
    steps = np.zeros(re.size, np.int32)
    alive = np.arange(re.size)
    for _ in range(STEPS):
        inside = re * re + im * im <= 4
        alive, re, im, c_re, c_im = (each[inside] for each in (alive, re, im, c_re, c_im))
        steps[alive] += 1
        re, im = re * re - im * im + c_re, 2 * re * im + c_im
    return steps.reshape(points[0].shape)


@sk.kernel
def mandelbrot_kernel(left: f32, top: f32, pixel: f32, out: Array2[i32]) -> None:
    x, y = sk.global_idx.x, sk.global_idx.y
    c_re, c_im = left + f32(x) * pixel, top + f32(y) * pixel
    re, im = 0.0, 0.0
    steps = 0
    while steps < STEPS and re * re + im * im <= 4.0:
        re, im = re * re - im * im + c_re, 2.0 * re * im + c_im
        steps += 1
    out[y, x] = steps


@parallel
def mandelbrot_numba(left, top, pixel, out):
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            c_re, c_im = left + np.float32(x) * pixel, top + np.float32(y) * pixel
            re, im = np.float32(0), np.float32(0)
            steps = 0
            while steps < STEPS and re * re + im * im <= np.float32(4):
                re, im = re * re - im * im + c_re, np.float32(2) * re * im + c_im
                steps += 1
            out[y, x] = steps


def mandelbrot(setup: Setup) -> Trial:
    n = setup.size(1024, 48)
    # The view is symmetric about the real axis, so Numba's static split of the rows is even.
    left, top, pixel = np.float32(-2), np.float32(-1.5), np.float32(3 / n)
    offsets, zero = np.arange(n, dtype=np.float32) * pixel, np.zeros(1, np.float32)
    expected = escape_steps(zero, zero, left + offsets, (top + offsets)[:, None])
    problem = Problem((left, top, pixel, blank((n, n), np.int32)), expected)
    launch = mandelbrot_kernel.over((n, n))
    return two_functions(f"{n} x {n}, {STEPS} steps", problem, launch, mandelbrot_numba)


@sk.kernel
def julia_kernel(left: f64, top: f64, pixel: f64, out: Array2[i32]) -> None:
    x, y = sk.global_idx.x, sk.global_idx.y
    if y >= out.shape[0] or x >= out.shape[1]:
        return
    re, im = left + x * pixel, top + y * pixel
    steps = 0
    for _ in range(STEPS):
        if re * re + im * im > 4.0:
            break
        re, im = re * re - im * im + JULIA_RE, 2.0 * re * im + JULIA_IM
        steps += 1
    out[y, x] = steps


@parallel
def julia_numba(left, top, pixel, out):
    for y in prange(out.shape[0]):
        for x in range(out.shape[1]):
            re, im = left + x * pixel, top + y * pixel
            steps = 0
            for _ in range(STEPS):
                if re * re + im * im > 4.0:
                    break
                re, im = re * re - im * im + JULIA_RE, 2.0 * re * im + JULIA_IM
                steps += 1
            out[y, x] = steps


def julia(setup: Setup) -> Trial:
    rows, columns = setup.size((667, 1001), (27, 41))
    pixel = 3.2 / columns
    left, top = -1.6, -pixel * rows / 2
    re, im = left + np.arange(columns) * pixel, top + np.arange(rows)[:, None] * pixel
    expected = escape_steps(re, im, np.array(JULIA_RE), np.array(JULIA_IM))
    problem = Problem((left, top, pixel, blank((rows, columns), np.int32)), expected)
    launch = julia_kernel[squares(columns, rows)]
    return two_functions(f"{rows} x {columns}, {STEPS} steps", problem, launch, julia_numba)


WORKLOADS = [
    Workload("mandelbrot", mandelbrot, NUMBA, target=3),
    Workload("julia-f64", julia, NUMBA),
]
