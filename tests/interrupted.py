"""The child of test_interrupts: it evaluates each line that it reads, and prints the outcome."""

import os
import signal
import sys
import threading

import numpy as np

import surak as sk
from surak import Array, f32, i32, i64

RUNNING, RELEASED = 0, 1  # in a kernel's flags
unproved = sk.kernel(verify="off", index=i64)


@unproved
def many_threads(flags: Array[i32], n: i64):
    if sk.global_idx.x == 0:
        flags[RUNNING] = 1
    if sk.global_idx.x % 4096 == 1:
        sk.atomic_add(flags, 2, 1)


@unproved
def endless(flags: Array[i32], n: i64):
    sk.atomic_exch(flags, RUNNING, 1)
    while True:
        pass


@unproved
def barriers(flags: Array[i32], n: i64):
    sk.atomic_exch(flags, RUNNING, 1)
    while True:
        sk.barrier()


@unproved
def spin(flags: Array[i32], n: i64):
    """Thread `n` waits to be released, and every thread then counts itself."""
    if sk.global_idx.x == n:
        sk.atomic_exch(flags, RUNNING, 1)
        while sk.atomic_add(flags, RELEASED, 0) == 0:
            pass
    sk.atomic_add(flags, 2, 1)


@unproved
def huge_range(flags: Array[i32], n: i64):
    sk.atomic_exch(flags, RUNNING, 1)
    x = 0.5
    for _ in range(n):
        x = 3.9 * x * (1.0 - x)
    flags[2] = i32(x * 1e6)


@unproved
def nested(flags: Array[i32], n: i64):
    """Each of these loops is short by itself."""
    sk.atomic_exch(flags, RUNNING, 1)
    x = f32(sk.global_idx.x)
    for _a in range(n):
        for _b in range(300):
            for _c in range(300):
                for _d in range(n):
                    for _e in range(300):
                        x = sk.sqrt(x + 1.0)
    flags[2] = i32(x)


@unproved
def wrapping(flags: Array[i32], n: i64):
    """The counter steps over its end."""
    sk.atomic_exch(flags, RUNNING, 1)
    k = i32(2147483600)
    while k < 2147483647:
        k += 2


@unproved
def prints(flags: Array[i32], n: i64):
    sk.atomic_exch(flags, RUNNING, 1)
    while True:
        print("", end="")


@sk.kernel
def fill(out: Array[i32]):
    assert len(out) == sk.global_dim.x
    out[sk.global_idx.x] = sk.global_idx.x


@sk.kernel
def scrambled(out: Array[i32]):
    """Z3 takes seconds over whether two threads meet."""
    h = sk.u32(sk.global_idx.x)
    h = (h ^ (h >> 16)) * 0x45D9F3B
    h = (h ^ (h >> 13)) * 0x45D9F3B
    out[i32(h ^ (h >> 16))] = 1


flags = np.zeros(3, np.int32)


def say(line):
    os.write(sys.stdout.fileno(), f"{line}\n".encode())


def announce(has_started):
    def watch():
        while not has_started():
            threading.Event().wait(0.005)
        say("running")

    threading.Thread(target=watch, daemon=True).start()


def launch(sized, n=0, vector=None, **where):
    global flags
    flags = mine = np.zeros(3, np.int32) if vector is None else np.asarray(vector)
    announce(lambda: mine[RUNNING])
    sized(mine if vector is None else vector, n, **where)
    return mine[2]


def release():
    flags[RELEASED] = 1


def works():
    fill.over(1_000_003)(out := np.zeros(1_000_003, np.int32))
    return np.array_equal(out, np.arange(len(out)))


def held_by_a_worker():
    """The main thread takes the first piece, and then has only to wait."""

    @unproved
    def last(flags: Array[i32], n: i64):
        if sk.global_idx.x == 0:
            while sk.atomic_add(flags, RUNNING, 0) == 0:
                pass
        if sk.global_idx.x == sk.global_dim.x - 1:
            sk.atomic_exch(flags, RUNNING, 1)
            while True:
                pass

    return launch(last.over(1 << 20))


def handled(handler, sized, n):
    before = signal.signal(signal.SIGINT, handler)
    try:
        return launch(sized, n)
    finally:
        signal.signal(signal.SIGINT, before)


def returns(*_):
    """It launches too, while the pool is taken."""
    if works():
        release()


def exits(*_):
    sys.exit("mine")


def forks(*_):
    if (child := os.fork()) != 0:
        os.waitpid(child, 0)
    release()


def forked_in_a_handler():
    parent = os.getpid()
    try:
        outcome = handled(forks, spin.over(1 << 20), 0)
    except sk.LaunchError as error:
        outcome = error.cause
    if os.getpid() != parent:
        say(outcome)
        os._exit(0)
    return outcome


def ignoring():
    threading.Thread(target=lambda: sys.stdin.readline() and release()).start()
    return handled(signal.SIG_IGN, spin.over(100), 7)


def in_a_thread():
    """Gives the count once the main thread has been interrupted, and the other released."""
    done = threading.Event()
    try:
        threading.Thread(target=lambda: launch(spin.over(100), 7) and done.set()).start()
        done.wait()
    except KeyboardInterrupt:
        release()
        done.wait()
        return flags[2]


def on_a_stream():
    stream = sk.stream("cpu")
    try:
        launch(endless.over(1), stream=stream)
        spin.over(1)(flags, -1, stream=stream)
        stream.wait()
    finally:
        assert stream.done and flags[2] == 0
        with stream:
            assert works()


def long_proof():
    """With no limit on its steps, the query would outlast the test."""
    import z3

    check, inside = z3.Solver.check, threading.Event()

    def unlimited(solver):
        p, q = z3.BitVecs("p q", 128, solver.ctx)
        solver.reset()
        solver.set("rlimit", 0)
        solver.add(p * q == 2**107 - 1, *(z3.ULT(n, 2**64) for n in (p, q)))
        inside.set()
        return check(solver)

    z3.Solver.check = unlimited
    announce(inside.is_set)
    try:
        return sk.verify(scrambled, block=64)
    finally:
        z3.Solver.check = check


def cached():
    return len(os.listdir(os.environ["SURAK_CACHE_DIR"]))


def solvers():
    for thread in threading.enumerate():
        if thread.name == "surak-solver":
            thread.join(5)
    return sum(thread.name == "surak-solver" for thread in threading.enumerate())


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    while line := sys.stdin.readline():
        try:
            say(eval(line))
        except BaseException as error:
            say(repr(error))
