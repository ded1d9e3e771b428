"""What the kernels of a product share, and the two plainest of them.

The inner axis is cut into runs of `RUN`. A run is a chain of fused multiply-adds from zero, and the
runs' sums are added in order, from zero. So an element has the same bits whichever kernel makes it.

Each kernel takes `a, b, out, alpha, beta, parts`. With one part it makes the whole product. With a
part for each run, `out` is a stack with a layer for each run of each matrix, which `add_runs` ends.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

import surak as sk
from surak.lib.matrix.stacks import array_type, at, layers, put

RUN = 256


class Form(NamedTuple):
    """What a kernel is compiled for: the type of an element, and the rank of each array."""

    element: Any
    a: int = 2
    b: int = 2
    out: int = 2

    @property
    def types(self) -> list[Any]:
        """Of `a`, `b`, `out` and a scalar."""
        return [*(array_type(self.element, rank) for rank in self[1:]), self.element]

    @property
    def multiply_add(self) -> Any:
        return sk.fma if np.dtype(self.element).kind == "f" else _multiply_add


@sk.func
def _multiply_add(x: Any, y: Any, total: Any) -> Any:
    return x * y + total


@sk.func
def fits(a: Any, b: Any, out: Any, parts: int) -> bool:
    """Whether the shapes agree, and each part starts inside the inner axis."""
    rows, inner, columns = out.shape[-2], a.shape[-1], out.shape[-1]
    sides = (a.shape[-2] == rows) & (b.shape[-2] == inner) & (b.shape[-1] == columns)
    counted = (parts >= 1) & (parts - 1 <= inner // RUN)
    return bool(sides & counted & _covers(a, out, parts) & _covers(b, out, parts))


@sk.func
def _covers(x: Any, out: Any, parts: int) -> bool:
    return x.ndim == 2 or sk.i64(len(x)) * parts == layers(out)


@sk.func
def share(layer: int, parts: int, inner: int) -> tuple[int, int, int]:
    """The matrix that a layer of `out` comes from, and its stretch of the inner axis."""
    start = layer % parts * RUN
    return layer // parts, start, inner if parts == 1 else end_of_run(start, inner)


@sk.func
def end_of_run(start: int, stop: int) -> int:
    return start + min(RUN, stop - start)


@sk.func
def update(out: Any, layer: int, row: int, column: int, product: Any, beta: Any) -> None:
    """With no `beta`, `out` is not read, so a NaN in it does no harm."""
    if beta != 0:
        product += beta * at(out, layer, row, column)
    put(out, layer, row, column, product)


@sk.func
def clear(tile: Any) -> None:
    for row in range(tile.shape[0]):
        for column in range(tile.shape[1]):
            tile[row, column] = 0


@sk.func
def place(number: int, out: Any) -> tuple[int, int, int]:
    """The layer, row and column of an element, counted in C order."""
    line, column = divmod(number, out.shape[-1])
    return line // out.shape[-2], line % out.shape[-2], column


@functools.cache
def dots_kernel(form: Form) -> sk.Kernel:
    """A thread for each element, where the result is too thin to fill a tile."""
    A: Any
    B: Any
    Out: Any
    T: Any
    A, B, Out, T = form.types
    multiply_add = form.multiply_add

    @sk.kernel
    def dots(a: A, b: B, out: Out, alpha: T, beta: T, parts: int) -> None:
        assert fits(a, b, out, parts) and out.shape[-2] > 0 and out.shape[-1] > 0
        layer, row, column = place(sk.global_idx.x, out)
        if layer < layers(out):
            matrix, start, stop = share(layer, parts, a.shape[-1])
            total = T(0)
            for first in range(start, stop, RUN):
                run = T(0)
                for k in range(first, end_of_run(first, stop)):
                    run = multiply_add(at(a, matrix, row, k), at(b, matrix, k, column), run)
                total += run
            update(out, layer, row, column, alpha * total, beta)

    return dots


@functools.cache
def add_runs_kernel(element: Any, rank: int) -> sk.Kernel:
    T: Any = element
    Runs: Any = array_type(element, 3)
    Out: Any = array_type(element, rank)

    @sk.kernel
    def add_runs(runs: Runs, out: Out, alpha: T, beta: T, parts: int) -> None:
        assert runs.shape[1] == out.shape[-2] > 0 and runs.shape[2] == out.shape[-1] > 0
        assert parts >= 1 and len(runs) == sk.i64(layers(out)) * parts
        layer, row, column = place(sk.global_idx.x, out)
        if layer < layers(out):
            total = T(0)
            for part in range(parts):
                total += runs[layer * parts + part, row, column]
            update(out, layer, row, column, alpha * total, beta)

    return add_runs
