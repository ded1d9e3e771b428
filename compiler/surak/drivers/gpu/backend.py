"""What a GPU's driver provides. `program.Gpu` makes a device of it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surak.drivers.base import Cached, DeviceInfo
from surak.features import Answer, Feature
from surak.ir.nodes import Dims, Kernel
from surak.ir.variant import Variant
from surak.targets.gpu import Code

Bytes: TypeAlias = NDArray[np.uint8]
"""Host memory: one axis, no gaps, and never empty."""

Buffer: TypeAlias = Any
"""Device memory, in whatever form its backend likes, so long as that is no NumPy scalar."""

Function: TypeAlias = Any
"""Loaded code. It is unloaded when it is collected."""


@dataclass(frozen=True)
class Limits:
    """What one launch may ask of a device."""

    grid: Dims  # blocks
    extent: Dims  # threads
    block_threads: int
    shared_bytes: int
    buffer_bytes: int = 2**63  # under 2**31 for a target with no pointers, or with few buffers
    local_bytes: int = 2**63  # of all the threads of a block


class Backend(Protocol):
    """One GPU. Whatever goes wrong in its driver is raised as an `sk.Error`."""

    def info(self) -> DeviceInfo: ...

    def limits(self) -> Limits: ...

    def answers(self) -> Mapping[Feature, Answer]:
        """What the driver says of each feature. One that is left out is unknown."""

    def driver(self) -> str:
        """The chip, and the versions of all that compiles for it. Measurements are kept by this."""

    def emit(self, kernel: Kernel, variant: Variant) -> Code:
        """The kernel in this device's language, for this very device."""

    def active(self) -> AbstractContextManager[object]:
        """Any thread may call what follows inside this, and several threads may at once."""

    def load(self, code: Code, cached: Cached) -> Function: ...

    def upload(self, data: Bytes) -> Buffer:
        """New device memory that holds a copy, and reaches to the end of its last u32."""

    def download(self, buffer: Buffer, into: Bytes) -> None:
        """Copy the first `len(into)` bytes."""

    def release(self, buffer: Buffer) -> None:
        """Never raises, since it runs while another error is on its way out."""

    def launch(
        self,
        function: Function,
        grid: Dims,
        block: Dims,
        dynamic_shared_bytes: int,
        arguments: Sequence[Buffer | np.generic],
    ) -> None:
        """Run it and wait. Each parameter has an argument: a buffer, or a scalar of its type."""
