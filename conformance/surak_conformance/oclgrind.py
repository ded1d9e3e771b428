"""Oclgrind, a simulator of OpenCL that reports races, stray accesses and divergent barriers.

It shares nothing with Surak's prover or interpreter, and sees only the launches that it runs.
"""

import os
import re
import subprocess
import sys
from collections.abc import Sequence

from surak_conformance.toolchain import ToolError

_SECONDS = 3000
_MARK = "surak-oclgrind: "
_OPTIONS = (
    "--data-races",  # with no --uniform-writes, so that equal stores do not race, as in Surak
    *("--build-options", "-cl-opt-disable"),  # it cannot run all that its optimiser makes
    *("--max-errors", "1000000"),
    *("--local-mem-size", "65536"),
)
_KINDS = {
    "race": "(Read|Write)-write data race",
    "stray access": "Invalid (read|write|memory|atomic)|Index .* exceeds static array size",
    "divergence": "Work-group divergence",
}


def announce(name: str) -> None:
    """For the program that is examined: what Oclgrind reports from now on is about this name."""
    print(f"\n{_MARK}{name}", file=sys.stderr, flush=True)


def examine(arguments: Sequence[str]) -> dict[str, set[str]]:
    """Runs Python with Oclgrind as the only OpenCL device, and gives each name's findings.

    Oclgrind ends with status 0 whatever it finds. A report of no known kind is given as it stands.
    """
    command = ["oclgrind", *_OPTIONS, sys.executable, *arguments]
    settings = {k: v for k, v in os.environ.items() if not k.startswith("OCLGRIND_")}
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=settings, timeout=_SECONDS
    )
    before, *parts = done.stderr.split(_MARK)
    if done.returncode or before.strip():
        raise ToolError(f"oclgrind ended with status {done.returncode}:\n{done.stderr[-4000:]}")
    named = (part.partition("\n") for part in parts)
    return {name: _findings(reports) for name, _, reports in named}


def _findings(reports: str) -> set[str]:
    """A report's first line is not indented."""
    return set(map(_kind, re.findall(r"^\S.*", reports, re.MULTILINE)))


def _kind(heading: str) -> str:
    return next((kind for kind, words in _KINDS.items() if re.match(words, heading)), heading)
