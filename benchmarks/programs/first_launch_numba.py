"""Define, compile and launch saxpy with parallel Numba."""

import pickle
import sys
from time import perf_counter

import numba
import numpy as np

args = pickle.load(sys.stdin.buffer)
start = perf_counter()


@numba.njit(parallel=True, cache=True)
def saxpy(a: np.float32, x: np.ndarray, y: np.ndarray) -> None:
    for i in numba.prange(len(x)):
        y[i] = a * x[i] + y[i]


saxpy(*args)
pickle.dump((perf_counter() - start, args[-1:]), sys.stdout.buffer)
