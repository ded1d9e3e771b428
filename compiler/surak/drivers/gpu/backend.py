"""What a GPU's driver provides. `program.Gpu` makes a device of it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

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

    def allocate(self, size: int) -> Buffer:
        """New device memory, all zeros, that reaches to the end of its last u32.

        Here and below, a lack of memory is a `Refusal` whose feature is "memory".
        """

    def upload(self, data: Bytes) -> Buffer:
        """As `allocate`, holding a copy."""

    def download(self, buffer: Buffer, into: Bytes) -> None:
        """Copy the first `len(into)` bytes."""

    def copy(self, source: Buffer, start: int, target: Buffer, at: int, size: int) -> None:
        """Between two buffers, without the host. All three numbers are multiples of 4."""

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


@runtime_checkable
class Sharing(Protocol):
    """A backend that may be able to work in the host's own memory."""

    def share(self, data: Bytes) -> Buffer | None:
        """A buffer that is this very memory, or None. The device touches nothing around it.

        What it writes shows after `download(buffer, data)`, which copies nothing.
        """


@runtime_checkable
class Pinning(Protocol):
    """A backend that copies faster from and to host memory that it has locked."""

    def pin(self, data: Bytes) -> None:
        """Takes whole pages, which another device may have pinned already."""

    def unpin(self, data: Bytes) -> None:
        """Never raises."""


@runtime_checkable
class Addressing(Protocol):
    """A backend whose buffers are addresses, which other libraries can use too."""

    def dlpack_device(self) -> tuple[int, int]:
        """DLPack's numbers for its kind of device, and for this one of them."""

    def overwrite(self, buffer: int, data: Bytes) -> None:
        """Upload to memory that exists."""

    def synchronise(self) -> None:
        """Wait for all that any library has queued on the device."""


@runtime_checkable
class Locating(Addressing, Protocol):
    """One that takes `__cuda_array_interface__`, which gives an address and no device."""

    def device_at(self, address: int) -> int:
        """The number of the device whose memory holds an address. Raises BufferError if none."""
