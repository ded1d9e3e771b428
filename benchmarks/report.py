"""A run as tables, and as JSON."""

import json
import math
from collections.abc import Iterator
from statistics import median

from benchmarks.model import Row, Run

JSON_VERSION = 1

Table = list[list[str]]


def as_json(run: Run, machine: dict[str, object]) -> str:
    document = {
        "version": JSON_VERSION,
        "machine": machine,
        "device": run.device,
        "rounds": run.rounds,
        "small": run.small,
        "rows": [_json_row(run, row) for row in run.rows],
        "skipped": run.skipped,
        "errors": run.errors,
    }
    return json.dumps(document, indent=2) + "\n"


def _json_row(run: Run, row: Row) -> dict[str, object]:
    workload = row.workload
    return {
        "name": workload.name,
        "size": row.size,
        "unit": f"seconds per {workload.unit}",
        "surak": _json_samples(row.surak),
        "peer": {"name": workload.peer.name, **_json_samples(row.peer)} if row.peer else None,
        "ratio": row.ratio,
        "target": workload.target,
        "verdict": run.verdict(row),
    }


def _json_samples(samples: list[float]) -> dict[str, object]:
    return {"minimum": min(samples), "median": median(samples), "samples": samples}


def as_text(run: Run, machine: dict[str, object], markdown: bool) -> str:
    parts = [_heading(run, machine)]
    for title, targeted in (("Targets", True), ("Other kernels", False)):
        rows = [row for row in run.rows if (row.workload.target is not None) == targeted]
        if rows:
            table = _table(run, rows, targeted)
            parts += (
                [f"### {title}", markdown_table(table)]
                if markdown
                else [title, aligned_table(table)]
            )
    if notes := list(_notes(run)):
        parts.append("\n".join(f"- {note}" if markdown else note for note in notes))
    return "\n\n".join(parts)


def _heading(run: Run, machine: dict[str, object]) -> str:
    facts = {**machine, "device": run.device, "rounds": run.rounds}
    lines = [
        "; ".join(f"{name.replace('_', ' ')}: {value}" for name, value in facts.items()) + ".",
        "Each figure is the best round, with the median in brackets.",
    ]
    if run.with_peers:
        lines.append("The ratio is the peer's least time over Surak's: above 1, Surak is faster.")
    if run.small:
        lines.append("These are small sizes, to which the targets do not apply.")
    return "\n".join(lines)


def _table(run: Run, rows: list[Row], targeted: bool) -> Table:
    header = ["Row", "Size", "Surak"]
    if run.with_peers:
        header += ["Peer", "Peer's figure", "Ratio"]
        if targeted and not run.small:
            header += ["Target", "Verdict"]
    return [header, *(list(_cells(run, row)) for row in rows)]


def _cells(run: Run, row: Row) -> Iterator[str]:
    workload = row.workload
    yield from (workload.name, row.size, _figure(row.surak, workload.unit))
    if row.ratio is not None:
        yield from (workload.peer.name, _figure(row.peer, workload.unit), f"{digits(row.ratio)}x")
    if verdict := run.verdict(row):
        yield from (f"{workload.target:.3g}x", verdict)


def _figure(samples: list[float], unit: str) -> str:
    best, middle = min(samples), median(samples)
    if unit == "thread":
        return f"{digits(1 / best)} ({digits(1 / middle)}) threads/s"
    scale, name = (1e6, "µs") if unit == "launch" else (1e3, "ms")
    return f"{digits(best * scale)} ({digits(middle * scale)}) {name}"


def digits(value: float) -> str:
    """Three significant digits, never with an exponent."""
    places = 2 - math.floor(math.log10(value))
    return f"{round(value, places):,.{max(places, 0)}f}"


def _notes(run: Run) -> Iterator[str]:
    yield from (f"Skipped {name}: {reason}." for name, reason in run.skipped.items())
    yield from (f"ERROR in {name}: {error}" for name, error in run.errors.items())


def markdown_table(table: Table) -> str:
    header, *body = table
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *body])


def aligned_table(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in table)
