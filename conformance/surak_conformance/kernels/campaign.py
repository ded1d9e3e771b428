"""Runs generated kernels until a limit, and leaves a shrunk script for each one that fails."""

import hashlib
import math
import re
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

from surak.features import Feature
from surak_conformance.kernels import compare, coverage
from surak_conformance.kernels.compare import IN_FULL, REFUSED, Disagreement, Expected
from surak_conformance.kernels.reproducer import script
from surak_conformance.kernels.runners import Runner
from surak_conformance.kernels.shrink import shrink
from surak_conformance.kernels.source import kernel_source
from surak_conformance.kernels.worker import Worker
from surak_models.kernels import tree
from surak_models.kernels.doubts import Flaws
from surak_models.kernels.execute import Run, execute
from surak_models.kernels.findings import Malformed

MOST_FAILURES = 5


@dataclass(frozen=True)
class Plan:
    runners: tuple[Runner, ...]
    subgroup_size: int
    seed: int
    output: Path
    count: float = math.inf
    seconds: float = math.inf
    jobs: int = 1
    shrink_seconds: float = 60
    patience: float = 120  # seconds for one kernel to compile and run
    flaws: Mapping[str, Flaws] = field(default_factory=dict)  # of each relaxed runner
    lacks: frozenset[Feature] = frozenset()  # what some runner lacks


@dataclass(frozen=True)
class Failure:
    number: int
    runner: str
    found: Disagreement
    path: Path


@dataclass
class Tally:
    kernels: int = 0  # distinct, and judged
    faulting: int = 0  # of those, the ones whose right outcome is a fault
    repeats: int = 0
    unjudged: int = 0  # the model found that the language promises them no one result
    seconds: float = 0
    shrinking: int = 0
    interrupted: bool = False
    failures: list[Failure] = field(default_factory=list)
    ran: set[tuple[str, str]] = field(default_factory=set)
    counts: Counter[tuple[str, ...]] = field(default_factory=Counter)  # of the prover's verdicts
    compared: Counter[str] = field(default_factory=Counter)  # by `compare.extent`
    refused: Counter[str] = field(default_factory=Counter)  # by feature, and not among `kernels`


class Campaign:
    """Each job is a thread here, which waits on a worker process."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.tally = plan, Tally()
        self._lock = threading.Lock()
        self._digests: set[bytes] = set()
        self._drawn = self._under_way = 0
        self._ending = False
        self._start = time.monotonic()

    def run(self, show: Callable[[Tally], None] = lambda _: None) -> Tally:
        with (
            tempfile.TemporaryDirectory(prefix="surak-conform-") as folder,
            ThreadPoolExecutor(self.plan.jobs) as pool,
        ):
            workers = [Worker(Path(folder)) for _ in range(self.plan.jobs)]
            jobs = [pool.submit(self._job, worker) for worker in workers]
            try:
                while not all(job.done() for job in jobs):
                    for job in wait(jobs, 0.1, FIRST_EXCEPTION).done:
                        job.result()
                    self.tally.seconds = time.monotonic() - self._start
                    show(self.tally)
                for job in jobs:
                    job.result()
            except KeyboardInterrupt:
                self.tally.interrupted = True
            finally:
                self._ending = True
                while wait(jobs, 0.05).not_done:
                    for worker in workers:
                        worker.kill()
        self.tally.failures.sort(key=lambda failure: failure.number)
        return self.tally

    def _job(self, worker: Worker) -> None:
        try:
            while (number := self._claim()) is not None:
                self._try(worker, number)
        finally:
            worker.stop()

    def _claim(self) -> int | None:
        """The number of the next kernel, if one is wanted. There is always a first."""
        plan, tally = self.plan, self.tally
        with self._lock:
            is_late = self._drawn and time.monotonic() - self._start > plan.seconds
            is_enough = tally.kernels + self._under_way >= plan.count
            if self._ending or is_late or is_enough or len(tally.failures) >= MOST_FAILURES:
                return None
            self._drawn += 1
            self._under_way += 1
            return self._drawn - 1

    def _try(self, worker: Worker, number: int) -> None:
        plan, tally = self.plan, self.tally
        case, run = self._prepare(worker, plan.seed << 32 | number)
        digest = hashlib.sha256(kernel_source(case).encode()).digest()
        with self._lock:
            is_repeat = digest in self._digests
            self._digests.add(digest)
        is_judged = self._can_judge(run) and not is_repeat
        outcome = self._judge(worker, number, case, run) if is_judged else None
        with self._lock:
            self._under_way -= 1
            if isinstance(outcome, Failure):
                tally.failures.append(outcome)
            elif self._ending:
                return
            elif isinstance(outcome, Disagreement):
                tally.refused[outcome.detail] += 1
                return
            elif is_judged:
                tally.compared[outcome or IN_FULL] += 1
                tally.ran.update(coverage.exercised(run) if outcome in (None, IN_FULL) else ())
            tally.kernels += is_judged
            tally.faulting += is_judged and run.faults
            tally.repeats += is_repeat
            tally.unjudged += not (is_judged or is_repeat)

    def _prepare(self, worker: Worker, seed: int) -> tuple[tree.Case, Run]:
        """One kernel in four may still need what a runner lacks, so that refusals are tested."""
        lacks = self.plan.lacks if seed % 4 else frozenset()
        return worker.prepare(seed, self.plan.subgroup_size, lacks)

    def _can_judge(self, run: Run) -> bool:
        return run.is_specified

    def _judge(
        self, worker: Worker, number: int, case: tree.Case, run: Run
    ) -> Failure | Disagreement | str | None:
        """A failure, a fair refusal, or the least extent to which any runner was compared."""
        least = None
        for runner in self.plan.runners:
            expected = self._expected(runner, case, run)
            found = worker.judge(case, expected, runner, self.plan.patience)
            if self._ending:  # the worker was killed on purpose
                return None
            if found and found.kind == REFUSED:
                return found
            if found:
                return self._failure(worker, number, case, runner, found)
            if runner.name in self.plan.flaws:
                least = compare.extent(expected)
        return least

    def _expected(self, runner: Runner, case: tree.Case, run: Run) -> Expected:
        flaws = self.plan.flaws.get(runner.name, frozenset())
        return compare.expectation_despite(flaws, case, run, self.plan.subgroup_size)

    def _failure(
        self, worker: Worker, number: int, case: tree.Case, runner: Runner, found: Disagreement
    ) -> Failure:
        plan = self.plan

        def judge(variant: tree.Case) -> Disagreement | None:
            if (run := _specified(variant, plan.subgroup_size)) is None:
                return None
            expected = self._expected(runner, variant, run)
            return worker.judge(variant, expected, runner, min(plan.patience, 10))

        case, found = self._shrunk(case, found, judge)
        heading = (
            f"Kernel {number} of `surak conform --seed {plan.seed}`, on {runner.name}.\n{found}"
        )
        expected = self._expected(runner, case, execute(case, plan.subgroup_size))
        text = script(case, expected, runner, heading)
        return Failure(number, runner.name, found, self._write(number, text))

    def _shrunk(
        self,
        case: tree.Case,
        found: Disagreement,
        judge: Callable[[tree.Case], Disagreement | None],
    ) -> tuple[tree.Case, Disagreement]:
        plan, latest = self.plan, found

        def fails(variant: tree.Case) -> bool:
            nonlocal latest
            now = None if self._ending else judge(variant)
            if self._ending or now is None or _symptom(now) != _symptom(found):
                return False
            latest = now
            return True

        with self._lock:
            self.tally.shrinking += 1
        case = shrink(case, fails, plan.shrink_seconds)
        with self._lock:
            self.tally.shrinking -= 1
        return case, latest

    def _write(self, number: int, text: str) -> Path:
        plan = self.plan
        plan.output.mkdir(parents=True, exist_ok=True)
        path = plan.output / f"failure_{plan.seed}_{number}.py"
        path.write_text(text, encoding="utf-8")
        return path


def _specified(case: tree.Case, subgroup_size: int) -> Run | None:
    """Shrinking may break a kernel, make it race, or take away a loop's way out."""
    try:
        run = execute(case, subgroup_size, most_steps=max(200, 30_000 // case.launch.threads))
    except Malformed:
        return None
    return run if run.is_specified else None


def _symptom(found: Disagreement) -> str:
    """What must stay the same while shrinking. An error's words tell it from a broken variant's."""
    if found.kind.startswith("a "):
        return found.kind
    return found.kind + re.sub(r"\S*[\d/]\S*", "", found.detail.partition("\n")[0])[:60]
