"""What a GPU's driver provides. `program.Gpu` makes a device of it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surak.drivers.base import Cached, DeviceInfo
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


class Backend(Protocol):
    """One GPU. Whatever goes wrong in its driver is raised as an `sk.Error`."""

    def info(self) -> DeviceInfo: ...

    def limits(self) -> Limits: ...

    def emit(self, kernel: Kernel, variant: Variant) -> Code:
        """The kernel in this device's language, for this very device."""

    def active(self) -> AbstractContextManager[object]:
        """Any thread may call what follows inside this, and several threads may at once."""

    def load(self, code: Code, cached: Cached) -> Function: ...

    def upload(self, data: Bytes) -> Buffer:
        """New device memory that holds a copy."""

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
