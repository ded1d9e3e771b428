"""`gemm`: checking its arguments, and choosing its kernels."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import surak as sk
from surak.lib.calling import Call, Data, Device, blocks, element_of
from surak.lib.matrix import strips, sums, tiles
from surak.lib.matrix.stacks import RANKS
from surak.lib.matrix.sums import RUN, Form
from surak.lib.matrix.transposing import transpose_into

Shape = tuple[int, ...]

_THIN = 16  # with fewer rows or columns than this, most of a GPU's tile would be wasted
_FEW_SUMS = 1 << 16  # too few to fill a GPU; their runs take no more room than an input does
_FEW_STRIPS = 8
_LONG = 16 * RUN  # a shorter inner axis is not worth a second launch


def gemm(
    a: Any, b: Any, *, alpha: Any = 1, beta: Any = 0, out: Any = None, device: Device = None
) -> Any:
    """`alpha * a @ b + beta * out`, for matrices or stacks of them.

    The elements are floats or integers, of 32 or 64 bits. Where `beta` is 0, `out` is not read.
    Every exact device gives the same bits.
    """
    call = Call("gemm", device, out)
    a, b = call.input("a", a, RANKS, "iuf"), call.input("b", b, RANKS, "iuf")
    _check_types(call, a, b)
    alpha, beta = _scalar(call, "alpha", alpha, a.dtype), _scalar(call, "beta", beta, a.dtype)
    if beta != 0 and out is None:
        raise call.error(f"`beta` is {beta}, but there is no `out`", "Give the array to add to.")
    result = call.output(_shape_of_product(call, a.shape, b.shape), element_of(a))
    multiply(a, b, result, call.device, alpha, beta)
    return call.finish(result)


def _check_types(call: Call, a: Data, b: Data) -> None:
    if a.dtype != b.dtype:
        problem = f"`a` holds {a.dtype} and `b` holds {b.dtype}, and they must be alike"
        raise call.error(problem, "Convert one with .astype.")
    if a.dtype.itemsize not in (4, 8):
        problem = f"`a` and `b` hold {a.dtype}, and must hold numbers of 32 or 64 bits"
        raise call.error(problem, "Convert them with .astype.")


def _scalar(call: Call, name: str, value: Any, dtype: np.dtype[Any]) -> int | float:
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        return call.count(name, value, limits.min, limits.max)
    if not isinstance(value, int | float | np.integer | np.floating):
        raise call.error(f"`{name}` cannot be {value!r}", "Give a real number.")
    return float(value)


def _shape_of_product(call: Call, a: Shape, b: Shape) -> Shape:
    problem = f"`a` has the shape {a} and `b` has {b}, which cannot be multiplied"
    if a[-1] != b[-2]:
        raise call.error(problem, "Give `b` a row for each column of `a`.")
    if len(a) == len(b) == 3 and a[0] != b[0]:
        raise call.error(problem, "Give stacks of one length, or a lone matrix for one of them.")
    return (*(a[:-2] or b[:-2]), a[-2], b[-1])


def multiply(a: Data, b: Data, out: Data, device: str, alpha: Any = 1, beta: Any = 0) -> None:
    """`gemm` on arrays that are known to suit it, and a device's canonical name."""
    if 0 in out.shape:
        return
    element = element_of(out)
    if device == "cpu" and out.shape[-2] > strips.TALLEST:
        b = _by_rows(b)
    plan = _plan(element, a.shape, b.shape, out.shape, device == "cpu")
    if plan.add_runs is None:
        plan.launch(a, b, out, alpha, beta, *plan.sizes, device=device)
        return
    runs = sk.zeros(plan.made, element, device=device)
    plan.launch(a, b, runs, 1, 0, *plan.sizes, device=device)
    plan.add_runs(runs, out, alpha, beta, plan.sizes[0], device=device)


def _by_rows(b: Data) -> Data:
    """Each row of strips packs all of `b`, and packing is slow where a row has gaps."""
    if not isinstance(b, np.ndarray) or b.shape[-1] == 1 or b.strides[-1] == b.itemsize:
        return b
    copy = np.empty(b.shape, b.dtype)
    transpose_into(b.swapaxes(-1, -2), copy, element_of(b), "cpu")
    return copy


class _Plan(NamedTuple):
    launch: Callable[..., None]
    sizes: tuple[int, ...]  # its last arguments, of which the first is the number of parts
    made: Shape  # what it writes: the result, or else the sums of runs
    add_runs: Callable[..., None] | None = None


@functools.lru_cache(maxsize=256)
def _plan(element: Any, a: Shape, b: Shape, out: Shape, is_cpu: bool) -> _Plan:
    """A small result of long sums has too little work to share out, so its runs are shared out."""
    first = _on_cpu if is_cpu else _on_gpu
    is_small = math.prod(out) <= _FEW_SUMS
    if is_cpu and is_small:
        is_small = math.prod(_strips(element, out)[1]) < _FEW_STRIPS
    if not is_small or a[-1] < _LONG:
        return first(Form(element, len(a), len(b), len(out)), out, 1)
    parts = blocks(a[-1], RUN)
    plan = first(Form(element, len(a), len(b), 3), (_layers(out) * parts, *out[-2:]), parts)
    return plan._replace(add_runs=sums.add_runs_kernel(element, len(out)).over(math.prod(out)))


def _on_cpu(form: Form, made: Shape, parts: int) -> _Plan:
    tile, grid = _strips(form.element, made)
    launch = strips.strips_kernel(form, tile)[grid, tile.lanes]
    return _Plan(launch, (parts, tile.height(made[-2])), made)


def _strips(element: Any, made: Shape) -> tuple[strips.Tile, tuple[int, int, int]]:
    rows, columns = made[-2:]
    tile = strips.tile_for(rows, columns, np.dtype(element).itemsize)
    return tile, (blocks(columns, tile.width), blocks(rows, tile.height(rows)), _layers(made))


def _on_gpu(form: Form, made: Shape, parts: int) -> _Plan:
    rows, columns = made[-2:]
    if min(rows, columns) < _THIN:
        return _Plan(sums.dots_kernel(form).over(math.prod(made)), (parts,), made)
    grid = blocks(columns, tiles.TILE), blocks(rows, tiles.TILE), _layers(made)
    return _Plan(tiles.tiles_kernel(form)[grid, tiles.BLOCK], (parts,), made)


def _layers(shape: Shape) -> int:
    return math.prod(shape[:-2])
