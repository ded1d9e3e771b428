"""What the contenders' modules have in common."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

from benchmarks.contenders import Problem
from benchmarks.machine import usable_cores
from benchmarks.model import Contender

Run = Callable[[], object]
Form = Callable[[Any], Run]  # given a stage, does all that can be done before the clock starts

# A form that keeps private sums or bins cuts its input into this many parts, a power of two.
PARTS = min(4 << (usable_cores() - 1).bit_length(), 64)
DIGITS = 256  # of a radix sort
SORTED_IN_CACHE = 2**13  # keys that a bitonic sort takes through all their near steps at once

NOTHING_MOVES = "the work is done in the host's memory, so nothing moves"
NO_TRANSFER = {"pinned-transfer": NOTHING_MOVES}


class NothingToTime(Exception):
    """Raised by a form that finds, as it is made ready, that the row does not apply."""


class HostStage:
    """For a contender that works on the problem's own arrays, and has finished when it returns."""

    def __init__(self, problem: Problem, fastmath: bool) -> None:
        self.problem, self.fastmath = problem, fastmath
        self.args: list[Any] = list(problem.args)

    def send_outputs(self) -> None:
        pass

    def fetch_outputs(self) -> None:
        pass

    def wait(self) -> None:
        pass

    def contender(self, form: Form) -> Contender:
        run, problem = form(self), self.problem

        def time() -> float:
            start = perf_counter()
            run()
            self.wait()
            return perf_counter() - start

        def check() -> None:
            problem.reset()
            self.send_outputs()
            time()
            self.fetch_outputs()
            problem.check(problem.outputs)

        return Contender(check, time)


def in_turn(runs: list[Run]) -> Run:
    def run_all() -> None:
        for run in runs:
            run()

    return run_all


def bitonic_passes(n: int, near: Callable[..., Run], far: Callable[..., Run]) -> list[Run]:
    """Bitonic sort, as passes over memory.

    `near(chunk, first, last)` makes the steps within chunks, for runs of `first` to `last` keys.
    `far(chunk, run, gap)` makes one step, between keys that are a chunk or more apart.
    """
    chunk = min(n // 2, SORTED_IN_CACHE)
    passes, run = [near(chunk, 2, chunk)], 2 * chunk
    while run <= n:
        gap = run // 2
        while gap >= chunk:
            passes.append(far(chunk, run, gap))
            gap //= 2
        passes.append(near(chunk, run, run))
        run *= 2
    return passes


def radix_passes(keys: Any, spare: Any, out: Any) -> list[tuple[Any, Any, int, int]]:
    """Each pass's source, destination, shift, and the bit to flip, which puts negatives first."""
    return [(keys, spare, 0, 0), (spare, out, 8, 0), (out, spare, 16, 0), (spare, out, 24, 128)]
