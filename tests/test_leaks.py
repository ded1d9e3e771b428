"""Launches and allocations leave memory flat. These devices all take theirs from the process."""

import ctypes
import gc
import itertools
import sys
from typing import NamedTuple

import numpy as np
import pytest

import breadth
import surak as sk
from devices import EXECUTABLE, everywhere, on
from surak import Array, i32
from surak.drivers import registry
from surak.runtime.kernel import Launch

LAUNCHES, ALLOCATIONS = 100_000, 10_000
_LIBC = ctypes.CDLL(None)
_clear_caches = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache

pytestmark = pytest.mark.skipif(not hasattr(_LIBC, "mallinfo2"), reason="needs glibc's mallinfo2")


class MallocInfo(ctypes.Structure):
    _NAMES = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = tuple((name, ctypes.c_size_t) for name in _NAMES.split())


class Use(NamedTuple):
    """Unlike the resident size, these show a leak that fits in memory freed by earlier tests."""

    objects: int
    bytes: int


def in_use():
    gc.collect()
    _clear_caches()  # Python's own keeps up to 4,096 names that were looked up
    _LIBC.mallinfo2.restype = MallocInfo
    info = _LIBC.mallinfo2()
    return Use(sys.getallocatedblocks(), info.uordblks + info.hblkhd)


def assert_flat(step, count):
    """A leak grows in every part of the run, and a cache or a pool that fills does not."""
    step()
    each, levels = count // 4, [in_use()]
    for _ in range(4):
        for _ in range(each):
            step()
        levels.append(in_use())
    objects, bytes_ = np.diff(levels, axis=0).min(axis=0) / each
    assert objects < 0.5 and bytes_ < 16, f"a step leaks {objects} objects and {bytes_} bytes"


@sk.kernel
def bump(a: Array[i32]):
    a[0] += 1


def scaled(count, device):
    return count if device == "cpu" else breadth.count(100, campaign=count)


@on(*EXECUTABLE, by_default=["interp", "cpu", "opencl"])
def test_launches(device):
    v, count = sk.zeros(1, i32), scaled(LAUNCHES, device)
    assert_flat(lambda: bump.over(1)(v), count)
    assert v[0] == count + 1


@on("cpu", "opencl", by_default=["cpu"])
def test_launches_on_a_stream(device):
    v, stream, count = sk.zeros(1, i32), sk.stream(), breadth.count(1000, campaign=LAUNCHES)

    def step():
        bump.over(1)(v, stream=stream)
        stream.record().wait()

    assert_flat(step, count)
    assert v[0] == count + 1


@everywhere
def test_allocations(device):
    lengths = itertools.cycle([100, 2000])  # one that a device copies, and one that it may share

    def allocate():
        bump.over(1)(v := sk.zeros(next(lengths), i32))
        assert v[0] == 1

    assert_flat(allocate, scaled(ALLOCATIONS, device))


def test_an_object_kept_by_each_launch_is_seen(monkeypatch):
    v, kept, call = sk.zeros(1, i32), [], Launch.__call__
    monkeypatch.setattr(Launch, "__call__", lambda *args: (kept.append([]), call(*args)))
    with pytest.raises(AssertionError, match="a step leaks"):
        assert_flat(lambda: bump.over(1)(v), 100)


@on("vulkan")
def test_a_buffer_that_the_driver_is_not_given_back_is_seen(device, monkeypatch):
    monkeypatch.setattr(type(registry.device(device).backend), "release", lambda *_: None)
    with pytest.raises(AssertionError, match="a step leaks"):
        assert_flat(lambda: sk.zeros(100, i32, device=device), 100)
