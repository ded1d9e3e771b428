"""Runs of the suite as one HTML page, which loads nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape

from benchmarks.report import Table
from benchmarks.suite import charts, text
from benchmarks.suite.results import Result, Results

_HEAD = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Surak's benchmark suite</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; margin: 2em auto;
       max-width: 1180px; padding: 0 1em; }
h2 { border-top: 1px solid #ddd; padding-top: 1em; }
h4 { margin: 1em 0 0; }
svg { max-width: 100%; height: auto; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: 2px 12px 2px 0;
         border-bottom: 1px solid #eee; }
summary { cursor: pointer; }
.wide { overflow-x: auto; margin-bottom: 1em; }
.wide.figures td { white-space: nowrap; }
.charts { display: flex; flex-wrap: wrap; gap: 0 2em; }
.charts > * { flex: 0 1 560px; min-width: 0; }
.charts p { margin: 0; color: #666; font-size: 13px; }
</style>
</head>
<body>
<h1>Surak's benchmark suite</h1>"""

_KEY = (
    "Longer is faster. A bar is the best round, and its whisker goes back to the worst, with a "
    "tick at the median. The dashed line is the host's measured limit. Each size has its own scale."
)


def as_html(runs: list[Results]) -> str:
    parts = [_HEAD]
    for number, results in enumerate(runs, 1):
        devices = ", ".join(device.name for device in results.devices)
        name = f"{devices}, on {results.machine.get('cpu')}"
        parts.append(_plain("h2", f"Run {number}: {name}" if len(runs) > 1 else name))
        parts += _run(results)
    return "\n".join([*parts, "<h2>Method</h2>", _list(text.METHOD), "</body>\n</html>\n"])


def _run(results: Results) -> Iterator[str]:
    yield from (_plain("p", line) for line in text.heading(results))
    if targets := text.targets_table(results):
        yield from ("<h3>Targets</h3>", _table(targets, "wide"))
    yield from (f"<div>{charts.ratios(results, device.name)}</div>" for device in results.devices)
    yield _list(text.notes(results))
    yield from ("<h3>By kernel and size</h3>", _plain("p", _KEY))
    sizes = defaultdict(list)
    for row in results.rows:
        if row.entries:
            sizes[row.title].append(row)
    yield _side_by_side(_kernel(results, rows) for rows in sizes.values())
    yield "<h3>Tables</h3>"
    every_form = "Every form", text.forms_table(results.rows)
    for name, table in [*text.tables(results, every_form=False), every_form]:
        if table != targets:
            yield f"<details>{_plain('summary', name)}{_table(table, 'wide figures')}</details>"


def _kernel(results: Results, rows: list[Result]) -> str:
    shares = [
        f"{device.name} reaches {text.share(results, rows[-1], device)}"
        for device in results.devices
        if results.share(rows[-1], device)
    ]
    caption = _plain("p", f"At the last size, {', and '.join(shares)}.") if shares else ""
    return f"<section>{_plain('h4', rows[0].title)}{charts.rates(results, rows)}{caption}</section>"


def _plain(tag: str, words: str) -> str:
    return f"<{tag}>{escape(words)}</{tag}>"


def _side_by_side(parts: Iterable[str]) -> str:
    return "\n".join(['<div class="charts">', *parts, "</div>"])


def _list(items: Iterable[str]) -> str:
    return f"<ul>{''.join(_plain('li', item) for item in items)}</ul>"


def _table(table: Table, classes: str) -> str:
    lines = [
        f"<tr>{''.join(_plain('td' if number else 'th', cell) for cell in line)}</tr>"
        for number, line in enumerate(table)
    ]
    return "\n".join([f'<div class="{classes}"><table>', *lines, "</table></div>"])
