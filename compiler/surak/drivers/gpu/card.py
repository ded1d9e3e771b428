"""The part of a `Backend` that is the same under CUDA and HIP, whose calls mirror each other."""

import contextlib
import ctypes
import math
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from surak.drivers.base import Cached, DeviceInfo
from surak.drivers.gpu import troubles
from surak.drivers.gpu.backend import Bytes, Limits
from surak.errors import Refusal
from surak.features import Answer, Feature, available
from surak.ir.layout import round_up
from surak.ir.nodes import Dims, Kernel
from surak.ir.variant import Variant
from surak.position import calling_line
from surak.targets.gpu import Code
from surak.targets.gpu.form import SUBGROUP_SIZE


@dataclass(frozen=True, eq=False)
class Function:
    handle: Any
    block_threads: int  # the most that its registers allow


class Arguments:
    """A launch's arguments in host memory, each aligned to its size, as a C struct has them."""

    def __init__(self, values: Sequence[int | np.generic]) -> None:
        packed = bytearray()
        offsets = []
        for value in values:
            data = (value if isinstance(value, np.generic) else np.uint64(value)).tobytes()
            packed += bytes(-len(packed) % len(data))
            offsets.append(len(packed))
            packed += data
        self._memory = ctypes.create_string_buffer(bytes(packed))
        self.start = ctypes.addressof(self._memory)
        self.size = len(packed)
        self.addresses = [self.start + offset for offset in offsets]


class Card(ABC):
    """One GPU. A buffer is its address there.

    Each thread queues its work on its own default stream, and waits for only that.
    """

    def __init__(self, name: str, description: str, limits: Limits) -> None:
        self._info = DeviceInfo(name, description, True, SUBGROUP_SIZE, is_gpu=True)
        self._limits = limits
        self._unwanted: deque[Any] = deque()

    def info(self) -> DeviceInfo:
        return self._info

    def limits(self) -> Limits:
        return self._limits

    def answers(self) -> Mapping[Feature, Answer]:
        return dict.fromkeys(get_args(Feature), available("every chip that Surak accepts has it"))

    def driver(self) -> str:
        return self._info.description

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        with self._current():
            with contextlib.suppress(IndexError):  # another thread may take the last
                while self._unwanted:
                    self._unload(self._unwanted.popleft())
            yield

    def load(self, code: Code, cached: Cached) -> Function:
        return self._owner_of(self._module(code, cached), code.entry)

    def _owner_of(self, module: Any, entry: str) -> Function:
        try:
            function = self._function(module, entry)
        except BaseException:
            self._unload(module)
            raise
        # Collection may come in a forked child, or as the interpreter exits, where no call to the
        # driver is safe. So the module waits for the device's next use.
        weakref.finalize(function, self._unwanted.append, module)
        return function

    def allocate(self, size: int) -> int:
        with troubles.allocating(self._info.name, size), self._new(size) as buffer:
            self._clear(buffer, round_up(size, 4))
        return buffer

    def upload(self, data: Bytes) -> int:
        with troubles.allocating(self._info.name, len(data)), self._new(len(data)) as buffer:
            if padding := -len(data) % 4:
                self._clear(buffer + len(data), padding)
            self.overwrite(buffer, data)
        return buffer

    def launch(
        self,
        function: Function,
        grid: Dims,
        block: Dims,
        dynamic_shared_bytes: int,
        arguments: Sequence[int | np.generic],
    ) -> None:
        if (threads := math.prod(block)) > function.block_threads:
            raise Refusal(
                f"{self._info.name} has too few registers for {threads} threads of this kernel",
                calling_line(),
                f"Use a block of at most {function.block_threads} threads.",
                feature="registers",
                kind="device",
                source="its driver's limit for this kernel",
            )
        self._run(function.handle, grid, block, dynamic_shared_bytes, Arguments(arguments))

    @contextlib.contextmanager
    def _new(self, size: int) -> Iterator[int]:
        """A buffer to fill, which is released if that fails."""
        buffer = self._allocate(round_up(size, 4))
        try:
            yield buffer
        except BaseException:
            self.release(buffer)
            raise

    @abstractmethod
    def emit(self, kernel: Kernel, variant: Variant) -> Code: ...

    @abstractmethod
    def overwrite(self, buffer: int, data: Bytes) -> None: ...

    @abstractmethod
    def release(self, buffer: int) -> None: ...

    @abstractmethod
    def _current(self) -> AbstractContextManager[None]:
        """Makes this the calling thread's GPU, and then gives the thread back the one it had."""

    @abstractmethod
    def _module(self, code: Code, cached: Cached) -> Any: ...

    @abstractmethod
    def _function(self, module: Any, entry: str) -> Function: ...

    @abstractmethod
    def _unload(self, module: Any) -> None:
        """Never raises."""

    @abstractmethod
    def _allocate(self, size: int) -> int: ...

    @abstractmethod
    def _clear(self, address: int, size: int) -> None: ...

    @abstractmethod
    def _run(self, handle: Any, grid: Dims, block: Dims, shared: int, packed: Arguments) -> None:
        """Launch and wait."""
