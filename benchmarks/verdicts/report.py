"""A survey as tables, and as JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from benchmarks.report import Table, aligned_table, markdown_table
from benchmarks.verdicts.judging import Outcome
from benchmarks.verdicts.survey import TARGET, Figures, Survey

JSON_VERSION = 1
SLOWEST = 5

_SCOPES = {"launch": "its launch", "all": "all launches"}


def as_json(survey: Survey, machine: dict[str, object]) -> str:
    document = {
        "version": JSON_VERSION,
        "machine": machine,
        "target": asdict(TARGET),
        "figures": {scope: asdict(figures) for scope, figures in survey.figures().items()},
        "outcomes": [_json_outcome(outcome) for outcome in survey.outcomes],
        "growing_grid": [asdict(row) for row in survey.growth],
        "changing_sizes": [asdict(row) for row in survey.loops],
    }
    return json.dumps(document, indent=2) + "\n"


def _json_outcome(outcome: Outcome) -> dict[str, object]:
    return {
        "kernel": outcome.case.name,
        "scope": outcome.scope,
        "fails": outcome.case.fails[outcome.scope],
        "verdicts": outcome.verdicts,
        "wrong": outcome.wrong,
        "undecided": {name: outcome.reasons.get(name) for name in outcome.undecided},
        "seconds": outcome.seconds,
        "cpu_seconds": outcome.cpu_seconds,
    }


def as_text(survey: Survey, machine: dict[str, object], markdown: bool) -> str:
    parts = ["; ".join(f"{name}: {value}" for name, value in machine.items()) + "."]
    for title, table in _tables(survey):
        if len(table) > 1:
            parts += (
                [f"### {title}", markdown_table(table)]
                if markdown
                else [title, aligned_table(table)]
            )
    return "\n\n".join(parts)


def _tables(survey: Survey) -> Iterator[tuple[str, Table]]:
    outcomes = survey.outcomes
    cases = {outcome.case for outcome in outcomes}
    faulty = sum(case.is_faulty for case in cases)
    yield f"Verdicts on {len(cases)} kernels, {faulty} of them faulty", _summary(survey)

    rows = [[*_which(o), name, o.verdicts[name]] for o in outcomes for name in o.wrong]
    yield "WRONG verdicts", [["Kernel", "For", "Property", "Verdict"], *rows]

    rows = [
        [*_which(o), name, _reason(o.reasons[name])]
        for o in outcomes
        for name in o.undecided
        if name not in o.wrong
    ]
    yield "Undecided", [["Kernel", "For", "Property", "Reason"], *rows]

    slowest = sorted(outcomes, key=lambda outcome: -outcome.seconds)[:SLOWEST]
    rows = [[*_which(o), _seconds(o.seconds)] for o in slowest]
    yield "Slowest", [["Kernel", "For", "Time"], *rows]

    rows = [
        [f"{row.threads:,}", "proved" if row.proved else "NOT proved", _seconds(row.seconds)]
        for row in survey.growth
    ]
    yield "A tree reduction as its grid grows", [["Threads", "Verdict", "Best time"], *rows]

    rows = [
        [row.kernel, str(row.launches), str(row.solver_calls), _seconds(row.seconds)]
        for row in survey.loops
    ]
    header = ["Kernel", "Launches", "Solver calls", "Time, with compiling"]
    yield "Launches with changing sizes and scalars", [header, *rows]


def _summary(survey: Survey) -> Table:
    rows = []
    for scope, figures in survey.figures().items():
        misses = figures.misses(TARGET)
        verdict = f"short: {', '.join(misses)}" if misses else "met"
        rows.append([_SCOPES[scope], *_cells(figures), verdict])
    if rows:
        rows.append(["target", *_cells(TARGET), ""])
    return [["For", "Wrong", "Decided", "Median", "Worst", "Verdict"], *rows]


def _cells(figures: Figures) -> list[str]:
    times = _seconds(figures.median_seconds), _seconds(figures.worst_seconds)
    return [str(figures.wrong), f"{figures.decided:.1%}", *times]


def _which(outcome: Outcome) -> tuple[str, str]:
    return outcome.case.name, _SCOPES[outcome.scope]


def _seconds(value: float) -> str:
    return f"{value:.3f} s"


def _reason(message: str) -> str:
    """The sentence of a finding that says why it is unknown, or else its first."""
    lines = [line.strip() for line in message.splitlines()]
    return next((line for line in lines if line.startswith("It is not proved")), lines[0])
