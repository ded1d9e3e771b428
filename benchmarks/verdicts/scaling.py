"""What proving costs as the grid grows, and as a loop changes its sizes and scalars."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

import surak as sk
from benchmarks.verdicts.case import Function, zeros
from benchmarks.verdicts.corpus import chunks, elementwise, flat, reductions, strides

GRIDS = (2, 2**10, 2**20)
BLOCK = 1024
LAUNCHES = 200


@dataclass(frozen=True)
class Growth:
    threads: int
    proved: bool
    seconds: float


@dataclass(frozen=True)
class Loop:
    kernel: str
    launches: int
    solver_calls: int
    seconds: float


def growth(rounds: int) -> list[Growth]:
    """The least time to prove one launch of a tree reduction, for each size of grid."""
    return [min((_prove(grid) for _ in range(rounds)), key=lambda g: g.seconds) for grid in GRIDS]


def _prove(grid: int) -> Growth:
    kernel, out = sk.kernel(reductions.sequential), zeros(grid)
    x = np.broadcast_to(np.float32(1), grid * BLOCK - 1)  # takes no memory
    started = time.perf_counter()
    verdicts = sk.verify(kernel, grid, BLOCK, x, out).verdicts
    seconds = time.perf_counter() - started
    return Growth(grid * BLOCK, set(verdicts.values()) == {"proved"}, seconds)


# The last three are unsafe for some launch, so no proof for all launches can serve them.
LOOPS: dict[Function, Callable[[Any, int], None]] = {
    elementwise.relu: lambda k, n: k[n, 64](zeros(63 * n), zeros(63 * n), 62 * n),
    chunks.given_size: lambda k, n: k[n, 64](zeros(100 * n), 1 + n % 17),
    elementwise.saxpy_unguarded: lambda k, n: k[n, 64](n / 2, zeros(65 * n), zeros(65 * n)),
    strides.square_counter_wraps: lambda k, n: k[1 + n % 7, 64](zeros(100 * n), 99 * n),
    flat.precondition_wraps: lambda k, n: k[(n, n), (4, 4)](zeros(12 * n * n), 3 * n, 4 * n),
}


def loop(function: Function, launches: int = LAUNCHES) -> Loop:
    """Launch a fresh kernel with sizes that grow, so that none is ever repeated."""
    kernel, started = sk.kernel(function), time.perf_counter()
    with _logged() as messages:
        for n in range(1, launches + 1):
            LOOPS[function](kernel, n)
    calls = sum(": proof took " in message for message in messages)
    return Loop(function.__name__, launches, calls, time.perf_counter() - started)


@contextmanager
def _logged() -> Iterator[list[str]]:
    messages: list[str] = []

    class Keeper(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            messages.append(record.getMessage())

    logger, keeper = logging.getLogger("surak"), Keeper()
    level = logger.level
    logger.setLevel(logging.DEBUG)
    logger.addHandler(keeper)
    try:
        yield messages
    finally:
        logger.removeHandler(keeper)
        logger.setLevel(level)
