"""Streams and events. A gate in a test's own device holds a launch back, so nothing is timed."""

import pickle
import subprocess
import sys
import threading
import time
from dataclasses import dataclass

import numpy as np
import pytest

import surak as sk
from devices import everywhere
from surak import Array, i32
from surak.drivers import interp, registry
from surak.runtime import pending


@sk.kernel
def append(digits: Array[i32], digit: i32):
    digits[0] = digits[0] * 10 + digit


@sk.kernel
def copy(source: Array[i32], target: Array[i32]):
    target[0] = source[0]


@sk.kernel(verify="off")
def poke(a: Array[i32], at: i32):
    a[at] = 7


@dataclass(frozen=True)
class Gated(interp.Interpreter):
    gate: threading.Event

    def load(self, kernel, variant, cached):
        inner, gate = super().load(kernel, variant, cached), self.gate

        class Program:
            shortcut = None

            def run(self, geometry, args):
                assert gate.wait(30)
                inner.run(geometry, args)

        return Program()


@pytest.fixture
def held(request):
    """A stream whose launches wait until its gate is set."""
    registry.provide(name := f"gated-{request.node.name}", Gated(32, gate := threading.Event()))
    yield sk.stream(name), gate
    gate.set()
    pending._finish()
    assert not pending.jobs


def soon(gate):
    threading.Timer(0.05, gate.set).start()


@everywhere
def test_launches_keep_their_order(device):
    s, v, a = sk.stream(), sk.zeros(1, i32), np.zeros(1, np.int32)
    for digit in range(1, 8):
        append.over(1)(v, digit, stream=s)
        append.over(1)(a, digit, stream=s)
    s.wait()
    assert (s.device, s.done, v[0], a[0]) == (device, True, 1234567, 1234567)


@everywhere
def test_a_fault_is_raised_at_the_next_wait_and_skips_what_followed(device):
    s, a, later = sk.stream(), sk.zeros(2, i32), sk.zeros(1, i32)
    poke.over(1)(a, 2, stream=s)
    append.over(1)(later, 1, stream=s)
    with pytest.raises(sk.KernelFault, match="out of bounds") as caught:
        s.wait()
    assert "poke.over(1)(a, 2, stream=s)" in caught.value.__notes__[0]
    append.over(1)(later, 2, stream=s)
    s.wait()
    assert later[0] == 2


def test_a_launch_returns_before_it_has_run(held):
    s, gate = held
    a = np.zeros(1, np.int32)
    append.over(1)(a, 5, stream=s)
    event = s.record()
    assert (a[0], s.done, event.done) == (0, False, False)
    gate.set()
    event.wait()
    assert (a[0], s.done, event.done) == (5, True, True)


@pytest.mark.parametrize("read", [lambda v: v[0], lambda v: v.numpy()[0], lambda v: np.array(v)[0]])
def test_reading_a_vector_waits_for_its_writers(held, read):
    s, gate = held
    append.over(1)(v := sk.zeros(1, i32), 5, stream=s)
    soon(gate)
    assert read(v) == 5


def test_writing_a_vector_waits_for_its_readers(held):
    s, gate = held
    copy.over(1)(source := sk.vector([1]), target := sk.zeros(1, i32), stream=s)
    assert source[0] == 1 and not s.done
    soon(gate)
    source[0] = 2
    assert target[0] == 1


@pytest.mark.parametrize("make", [sk.vector, np.array], ids=["vector", "array"])
@pytest.mark.parametrize("is_queued", [True, False])
def test_other_launches_wait_for_what_they_conflict_with_and_no_more(held, make, is_queued):
    s, gate = held
    digits, apart = (make(np.zeros(1, np.int32)) for _ in range(2))
    append.over(1)(digits, 0)  # so that there is a shortcut to take
    other = sk.stream("cpu") if is_queued else None
    append.over(1)(digits, 1, stream=s)
    append.over(1)(apart, 9, stream=other)
    if other:
        other.wait()
    assert apart[0] == 9 and not s.done
    soon(gate)
    append.over(1)(digits, 2, stream=other)
    if other:
        other.wait()
    assert digits[0] == 12


def test_a_stream_can_be_held_until_an_event_of_another(held):
    s, gate = held
    other, a = sk.stream("cpu"), np.zeros(1, np.int32)
    append.over(1)(np.zeros(1, np.int32), 1, stream=s)
    other.after(s.record())
    append.over(1)(a, 3, stream=other)
    time.sleep(0.05)
    assert a[0] == 0
    gate.set()
    other.wait()
    assert a[0] == 3


def test_events_measure_the_time_between_them(held):
    s, gate = held
    outer = time.perf_counter()
    (start := s.record()).wait()
    append.over(1)(sk.zeros(1, i32), 1, stream=s)
    end, inner = s.record(), time.perf_counter()
    time.sleep(0.01)
    inner = time.perf_counter() - inner
    gate.set()
    assert inner <= end.since(start) <= time.perf_counter() - outer


def test_each_stream_that_a_fault_reaches_raises_it(held):
    s, gate = held
    other, a, out = sk.stream("cpu"), sk.zeros(1, i32), sk.vector([4])
    poke.over(1)(a, 1, stream=s)
    copy.over(1)(a, out, stream=other)
    event = s.record()
    gate.set()
    for wait in (s.wait, event.wait, lambda: out[0]):
        with pytest.raises(sk.KernelFault):
            wait()
    other.wait()
    assert out[0] == 4


def test_a_proof_is_replayed_on_what_queued_launches_leave(held):
    @sk.kernel
    def gather(index: Array[i32], out: Array[i32]):
        out[index[0]] = 1

    s, gate = held
    index, out = np.array([99], np.int32), np.zeros(8, np.int32)
    poke.over(1)(index, 0, stream=s)
    soon(gate)
    gather.over(1)(index, out, stream=s)
    s.wait()
    assert out[7] == 1


def test_inside_with_a_launch_waits_only_if_numpy_could_see_it(held):
    s, gate = held
    v, a = sk.zeros(1, i32), np.zeros(1, np.int32)
    with s:
        append.over(1)(v, 6)
        append.over(1)(a, 1, device="cpu")
        assert not s.done and a[0] == 1
        soon(gate)
        copy.over(1)(v, a)
        assert a[0] == 6


def test_a_long_queue_holds_the_host_back_and_keeps_nothing():
    s, v = sk.stream("cpu"), sk.zeros(1, i32)
    for _ in range(500):
        append.over(1)(v, 0, stream=s)
        assert len(pending.jobs) <= 65
    s.wait()
    assert not pending.jobs


def test_what_is_wrong_with_a_launch_is_raised_by_the_launch():
    s, a = sk.stream("cpu"), np.zeros(1, np.int32)
    for bad in (
        lambda: append.over(1)(a, 1.5, stream=s),
        lambda: append.over(1)(a, 1, stream=s, device="interp"),
        lambda: append.over(1)(a, 1, stream=0),
        lambda: s.after(s),
        lambda: s.record().since(None),
        lambda: sk.stream("abacus"),
    ):
        with pytest.raises(sk.LaunchError) as caught:
            bad()
        assert caught.value.file == __file__
    with pytest.raises(sk.VerificationError):
        append.over(2)(a, 1, stream=s)


PROGRAM = """
import os
import surak as sk

@sk.kernel(verify="off")
def poke(a: sk.Array[sk.i32], at: sk.i32):
    a[at] += 1

s, v = sk.stream("interp"), sk.zeros(1, sk.i32)
poke.over(1)(v, 0, stream=s)
if not os.fork():
    poke.over(1)(v, 0, stream=s)
    os._exit(v[0])
print(os.waitstatus_to_exitcode(os.wait()[1]))
poke.over(1)(v, 5, stream=s)
"""


def test_a_child_may_go_on_and_a_fault_that_nothing_waits_for_is_shown(tmp_path):
    (path := tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, path], capture_output=True, text=True, timeout=60)
    assert done.stdout == "2\n"
    assert "nothing waited" in done.stderr and "poke.over(1)(v, 5, stream=s)" in done.stderr


def test_streams_and_events_say_why_they_do_not_pickle():
    s = sk.stream("cpu")
    for thing in (s, s.record()):
        with pytest.raises(TypeError, match="wait for it here"):
            pickle.dumps(thing)


@pytest.mark.parametrize("use", [lambda v: v.numpy().fill(2), lambda v: v.to("cpu")])
def test_lending_or_moving_a_vector_waits_for_its_readers(held, use):
    s, gate = held
    copy.over(1)(source := sk.vector([1]), target := sk.zeros(1, i32), stream=s)
    soon(gate)
    use(source)
    assert s.done and target[0] == 1


def test_a_vector_is_made_of_what_queued_launches_leave(held):
    s, gate = held
    append.over(1)(a := np.zeros(1, np.int32), 5, stream=s)
    soon(gate)
    assert sk.vector(a)[0] == 5


def test_inside_with_a_launch_on_a_vector_that_has_a_view_is_waited_for(held):
    s, gate = held
    view = (v := sk.zeros(1, i32)).numpy()
    with s:
        soon(gate)
        append.over(1)(v, 6)
        assert view[0] == 6
