"""Stencils and filters."""

import numpy as np

import surak as sk
from benchmarks.contenders import Problem, two_functions
from benchmarks.model import Setup, Trial, Workload
from benchmarks.peers.numba import NUMBA, parallel, prange
from benchmarks.workloads.data import Inputs, blank, squares
from surak import Array2, f32, i32, u8

RADIUS = 2
WIDTH = 2 * RADIUS + 1


@sk.kernel
def stencil_kernel(a: Array2[f32], out: Array2[f32]) -> None:
    x, y = sk.global_idx.x, sk.global_idx.y
    if 0 < y < a.shape[0] - 1 and 0 < x < a.shape[1] - 1:
        out[y, x] = 0.2 * (a[y, x] + a[y - 1, x] + a[y + 1, x] + a[y, x - 1] + a[y, x + 1])


@sk.kernel
def stencil_xy_kernel(a: Array2[f32], out: Array2[f32]) -> None:
    """Neighbouring threads are a whole row apart, as in much code written for Numba's CUDA."""
    x, y = sk.global_idx.x, sk.global_idx.y
    if 0 < x < a.shape[0] - 1 and 0 < y < a.shape[1] - 1:
        out[x, y] = 0.2 * (a[x, y] + a[x - 1, y] + a[x + 1, y] + a[x, y - 1] + a[x, y + 1])


@parallel
def stencil_numba(a, out):
    fifth = np.float32(0.2)
    for y in prange(1, a.shape[0] - 1):
        for x in range(1, a.shape[1] - 1):
            out[y, x] = fifth * (a[y, x] + a[y - 1, x] + a[y + 1, x] + a[y, x - 1] + a[y, x + 1])


def stencil_problem(rows: int, columns: int) -> Problem:
    a, expected = Inputs().uniform((rows, columns)), blank((rows, columns))
    total = a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]
    expected[1:-1, 1:-1] = 0.2 * total
    return Problem((a, blank(a.shape)), expected)


def stencil(setup: Setup) -> Trial:
    n = setup.size(4096, 64)
    launch = stencil_kernel.over((n, n))
    return two_functions(f"{n} x {n}, 5 points", stencil_problem(n, n), launch, stencil_numba)


def stencil_xy(setup: Setup) -> Trial:
    rows, columns = setup.size((4001, 4003), (37, 43))
    problem, launch = stencil_problem(rows, columns), stencil_xy_kernel[squares(rows, columns)]
    return two_functions(f"{rows} x {columns}, a[x, y]", problem, launch, stencil_numba)


@sk.kernel
def convolution_kernel(image: Array2[f32], weights: Array2[f32], out: Array2[f32]) -> None:
    x, y = sk.global_idx.x, sk.global_idx.y
    rows, columns = image.shape[0], image.shape[1]
    if y < rows and x < columns:
        total = 0.0
        for j in range(WIDTH):
            row = min(max(y + j - RADIUS, 0), rows - 1)
            for i in range(WIDTH):
                column = min(max(x + i - RADIUS, 0), columns - 1)
                total += weights[j, i] * image[row, column]
        out[y, x] = total


@parallel
def convolution_numba(image, weights, out):
    rows, columns = image.shape
    for y in prange(rows):
        for x in range(columns):
            total = np.float32(0)
            for j in range(WIDTH):
                row = min(max(y + j - RADIUS, 0), rows - 1)
                for i in range(WIDTH):
                    column = min(max(x + i - RADIUS, 0), columns - 1)
                    total += weights[j, i] * image[row, column]
            out[y, x] = total


def convolution(setup: Setup) -> Trial:
    rows, columns = setup.size((1501, 2003), (27, 41))
    inputs = Inputs()
    image, weights = inputs.uniform((rows, columns)), inputs.uniform((WIDTH, WIDTH))
    padded, expected = np.pad(image, RADIUS, "edge"), np.zeros_like(image)
    for (j, i), weight in np.ndenumerate(weights):
        expected += weight * padded[j : j + rows, i : i + columns]
    problem = Problem((image, weights, blank(image.shape)), expected)
    size = f"{rows} x {columns}, {WIDTH} x {WIDTH}, clamped"
    launch = convolution_kernel[squares(columns, rows)]
    return two_functions(size, problem, launch, convolution_numba)


@sk.kernel
def threshold_kernel(image: Array2[u8], level: u8, gain: i32, out: Array2[u8]) -> None:
    x, y = sk.global_idx.x, sk.global_idx.y
    value = image[y, x]
    if value < level:
        out[y, x] = 0
    else:
        out[y, x] = u8(min(i32(value) + gain, 255))


@parallel
def threshold_numba(image, level, gain, out):
    for y in prange(image.shape[0]):
        for x in range(image.shape[1]):
            value = image[y, x]
            bright = min(np.int32(value + gain), np.int32(255))
            out[y, x] = np.uint8(0) if value < level else np.uint8(bright)


def threshold(setup: Setup) -> Trial:
    rows, columns = setup.size((6001, 8003), (27, 41))
    image = Inputs().integers((rows, columns), 256, np.uint8)
    level, gain = np.uint8(64), np.int32(40)
    values = np.arange(256)
    table = np.where(values < level, 0, np.minimum(values + gain, 255)).astype(np.uint8)
    problem = Problem((image, level, gain, blank(image.shape, np.uint8)), table[image])
    launch = threshold_kernel.over((columns, rows))
    return two_functions(f"{rows} x {columns}", problem, launch, threshold_numba)


WORKLOADS = [
    Workload("stencil", stencil, NUMBA, target=0.9),
    Workload("stencil-xy", stencil_xy, NUMBA),
    Workload("convolution", convolution, NUMBA),
    Workload("threshold-u8", threshold, NUMBA),
]
