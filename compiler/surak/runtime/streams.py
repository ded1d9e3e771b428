"""`sk.stream`: launches that run in order while the host goes on."""

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn, Self

import numpy as np

from surak.drivers import registry
from surak.drivers.base import DeviceInfo
from surak.errors import Error, LaunchError
from surak.position import calling_line
from surak.runtime import pending, placement
from surak.runtime.pending import Job, Touches

_DEEPEST = 64  # jobs in a stream, past which a launch waits for the oldest
_STAYS = "{} cannot be pickled or copied: wait for it here, and call sk.stream where one is needed"


class Event:
    """A point in a stream, made by `stream.record()`."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def __repr__(self) -> str:
        return f"<event, {'reached' if self.done else 'not reached'}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(_STAYS.format("an event"))

    @property
    def done(self) -> bool:
        """Whether the stream has reached it. This never waits, and never raises."""
        return self._job.ended.is_set()

    def wait(self) -> None:
        """Wait until the stream reaches it, and raise any fault that came before it."""
        self._job.wait(is_raised_once=False)

    def since(self, earlier: "Event") -> float:
        """Wait for both, and give the seconds between them."""
        _check_event(earlier).wait()
        self.wait()
        return self._job.ended_at - earlier._job.ended_at


def _check_event(thing: object) -> Event:
    if not isinstance(thing, Event):
        cause = f"an event is needed here, not {type(thing).__name__}"
        raise LaunchError(cause, calling_line(), "Make one with stream.record().")
    return thing


class Stream:
    """A queue of launches on one device. Inside `with stream:`, each launch joins it."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._lock = threading.Lock()
        self._latest: deque[Job] = deque(maxlen=_DEEPEST)
        self._start()

    def _start(self) -> None:
        self._process, self._thread = os.getpid(), ThreadPoolExecutor(1, "surak-stream")

    def __repr__(self) -> str:
        return f"<stream on {self._device}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(_STAYS.format("a stream"))

    def __enter__(self) -> Self:
        placement.streams.set((*placement.streams.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        placement.streams.set(placement.streams.get()[:-1])

    @property
    def device(self) -> str:
        return self._device

    @property
    def done(self) -> bool:
        """Whether all that was queued has ended. This never waits, and never raises."""
        return not self._latest or self._latest[-1].ended.is_set()

    def record(self) -> Event:
        """An event that is reached when all that has been queued so far has ended."""
        return Event(self._queue(_nothing, ()))

    def after(self, event: Event) -> None:
        """Hold what is queued from now on until the event, which may be another stream's."""
        self._queue(_nothing, (), _check_event(event)._job)

    def wait(self) -> None:
        """Wait for all that has been queued, and raise the first fault among it."""
        if self._latest:
            self._latest[-1].wait()

    def _queue(self, work: Callable[[], None], touches: Touches, *after: Job) -> Job:
        with self._lock:
            if self._process != os.getpid():
                self._start()
            if len(self._latest) == _DEEPEST:
                self._latest[0].ended.wait()
            before = [self._latest[-1]] if self._latest else []
            job = Job(self, work, touches, (*before, *after))
            self._latest.append(job)
            self._thread.submit(job.run)
        return job


def _nothing() -> None:
    pass


def stream(device: str | DeviceInfo | None = None) -> Stream:
    """A new stream, on this device or else the default one."""
    try:
        return Stream(placement.device_for((), device))
    except Error as error:
        raise error.bare() from None


def chosen(given: Any, device: object) -> Stream | None:
    """The stream of a launch. One that names another device leaves the `with` block's out."""
    if given is None:
        inside = placement.streams.get()
        is_elsewhere = inside and device and registry.canonical(device) != inside[-1].device
        return inside[-1] if inside and not is_elsewhere else None
    if not isinstance(given, Stream):
        cause = f"`stream` must be a stream, not {type(given).__name__}"
        raise LaunchError(cause, calling_line(), "Make one with sk.stream(device).")
    if device and registry.canonical(device) != given.device:
        cause = f"the launch names the device `{device}`, but its stream is on `{given.device}`"
        raise LaunchError(cause, calling_line(), "Leave device= out.")
    return given


def settle(*arrays: Any) -> None:
    """Wait until the host may read and write these NumPy arrays."""
    pending.settle([(array, True) for array in arrays if isinstance(array, np.ndarray)])
