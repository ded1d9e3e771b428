"""Checking, warming and timing contenders."""

import gc
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from benchmarks.contenders import Failure
from benchmarks.model import Contender, Row, Run, Setup, Workload

_GLANCE_SECONDS, _MOST_GLANCES = 0.01, 30

# The first run compiles. The second takes the warm launch path, which is the one that is timed.
_CHECKED_RUNS = 2


def measure(workload: Workload, run: Run) -> Row:
    with tempfile.TemporaryDirectory(prefix="surak-bench-") as scratch:
        trial = workload.build(Setup(run.small, run.with_peers, Path(scratch)))
        contenders = {"Surak": trial.surak}
        if run.with_peers:
            contenders[workload.peer.name] = trial.peer()
        samples = race(contenders, run.rounds)
    return Row(workload, trial.size, samples["Surak"], samples.get(workload.peer.name, []))


def race(contenders: Mapping[str, Contender], rounds: int) -> dict[str, list[float]]:
    """Each contender's times. They take turns, so that a change in load falls on all alike."""
    for name, contender in contenders.items():
        _warm_up(name, contender)
    gc.collect()
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            let_workers_sleep()
            samples[name].append(contender.time())
    return samples


def _warm_up(name: str, contender: Contender) -> None:
    try:
        for _ in range(_CHECKED_RUNS):
            contender.check()
    except Failure as failure:
        raise Failure(f"{name}: {failure}") from None


def let_workers_sleep() -> None:
    """A pool spins for a while after its work, OpenBLAS's for a tenth of a second."""
    for _ in range(_MOST_GLANCES):
        used = time.process_time()
        time.sleep(_GLANCE_SECONDS)
        if time.process_time() - used < _GLANCE_SECONDS / 10:
            return
