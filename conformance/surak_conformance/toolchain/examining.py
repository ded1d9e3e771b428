"""Probing the tools, each in a process of its own."""

import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from surak_conformance.toolchain.programs import SECONDS, MissingTool
from surak_conformance.toolchain.table import TOOLS


def in_ci() -> bool:
    return bool(os.environ.get("CI"))


def _examine_here(name: str) -> None:
    tool = TOOLS[name]
    try:
        version = tool.version()
        tool.probe()
        verdict = f"works: {version}"
    except MissingTool as error:
        verdict = f"missing: {error} ({tool.remedy})"
    except Exception as error:
        verdict = f"broken: {error}"
    print("\n" + " ".join(verdict.split()))


def examine(name: str) -> str:
    """One line, which starts with `works`, `missing` or `broken`.

    The probe has a process of its own, since a library that is broken may end it.
    """
    code = f"import sys, {__spec__.name} as tools; tools._examine_here(sys.argv[1])"
    command = [sys.executable, "-P", "-c", code, name]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        return f"broken: it gave no answer in {SECONDS} s"
    if done.returncode or not done.stdout:
        last_words = done.stderr.strip().rpartition("\n")[2]
        return f"broken: it ended its process with status {done.returncode}. {last_words}".strip()
    return done.stdout.splitlines()[-1]


def main(names: Sequence[str]) -> int:
    if unknown := [name for name in names if name not in TOOLS]:
        print(f"There is no tool {unknown[0]!r}. Choose from: {', '.join(TOOLS)}.", file=sys.stderr)
        return 2
    names = names or list(TOOLS)
    with ThreadPoolExecutor() as pool:
        verdicts = list(pool.map(examine, names))
    for name, verdict in zip(names, verdicts, strict=True):
        print(f"{name:<9} {verdict}")
    return int(in_ci() and not all(verdict.startswith("works") for verdict in verdicts))
