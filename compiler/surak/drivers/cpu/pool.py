"""Loading what every program calls: the pool in `pool.ll`, and `callbacks.ll`."""

import ctypes
import functools
import os
import threading
from importlib import resources
from string import Template

from surak.debug import logger
from surak.drivers.base import Cached, interrupters
from surak.drivers.cpu import entry, jit
from surak.targets.llvm import abi

FORKED = -2  # in a record, in place of a message's number

_MOST_WORKERS = 255
_SETTINGS = {
    "MOST_WORKERS": _MOST_WORKERS,
    "PIECES_FOR_EACH": 32,  # enough to even out uneven work, and few enough to stream memory
    "WORKER_SPINS": 5_000,  # about 100 microseconds
    "LAUNCHER_SPINS": 50_000,
    "PATIENCE": 100_000_000,  # nanoseconds between takings of the GIL, each of which may wait 5 ms
    "FUEL": abi.FUEL,
    "CONTEXT": abi.CONTEXT,
    "FORKED": FORKED,
}
_PAUSES = {  # how to declare one, and its operands; AArch64's own `yield` takes no time
    "x86_64": ("void @llvm.x86.sse2.pause", "", ""),
    "aarch64": ("void @llvm.aarch64.isb", "i32", "i32 15"),
}
_CLOCKS = {  # how to declare one, and to read it into %now
    "PyTime_MonotonicRaw": (
        "i32 @surak.py.PyTime_MonotonicRaw(ptr)",
        "%now.p = alloca i64\n"
        "call i32 @surak.py.PyTime_MonotonicRaw(ptr %now.p)\n"
        "%now = load i64, ptr %now.p",
    ),
    "_PyTime_GetMonotonicClock": (
        "i64 @surak.py._PyTime_GetMonotonicClock()",
        "%now = call i64 @surak.py._PyTime_GetMonotonicClock()",
    ),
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


def source() -> str:
    host, files = jit.host(), resources.files(__package__)
    pause, types, operands = _PAUSES.get(host.architecture, ("void @llvm.donothing", "", ""))
    text = "".join(files.joinpath(name).read_text("utf-8") for name in ("pool.ll", "callbacks.ll"))
    return Template(text).substitute(
        _SETTINGS,
        DECLARE_PAUSE=f"declare {pause}({types})",
        PAUSE=f"call {pause}({operands})",
        DECLARE_CLOCK=f"declare {_CLOCKS[entry.CLOCK][0]}",
        READ_CLOCK=_CLOCKS[entry.CLOCK][1],
        LONG="i32" if host.is_windows else "i64",
    )


def load(cached: Cached) -> None:
    """The pool's threads start with the first launch that needs them."""
    text = source()
    library = jit.Library(cached(f"{jit.host()}\n{text}", lambda: jit.object_code(text, 0)))
    # Workers run this code until the process ends, so it must outlive Python's own shutdown.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(library))
    reset = ctypes.PYFUNCTYPE(None, ctypes.c_int64)(library.address("surak.pool.reset"))
    of_thread = ctypes.PYFUNCTYPE(None, ctypes.c_ulong)
    set_main = of_thread(library.address("surak.set_main_thread"))
    interrupters.append(of_thread(library.address("surak.interrupt_thread")))

    def start(main_thread: int | None) -> None:
        reset(size() - 1)
        set_main(main_thread)

    start(threading.main_thread().ident)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: start(threading.get_ident()))
    jit.provide({n: library.address(n) for n in ("surak.pool.run", "surak.poll", "surak.print")})
