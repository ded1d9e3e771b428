"""Taichi on the CPU, with its data in fields, whose fixed shapes let it vectorise inner loops.

Only the outermost loop is parallel, and `+=` on a field is atomic, so it is spelt out. Taichi's own
scan does not run on a CPU, and its own sort is neither bitonic nor radix.
"""

import functools
from typing import Any

import numpy as np

from benchmarks.contenders import Problem
from benchmarks.peers import taichi
from benchmarks.suite.entries.stage import (
    DIGITS,
    NO_TRANSFER,
    PARTS,
    Form,
    HostStage,
    Run,
    bitonic_passes,
    in_turn,
    radix_passes,
)
from benchmarks.suite.problems import MASS, VX, VY, VZ
from benchmarks.workloads.arithmetic import B1, B2, B3, B4, B5, PEAK_DENSITY, SOFTENING, P
from benchmarks.workloads.atomics import BINS
from benchmarks.workloads.fractals import STEPS
from benchmarks.workloads.images import RADIUS, WIDTH

ti = taichi.load()
Field = Const = ti.template()

_TYPES = {"float32": ti.f32, "int32": ti.i32, "uint8": ti.u8}
_LANES = 32  # the most that it allows in a vector without a warning
_BODIES = 64  # that feel each pull together
_ROWS, _DEPTH = 32, 64  # of a tile of a product


class _Runtime:
    """Fields last until Taichi starts afresh, which is slow, so that is put off."""

    MOST_BYTES, MOST_FIELDS = 2**29, 100

    def __init__(self) -> None:
        self.fastmath: bool | None = None
        self.sizes: list[int] = []

    def prepare(self, fastmath: bool) -> None:
        is_full = sum(self.sizes) > self.MOST_BYTES or len(self.sizes) > self.MOST_FIELDS
        if is_full or fastmath != self.fastmath:
            taichi.start(fastmath)
            self.fastmath, self.sizes = fastmath, []

    def field(self, shape: tuple[int, ...], dtype: Any) -> Any:
        self.sizes.append(int(np.prod(shape)) * np.dtype(dtype).itemsize)
        return ti.field(_TYPES[np.dtype(dtype).name], shape)


_runtime = _Runtime()


class Stage(HostStage):
    def __init__(self, problem: Problem, fastmath: bool) -> None:
        super().__init__(problem, fastmath)
        _runtime.prepare(fastmath)
        self.args = [_runtime.field(a.shape, a.dtype) if a.ndim else a.item() for a in self.args]
        first_output = len(self.args) - len(problem.outputs)
        for mine, given in zip(self.args[:first_output], problem.args, strict=False):
            if given.ndim:
                mine.from_numpy(given)
        self._outputs = list(zip(self.args[first_output:], problem.outputs, strict=True))

    def send_outputs(self) -> None:
        for field, output in self._outputs:
            field.from_numpy(output)

    def fetch_outputs(self) -> None:
        for field, output in self._outputs:
            output[...] = field.to_numpy()

    def wait(self) -> None:
        ti.sync()


@ti.kernel
def add(x: Field, y: Field, out: Field):
    for i in out:
        out[i] = x[i] + y[i]


@ti.kernel
def copy(x: Field, out: Field):
    for i in out:
        out[i] = x[i]


@ti.kernel
def triad(a: ti.f32, x: Field, y: Field, out: Field):
    for i in out:
        out[i] = x[i] + a * y[i]


@ti.kernel
def dot(lanes: Const, x: Field, y: Field, out: Field):
    """With one lane, each part's loop is vectorised only under fastmath."""
    length = ti.static(x.shape[0] // PARTS)
    out[0] = 0.0
    ti.loop_config(block_dim=1)
    for part in range(PARTS):
        totals = ti.Vector.zero(ti.f32, lanes)
        for step in range(length // lanes):
            for lane in ti.static(range(lanes)):
                i = part * length + step * lanes + lane
                totals[lane] += x[i] * y[i]
        out[0] += totals.sum()


@ti.func
def sum_of_part(lanes: Const, x: Field, part):
    length = ti.static(x.shape[0] // PARTS)
    totals = ti.Vector.zero(ti.f32, lanes)
    for step in range(length // lanes):
        for lane in ti.static(range(lanes)):
            totals[lane] += x[part * length + step * lanes + lane]
    return totals.sum()


@ti.kernel
def total_of(lanes: Const, x: Field, out: Field):
    out[0] = 0.0
    ti.loop_config(block_dim=1)
    for part in range(PARTS):
        out[0] += sum_of_part(lanes, x, part)


@ti.kernel
def greatest(x: Field, out: Field):
    length = ti.static(x.shape[0] // PARTS)
    out[0] = x[0]
    ti.loop_config(block_dim=1)
    for part in range(PARTS):
        most = ti.Vector.one(ti.f32, _LANES) * x[0]
        for step in range(length // _LANES):
            for lane in ti.static(range(_LANES)):
                value = x[part * length + step * _LANES + lane]
                most[lane] = ti.select(value > most[lane], value, most[lane])
        ti.atomic_max(out[0], most.max())


@ti.kernel
def scan(totals: Field, x: Field, out: Field):
    length = ti.static(x.shape[0] // PARTS)
    ti.loop_config(block_dim=1)
    for part in range(PARTS):
        totals[part, 0] = sum_of_part(_LANES, x, part)
    ti.loop_config(block_dim=1)
    for part in range(PARTS):
        total = 0.0
        for earlier in range(part):
            total += totals[earlier, 0]
        for i in range(length):
            total += x[part * length + i]
            out[part * length + i] = total


@ti.kernel
def matmul(a: Field, b: Field, out: Field):
    ti.loop_config(block_dim=8)
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = 0.0
        for k in range(a.shape[1]):
            scale = a[row, k]
            for column in range(out.shape[1]):
                out[row, column] = out[row, column] + scale * b[k, column]


@ti.kernel
def matmul_tiled(a: Field, b: Field, out: Field):
    ti.loop_config(block_dim=1)
    for tile in range(out.shape[0] // _ROWS):
        for row in range(tile * _ROWS, (tile + 1) * _ROWS):
            for x in range(out.shape[1]):
                out[row, x] = 0.0
        for depth, pair, four in ti.ndrange(b.shape[0] // _DEPTH, _ROWS // 2, _DEPTH // 4):
            row, k = tile * _ROWS + 2 * pair, depth * _DEPTH + 4 * four
            p = ti.Vector([a[row, k + i] for i in ti.static(range(4))])
            q = ti.Vector([a[row + 1, k + i] for i in ti.static(range(4))])
            for x in range(out.shape[1]):
                upper, lower = out[row, x], out[row + 1, x]
                for i in ti.static(range(4)):
                    upper += p[i] * b[k + i, x]
                    lower += q[i] * b[k + i, x]
                out[row, x], out[row + 1, x] = upper, lower


@ti.kernel
def transpose(a: Field, out: Field):
    ti.loop_config(block_dim=16)
    for x in range(out.shape[0]):
        for y in range(out.shape[1]):
            out[x, y] = a[y, x]


@ti.kernel
def transpose_tiled(side: Const, a: Field, out: Field):
    ti.loop_config(block_dim=1)
    for tile in range(out.shape[0] // side):
        for start in range(out.shape[1] // side):
            for j in range(side):
                for i in range(side):
                    x, y = tile * side + j, start * side + i
                    out[x, y] = a[y, x]


@ti.func
def clamped(i, length):
    return ti.min(ti.max(i, 0), length - 1)


@ti.kernel
def conv2d(image: Field, weights: Field, out: Field):
    rows, columns = ti.static(image.shape)
    ti.loop_config(block_dim=16)
    for y in range(rows):
        for x in range(columns):
            out[y, x] = 0.0
        for j in range(WIDTH):
            row = clamped(y + j - RADIUS, rows)
            w = ti.Vector([weights[j, i] for i in ti.static(range(WIDTH))])
            for x in range(RADIUS, columns - RADIUS):
                total = out[y, x]
                for i in ti.static(range(WIDTH)):
                    total += w[i] * image[row, x + i - RADIUS]
                out[y, x] = total
            for edge, i in ti.ndrange(2 * RADIUS, WIDTH):
                x = ti.select(edge < RADIUS, edge, columns - 2 * RADIUS + edge)
                out[y, x] = out[y, x] + weights[j, i] * image[row, clamped(x + i - RADIUS, columns)]


@ti.kernel
def stencil(a: Field, out: Field):
    ti.loop_config(block_dim=32)
    for y in range(1, a.shape[0] - 1):
        for x in range(1, a.shape[1] - 1):
            out[y, x] = 0.2 * (a[y, x] + a[y - 1, x] + a[y + 1, x] + a[y, x - 1] + a[y, x + 1])


@ti.kernel
def mandelbrot(left: ti.f32, top: ti.f32, pixel: ti.f32, out: Field):
    for y, x in out:
        c_re, c_im = left + x * pixel, top + y * pixel
        re, im, steps = 0.0, 0.0, 0
        while steps < STEPS and re * re + im * im <= 4.0:
            re, im = re * re - im * im + c_re, 2.0 * re * im + c_im
            steps += 1
        out[y, x] = steps


@ti.func
def pull_of(d, mass):
    squared = d.x * d.x + d.y * d.y + d.z * d.z + SOFTENING
    return d * (mass / (squared * ti.sqrt(squared)))


@ti.kernel
def n_body(x: Field, y: Field, z: Field, mass: Field, out: Field):
    ti.loop_config(block_dim=_BODIES)
    for i in range(x.shape[0]):
        here, total = ti.Vector([x[i], y[i], z[i]]), ti.Vector([0.0, 0.0, 0.0])
        for j in range(x.shape[0]):
            total += pull_of(ti.Vector([x[j], y[j], z[j]]) - here, mass[j])
        out[0, i], out[1, i], out[2, i] = total.x, total.y, total.z


@ti.kernel
def n_body_swapped(x: Field, y: Field, z: Field, mass: Field, out: Field):
    ti.loop_config(block_dim=1)
    for group in range(x.shape[0] // _BODIES):
        for axis, k in ti.ndrange(3, _BODIES):
            out[axis, group * _BODIES + k] = 0.0
        for j in range(x.shape[0]):
            there, weight = ti.Vector([x[j], y[j], z[j]]), mass[j]
            for k in range(_BODIES):
                i = group * _BODIES + k
                pull = pull_of(there - ti.Vector([x[i], y[i], z[i]]), weight)
                for axis in ti.static(range(3)):
                    out[axis, i] = out[axis, i] + pull[axis]


@ti.func
def normal_cdf(d):
    k = 1.0 / (1.0 + P * abs(d))
    series = k * (B1 + k * (B2 + k * (B3 + k * (B4 + k * B5))))
    tail = PEAK_DENSITY * ti.exp(-0.5 * d * d) * series
    return ti.select(d > 0.0, 1.0 - tail, tail)


@ti.kernel
def black_scholes(
    rate: ti.f32,
    volatility: ti.f32,
    spot: Field,
    strike: Field,
    years: Field,
    call: Field,
    put: Field,
):
    for i in spot:
        s, x, t = spot[i], strike[i], years[i]
        spread = volatility * ti.sqrt(t)
        d1 = (ti.log(s / x) + (rate + 0.5 * volatility * volatility) * t) / spread
        n1, n2 = normal_cdf(d1), normal_cdf(d1 - spread)
        discounted = x * ti.exp(-rate * t)
        call[i] = s * n1 - discounted * n2
        put[i] = discounted * (1.0 - n2) - s * (1.0 - n1)


@ti.kernel
def histogram(counts: Field, values: Field, bins: Field):
    length = ti.static(values.shape[0] // PARTS)
    ti.loop_config(block_dim=1)
    for part in range(PARTS):
        for b in range(BINS):
            counts[part, b] = 0
        for i in range(part * length, (part + 1) * length):
            value = ti.cast(values[i], ti.i32)
            counts[part, value] = counts[part, value] + 1
        for b in range(BINS):
            bins[b] += counts[part, b]


@ti.kernel
def gather(x: Field, index: Field, out: Field):
    for i in out:
        out[i] = x[index[i]]


@ti.kernel
def scatter(x: Field, index: Field, out: Field):
    for i in x:
        out[index[i]] = x[i]


@ti.func
def exchange(keys: Field, first, count, gap, run):
    rises = (first & run) == 0
    for k in range(count):
        a, b = keys[first + k], keys[first + k + gap]
        keys[first + k] = ti.select(rises, ti.min(a, b), ti.max(a, b))
        keys[first + k + gap] = ti.select(rises, ti.max(a, b), ti.min(a, b))


@ti.kernel
def bitonic_near(keys: Field, chunk: Const, first: ti.i32, last: ti.i32):
    ti.loop_config(block_dim=1)
    for each in range(keys.shape[0] // chunk):
        run = first
        while run <= last:
            gap = ti.min(run, chunk) // 2
            while gap > 4:
                for group in range(chunk // (2 * gap)):
                    exchange(keys, each * chunk + group * 2 * gap, gap, gap, run)
                gap //= 2
            for short in ti.static((4, 2, 1)):
                if run > short:
                    for group in range(chunk // (2 * short)):
                        exchange(keys, each * chunk + group * 2 * short, short, short, run)
            run *= 2


@ti.kernel
def bitonic_far(keys: Field, chunk: Const, run: ti.i32, gap: ti.i32):
    ti.loop_config(block_dim=1)
    for each in range(keys.shape[0] // (2 * chunk)):
        pair = each * chunk
        exchange(keys, 2 * pair - pair % gap, chunk, gap, run)


@ti.kernel
def radix_pass(places: Field, keys: Field, out: Field, shift: ti.i32, flip: ti.i32):
    length = ti.static(keys.shape[0] // PARTS)
    ti.loop_config(block_dim=1)
    for part in range(PARTS):
        for digit in range(DIGITS):
            places[part, digit] = 0
        for i in range(part * length, (part + 1) * length):
            digit = ((keys[i] >> shift) ^ flip) & (DIGITS - 1)
            places[part, digit] = places[part, digit] + 1
    total = 0
    ti.loop_config(serialize=True)
    for digit in range(DIGITS):
        for part in range(PARTS):
            count = places[part, digit]
            places[part, digit] = total
            total = total + count
    ti.loop_config(block_dim=1)
    for part in range(PARTS):
        for i in range(part * length, (part + 1) * length):
            key = keys[i]
            digit = ((key >> shift) ^ flip) & (DIGITS - 1)
            place = places[part, digit]
            out[place], places[part, digit] = key, place + 1


@ti.kernel
def energy_of_records(p: Field, out: Field):
    for i in out:
        vx, vy, vz = p[i, VX], p[i, VY], p[i, VZ]
        out[i] = 0.5 * p[i, MASS] * (vx * vx + vy * vy + vz * vz)


@ti.kernel
def energy_of_columns(p: Field, out: Field):
    for i in out:
        vx, vy, vz = p[VX, i], p[VY, i], p[VZ, i]
        out[i] = 0.5 * p[MASS, i] * (vx * vx + vy * vy + vz * vz)


def _of(kernel: Any, *first: Any) -> Form:
    return lambda stage: functools.partial(kernel, *first, *stage.args)


def _with_private(kernel: Any, count: int, dtype: type) -> Form:
    return lambda stage: _of(kernel, _runtime.field((PARTS, count), dtype))(stage)


def _bitonic_sort(stage: Stage) -> Run:
    keys, out = stage.args
    passes = bitonic_passes(
        out.shape[0],
        lambda *sizes: functools.partial(bitonic_near, out, *sizes),
        lambda *sizes: functools.partial(bitonic_far, out, *sizes),
    )
    return in_turn([functools.partial(copy, keys, out), *passes])


def _radix_sort(stage: Stage) -> Run:
    keys, out = stage.args
    places, spare = _runtime.field((PARTS, DIGITS), np.int32), _runtime.field(out.shape, np.int32)
    passes = radix_passes(keys, spare, out)
    return in_turn([functools.partial(radix_pass, places, *each) for each in passes])


FORMS: dict[str, dict[str, Form]] = {
    "add": {"plain": _of(add)},
    "copy": {"plain": _of(copy)},
    "triad": {"plain": _of(triad)},
    "dot": {"private sums": _of(dot, _LANES)},
    "sum": {"private sums": _of(total_of, _LANES)},
    "max": {"private maxima": _of(greatest)},
    "scan": {"two passes": _with_private(scan, 1, np.float32)},
    "matmul-naive": {"columns innermost": _of(matmul)},
    "matmul-tiled": {"tiles": _of(matmul_tiled)},
    "transpose-naive": {"by rows": _of(transpose)},
    "transpose-tiled": {f"tiles, {side}": _of(transpose_tiled, side) for side in (32, 16)},
    "conv2d": {"by rows": _of(conv2d)},
    "stencil": {"by rows": _of(stencil)},
    "mandelbrot": {"plain": _of(mandelbrot)},
    "n-body": {"loops swapped": _of(n_body_swapped)},
    "black-scholes": {"plain": _of(black_scholes)},
    "histogram": {"private bins": _with_private(histogram, BINS, np.int32)},
    "gather": {"plain": _of(gather)},
    "scatter": {"plain": _of(scatter)},
    "bitonic-sort": {"in chunks": _bitonic_sort},
    "radix-sort": {"private bins": _radix_sort},
    "aos": {"plain": _of(energy_of_records)},
    "soa": {"plain": _of(energy_of_columns)},
}
FASTMATH_FORMS = {
    "dot": {"by parts": _of(dot, 1)},
    "sum": {"by parts": _of(total_of, 1)},
    "n-body": {"plain": _of(n_body)},
}
ABSENT = NO_TRANSFER
