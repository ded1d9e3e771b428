"""What a launch costs when there is almost nothing to compute."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.contenders import in_fresh_process, in_process
from benchmarks.model import Contender, Setup, Trial, Workload
from benchmarks.peers.numba import NUMBA
from benchmarks.workloads.streaming import saxpy_kernel, saxpy_numba, saxpy_problem

FIRST_LAUNCH_ELEMENTS = 1024


def warm_launch(setup: Setup) -> Trial:
    launches = setup.size(2000, 20)
    problem = saxpy_problem(64, launches)

    def with_surak(a: np.float32, x: np.ndarray, y: np.ndarray) -> None:
        for _ in range(launches):
            saxpy_kernel[1, 64](a, x, y)

    def with_numba(a: np.float32, x: np.ndarray, y: np.ndarray) -> None:
        for _ in range(launches):
            saxpy_numba(a, x, y)

    return Trial(
        "saxpy on 64",
        in_process(problem, with_surak, launches),
        lambda: in_process(problem, with_numba, launches),
    )


def first_launch(cache: Callable[[], str | Path]) -> Trial:
    problem = saxpy_problem(FIRST_LAUNCH_ELEMENTS)

    def contender(program: str, variable: str) -> Contender:
        return in_fresh_process(problem, [program], lambda: {variable: str(cache())})

    return Trial(
        f"saxpy on {FIRST_LAUNCH_ELEMENTS:,}, new process",
        contender("first_launch_surak.py", "SURAK_CACHE_DIR"),
        lambda: contender("first_launch_numba.py", "NUMBA_CACHE_DIR"),
    )


def cold_cache(setup: Setup) -> Trial:
    return first_launch(lambda: tempfile.mkdtemp(dir=setup.scratch))


def warm_cache(setup: Setup) -> Trial:
    """The checked runs, which come first, fill the caches."""
    return first_launch(lambda: setup.scratch)


WORKLOADS = [
    Workload("warm-launch", warm_launch, NUMBA, target=0.5, unit="launch"),
    Workload("first-launch-cold", cold_cache, NUMBA, target=2),
    Workload("first-launch-cached", warm_cache, NUMBA),
]
