"""The product for `cpu`, where a block is one vector and a thread is one of its lanes.

A block makes a strip of the result. For each run it packs its columns of `b` into a local array, in
which the lanes lie side by side. It then passes down the strip a few rows at a time, with their
sums in registers: each element of `a` is loaded once and given to every lane.
"""

import functools
from typing import Any, NamedTuple

import surak as sk
from surak.drivers.cpu import jit
from surak.lib.calling import blocks
from surak.lib.matrix.stacks import LARGEST, at, at_or_zero, layers
from surak.lib.matrix.sums import RUN, Form, clear, fits, share, update

TALLEST = 240  # the more rows, the less packing costs; with f64 this fills a thread's local memory


class Tile(NamedTuple):
    """The sums that are kept in registers: `rows` by `vectors`, each of `lanes` columns."""

    rows: int
    vectors: int
    lanes: int

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    def height(self, rows: int) -> int:
        """Of a strip, so that all are about alike."""
        return blocks(blocks(rows, blocks(rows, TALLEST)), self.rows) * self.rows


def tile_for(rows: int, columns: int, element_size: int) -> Tile:
    """The sums take three quarters of the registers, unless the result is too thin for that."""
    machine = jit.host().machine
    wanted = 1 << (columns - 1).bit_length()
    lanes = min(machine.vector_bytes // element_size, wanted)
    vectors = min(machine.registers // 8, wanted // lanes)
    return Tile(1 if rows == 1 else 8 if vectors == 1 else 6, vectors, lanes)


@functools.cache
def strips_kernel(form: Form, tile: Tile) -> sk.Kernel:
    A: Any
    B: Any
    Out: Any
    T: Any
    A, B, Out, T = form.types
    multiply_add = form.multiply_add
    ROWS, VECTORS, LANES = tile
    WIDTH = tile.width
    PACKS = ROWS > 1  # a lone row reads each element of `b` once

    @sk.kernel
    def strips(a: A, b: B, out: Out, alpha: T, beta: T, parts: int, height: int) -> None:
        assert fits(a, b, out, parts) and 0 < height <= TALLEST and sk.block_dim.x == LANES
        assert sk.grid_dim.x <= LARGEST // WIDTH and sk.grid_dim.z <= layers(out)
        assert sk.i64(sk.grid_dim.y) * height <= LARGEST - ROWS
        layer, top = sk.block_idx.z, sk.block_idx.y * height
        left = sk.block_idx.x * WIDTH + sk.thread_idx.x
        rows, columns = min(height, out.shape[-2] - top), out.shape[-1]
        matrix, start, stop = share(layer, parts, a.shape[-1])
        panel = sk.local(T, (RUN, VECTORS))
        totals = sk.local(T, (TALLEST + ROWS, VECTORS))
        for i in range(rows + ROWS):
            for v in range(VECTORS):
                totals[i, v] = 0
        for first in range(start, stop, RUN):
            depth = min(RUN, stop - first)
            if PACKS:
                for k in range(depth):
                    for v in range(VECTORS):
                        panel[k, v] = at_or_zero(b, matrix, first + k, left + v * LANES)
            for i in range(0, rows, ROWS):
                sums = sk.local(T, (ROWS, VECTORS))
                clear(sums)
                for k in range(depth):
                    for r in range(ROWS):
                        # Past the end, the last row is done again, and its sums go unused.
                        x = at(a, matrix, top + min(i + r, rows - 1), first + k)
                        for v in range(VECTORS):
                            j = left + v * LANES
                            y = panel[k, v] if PACKS else at_or_zero(b, matrix, first + k, j)
                            sums[r, v] = multiply_add(x, y, sums[r, v])
                for r in range(ROWS):
                    for v in range(VECTORS):
                        totals[i + r, v] += sums[r, v]
        for i in range(rows):
            for v in range(VECTORS):
                column = left + v * LANES
                if column < columns:
                    update(out, layer, top + i, column, alpha * totals[i, v], beta)

    return strips
