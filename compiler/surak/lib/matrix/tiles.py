"""The product for GPUs.

A block makes a square tile of the result, from slices of `a` and `b` that it stages in shared
memory. Each thread keeps `_EACH` rows by `_EACH` columns in registers. They lie `_SIDE` apart, so
that neighbouring threads touch neighbouring elements. The zeros past the inner axis's end meet
only each other, so they change no sum.
"""

import functools
from typing import Any

import surak as sk
from surak.lib.matrix.stacks import LARGEST, at_or_zero, layers
from surak.lib.matrix.sums import RUN, Form, clear, end_of_run, fits, share, update

_SIDE = 16  # of a block, and the depth of a slice
_EACH = 4
BLOCK = (_SIDE, _SIDE, 1)
TILE = _SIDE * _EACH


@sk.func
def _add_slice(sums: Any, a_slice: Any, b_slice: Any, multiply_add: Any) -> None:
    across = sk.local(b_slice.dtype, _EACH)
    for k in range(_SIDE):
        for c in range(_EACH):
            across[c] = b_slice[k, sk.thread_idx.x + c * _SIDE]
        for r in range(_EACH):
            down = a_slice[sk.thread_idx.y + r * _SIDE, k]
            for c in range(_EACH):
                sums[r, c] = multiply_add(down, across[c], sums[r, c])


@functools.cache
def tiles_kernel(form: Form) -> sk.Kernel:
    A: Any
    B: Any
    Out: Any
    T: Any
    A, B, Out, T = form.types
    multiply_add = form.multiply_add

    @sk.kernel
    def tiles(a: A, b: B, out: Out, alpha: T, beta: T, parts: int) -> None:
        assert fits(a, b, out, parts) and a.shape[-1] <= LARGEST - _SIDE
        assert max(sk.grid_dim.x, sk.grid_dim.y) <= LARGEST // TILE and sk.grid_dim.z <= layers(out)
        x, y, layer = sk.thread_idx.x, sk.thread_idx.y, sk.block_idx.z
        top, left = sk.block_idx.y * TILE + y, sk.block_idx.x * TILE + x
        matrix, start, stop = share(layer, parts, a.shape[-1])
        a_slice, b_slice = sk.shared(T, (TILE, _SIDE)), sk.shared(T, (_SIDE, TILE))
        totals = sk.local(T, (_EACH, _EACH))
        clear(totals)
        for first in range(start, stop, RUN):
            sums = sk.local(T, (_EACH, _EACH))
            clear(sums)
            for k in range(first, end_of_run(first, stop), _SIDE):
                for step in range(0, TILE, _SIDE):
                    a_slice[y + step, x] = at_or_zero(a, matrix, top + step, k + x)
                    b_slice[y, x + step] = at_or_zero(b, matrix, k + y, left + step)
                sk.barrier()
                _add_slice(sums, a_slice, b_slice, multiply_add)
                sk.barrier()
            for r in range(_EACH):
                for c in range(_EACH):
                    totals[r, c] += sums[r, c]
        for r in range(_EACH):
            for c in range(_EACH):
                row, column = top + r * _SIDE, left + c * _SIDE
                if row < out.shape[-2] and column < out.shape[-1]:
                    update(out, layer, row, column, alpha * totals[r, c], beta)

    return tiles
