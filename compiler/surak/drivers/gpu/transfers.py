"""Arrays on a device for the length of one launch."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.drivers.gpu.backend import Backend, Buffer, Bytes


class Transfers:
    """Views go up packed, and come back element by element, so the gaps in them are not touched."""

    def __init__(self, backend: Backend, releasing: ExitStack) -> None:
        self._backend, self._releasing = backend, releasing

    def send(self, array: NDArray[Any]) -> Buffer:
        is_empty = not array.nbytes  # a driver allocates no such thing
        data = np.zeros(1, np.uint8) if is_empty else _bytes(np.ascontiguousarray(_whole(array)))
        buffer = self._backend.upload(data)
        self._releasing.callback(self._backend.release, buffer)
        return buffer

    def fetch(self, buffer: Buffer, array: NDArray[Any]) -> None:
        if not array.nbytes:
            return
        elements = _whole(array)
        packed = elements if array.flags.c_contiguous else np.empty(array.shape, elements.dtype)
        self._backend.download(buffer, _bytes(packed))
        if packed is not elements:
            elements[...] = packed

    def send_all(self, members: Sequence[tuple[int, NDArray[Any]]]) -> Buffer:
        """Several arrays in one buffer, each at its offset."""
        arena = _arena(members)
        for offset, array in members:
            _within(arena, offset, array)[...] = _whole(array)
        return self.send(arena)

    def fetch_all(self, buffer: Buffer, members: Sequence[tuple[int, NDArray[Any]]]) -> None:
        arena = _arena(members)
        self.fetch(buffer, arena)
        for offset, array in members:
            _whole(array)[...] = _within(arena, offset, array)


def _arena(members: Sequence[tuple[int, NDArray[Any]]]) -> Bytes:
    return np.zeros(max(offset + array.nbytes for offset, array in members), np.uint8)


def _within(arena: Bytes, offset: int, array: NDArray[Any]) -> NDArray[Any]:
    return np.ndarray(array.shape, f"V{array.itemsize}", arena, offset)


def _whole(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy copies a struct field by field, which is slow."""
    return array.view(f"V{array.itemsize}")


def _bytes(packed: NDArray[Any]) -> Bytes:
    return packed.reshape(-1).view(np.uint8)
