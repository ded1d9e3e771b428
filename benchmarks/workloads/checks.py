"""What checking costs: each kernel against itself, wrapping or with its bounds checks dropped."""

from collections.abc import Callable

import numpy as np

import surak as sk
from benchmarks.contenders import Problem, two_functions
from benchmarks.model import Peer, Setup, Trial, Workload
from benchmarks.workloads.data import BLOCK, Inputs, blank, blocks
from surak import Array, f32, i32, i64

WRAPPING = Peer("Surak, wrapping", lambda: None, dict)
DROPPED = Peer("Surak, checks dropped", lambda: None, dict)

# Small enough to stay in the cache, where memory does not hide the cost of a check.
CACHED, REPEATS = 30_011, 500
TABLE = 1024


def scale_and_add(a: i32, x: Array[i32], y: Array[i32], out: Array[i32]) -> None:
    i = sk.global_idx.x
    out[i] = a * x[i] + y[i]


def difference(x: Array[i64], y: Array[i64], out: Array[i64]) -> None:
    i = sk.global_idx.x
    out[i] = x[i] - y[i] + 1


def block_sum(x: Array[i32], out: Array[i32]) -> None:
    tile = sk.shared(i32, BLOCK)
    t, i = sk.thread_idx.x, sk.global_idx.x
    tile[t] = x[i] if i < len(x) else 0
    sk.barrier()
    step = BLOCK // 2
    while step > 0:
        if t < step:
            tile[t] += tile[t + step]
        sk.barrier()
        step //= 2
    if t == 0:
        out[sk.block_idx.x] = tile[0]


def repeated(launch: Callable[..., None], times: int) -> Callable[..., None]:
    def run(*args: object) -> None:
        for _ in range(times):
            launch(*args)

    return run


def both_ways(function: Callable[..., None]) -> tuple[sk.Kernel, sk.Kernel]:
    return sk.kernel(overflow="trap")(function), sk.kernel(function)


def trap_elementwise(n: int, times: int) -> Trial:
    inputs = Inputs()
    x, y = (inputs.integers(n, 1 << 20, np.int32) for _ in range(2))
    problem = Problem((7, x, y, blank(n, np.int32)), 7 * x + y)
    launches = (repeated(kernel.over(n), times) for kernel in both_ways(scale_and_add))
    return two_functions(f"i32 a * x + y, {times} x {n:,}", problem, *launches)


def trap_wide(setup: Setup) -> Trial:
    n, inputs = setup.size(8_000_009, 1001), Inputs()
    x, y = (inputs.integers(n, 1 << 40, np.int64) for _ in range(2))
    problem = Problem((x, y, blank(n, np.int64)), x - y + 1)
    launches = (kernel.over(n) for kernel in both_ways(difference))
    return two_functions(f"i64 x - y + 1, {n:,}", problem, *launches)


def trap_reduction(setup: Setup) -> Trial:
    n = setup.size(2**24, 2**10)
    x = Inputs().integers(n, 1 << 20, np.int32)
    problem = Problem((x, blank(blocks(n), np.int32)), x.reshape(-1, BLOCK).sum(1, np.int32))
    launches = (kernel[blocks(n), BLOCK] for kernel in both_ways(block_sum))
    return two_functions(f"i32 tree, {n:,}", problem, *launches)


def lookup_kernel(*, dropped: bool, scattered: bool) -> sk.Kernel:
    """With the precondition, range analysis drops every bounds check. Without it, none.

    A proof would drop them either way, so there is none.
    """

    @sk.kernel(verify="off")
    def lookup(table: Array[f32], keys: Array[i32], out: Array[f32]) -> None:
        assert not dropped or (len(table) == TABLE and len(keys) == len(out) == sk.global_dim.x)
        i = sk.global_idx.x
        out[i] = table[keys[i] & TABLE - 1] if scattered else table[0] * keys[i]

    return lookup


def bounds(setup: Setup, *, scattered: bool) -> Trial:
    (n, times), inputs = setup.size((CACHED, REPEATS), (1001, 1)), Inputs()
    table, keys = inputs.uniform(TABLE), inputs.integers(n, TABLE, np.int32)
    expected = table[keys] if scattered else table[0] * keys.astype(np.float32)
    kernels = (lookup_kernel(dropped=dropped, scattered=scattered) for dropped in (False, True))
    launches = (repeated(kernel.over(n), times) for kernel in kernels)
    return two_functions(f"{times} x {n:,}", Problem((table, keys, blank(n)), expected), *launches)


WORKLOADS = [
    Workload(
        "trap-elementwise",
        lambda setup: trap_elementwise(setup.size(16_000_057, 1001), 1),
        WRAPPING,
        target=1 / 1.15,
    ),
    Workload("trap-i64", trap_wide, WRAPPING, target=1 / 1.15),
    Workload(
        "trap-in-cache",
        lambda setup: trap_elementwise(*setup.size((CACHED, REPEATS), (1001, 1))),
        WRAPPING,
    ),
    Workload("trap-reduction", trap_reduction, WRAPPING),
    Workload("bounds-consecutive", lambda setup: bounds(setup, scattered=False), DROPPED),
    Workload("bounds-gather", lambda setup: bounds(setup, scattered=True), DROPPED),
]
