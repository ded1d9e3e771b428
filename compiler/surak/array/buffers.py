"""Memory for a program's buffers, used again where it can be.

The system hands out fresh memory a page at a time, which can take longer than a kernel does.
"""

import weakref

import numpy as np
from numpy.typing import NDArray

from surak.array.data import Buffer
from surak.array.graph import DType
from surak.drivers.memory import Storage
from surak.ir import types
from surak.runtime import placement, vectors
from surak.runtime.vector import Vector

_SMALL = 1 << 17  # bytes, below which the allocator has memory at hand
MOST_IDLE_BYTES = 1 << 29
_MOST_IDLE = 16

_idle: dict[int, NDArray[np.uint8]] = {}
"""The oldest first. A finaliser may run at any moment, so each change is one step, with no lock."""


def _on_host(size: int, dtype: DType) -> Buffer:
    wanted = size * dtype.itemsize
    if wanted < _SMALL:
        return np.empty(size, dtype)
    fitting = (key for key, memory in reversed(list(_idle.items())) if len(memory) == wanted)
    memory = _idle.pop(next(fitting, 0), None)
    if memory is None:
        memory = Storage(wanted).read()
    lent = np.frombuffer(memory.data, dtype)  # every view of this keeps it alive
    weakref.finalize(lent, _keep, memory).atexit = False
    return lent


def _keep(memory: NDArray[np.uint8]) -> None:
    _idle[id(memory)] = memory
    room = MOST_IDLE_BYTES
    for number, (key, each) in enumerate(reversed(list(_idle.items()))):
        if len(each) > room or number >= _MOST_IDLE:
            _idle.pop(key, None)
        else:
            room -= len(each)


class Buffers:
    """For one run. The host's come back by themselves, and a GPU's last no longer than the run."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.is_on_host = placement.backend_of(device) is None
        self._idle: list[Vector] = []

    def take(self, size: int, dtype: DType) -> Buffer:
        if self.is_on_host or not size:
            return _on_host(size, dtype)
        for number, vector in enumerate(self._idle):
            if len(vector) == size and vector.dtype == dtype:
                return self._idle.pop(number)
        element = types.of_dtype(dtype)
        assert element is not None
        return vectors.blank(element, (size,))

    def give_back(self, buffer: Buffer) -> None:
        if isinstance(buffer, Vector):
            self._idle = [buffer, *self._idle[: _MOST_IDLE // 4]]

    def resident(self, buffer: Buffer) -> Buffer:
        """For an input that several launches read, so that it is uploaded once."""
        is_at_hand = self.is_on_host or isinstance(buffer, Vector) or not len(buffer)
        return buffer if is_at_hand else vectors.vector(buffer)
