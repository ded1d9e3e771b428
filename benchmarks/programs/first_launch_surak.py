"""Define, compile and launch saxpy with Surak."""

import pickle
import sys
from time import perf_counter

import numpy  # noqa: F401  (loaded before the clock starts)

import surak as sk
from surak import Array, f32

args = pickle.load(sys.stdin.buffer)
start = perf_counter()


@sk.kernel
def saxpy(a: f32, x: Array[f32], y: Array[f32]) -> None:
    i = sk.global_idx.x
    if i < len(x):
        y[i] = a * x[i] + y[i]


saxpy[(len(args[-1]) + 255) // 256, 256](*args)
pickle.dump((perf_counter() - start, args[-1:]), sys.stdout.buffer)
