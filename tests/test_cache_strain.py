"""One cache under many writers, a death and a full disk: right results, no hang and no litter."""

import contextlib
import errno
import io
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import breadth
from surak.runtime import cache

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and resource limits")

CROWD = """\
import os, random, resource, signal, sys, threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np
import surak as sk
import surak.drivers.cpu.program, surak.prover.attempt  # once, and not in each child

KERNELS, FOLDER = int(sys.argv[1]), Path(os.environ["SURAK_CACHE_DIR"])

def launch(step):
    @sk.kernel
    def fill(out: sk.Array[sk.i32]):
        assert len(out) == sk.global_dim.x
        out[sk.global_idx.x] = sk.global_idx.x * step

    fill.over(1000)(out := np.zeros(1000, np.int32), device="cpu")
    assert (out == np.arange(1000) * step).all()

def work():
    gate = threading.Barrier(8)

    def thread(number):
        gate.wait()
        for step in range(KERNELS):
            launch(2 + (number + step) % KERNELS)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(thread, range(8)))

def with_a_full_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    work()

def killed_while_writing():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # the system kills it at its 51st byte
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))
    launch(-1)

def with_entries_damaged():
    launch(2)
    rng = random.Random(0)
    for path in sorted(FOLDER.glob("*.code")):
        with path.open("r+b") as entry:
            entry.seek(rng.randrange(path.stat().st_size))
            entry.truncate() if rng.randrange(2) else entry.write(b"damage")
    work()

def start(job):
    if (child := os.fork()) == 0:
        signal.alarm(200)
        job()
        os._exit(0)
    return child

children = map(start, [work, with_entries_damaged, with_a_full_disk, killed_while_writing])
print(*[os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in list(children)])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SURAK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_since_listing", {})
    return tmp_path / "cache"


def litter(folder):
    return [path for path in folder.iterdir() if path.suffix != ".code"]


@pytest.mark.campaign
def test_four_processes_of_eight_threads_with_a_death_a_full_disk_and_damage(tmp_path, folder):
    (script := tmp_path / "crowd.py").write_text(CROWD)
    command = [sys.executable, "-B", "-W", "ignore::DeprecationWarning", script]
    kernels = str(breadth.count(2, campaign=16))
    done = subprocess.run([*command, kernels], capture_output=True, text=True, timeout=240)
    assert (done.stdout, done.stderr) == (f"0 0 0 {-signal.SIGXFSZ}\n", "")
    (partial,) = litter(folder)
    assert partial.stat().st_size == 50
    cache.cached("one", lambda: b"code")
    assert litter(folder) == [partial], "its writer might be alive"
    os.utime(partial, (1e9, 1e9))
    cache._since_listing.clear()  # as in a new process
    cache.cached("another", lambda: b"code")
    assert not litter(folder)


def failing_at(step, error, monkeypatch):
    def fail(*args, **keywords):
        raise error

    class File(io.FileIO):
        def write(self, data):
            super().write(data[:20] if step == "write" else data)
            if step == "write":
                fail()

        def close(self):
            was_open = not self.closed
            super().close()
            if step == "close" and was_open:
                fail()

    owners = {"mkdir": Path, "mkstemp": tempfile, "replace": os}
    monkeypatch.setattr(os, "fdopen", File)
    if step in owners:
        monkeypatch.setattr(owners[step], step, fail)


STEPS = ["mkdir", "mkstemp", "write", "close", "replace"]


@pytest.mark.parametrize("step", STEPS)
def test_a_full_disk_at_each_step_of_a_write(folder, monkeypatch, step):
    folder.mkdir()
    (abandoned := folder / "surak-old.partial").write_bytes(b"half")
    os.utime(abandoned, (1e9, 1e9))
    with monkeypatch.context() as patch:
        failing_at(step, OSError(errno.ENOSPC, "No space left on device"), patch)
        assert cache.cached("k", lambda: b"first") == b"first"
    assert not list(folder.iterdir())
    assert [cache.cached("k", lambda c=code: c) for code in (b"next", b"last")] == [b"next"] * 2


@pytest.mark.parametrize("step", STEPS)
def test_an_interrupt_at_each_step_of_a_write(folder, monkeypatch, step):
    folder.mkdir()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        failing_at(step, KeyboardInterrupt(), patch)
        cache.cached("k", lambda: b"first")
    assert not list(folder.iterdir())


@contextlib.contextmanager
def bound_by_permissions():
    is_root = os.geteuid() == 0
    os.seteuid(65534 if is_root else os.geteuid())
    try:
        yield
    finally:
        os.seteuid(0 if is_root else os.geteuid())


def test_a_read_only_folder_is_still_read(monkeypatch):
    with tempfile.TemporaryDirectory() as name:  # pytest's own are closed to other users
        monkeypatch.setenv("SURAK_CACHE_DIR", name)
        cache.cached("old", lambda: b"stored")
        (entry,) = Path(name).iterdir()
        entry.chmod(0o444)
        entry.parent.chmod(0o555)
        with bound_by_permissions():
            found = [cache.cached(key, lambda: b"built") for key in ("old", "new")]
        assert found == [b"stored", b"built"] and list(Path(name).iterdir()) == [entry]
        entry.parent.chmod(0o700)
