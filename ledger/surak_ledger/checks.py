"""Running one theorem, contract or test, in a process of its own."""

import dataclasses
import functools
import importlib
import warnings
from typing import TYPE_CHECKING, Any

from surak_ledger import forks, probes, suite
from surak_ledger.claims import Check
from surak_ledger.plan import Evidence, Outcome, Plan, Run

if TYPE_CHECKING:  # it is imported from the checkout, once the importer is in place
    from surak_proofs.theorem import Result, Theorem

_OUTCOMES: dict[str, Outcome] = {"proved": "passed", "refuted": "failed"}


def run(check: Check, plan: Plan, evidence: Evidence, tests: suite.Suite | None) -> Run:
    """With no `tests`, it collects its own."""
    if check.kind == "test" and tests is None:
        again = functools.partial(run, check, plan, evidence)
        return suite.collected(plan.checkout.root, [check.name], again)
    if check.kind == "test" and tests:
        return tests.run(check.name)
    probes.ran.clear()
    with warnings.catch_warnings(action="ignore"):  # pytest's filters are not a theorem's
        result = _prove(check, evidence)
    return dataclasses.replace(result, ran=frozenset(probes.ran))


def as_run(ended: forks.Ended[Run]) -> Run:
    """A crash counts as one only once a test has begun, which gives a provisional value."""
    if not ended.problem and ended.value:
        return dataclasses.replace(ended.value, seconds=ended.seconds)
    outcome: Outcome = "crashed" if ended.crashed and ended.value else "inconclusive"
    return Run("timed out" if ended.timed_out else outcome, ended.problem, seconds=ended.seconds)


def theorem_named(name: str, evidence: Evidence) -> "Theorem":
    from surak_proofs.theorem import Theorem

    values = vars(importlib.import_module(evidence.homes[name])).values()
    return next(value for value in values if isinstance(value, Theorem) and value.name == name)


def _prove(check: Check, evidence: Evidence) -> Run:
    result: Result
    if check.kind == "contract":
        module, _, name = check.name.partition(":")
        owner: Any = importlib.import_module(module)
        function = functools.reduce(getattr, name.split("."), owner)
        result = importlib.import_module("surak_proofs.crosshair").confirm(function)
    elif check.name in evidence.homes:
        from surak_proofs.theorem import prove

        result = prove(theorem_named(check.name, evidence))
    else:
        return Run("inconclusive", "; ".join(["there is no such theorem", *evidence.problems]))
    detail = "" if result.outcome == "proved" else f"{result.outcome}: {result.detail[:400]}"
    return Run(_OUTCOMES.get(result.outcome, "inconclusive"), detail, result.queries)
