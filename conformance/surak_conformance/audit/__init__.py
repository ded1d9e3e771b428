"""`surak audit`: what each target and device says that it can do, put to the test."""

import argparse
import json
import warnings
from collections.abc import Callable

import surak
from surak.cli import _sizes
from surak.cli.loading import BadInput
from surak.drivers import registry
from surak.runtime.emit import TARGETS

_REPORT_VERSION = 1
AUDITED = tuple(target for target in TARGETS if target != "ir")


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    """Runs for every `surak` command, so this module imports nothing slow."""
    summary = "test what each target and device claims and refuses, or place a file's kernels"
    parser = add_parser("audit", help=summary, description=summary)
    add = parser.add_argument
    add("kernels", nargs="?", metavar="FILE[:KERNEL]", help="say where these can run, and why not")
    add("--device", action="append", metavar="D", help="only this one; may be repeated")
    add("--target", action="append", choices=AUDITED, help="only this one; may be repeated")
    add("--block", type=_sizes, metavar="X[,Y[,Z]]", help="for FILE (default: as `surak verify`)")
    add("--json", action="store_true", help="print the report as JSON")
    parser.set_defaults(run=_audit)


def _audit(options: argparse.Namespace) -> int:
    from surak_conformance.audit import judging, placing, report

    if options.block and not options.kernels:
        raise BadInput("--block is for a file's kernels; name a file, or leave it out")
    is_all = not (options.device or options.target)
    devices = registry.names() if is_all else list(dict.fromkeys(map(_named, options.device or ())))
    targets = list(AUDITED if is_all else dict.fromkeys(options.target or ()))
    if options.kernels:
        places = placing.of_file(options.kernels, options.block, targets, devices)
        whole, text = placing.as_json(places), placing.as_text(places)
        is_refused = not is_all and any(place.is_refused for place in places)
        status = 2 if any(place.error for place in places) else int(is_refused)
    else:
        devices = [name for name in devices if name.partition(":")[0] != "interp"]
        if not (devices or targets):
            raise BadInput("the interpreter is what the others are held against; name one of them")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", surak.RelaxedWarning)  # the report says so
            audit = judging.audit(targets, devices)
        whole, text, status = report.as_json(audit), report.as_text(audit), int(any(audit.findings))
    print(json.dumps({"version": _REPORT_VERSION, **whole}, indent=2) if options.json else text)
    return status


def _named(requested: str) -> str:
    try:
        return registry.canonical(requested)
    except (surak.LaunchError, surak.Refusal) as error:
        names = ", ".join(registry.names())
        raise BadInput(f"{error.cause}; give --device one of {names}") from None
