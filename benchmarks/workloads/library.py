"""Functions of `surak.lib`, each timed as a whole call, with its checks and scratch arrays."""

import numpy as np

from benchmarks.contenders import Problem, two_functions
from benchmarks.model import Peer, Setup, Trial, Workload
from benchmarks.peers.numba import FAST_NUMBA, NUMBA, parallel_fastmath, prange
from benchmarks.workloads.atomics import BINS, histogram_numba
from benchmarks.workloads.data import Inputs, blank
from surak import lib

NUMPY = Peer("NumPy", lambda: None, lambda: {"numpy": np.__version__})


def sum_surak(x: np.ndarray, out: np.ndarray) -> None:
    out[0] = lib.reduce(x)


@parallel_fastmath
def sum_numba(x, out):
    total = np.float32(0)
    for i in prange(len(x)):
        total += x[i]
    out[0] = total


def summing(setup: Setup) -> Trial:
    n = setup.size(2**24, 1001)
    x = Inputs().whole_floats(n)
    problem = Problem((x, blank(1)), np.array([x.sum(dtype=np.float64)]))
    return two_functions(f"{n:,}", problem, sum_surak, sum_numba)


def histogram(setup: Setup, dtype: type, name: str) -> Trial:
    n = setup.size(2**24, 2001)
    keys = Inputs().integers(n, BINS, dtype)
    problem = Problem((keys, np.zeros(BINS, np.int32)), np.bincount(keys, minlength=BINS))
    return two_functions(
        f"{n:,} {name}, {BINS} bins",
        problem,
        lambda keys, out: lib.histogram(keys, BINS, out=out),
        histogram_numba,
    )


def scan(setup: Setup) -> Trial:
    n = setup.size(2**24, 1001)
    x = Inputs().whole_floats(n)
    return two_functions(
        f"{n:,}",
        Problem((x, blank(n)), np.cumsum(x, dtype=np.float64)),
        lambda x, out: lib.scan(x, out=out),
        lambda x, out: np.cumsum(x, out=out),
    )


WORKLOADS = [
    Workload("lib-sum", summing, FAST_NUMBA, target=0.9),
    Workload("lib-histogram-u8", lambda setup: histogram(setup, np.uint8, "u8"), NUMBA, 0.8),
    Workload("lib-histogram-i32", lambda setup: histogram(setup, np.int32, "i32"), NUMBA, 0.8),
    Workload("lib-scan", scan, NUMPY, target=1.5),
]
