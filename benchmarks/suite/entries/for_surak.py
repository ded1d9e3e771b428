"""Surak, with proofs on: plain kernels, and the library where it has the function."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import surak as sk
from benchmarks.contenders import Problem
from benchmarks.suite.entries.stage import NOTHING_MOVES, Form, HostStage, NothingToTime, Run
from benchmarks.workloads import (
    arithmetic,
    atomics,
    barriers,
    fractals,
    images,
    matrices,
    streaming,
)
from benchmarks.workloads.data import BLOCK, blocks, squares
from benchmarks.workloads.layouts import Particle
from surak import Array, Array2, f32, i32, lib


class Stage(HostStage):
    """Off `cpu` the arrays are vectors, but for a lone result, which the host would read anyway."""

    def __init__(self, problem: Problem, fastmath: bool, device: str) -> None:
        super().__init__(problem, fastmath)
        self.device = device
        if device != "cpu":
            self.args = [self._placed(arg) if np.size(arg) > 1 else arg for arg in self.args]

    def _placed(self, array: np.ndarray) -> sk.Vector:
        return sk.vector(array, device=self.device)

    def _vectors(self) -> list[tuple[sk.Vector, np.ndarray]]:
        outputs = self.problem.outputs
        pairs = zip(self.args[-len(outputs) :], outputs, strict=True)
        return [(mine, output) for mine, output in pairs if mine is not output]

    def send_outputs(self) -> None:
        for vector, output in self._vectors():
            vector.numpy()[...] = output
            vector.to(self.device)

    def fetch_outputs(self) -> None:
        for vector, output in self._vectors():
            output[...] = np.array(vector)

    def kernel(self, kernel: sk.Kernel) -> sk.Kernel:
        return _with_fastmath(kernel) if self.fastmath else kernel

    def call(self, launch: Callable[..., object]) -> Run:
        return functools.partial(launch, *self.args, device=self.device)


@functools.cache
def _with_fastmath(kernel: sk.Kernel) -> sk.Kernel:
    return sk.kernel(fastmath=True)(kernel.__wrapped__)


@sk.kernel
def add(x: Array[f32], y: Array[f32], out: Array[f32]) -> None:
    i = sk.global_idx.x
    out[i] = x[i] + y[i]


@sk.kernel
def copy(x: Array[f32], out: Array[f32]) -> None:
    i = sk.global_idx.x
    out[i] = x[i]


@sk.kernel
def triad(a: f32, x: Array[f32], y: Array[f32], out: Array[f32]) -> None:
    i = sk.global_idx.x
    out[i] = x[i] + a * y[i]


_PRODUCTS = 16  # for each thread of `dot_in_runs`


@sk.kernel
def dot_in_runs(x: Array[f32], y: Array[f32], out: Array[f32]) -> None:
    tile = sk.shared(f32, BLOCK)
    t = sk.thread_idx.x
    total = 0.0
    for k in range(_PRODUCTS):
        i = (sk.block_idx.x * _PRODUCTS + k) * BLOCK + t
        if i < len(x):
            total += x[i] * y[i]
    tile[t] = total
    sk.barrier()
    step = BLOCK // 2
    while step > 0:
        if t < step:
            tile[t] += tile[t + step]
        sk.barrier()
        step //= 2
    if t == 0:
        sk.atomic_add(out, 0, tile[0])


@functools.cache
def transpose_kernel(side: int) -> sk.Kernel:
    @sk.kernel
    def transpose(a: Array2[f32], out: Array2[f32]) -> None:
        tile = sk.shared(f32, (side, side + 1))
        x, y = sk.thread_idx.x, sk.thread_idx.y
        left, top = sk.block_idx.x * side, sk.block_idx.y * side
        tile[y, x] = a[top + y, left + x]
        sk.barrier()
        out[left + y, top + x] = tile[x, y]

    return transpose


@sk.kernel
def scatter(x: Array[f32], index: Array[i32], out: Array[f32]) -> None:
    i = sk.global_idx.x
    out[index[i]] = x[i]


@sk.kernel
def energy(particles: Array[Particle], out: Array[f32]) -> None:
    i = sk.global_idx.x
    p = particles[i]
    out[i] = 0.5 * p.mass * (p.vx * p.vx + p.vy * p.vy + p.vz * p.vz)


@sk.kernel
def raise_first(x: Array[f32]) -> None:
    x[0] += 1.0


def _plain(kernel: sk.Kernel) -> dict[str, Form]:
    """A thread for each element along the output's last axis."""
    return {"plain": lambda s: s.call(s.kernel(kernel).over(s.args[-1].shape[-1]))}


def _plain_2d(kernel: sk.Kernel) -> dict[str, Form]:
    return {"plain": lambda s: s.call(s.kernel(kernel).over(s.args[-1].shape[::-1]))}


def _in_squares(kernel: sk.Kernel) -> dict[str, Form]:
    return {"plain": lambda s: s.call(s.kernel(kernel)[squares(*s.args[-1].shape[::-1])])}


def _tiled(make: Callable[[int], sk.Kernel]) -> dict[str, Form]:
    def form(side: int, stage: Stage) -> Run:
        count = len(stage.args[-1]) // side
        return stage.call(stage.kernel(make(side))[(count, count), (side, side)])

    return {f"shared tiles, {side}": functools.partial(form, side) for side in barriers.TILES}


def _tree(kernel: sk.Kernel, each: int) -> Form:
    return lambda s: s.call(s.kernel(kernel)[blocks(len(s.args[0]), each * BLOCK), BLOCK])


def _library(function: Callable[..., Any], *more: Any) -> dict[str, Form]:
    def form(stage: Stage) -> Run:
        *inputs, out = stage.args
        return functools.partial(function, *inputs, *more, out=out, device=stage.device)

    return {f"lib.{function.__name__}": form}


def _reduced(op: str) -> dict[str, Form]:
    def reduce(x: Any, out: np.ndarray, device: str) -> None:
        out[0] = lib.reduce(x, op, device=device)

    return {"lib.reduce": lambda stage: stage.call(reduce)}


def _particles(layout: str) -> dict[str, Form]:
    def form(stage: Stage) -> Run:
        given = stage.problem.args[0]
        packed = given if layout == "aos" else np.ascontiguousarray(given.T)
        records = packed.view(sk.dtype(Particle))[:, 0]
        stage.args[0] = sk.vector(records, Particle, layout, device=stage.device)
        return stage.call(energy.over(len(records)))

    return {"plain": form}


def _round_trip(pinned: bool, stage: Stage) -> Run:
    (x,) = stage.problem.args
    vector = sk.vector(x, pinned=pinned)
    stage.args[0], seen = x, vector.numpy()  # while it is seen, each launch copies it both ways

    def run() -> None:
        seen[0] = x[0]
        raise_first.over(1)(vector, device=stage.device)
        x[0] = seen[0]

    raise_first.over(1)(vector, device=stage.device)
    if not all(vector.transfers):
        raise NothingToTime(NOTHING_MOVES)
    return run


FORMS: dict[str, dict[str, Form]] = {
    "add": _plain(add),
    "copy": _plain(copy),
    "triad": _plain(triad),
    "dot": {"runs and a tree": _tree(dot_in_runs, _PRODUCTS), "tree": _tree(atomics.dot_kernel, 1)},
    "sum": _reduced("add"),
    "max": _reduced("max"),
    "scan": _library(lib.scan),
    "matmul-naive": _in_squares(matrices.matmul_kernel),
    "matmul-tiled": _tiled(functools.cache(barriers.sgemm_kernel)),
    "transpose-naive": _in_squares(matrices.transpose_kernel),
    "transpose-tiled": _library(lib.transpose) | _tiled(transpose_kernel),
    "conv2d": _in_squares(images.convolution_kernel),
    "stencil": _plain_2d(images.stencil_kernel),
    "mandelbrot": _plain_2d(fractals.mandelbrot_kernel),
    "n-body": _plain(arithmetic.n_body_kernel),
    "black-scholes": _plain(arithmetic.black_scholes_kernel),
    "histogram": _library(lib.histogram, atomics.BINS),
    "gather": _plain(streaming.gather_kernel),
    "scatter": _plain(scatter),
    "bitonic-sort": _library(lib.bitonic_sort),
    "radix-sort": _library(lib.radix_sort),
    "aos": _particles("aos"),
    "soa": _particles("soa"),
    "pinned-transfer": {
        "pinned": functools.partial(_round_trip, True),
        "pageable": functools.partial(_round_trip, False),
    },
}
# It fuses each product with its sum, which no contender may do under default floats.
FASTMATH_FORMS = {"matmul-tiled": _library(lib.gemm)}
ABSENT: dict[str, str] = {}
