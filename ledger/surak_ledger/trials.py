"""Holding mutants against the links, and then against the deep tests."""

import functools
import math
import resource
import signal
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from surak_ledger import checks, forks, mutants, patches, suite, symbols
from surak_ledger.claims import Check
from surak_ledger.importer import Importer
from surak_ledger.patches import Patch
from surak_ledger.plan import Evidence, Fate, Mutant, Plan, Run

_SLACK, _SECONDS = 10, 20  # times a clean run, and on top of that
_BYTES = 4 * 2**30
_DEEP_SECONDS = 5  # of the deep tests' clean CPU time, for one mutant

_Reaches = Callable[[Run], bool]


@dataclass(frozen=True)
class _Trial:
    """What may notice a mutant, in the order that it is tried, with the seconds that each takes."""

    links: dict[Check, float]
    cases: dict[str, float]


@dataclass(frozen=True)
class Trials:
    plan: Plan
    evidence: Evidence
    importer: Importer
    tests: suite.Suite | None  # None until the checkout is imported

    def try_mutants(self) -> None:
        """Those that are not tried yet, and can be planted in this process's children."""
        if self.tests:
            jobs = [(t, functools.partial(self.tests.survey, t)) for t in self.plan.deep_tests]
            for test, cases in forks.run_all(jobs, self.plan.jobs, self.plan.timeout):
                self.evidence.surveyed[test] = cases.value or {}
        for mutant, ended in forks.run_all(self._jobs(), self.plan.jobs, math.inf):
            self.evidence.fates[mutant] = ended.value or Fate("survived", ended.problem)

    def _jobs(self) -> Iterator[tuple[Mutant, Callable[[], Fate]]]:
        for mutant in (each for each in self.plan.mutants if each not in self.evidence.fates):
            module = symbols.module_named(self.plan.checkout, mutant.symbol.partition(":")[0])
            reaches = self._reaches(mutant)
            trial = _Trial(self._links(reaches), self._cases(reaches, module.name))
            if not trial.links and not trial.cases:
                self.evidence.fates[mutant] = Fate("unreached")
                continue
            try:
                new = mutants.replacement(mutant)
                patch = patches.of_edit(module, mutant.start, mutant.end, new)
            except symbols.Unusable as error:
                self.evidence.fates[mutant] = Fate("invalid", str(error))
                continue
            if self.tests is None or self.importer.can_swap(patch):
                yield mutant, functools.partial(self._fate, patch, trial)

    def _reaches(self, mutant: Mutant) -> _Reaches:
        """A table, or code that ran on import, may touch anything else in its module."""
        module, nodes = symbols.find(self.plan.checkout, mutant.symbol)
        is_early = (mutant.site or mutant.symbol) in self.evidence.ran_early
        if is_early or not isinstance(nodes[0], symbols.Function):
            return lambda run: any(name.startswith(f"{module.name}:") for name in run.ran)
        if mutant.site:
            return lambda run: mutant.site in run.ran
        return lambda run: symbols.is_among(mutant.symbol, run.ran)

    def _links(self, reaches: _Reaches) -> dict[Check, float]:
        runs = [(check, self.evidence.clean[check]) for check in self.plan.links]
        found = [(check, r.seconds) for check, r in runs if r.outcome == "passed" and reaches(r)]
        return dict(sorted(found, key=lambda item: item[1]))

    def _cases(self, reaches: _Reaches, module: str) -> dict[str, float]:
        """Cheapest first, and those that are named for the module before the rest."""
        found = sorted(
            (module not in self.plan.deep_tests[test], run.seconds, case)
            for test, runs in self.evidence.surveyed.items()
            for case, run in runs.items()
            if run.outcome == "passed" and reaches(run)
        )
        cases: dict[str, float] = {}
        for _, seconds, case in found:
            if sum(cases.values()) < _DEEP_SECONDS:
                cases[case] = seconds
        return cases

    def _fate(self, patch: Patch, trial: _Trial) -> Fate:
        """Killed by whatever would turn the gate red, or by a deep test that passes without it."""
        _, most = resource.getrlimit(resource.RLIMIT_DATA)
        if most == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (_BYTES, most))
        if trial.links:
            run = self._planted(patch, _tests_of(trial), functools.partial(self._run_links, trial))
            if run.outcome != "passed":
                return Fate("killed", run.outcome)
        cases = list(trial.cases)
        while cases and (run := self._run_cases(patch, cases, trial)).outcome != "passed":
            begun = run.count or len(cases)
            # The cases ran in a new order, which may itself be what made one fail.
            if self._run_cases(None, cases[:begun], trial).outcome == "passed":
                return Fate("killed", run.outcome, by_deep_test=True)
            cases = cases[begun:]
        return Fate("survived")

    def _run_links(self, trial: _Trial, tests: suite.Suite) -> Run:
        for check, seconds in trial.links.items():
            job = functools.partial(checks.run, check, self.plan, self.evidence, tests)
            if (run := self._limited(job, seconds)).outcome != "passed":
                return run
        return Run("passed")

    def _run_cases(self, patch: Patch | None, cases: list[str], trial: _Trial) -> Run:
        seconds = sum(trial.cases.values())
        return self._planted(
            patch, cases, lambda tests: self._limited(lambda: tests.run_cases(cases), seconds)
        )

    def _limited(self, job: Callable[[], Run], seconds: float) -> Run:
        limit = min(self.plan.timeout, _SECONDS + _SLACK * seconds)
        return checks.as_run(forks.run_one(job, limit))

    def _planted(
        self, patch: Patch | None, tests: list[str], then: Callable[[suite.Suite], Run]
    ) -> Run:
        """In a child that has the patch, and has collected the tests once for all that follows."""

        def collected(found: suite.Suite) -> Run:
            signal.alarm(0)
            return then(found)

        def job() -> Run:
            if patch:
                self.importer.plant(patch)
            if self.tests:
                return then(self.tests)
            signal.alarm(math.ceil(self.plan.timeout))
            return suite.collected(self.plan.checkout.root, tests, collected)

        return checks.as_run(forks.run_one(job, math.inf))


def _tests_of(trial: _Trial) -> list[str]:
    return [check.name for check in trial.links if check.kind == "test"]
