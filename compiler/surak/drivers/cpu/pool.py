"""Loading the pool of workers, which `pool.ll` implements."""

import ctypes
import functools
import os
from importlib import resources
from string import Template

from surak.debug import logger
from surak.drivers.base import Cached
from surak.drivers.cpu import jit

_MOST_WORKERS = 255
_SETTINGS = {
    "MOST_WORKERS": _MOST_WORKERS,
    "PIECES_FOR_EACH": 32,  # enough to even out uneven work, and few enough to stream memory
    "WORKER_SPINS": 5_000,  # about 100 microseconds
    "LAUNCHER_SPINS": 50_000,
}


@functools.cache
def size() -> int:
    """How many threads run a large launch, the launching one included."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    setting = os.environ.get("SURAK_NUM_THREADS", "")
    if setting.isdecimal() and int(setting) > 0:
        usable = int(setting)
    elif setting:
        logger.warning("SURAK_NUM_THREADS is not a positive integer, and is ignored")
    return min(usable or 1, _MOST_WORKERS + 1)


def _source() -> str:
    is_x86 = jit.host().triple.startswith("x86")
    pause = "void @llvm.x86.sse2.pause()"
    template = Template(resources.files(__package__).joinpath("pool.ll").read_text("utf-8"))
    return template.substitute(
        _SETTINGS, DECLARE_PAUSE=f"declare {pause}" * is_x86, PAUSE=f"call {pause}" * is_x86
    )


def load(cached: Cached) -> None:
    """Make @surak.pool.run available. Its threads start with the first launch that needs them."""
    source = _source()
    library = jit.Library(cached(f"{jit.host()}\n{source}", lambda: jit.object_code(source, 0)))
    # Workers run this code until the process ends, so it must outlive Python's own shutdown.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(library))
    reset = ctypes.PYFUNCTYPE(None, ctypes.c_int64)(library.address("surak.pool.reset"))
    reset(size() - 1)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: reset(size() - 1))
    jit.provide({"surak.pool.run": library.address("surak.pool.run")})
