"""Memory that moves between the host and devices when it is needed there, and not before.

Only current copies are kept, so a write in one place frees the rest. Memory that has been lent to
other code may change at any time. It is then the master: copies of it last for one use, and writes
elsewhere go straight back to it.
"""

import contextlib
import gc
import math
import mmap
import os
import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surak.errors import Error, Refusal
from surak.ir.layout import round_up
from surak.position import calling_line

if TYPE_CHECKING:  # `import surak` loads no target
    from surak.drivers.gpu.backend import Backend, Buffer

Bytes: TypeAlias = NDArray[np.uint8]

_LINE = 128  # the alignment that OpenCL asks of memory that it is to share


class Copy:
    """A buffer on a device. Unless it has an `owner`, it is released with its last reference."""

    def __init__(self, backend: "Backend", buffer: "Buffer", owner: object = None) -> None:
        self.backend, self.buffer, self._owner = backend, buffer, owner
        if owner is None:
            _at_the_end(self, backend, partial(backend.release, buffer))

    @classmethod
    def made(cls, backend: "Backend", make: Callable[[], "Buffer"]) -> "Copy":
        try:
            with backend.active():
                return cls(backend, make())
        except Refusal as refusal:
            if refusal.feature != "memory":
                raise
        gc.collect()  # vectors that only a cycle keeps may hold enough
        with backend.active():
            return cls(backend, make())


def _at_the_end(holder: object, backend: "Backend", undo: Callable[[], None]) -> None:
    """No call to a driver is safe in a forked child, or as the interpreter exits."""
    process = os.getpid()

    def finish() -> None:
        if os.getpid() == process:
            with contextlib.suppress(Error), backend.active():
                undo()

    weakref.finalize(holder, finish).atexit = False


@dataclass(frozen=True, eq=False)
class Loan:
    """While one of these is alive, other code may use the copy's memory."""

    copy: Copy


def place_of(backend: "Backend") -> Hashable:
    """Backends that agree on this can use each other's buffers."""
    find = getattr(backend, "dlpack_device", None)
    return id(backend) if find is None else find()


class Storage:
    """Some bytes, at first all zeros. `home` names the device that launches on them default to."""

    def __init__(self, size: int, is_pinned: bool = False) -> None:
        self.size, self.is_pinned = size, is_pinned
        self.home: str | None = None
        self.uploads = self.downloads = 0
        self.lasting_loan: Loan | None = None
        self._lock = threading.RLock()  # never taken inside a backend's `active`
        self._pages: Bytes | None = None
        self._is_on_host = self._is_blank = True
        self._copies: dict[Hashable, Copy] = {}
        self._pinned_for: set[Hashable] = set()
        self._host_loan: Callable[[], Bytes | None] = _nothing
        self._device_loan: Callable[[], Loan | None] = _nothing
        self._busy_at: Hashable | None = None  # where a borrower's work may still be queued

    @classmethod
    def borrowed(cls, copy: Copy, size: int, home: str) -> "Storage":
        """Device memory that belongs to another library."""
        storage = cls(size)
        storage.home, storage._is_blank, storage._is_on_host = home, False, False
        storage._copies = {place_of(copy.backend): copy}
        storage._device_loan, storage._busy_at = partial(Loan, copy), place_of(copy.backend)
        return storage

    @property
    def is_lent_on_host(self) -> bool:
        return self._host_loan() is not None

    @property
    def master(self) -> Copy | None:
        """The copy that is lent on a device, if one is."""
        loan = self._device_loan()
        return loan.copy if loan else None

    @property
    def is_only_on_host(self) -> bool:
        """So that after one `wrote_on_host`, kernels there may write it with no more said."""
        return self.home is None and not self._copies

    def read(self) -> Bytes:
        """The bytes on the host, brought up to date. After writing them, call `wrote_on_host`."""
        with self._lock:
            host = self._memory()[: self.size]
            if (master := self.master) or not self._is_on_host:
                copy = master or next(iter(self._copies.values()))
                with copy.backend.active():
                    self._before_moving(copy.backend)
                    if self.size:
                        copy.backend.download(copy.buffer, host)
                        self.downloads += 1
                self._is_on_host = master is None
            return host

    def wrote_on_host(self) -> None:
        with self._lock:
            self._is_blank = False
            if (master := self.master) is None:
                self._copies, self._is_on_host = {}, True
            elif self.size:
                with master.backend.active():
                    master.backend.overwrite(master.buffer, self._memory()[: self.size])  # type: ignore[attr-defined]
                self.uploads += 1

    def copy_on(self, backend: "Backend") -> Copy | None:
        """The current copy there, if there is one."""
        with self._lock:
            copy = self._copies.get(place_of(backend))
            if copy and self._busy_at == place_of(backend):
                with backend.active():
                    self._before_moving(backend)
            return copy

    def send(self, backend: "Backend") -> Copy:
        with self._lock:
            if copy := self.copy_on(backend):
                return copy
            if self.size > (most := backend.limits().buffer_bytes):
                raise _too_large(backend.info().name, self.size, most)
            if self._is_blank or not self.size:
                copy = Copy.made(backend, partial(backend.allocate, max(self.size, 1)))
            else:
                host = self.read()
                with backend.active():
                    self._before_moving(backend)
                copy = Copy.made(backend, partial(backend.upload, host))
                self.uploads += 1
            if not (self.master or self.is_lent_on_host):
                self._copies[place_of(backend)] = copy
            return copy

    def move(self, backend: "Backend | None", home: str | None) -> None:
        """Leave the bytes on one device, or with None on the host, unless a loan keeps them."""
        with self._lock:
            if self.master:
                return
            if backend and not (self.is_lent_on_host or self._is_shared_with(backend)):
                self._copies = {place_of(backend): self.send(backend)}
            elif self._copies:
                self.read()
                self._copies = {}
            self.home = home

    def _is_shared_with(self, backend: Any) -> bool:
        if place_of(backend) in self._copies or not hasattr(backend, "share"):
            return False
        with backend.active():
            buffer = backend.share(self._memory())
            if buffer is not None:
                backend.release(buffer)
        return buffer is not None

    def pages(self) -> Bytes:
        """As `read`, with the padding that lets a device share the memory."""
        self.read()
        return self._memory()

    def wrote_on(self, copy: Copy) -> None:
        with self._lock:
            if (master := self.master) is copy:
                return
            if master is None and not self.is_lent_on_host:
                self._copies = {place_of(copy.backend): copy}
                self._is_on_host = self._is_blank = False
            elif self.size:
                with copy.backend.active():
                    copy.backend.download(copy.buffer, self._memory()[: self.size])
                self.downloads += 1
                self.wrote_on_host()

    def is_only_in(self, copy: Copy) -> bool:
        with self._lock:
            return not self._is_on_host and list(self._copies.values()) == [copy]

    def spoilt(self, copy: Copy) -> None:
        """A launch that was writing the copy has failed. Any other still has the old bytes."""
        with self._lock:
            if not self.is_only_in(copy):
                self._copies = {k: other for k, other in self._copies.items() if other is not copy}

    def lend_on_host(self) -> Bytes:
        """Every view of the result keeps it alive, as NumPy takes it for the memory's owner."""
        with self._lock:
            if (lent := self._host_loan()) is None:
                assert self.master is None
                lent = np.frombuffer(self.pages().data, np.uint8)
                self._host_loan = weakref.ref(lent)
                self.wrote_on_host()
            return lent[: self.size]

    def lend_on(self, backend: "Backend") -> Loan:
        with self._lock:
            if (loan := self._device_loan()) is None:
                assert not self.is_lent_on_host
                loan = Loan(self.send(backend))
                self.wrote_on(loan.copy)
                self._device_loan, self._busy_at = weakref.ref(loan), place_of(backend)
            return loan

    def _before_moving(self, backend: Any) -> None:
        place, pages = place_of(backend), self._pages
        if self._busy_at == place:  # a borrower may let go before its work has ended
            is_returned = self.master is None
            backend.synchronise()
            self._busy_at = None if is_returned else place
        if self.is_pinned and hasattr(backend, "pin") and place not in self._pinned_for:
            if pages is not None:
                backend.pin(pages)
                self._pinned_for.add(place)
                _at_the_end(self, backend, partial(backend.unpin, pages))

    def _memory(self) -> Bytes:
        if self._pages is None:
            is_paged = self.is_pinned or self.size >= mmap.PAGESIZE
            self._pages = _aligned_zeros(self.size, mmap.PAGESIZE if is_paged else _LINE)
        return self._pages


def _nothing() -> None:
    return None


def _too_large(device: str, size: int, most: int) -> Refusal:
    return Refusal(
        f"a vector needs {size} bytes in one buffer, and {device} allows {most}",
        calling_line(),
        "Keep it in several vectors, or on another device.",
        feature="bytes in one buffer",
        source="its driver's limits",
    )


def _aligned_zeros(size: int, alignment: int) -> Bytes:
    length = round_up(max(size, 1), alignment)
    try:
        room = np.zeros(length + alignment, np.uint8)
    except (MemoryError, ValueError):
        raise Refusal(
            f"the host has no room for {size:,} bytes",
            calling_line(),
            "Delete arrays that are no longer needed, or work on a part at a time.",
            feature="memory",
            source="an allocation that failed",
        ) from None
    start = -room.__array_interface__["data"][0] % alignment
    return room[start : start + length]


@dataclass(frozen=True, eq=False)
class Resident:
    """An array in a `Storage`. Only another library's has `strides`, and an `origin` in bytes."""

    storage: Storage
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None = None
    origin: int = 0
    is_writeable: bool = True

    @classmethod
    def zeros(
        cls, shape: tuple[int, ...], dtype: np.dtype[Any], is_pinned: bool = False
    ) -> "Resident":
        return cls(Storage(math.prod(shape) * dtype.itemsize, is_pinned), dtype, shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def over(self, memory: Bytes) -> NDArray[Any]:
        """The array, in a copy of its storage on the host."""
        view: NDArray[Any] = np.ndarray(self.shape, self.dtype, memory, self.origin, self.strides)
        view.flags.writeable = self.is_writeable
        return view

    def read(self) -> NDArray[Any]:
        return self.over(self.storage.read())

    def wrote_on_host(self) -> None:
        """The gaps may be another array's elements, and so have changed since they were read."""
        if self.strides:
            elements = self.over(self.storage._memory()).copy()
            self.read()[...] = elements
        self.storage.wrote_on_host()


def is_writeable(array: NDArray[Any] | Resident) -> bool:
    return array.is_writeable if isinstance(array, Resident) else array.flags.writeable
