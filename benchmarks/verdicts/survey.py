"""Measuring the chosen rows, and summing them up against the targets."""

import os
import sys
from dataclasses import dataclass, field
from statistics import median

from benchmarks.verdicts import scaling
from benchmarks.verdicts.case import SCOPES, Scope
from benchmarks.verdicts.corpus import CASES
from benchmarks.verdicts.judging import Outcome, judge

GROWTH, LOOPS = "growing_grid", "changing_sizes"
NAMES = [*(case.name for case in CASES), GROWTH, LOOPS]


@dataclass(frozen=True)
class Figures:
    wrong: int
    decided: float  # a share, from 0 to 1
    median_seconds: float
    worst_seconds: float

    def misses(self, target: "Figures") -> list[str]:
        missed = {
            "wrong": self.wrong > target.wrong,
            "decided": self.decided < target.decided,
            "median": self.median_seconds > target.median_seconds,
            "worst": self.worst_seconds > target.worst_seconds,
        }
        return [name for name, is_missed in missed.items() if is_missed]


TARGET = Figures(wrong=0, decided=0.95, median_seconds=0.3, worst_seconds=5.0)


@dataclass
class Survey:
    outcomes: list[Outcome] = field(default_factory=list)
    growth: list[scaling.Growth] = field(default_factory=list)
    loops: list[scaling.Loop] = field(default_factory=list)

    @property
    def has_wrong_verdict(self) -> bool:
        return any(outcome.wrong for outcome in self.outcomes)

    def figures(self) -> dict[Scope, Figures]:
        groups = {scope: [o for o in self.outcomes if o.scope == scope] for scope in SCOPES}
        return {scope: _figures(group) for scope, group in groups.items() if group}


def _figures(outcomes: list[Outcome]) -> Figures:
    seconds = [outcome.seconds for outcome in outcomes]
    wrong = sum(len(outcome.wrong) for outcome in outcomes)
    decided = sum(not outcome.undecided for outcome in outcomes) / len(outcomes)
    return Figures(wrong, decided, median(seconds), max(seconds))


def measure(names: list[str], rounds: int) -> Survey:
    os.environ["SURAK_CACHE_MB"] = "0"
    judge(CASES[0], "all")  # loading the solver is no one kernel's cost
    survey = Survey()
    for case in CASES:
        if case.name in names:
            print(f"verifying {case.name}", file=sys.stderr)
            survey.outcomes += [judge(case, scope) for scope in SCOPES]
    if GROWTH in names:
        survey.growth = scaling.growth(rounds)
    if LOOPS in names:
        survey.loops = [scaling.loop(function) for function in scaling.LOOPS]
    return survey
