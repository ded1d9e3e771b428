"""What a theorem is, and proving one."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import z3

Term: TypeAlias = Any
"""A Z3 term. Z3 ships no types."""

Outcome = Literal["proved", "refuted", "vacuous", "unknown"]

_RLIMIT = 200_000_000  # counts the solver's steps, not seconds, so that an outcome repeats


@dataclass(frozen=True)
class Query:
    """One instance of a theorem: whatever meets the premises meets the goal."""

    case: str
    premises: Term
    goal: Term


@dataclass(frozen=True)
class Theorem:
    """One property. It is one theorem however many types or rules its queries run through."""

    name: str
    statement: str
    queries: Callable[[], Iterable[Query]]


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    queries: int
    detail: str = ""


def theorem(name: str) -> Callable[[Callable[[], Iterable[Query]]], Theorem]:
    """Make a theorem of a function that yields queries. Its docstring is the statement."""
    return lambda queries: Theorem(name, " ".join((queries.__doc__ or "").split()), queries)


def prove(theorem: Theorem) -> Result:
    """Stops at the first query that is not proved. A theorem with no query is vacuous."""
    count = 0
    for count, query in enumerate(theorem.queries(), 1):
        outcome, detail = decide(query)
        if outcome != "proved":
            return Result(outcome, count, f"{query.case}: {detail}")
    return Result("proved", count) if count else Result("vacuous", 0, "it has no query")


def decide(query: Query) -> tuple[Outcome, str]:
    answer, detail = _check(query.premises, z3.Not(query.goal))
    if answer != z3.unsat:
        return "refuted" if answer == z3.sat else "unknown", detail
    answer, detail = _check(query.premises)
    if answer == z3.unsat:
        return "vacuous", "its premises contradict each other"
    return ("proved", "") if answer == z3.sat else ("unknown", f"of its premises: {detail}")


def _check(*formulas: Term) -> tuple[Any, str]:
    solver = z3.Solver()
    solver.set("rlimit", _RLIMIT)
    solver.add(*formulas)
    answer = solver.check()
    if answer == z3.sat and len(formulas) > 1:
        return answer, " ".join(str(solver.model()).split())
    return answer, solver.reason_unknown() if answer == z3.unknown else ""


def collect(package: str = "surak_proofs") -> dict[str, Theorem]:
    """Every theorem that a module of the package names."""
    root, found = importlib.import_module(package), dict[str, Theorem]()
    for module in pkgutil.walk_packages(root.__path__, f"{package}."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, Theorem) and found.setdefault(value.name, value) is not value:
                raise ValueError(f"two theorems are named {value.name}")
    return found
