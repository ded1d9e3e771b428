"""Ctrl-C, sent to a child that is in the middle of a kernel or a proof."""

import os
import queue
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import breadth
import surak as sk
from surak import Array, i32, i64

INTERRUPT = "KeyboardInterrupt()"
sends_signals = pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")


class Child:
    def __init__(self):
        self.process = subprocess.Popen(
            [sys.executable, "-Wignore", Path(__file__).with_name("interrupted.py")],
            env=os.environ | {"SURAK_NUM_THREADS": "2"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._lines = queue.Queue()
        self._reader = threading.Thread(target=lambda: [*map(self._lines.put, self.process.stdout)])
        self._reader.start()

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)

    def hear(self):
        try:
            return self._lines.get(timeout=40).strip()
        except queue.Empty:
            self.end()
            pytest.fail("the child hung")

    def ask(self, line):
        self.tell(line)
        return self.hear()

    def signal_during(self, line):
        assert self.ask(line) == "running"
        self.process.send_signal(signal.SIGINT)

    def interrupt(self, line):
        self.signal_during(line)
        return self.hear()

    def end(self):
        self.process.kill()
        self._reader.join()
        self.process.__exit__(None, None, None)


@pytest.fixture(scope="module")
def children():
    started = []
    yield started
    for child in started:
        child.end()


@pytest.fixture
def child(children):
    """One serves every test, which shows too that it stays usable."""
    if not children or children[-1].process.poll() is not None:
        children.append(Child())
    yield children[-1]
    assert children[-1].ask("works()") == "True"


LAUNCHES = [
    "launch(many_threads.over(2**60))",
    "launch(endless.over(1))",
    "launch(barriers[64, 64])",
    "launch(spin.over(1 << 20), 700_000)",
    "launch(huge_range.over(1), 2**62)",
    "launch(nested.over(1000), 300)",
    "launch(wrapping.over(1))",
    "launch(prints.over(1))",
    "held_by_a_worker()",
    "launch(endless.over(1), device='interp')",
    "on_a_stream()",
]
MORE_LAUNCHES = [
    "launch(many_threads.over((2**20, 2**20, 2**20)))",
    "launch(many_threads[2**40, 1024])",
    "launch(endless.over(1 << 20))",
    "launch(barriers[1, 1024])",
    "launch(huge_range.over(2**50), 1000)",
    "launch(barriers[2, 8], device='interp')",
    "launch(many_threads.over(2**32), device='interp')",
]


@sends_signals
@pytest.mark.parametrize("line", breadth.part(LAUNCHES + MORE_LAUNCHES, *LAUNCHES))
def test_ctrl_c_ends_a_launch(child, line):
    assert child.interrupt(line) == INTERRUPT


@sends_signals
def test_a_vector_keeps_what_an_interrupted_launch_wrote(child):
    child.ask("(v := sk.zeros(3, i32)) is None")
    assert child.interrupt("launch(spin.over(1), 0, v)") == INTERRUPT
    assert child.ask("spin.over(5)(v, -1) or np.asarray(v).tolist()") == "[1, 0, 5]"


@sends_signals
def test_a_handler_that_returns_lets_the_launch_finish(child):
    assert child.interrupt("handled(returns, spin.over(1 << 20), 0)") == str(1 << 20)


@sends_signals
def test_a_handler_raises_what_it_likes(child):
    assert child.interrupt("handled(exits, endless.over(1), 0)") == "SystemExit('mine')"


@sends_signals
def test_the_child_of_a_handler_is_not_told_that_the_launch_finished(child):
    assert "forked while it ran spin" in child.interrupt("forked_in_a_handler()")
    assert child.hear() == str(1 << 20)


@sends_signals
def test_an_ignored_signal_is_ignored(child):
    child.signal_during("ignoring()")
    time.sleep(0.3)
    assert child.ask("release it") == "100"


@sends_signals
def test_the_launch_of_another_thread_goes_on(child):
    assert child.interrupt("in_a_thread()") == "100"


@sends_signals
def test_ctrl_c_ends_a_proof_and_nothing_is_kept_of_it(child):
    entries = child.ask("works() and cached()")
    assert child.interrupt("long_proof()") == INTERRUPT
    assert child.ask("cached(), solvers()") == f"({entries}, 0)"
    assert "proved" in child.ask("str(sk.verify(fill, block=32)).split()")


def test_a_launch_that_takes_the_watchful_code_gives_the_same_result():
    @sk.kernel
    def total(out: Array[i64], n: i32):
        sum_ = i64(sk.global_idx.x)
        for k in range(n):
            sum_ += k ^ 1
        out[sk.global_idx.x] = sum_

    for n, stream in [(20, None), (20_000_000, sk.stream("cpu")), (-5, None), (20_000_002, None)]:
        total.over(3)(out := np.zeros(3, np.int64), n, device="cpu", stream=stream)
        if stream:
            stream.wait()
        assert out.tolist() == [max(n, 0) * (n - 1) // 2 + i for i in range(3)]


POLLS = {
    "for k in range(100): x = x * x": False,
    "for k in range(len(a) - 1, 0, -1): x += a[k]": False,
    "for j in range(n):\n  for k in range(n + 1): x = x * x": False,
    "k = n\nwhile k > 0:\n  sk.barrier()\n  k //= 2": False,
    "k = 1\nwhile k <= 256:\n  x = x * x\n  k *= 2": False,
    "k = 0\nwhile k < 256 and x < 4.0:\n  x = x * x\n  k += 1": False,
    "for k in range(2_000_000_000): x = x * x": True,
    "for k in range(i32(x)): x = x * x": True,
    "k = 0\nwhile k <= n:\n  x = x * x\n  k += 1": True,
    "k = 0\nwhile k < 256:\n  x = x * x\n  k *= 2": True,
    "k = n\nwhile k >= 0:\n  x = x * x\n  k //= 2": True,
    "k = 0\nwhile k < 8:\n  if x > 1.0: k += 1": True,
    "k = 0\nwhile k < 8:\n  k -= i32(x)\n  k += 1": True,
    "k, m = 0, 8\nwhile k < m:\n  m += 1\n  k += 1": True,
}


@pytest.mark.parametrize("loop", POLLS)
def test_only_a_loop_whose_length_the_launch_does_not_fix_holds_a_poll(load, loop):
    body = f"x = a[0]\n{loop}\na[0] = x".replace("\n", "\n    ")
    k = load(f"@sk.kernel(verify='off')\ndef k(a: Array[f32], n: i32):\n    {body}\n").k
    work = k.emit("llvm").partition("define internal i1 @surak.work")[2]
    assert ("call i1 @surak.poll" in work) == POLLS[loop]
