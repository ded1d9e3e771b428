"""Run a kernel in Numba's CUDA simulator, which must be chosen before Numba is imported."""

import copy
import pickle
import sys
from time import perf_counter

import numpy as np
from numba import cuda, float32

BLOCK = 256


@cuda.jit
def saxpy(a: np.float32, x: np.ndarray, y: np.ndarray) -> None:
    i = cuda.grid(1)
    if i < len(x):
        y[i] = a * x[i] + y[i]


@cuda.jit
def block_sum(x: np.ndarray, out: np.ndarray) -> None:
    tile = cuda.shared.array(BLOCK, float32)
    t = cuda.threadIdx.x
    i = cuda.grid(1)
    tile[t] = x[i] if i < len(x) else 0.0
    cuda.syncthreads()
    step = BLOCK // 2
    while step > 0:
        if t < step:
            tile[t] += tile[t + step]
        cuda.syncthreads()
        step //= 2
    if t == 0:
        out[cuda.blockIdx.x] = tile[0]


kernel = {"saxpy": saxpy, "block_sum": block_sum}[sys.argv[1]]
grid = int(sys.argv[2]) // BLOCK
args = pickle.load(sys.stdin.buffer)
kernel[1, BLOCK](*copy.deepcopy(args))  # a warm-up, as every other contender has

start = perf_counter()
kernel[grid, BLOCK](*args)
pickle.dump((perf_counter() - start, args[-1:]), sys.stdout.buffer)
