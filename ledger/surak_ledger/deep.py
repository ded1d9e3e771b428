"""The worker's part of `--deep`: a second solver, and mutants."""

import functools
import math
import resource
from collections import Counter
from collections.abc import Callable, Iterator

from surak_ledger import checks, forks, mutants, patches, second_solver, symbols
from surak_ledger.claims import Check
from surak_ledger.patches import Patch
from surak_ledger.plan import Evidence, Fate, Mutant, Opinion, Plan, Run

_SECOND_SOLVER_SLACK = 6  # times the limit of a job
_MUTANT_SLACK, _MUTANT_SECONDS = 10, 20  # times a link's clean run, and on top of that
_MUTANT_BYTES = 4 * 2**30

Runner = Callable[[Check, Patch], Run]


def ask_cvc5(plan: Plan, evidence: Evidence) -> None:
    proved = {
        check.name: run
        for check, run in sorted(evidence.clean.items(), key=lambda item: -item[1].seconds)
        if check.kind == "theorem" and run.outcome == "passed"
    }

    def ask(name: str) -> Opinion:
        return second_solver.ask(checks.theorem_named(name, evidence), proved[name].count)

    jobs = [(n, functools.partial(ask, n)) for n in proved if n not in evidence.opinions]
    for name, ended in forks.run_all(jobs, plan.jobs, plan.timeout * _SECOND_SOLVER_SLACK):
        opinion = ended.value or Opinion(Counter(unknown=proved[name].count))
        opinion.notes += [ended.problem] * bool(ended.problem)
        evidence.opinions[name] = opinion


def try_mutants(
    plan: Plan, evidence: Evidence, can_plant: Callable[[Patch], bool], run: Runner
) -> None:
    def jobs() -> Iterator[tuple[Mutant, Callable[[], Fate]]]:
        for mutant in plan.mutants:
            if mutant in evidence.fates:
                continue
            module = symbols.module_named(plan.checkout, mutant.symbol.partition(":")[0])
            if not (links := _reaching(mutant, plan, evidence)):
                evidence.fates[mutant] = Fate("unreached")
                continue
            try:
                patch = patches.of_edit(
                    module, mutant.start, mutant.end, mutants.replacement(mutant)
                )
            except symbols.Unusable as error:
                evidence.fates[mutant] = Fate("invalid", str(error))
                continue
            if can_plant(patch):
                yield mutant, functools.partial(_fate, patch, links, plan, run)

    for mutant, ended in forks.run_all(jobs(), plan.jobs, math.inf):
        evidence.fates[mutant] = ended.value or Fate("survived", ended.problem)


def _reaching(mutant: Mutant, plan: Plan, evidence: Evidence) -> list[tuple[Check, float]]:
    """The links that may notice it, with the seconds that each takes, cheapest first.

    A table, or a function that ran on import, may touch anything else in its module.
    """
    module, nodes = symbols.find(plan.checkout, mutant.symbol)
    is_early = mutant.symbol in evidence.ran_early or not isinstance(nodes[0], symbols.Function)

    def reaches(run: Run) -> bool:
        if is_early and any(name.startswith(f"{module.name}:") for name in run.ran):
            return True
        return symbols.is_among(mutant.symbol, run.ran)

    runs = [(check, evidence.clean[check]) for check in plan.links]
    found = [(check, r.seconds) for check, r in runs if r.outcome == "passed" and reaches(r)]
    return sorted(found, key=lambda item: item[1])


def _fate(patch: Patch, links: list[tuple[Check, float]], plan: Plan, run: Runner) -> Fate:
    """Killed by whatever would turn the gate red."""
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    if most == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (_MUTANT_BYTES, most))
    for check, seconds in links:
        limit = min(plan.timeout, _MUTANT_SECONDS + _MUTANT_SLACK * seconds)
        result = checks.as_run(forks.run_one(functools.partial(run, check, patch), limit))
        if result.outcome != "passed":
            return Fate("killed", result.outcome)
    return Fate("survived")
