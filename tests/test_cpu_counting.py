"""Atomics on `cpu` that take no lock: on shared memory, and on private copies with a backlog."""

import numpy as np
import pytest

import surak as sk
from surak import Array, Array2, i32


@pytest.mark.parametrize(("index", "dtype"), [(sk.i32, np.int32), (sk.i64, np.uint64)])
def test_a_backlog_of_rows_and_keys(index, dtype):
    @sk.kernel(index=index)
    def count(keys: Array2[i32], counts: Array2) -> None:
        row, key = sk.global_idx.y, keys[sk.global_idx.y, sk.global_idx.x]
        if 0 <= key < 50:
            sk.atomic_add(counts, (row, key), 3)
        sk.atomic_add(counts, (row, 50 + sk.global_idx.x % 2), 3)

    for columns in (3, 1024, 1056, 200_002):
        keys = np.random.default_rng(columns).integers(0, 51, (3, columns), np.int32)
        counts = np.full((3, 52), 7, dtype)
        count.over((columns, 3))(keys, counts, device="cpu")
        halves = [(columns + 1) // 2, columns // 2]
        expected = [[*np.bincount(row, minlength=50)[:50], *halves] for row in keys]
        assert np.array_equal(counts, 7 + 3 * np.array(expected))


@sk.kernel
def rank(keys: Array[i32], ranks: Array[i32]) -> None:
    seen = sk.shared(i32, 2)
    if sk.thread_idx.x < 2:
        seen[sk.thread_idx.x] = 0
    sk.barrier()
    ranks[sk.thread_idx.x] = sk.atomic_add(seen, keys[sk.thread_idx.x] & 1, 1)


@pytest.mark.parametrize("block", [4, 77])
def test_each_lane_gets_its_own_earlier_value(block):
    keys = np.random.default_rng(0).integers(0, 2, block, np.int32)
    ranks = np.full(block, -1, np.int32)
    rank[1, block](keys, ranks, device="cpu")
    for key in (0, 1):
        assert sorted(ranks[keys == key]) == list(range((keys == key).sum()))
