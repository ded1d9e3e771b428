"""A report as plain data. It is the JSON, and the table and the page are drawn from it."""

import dataclasses
from typing import Any

from surak_ledger import records, rules
from surak_ledger.claims import Check, Claim, Link
from surak_ledger.gate import Report
from surak_ledger.plan import Run

VERSION = 1

Data = dict[str, Any]


def of(report: Report) -> Data:
    return {
        "version": VERSION,
        "holds": not report.findings,
        "only": report.options.only,
        "figures": dataclasses.asdict(report.figures),
        "findings": [dataclasses.asdict(finding) for finding in report.findings],
        "claims": [_claim(report, c) for c in report.claims if c.grade != "recorded"],
        "recorded": [_recorded(report, c) for c in report.claims if c.grade == "recorded"],
        "trusted": [dataclasses.asdict(trusted) for trusted in report.trusted],
        "deep": None,
        "readme_written": report.wrote,
        "seconds": round(report.seconds, 2),
        "cpu_seconds": round(report.cpu_seconds, 2),
    }


def _common(report: Report, claim: Claim) -> Data:
    return {
        "id": claim.id,
        "file": claim.file,
        "grade": claim.grade,
        "status": report.status(claim),
        "statement": claim.statement,
        "assumptions": list(claim.assumptions),
        "induction": claim.induction,
        "bound": claim.bound,
    }


def _claim(report: Report, claim: Claim) -> Data:
    return {
        **_common(report, claim),
        "checks": [_check(report, check) for check in claim.checks],
        "links": [_link(report, link) for link in claim.links],
    }


def _recorded(report: Report, claim: Claim) -> Data:
    record = None
    if claim.record:
        present = records.digest(report.checkout, claim.record.sources)
        record = {**dataclasses.asdict(claim.record), "present_digest": present}
    return {**_common(report, claim), "record": record}


def _check(report: Report, check: Check) -> Data:
    statement = report.evidence.theorems.get(check.name, "") if check.kind == "theorem" else ""
    run = _run(report.evidence.clean.get(check))
    return {"kind": check.kind, "name": check.name, "statement": statement, **run}


def _link(report: Report, link: Link) -> Data:
    fault = None
    if link.fault:
        run = report.evidence.faulted.get((link.check, link.fault))
        clean = report.evidence.clean.get(link.check)
        is_caught = bool(run and clean and clean.outcome == "passed" and rules.is_catch(run))
        fault = {**dataclasses.asdict(link.fault), "caught": is_caught, **_run(run)}
    return {
        "kind": link.check.kind,
        "name": link.check.name,
        "model": list(link.model),
        "production": list(link.production),
        "fault": fault,
    }


def _run(run: Run | None) -> Data:
    shown = run or Run("inconclusive")
    return {
        "outcome": shown.outcome if run else "not run",
        "detail": shown.detail,
        "count": shown.count,
        "cpu_seconds": round(shown.seconds, 2),
    }
