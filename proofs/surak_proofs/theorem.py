"""What a theorem is, and proving one."""

import functools
import importlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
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
    answer, detail = _can_be_met(query.premises)
    if answer == z3.unsat:
        return "vacuous", "its premises contradict each other"
    return ("proved", "") if answer == z3.sat else ("unknown", f"of its premises: {detail}")


@functools.lru_cache(maxsize=1)  # one query's premises are often those of the last
def _can_be_met(premises: Term) -> tuple[Any, str]:
    return _check(premises)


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
    return {found.name: found for _, found in survey(package)}


def survey(
    package: str = "surak_proofs", on_error: Callable[[str, Exception], None] | None = None
) -> Iterator[tuple[str, Theorem]]:
    """Each theorem once, after a module that names it. `on_error` takes a module's failure."""
    seen: dict[str, Theorem] = {}
    for module in _modules(package):
        try:
            for value in list(vars(importlib.import_module(module)).values()):
                if isinstance(value, Theorem) and seen.get(value.name) is not value:
                    if seen.setdefault(value.name, value) is not value:
                        raise ValueError(f"two theorems are named {value.name}")
                    yield module, value
        except Exception as error:
            if on_error is None:
                raise
            on_error(module, error)


def _modules(package: str) -> Iterator[str]:
    """By file, so that a folder with no `__init__.py` cannot hide a theorem."""
    (folder,) = map(Path, importlib.import_module(package).__path__)
    for path in sorted(folder.rglob("*.py")):
        if path.stem.isidentifier() and path.stem != "__main__":
            parts = path.relative_to(folder).with_suffix("").parts
            yield ".".join((package, *parts)).removesuffix(".__init__")
