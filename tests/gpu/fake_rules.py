"""What the fake drivers share: how a call fails, and how a misuse is told from bad luck."""

import collections
import itertools
import os
import threading


class Failure(Exception):
    """A call's error, by its vendor's name for it."""


class Fake:
    """Its calls are methods. A test injects an error with `fail`, and ends with `leftovers`."""

    def __init__(self):
        self.calls = collections.Counter()
        self.complaints = []
        self.handles = itertools.count(0x1000, 0x10)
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

    def require(self, holds, error, rule):
        """A rule that the caller could have kept."""
        if not holds:
            self.complaints.append(f"{self._call}: {rule}")
            raise Failure(error)
