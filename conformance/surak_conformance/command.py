"""`surak conform`."""

import argparse
import importlib.util
import json
import math
import os
import random
from collections.abc import Callable
from pathlib import Path

from surak.cli.loading import BadInput

_USUAL_SECONDS = 30
_MOST_JOBS = 256
_INTERRUPTED = 130


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    """Runs for every `surak` command, so this module imports nothing slow or optional."""
    summary = "run generated kernels on a device, against the model"
    parser = add_parser("conform", help=summary, description=summary)
    add = parser.add_argument
    add("--verdicts", action="store_true", help="test the prover's verdicts, on kernels with bugs")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--device", metavar="D", help="beside the interpreter (default: SURAK_DEVICE, or cpu)")
    where(
        "--target",
        action="append",
        choices=("ptx", "cuda", "wgsl", "metal", "hip", "hip-wave64"),
        help="run this target's code with no GPU, in a model, a browser or a C++ shim; "
        "may be repeated",
    )
    add(
        "--seconds",
        type=_number(float, math.ulp(0), math.inf, "a number above 0"),
        metavar="N",
        help=f"start no kernel after this long (default: {_USUAL_SECONDS}, or none with --count)",
    )
    add(
        "--count",
        type=_number(int, 1, 2**31, "a whole number from 1 to 2**31 - 1"),
        metavar="N",
        help="stop after this many distinct kernels",
    )
    add(
        "--seed",
        type=_number(int, 0, 2**64, "a whole number from 0 to 2**64 - 1"),
        metavar="S",
        help="which kernels to run (default: a random seed, which the report gives)",
    )
    add(
        "--jobs",
        type=_number(int, 1, _MOST_JOBS + 1, f"a whole number from 1 to {_MOST_JOBS}"),
        default=1,
        metavar="N",
        help="worker processes (default: 1)",
    )
    add(
        "--output",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="where to write a script for each failure (default: here)",
    )
    add("--json", action="store_true", help="print the report as JSON")
    parser.set_defaults(run=_conform)


def _number(
    parse: Callable[[str], float], least: float, beyond: float, wanted: str
) -> Callable[[str], float]:
    def checked(text: str) -> float:
        try:
            if least <= (number := parse(text)) < beyond:
                return number
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return checked


def _conform(options: argparse.Namespace) -> int:
    if importlib.util.find_spec("hypothesis") is None:
        raise BadInput("conform needs Hypothesis; install it with: pip install 'surak[harness]'")
    from surak_conformance import driver_caches
    from surak_conformance.kernels import campaign, report, runners
    from surak_conformance.verdicts import report as verdict_report
    from surak_conformance.verdicts.campaign import VerdictCampaign

    _check_writable(options.output)
    driver_caches.keep_out_of_home()
    if options.target and options.verdicts:
        raise BadInput("--verdicts tests the prover, which has no target; leave one option out")
    chosen, subgroup_size = (
        runners.for_targets(options.target)
        if options.target
        else runners.for_device(options.device)
    )
    plan = campaign.Plan(
        chosen,
        subgroup_size,
        seed=random.randrange(10**6) if options.seed is None else options.seed,
        output=options.output,
        count=options.count or math.inf,
        seconds=options.seconds or (math.inf if options.count else _USUAL_SECONDS),
        jobs=options.jobs,
        flaws=runners.flaws_of(chosen),
        lacks=runners.lacked_by(chosen),
    )
    if plan.flaws and options.verdicts:
        raise BadInput(f"{', '.join(plan.flaws)} is relaxed, and --verdicts needs an exact device")
    with report.progress_bar(plan) as show:
        tally = (VerdictCampaign if options.verdicts else campaign.Campaign)(plan).run(show)
    teller = verdict_report if options.verdicts else report
    if options.json:
        print(json.dumps(teller.as_json(plan, tally), indent=2))
    else:
        teller.print_text(plan, tally)
    return 1 if tally.failures else _INTERRUPTED if tally.interrupted else 0


def _check_writable(folder: Path) -> None:
    """The folder is made only for a failure, which would be too late to learn that it cannot be."""
    there = next(x for x in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(x))
    if not (there.is_dir() and os.access(there, os.W_OK | os.X_OK)):
        raise BadInput(f"{there} is not a folder that can be written to; name one with --output")
