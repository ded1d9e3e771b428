"""Integer arithmetic."""

import numpy as np

import surak as sk
from benchmarks.contenders import Problem, two_functions
from benchmarks.model import Setup, Trial, Workload
from benchmarks.peers.numba import NUMBA, parallel, prange
from benchmarks.workloads.data import BLOCK, Inputs, blank, blocks
from surak import Array, i32, i64, u32

# The multipliers of MurmurHash3's finaliser.
MIX1, MIX2 = 0x85EBCA6B, 0xC2B2AE35
HASH_ROUNDS = 4


@sk.kernel
def collatz_kernel(out: Array[i32]) -> None:
    i = sk.global_idx.x
    n = i64(i) + 1
    steps = 0
    while n != 1:
        if n % 2 == 0:
            n //= 2
        else:
            n = 3 * n + 1
        steps += 1
    out[i] = steps


@parallel
def collatz_numba(out):
    for i in prange(len(out)):
        n = np.int64(i) + 1
        steps = 0
        while n != 1:
            n = n >> 1 if n & 1 == 0 else 3 * n + 1
            steps += 1
        out[i] = steps


def collatz_numpy(count: int) -> np.ndarray:
    steps = np.zeros(count, np.int32)
    alive = np.arange(1, count, dtype=np.int64)
    n = alive + 1
    while len(alive):
        steps[alive] += 1
        n = np.where(n & 1, 3 * n + 1, n >> 1)
        alive, n = alive[n != 1], n[n != 1]
    return steps


def collatz(setup: Setup) -> Trial:
    n = setup.size(300_007, 301)
    problem = Problem((blank(n, np.int32),), collatz_numpy(n))
    return two_functions(f"{n:,} starts", problem, collatz_kernel.over(n), collatz_numba)


@sk.kernel
def hash_kernel(keys: Array[u32], out: Array[u32]) -> None:
    i = sk.global_idx.x
    if i < len(keys):
        h = keys[i]
        for _ in range(HASH_ROUNDS):
            h = (h ^ (h >> 16)) * MIX1
            h = (h ^ (h >> 13)) * MIX2
        out[i] = h ^ (h >> 16)


@parallel
def hash_numba(keys, out):
    for i in prange(len(keys)):
        h = keys[i]
        for _ in range(HASH_ROUNDS):
            h = np.uint32(np.uint32(h ^ (h >> 16)) * np.uint32(MIX1))
            h = np.uint32(np.uint32(h ^ (h >> 13)) * np.uint32(MIX2))
        out[i] = h ^ (h >> 16)


def hash_numpy(h: np.ndarray) -> np.ndarray:
    for _ in range(HASH_ROUNDS):
        h = (h ^ (h >> 16)) * MIX1
        h = (h ^ (h >> 13)) * MIX2
    return h ^ (h >> 16)


def integer_hash(setup: Setup) -> Trial:
    n = setup.size(16_000_057, 1001)
    keys = Inputs().integers(n, 2**32, np.uint32)
    problem = Problem((keys, blank(n, np.uint32)), hash_numpy(keys))
    launch = hash_kernel[blocks(n), BLOCK]
    return two_functions(f"{n:,}, {HASH_ROUNDS} rounds", problem, launch, hash_numba)


WORKLOADS = [
    Workload("collatz-i64", collatz, NUMBA),
    Workload("hash-u32", integer_hash, NUMBA),
]
