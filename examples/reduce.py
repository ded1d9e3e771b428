"""One generic reduction for any type and operator: subgroups, a block-sized tile, and fences."""

import warnings
from collections.abc import Callable
from typing import TypeVar

import numpy as np

import surak as sk
from surak import Array, i32

T = TypeVar("T")
N = TypeVar("N", int, float)


@sk.func
def add(a: N, b: N) -> N:
    return a + b


@sk.func
def over_block(value: T, combine: Callable[[T, T], T], neutral: T, tile: Array[T]) -> T:
    """The block's values combined, in thread 0."""
    distance = sk.subgroup_size() // 2
    while distance > 0:
        value = combine(value, sk.subgroup_shuffle_down(value, distance))
        distance //= 2
    if sk.lane_id() == 0:
        tile[sk.subgroup_id()] = value
    sk.barrier()
    total = neutral
    if sk.thread_idx.x == 0:
        for k in range(sk.block_dim.x // sk.subgroup_size()):
            total = combine(total, tile[k])
    return total


@sk.kernel
def reduce(
    x: Array[T], combine: Callable[[T, T], T], neutral: T, partial: Array[T], finished: Array[i32]
) -> None:
    """Leaves the answer in partial[0]. The block that finishes last gathers the others' parts.

    `finished` must start at zero, or a block may gather too soon, which is a race.
    """
    assert len(partial) == sk.grid_dim.x and len(finished) == 1 and sk.block_dim.x % 64 == 0
    value = neutral
    for i in range(sk.global_idx.x, len(x), sk.global_dim.x):
        value = combine(value, x[i])
    value = over_block(value, combine, neutral, sk.shared(type(neutral), sk.block_dim.x))
    if sk.thread_idx.x == 0:
        partial[sk.block_idx.x] = value
        sk.fence_device()
        if sk.atomic_add(finished, 0, 1) == sk.grid_dim.x - 1:
            sk.fence_device()
            for k in range(1, sk.grid_dim.x):
                partial[0] = combine(partial[0], partial[k])


if __name__ == "__main__":
    # The prover does not follow the order that fences make, so it warns that `partial` may race.
    # The interpreter does follow it, and would report a race in the second launch.
    warnings.filterwarnings("ignore", r"(?s).*fences", sk.VerificationWarning)
    floats, whole = np.ones(10_000, np.float32), np.arange(10_000, dtype=np.int64)
    sums, peaks = np.zeros(4, np.float32), np.zeros(4, np.int64)
    reduce[4, 128](floats, add, 0.0, sums, np.zeros(1, np.int32))
    reduce[4, 128](whole, max, -1, peaks, np.zeros(1, np.int32), device="interp:subgroup=8")
    assert (sums[0], peaks[0]) == (10_000, 9_999)
    print(sums[0], peaks[0])
