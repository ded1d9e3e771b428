"""`surak verify`: the verdicts on a file's kernels, for all launches."""

import json
import sys
from typing import Any

import surak
from surak.cli.loading import load_kernels

_REPORT_VERSION = 1


def run_verify(
    reference: str, block: tuple[int, ...] | None, device: str | None, as_json: bool
) -> int:
    """One kernel that cannot be verified does not hide the verdicts on the others."""
    reports: list[surak.VerifyReport] = []
    errors: list[dict[str, Any]] = []
    for name, kernel in load_kernels(reference).items():
        try:
            reports.append(surak.verify(kernel, block=block, device=device))
        except surak.Error as error:
            kind = type(error).__name__
            errors.append({"kernel": name, "error": kind, "message": str(error)})
            print(f"{kind}: {error}", file=sys.stderr)
        else:
            if not as_json:
                print("\n" * (len(reports) > 1) + str(reports[-1]), flush=True)
    if as_json:
        whole = {"reports": [report.to_json() for report in reports], "errors": errors}
        print(json.dumps({"version": _REPORT_VERSION, **whole}, indent=2))
    return 2 if errors else int(not all(report.proved for report in reports))
