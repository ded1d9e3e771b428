"""The stated limits. Past one of them a kernel or a launch is refused."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from surak import forking

KERNEL_OPERATIONS = 20_000  # statements and operations, with helpers inlined
NESTING = 200  # statements, expressions and helper calls inside one another
PARAMETERS = 128
RECURSION_DEPTH = 16  # unless a helper states its own
AGGREGATE_SCALARS = 1024  # in one record, variant or tuple
AGGREGATE_DEPTH = 32
BLOCK_THREADS = 1024
SHARED_BYTES = 64 * 1024  # for each block
LOCAL_BYTES = 16 * 1024  # for each thread
ARRAY_AXES = 3

_FRAMES_PER_LEVEL = 12
_users = 0
_usual_depth = 0


@contextmanager
def room_to_recurse() -> Iterator[None]:
    """Let a walk over the IR reach NESTING levels, however deep the caller's stack already is."""
    global _users, _usual_depth
    with forking.SHORT:
        if _users == 0:
            _usual_depth = sys.getrecursionlimit()
            sys.setrecursionlimit(_usual_depth + NESTING * _FRAMES_PER_LEVEL)
        _users += 1
    try:
        yield
    finally:
        with forking.SHORT:
            _users -= 1
            if _users == 0:
                sys.setrecursionlimit(_usual_depth)
