"""A kernel and its twin on a device: run once and compared, and ready to be launched again."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.contenders import Failure
from benchmarks.gpu.launches import Launch
from benchmarks.gpu.twins import ENTRY, Twin
from surak.drivers.gpu.backend import Backend, Buffer, Function
from surak.drivers.gpu.program import Gpu
from surak.drivers.gpu.transfers import Transfers
from surak.ir.nodes import Dims
from surak.runtime import cache
from surak.targets.gpu import Code


@dataclass(frozen=True)
class Resident:
    """A launch whose code and data are on the device."""

    backend: Backend
    function: Function
    grid: Dims
    block: Dims
    shared_bytes: int
    arguments: Sequence[Any]

    def launch(self) -> None:
        """Inside the backend's `active`."""
        self.backend.launch(self.function, self.grid, self.block, self.shared_bytes, self.arguments)


@dataclass
class _Keeper:
    """A backend that remembers its launches, and keeps their memory until `releasing` closes."""

    backend: Backend
    releasing: contextlib.ExitStack
    launches: list[Resident] = field(default_factory=list)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.backend, name)

    def release(self, buffer: Buffer) -> None:
        self.releasing.callback(self._release, buffer)

    def _release(self, buffer: Buffer) -> None:
        with self.backend.active():
            self.backend.release(buffer)

    def launch(self, *launch: Any) -> None:
        self.launches.append(Resident(self.backend, *launch))
        self.launches[-1].launch()


@contextlib.contextmanager
def compared(
    launch: Launch, twin: Twin, backend: Backend, twin_backend: Backend
) -> Iterator[tuple[Resident, Resident]]:
    """Ours and the twin, or a `Failure` if their results differ. `twin_backend` takes C."""
    with contextlib.ExitStack() as releasing:
        our_args, twin_args = _copies(launch.args), _copies(launch.args)
        ours = _run_ours(launch, our_args, _Keeper(backend, releasing))
        if math.prod(ours.block) > twin.threads:
            raise Failure(f"the twin is for {twin.threads} threads, and the block is {ours.block}")
        theirs = _run_twin(launch, twin, twin_args, ours, _Keeper(twin_backend, releasing))
        for param, got, wanted in zip(launch.kernel.params, twin_args, our_args, strict=True):
            _compare(param.name, got, wanted, twin.tolerance)
        yield ours, theirs


def _copies(args: Sequence[Any]) -> list[Any]:
    return [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]


def _run_ours(launch: Launch, args: list[Any], keeper: _Keeper) -> Resident:
    Gpu(keeper).load(launch.kernel, launch.variant, cache.cached).run(launch.geometry, args)
    if len(keeper.launches) != 1:
        raise Failure("the grid is too large for one launch on this device")
    return keeper.launches[0]


def _run_twin(
    launch: Launch, twin: Twin, args: list[Any], ours: Resident, keeper: _Keeper
) -> Resident:
    params = launch.kernel.params
    named = {param.name: arg for param, arg in zip(params, args, strict=True)}
    sizes = [np.int32(size) for name in twin.shapes for size in named[name].shape]
    lowered = keeper.emit(launch.kernel, launch.variant).lowered  # which only errors mention
    with keeper.active(), contextlib.ExitStack() as releasing:
        function = keeper.load(Code(twin.source, ENTRY, lowered), _never_cached)
        transfers = Transfers(keeper, releasing)
        values = [
            transfers.send(arg) if isinstance(arg, np.ndarray) else param.type.dtype.type(arg)
            for param, arg in zip(params, args, strict=True)
        ]
        keeper.launch(function, ours.grid, ours.block, 0, [*values, *sizes])
        for value, arg in zip(values, args, strict=True):
            if isinstance(arg, np.ndarray):
                transfers.fetch(value, arg)
    return keeper.launches[0]


def _never_cached(text: str, build: Callable[[], bytes]) -> bytes:
    return build()


def _compare(name: str, got: Any, wanted: Any, tolerance: float) -> None:
    same = np.isclose(got, wanted, rtol=tolerance, atol=tolerance) if tolerance else got == wanted
    if not np.all(same):
        at = tuple(np.argwhere(~same)[0].tolist())
        raise Failure(
            f"{name}{list(at)} is {got[at]!s} from the twin, and {wanted[at]!s} from ours"
        )
