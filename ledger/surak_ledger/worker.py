"""The interpreter that gathers the evidence. The gate starts it with a plan.

It imports the libraries and forks. That child imports the checkout and collects the tests, once,
and forks for each job. A patch that must be there before the checkout is imported is left to this
process, whose other children each import the checkout afresh.
"""

import contextlib
import functools
import gc
import importlib
import math
import pickle
import resource
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from surak_ledger import checks, forks, probes, second_solver, suite
from surak_ledger.claims import Check, Fault
from surak_ledger.importer import Importer
from surak_ledger.patches import Patch
from surak_ledger.plan import Evidence, Plan, Run
from surak_ledger.trials import Trials

_LIBRARIES = ("z3", "numpy", "llvmlite.binding", "llvmlite.ir")
_LEAST_IMPORT_SECONDS = 60
_SLOWEST_FIRST = ("contract", "test", "theorem")

_Job = tuple[Check | tuple[Check, Fault], Callable[[], Run]]


class Worker:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.evidence, self.importer = plan, Evidence(), Importer(plan)
        self.tests: suite.Suite | None = None  # None until the checkout is imported

    def gather(self) -> Evidence:
        for library in _LIBRARIES:
            importlib.import_module(library)
        suite.steady_hypothesis()
        self.importer.install()
        gc.freeze()
        ended = forks.run_one(self._import_and_run, math.inf)
        if ended.value is None:
            is_late = "SIGALRM" in ended.problem
            cause = "it ran past the time limit" if is_late else ended.problem
            self.evidence.problems.append(f"the checkout cannot be imported: {cause}")
            return self.evidence
        self.evidence = ended.value
        return self._run_jobs()

    def can_plant(self, patch: Patch) -> bool:
        return self.tests is None or self.importer.can_swap(patch)

    def run(self, check: Check, patch: Patch | None = None) -> Run:
        if patch:
            self.importer.plant(patch)
        return checks.run(check, self.plan, self.evidence, self.tests)

    def _import_and_run(self) -> Evidence:
        signal.alarm(math.ceil(max(self.plan.timeout, _LEAST_IMPORT_SECONDS)))
        gc.disable()
        self._import_compiler()
        self._find_theorems()
        tests = [check.name for check in self.plan.checks if check.kind == "test"]
        tests += self.plan.deep_tests
        return suite.collected(self.plan.checkout.root, tests, self._run_imported)

    def _import_compiler(self) -> None:
        """All of it, or each job would import the parts that are loaded on first use."""
        for name, _ in self.plan.checkout.modules("surak"):
            with contextlib.suppress(Exception):  # whatever needs it will report it
                importlib.import_module(name)

    def _find_theorems(self) -> None:
        from surak_proofs.theorem import survey

        def note(module: str, error: Exception) -> None:
            self.evidence.problems.append(f"{module} cannot be used: {forks.describe(error)}")

        for module, theorem in survey(on_error=note):
            self.evidence.theorems[theorem.name] = theorem.statement
            self.evidence.homes[theorem.name] = module

    def _run_imported(self, tests: suite.Suite) -> Evidence:
        signal.alarm(0)
        self.tests = tests
        self.evidence.ran_early = frozenset(probes.ran_early)
        self.importer.index_functions()
        gc.freeze()
        gc.enable()
        return self._run_jobs()

    def _run_jobs(self) -> Evidence:
        """Whatever is not done yet, and can be done in this process's children."""
        for key, ended in forks.run_all(self._jobs(), self.plan.jobs, self.plan.timeout):
            if isinstance(key, Check):
                self.evidence.clean[key] = checks.as_run(ended)
            else:
                self.evidence.faulted[key] = checks.as_run(ended)
        if self.plan.cvc5_steps:
            second_solver.ask_all(self.plan, self.evidence)
        Trials(self.plan, self.evidence, self.importer, self.tests).try_mutants()
        return self.evidence

    def _jobs(self) -> Iterator[_Job]:
        """Clean runs, and then faulted ones, which stop early and so fill the gaps at the end."""
        clean, unfinished = self.evidence.clean, Run("passed", seconds=math.inf)
        for check in sorted(self.plan.checks, key=lambda c: _SLOWEST_FIRST.index(c.kind)):
            if check not in clean:
                yield check, functools.partial(self.run, check)
        for key in sorted(self.plan.faults, key=lambda k: -clean.get(k[0], unfinished).seconds):
            check, patch = key[0], self.plan.faults[key]
            is_due = key not in self.evidence.faulted
            if (
                is_due
                and clean.get(check, unfinished).outcome == "passed"
                and self.can_plant(patch)
            ):
                yield key, functools.partial(self.run, check, patch)


def main(plan_file: Path, evidence_file: Path) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would land in the checkout
    evidence_file.write_bytes(pickle.dumps(Worker(pickle.loads(plan_file.read_bytes())).gather()))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
