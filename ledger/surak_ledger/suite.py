"""Collecting linking tests once, and running some of them."""

import contextlib
import io
import itertools
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import hypothesis
import pytest
from hypothesis.internal.conjecture import providers

from surak_ledger import forks, probes
from surak_ledger.plan import Run

T = TypeVar("T")

_OPTIONS = (
    "--assert=plain",  # so that the gate's importer loads the tests
    "--capture=no",
    "--tb=line",
    *("-p", "no:cacheprovider"),
    *("-p", "no:faulthandler"),
    *("-p", "hypothesispytest"),
)
_BROKEN_CODE = (ImportError, NameError, SyntaxError)
"""A test that merely calls such code fails, whether or not it checks anything."""


def steady_hypothesis() -> None:
    """Stop Hypothesis from drawing on the constants of whichever local modules are loaded.

    It has no setting for this. A link's examples would change with each edit anywhere, and with
    the choice of claims, and each job would parse all those modules again.
    """
    vars(providers)["is_local_module_file"] = lambda path: False


def collected(root: Path, tests: Iterable[str], then: "Callable[[Suite], T]") -> T:
    """Collect the files that hold these tests, and call `then` inside pytest's session."""
    files = sorted({test.partition("::")[0] for test in tests})
    paths = [str(root / file) for file in files if (root / file).exists()]
    suite = Suite(then)
    if paths:
        with contextlib.redirect_stderr(io.StringIO()) as errors:
            pytest.main([*_OPTIONS, f"--rootdir={root}", *paths], [suite])
        suite.problems.setdefault("", " ".join(errors.getvalue().split())[-300:])
    if suite.error:
        raise suite.error
    result: T = suite.results[0] if suite.results else then(suite)
    return result


def _selects(test: str, node: str) -> bool:
    return node == test or node.startswith((f"{test}::", f"{test}[", f"{test}/"))


class Suite:
    """A pytest plugin, which takes over the session once it has collected."""

    def __init__(self, then: "Callable[[Suite], Any]") -> None:
        self._then = then
        self._found: list[pytest.Item] = []
        self._kept: set[pytest.Item] = set()
        self._verdict = Run("inconclusive")
        self._is_spoilt = False
        self.problems: dict[str, str] = {}  # by the id of what could not be collected
        self.results: list[Any] = []
        self.error: BaseException | None = None

    def run(self, test: str) -> Run:
        """Stops at the first test that does not pass. Call it once in a process."""
        for node, problem in self.problems.items():
            if problem and (not node or _selects(node, test) or _selects(test, node)):
                return Run("inconclusive", problem)
        items = [item for item in self._found if _selects(test, item.nodeid)]
        if not items:
            return Run("inconclusive", "there is no such test")
        for item in items:
            if item not in self._kept:
                return Run("inconclusive", f"{item.name} was deselected")
        return self._until_one_fails(items)

    def run_cases(self, cases: Sequence[str]) -> Run:
        """By their exact ids. The count is of those that were begun."""
        found = {item.nodeid: item for item in self._kept}
        if missing := [case for case in cases if case not in found]:
            return Run("inconclusive", f"{missing[0]} cannot be collected", len(cases))
        return self._until_one_fails([found[case] for case in cases])

    def survey(self, test: str) -> dict[str, Run]:
        """Runs every case that is not deselected, and notes what each one reaches and costs."""
        items = [i for i in self._found if i in self._kept and _selects(test, i.nodeid)]
        return {item.nodeid: run for item, run in zip(items, self._each(items), strict=True)}

    def _until_one_fails(self, items: list[pytest.Item]) -> Run:
        forks.provisionally(Run("crashed", count=len(items)))
        ran: set[str] = set()
        for count, run in enumerate(self._each(items), 1):
            ran |= run.ran
            if run.outcome != "passed":
                return Run(run.outcome, run.detail, count, frozenset(ran))
        return Run("passed", count=len(items), ran=frozenset(ran))

    def _each(self, items: list[pytest.Item]) -> Iterator[Run]:
        for item, following in itertools.pairwise([*items, None]):
            assert item
            self._verdict = Run("inconclusive", f"{item.name} was never called")
            self._is_spoilt, started = False, time.process_time()
            probes.ran.clear()
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            seconds = time.process_time() - started
            yield replace(self._verdict, ran=frozenset(probes.ran), seconds=seconds)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        """The first failure settles a link, so Hypothesis need not shrink it or look for more."""
        phases = (hypothesis.Phase.explicit, hypothesis.Phase.generate, hypothesis.Phase.target)
        hypothesis.settings.register_profile(
            "ledger", hypothesis.settings(), phases=phases, report_multiple_bugs=False
        )
        hypothesis.settings.load_profile("ledger")

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._found.append(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            what = "was skipped" if report.skipped else "cannot be collected"
            cause = report.longreprtext.strip().rpartition("\n")[2].removeprefix("E ").strip()
            self.problems[report.nodeid] = f"{report.nodeid} {what}: {cause}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._kept = set(session.items)
        probes.ran_early.update(probes.ran)
        try:
            self.results.append(self._then(self))
        except BaseException as error:  # pytest would swallow it
            self.error = error
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if hasattr(report, "wasxfail") or (report.failed and error is None):
            self._settle(Run("inconclusive", f"{item.name} is marked xfail"))
        elif report.skipped:
            self._settle(Run("inconclusive", f"{item.name} was skipped"))
        elif error is not None:
            detail = f"{item.name}: {forks.describe(error)}"
            self._settle(
                Run("inconclusive" if isinstance(error, _BROKEN_CODE) else "failed", detail)
            )
        elif call.when == "call":
            self._settle(Run("passed"))
        return report

    def _settle(self, verdict: Run) -> None:
        """The first thing to go wrong in a test stands."""
        if not self._is_spoilt:
            self._verdict, self._is_spoilt = verdict, verdict.outcome != "passed"
