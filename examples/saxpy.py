"""One thread for each element."""

import numpy as np

import surak as sk
from surak import Array, f32


@sk.kernel
def saxpy(a: f32, x: Array[f32], y: Array[f32]) -> None:
    # A precondition: the host checks it before any thread starts, and the prover assumes it.
    assert len(x) == len(y) == sk.global_dim.x
    i = sk.global_idx.x
    y[i] += a * x[i]


if __name__ == "__main__":
    x = np.arange(1000, dtype=np.float32)
    y = np.ones_like(x)
    saxpy.over(len(x))(2.0, x, y)
    assert np.array_equal(y, 2 * x + 1)
    print(y[:4])
