"""Taichi on the CPU. It is imported only when asked for, since it is slow to load."""

import contextlib
import ctypes.util
import functools
import io
import os
import sys
from collections.abc import Iterator
from typing import Any

from benchmarks.machine import usable_cores
from benchmarks.model import Peer


@functools.cache
def load() -> Any:
    os.environ["TI_SKIP_VERSION_CHECK"] = "ON"  # or each start would call its makers' server
    os.environ["ENABLE_TAICHI_HEADER_PRINT"] = "False"
    import taichi

    return taichi


def start(fastmath: bool) -> None:
    """Frees every field, and forgets all compiled code. Taichi's own default is fast maths."""
    ti = load()
    with contextlib.redirect_stdout(io.StringIO()), _keeping_float_modes():
        ti.init(ti.cpu, fast_math=fastmath, cpu_max_num_threads=usable_cores(), log_level=ti.ERROR)


@contextlib.contextmanager
def _keeping_float_modes() -> Iterator[None]:
    """Starting Taichi makes this thread flush subnormals, which would reach every contender."""
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else ctypes.util.find_library("m"))
    modes = ctypes.create_string_buffer(256)  # more than any system's fenv_t
    library.fegetenv(modes)
    try:
        yield
    finally:
        library.fesetenv(modes)


def _missing() -> str | None:
    try:
        load()
    except ImportError as error:
        return f"taichi cannot be imported ({error})"
    return None


TAICHI = Peer("Taichi", _missing, lambda: {"taichi": ".".join(map(str, load().__version__))})
