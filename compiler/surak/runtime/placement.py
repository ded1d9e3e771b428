"""Which device a launch runs on."""

import os
from collections.abc import Iterable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from surak.drivers import registry

if TYPE_CHECKING:
    from surak.drivers.gpu.backend import Backend

streams: ContextVar[tuple[Any, ...]] = ContextVar("streams", default=())
"""Those whose `with` blocks this thread is in."""

_RAW_NAME = os.environ.encodekey("SURAK_DEVICE")


def default_device() -> str | None:
    # A miss in os.environ raises inside it, which would be a quarter of a small launch's time.
    if _RAW_NAME not in getattr(os.environ, "_data", (_RAW_NAME,)):
        return None
    return os.environ.get("SURAK_DEVICE")


def device_for(args: Iterable[Any], device: object = None) -> str:
    """The one named, the stream's, SURAK_DEVICE's, that of the first vector on one, or `cpu`."""
    inside = streams.get()
    named = device or (inside and inside[-1].device) or default_device()
    homes = (getattr(arg, "_home", None) for arg in args)
    return registry.canonical(named or next(filter(None, homes), None))


def is_plainly_cpu(device: object) -> bool:
    """A quick test that work on NumPy arrays goes to `cpu`, and through no stream."""
    return str(device or default_device() or "cpu") == "cpu" and not streams.get()


def backend_of(device: str) -> "Backend | None":
    """None for a device that works in the host's memory."""
    return getattr(registry.device(device), "backend", None)
