"""Locks that a forked child never inherits in a held state."""

# A fork takes logging's lock too. Loading it first has the fork take it last, so that a thread
# which logs while it holds one of these can still finish.
import logging  # noqa: F401
import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def lock() -> "threading.RLock":
    """A lock that `fork` waits for. Locks are taken for a fork in the reverse of their making."""
    made = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=made.acquire,
            after_in_parent=made.release,
            after_in_child=made._at_fork_reinit,  # type: ignore[attr-defined]
        )
    return made


class lazy(Generic[T]):
    """`functools.cached_property`, without the lock that it has in Python 3.11."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, owner: object, _: object = None) -> T:
        if owner is None:
            return self  # type: ignore[return-value]
        value: T = vars(owner).setdefault(self._compute.__name__, self._compute(owner))
        return value


SHORT = lock()
"""For a few statements that take no other lock."""

COMPILING = lock()
"""One compilation at a time, and none across a fork, whose child would inherit LLVM in mid-step."""
