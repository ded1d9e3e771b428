"""An audit as text or as JSON, and the manual's matrix."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from surak.runtime import capabilities, emit
from surak_conformance.audit import AUDITED
from surak_conformance.audit.judging import RUNNERS, Audit, Cell, claim
from surak_conformance.audit.rows import ROWS

_MARKS = {
    "run on the host": "host",
    "run on a driver": "driver",
    "run in a model": "model",
    "only emitted": "not run",
}
KEY = (
    "host, driver, model: available, and a witness run there agrees with the interpreter. "
    "not run: only emitted. no: refused, and the refusal was provoked. ?: unknown, so refused."
)


def as_json(audit: Audit) -> dict[str, Any]:
    def cells(columns: Mapping[str, Sequence[Cell]]) -> dict[str, Any]:
        return {name: [asdict(cell) for cell in column] for name, column in columns.items()}

    findings = [{"where": who, **asdict(cell)} for who, cell in audit.findings]
    return {"targets": cells(audit.targets), "devices": cells(audit.devices), "findings": findings}


def as_text(audit: Audit) -> str:
    lines: list[str] = []
    for title, columns in (("Target", audit.targets), ("Device", audit.devices)):
        lines += [*_table(title, columns), ""] if columns else []
    return "\n".join([*lines, textwrap.fill(KEY, 100), "", reasons(audit), summary(audit)])


def reasons(audit: Audit) -> str:
    lines = [f"{name}: {capabilities.describe(name).description}" for name in audit.devices]
    for who, columns in (("target", audit.targets), ("device", audit.devices)):
        lines += [
            note for name, cells in columns.items() for note in _notes(f"{who} {name}", cells)
        ]
    lines.append("")
    lines += [f"{x.finding.upper()}: {x.feature} on {who}: {x.detail}" for who, x in audit.findings]
    return "\n".join(lines)


def summary(audit: Audit) -> str:
    cells = [x for column in (*audit.targets.values(), *audit.devices.values()) for x in column]
    untested = sum(cell.evidence == "only emitted" for cell in cells)
    count = len(audit.findings)
    tested = f"{len(cells) - untested} claims tested, {untested} not run"
    return f"{tested}: {count or 'no'} finding{'s' * (count != 1)}."


def _table(title: str, columns: Mapping[str, Sequence[Cell]]) -> Iterator[str]:
    rows = [[title, *columns]]
    rows += [[x[0].feature, *map(mark, x)] for x in zip(*columns.values(), strict=True)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(text.ljust(n) for text, n in zip(row, widths, strict=True)).rstrip()


def mark(cell: Cell) -> str:
    if cell.finding:
        return "STALE" if cell.finding == "stale refusal" else "FALSE"
    return _MARKS.get(cell.evidence) or ("?" if cell.answer.state == "unknown" else "no")


def _notes(who: str, cells: Sequence[Cell]) -> Iterator[str]:
    """Features with one reason share a note."""
    features: dict[str, list[str]] = {}
    for cell in cells:
        why = [f"{cell.answer.kind}: {cell.answer.source}"] * (cell.evidence == "refused")
        if text := "\n".join([*why, cell.detail]).strip():
            features.setdefault(text, []).append(cell.feature)
    for text, names in features.items():
        yield f"\n{who}, {'every feature' if len(names) == len(ROWS) else ', '.join(names)}"
        yield textwrap.indent(text, "  ")


def matrix() -> str:
    """What each target's language has, as Markdown. It is the same on every machine."""
    lines = [["Feature", *(f"`{target}`" for target in AUDITED)], ["---"] * (1 + len(AUDITED))]
    lines.append(["*Evidence*", *(f"*{RUNNERS[target][1]}*" for target in AUDITED)])
    reasons: dict[tuple[str, str], list[str]] = {}
    for row in ROWS:
        answers = {t: claim(row, partial(emit.target_answer, t))[1] for t in AUDITED}
        lines.append([row.name, *("yes" if x.is_available else "**no**" for x in answers.values())])
        for target, answer in answers.items():
            if not answer.is_available:
                reasons.setdefault((target, answer.source), []).append(row.name)
    lines += [[], ["Target", "Lacks", "Source"], ["---"] * 3]
    lines += [[f"`{t}`", ", ".join(names), why] for (t, why), names in sorted(reasons.items())]
    return "".join(f"| {' | '.join(line)} |\n" if line else "\n" for line in lines)
