"""Another process to work in, since miscompiled code may crash or never end."""

import contextlib
import functools
import multiprocessing
import os
import signal
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar

from surak import RelaxedWarning
from surak.features import Feature
from surak_conformance.kernels import compare
from surak_conformance.kernels.compare import Disagreement, Expected
from surak_conformance.kernels.runners import Runner
from surak_conformance.kernels.source import kernel_source
from surak_models.kernels import tree
from surak_models.kernels.execute import Run, execute

T = TypeVar("T")

_CALLS_PER_PROCESS = 3000  # a driver may keep memory for each kernel that it has compiled


class Lost(Exception):
    """The process crashed, or did not answer in time."""

    def __init__(self, found: Disagreement) -> None:
        self.found = found


class Worker:
    """It writes only in `folder`, and leaves the compile cache alone."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._process: BaseProcess | None = None
        self._calls = 0

    def prepare(
        self, seed: int, subgroup_size: int, lacks: frozenset[Feature]
    ) -> tuple[tree.Case, Run]:
        """The seed's kernel, and what the model makes of it."""
        return self.call(functools.partial(_prepare, seed, subgroup_size, lacks), None)

    def judge(
        self, case: tree.Case, expected: Expected, runner: Runner, patience: float
    ) -> Disagreement | None:
        launch = functools.partial(_judge, case, expected, runner, self.folder)
        try:
            return self.call(launch, patience)
        except Lost as lost:
            return lost.found

    def call(self, function: Callable[[], T], patience: float | None) -> T:
        if self._calls >= _CALLS_PER_PROCESS:
            self.stop()
        process = self._process or self._start()
        self._calls += 1
        try:
            self._connection.send(function)
            if not self._connection.poll(patience):
                self.stop()
                raise Lost(Disagreement("a hang", f"no answer in {patience:g} seconds"))
            result: T
            result, error = self._connection.recv()
        except (EOFError, ConnectionError):
            self.stop()
            raise Lost(Disagreement("a crash", f"exit status {process.exitcode}")) from None
        if error:
            raise RuntimeError(f"the harness itself failed in a worker:\n{error}")
        return result

    def _start(self) -> BaseProcess:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self.folder), daemon=True)
        process.start()
        self._process, self._calls = process, 0
        theirs.close()
        # Starting up must not count as hanging. A failure to start shows at the first call.
        with contextlib.suppress(EOFError, ConnectionError):
            self._connection.recv()
        return process

    def kill(self) -> None:
        """From any thread. A call that is under way ends as a crash."""
        if process := self._process:
            process.kill()

    def stop(self) -> None:
        if process := self._process:
            process.kill()
            process.join()
            self._connection.close()
        self._process, self._calls = None, 0


def _serve(connection: Connection, folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interrupt ends
    warnings.simplefilter("ignore", RelaxedWarning)  # the report says so
    os.environ["SURAK_CACHE_MB"] = "0"
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(folder / "hypothesis")
    with contextlib.suppress(EOFError, ConnectionError):
        connection.send(None)
        while True:
            connection.send(_attempt(connection.recv()))


def _attempt(function: Callable[[], Any]) -> tuple[Any, str]:
    try:
        return function(), ""
    except Exception:
        return None, traceback.format_exc()


def _prepare(seed: int, subgroup_size: int, lacks: frozenset[Feature]) -> tuple[tree.Case, Run]:
    # Hypothesis is slow to import, and a process that only shrinks has no use for it.
    from surak_conformance.kernels.generator import kernel_for

    case = kernel_for(seed, lacks=lacks)
    return case, execute(case, subgroup_size)


_load = functools.lru_cache(maxsize=1)(compare.load)  # runners share the front end's work


def _judge(
    case: tree.Case, expected: Expected, runner: Runner, folder: Path
) -> Disagreement | None:
    try:
        module = _load(kernel_source(case), folder)
    except Exception as error:
        return Disagreement(type(error).__name__, str(error))
    return compare.disagreement(module, case, expected, runner)
