"""A histogram: a grid-stride loop, and atomics in shared and in global memory."""

import numpy as np

import surak as sk
from surak import Array, i32, u8

BINS = 256


@sk.kernel
def histogram(data: Array[u8], counts: Array[i32]) -> None:
    assert len(counts) == BINS
    own = sk.shared(i32, BINS)
    for k in range(sk.thread_idx.x, BINS, sk.block_dim.x):
        own[k] = 0
    sk.barrier()
    for i in range(sk.global_idx.x, len(data), sk.global_dim.x):
        sk.atomic_add(own, data[i], 1)
    sk.barrier()
    for k in range(sk.thread_idx.x, BINS, sk.block_dim.x):
        sk.atomic_add(counts, k, own[k])


if __name__ == "__main__":
    data = np.random.default_rng(0).integers(0, BINS, 100_003, np.uint8)
    counts = np.zeros(BINS, np.int32)
    histogram[8, 128](data, counts)
    assert np.array_equal(counts, np.bincount(data))
    print(counts[:4])
