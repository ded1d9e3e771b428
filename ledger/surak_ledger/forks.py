"""Running jobs in forked processes, each with its own folder, compile cache and time limit."""

import os
import pickle
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NoReturn, TypeVar

K = TypeVar("K")
T = TypeVar("T")

_POLL_SECONDS = 0.004
_CRASHES = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP")


@dataclass(frozen=True)
class Ended(Generic[T]):
    """`value` is the last that the job gave, or None."""

    value: T | None
    seconds: float
    problem: str = ""  # empty if the job returned
    crashed: bool = False
    timed_out: bool = False


@dataclass(frozen=True)
class _Child:
    folder: Path
    deadline: float


_own_folder: Path | None = None


def provisionally(value: object) -> None:
    """Within a job, give the value that stands if the job never returns."""
    assert _own_folder
    (_own_folder / "partial").write_bytes(pickle.dumps(value))
    (_own_folder / "partial").replace(_own_folder / "value")


def describe(error: BaseException) -> str:
    """An exception on one line, with where it was raised."""
    frames = traceback.extract_tb(error.__traceback__)
    where = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    words = " ".join(str(error).split()) or (frames[-1].line if frames else "") or ""
    return f"{type(error).__name__}: {words[:300]}{where}"


def run_one(job: Callable[[], T], limit: float) -> Ended[T]:
    return next(run_all([(None, job)], 1, limit))[1]


def run_all(
    jobs: Iterable[tuple[K, Callable[[], T]]], width: int, limit: float
) -> Iterator[tuple[K, Ended[T]]]:
    """Takes each job only when there is room for it, and yields each as it ends."""
    waiting, parent = iter(jobs), os.getppid()
    running: dict[int, tuple[K, _Child]] = {}
    try:
        while True:
            while len(running) < width and (job := next(waiting, None)):
                child = _Child(Path(tempfile.mkdtemp()), time.monotonic() + limit)
                running[_start(job[1], child.folder)] = job[0], child
            if not running:
                return
            time.sleep(_POLL_SECONDS)
            if os.getppid() != parent:
                raise SystemExit("the gate has gone")
            for pid, (key, child) in list(running.items()):
                ended: Ended[T] | None = _reap(pid, child, limit)
                if ended:
                    del running[pid]
                    yield key, ended
    finally:
        for pid in running:
            os.kill(pid, signal.SIGKILL)


def _start(job: Callable[[], object], folder: Path) -> int:
    with warnings.catch_warnings(action="ignore"):  # of threads that a library has started
        pid = os.fork()
    return pid or _be_child(job, folder)


def _be_child(job: Callable[[], object], folder: Path) -> NoReturn:
    global _own_folder
    status = 1
    try:
        _own_folder = folder
        tempfile.tempdir = os.environ["TMPDIR"] = str(folder)
        os.environ["SURAK_CACHE_DIR"] = str(folder / "cache")
        provisionally(job())
        (folder / "returned").touch()
        status = 0
    except BaseException as error:
        (folder / "error").write_text(describe(error), "utf-8", "backslashreplace")
        traceback.print_exc(file=sys.__stderr__)
    finally:
        os._exit(status)


def _reap(pid: int, child: _Child, limit: float) -> Ended[T] | None:
    done, status, usage = os.wait4(pid, os.WNOHANG)
    is_late = not done and time.monotonic() > child.deadline
    if is_late:
        os.kill(pid, signal.SIGKILL)
        done, status, usage = os.wait4(pid, 0)
    if not done:
        return None
    code, problem = os.waitstatus_to_exitcode(status), ""
    cause = {-each.value: each.name for each in signal.Signals}.get(code, f"status {code}")
    if is_late:
        problem = f"it ran past the time limit of {limit:g} s"
    elif (child.folder / "error").exists():
        problem = (child.folder / "error").read_text("utf-8")
    elif not (child.folder / "returned").exists():
        problem = f"its process ended with {cause}"
    file = child.folder / "value"
    value = pickle.loads(file.read_bytes()) if file.exists() else None
    shutil.rmtree(child.folder, ignore_errors=True)
    return Ended(value, usage.ru_utime + usage.ru_stime, problem, cause in _CRASHES, is_late)
