"""Kernels for the fake drivers. Each use gets a new `Kernel`, which no earlier fake has loaded."""

import numpy as np

import surak as sk
from surak import Array, f32, f64, i8, i16, i32, i64, u8

fresh = sk.kernel(verify="off")


def scale(x: Array[f32], by: f32) -> None:
    x[sk.global_idx.x] *= by


def mixed(a: i8, b: f64, c: i16, d: u8, e: i32, f: i64, out: Array[f64]) -> None:
    out[0] = f64(a) + b + f64(c) + f64(d) + f64(e) + f64(f)


def roomy(out: Array[i32], size: i32) -> None:
    tile = sk.shared(i32, size)
    tile[size - 1] = 5
    sk.barrier()
    out[0] = tile[size - 1]


def in_blocks(out: Array[i32]) -> None:
    out[sk.global_idx.y] = sk.thread_idx.y


@sk.func(native={"ptx": "nonsense.s32 %0;", "cuda": "nonsense;", "hip": "nonsense;"})
def misspelt(x: i32) -> i32:
    return x


def with_bad_native_code(out: Array[i32]) -> None:
    out[0] = misspelt(out[0])


def scaled(device, kernel=None):
    x = np.arange(5, dtype=np.float32)
    (kernel or fresh(scale)).over(5)(x, 3.0, device=device)
    return x.tolist()
