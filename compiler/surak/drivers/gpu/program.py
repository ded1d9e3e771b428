"""A GPU as a device."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from surak import debug, forking, interp, limits
from surak.drivers.base import Cached, DeviceInfo
from surak.drivers.gpu.backend import Backend, Function
from surak.drivers.gpu.launch import Launch, refuse_over
from surak.drivers.gpu.transfers import Transfers
from surak.features import Answer, Feature
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.geometry import Geometry
from surak.ir.layout import round_up
from surak.ir.variant import Variant
from surak.targets.gpu import Code, Lowered
from surak.targets.gpu.loop_cap import Cut
from surak.targets.gpu.memory import ALIGNMENT

_LONG_LAUNCH = 1 << 12


@dataclass(frozen=True)
class Gpu:
    backend: Backend
    packs_views: ClassVar[bool] = True

    def info(self) -> DeviceInfo:
        return self.backend.info()

    def answers(self) -> Mapping[Feature, Answer]:
        return self.backend.answers()

    def driver(self) -> str:
        return self.backend.driver()

    def load(self, kernel: ir.Kernel, variant: Variant, cached: Cached) -> "Program":
        return Program(self.backend, kernel, variant, cached)


def _canaries(code: Code) -> list[Cut]:
    return [message for message in code.lowered.faults if isinstance(message, Cut)]


def _can_drop_canaries(backend: Backend, code: Code, cached: Cached) -> bool:
    if not (cuts := _canaries(code)):
        return False
    from surak.drivers.gpu import long_loops  # and the probes, which few kernels need

    return long_loops.can_be_trusted(Gpu(backend), cached, cuts[0].pos)


class Program:
    """Where shared memory cannot be sized at the launch, there is code for each size needed."""

    shortcut = None
    takes_residents = True

    def __init__(
        self,
        backend: Backend,
        kernel: ir.Kernel,
        variant: Variant,
        cached: Cached,
        memory: Backend | None = None,
    ) -> None:
        """`memory` is the backend that vectors know the device by, if `backend` is its twin."""
        self._memory = memory or backend
        self._backend, self._kernel, self._variant, self._cached = backend, kernel, variant, cached
        threads = math.prod(variant.block or ())
        refuse_over(backend, kernel, "block_threads", threads)
        code = backend.emit(kernel, variant)
        if _can_drop_canaries(backend, code, cached):
            self._variant = replace(variant, trusts_loops=True)
            code = backend.emit(kernel, self._variant)
        self._first = code.lowered
        has_loops = bool(walk.find(code.lowered.kernel.body, ir.Loop))
        self._may_be_cut = bool(_canaries(code))
        self.notices_cut_loops = self._may_be_cut or not has_loops
        self._loaded: dict[tuple[tuple[int, ...], bool], tuple[Lowered, Function]] = {}
        if not code.lowered.late:
            self._loaded[(), False] = self._load(code)

    def run(self, geometry: Geometry, args: Sequence[Any]) -> None:
        with limits.room_to_recurse():
            lowered, function = self._sized(self._capacities(geometry, args), self._fills(geometry))
            launch = Launch(self._backend, lowered, self._variant, geometry, args)
        with Transfers(self._memory, may_be_undone=self._may_be_cut) as transfers:
            launch.run(function, transfers)

    def _capacities(self, geometry: Geometry, args: Sequence[Any]) -> tuple[int, ...]:
        """Powers of two if they fit, so that few sizes are compiled."""
        late, fixed = self._first.late, self._first.shared_bytes
        if not late:
            return ()
        needed = interp.evaluate(self._kernel, geometry, args, [array.count for array in late])
        roomy = [1 << (int(count) - 1).bit_length() for count in needed]
        assert isinstance(fixed, ir.Const)
        total = int(fixed.value) + sum(
            round_up(count * array.size, ALIGNMENT) - round_up(array.room * array.size, ALIGNMENT)
            for array, count in zip(late, roomy, strict=True)
        )
        return tuple(map(int, roomy if total <= self._backend.limits().shared_bytes else needed))

    def _fills(self, geometry: Geometry) -> bool:
        """Whether a launch is long enough to repay code with no test for surplus threads."""
        block = self._first.counted_block
        if self._variant.block or not block or geometry.threads < _LONG_LAUNCH:
            return False
        return not any(n % size for n, size in zip(geometry.extent, block, strict=True))

    def _sized(self, capacities: tuple[int, ...], fills: bool) -> tuple[Lowered, Function]:
        if (key := (capacities, fills)) not in self._loaded:
            with forking.COMPILING:
                variant = replace(self._variant, capacities=capacities, fills_blocks=fills)
                self._loaded[key] = self._load(self._backend.emit(self._kernel, variant))
        return self._loaded[key]

    def _load(self, code: Code) -> tuple[Lowered, Function]:
        backend, lowered = self._backend, code.lowered
        if isinstance(lowered.shared_bytes, ir.Const):
            refuse_over(backend, self._kernel, "shared_bytes", int(lowered.shared_bytes.value))
        refuse_over(backend, self._kernel, "local_bytes", lowered.local_bytes)
        with backend.active(), debug.stage(self._kernel.name, "loading"):
            return lowered, backend.load(code, self._cached)
