"""What the figures were measured on."""

import contextlib
import os
import platform
import subprocess
from importlib import metadata
from pathlib import Path

import surak as sk
from benchmarks.model import Run


def describe(run: Run) -> dict[str, object]:
    facts = host()
    for row in run.rows:
        if row.peer:
            facts |= row.workload.peer.facts()
    return facts


def host() -> dict[str, object]:
    return {
        "cpu": _cpu_model(),
        "cores": usable_cores(),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "surak": sk.__version__,
        "numpy": metadata.version("numpy"),
        "llvmlite": metadata.version("llvmlite"),
    }


def _cpu_model() -> str:
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        if platform.system() == "Darwin":
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True).strip()
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
