"""Time Surak beside its peers, judge its prover, or compare its GPU code with hand-written CUDA C.

Exit 0: no row failed; 1: a row failed, or a verdict is wrong; 2: bad usage.
"""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import surak as sk
from benchmarks import machine, report, timing
from benchmarks.contenders import Failure
from benchmarks.gpu import code as gpu_code
from benchmarks.gpu import command as gpu_command
from benchmarks.gpu.twins import TWINS
from benchmarks.model import Run, Workload
from benchmarks.suite import command as suite_command
from benchmarks.verdicts import report as verdicts_report
from benchmarks.verdicts import survey
from benchmarks.workloads import WORKLOADS, streaming

ROUNDS = 9


def main() -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args()
    if options.suite:
        with usage_errors(parser):
            check_options(options)
            run_suite = suite_command.prepare(options)
        return run_suite()

    is_gpu = options.gpu_code or options.gpu_time
    with usage_errors(parser):
        known = survey.NAMES if options.verdicts else [workload.name for workload in WORKLOADS]
        chosen = select(options.names, list(TWINS) if is_gpu else known)
        check_options(options)
        options.rounds = options.rounds or ROUNDS
        options.device = options.devices[0] if options.devices else None
        if not is_gpu:
            use_device(options.device)
        elif not options.list:
            compare_with_twins = gpu_command.prepare(options)
    if options.list:
        print("\n".join(chosen))
        return 0
    if is_gpu:
        return compare_with_twins(chosen)

    device = os.environ.get("SURAK_DEVICE") or "cpu"
    run = Run(device, options.rounds, options.small, with_peers=options.only is None)
    if options.verdicts:
        return judge_prover(run, chosen, options)
    for workload in WORKLOADS:
        if workload.name in chosen:
            add_row(run, workload)
    description = machine.describe(run)
    print(report.as_text(run, description, options.markdown))
    if options.json:
        options.json.write_text(report.as_json(run, description))
    return 1 if run.errors else 0


@contextlib.contextmanager
def usage_errors(parser: argparse.ArgumentParser) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        parser.error(str(error))
    except sk.Error as error:
        parser.error(f"{error.cause}. {error.remedy}")


def judge_prover(run: Run, names: list[str], options: argparse.Namespace) -> int:
    found, description = survey.measure(names, run.rounds), machine.describe(run)
    print(verdicts_report.as_text(found, description, options.markdown))
    if options.json:
        options.json.write_text(verdicts_report.as_json(found, description))
    return 1 if found.has_wrong_verdict else 0


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a row's name, or else a part of several names")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--suite", action="store_true", help="time 22 workloads against every peer at once")
    mode("--verdicts", action="store_true", help="judge the prover on kernels of known truth")
    mode("--gpu-code", action="store_true", help="compare our GPU code's size; needs no GPU")
    mode("--gpu-time", action="store_true", help="compare its speed, on the GPU of --device")
    add("--sm", type=int, choices=gpu_code.ARCHITECTURES, help="--gpu-code for this one alone")
    add("--listings", type=Path, metavar="DIR", help="keep --gpu-code's PTX and SASS in DIR")
    add("--list", action="store_true", help="print the rows' names and stop")
    add("--json", type=Path, metavar="FILE", help="also write every sample to FILE")
    add("--markdown", action="store_true", help="print the tables as Markdown")
    add("--rounds", type=int, metavar="N", help="timed runs of each contender (9; --suite 7)")
    add(
        "--device",
        dest="devices",
        action="append",
        metavar="D",
        help="Surak's device, for all but the interpreter's rows (cpu); --suite takes several",
    )
    add("--small", action="store_true", help="tiny sizes, which only show that the rows work")
    add("--only", choices=["surak"], help="run no peers")
    suite_command.add_options(parser)
    return parser


def select(names: list[str], known: list[str]) -> list[str]:
    wanted: set[str] = set()
    for name in names:
        found = [name] if name in known else [row for row in known if name in row]
        if not found:
            raise ValueError(f"no row matches {name!r}; --list names the rows")
        wanted.update(found)
    return [row for row in known if not names or row in wanted]


def check_options(options: argparse.Namespace) -> None:
    if options.rounds is not None and options.rounds < 1:
        raise ValueError("--rounds must be at least 1")
    if options.verdicts and (options.small or options.only):
        raise ValueError("--verdicts has one size and no peers, so it takes no --small or --only")
    if (options.sm or options.listings) and not options.gpu_code:
        raise ValueError("--sm and --listings are only for --gpu-code")
    if not options.suite:
        if given := [name for name in suite_command.OPTIONS if getattr(options, name)]:
            raise ValueError(f"--{given[0].replace('_', '-')} is only for --suite")
        if len(options.devices or ()) > 1:
            raise ValueError("only --suite takes more than one --device")
    for path in (options.json, options.html, options.chart):
        if path and (path.is_dir() or not os.access(path.parent, os.W_OK)):
            raise ValueError(f"cannot write {path}")


def use_device(device: str | None) -> None:
    """Choose by the environment: launches stay as users write them, and child processes follow."""
    if device:
        os.environ["SURAK_DEVICE"] = device
    # A launch of no threads compiles no code, but does refuse an unknown device.
    nothing = np.zeros(0, np.float32)
    streaming.saxpy_kernel.over(0)(1.0, nothing, nothing.copy())


def add_row(run: Run, workload: Workload) -> None:
    if run.with_peers and (reason := workload.peer.missing()):
        run.skipped[workload.name] = reason
        return
    print(f"timing {workload.name}", file=sys.stderr)
    try:
        run.rows.append(timing.measure(workload, run))
    except (Failure, sk.Error) as error:
        run.errors[workload.name] = str(error)


if __name__ == "__main__":
    sys.exit(main())
