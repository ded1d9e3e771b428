"""What the gate asks of its worker, and what comes back."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from surak_ledger.checkout import Checkout
from surak_ledger.claims import Check, Fault
from surak_ledger.patches import Patch

Outcome = Literal["passed", "failed", "crashed", "timed out", "inconclusive"]
"""Failed is a refutation or a failing test. Inconclusive is whatever else keeps it from passing."""


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    detail: str = ""
    count: int = 0  # of queries or tests
    ran: frozenset[str] = frozenset()
    seconds: float = 0.0  # of CPU time


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    symbol: str
    old: str
    new: str
    start: int  # in the module's text
    end: int
    site: str = ""  # the probe before its statement, if that is in a function which Python runs


@dataclass(frozen=True)
class Fate:
    """An invalid mutant does not compile. `how` is the outcome of what killed one."""

    outcome: Literal["killed", "survived", "unreached", "invalid"]
    how: str = ""
    by_deep_test: bool = False


ANSWERS = ("agreed", "unknown", "unsupported", "disagreed")


@dataclass
class Opinion:
    """What cvc5 made of one theorem's queries."""

    answers: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    checkout: Checkout
    scratch: Path
    jobs: int
    timeout: float
    checks: tuple[Check, ...]
    links: tuple[Check, ...]
    faults: dict[tuple[Check, Fault], Patch]
    modules: frozenset[str]  # to be probed
    tables: frozenset[str]
    cvc5_steps: int = 0  # for each question. With none, it is not asked
    mutants: tuple[Mutant, ...] = ()
    deep_tests: dict[str, frozenset[str]] = field(default_factory=dict)  # and their claims' modules


@dataclass
class Evidence:
    theorems: dict[str, str] = field(default_factory=dict)  # the statement of each that exists
    homes: dict[str, str] = field(default_factory=dict)  # a module that names each theorem
    problems: list[str] = field(default_factory=list)  # in finding the theorems
    ran_early: frozenset[str] = frozenset()
    clean: dict[Check, Run] = field(default_factory=dict)
    faulted: dict[tuple[Check, Fault], Run] = field(default_factory=dict)
    opinions: dict[str, Opinion] = field(default_factory=dict)
    surveyed: dict[str, dict[str, Run]] = field(default_factory=dict)  # each deep test's cases
    fates: dict[Mutant, Fate] = field(default_factory=dict)
