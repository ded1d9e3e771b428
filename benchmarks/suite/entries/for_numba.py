"""Parallel Numba. Inner loops run over slices from zero, which lets LLVM put them in vectors."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import prange

import surak as sk
from benchmarks.peers.numba import inline, thread_count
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
from benchmarks.workloads import arithmetic, atomics, fractals, images, library, matrices, streaming
from benchmarks.workloads.arithmetic import SOFTENING
from benchmarks.workloads.images import RADIUS, WIDTH
from benchmarks.workloads.layouts import Particle

# Only `prange` is made parallel: a slice's assignment or np.zeros within one is left as it is.
_LOOPS_ONLY = dict.fromkeys(
    ("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"), False
)
LANES = 64  # running sums in a part, which LLVM can put in vectors without reordering any
_BODIES = 64  # that feel each pull together
_ROWS, _DEPTH = 32, 64  # of a tile of a product

serial = numba.njit(error_model="numpy")


class Stage(HostStage):
    def call(self, function: Any, *args: Any) -> Run:
        function = getattr(function, "py_func", function)
        return functools.partial(_compiled(function, self.fastmath), *args)


@functools.cache
def _compiled(function: Callable[..., None], fastmath: bool) -> Callable[..., None]:
    options = {"parallel": dict(_LOOPS_ONLY), "fastmath": fastmath, "error_model": "numpy"}
    return numba.njit(**options)(function)


def add(x, y, out):
    for i in prange(len(out)):
        out[i] = x[i] + y[i]


def copy(x, out):
    for i in prange(len(out)):
        out[i] = x[i]


def triad(a, x, y, out):
    for i in prange(len(out)):
        out[i] = x[i] + a * y[i]


@inline
def part_of(x, part):
    length = len(x) // PARTS
    return x[part * length : (part + 1) * length]


@serial
def dot_of(x, y):
    lanes = np.zeros(LANES, np.float32)
    for step in range(len(x) // LANES):
        for lane in range(LANES):
            lanes[lane] += x[np.uint64(step * LANES + lane)] * y[np.uint64(step * LANES + lane)]
    return lanes.sum()


@serial
def sum_of(x):
    lanes = np.zeros(LANES, np.float32)
    for step in range(len(x) // LANES):
        for lane in range(LANES):
            lanes[lane] += x[np.uint64(step * LANES + lane)]
    return lanes.sum()


@serial
def max_of(x):
    lanes = x[:LANES].copy()
    for step in range(len(x) // LANES):
        for lane in range(LANES):
            value = x[np.uint64(step * LANES + lane)]
            lanes[lane] = value if value > lanes[lane] else lanes[lane]
    return lanes.max()


def dot_in_lanes(x, y, out):
    total = np.float32(0)
    for part in prange(PARTS):
        total += dot_of(part_of(x, part), part_of(y, part))
    out[0] = total


def sum_in_lanes(x, out):
    total = np.float32(0)
    for part in prange(PARTS):
        total += sum_of(part_of(x, part))
    out[0] = total


def max_in_lanes(x, out):
    greatest = x[0]
    for part in prange(PARTS):
        greatest = max(greatest, max_of(part_of(x, part)))
    out[0] = greatest


def scan(x, out):
    totals = np.empty(PARTS, np.float32)
    for part in prange(PARTS):
        totals[part] = sum_of(part_of(x, part))
    for part in prange(PARTS):
        total = np.float32(0)
        for earlier in range(part):
            total += totals[earlier]
        given, sums = part_of(x, part), part_of(out, part)
        for i in range(len(given)):
            total += given[i]
            sums[i] = total


@inline
def add_four_products(a, b, out, row, k):
    """To two rows at once, so that each load of `b` serves twice and each store four times."""
    p0, p1, p2, p3 = a[row, k], a[row, k + 1], a[row, k + 2], a[row, k + 3]
    q0, q1, q2, q3 = a[row + 1, k], a[row + 1, k + 1], a[row + 1, k + 2], a[row + 1, k + 3]
    for x in range(out.shape[1]):
        b0, b1, b2, b3 = b[k, x], b[k + 1, x], b[k + 2, x], b[k + 3, x]
        out[row, x] = out[row, x] + p0 * b0 + p1 * b1 + p2 * b2 + p3 * b3
        out[row + 1, x] = out[row + 1, x] + q0 * b0 + q1 * b1 + q2 * b2 + q3 * b3


def matmul_tiled(a, b, out):
    for tile in prange(len(out) // _ROWS):
        top = np.int64(tile) * _ROWS
        out[top : top + _ROWS] = 0
        for start in range(0, len(b), _DEPTH):
            for row in range(top, top + _ROWS, 2):
                for k in range(start, start + _DEPTH, 4):
                    add_four_products(a, b, out, row, k)


def transpose_in_tiles(side: int) -> Callable[..., None]:
    def transpose(a, out):
        for tile in prange(len(out) // side):
            for start in range(len(a) // side):
                for j in range(side):
                    for i in range(side):
                        x, y = np.uint64(tile * side + j), np.uint64(start * side + i)
                        out[x, y] = a[y, x]

    return transpose


def conv2d_by_rows(image, weights, out):
    rows, columns = image.shape
    for y in prange(rows):
        out[y] = 0
        inner = out[y, RADIUS:-RADIUS]
        for j in range(WIDTH):
            row = image[min(max(np.int64(y) + j - RADIUS, 0), rows - 1)]
            w0, w1, w2, w3, w4 = weights[j]
            for x in range(len(inner)):
                total = inner[x] + w0 * row[x] + w1 * row[x + 1] + w2 * row[x + 2]
                inner[x] = total + w3 * row[x + 3] + w4 * row[x + 4]
            for x in (0, 1, columns - 2, columns - 1):
                for i in range(WIDTH):
                    out[y, x] += weights[j, i] * row[min(max(x + i - RADIUS, 0), columns - 1)]


def n_body_swapped(x, y, z, mass, out):
    """With the pulled bodies innermost the loop is vectorised, and each sum keeps its order."""
    for group in prange(len(x) // _BODIES):
        first, end = group * _BODIES, (group + 1) * _BODIES
        xs, ys, zs = x[first:end], y[first:end], z[first:end]
        totals = np.zeros((3, _BODIES), np.float32)
        for j in range(len(x)):
            xj, yj, zj, mj = x[j], y[j], z[j], mass[j]
            for i in range(_BODIES):
                dx, dy, dz = xj - xs[i], yj - ys[i], zj - zs[i]
                squared = dx * dx + dy * dy + dz * dz + np.float32(SOFTENING)
                pull = mj / (squared * math.sqrt(squared))
                totals[0, i] += dx * pull
                totals[1, i] += dy * pull
                totals[2, i] += dz * pull
        for axis in range(3):
            for i in range(_BODIES):
                out[axis, first + i] = totals[axis, i]


def scatter(x, index, out):
    for i in prange(len(x)):
        out[index[i]] = x[i]


@inline
def exchange(keys, i, j, rises):
    a, b = keys[np.uint64(i)], keys[np.uint64(j)]
    keys[np.uint64(i)] = min(a, b) if rises else max(a, b)
    keys[np.uint64(j)] = max(a, b) if rises else min(a, b)


@inline
def bitonic_step(keys, start, chunk, run, gap):
    for group in range(chunk // (2 * gap)):
        first = start + group * 2 * gap
        for i in range(gap):
            exchange(keys, first + i, first + i + gap, first & run == 0)


@serial
def bitonic_steps(keys, start, chunk, run):
    gap = min(run, chunk) // 2
    while gap > 4:
        bitonic_step(keys, start, chunk, run, gap)
        gap //= 2
    # Given as constants, the short gaps' loops are unrolled.
    if run > 4:
        bitonic_step(keys, start, chunk, run, 4)
    if run > 2:
        bitonic_step(keys, start, chunk, run, 2)
    bitonic_step(keys, start, chunk, run, 1)


def bitonic_near(keys, chunk, first, last):
    for each in prange(len(keys) // chunk):
        run = first
        while run <= last:
            bitonic_steps(keys, np.int64(each) * chunk, chunk, run)
            run *= 2


def bitonic_far(keys, chunk, run, gap):
    for each in prange(len(keys) // (2 * chunk)):
        pair = np.int64(each) * chunk
        first = 2 * pair - pair % gap
        for i in range(chunk):
            exchange(keys, first + i, first + i + gap, first & run == 0)


def radix_pass(places, keys, out, shift, flip):
    for part in prange(PARTS):
        counts = places[part]
        counts[:] = 0
        for key in part_of(keys, part):
            counts[np.uint8((key >> shift) ^ flip)] += 1
    total = 0
    for digit in range(DIGITS):
        for owner in range(PARTS):
            places[owner, digit], total = total, total + places[owner, digit]
    for part in prange(PARTS):
        own = places[part]
        for key in part_of(keys, part):
            byte = np.uint8((key >> shift) ^ flip)
            place = own[byte]
            out[place], own[byte] = key, place + 1


def energy_of_records(particles, out):
    for i in prange(len(out)):
        p = particles[i]
        out[i] = np.float32(0.5) * p.mass * (p.vx * p.vx + p.vy * p.vy + p.vz * p.vz)


def energy_of_columns(columns, out):
    for i in prange(len(out)):
        vx, vy, vz = columns[VX, i], columns[VY, i], columns[VZ, i]
        out[i] = np.float32(0.5) * columns[MASS, i] * (vx * vx + vy * vy + vz * vz)


def _of(function: Any) -> Form:
    return lambda stage: stage.call(function, *stage.args)


def _histogram(stage: Stage) -> Run:
    values, bins = stage.args
    return stage.call(atomics.count_in_parts, values, thread_count(), bins)


def _bitonic_sort(stage: Stage) -> Run:
    keys, out = stage.args
    near, far = (functools.partial(stage.call, each, out) for each in (bitonic_near, bitonic_far))
    return in_turn([stage.call(copy, keys, out), *bitonic_passes(len(out), near, far)])


def _radix_sort(stage: Stage) -> Run:
    keys, out = stage.args
    places, passes = np.empty((PARTS, DIGITS), np.uint32), radix_passes(keys, keys.copy(), out)
    return in_turn([stage.call(radix_pass, places, *each) for each in passes])


def _records(stage: Stage) -> Run:
    packed, out = stage.args
    return stage.call(energy_of_records, packed.view(sk.dtype(Particle))[:, 0], out)


FORMS: dict[str, dict[str, Form]] = {
    "add": {"prange": _of(add)},
    "copy": {"prange": _of(copy)},
    "triad": {"prange": _of(triad)},
    "dot": {"private sums": _of(dot_in_lanes)},
    "sum": {"private sums": _of(sum_in_lanes)},
    "max": {"private maxima": _of(max_in_lanes)},
    "scan": {"two passes": _of(scan)},
    "matmul-naive": {"columns innermost": _of(matrices.matmul_numba)},
    "matmul-tiled": {"tiles": _of(matmul_tiled)},
    "transpose-naive": {"prange": _of(matrices.transpose_numba)},
    "transpose-tiled": {f"tiles, {side}": _of(transpose_in_tiles(side)) for side in (32, 16)},
    "conv2d": {"by rows": _of(conv2d_by_rows)},
    "stencil": {"prange": _of(images.stencil_numba)},
    "mandelbrot": {"prange": _of(fractals.mandelbrot_numba)},
    "n-body": {"loops swapped": _of(n_body_swapped)},
    "black-scholes": {"prange": _of(arithmetic.black_scholes_numba)},
    "histogram": {"private bins": _histogram},
    "gather": {"prange": _of(streaming.gather_numba)},
    "scatter": {"prange": _of(scatter)},
    "bitonic-sort": {"in chunks": _bitonic_sort},
    "radix-sort": {"private bins": _radix_sort},
    "aos": {"prange": _records},
    "soa": {"prange": _of(energy_of_columns)},
}
# Without fastmath these sums are made one by one.
FASTMATH_FORMS = {
    "dot": {"prange": _of(atomics.dot_numba)},
    "sum": {"prange": _of(library.sum_numba)},
    "n-body": {"prange": _of(arithmetic.n_body_numba)},
}
ABSENT = NO_TRANSFER
