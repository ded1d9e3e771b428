"""`--suite`: its options, and what it does with them."""

import argparse
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from benchmarks.suite import charts, entries, measuring, page, results, summary, text
from benchmarks.suite.measuring import Plan
from benchmarks.suite.results import Device, Results
from benchmarks.suite.rows import ROWS, Row
from surak.drivers import registry

_ROUNDS, _QUICK_ROUNDS = 7, 3
_QUICK_PEERS = ["numba", "pocl", "numpy"]
OPTIONS = ("quick", "main_size", "floats", "peers", "html", "chart", "load")


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("with --suite").add_argument
    add(
        "--quick",
        action="store_true",
        help="the middle size, default floats, one form each, and Numba, PoCL and NumPy as peers",
    )
    add("--main-size", action="store_true", help="only the size that the targets are set for")
    add("--floats", choices=["default", "fastmath"], help="only the rows with these floats")
    add("--peers", metavar="P,Q", help=f"only these, of {', '.join(entries.PEERS)}")
    add("--html", type=Path, metavar="FILE", help="also write a page of charts")
    add("--chart", type=Path, metavar="FILE", help="also write the summary chart, as SVG")
    add(
        "--load",
        type=Path,
        action="append",
        metavar="FILE",
        help="run nothing, and report on what --json wrote; give it again for more on one page",
    )


def prepare(options: argparse.Namespace) -> Callable[[], int]:
    """Raises ValueError or sk.Error for bad usage, before anything is timed."""
    if options.list:
        names = dict.fromkeys(row.name for row in _rows(options))
        return lambda: print("\n".join(names)) or 0
    if not options.load:
        plan = _plan(options)
        return lambda: _report([measuring.measure(plan)], options)
    choices = (
        "names",
        "devices",
        "rounds",
        "small",
        "only",
        "quick",
        "main_size",
        "floats",
        "peers",
    )
    if any(getattr(options, choice) for choice in choices):
        raise ValueError("--load runs nothing, so it takes no choice of rows, sizes or contenders")
    if len(options.load) > 1 and (options.json or options.chart):
        raise ValueError("--json and --chart are of one run, so they take one --load")
    runs = [_load(path) for path in options.load]
    return lambda: _report(runs, options)


def _load(path: Path) -> Results:
    try:
        return results.from_json(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def _plan(options: argparse.Namespace) -> Plan:
    if options.small and options.main_size:
        raise ValueError("--small and --main-size are different sizes; give one")
    scales = ("between",) if options.quick else ("cache", "between", "main")
    if options.small or options.main_size:
        scales = ("tiny",) if options.small else ("main",)
    rounds = options.rounds or (_QUICK_ROUNDS if options.quick else _ROUNDS)
    names = options.devices or [os.environ.get("SURAK_DEVICE") or "cpu"]
    devices = [_device(name) for name in dict.fromkeys(map(registry.canonical, names))]
    return Plan(_rows(options), scales, devices, _peers(options), rounds, not options.quick)


def _device(name: str) -> Device:
    info = registry.device(name).info()
    return Device(name, info.description, info.is_gpu)


def _rows(options: argparse.Namespace) -> list[Row]:
    floats = options.floats or ("default" if options.quick else None)
    rows = [row for row in ROWS if floats is None or row.fastmath == (floats == "fastmath")]
    wanted: list[Row] = []
    for name in options.names:
        exact = [row for row in rows if name in (row.name, row.workload)]
        if not (found := exact or [row for row in rows if name in row.name]):
            raise ValueError(f"no row matches {name!r}; --suite --list names the rows")
        wanted += found
    return [row for row in rows if not options.names or row in wanted]


def _peers(options: argparse.Namespace) -> list[str]:
    if options.only:
        if options.peers:
            raise ValueError("--only surak runs no peers, so it takes no --peers")
        return []
    if options.peers is None:
        return _QUICK_PEERS if options.quick else list(entries.PEERS)
    names = options.peers.lower().split(",")
    if unknown := [name for name in names if name not in entries.PEERS]:
        raise ValueError(f"there is no peer {unknown[0]!r}; choose from {', '.join(entries.PEERS)}")
    return [name for name in entries.PEERS if name in names]


def _report(runs: list[Results], options: argparse.Namespace) -> int:
    if options.json:
        targets = [asdict(line) for line in summary.lines(runs[0])]
        options.json.write_text(results.as_json(runs[0], targets=targets), encoding="utf-8")
    print("\n\n".join(text.as_text(run, options.markdown) for run in runs))
    if options.html:
        options.html.write_text(page.as_html(runs), encoding="utf-8")
    if options.chart:
        options.chart.write_text(charts.ratios(runs[0]) + "\n", encoding="utf-8")
    return 1 if any(run.errors for run in runs) else 0
