"""Warp on the CPU, over the problem's own arrays, with each launch recorded beforehand.

A launch runs on one thread, so nothing needs atomics or private bins. Warp's own sums, scan and
radix sort are used. Its vector types give it arithmetic on several floats at once.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.contenders import Problem
from benchmarks.peers import warp
from benchmarks.suite.entries.stage import (
    NO_TRANSFER,
    Form,
    HostStage,
    Run,
    bitonic_passes,
    in_turn,
)
from benchmarks.suite.problems import FIELDS, MASS, VX, VY, VZ
from benchmarks.workloads.arithmetic import B1, B2, B3, B4, B5, PEAK_DENSITY, SOFTENING, P
from benchmarks.workloads.fractals import STEPS
from benchmarks.workloads.images import RADIUS, WIDTH

wp = warp.load()

WIDE = 16
Wide, Record = wp.types.vector(WIDE, float), wp.types.vector(FIELDS, float)
Floats, Ints, Wides = wp.array[float], wp.array[int], wp.array[Wide]
Matrix, WideMatrix = wp.array2d[float], wp.array2d[Wide]

_KERNELS: list[Callable[..., None]] = []


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Floats are an option of a whole module, so each kernel is later put in one for each kind."""
    _KERNELS.append(function)
    return function


@functools.cache
def _module(fastmath: bool) -> dict[Callable[..., None], Any]:
    module = wp.get_module(f"suite_{'fastmath' if fastmath else 'default'}")
    module.options.update(fast_math=fastmath, fuse_fp=fastmath)  # its own default is to fuse
    return {function: wp.kernel(function, module=module) for function in _KERNELS}


class Stage(HostStage):
    def __init__(self, problem: Problem, fastmath: bool) -> None:
        super().__init__(problem, fastmath)
        self.args = [_view(arg) if arg.ndim else arg.item() for arg in problem.args]

    def launch(self, function: Callable[..., None], threads: Any, *args: Any) -> Run:
        compiled = _module(self.fastmath)[function]
        return wp.launch(compiled, threads, list(args), record_cmd=True).launch


def _view(array: np.ndarray, dtype: Any = None) -> Any:
    dtype = dtype or wp.dtype_from_numpy(array.dtype)
    return wp.array(array, dtype=dtype, copy=False)


def _wide(array: np.ndarray) -> Any:
    return _view(array.reshape(*array.shape[:-1], -1, WIDE), Wide)


@kernel
def add(x: Wides, y: Wides, out: Wides):
    i = wp.tid()
    out[i] = x[i] + y[i]


@kernel
def triad(a: float, x: Floats, y: Floats, out: Floats):
    i = wp.tid()
    out[i] = x[i] + a * y[i]


@kernel
def dot(x: Wides, y: Wides, out: Floats):
    lanes = Wide()
    for i in range(x.shape[0]):
        lanes += wp.cw_mul(x[i], y[i])
    out[0] = wp.dot(lanes, Wide(1.0))


@kernel
def total_of(x: Wides, out: Floats):
    lanes = Wide()
    for i in range(x.shape[0]):
        lanes += x[i]
    out[0] = wp.dot(lanes, Wide(1.0))


@kernel
def greatest(x: Wides, out: Floats):
    lanes = x[0]
    for i in range(x.shape[0]):
        lanes = wp.max(lanes, x[i])
    out[0] = wp.max(lanes)


@kernel
def matmul(a: Matrix, b: WideMatrix, out: WideMatrix):
    row, column = wp.tid()
    total = Wide()
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, column]
    out[row, column] = total


@kernel
def matmul_tiled(a: Matrix, b: WideMatrix, out: WideMatrix):
    column, tile = wp.tid()
    row = 4 * tile
    t0, t1, t2, t3 = Wide(), Wide(), Wide(), Wide()
    for k in range(a.shape[1]):
        run = b[k, column]
        t0 += a[row, k] * run
        t1 += a[row + 1, k] * run
        t2 += a[row + 2, k] * run
        t3 += a[row + 3, k] * run
    out[row, column] = t0
    out[row + 1, column] = t1
    out[row + 2, column] = t2
    out[row + 3, column] = t3


@kernel
def transpose(a: Matrix, out: Matrix):
    x = wp.tid()
    for y in range(a.shape[0]):
        out[x, y] = a[y, x]


@kernel
def transpose_tiled(side: int, a: Matrix, out: Matrix):
    down, across = wp.tid()
    for x in range(down * side, (down + 1) * side):
        for y in range(across * side, (across + 1) * side):
            out[x, y] = a[y, x]


@kernel
def conv2d(image: Matrix, weights: Matrix, out: Matrix):
    y = wp.tid()
    for x in range(image.shape[1]):
        total = float(0)
        for j in range(WIDTH):
            row = wp.clamp(y + j - RADIUS, 0, image.shape[0] - 1)
            for i in range(WIDTH):
                total += weights[j, i] * image[row, wp.clamp(x + i - RADIUS, 0, image.shape[1] - 1)]
        out[y, x] = total


@kernel
def stencil(a: Matrix, out: Matrix):
    y = wp.tid()
    if y > 0 and y < a.shape[0] - 1:
        for x in range(1, a.shape[1] - 1):
            out[y, x] = 0.2 * (a[y, x] + a[y - 1, x] + a[y + 1, x] + a[y, x - 1] + a[y, x + 1])


@kernel
def mandelbrot(left: float, top: float, pixel: float, out: wp.array2d[int]):
    y, x = wp.tid()
    c_re, c_im = left + float(x) * pixel, top + float(y) * pixel
    re = float(0)
    im = float(0)
    steps = wp.int32(0)
    while steps < STEPS and re * re + im * im <= 4.0:
        next_re = re * re - im * im + c_re
        im = 2.0 * re * im + c_im
        re = next_re
        steps += 1
    out[y, x] = steps


@kernel
def n_body(x: Floats, y: Floats, z: Floats, mass: Floats, out: Matrix):
    i = wp.tid()
    here, total = wp.vec3(x[i], y[i], z[i]), wp.vec3()
    for j in range(x.shape[0]):
        d = wp.vec3(x[j], y[j], z[j]) - here
        squared = wp.dot(d, d) + SOFTENING
        total += d * (mass[j] / (squared * wp.sqrt(squared)))
    for axis in range(3):
        out[axis, i] = total[axis]


@wp.func
def normal_cdf(d: float):
    k = 1.0 / (1.0 + P * wp.abs(d))
    series = k * (B1 + k * (B2 + k * (B3 + k * (B4 + k * B5))))
    tail = PEAK_DENSITY * wp.exp(-0.5 * d * d) * series
    return wp.where(d > 0.0, 1.0 - tail, tail)


@kernel
def black_scholes(
    rate: float,
    volatility: float,
    spot: Floats,
    strike: Floats,
    years: Floats,
    call: Floats,
    put: Floats,
):
    i = wp.tid()
    s, x, t = spot[i], strike[i], years[i]
    spread = volatility * wp.sqrt(t)
    d1 = (wp.log(s / x) + (rate + 0.5 * volatility * volatility) * t) / spread
    n1, n2 = normal_cdf(d1), normal_cdf(d1 - spread)
    discounted = x * wp.exp(-rate * t)
    call[i] = s * n1 - discounted * n2
    put[i] = discounted * (1.0 - n2) - s * (1.0 - n1)


@kernel
def histogram(values: wp.array[wp.uint8], bins: Ints):
    wp.atomic_add(bins, int(values[wp.tid()]), 1)


@kernel
def gather(x: Floats, index: Ints, out: Floats):
    i = wp.tid()
    out[i] = x[index[i]]


@kernel
def scatter(x: Floats, index: Ints, out: Floats):
    i = wp.tid()
    out[index[i]] = x[i]


@wp.func
def exchange(keys: Ints, first: int, count: int, gap: int, run: int):
    rises = (first & run) == 0
    for i in range(first, first + count):
        a = keys[i]  # in a tuple, it would be read again after the first store
        b = keys[i + gap]
        keys[i] = wp.where(rises, wp.min(a, b), wp.max(a, b))
        keys[i + gap] = wp.where(rises, wp.max(a, b), wp.min(a, b))


@kernel
def bitonic_near(keys: Ints, chunk: int, first: int, last: int):
    start = wp.tid() * chunk
    run = int(first)
    while run <= last:
        gap = wp.min(run, chunk) // 2
        while gap > 0:
            for group in range(start, start + chunk, 2 * gap):
                exchange(keys, group, gap, gap, run)
            gap = gap // 2
        run *= 2


@kernel
def bitonic_far(keys: Ints, chunk: int, run: int, gap: int):
    pair = wp.tid() * chunk
    exchange(keys, 2 * pair - pair % gap, chunk, gap, run)


@kernel
def energy_of_records(particles: wp.array[Record], out: Floats):
    i = wp.tid()
    p = particles[i]
    out[i] = 0.5 * p[MASS] * (p[VX] * p[VX] + p[VY] * p[VY] + p[VZ] * p[VZ])


@kernel
def energy_of_columns(p: WideMatrix, out: Wides):
    i = wp.tid()
    vx, vy, vz = p[VX, i], p[VY, i], p[VZ, i]
    out[i] = wp.cw_mul(0.5 * p[MASS, i], wp.cw_mul(vx, vx) + wp.cw_mul(vy, vy) + wp.cw_mul(vz, vz))


def _over(function: Any, threads: Callable[[list[Any]], Any], *wide: int) -> Form:
    """`threads` is given the arguments, of which those numbered in `wide` are seen as vectors."""

    def form(stage: Stage) -> Run:
        args = [_wide(stage.problem.args[i]) if i in wide else a for i, a in enumerate(stage.args)]
        return stage.launch(function, threads(args), *args)

    return form


def _outputs(args: list[Any]) -> tuple[int, ...]:
    return args[-1].shape


def _first_axis(args: list[Any]) -> int:
    return args[0].shape[0]


def _tiles_of_four_rows(args: list[Any]) -> tuple[int, int]:
    rows, columns = _outputs(args)
    return columns, rows // 4


def _utility(function: Callable[..., object]) -> Form:
    return lambda stage: functools.partial(function, *stage.args)


def _transpose_tiled(side: int, stage: Stage) -> Run:
    count = len(stage.args[0]) // side
    return stage.launch(transpose_tiled, (count, count), side, *stage.args)


def _bitonic_sort(stage: Stage) -> Run:
    keys, out = stage.args
    n = len(out)
    passes = bitonic_passes(
        n,
        lambda chunk, *runs: stage.launch(bitonic_near, n // chunk, out, chunk, *runs),
        lambda chunk, *step: stage.launch(bitonic_far, n // chunk // 2, out, chunk, *step),
    )
    return in_turn([functools.partial(wp.copy, out, keys), *passes])


def _radix_sort(stage: Stage) -> Run:
    """Its sort takes only pairs, in arrays of twice their length."""
    keys, out = stage.args
    room, values = (wp.zeros(2 * len(keys), dtype=int) for _ in range(2))

    def run() -> None:
        wp.copy(room, keys)
        wp.utils.radix_sort_pairs(room, values, len(keys))
        wp.copy(out, room, count=len(keys))

    return run


def _records(stage: Stage) -> Run:
    out = stage.args[1]
    return stage.launch(energy_of_records, len(out), _view(stage.problem.args[0], Record), out)


FORMS: dict[str, dict[str, Form]] = {
    "add": {"vectors": _over(add, _outputs, 0, 1, 2)},
    "copy": {"wp.copy": _utility(lambda x, out: wp.copy(out, x))},
    "triad": {"plain": _over(triad, _outputs)},
    "dot": {"vectors": _over(dot, _outputs, 0, 1), "array_inner": _utility(wp.utils.array_inner)},
    "sum": {"vectors": _over(total_of, _outputs, 0), "array_sum": _utility(wp.utils.array_sum)},
    "max": {"vectors": _over(greatest, _outputs, 0)},
    "scan": {"array_scan": _utility(wp.utils.array_scan)},
    "matmul-naive": {"vectors": _over(matmul, _outputs, 1, 2)},
    "matmul-tiled": {"tiles in registers": _over(matmul_tiled, _tiles_of_four_rows, 1, 2)},
    "transpose-naive": {"by rows": _over(transpose, _first_axis)},
    "transpose-tiled": {f"tiles, {n}": functools.partial(_transpose_tiled, n) for n in (32, 16)},
    "conv2d": {"by rows": _over(conv2d, _first_axis)},
    "stencil": {"by rows": _over(stencil, _first_axis)},
    "mandelbrot": {"plain": _over(mandelbrot, _outputs)},
    "n-body": {"plain": _over(n_body, _first_axis)},
    "black-scholes": {"plain": _over(black_scholes, _outputs)},
    "histogram": {"plain": _over(histogram, _first_axis)},
    "gather": {"plain": _over(gather, _outputs)},
    "scatter": {"plain": _over(scatter, _outputs)},
    "bitonic-sort": {"in chunks": _bitonic_sort},
    "radix-sort": {"radix_sort_pairs": _radix_sort},
    "aos": {"plain": _records},
    "soa": {"vectors": _over(energy_of_columns, _outputs, 0, 1)},
}
ABSENT = NO_TRANSFER
