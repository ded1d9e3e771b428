"""NumPy, where a call or a short expression does the row. It is no kernel compiler."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.suite.entries.stage import NO_TRANSFER, Form, HostStage
from benchmarks.suite.problems import MASS, VX, VY, VZ
from benchmarks.workloads.atomics import BINS
from benchmarks.workloads.linear_algebra import transpose_numpy
from benchmarks.workloads.sorting import numpy_sort

Stage = HostStage


def triad(a, x, y, out):
    np.multiply(a, y, out=out)
    out += x


def stencil(a, out):
    inner = np.add(a[1:-1, 1:-1], a[:-2, 1:-1], out=out[1:-1, 1:-1])
    for neighbours in (a[2:, 1:-1], a[1:-1, :-2], a[1:-1, 2:]):
        inner += neighbours
    inner *= 0.2


def energy(columns, out):
    vx, vy, vz = columns[VX], columns[VY], columns[VZ]
    np.multiply(0.5 * columns[MASS], vx * vx + vy * vy + vz * vz, out=out)


def scatter(x, index, out):
    out[index] = x


def _call(label: str, function: Callable[..., object]) -> dict[str, Form]:
    return {label: lambda stage: partial(function, *stage.args)}


FORMS = {
    "add": _call("np.add", np.add),
    "copy": _call("np.copyto", lambda x, out: np.copyto(out, x)),
    "triad": _call("in place", triad),
    "dot": _call("BLAS", lambda x, y, out: out.fill(x @ y)),
    "sum": _call("np.sum", lambda x, out: out.fill(x.sum())),
    "max": _call("np.max", lambda x, out: out.fill(x.max())),
    "scan": _call("np.cumsum", lambda x, out: np.cumsum(x, out=out)),
    "matmul-tiled": _call("BLAS", np.matmul),
    "transpose-naive": _call("np.copyto", transpose_numpy),
    "stencil": _call("slices", stencil),
    "histogram": _call("np.bincount", lambda x, out: np.copyto(out, np.bincount(x, None, BINS))),
    "gather": _call("np.take", lambda x, index, out: np.take(x, index, out=out, mode="wrap")),
    "scatter": _call("indexing", scatter),
    "bitonic-sort": _call("np.sort, a quicksort", numpy_sort),
    "radix-sort": _call("np.sort, a quicksort", numpy_sort),
    "aos": _call("strided views", lambda records, out: energy(records.T, out)),
    "soa": _call("columns", energy),
}
_NO_CALL = "it has no such function, and would make many passes over temporary arrays"
ABSENT = {
    "matmul-naive": "its product is tiled, and is shown in that row",
    "transpose-tiled": "its copy is not tiled, and is shown in the naive row",
    **dict.fromkeys(("conv2d", "mandelbrot", "n-body", "black-scholes"), _NO_CALL),
    **NO_TRANSFER,
}
