"""Philox-4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) for kernels, one element at a time.

Each function gives what its namesake in `surak.array.random` has at an index.
"""

import math
from typing import Any

import surak as sk
from surak import f32, f64, u32, u64
from surak.lang.functions import as_written

ROUNDS = 10
MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
KEY_STEPS = 0x9E3779B9, 0xBB67AE85
PLAIN, NORMAL = 0, 1  # the counter's third word, so that normals owe nothing to uniforms


@sk.func
def _block(seed: Any, index: Any, kind: u32, stream: Any) -> tuple[u32, u32, u32, u32]:
    a, b, c, d = u32(u64(index)), u32(u64(index) >> 32), kind, u32(stream)
    low, high = u32(u64(seed)), u32(u64(seed) >> 32)
    for _ in range(ROUNDS):
        a, b, c, d = (
            sk.mulhi(c, MULTIPLIERS[1]) ^ b ^ low,
            c * MULTIPLIERS[1],
            sk.mulhi(a, MULTIPLIERS[0]) ^ d ^ high,
            a * MULTIPLIERS[0],
        )
        low, high = low + KEY_STEPS[0], high + KEY_STEPS[1]
    return a, b, c, d


@as_written
def _fraction(first: u32, second: u32, dtype: Any) -> Any:
    if dtype == f64:
        return (f64(first >> 5) * 2.0**26 + f64(second >> 6)) * 2.0**-53
    return f32(first >> 8) * 2.0**-24


@sk.func
def bits_at(seed: Any, index: Any, stream: Any = 0) -> u32:
    return _block(seed, index, PLAIN, stream)[0]


@sk.func
def uniform_at(seed: Any, index: Any, stream: Any = 0, dtype: Any = f32) -> Any:
    a, b, _, _ = _block(seed, index, PLAIN, stream)
    return _fraction(a, b, dtype)


@as_written
def normal_at(seed: Any, index: Any, stream: Any = 0, dtype: Any = f32) -> Any:
    a, b, c, d = _block(seed, index, NORMAL, stream)
    tail = 1.0 - _fraction(a, b, f64) if dtype == f64 else (f32(a) + 0.5) * 2.0**-32
    return sk.sqrt(-2.0 * sk.log(tail)) * sk.cos(math.tau * _fraction(c, d, dtype))
