"""The library's matrix routines, against NumPy. Its BLAS multiplies on every core."""

from functools import partial

import numpy as np

from benchmarks.contenders import Problem, two_functions
from benchmarks.model import Setup, Trial, Workload
from benchmarks.workloads.data import Inputs, blank
from benchmarks.workloads.library import NUMPY
from benchmarks.workloads.matrices import matmul_problem
from surak import lib


def gemm_surak(a, b, out):
    lib.gemm(a, b, out=out)


def gemm(sizes: tuple[int, int, int], setup: Setup) -> Trial:
    rows, inner, columns = setup.size(sizes, (19, 21, 23))
    problem = matmul_problem(rows, inner, columns)
    return two_functions(f"{rows} x {inner} x {columns}", problem, gemm_surak, np.matmul)


def transpose_surak(a, out):
    lib.transpose(a, out=out)


def transpose_numpy(a, out):
    """On one thread."""
    np.copyto(out, a.T)


def transpose(setup: Setup) -> Trial:
    rows, columns = setup.size((3001, 3003), (27, 41))
    a = Inputs().uniform((rows, columns))
    problem = Problem((a, blank((columns, rows))), a.T)
    return two_functions(f"{rows} x {columns}", problem, transpose_surak, transpose_numpy)


WORKLOADS = [
    Workload("lib-gemm", partial(gemm, (1024, 1024, 1024)), NUMPY, target=0.5),
    Workload("lib-gemm-odd", partial(gemm, (1001, 1003, 997)), NUMPY),
    Workload("lib-transpose", transpose, NUMPY),
]
