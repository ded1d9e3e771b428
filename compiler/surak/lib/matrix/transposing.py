"""`transpose`, and its kernels."""

import functools
import math
from typing import Any

import numpy as np

import surak as sk
from surak.lib.calling import Call, Data, Device, blocks
from surak.lib.matrix.stacks import LARGEST, RANKS, array_type, at, layers, put

_THIN = 16  # with fewer rows or columns than this, most of a square would be wasted
_CPU_BYTES = 64 * 1024
_GPU_BYTES = 16 * 1024  # the least shared memory that any GPU has


def transpose(a: Any, *, out: Any = None, device: Device = None) -> Any:
    """A copy of a matrix with its rows as columns, or of each matrix of a stack."""
    call = Call("transpose", device, out)
    a = call.input("a", a, RANKS)
    element = call.element("a")
    result = call.output((*a.shape[:-2], a.shape[-1], a.shape[-2]), element)
    transpose_into(a, result, element, call.device)
    return call.finish(result)


def transpose_into(a: Data, out: Data, element: Any, device: str) -> None:
    """`transpose` on arrays that are known to suit it, and a device's canonical name."""
    if 0 in a.shape:
        return
    rank, count, (rows, columns) = len(a.shape), math.prod(a.shape[:-2]), a.shape[-2:]
    if min(rows, columns) < _THIN:
        kernel = lines_kernel(element, rank, rows > columns)
        kernel.over((max(rows, columns), count))(a, out, device=device)
        return
    side = _side(a.dtype, device == "cpu")
    block = (min(side, 16), 1, 1) if device == "cpu" else (side, min(side, 8), 1)
    grid = blocks(columns, side), blocks(rows, side), count
    squares_kernel(element, rank, side)[grid, block](a, out, device=device)


def _side(dtype: np.dtype[Any], is_cpu: bool) -> int:
    """Some GPUs give each scalar a word, and each case of a variant has room of its own."""
    size = 4 * dtype.itemsize if dtype.kind == "V" else max(4, dtype.itemsize)
    side, room = (64, _CPU_BYTES) if is_cpu else (32, _GPU_BYTES)
    while side > 1 and side * (side + 1) * size > room:
        side //= 2
    return side


@functools.cache
def squares_kernel(element: Any, rank: int, side: int) -> sk.Kernel:
    """A block reads a square by rows into shared memory, and writes it out by rows too."""
    Matrices: Any = array_type(element, rank)

    @sk.kernel
    def squares(a: Matrices, out: Matrices) -> None:
        assert a.shape[-2] == out.shape[-1] and a.shape[-1] == out.shape[-2]
        assert max(sk.grid_dim.x, sk.grid_dim.y) <= LARGEST // side
        assert sk.grid_dim.z <= layers(a) == layers(out)
        assert side % sk.block_dim.x == 0 and side % sk.block_dim.y == 0
        top, left, layer = sk.block_idx.y * side, sk.block_idx.x * side, sk.block_idx.z
        rows, columns = a.shape[-2], a.shape[-1]
        square = sk.shared(element, (side, side + 1))  # so that a column spreads over the banks
        for down in range(0, side, sk.block_dim.y):
            for across in range(0, side, sk.block_dim.x):
                y, x = down + sk.thread_idx.y, across + sk.thread_idx.x
                if top + y < rows and left + x < columns:
                    square[y, x] = at(a, layer, top + y, left + x)
        sk.barrier()
        for down in range(0, side, sk.block_dim.y):
            for across in range(0, side, sk.block_dim.x):
                y, x = down + sk.thread_idx.y, across + sk.thread_idx.x
                if left + y < columns and top + x < rows:
                    put(out, layer, left + y, top + x, square[x, y])

    return squares


@functools.cache
def lines_kernel(element: Any, rank: int, is_tall: bool) -> sk.Kernel:
    """A thread for each short row of a tall matrix, or each short column of a wide one."""
    Matrices: Any = array_type(element, rank)
    LONG, SHORT = (-2, -1) if is_tall else (-1, -2)

    @sk.kernel
    def lines(a: Matrices, out: Matrices) -> None:
        assert a.shape[-2] == out.shape[-1] and a.shape[-1] == out.shape[-2]
        assert layers(a) == layers(out)
        line, layer = sk.global_idx.x, sk.global_idx.y
        if line < a.shape[LONG] and layer < layers(a):
            for step in range(a.shape[SHORT]):
                row, column = (line, step) if is_tall else (step, line)
                put(out, layer, column, row, at(a, layer, row, column))

    return lines
