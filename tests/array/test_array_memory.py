"""Results stay on their device, and memory is used again but never while it is in use."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import surak as sk
import surak.array as sa
from devices import on
from surak.array import buffers

X = np.arange(1 << 16, dtype=np.float32)
driven = on("emulated-ptx", "opencl", "vulkan", "webgpu", by_default=["emulated-ptx"])


@sa.jit
def shifted(x, by):
    return x + by


def address(array):
    return np.asarray(array).__array_interface__["data"][0]


def test_a_dropped_result_gives_its_memory_to_the_next():
    first = shifted(X, 1.0)
    place, view = address(first), np.asarray(first)[5:]
    del first
    second = shifted(X, 2.0)
    assert address(second) != place
    assert_array_equal(view, X[5:] + 1)
    del view
    assert address(shifted(X, 3.0)) == place
    assert_array_equal(second, X + 2)


def test_idle_memory_is_capped(monkeypatch):
    monkeypatch.setattr(buffers, "MOST_IDLE_BYTES", 3 * X.nbytes)
    results = [shifted(X, 1.0) for _ in range(6)]
    results.clear()
    assert sum(memory.nbytes for memory in buffers._idle.values()) == 3 * X.nbytes


@driven
def test_a_chain_of_calls_makes_one_upload_and_one_download(device, monkeypatch):
    monkeypatch.delenv("SURAK_DEVICE")
    start = sk.vector(X[:40].reshape(5, 8), device=device)
    results = [start]
    for _ in range(3):
        results.append(shifted(results[-1], 1.0))
    assert [result.device for result in results] == [device] * 4
    assert_array_equal(results[-1], X[:40].reshape(5, 8) + 3)
    moves = [start.transfers, *(result._value.transfers for result in results[1:])]
    assert sum(up for up, _ in moves) <= 1 and sum(down for _, down in moves) <= 1
    back = results[1].to_device("cpu")
    assert back.device == "cpu" and back.to_device(device).device == device
    assert_array_equal(back, X[:40].reshape(5, 8) + 1)


@driven
def test_a_device_reuses_buffers_within_a_run(device, monkeypatch):
    made = []
    blank = buffers.vectors.blank
    monkeypatch.setattr(buffers.vectors, "blank", lambda *a: made.append(a) or blank(*a))

    def f(x, xp):
        for _ in range(6):
            x = xp.cumulative_sum(x)[::-1] % 7
        return x

    x = np.arange(8, dtype=np.int32)
    result = sa.jit(lambda x: sa.fori_loop(0, 5, lambda i, s: f(s, sa), x))(x)
    assert len(made) <= 4
    for _ in range(5):
        x = f(x, np)
    assert_array_equal(result, x)


@pytest.mark.parametrize("device", ["cpu", "emulated-ptx"], indirect=True)
def test_programs_inside_a_stream_keep_their_order(device):
    x = X[:64]
    with sk.stream(device):
        results = [shifted(shifted(x, float(k)), 1.0) for k in range(3)]
    assert_array_equal(results, x + np.arange(1, 4)[:, None])


def test_other_libraries_read_a_result_through_dlpack():
    result = shifted(X, 1.0)
    shared = np.from_dlpack(result)
    assert address(shared) == address(result) and not shared.flags.writeable
