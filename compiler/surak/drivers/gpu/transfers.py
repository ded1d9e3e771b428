"""The buffers of one launch, and what becomes of them when it has run."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from surak.drivers.gpu.backend import Backend, Buffer, Bytes, Sharing
from surak.drivers.memory import Copy, Resident, Storage
from surak.ir.layout import round_up

Argument: TypeAlias = NDArray[Any] | Resident


class Transfers:
    """A `with` block around the launch. What it wrote reaches its owners if the block ends well.

    A launch that `may_be_undone` never writes the only copy of anything.
    """

    def __init__(self, backend: Backend, may_be_undone: bool = False) -> None:
        self._backend, self._may_be_undone = backend, may_be_undone
        self._held: list[Copy] = []
        self._lent: list[tuple[Bytes, Copy]] = []
        self._on_success: list[Callable[[], None]] = []
        self._on_failure: list[Callable[[], None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            while self._on_success and not failure:
                self._on_success.pop()()
        finally:
            while self._on_failure and (failure or self._on_success):
                self._on_failure.pop()()
            # A traceback may keep this object, and must not keep the device's memory with it.
            self._held, self._lent, self._on_success, self._on_failure = [], [], [], []

    def send(self, array: NDArray[Any]) -> Buffer:
        """A packed copy, for this launch alone."""
        is_empty = not array.nbytes  # a driver allocates no such thing
        data = np.zeros(1, np.uint8) if is_empty else _bytes(np.ascontiguousarray(_whole(array)))
        return self._hold(Copy.made(self._backend, partial(self._backend.upload, data)))

    def fetch(self, buffer: Buffer, array: NDArray[Any]) -> None:
        """A view comes back element by element, so the gaps in it are not touched."""
        if not array.nbytes:
            return
        elements = _whole(array)
        packed = elements if array.flags.c_contiguous else np.empty(array.shape, elements.dtype)
        with self._backend.active():
            self._backend.download(buffer, _bytes(packed))
        if packed is not elements:
            elements[...] = packed

    def stage(self, array: Argument, is_written: bool) -> Buffer:
        """An argument's buffer: the one that it has, its own memory, or a new one."""
        if isinstance(array, Resident):
            return self._resident(array.storage, is_written)
        is_whole = array.flags.c_contiguous and array.nbytes and not array.nbytes % 4
        shared = is_whole and self._can_share(is_written) and self._shared(_bytes(_whole(array)))
        buffer = self._hold(shared) if shared else self.send(array)
        if is_written:
            self._on_success.append(partial(self.fetch, buffer, array))
        return buffer

    def stage_together(
        self, members: Sequence[tuple[int, Argument]], size: int, is_written: bool
    ) -> Buffer:
        """Several arguments in one buffer, each at its offset."""
        arena = self._hold(self._allocated(max(size, 1)))
        for offset, array in members:
            if length := round_up(array.nbytes, 4):
                own = self.stage(array, is_written)
                self._copy(own, 0, arena, offset, length)
                if is_written:  # before what staging it has left to do
                    self._on_success.append(partial(self._copy, arena, offset, own, 0, length))
        return arena

    def _resident(self, storage: Storage, is_written: bool) -> Buffer:
        copy = storage.copy_on(self._backend)
        if not copy and self._can_share(is_written):
            if shared := self._shared(pages := storage.pages()):
                if is_written:
                    storage.wrote_on_host()
                    self._on_success += (
                        storage.wrote_on_host,
                        partial(self.fetch, shared.buffer, pages),
                    )
                return self._hold(shared)
        copy = copy or storage.send(self._backend)
        if is_written and self._may_be_undone and storage.is_only_in(copy):
            copy = self._duplicate(copy, storage.size)
        if is_written:
            self._on_success.append(partial(storage.wrote_on, copy))
            self._on_failure.append(partial(storage.spoilt, copy))
        return self._hold(copy)

    def _can_share(self, is_written: bool) -> bool:
        return hasattr(self._backend, "share") and not (is_written and self._may_be_undone)

    def _shared(self, data: Bytes) -> Copy | None:
        """No byte is in two buffers, which OpenCL leaves undefined even if both are only read."""
        for other, copy in self._lent:
            if np.may_share_memory(data, other):
                is_start = data.ctypes.data == other.ctypes.data and len(data) <= len(other)
                return copy if is_start else None
        with self._backend.active():
            buffer = cast(Sharing, self._backend).share(data)
        if buffer is None:
            return None
        self._lent.append((data, copy := Copy(self._backend, buffer)))
        return copy

    def _duplicate(self, copy: Copy, size: int) -> Copy:
        twin = self._allocated(max(size, 1))
        self._copy(copy.buffer, 0, twin.buffer, 0, round_up(max(size, 1), 4))
        return twin

    def _allocated(self, size: int) -> Copy:
        return Copy.made(self._backend, partial(self._backend.allocate, size))

    def _copy(self, source: Buffer, start: int, target: Buffer, at: int, size: int) -> None:
        with self._backend.active():
            self._backend.copy(source, start, target, at, size)

    def _hold(self, copy: Copy) -> Buffer:
        self._held.append(copy)
        return copy.buffer


def _whole(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy copies a struct field by field, which is slow."""
    return array.view(f"V{array.itemsize}")


def _bytes(packed: NDArray[Any]) -> Bytes:
    return packed.reshape(-1).view(np.uint8)
