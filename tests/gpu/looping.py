"""Kernels whose loops make about `n` trips in all. Each adds from memory, so none has a formula."""

import numpy as np

import surak as sk
from surak import Array, f32, i32

THREADS = 20


@sk.kernel(verify="off")
def single(n: i32, ones: Array[i32], out: Array[i32]):
    total = 0
    for _ in range(n):  # blamed
        total += ones[total & 1]
    out[sk.thread_idx.x] = total


@sk.kernel(verify="off")
def nested(n: i32, ones: Array[i32], out: Array[i32]):
    for _ in range(n // 100):  # blamed
        total = 0
        for _ in range(100 * ones[0]):
            total += ones[total & 1]
        out[sk.thread_idx.x] += total


@sk.kernel(verify="off")
def successive(n: i32, ones: Array[i32], out: Array[i32]):
    total = 0
    for _ in range(n // 2):  # blamed
        total += ones[total & 1]
    while total < n:  # blamed
        total += ones[total & 1]
    out[sk.thread_idx.x] = total


@sk.kernel(verify="off")
def parted(n: i32, ones: Array[i32], out: Array[i32]):
    """No thread makes more than half of the trips, but neighbours make them in turn."""
    t, total = sk.thread_idx.x, 0
    if t % 2 == 0:
        for _ in range(n // 2):  # blamed
            total += ones[total & 1]
    else:
        for _ in range(n // 2):  # blamed
            total -= ones[total & 1]
    out[t] = total


@sk.kernel(verify="off")
def searching(n: i32, ones: Array[i32], out: Array[i32]):
    """Its only ways out are a return and a fault, and a driver may take either for it."""
    total = 0
    while True:  # blamed
        total += ones[ones[total & 1]]
        if total == n:
            out[sk.thread_idx.x] = total
            return


@sk.kernel(verify="off")
def with_barriers(n: i32, ones: Array[i32], out: Array[i32]):
    """The last vector runs out first, and leaves the others at a barrier."""
    t, tile = sk.thread_idx.x, sk.shared(i32, THREADS)
    for _ in range(n // 200):  # blamed
        total = tile[THREADS - 1 - t]
        sk.barrier()
        for _ in range(10 * t + 10):
            total += ones[total & 1]
        tile[t] = total
        sk.barrier()
    out[t] = tile[t]


@sk.kernel(verify="off")
def in_a_routine(n: i32, ones: Array[i32], out: Array[i32]):
    """The only long loops are those of fmod, which makes about 200 trips here."""
    for k in range(n // 200):  # blamed
        out[sk.thread_idx.x] += i32(sk.fmod(f32(ones[k & 1]) * 2.0**100, 7.0))


@sk.kernel(verify="strict")
def trusting(n: i32, ones: Array[i32], out: Array[i32]):
    """Its last index is unguarded, and is far outside unless the loop ran to its end."""
    assert len(ones) == 2 and len(out) >= THREADS and 0 <= n < 2**20 and sk.grid_dim.x == 1
    t, tile = sk.thread_idx.x, sk.shared(i32, THREADS)
    left, total = n * 1024, 0
    while left > 0:  # blamed
        total += ones[total & 1]
        left = max(left - 1024, 0)
    tile[t + max(left, 0)] = total
    sk.barrier()
    out[t] = tile[t]


KERNELS = [single, nested, successive, parted, searching, with_barriers, in_a_routine, trusting]


def run(kernel, n, device):
    """What it left, and its refusal if it had one."""
    out = np.full(THREADS, -7, np.int32)
    try:
        kernel[1, THREADS](n, np.ones(2, np.int32), out, device=device)
    except sk.Refusal as refusal:
        return out.tolist(), refusal
    return out.tolist(), None
