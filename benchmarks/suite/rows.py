"""The 22 workloads. One is a row, or two if it has two directions or two layouts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from benchmarks.suite import problems
from benchmarks.suite.problems import Case


class Sizes(NamedTuple):
    """Each is a whole number of any contender's tiles, vectors and parts."""

    tiny: int  # which only shows that the row works
    cache: int
    between: int
    main: int


@dataclass(frozen=True)
class Row:
    name: str
    build: Callable[[int], Case]
    sizes: Sizes
    limit: str | None  # the measured limit that its rate is a share of
    streams: bool = False  # it can go through memory in order, with little else to do
    part_of: str | None = None
    fastmath: bool = False

    @property
    def workload(self) -> str:
        return self.part_of or self.name


_LONG = Sizes(2**12, 2**15, 2**20, 2**24)
_MEDIUM = Sizes(2**12, 2**14, 2**18, 2**22)
# Rows whose length is a power of two would all fall in the same few sets of the cache.
_SQUARE = Sizes(64, 160, 992, 4000)

_DEFAULT_FLOATS = [
    Row("add", problems.add, _LONG, "triad", streams=True),
    Row("copy", problems.copy, _LONG, "copy", streams=True),
    Row("triad", problems.triad, _LONG, "triad", streams=True),
    Row("dot", problems.dot, _LONG, "read", streams=True),
    Row("sum", problems.total, _LONG, "read", streams=True),
    Row("max", problems.greatest, _LONG, "read", streams=True),
    Row("scan", problems.scan, _LONG, "copy", streams=True),
    Row("matmul-naive", problems.matmul, Sizes(64, 128, 320, 640), "fma"),
    Row("matmul-tiled", problems.matmul, Sizes(64, 128, 384, 1024), "fma"),
    Row("transpose-naive", problems.transpose, _SQUARE, "copy"),
    Row("transpose-tiled", problems.transpose, _SQUARE, "copy", streams=True),
    Row("conv2d", problems.conv2d, Sizes(64, 160, 640, 2016), "fma"),
    Row("stencil", problems.stencil, Sizes(64, 160, 1024, 4096), "copy", streams=True),
    Row("mandelbrot", problems.mandelbrot, Sizes(64, 128, 384, 1024), "fma"),
    Row("n-body", problems.n_body, Sizes(128, 256, 1024, 4096), "fma"),
    Row("black-scholes", problems.black_scholes, _MEDIUM, "fma"),
    Row("histogram", problems.histogram, _LONG, "read"),
    Row("gather", problems.gather, _MEDIUM, "triad", part_of="gather-scatter"),
    Row("scatter", problems.scatter, _MEDIUM, "triad", part_of="gather-scatter"),
    Row("bitonic-sort", problems.sort, Sizes(2**12, 2**14, 2**17, 2**20), "copy"),
    Row("radix-sort", problems.sort, _MEDIUM, "copy"),
    Row("aos", problems.aos, _MEDIUM, "read", streams=True, part_of="aos-soa"),
    Row("soa", problems.soa, _MEDIUM, "triad", streams=True, part_of="aos-soa"),
    Row("pinned-transfer", problems.round_trip, _LONG, None),
]

_EXACT_IN_ANY_ORDER = ("dot", "sum", "matmul-naive", "matmul-tiled")
_CHECKED_ALIKE = (*_EXACT_IN_ANY_ORDER, "black-scholes")
_CHECKED_MORE_LOOSELY = ("conv2d", "mandelbrot", "n-body")


def _with_fastmath(row: Row) -> Row:
    build = row.build if row.name in _CHECKED_ALIKE else partial(row.build, fastmath=True)
    return replace(row, build=build, fastmath=True)


# Taichi must start afresh to change its floats, so the rows with fastmath are kept together.
ROWS = _DEFAULT_FLOATS + [
    _with_fastmath(row)
    for row in _DEFAULT_FLOATS
    if row.name in _CHECKED_ALIKE + _CHECKED_MORE_LOOSELY
]
