"""Test and time Surak on this machine's GPUs, and write one report.

Exit 0: every step passed; 1: a step failed; 2: no GPU, or bad usage.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import surak as sk

JSON_VERSION = 1
TIMED = ("cuda", "cuda-c", "hip")  # the families that can run the twins

_ROOT = Path(__file__).parents[2]
_KEPT_CHARACTERS = 20_000


@dataclass(frozen=True)
class Step:
    command: list[str]
    status: int
    report: Any  # the JSON that it made, if any
    output: str  # the end of whatever else it printed


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _make_parser()
    options = parser.parse_args(arguments)
    if options.count < 1:
        parser.error("--count must be at least 1")
    if options.json.is_dir() or not os.access(options.json.parent, os.W_OK):
        parser.error(f"cannot write {options.json}")
    listing = run_module(["surak", "devices", "--json"])
    if listing.report is None:
        print(f"`surak devices` failed:\n{listing.output}", file=sys.stderr)
        return 1
    present = [each for each in listing.report["devices"] if each["is_gpu"]]
    for absent in listing.report["absent"]:
        print(f"{absent['name']} is absent: {absent['cause']}. {absent['remedy']}", file=sys.stderr)
    if not present:
        print("There is no GPU here, so nothing was run and no report written.", file=sys.stderr)
        return 2

    steps = {each["name"]: _examine(each["name"], options) for each in present}
    passed = not any(step.status for done in steps.values() for step in done.values())
    report = {
        "version": JSON_VERSION,
        "surak": sk.__version__,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "passed": passed,
        "devices": listing.report,
        "steps": steps,
    }
    options.json.write_text(json.dumps(report, indent=2, default=asdict) + "\n")
    print(f"{'Every step passed' if passed else 'A step FAILED'}. The report is {options.json}.")
    return 0 if passed else 1


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/on-gpu", description=__doc__)
    add = parser.add_argument
    add("--json", type=Path, default=Path("gpu-report.json"), metavar="FILE", help="(%(default)s)")
    add("--count", type=int, default=2000, metavar="N", help="kernels to conform (%(default)s)")
    add("--no-install", action="store_true", help="use the environment of $PYTHON, or else .venv")
    return parser


def _examine(device: str, options: argparse.Namespace) -> dict[str, Step]:
    """Each step has its own process, since a fault on a GPU can spoil all later calls to it."""
    folder = str(options.json.parent.absolute())
    conform = ["--count", str(options.count), "--output", folder, "--json"]
    steps = {}
    with tempfile.TemporaryDirectory() as scratch:
        times = Path(scratch, "times.json")
        timing = ["benchmarks", "--gpu-time", "--device", device, "--json", str(times)]
        for name, command, report in (
            ("conform", ["surak", "conform", "--device", device, *conform], None),
            ("audit", ["surak", "audit", "--device", device, "--json"], None),
            ("tests", ["pytest", "-q", "--on", device], None),
            *[("time", timing, times)] * (device.partition(":")[0] in TIMED),
        ):
            print(f"{device}: {name}", end=" ", flush=True)
            steps[name] = step = run_module(command, report)
            print(f"FAILED with status {step.status}:\n{step.output}" if step.status else "passed")
    return steps


def run_module(command: list[str], report_file: Path | None = None) -> Step:
    """Its JSON is in the file, if one is named, and otherwise may be what it prints."""
    done = subprocess.run(
        [sys.executable, "-m", *command], cwd=_ROOT, capture_output=True, text=True
    )
    try:
        report = json.loads(report_file.read_text() if report_file else done.stdout)
    except (OSError, ValueError):
        report = None
    output = done.stderr + (done.stdout if report_file or report is None else "")
    return Step(command, done.returncode, report, output[-_KEPT_CHARACTERS:])


if __name__ == "__main__":
    sys.exit(main())
