"""Hand-written OpenCL C on PoCL, in buffers that are the problem's own arrays."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from benchmarks.contenders import Problem
from benchmarks.peers.pocl import _device
from benchmarks.suite import problems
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
from benchmarks.workloads import arithmetic, atomics, barriers, fractals, images
from benchmarks.workloads.data import BLOCK, SQUARE_BLOCK

_FLOATS = ("P", "B1", "B2", "B3", "B4", "B5", "PEAK_DENSITY", "SOFTENING")
_CONSTANTS = {
    **{name: f"({getattr(arithmetic, name)}f)" for name in _FLOATS},
    **{name: getattr(problems, name) for name in ("VX", "VY", "VZ", "MASS")},
    "BINS": atomics.BINS,
    "BLOCK": BLOCK,
    "DEPTH": 256,
    "DIGITS": DIGITS,
    "N": "((int)get_global_size(0))",
    "PARTS": PARTS,
    "RADIUS": images.RADIUS,
    "STEPS": fractals.STEPS,
    "WIDTH": images.WIDTH,
}

Sizes = tuple[int, ...]


@functools.cache
def _queue() -> cl.CommandQueue:
    return cl.CommandQueue(cl.Context([_device()]))


@functools.cache
def _program(fastmath: bool, tile: int) -> cl.Program:
    kernels = Path(__file__).with_suffix(".cl").read_text() + barriers.SGEMM_OPENCL
    source = barriers.defined(kernels, TILE=tile, **_CONSTANTS)
    if not fastmath:  # OpenCL's own default is to contract
        source = "#pragma OPENCL FP_CONTRACT OFF\n" + source
    # Not -cl-fast-relaxed-math, under which an escaped orbit's infinities would be undefined.
    options = ["-w", *["-cl-unsafe-math-optimizations"] * fastmath]
    return cl.Program(_queue().context, source).build(options)


def _buffer(array: np.ndarray) -> cl.Buffer:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
    return cl.Buffer(_queue().context, flags, hostbuf=array)


def _scratch(words: int) -> cl.Buffer:
    """In NumPy's memory, which asks for large pages, as the other contenders' scratch is."""
    room = np.zeros(words + 32, np.int32)
    return _buffer(room[-room.ctypes.data % 128 // 4 :][:words])


class Stage(HostStage):
    def __init__(self, problem: Problem, fastmath: bool) -> None:
        super().__init__(problem, fastmath)
        self.args = [_buffer(arg) if arg.ndim else arg for arg in problem.args]
        self.shape = problem.args[-1].shape
        self.part = problem.args[0].size // PARTS
        self._outputs = list(zip(self.args[::-1], problem.outputs[::-1], strict=False))

    def send_outputs(self) -> None:
        for buffer, output in self._outputs:
            cl.enqueue_copy(_queue(), buffer, output)

    def fetch_outputs(self) -> None:
        for buffer, output in self._outputs:
            cl.enqueue_copy(_queue(), output, buffer)

    def wait(self) -> None:
        _queue().finish()

    def launch(
        self, name: str, items: Sizes, group: Sizes | None, *args: Any, tile: int = 32
    ) -> Run:
        kernel, queue = cl.Kernel(_program(self.fastmath, tile), name), _queue()
        kernel.set_args(*(np.int32(arg) if isinstance(arg, int) else arg for arg in args))

        def run(kept: object = args) -> None:  # a kernel does not keep its buffers alive
            cl.enqueue_nd_range_kernel(queue, kernel, items, group)

        return run

    def by_parts(self, name: str, *args: Any) -> Run:
        return self.launch(name, (PARTS,), (1,), self.part, *args)


def _along(name: str, group: int | None, lanes: int = 1) -> Form:
    """Items along the output's last axis. With no `group`, the driver chooses."""

    def form(stage: Stage) -> Run:
        items = stage.shape[-1] // lanes
        return stage.launch(name, (items,), group and (min(group, items),), *stage.args)

    return form


def _across(name: str, group: Sizes | None, each: Sizes = (1, 1), tile: int = 32) -> Form:
    """Items over a square, with `each` columns and rows for one."""

    def form(stage: Stage) -> Run:
        items = tuple(stage.shape[0] // count for count in each)
        return stage.launch(name, items, group, *stage.args, tile=tile)

    return form


def _plain(name: str) -> dict[str, Form]:
    return {"plain": _along(name, None), f"plain, groups of {BLOCK}": _along(name, BLOCK)}


def _plain_2d(name: str) -> dict[str, Form]:
    return {"plain": _across(name, None), "plain, groups of 16 x 16": _across(name, SQUARE_BLOCK)}


def _shared(name: str) -> dict[str, Form]:
    return {f"shared tiles, {n}": _across(name, (n, n), tile=n) for n in barriers.TILES}


def _reduced(name: str, finish: str) -> Form:
    def form(stage: Stage) -> Run:
        (*inputs, out), totals = stage.args, _scratch(PARTS)
        parts = stage.by_parts(name, *inputs, totals)
        return in_turn([parts, stage.launch(finish, (1,), (1,), totals, out)])

    return form


def _dot_tree(stage: Stage) -> Run:
    return stage.launch("dot_tree", (stage.part * PARTS,), (BLOCK,), *stage.args)


def _scan(stage: Stage) -> Run:
    (x, out), totals = stage.args, _scratch(PARTS)
    return in_turn([stage.by_parts("sum16", x, totals), stage.by_parts("scan16", totals, x, out)])


def _matmul_tiled(rows: int, stage: Stage) -> Run:
    items = (stage.shape[1] // 16,)
    return stage.launch("matmul_tiled16", items, (1,), *stage.args, tile=4 * rows)


def _bitonic_sort(stage: Stage) -> Run:
    (keys, out), (n,) = stage.args, stage.shape

    def near(chunk: int, *runs: int) -> Run:
        return stage.launch("bitonic_near", (n // chunk,), (1,), out, chunk, *runs)

    def far(chunk: int, *step: int) -> Run:
        return stage.launch("bitonic_far", (n // chunk // 2,), (1,), out, chunk, *step)

    return in_turn([stage.launch("copy", (n,), None, keys, out), *bitonic_passes(n, near, far)])


def _radix_sort(stage: Stage) -> Run:
    (keys, out), counts, runs = stage.args, _scratch(PARTS * DIGITS), []
    for source, target, *digit in radix_passes(keys, _scratch(*stage.shape), out):
        runs.append(stage.by_parts("radix_count", counts, source, *digit))
        runs.append(stage.by_parts("radix_move", counts, source, target, *digit))
    return in_turn(runs)


FORMS: dict[str, dict[str, Form]] = {
    "add": _plain("add"),
    "copy": _plain("copy"),
    "triad": _plain("triad"),
    "dot": {"float16": _reduced("dot16", "sum_of_parts"), "tree": _dot_tree},
    "sum": {"float16": _reduced("sum16", "sum_of_parts")},
    "max": {"float16": _reduced("max16", "max_of_parts")},
    "scan": {"float16": _scan},
    "matmul-naive": {"float16": _across("matmul16", (1, 16), (16, 1)), **_plain_2d("matmul")},
    "matmul-tiled": {
        **{f"float16, {rows} rows": functools.partial(_matmul_tiled, rows) for rows in (8, 4)},
        **_shared("sgemm"),
    },
    "transpose-naive": _plain_2d("transpose"),
    "transpose-tiled": {
        "float16": _across("transpose16", (2, 2), (16, 16)),
        **_shared("transpose_shared"),
    },
    "conv2d": {"float16": _along("conv2d16", 8), **_plain_2d("conv2d")},
    "stencil": {"by rows": _along("stencil_by_rows", 16), **_plain_2d("stencil")},
    "mandelbrot": {"float16": _across("mandelbrot16", (4, 4), (16, 1)), **_plain_2d("mandelbrot")},
    "n-body": {"float16": _along("n_body16", 1, 16), **_plain("n_body")},
    "black-scholes": {"float16": _along("black_scholes16", 64, 16), **_plain("black_scholes")},
    "histogram": {"private bins": lambda stage: stage.by_parts("histogram", *stage.args)},
    "gather": _plain("gather"),
    "scatter": _plain("scatter"),
    "bitonic-sort": {"int16": _bitonic_sort},
    "radix-sort": {"private bins": _radix_sort},
    "aos": _plain("energy_of_records"),
    "soa": _plain("energy_of_columns"),
}
ABSENT = NO_TRANSFER
