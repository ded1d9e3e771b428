"""A problem with its answer, and the ways to run a contender on it."""

import copy
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.model import Contender, Trial

_PROGRAMS = Path(__file__).parent / "programs"
_PROGRAM_SECONDS = 600


class Failure(Exception):
    """A contender gave a wrong output, or did not finish."""


class Problem:
    """Arguments, outputs last, and what NumPy says that those outputs hold after one run.

    Contenders in this process share the arrays, so alignment and page placement favour neither.
    """

    def __init__(self, args: Sequence[Any], *expected: np.ndarray, tolerance: float = 0.0) -> None:
        self.args = tuple(args)
        self.outputs = self.args[-len(expected) :]
        self._first_outputs = [output.copy() for output in self.outputs]
        self.expected = expected
        self._relative = self._absolute = tolerance
        self._strays = 0.0

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Problem":
        """The same problem, with each array replaced by an equal one elsewhere in memory."""
        moved = copy.copy(self)
        moved.args = tuple(move(arg) if isinstance(arg, np.ndarray) else arg for arg in self.args)
        moved.outputs = moved.args[-len(self.outputs) :]
        return moved

    def allowing(self, error: float = 0.0, strays: float = 0.0) -> "Problem":
        """The same, allowing an absolute error, and a share of elements to be anything at all."""
        allowing = copy.copy(self)
        allowing._absolute, allowing._strays = max(error, self._absolute), strays
        return allowing

    def reset(self) -> None:
        for output, first in zip(self.outputs, self._first_outputs, strict=True):
            output[...] = first

    def check(self, outputs: Sequence[np.ndarray]) -> None:
        for number, (got, expected) in enumerate(zip(outputs, self.expected, strict=True)):
            wrong = ~self._agree(got, expected)
            if np.count_nonzero(wrong) > self._strays * wrong.size:
                at = tuple(np.argwhere(wrong)[0].tolist())
                raise Failure(
                    f"output {number} is wrong in {wrong.sum()} of {wrong.size} places: "
                    f"at {list(at)} it is {got[at]!s}, and NumPy gives {expected[at]!s}"
                )

    def _agree(self, got: np.ndarray, expected: np.ndarray) -> np.ndarray:
        if self._absolute:
            return np.isclose(got, expected, rtol=self._relative, atol=self._absolute)
        return got == expected


def in_process(problem: Problem, function: Callable[..., object], units: int = 1) -> Contender:
    """A contender that is one call on the problem's arguments, doing `units` of work."""

    def check() -> None:
        problem.reset()
        function(*problem.args)
        problem.check(problem.outputs)

    def time() -> float:
        start = perf_counter()
        function(*problem.args)
        return (perf_counter() - start) / units

    return Contender(check, time)


def two_functions(
    size: str, problem: Problem, surak: Callable[..., object], peer: Callable[..., object]
) -> Trial:
    """The usual trial: Surak's launch and the peer's function take the same arguments."""
    return Trial(size, in_process(problem, surak), lambda: in_process(problem, peer))


def in_fresh_process(
    problem: Problem,
    command: Sequence[str],
    environment: Callable[[], Mapping[str, str]],
    units: int = 1,
) -> Contender:
    """A contender that is a file in `programs`, which times itself. Every run is checked."""

    def time() -> float:
        problem.reset()
        seconds, outputs = _run_program(command, environment(), problem.args)
        problem.check(outputs)
        return seconds / units

    def check() -> None:
        time()

    return Contender(check, time)


def _run_program(
    command: Sequence[str], environment: Mapping[str, str], args: tuple[Any, ...]
) -> tuple[float, list[np.ndarray]]:
    program, *options = command
    try:
        done = subprocess.run(
            [sys.executable, _PROGRAMS / program, *options],
            input=pickle.dumps(args),
            env={**os.environ, **environment},
            capture_output=True,
            timeout=_PROGRAM_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"{program} ran for over {_PROGRAM_SECONDS} s") from None
    if done.returncode:
        messages = done.stderr.decode(errors="replace").strip()
        raise Failure(f"{program} exited with {done.returncode}:\n{messages}")
    return pickle.loads(done.stdout)
