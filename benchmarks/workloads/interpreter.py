"""The interpreter, which always detects races, against a simulator that detects none."""

import functools
from collections.abc import Callable

import surak as sk
from benchmarks.contenders import Problem, in_fresh_process, in_process
from benchmarks.model import Contender, Setup, Trial, Workload
from benchmarks.peers.numba import SIMULATOR
from benchmarks.workloads.barriers import block_sum_kernel, block_sum_problem
from benchmarks.workloads.data import BLOCK, blocks
from benchmarks.workloads.streaming import saxpy_kernel, saxpy_problem


def interpreted(kernel: sk.Kernel, problem: Callable[[int], Problem], threads: int) -> Contender:
    launch = functools.partial(kernel[blocks(threads), BLOCK], device="interp")
    return in_process(problem(threads), launch, threads)


def simulated(name: str, problem: Callable[[int], Problem], threads: int) -> Contender:
    """The simulator runs one block after another, so its rate does not depend on how many."""
    command = ["simulator.py", name, str(threads)]
    environment = {"NUMBA_ENABLE_CUDASIM": "1"}
    return in_fresh_process(problem(threads), command, lambda: environment, threads)


def describe(threads: int, fewer: int) -> str:
    return f"{threads:,} threads; the slower simulator on {fewer:,}"


def saxpy(setup: Setup) -> Trial:
    threads, fewer = setup.size((2**16, 2**11), (2**10, BLOCK))
    return Trial(
        describe(threads, fewer),
        interpreted(saxpy_kernel, saxpy_problem, threads),
        lambda: simulated("saxpy", saxpy_problem, fewer),
    )


def reduction(setup: Setup) -> Trial:
    threads, fewer = setup.size((2**16, 2**9), (2**10, BLOCK))
    return Trial(
        describe(threads, fewer),
        interpreted(block_sum_kernel, block_sum_problem, threads),
        lambda: simulated("block_sum", block_sum_problem, fewer),
    )


WORKLOADS = [
    Workload("interp-saxpy", saxpy, SIMULATOR, target=500, unit="thread"),
    Workload("interp-reduction", reduction, SIMULATOR, target=500, unit="thread"),
]
