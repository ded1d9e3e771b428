"""A tiled matrix product: shared memory, barriers, a helper, and sk.check."""

import numpy as np

import surak as sk
from surak import Array2, f32, i32

TILE = 16


@sk.func
def element_or_zero(m: Array2[f32], row: i32, col: i32) -> f32:
    return m[row, col] if row < m.shape[0] and col < m.shape[1] else 0.0


@sk.kernel
def matmul(a: Array2[f32], b: Array2[f32], c: Array2[f32]) -> None:
    assert a.shape[1] == b.shape[0] and c.shape == (a.shape[0], b.shape[1])
    assert sk.block_dim.x == TILE and sk.block_dim.y == TILE
    a_tile, b_tile = sk.shared(f32, (TILE, TILE)), sk.shared(f32, (TILE, TILE))
    tx, ty = sk.thread_idx.x, sk.thread_idx.y
    col, row = sk.global_idx.x, sk.global_idx.y
    total = 0.0
    for start in range(0, a.shape[1], TILE):
        a_tile[ty, tx] = element_or_zero(a, row, start + tx)
        b_tile[ty, tx] = element_or_zero(b, start + ty, col)
        sk.barrier()
        for k in range(TILE):
            total += a_tile[ty, k] * b_tile[k, tx]
        sk.barrier()
    if row < c.shape[0] and col < c.shape[1]:
        c[row, col] = total


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    a, b = rng.random((100, 70), np.float32), rng.random((70, 50), np.float32)
    c = np.zeros((100, 50), np.float32)
    grid = -(-50 // TILE), -(-100 // TILE)  # x first: columns, then rows
    matmul[grid, (TILE, TILE)](a, b, c)
    assert np.allclose(c, a @ b, rtol=1e-5)
    print(sk.check(matmul, grid, (TILE, TILE), a, b, c))
