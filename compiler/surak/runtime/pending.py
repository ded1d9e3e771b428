"""Work that streams have queued, and the order that it must keep.

A job follows the one before it in its stream, and any other whose memory it conflicts with. One
that follows a failed job is skipped and fails alike, until a wait has raised that failure.
"""

import atexit
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from surak import forking
from surak.drivers.base import interrupters
from surak.position import DEFERRED, calling_line
from surak.runtime.overlap import Held, is_seen_outside, overlap

Touches: TypeAlias = Sequence[tuple[Held, bool]]
"""Arrays, and whether each is written."""

jobs: dict["Job", None] = {}
"""Those that have not ended, or whose failure has not been raised. Every launch asks if any."""

_numbers = itertools.count()
_STOPPING = 0.9  # seconds that an interrupted wait gives its jobs to end


@dataclass(eq=False)
class Failure:
    """Each stream that an error reaches has its own, so that each raises it."""

    error: BaseException
    stream: object
    raised_at: float = float("inf")  # among the jobs' numbers

    @property
    def is_raised(self) -> bool:
        return self.raised_at != float("inf")


class Job:
    def __init__(
        self, stream: object, work: Callable[[], None], touches: Touches, after: Iterable["Job"]
    ) -> None:
        self.stream, self.touches, self._work = stream, touches, work
        self.is_seen_outside = any(is_seen_outside(array) for array, _ in touches)
        self.failure: Failure | None = None
        self.ended = threading.Event()
        self.ended_at = 0.0
        self._thread, self._is_dropped = 0, False
        self._pos, self._number = calling_line(), next(_numbers)
        with forking.SHORT:
            others = [job for job in jobs if job.stream is not stream]
            jobs[self] = None
        self._after = [*after, *(job for job in others if job.conflicts(touches))]

    def conflicts(self, touches: Touches) -> bool:
        pairs = itertools.product(self.touches, touches)
        return any(
            (writes or other_writes) and overlap(a, b) for (a, writes), (b, other_writes) in pairs
        )

    def run(self) -> None:
        DEFERRED.set(self._pos)
        try:
            for earlier in self._after:
                earlier.ended.wait()
                self._inherit(earlier.failure)
            if self.failure is None:
                self._thread = threading.get_ident()
                if self._is_dropped:
                    raise KeyboardInterrupt
                self._work()
        except BaseException as error:
            error.add_note(f"   = queued at {self._pos}: {self._pos.text.strip()}")
            self.failure = Failure(error, self.stream)
        self.ended_at = time.perf_counter()
        del self._work
        self._after = []
        self._retire()
        self.ended.set()

    def _inherit(self, failure: Failure | None) -> None:
        if failure and self.failure is None and self._number < failure.raised_at:
            is_ours = failure.stream is self.stream
            self.failure = failure if is_ours else Failure(failure.error, self.stream)

    def _retire(self) -> None:
        with forking.SHORT:
            if self.failure is None or self.failure.is_raised:
                jobs.pop(self, None)
                self.touches = ()

    def wait(self, is_raised_once: bool = True) -> None:
        try:
            self.ended.wait()
        except KeyboardInterrupt:
            self._drop()
            raise
        if (failure := self.failure) is None or (is_raised_once and failure.is_raised):
            return
        self._count_as_raised(failure)
        raise failure.error

    def _drop(self) -> None:
        """End this job and those that it follows. One that cannot be stopped runs on."""
        dropped, deadline = [self], time.monotonic() + _STOPPING
        for job in dropped:
            job._is_dropped = True
            dropped += [earlier for earlier in job._after if earlier not in dropped]
        try:
            for job in sorted(dropped, key=lambda job: job._number):
                while not job.ended.is_set() and time.monotonic() < deadline:
                    _interrupt(job._thread)
                    job.ended.wait(0.01)
        finally:
            _interrupt(0)
        if self.ended.is_set() and self.failure and type(self.failure.error) is KeyboardInterrupt:
            self._count_as_raised(self.failure)

    @staticmethod
    def _count_as_raised(failure: Failure) -> None:
        failure.raised_at = min(failure.raised_at, next(_numbers))
        for job in _listed():
            if job.failure is failure:
                job._retire()


def _interrupt(thread: int) -> None:
    for interrupter in interrupters:
        interrupter(thread)


def _listed() -> list[Job]:
    with forking.SHORT:
        return list(jobs)


def settle(touches: Touches) -> None:
    """Wait until this thread may use the arrays."""
    for job in _listed() if jobs else ():
        if job.conflicts(touches):
            job.wait()


def _finish() -> None:
    for job in _listed():
        job.ended.wait()


@atexit.register
def _show_failures() -> None:
    errors = {id(job.failure.error): job.failure.error for job in _listed() if job.failure}
    for error in errors.values():
        notes = "\n".join(getattr(error, "__notes__", ()))
        print(
            f"surak: a stream failed, and nothing waited for it: {error}\n{notes}", file=sys.stderr
        )


if hasattr(os, "register_at_fork"):  # a child has none of the streams' threads
    os.register_at_fork(before=_finish)
