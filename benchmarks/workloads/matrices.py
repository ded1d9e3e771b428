"""Matrix kernels as they are first written, with no tiles and no shared memory."""

import numpy as np

import surak as sk
from benchmarks.contenders import Problem, two_functions
from benchmarks.model import Setup, Trial, Workload
from benchmarks.peers.numba import NUMBA, parallel, prange
from benchmarks.workloads.data import BLOCK, Inputs, blank, blocks, squares
from surak import Array, Array2, f32


@sk.kernel
def matmul_kernel(a: Array2[f32], b: Array2[f32], out: Array2[f32]) -> None:
    column, row = sk.global_idx.x, sk.global_idx.y
    if row < out.shape[0] and column < out.shape[1]:
        total = 0.0
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, column]
        out[row, column] = total


@parallel
def matmul_numba(a, b, out):
    """With columns innermost the loop is vectorised, and each sum keeps its order."""
    for row in prange(out.shape[0]):
        out[row] = 0
        for k in range(a.shape[1]):
            scale = a[row, k]
            for column in range(out.shape[1]):
                out[row, column] += scale * b[k, column]


def matmul_problem(rows: int, inner: int, columns: int) -> Problem:
    inputs = Inputs()
    a, b = inputs.whole_floats((rows, inner)), inputs.whole_floats((inner, columns))
    return Problem((a, b, blank((rows, columns))), a @ b)


def matmul(setup: Setup) -> Trial:
    rows, inner, columns = setup.size((601, 603, 607), (19, 21, 23))
    problem, launch = matmul_problem(rows, inner, columns), matmul_kernel[squares(columns, rows)]
    return two_functions(f"{rows} x {inner} x {columns}", problem, launch, matmul_numba)


@sk.kernel
def transpose_kernel(a: Array2[f32], out: Array2[f32]) -> None:
    x, y = sk.global_idx.x, sk.global_idx.y
    if y < a.shape[0] and x < a.shape[1]:
        out[x, y] = a[y, x]


@parallel
def transpose_numba(a, out):
    for x in prange(a.shape[1]):
        for y in range(a.shape[0]):
            out[x, y] = a[y, x]


def transpose(setup: Setup) -> Trial:
    rows, columns = setup.size((3001, 3003), (27, 41))
    a = Inputs().uniform((rows, columns))
    problem = Problem((a, blank((columns, rows))), a.T)
    launch = transpose_kernel[squares(columns, rows)]
    return two_functions(f"{rows} x {columns}", problem, launch, transpose_numba)


@sk.kernel
def row_sums_kernel(a: Array2[f32], weights: Array[f32], out: Array[f32]) -> None:
    row = sk.global_idx.x
    total = 0.0
    for column in range(a.shape[1]):
        total += a[row, column] * weights[column]
    out[row] = total


@parallel
def row_sums_numba(a, weights, out):
    for row in prange(a.shape[0]):
        total = np.float32(0)
        for column in range(a.shape[1]):
            total += a[row, column] * weights[column]
        out[row] = total


def row_sums(setup: Setup) -> Trial:
    rows, columns = setup.size((4001, 4003), (41, 27))
    inputs = Inputs()
    a, weights = inputs.whole_floats((rows, columns)), inputs.whole_floats(columns)
    problem = Problem((a, weights, blank(rows)), a @ weights)
    launch = row_sums_kernel.over(rows)
    return two_functions(f"{rows} x {columns} by a vector", problem, launch, row_sums_numba)


@sk.kernel
def flat_index_kernel(
    a: Array2[f32], scale: Array[f32], bias: Array[f32], out: Array2[f32]
) -> None:
    i = sk.global_idx.x
    columns = a.shape[1]
    if i < a.shape[0] * columns:
        row, column = i // columns, i % columns
        out[row, column] = a[row, column] * scale[row] + bias[column]


@parallel
def flat_index_numba(a, scale, bias, out):
    """Nested loops need no division, so the ratio shows all that the flat index costs."""
    for row in prange(a.shape[0]):
        for column in range(a.shape[1]):
            out[row, column] = a[row, column] * scale[row] + bias[column]


def flat_index(setup: Setup) -> Trial:
    rows, columns = setup.size((4001, 4003), (27, 41))
    inputs = Inputs()
    a, scale, bias = inputs.uniform((rows, columns)), inputs.uniform(rows), inputs.uniform(columns)
    problem = Problem((a, scale, bias, blank(a.shape)), a * scale[:, None] + bias)
    launch = flat_index_kernel[blocks(a.size), BLOCK]
    return two_functions(f"{rows} x {columns} by // and %", problem, launch, flat_index_numba)


WORKLOADS = [
    Workload("matmul-naive", matmul, NUMBA),
    Workload("transpose", transpose, NUMBA),
    Workload("row-sums", row_sums, NUMBA),
    Workload("flat-index", flat_index, NUMBA),
]
