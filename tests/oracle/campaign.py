"""Runs many seeds on a device, and leaves a shrunk script for each one that fails.

From tests/:  python -m oracle.campaign FIRST COUNT [DEVICE] [--shrink SECONDS]
"""

import argparse
import multiprocessing
import os
import re
import runpy
import sys
import tempfile
from pathlib import Path

from .compare import Disagreement, disagreement
from .execute import execute
from .generate import generate
from .reproducer import script
from .scalars import Unspecified
from .shrink import shrink
from .source import IMPORTS, kernel_source

PATIENCE = 30  # seconds


def serve(connection, device, folder):
    os.environ["SURAK_CACHE_DIR"] = folder
    for case, expected in iter(connection.recv, None):
        # Python keeps source text by file name, so no name is used twice.
        with tempfile.NamedTemporaryFile("w", suffix=".py", dir=folder) as file:
            file.write(IMPORTS + kernel_source(case))
            file.flush()
            connection.send(launch_file(file.name, case, expected, device))


def launch_file(path, case, expected, device):
    try:
        kernel = runpy.run_path(path)["kernel"]
    except SyntaxError as error:
        return Disagreement("SyntaxError", str(error))
    return disagreement(kernel, case, expected, device)


class Worker:
    """Launches in another process, as miscompiled code may crash or never end."""

    def __init__(self, device, folder):
        self.device, self.folder, self.process = device, folder, None

    def start(self):
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        arguments = (theirs, self.device, self.folder)
        self.process = context.Process(target=serve, args=arguments, daemon=True)
        self.process.start()
        theirs.close()

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.join()
            self.process = None

    def judge(self, case, expected, patience=PATIENCE):
        if not self.process:
            self.start()
        self.connection.send((case, expected))
        try:
            if self.connection.poll(patience):
                return self.connection.recv()
            finding = Disagreement("a hang")
        except (EOFError, ConnectionError):
            finding = Disagreement("a crash")
        self.stop()
        return finding


def symptom(finding):
    """What must stay the same while shrinking. An error's words tell it from a broken variant's."""
    if not finding or finding.kind.startswith("a "):
        return finding and finding.kind
    return finding.kind, re.sub(r"\d+", "", finding.detail.partition("\n")[0])[:60]


def write_shrunk(worker, seed, case, finding, seconds):
    findings = {}

    def fails(variant):
        try:
            findings[variant] = worker.judge(variant, execute(variant), patience=5)
        except Unspecified:
            return False
        return symptom(findings[variant]) == symptom(finding)

    case = shrink(case, fails, seconds)
    finding = findings.get(case, finding)
    heading = f"Seed {seed} on {worker.device}: {finding.kind}. {finding.detail}"
    path = Path(tempfile.gettempdir(), f"surak_seed_{seed}_{worker.device}.py")
    path.write_text(script(case, execute(case), worker.device, heading), encoding="utf-8")
    return path


def run(worker, seeds, seconds):
    failed = []
    for seed in seeds:
        case = generate(seed)
        if finding := worker.judge(case, execute(case)):
            failed.append(seed)
            print(f"seed {seed}: {finding.kind}.", *finding.detail.splitlines()[:1], flush=True)
            print(f"  {write_shrunk(worker, seed, case, finding, seconds)}", flush=True)
    return failed


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("device", nargs="?", default="cpu")
    parser.add_argument("--shrink", type=float, default=60, help="seconds for each failure")
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        worker = Worker(options.device, folder)
        try:
            failed = run(
                worker, range(options.first, options.first + options.count), options.shrink
            )
        finally:
            worker.stop()
    print(f"{len(failed)} of {options.count} seeds failed", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
