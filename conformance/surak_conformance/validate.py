"""`surak validate`: that the PTX for a file's kernels does what their lowered IR does."""

import argparse
import json
import sys
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import surak
from surak.cli import _sizes

if TYPE_CHECKING:
    from surak_proofs.validation import Report

_REPORT_VERSION = 1


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    """Runs for every `surak` command, so this module imports nothing slow."""
    summary = "prove that kernels' PTX does what their lowered IR does"
    parser = add_parser("validate", help=summary, description=summary)
    parser.add_argument("kernels", metavar="FILE[:KERNEL]", help="a Python file, which is imported")
    which = parser.add_mutually_exclusive_group().add_argument
    which(
        "--block", type=_sizes, metavar="X[,Y[,Z]]", help="256, 16,16 or 8,8,4 by the ids it uses"
    )
    which(
        "--run",
        action="store_true",
        dest="as_script",
        help="run FILE as a script, and take what it launches",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.set_defaults(run=_validate)


def _validate(options: argparse.Namespace) -> int:
    """One kernel that cannot be emitted does not hide the verdicts on the others."""
    from surak_conformance import emissions
    from surak_proofs.validation import SCOPE, validate

    reports: list[dict[str, Any]] = []
    errors: list[dict[str, Any]] = []
    reference, block = options.kernels, options.block
    wanted = (
        emissions.launched(reference) if options.as_script else emissions.defined(reference, block)
    )
    for name, emit in wanted:
        try:
            code = emit()
        except surak.Error as error:
            kind = type(error).__name__
            errors.append({"kernel": name, "error": kind, "message": str(error)})
            print(f"{kind}: {error}", file=sys.stderr)
            continue
        report, variant = validate(code), emissions.describe(code)
        reports.append({**report.to_json(), "variant": variant})
        if not options.json:
            print(_text(report, variant), flush=True)
    if options.json:
        whole = {"version": _REPORT_VERSION, "scope": SCOPE, "reports": reports, "errors": errors}
        print(json.dumps(whole, indent=2))
    elif reports:
        notes = (textwrap.fill(x, 100, initial_indent="- ", subsequent_indent="  ") for x in SCOPE)
        print("", *notes, sep="\n")
    return 2 if errors else int(any(report["verdict"] != "validated" for report in reports))


def _text(report: "Report", variant: str) -> str:
    lines = [str(finding) for finding in report.findings]
    if not lines:
        lines.append(
            f"effects matched: {report.effects}; loops, for any trip count: {report.loops}"
        )
    if report.routines:
        lines.append(f"routines validated: {', '.join(report.routines)}")
    if report.trusted:
        lines.append(f"native code, which is trusted: {', '.join(report.trusted)}")
    return f"{variant}: {report.verdict}\n" + textwrap.indent("\n".join(lines), "  ")
