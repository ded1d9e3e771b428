"""The library's sorts against NumPy's, which run on one thread. Each is timed as a whole call.

On AMD's Zen 4, `np.sort` is several times slower with AVX-512 than without, which flatters these
rows. For its best there, set NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR".
"""

import numpy as np

from benchmarks.contenders import Problem, two_functions
from benchmarks.model import Setup, Trial, Workload
from benchmarks.workloads.data import Inputs, blank
from benchmarks.workloads.library import NUMPY
from surak import lib


def numpy_sort(x: np.ndarray, out: np.ndarray) -> None:
    out[:] = x
    out.sort()


def keys_for(setup: Setup, dtype: type) -> np.ndarray:
    return Inputs().uniform(setup.size(2_000_003, 1001), -(2**31), 2**31 - 1, dtype)


def sorting(name: str, sort, dtype: type) -> Workload:
    def build(setup: Setup) -> Trial:
        x = keys_for(setup, dtype)
        problem = Problem((x, blank(len(x), dtype)), np.sort(x))
        size = f"{len(x):,} {x.dtype}"
        return two_functions(size, problem, lambda x, out: sort(x, out=out), numpy_sort)

    return Workload(name, build, NUMPY)


def argsort(setup: Setup) -> Trial:
    x = keys_for(setup, np.float32)
    indices = np.arange(len(x), dtype=np.int32)

    def surak(x: np.ndarray, out: np.ndarray) -> None:
        out[:] = lib.radix_sort(x, indices)[1]

    def numpy(x: np.ndarray, out: np.ndarray) -> None:
        out[:] = np.argsort(x, kind="stable")

    problem = Problem((x, blank(len(x), np.int32)), np.argsort(x, kind="stable"))
    return two_functions(f"{len(x):,} {x.dtype}, stable", problem, surak, numpy)


WORKLOADS = [
    sorting("lib-radix-i32", lib.radix_sort, np.int32),
    sorting("lib-radix-f32", lib.radix_sort, np.float32),
    Workload("lib-radix-argsort", argsort, NUMPY),
    sorting("lib-bitonic-i32", lib.bitonic_sort, np.int32),
]
