"""Numba: parallel loops on the CPU, and the CUDA simulator.

Numba widens float32 to float64 on meeting a Python literal, and narrow integers to 64 bits in any
arithmetic. The workloads cast so that it computes in the same types as Surak.
"""

from collections.abc import Callable
from typing import Any

from benchmarks.model import Peer

try:
    import numba
except ImportError as error:
    numba, _reason = None, f"Numba cannot be imported ({error})"
else:
    _reason = None

prange = numba.prange if numba else range


def _jit(**options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    # Python's error model tests each divisor for zero, which keeps loops from being vectorised.
    return numba.njit(error_model="numpy", **options) if numba else lambda function: function


parallel = _jit(parallel=True)
parallel_fastmath = _jit(parallel=True, fastmath=True)
inline = _jit(inline="always")


def thread_count() -> int:
    return numba.get_num_threads()


def _version() -> dict[str, object]:
    return {"numba": numba.__version__}


def _parallel_facts() -> dict[str, object]:
    threads = thread_count()  # starts the threading layer, which has no name until then
    return {
        **_version(),
        "numba_threads": threads,
        "numba_threading_layer": numba.threading_layer(),
    }


NUMBA = Peer("parallel Numba", lambda: _reason, _parallel_facts)
FAST_NUMBA = Peer("parallel Numba, fastmath", lambda: _reason, _parallel_facts)
SIMULATOR = Peer("Numba's CUDA simulator", lambda: _reason, _version)
