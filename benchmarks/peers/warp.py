"""NVIDIA's Warp on the CPU, where it runs a launch on one thread."""

import functools
from typing import Any

from benchmarks.model import Peer


@functools.cache
def load() -> Any:
    import warp

    warp.config.log_level = warp.LOG_ERROR
    warp.config.enable_backward = False
    warp.config.optimization_level = 3
    warp.init()
    warp.set_device("cpu")
    return warp


def _missing() -> str | None:
    try:
        load()
    except (ImportError, RuntimeError) as error:
        return f"warp cannot be loaded ({error})"
    return None


WARP = Peer("Warp", _missing, lambda: {"warp": load().__version__})
