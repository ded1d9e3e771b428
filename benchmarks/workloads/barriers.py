"""Kernels with shared memory and barriers, against the same kernels in OpenCL C."""

import numpy as np

import surak as sk
from benchmarks import timing
from benchmarks.contenders import Problem, in_process
from benchmarks.model import Contender, Setup, Trial, Workload
from benchmarks.peers import pocl
from benchmarks.workloads.data import BLOCK, Inputs, blank, blocks
from benchmarks.workloads.matrices import matmul_problem
from surak import Array, Array2, f32

# Without peers the first is used: PoCL runs it fastest on AVX2.
TILES = (32, 16)
TILE_ROUNDS = 5


@sk.kernel
def block_sum_kernel(x: Array[f32], out: Array[f32]) -> None:
    tile = sk.shared(f32, BLOCK)
    t = sk.thread_idx.x
    i = sk.global_idx.x
    tile[t] = x[i] if i < len(x) else 0.0
    sk.barrier()
    step = BLOCK // 2
    while step > 0:
        if t < step:
            tile[t] += tile[t + step]
        sk.barrier()
        step //= 2
    if t == 0:
        out[sk.block_idx.x] = tile[0]


BLOCK_SUM_OPENCL = """
kernel void block_sum(global const float *restrict x, global float *restrict out) {
    local float tile[BLOCK];
    int t = get_local_id(0);
    int i = get_global_id(0);
    tile[t] = i < N ? x[i] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = BLOCK / 2; step > 0; step /= 2) {
        if (t < step)
            tile[t] += tile[t + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t == 0)
        out[get_group_id(0)] = tile[0];
}
"""


def block_sum_problem(n: int) -> Problem:
    x = Inputs().uniform(n)
    # The same tree as the kernels', so that the check can be exact.
    sums = x.reshape(-1, BLOCK)
    while sums.shape[1] > 1:
        sums = np.add(*np.hsplit(sums, 2))
    return Problem((x, blank(blocks(n))), sums[:, 0])


def reduction(setup: Setup) -> Trial:
    n = setup.size(2**24, 2**10)
    problem = block_sum_problem(n)
    source = defined(BLOCK_SUM_OPENCL, N=n, BLOCK=BLOCK)
    return Trial(
        f"{n:,}, blocks of {BLOCK}",
        in_process(problem, block_sum_kernel[blocks(n), BLOCK]),
        lambda: pocl.contender(problem, source, (n,), (BLOCK,)),
    )


def sgemm_kernel(tile: int) -> sk.Kernel:
    @sk.kernel
    def sgemm(a: Array2[f32], b: Array2[f32], out: Array2[f32]) -> None:
        a_tile = sk.shared(f32, (tile, tile))
        b_tile = sk.shared(f32, (tile, tile))
        x, y = sk.thread_idx.x, sk.thread_idx.y
        column, row = sk.global_idx.x, sk.global_idx.y
        total = 0.0
        for start in range(0, a.shape[1], tile):
            a_tile[y, x] = a[row, start + x]
            b_tile[y, x] = b[start + y, column]
            sk.barrier()
            for k in range(tile):
                total += a_tile[y, k] * b_tile[k, x]
            sk.barrier()
        out[row, column] = total

    return sgemm


SGEMM_OPENCL = """
kernel void sgemm(global const float *restrict a, global const float *restrict b,
                  global float *restrict out) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1);
    float total = 0.0f;
    for (int start = 0; start < N; start += TILE) {
        a_tile[y][x] = a[row * N + start + x];
        b_tile[y][x] = b[(start + y) * N + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int k = 0; k < TILE; k++)
            total += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[row * N + column] = total;
}
"""


def sgemm_pocl(problem: Problem, n: int, tile: int) -> Contender:
    return pocl.contender(problem, defined(SGEMM_OPENCL, N=n, TILE=tile), (n, n), (tile, tile))


def best_tile_for_pocl(problem: Problem, n: int) -> int:
    tiles = {f"PoCL, tiles of {tile}": tile for tile in TILES}
    contenders = {name: sgemm_pocl(problem, n, tile) for name, tile in tiles.items()}
    samples = timing.race(contenders, TILE_ROUNDS)
    return tiles[min(samples, key=lambda name: min(samples[name]))]


def sgemm(setup: Setup) -> Trial:
    n = setup.size(1024, 64)
    problem = matmul_problem(n, n, n)
    tile = best_tile_for_pocl(problem, n) if setup.with_peers else TILES[0]
    return Trial(
        f"{n} x {n}, tiles of {tile}",
        in_process(problem, sgemm_kernel(tile)[(n // tile, n // tile), (tile, tile)]),
        lambda: sgemm_pocl(problem, n, tile),
    )


def defined(source: str, **constants: int) -> str:
    return "".join(f"#define {name} {value}\n" for name, value in constants.items()) + source


WORKLOADS = [
    Workload("reduction", reduction, pocl.POCL, target=5),
    Workload("sgemm", sgemm, pocl.POCL, target=2),
]
