"""Starting wgpu, and the adapters that it finds."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from surak.drivers.gpu.troubles import check_not_forked
from surak.errors import lacking_tool

_KINDS = ("DiscreteGPU", "IntegratedGPU", "Unknown", "CPU")  # in the order that numbers them
_BACKENDS = ("Vulkan", "Metal", "D3D12")


class Started(NamedTuple):
    wgpu: Any
    adapters: tuple[Any, ...]
    process: int


def started() -> Started:
    found = _start()
    check_not_forked("WebGPU", found.process)
    return found


@functools.cache
def _start() -> Started:
    try:
        import wgpu
        from wgpu.backends.wgpu_native.extras import set_instance_extras
    except ImportError:
        remedy = "Run `pip install 'surak[webgpu]'`."
        raise lacking_tool("wgpu", "the package wgpu is not installed", remedy) from None
    # Looking for OpenGL would load a second driver for each chip. A program that has already
    # started wgpu keeps its own choice.
    with contextlib.suppress(RuntimeError):
        set_instance_extras(backends=["Primary"])
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=functools.partial(_abandon, wgpu))
    with _quietly():
        found = [
            a for a in wgpu.gpu.enumerate_adapters_sync() if a.info["backend_type"] in _BACKENDS
        ]
    if not found:
        remedy = "Install a driver for Vulkan, Metal or Direct3D 12, such as mesa-vulkan-drivers."
        raise lacking_tool("a driver for wgpu", "wgpu finds no adapter", remedy)
    found.sort(key=lambda adapter: _KINDS.index(adapter.info["adapter_type"]))
    return Started(wgpu, tuple(found), os.getpid())


def _abandon(wgpu: Any) -> None:
    """A forked child that frees its parent's objects waits for ever for the driver's threads."""
    wgpu.GPUObjectBase.__del__ = lambda _: None


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Mesa looks for Wayland as it lists devices, and complains on stderr unless this is set."""
    if "XDG_RUNTIME_DIR" in os.environ:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="surak-") as folder:  # where it may also make files
        os.environ["XDG_RUNTIME_DIR"] = folder
        try:
            yield
        finally:
            del os.environ["XDG_RUNTIME_DIR"]
