"""Threads, the pool, fork and exit. What could hang or crash runs in a process of its own."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import textwrap
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import breadth
import surak as sk
from surak import Array, i32

LARGE = 2_000_003

PRELUDE = """\
import os, signal, sys, threading
import numpy as np
import surak as sk
from surak import Array, i32

def make(step):
    @sk.kernel
    def fill(out: Array[i32]):
        assert len(out) == sk.global_dim.x
        out[sk.global_idx.x] = sk.global_idx.x * step
    return fill

fill = make(1)

def works(kernel=fill, step=1, n=1_000_003, device="cpu"):
    kernel.over(n)(out := np.zeros(n, np.int32), device=device)
    assert np.array_equal(out, np.arange(n, dtype=np.int32) * step)
    return True

@sk.kernel
def wait(flags: Array[i32]):
    sk.atomic_exch(flags, 0, 1)
    while sk.atomic_add(flags, 1, 0) == 0:
        pass

def start_waiting(threads):
    flags = np.zeros(2, np.int32)
    thread = threading.Thread(target=wait.over(threads), args=[flags], daemon=True)
    thread.start()
    while not flags[0]:
        thread.join(0.001)
    return flags, thread

def forever(action):
    def repeat():
        while True:
            action()
    threading.Thread(target=repeat, daemon=True).start()

def in_child(action):
    if (child := os.fork()) == 0:
        signal.alarm(8)
        os._exit(0 if action() else 1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status == 0, "the child hung" if status == -signal.SIGALRM else status
"""
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.fixture
def run(tmp_path):
    """Runs PRELUDE and a script, which must end well and in silence."""

    def run(script, threads=3):
        (path := tmp_path / "script.py").write_text(PRELUDE + textwrap.dedent(script))
        with subprocess.Popen(
            [sys.executable, "-W", "ignore::DeprecationWarning", path],
            env=os.environ | {"SURAK_NUM_THREADS": str(threads)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                output, errors = process.communicate(timeout=60)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        assert (process.returncode, errors) == (0, ""), errors
        return output

    return run


def multiples(step, verify="default"):
    @sk.kernel(verify=verify)
    def fill(out: Array[i32]):
        out[sk.global_idx.x] = sk.global_idx.x * step

    return fill


@pytest.mark.parametrize(
    ("verify", "error"),
    breadth.rows([("off", sk.KernelFault), ("default", sk.VerificationError)], 1),
)
def test_threads_compile_and_launch_at_once(device, verify, error):
    shared, gate, depth = multiples(1, verify), threading.Barrier(8), sys.getrecursionlimit()

    def work(number):
        own = multiples(number % 3 + 2)
        gate.wait()
        for turn in range(12):
            n = 600_001 if device == "cpu" and turn % 3 == 0 else 50 + number
            for kernel, step in [(shared, 1), (own, number % 3 + 2)]:
                out = np.zeros(n, np.int32)[:: -1 if (turn + number) % 2 else 1]
                kernel.over(n)(out)
                assert np.array_equal(out, np.arange(n) * step)
            with pytest.raises(error, match=f"index {number} "):
                shared.over(number + 1)(np.zeros(number, np.int32))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert sys.getrecursionlimit() == depth


def test_atomics_hold_between_launches_in_different_threads():
    @sk.kernel
    def count(bins: Array[i32]):
        sk.atomic_add(bins, sk.global_idx.x % 3, 1)

    bins = np.zeros(3, np.int32)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count.over(300_000), [bins] * 8))
    assert bins.tolist() == [800_000] * 3


def test_python_and_other_launches_go_on_during_a_launch(run):
    run("""
        for threads in (1, 1_000_000):
            flags, thread = start_waiting(threads)
            works() and works(make(2), 2)
            flags[1] = 1
            thread.join()
    """)


@pytest.mark.parametrize("threads", breadth.part([1, 7], 7))
def test_pools_of_any_size_give_one_result_and_one_fault(run, threads):
    output = run(
        """
        @sk.kernel
        def gather(where: Array[i32], out: Array[i32]):
            tile = sk.shared(i32, 64)
            tile[sk.thread_idx.x] = where[where[sk.global_idx.x]]
            sk.barrier()
            out[sk.global_idx.x] = tile[63 - sk.thread_idx.x]

        n = 2**20
        good, out = np.arange(n, dtype=np.int32), np.zeros(n, np.int32)
        bad = good.copy()
        bad[300_001::4099] = -np.arange(1, len(bad[300_001::4099]) + 1)
        faults = set()
        for _ in range(15):
            try:
                gather[n // 64, 64](bad, out)
            except sk.KernelFault as fault:
                faults.add(str(fault))
            gather[n // 64, 64](good, out)
            assert np.array_equal(out, good.reshape(-1, 64)[:, ::-1].ravel())
        print(*faults, sk.drivers.cpu.info().description)
        """,
        threads,
    )
    assert output.count("out of bounds") == 1 and f"{threads} thread" in output
    assert "index -1 " in output and f"thread {300_001 % 64} of block {300_001 // 64}" in output


def test_a_large_launch_faults_at_its_very_end():
    kernel, out = multiples(1, "off"), np.full(LARGE + 8, -1, np.int32)
    for _ in range(3):
        with pytest.raises(sk.KernelFault, match=f"thread {LARGE}\n"):
            kernel.over(LARGE + 1)(out[:LARGE])
        kernel.over(LARGE)(out)
        assert np.array_equal(out[:LARGE], np.arange(LARGE))
        assert (out[LARGE:] == -1).all()


@needs_fork
def test_fork_before_and_after_the_pool_has_started(run):
    run("""
        in_child(works)
        works()
        in_child(lambda: works() and works(make(2), 2) and not in_child(works))
        flags, thread = start_waiting(1_000_000)
        in_child(works)
        flags[1] = 1
        thread.join()
        works()
    """)


@needs_fork
def test_fork_while_other_threads_compile_and_launch(run):
    run(f"""
        forever(works)
        forever(lambda: works(make(3), 3, 100))
        for _ in range({breadth.count(3, campaign=6)}):
            in_child(lambda: works() and works(make(2), 2, 100))
    """)


@needs_fork
def test_fork_while_other_threads_interpret(run):
    run(f"""
        sys.setswitchinterval(1e-6)
        small = lambda: works(n=1, device="interp")
        small()
        for _ in range(3):
            forever(small)
        for _ in range({breadth.count(25, campaign=150)}):
            in_child(small)
    """)


@needs_fork
def test_fork_while_another_thread_lists_the_devices(run):
    run("""
        from surak.drivers import families

        families.MODULES.clear()  # probing them takes seconds, and comes before LLVM is started
        threading.Thread(target=sk.devices).start()
        while "llvmlite" not in sys.modules:
            pass
        in_child(works)
    """)


@pytest.mark.parametrize(
    "method", [pytest.param("fork", marks=[needs_fork, pytest.mark.campaign]), "spawn"]
)
def test_multiprocessing(run, method):
    run(f"""
        import multiprocessing

        def fault():
            make(1).over(3)(np.zeros(2, np.int32))

        if __name__ == "__main__":
            works()
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                assert pool.apply(works)
                try:
                    pool.apply(fault)
                except sk.LaunchError as error:
                    assert "assert len(out)" in str(error)
                else:
                    raise AssertionError
    """)


EXITS = {
    "one long launch": "start_waiting(1_000_000)",
    "many launches": "works(); forever(works); forever(works); works()",
    "compiling": """
        os.environ["SURAK_CACHE_MB"] = "0"
        forever(lambda: works(make(2), 2, 10))
        works(make(3), 3, 10)
    """,
    "launch at exit": """
        import atexit
        atexit.register(lambda: works() and works(make(2), 2) and works())
        works()
    """,
}


@pytest.mark.parametrize("kind", breadth.part(EXITS, "one long launch", "launch at exit"))
def test_a_clean_exit(run, kind):
    run(EXITS[kind])


def test_a_thread_with_a_small_stack_runs_large_local_arrays(run):
    run("""
        @sk.kernel
        def roomy(out: Array[i32]):
            own, tile = sk.local(i32, 4096), sk.shared(i32, 16384)
            t = sk.thread_idx.x
            own[out[t] + t] = tile[t * 16] = t
            sk.barrier()
            out[t] = own[t] + tile[(1023 - t) * 16]

        out = np.zeros(1024, np.int32)
        threading.stack_size(512 * 1024)
        thread = threading.Thread(target=roomy[1, 1024], args=[out])
        thread.start()
        thread.join()
        assert (out == 1023).all()
    """)


def test_kernels_are_collected_and_the_rest_still_run(device):
    out, kept, dropped = np.zeros(9, np.int32), multiples(7).over(9), []
    kept(out)
    for step in (1, 2, 3):
        kernel = multiples(step)
        kernel.over(9)(out)
        dropped.append(weakref.ref(kernel))
        del kernel
        gc.collect()
        kept(out)
        assert out[8] == 56
    assert not any(reference() for reference in dropped)


@needs_fork
def test_fork_while_a_compilation_is_about_to_log():
    script = """
        import os, threading, time
        from surak import forking
        import logging

        def compile_and_log():
            with forking.COMPILING:
                inside.set()
                time.sleep(0.3)  # for the fork to start waiting
                logging.getLogger("surak.late")

        inside = threading.Event()
        threading.Thread(target=compile_and_log).start()
        inside.wait()
        if os.fork() == 0:
            os._exit(0)
        os.wait()
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True, timeout=60)
