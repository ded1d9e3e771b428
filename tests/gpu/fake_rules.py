"""What the fake drivers share: how a call fails, and how a misuse is told from bad luck."""

import collections
import itertools
import os
import threading

THREADS_STREAM, PORTABLE = 2, 1


class Failure(Exception):
    """A call's error, by its vendor's name for it."""


class Fake:
    """Its calls are methods. A test injects an error with `fail`, and ends with `leftovers`."""

    def __init__(self):
        self.calls = collections.Counter()
        self.complaints = []
        self.handles = itertools.count(0x1000, 0x10)
        self.pinned = {}  # sizes, by address
        self.queued = collections.defaultdict(list)  # by thread: what runs only when it is awaited
        self._call = None
        self._injected = {}
        self._lock = threading.Lock()
        self._process = os.getpid()

    def fail(self, call, error, after=0):
        """Once, when `after` more such calls have gone by."""
        self._injected[call, self.calls[call] + after] = error

    def answer(self, call, arguments):
        """The call's error, or None."""
        if os.getpid() != self._process:
            os._exit(70)  # where a real driver might hang
        with self._lock:
            injected = self._injected.pop((call, self.calls[call]), None)
            self.calls[call] += 1
            self._call = call
            try:
                return injected or getattr(self, call)(*arguments)
            except Failure as failure:
                return failure.args[0]

    def enqueue(self, stream, error, work):
        self.require(stream == THREADS_STREAM, error, "only a thread's own stream is modelled")
        self.queued[threading.get_ident()].append(work)

    def drain(self, *threads):
        for thread in threads:
            for work in self.queued.pop(thread, ()):
                work()

    def register(self, address, size, flags, invalid, again):
        self.require(size and flags == PORTABLE, invalid, "some bytes are pinned, for every GPU")
        if any(at < address + size and address < at + n for at, n in self.pinned.items()):
            raise Failure(again)
        self.pinned[address] = size

    def unregister(self, address, error):
        if not self.pinned.pop(address, None):
            raise Failure(error)

    def require(self, holds, error, rule):
        """A rule that the caller could have kept."""
        if not holds:
            self.complaints.append(f"{self._call}: {rule}")
            raise Failure(error)
