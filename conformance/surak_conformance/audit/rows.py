"""The features that are audited, and a launch of each one's witness."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import surak as sk
from surak.drivers.probes import samples
from surak.features import Need
from surak_conformance.audit import witnesses as w

_THREADS = 10
_PAST_16_BITS = 2**16 + 2


@dataclass(frozen=True)
class Row:
    name: str
    kernel: sk.Kernel
    arguments: Callable[[], list[Any]]
    grid: tuple[int, ...] = (2,)
    block: int = _THREADS // 2
    need: Need | None = None  # one that shows only as the kernel runs
    known: Callable[[], list[Any]] | None = None  # the results, where the interpreter is too slow


def _counting(*dtypes: Any, size: int = _THREADS) -> Callable[[], list[Any]]:
    return lambda: [np.arange(1, size + 1).astype(dtype) for dtype in dtypes]


def _fenced() -> list[Any]:
    return [np.zeros(_THREADS, np.int32), np.ones(1, np.int32), np.zeros(1, np.int32)]


def _shapes() -> list[Any]:
    items = [w.Circle(k, k + 0.5) if k % 2 else w.Box((k, k + 7)) for k in range(_THREADS)]
    return [sk.vector(items, dtype=w.Shape).numpy()]


def _floats() -> list[NDArray[Any]]:
    x = np.ascontiguousarray(samples.floats(np.dtype(np.float32))[:, ::15][:, :128])
    return [x, np.zeros((6, 128), np.float32)]


def _loop(made: int = 0) -> list[Any]:
    return [_PAST_16_BITS, np.ones(1, np.int32), np.array([made], np.int32)]


def grid_row(rows: int) -> Row:
    def arguments() -> list[Any]:
        return [np.zeros((rows, 2), np.int32)]

    return Row("grids over the device's limit", w.large_grid, arguments, (2, rows), 1)


LARGE_GRID = grid_row(_PAST_16_BITS)

ROWS = (
    Row("8- and 16-bit elements", w.narrow, _counting("i1", "u1", "i2", "u2", "?")),
    Row("f16", w.halves, _counting("f2", "f4")),
    Row("64-bit integers", w.long_integers, _counting("i8", "u8")),
    Row("f64", w.doubles, _counting("f8")),
    Row("records and variants", w.shapes, _shapes),
    Row("32-bit atomics", w.atomics_32, _counting("i4", "u4")),
    Row("float atomics", w.float_atomics, _counting("f4")),
    Row("64-bit atomics", w.atomics_64, _counting("i8")),
    Row("block fences", w.block_fences, _fenced, (1,), _THREADS),
    Row("device fences", w.device_fences, _fenced),
    Row("subgroups", w.subgroups, _counting("i4", "u8", size=80), (2,), 40),
    Row("shared memory sized at launch", w.sized_shared, lambda: [*_counting("i4")(), 3]),
    Row("print", w.prints, _counting("i4")),
    Row("faults", w.faults, _counting("i4", size=_THREADS - 1)),
    LARGE_GRID,
    Row("many arrays", w.many_arrays, _counting(*["i4"] * 34), (1,), 1),
    Row("long loops", w.long_loop, _loop, (1,), 1, "long loops", lambda: _loop(_PAST_16_BITS)),
    Row("exact floats", w.exact_floats, _floats, (4,), 32),
)
