"""External PTX and CUDA C on the model of the PTX machine."""

from collections.abc import Sequence
from typing import Any

from surak.drivers.base import Cached
from surak.drivers.cuda import external
from surak.drivers.gpu.backend import Backend
from surak.drivers.gpu.compiling import Rejected
from surak.drivers.gpu.external import Entry, Source, Stopped
from surak.errors import Refusal
from surak.ir.nodes import Dims
from surak.position import NOWHERE
from surak_models import ptx as machine


def load(backend: Backend, sm: int, source: Source, name: str, cached: Cached) -> Entry:
    """The machine's errors are the user's here, whereas for our own code they are ours."""
    text = external.ptx_of(source, sm, cached)
    module = _parsed(source, text)
    interface = external.interface(text, name)
    function = module.entries[interface.symbol]

    def run(grid: Dims, block: Dims, shared: Sequence[int], arguments: Sequence[Any]) -> None:
        try:
            backend.launch((module, interface.symbol), grid, block, sum(shared), arguments)
        except machine.RunError as error:
            cause = f"the PTX machine stopped `{name}`, in the PTX of {source.path}: {error}"
            raise Stopped(cause) from None

    return Entry(interface, run, function.max_threads, function.shared_bytes)


def _parsed(source: Source, text: str) -> machine.Module:
    try:
        return machine.parse(text)
    except machine.ParseError as error:
        if source.language == "ptx":
            raise Rejected("the PTX machine, which models only part of PTX,", str(error)) from None
        raise Refusal(
            f"the PTX machine does not model what NVRTC made of {source.path}: {error}",
            NOWHERE,
            "Launch it on a GPU.",
            feature="this PTX",
            kind="unimplemented",
            source="the PTX machine's parser",
        ) from None
