"""A report as plain data. It is the JSON, and the table and the page are drawn from it."""

import dataclasses
from collections import Counter
from typing import Any

from surak_ledger import records, rules
from surak_ledger.claims import Check, Claim, Link
from surak_ledger.gate import Report
from surak_ledger.plan import ANSWERS, Run

VERSION = 1
_TARGET_KILL_RATE = 0.9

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
        "deep": _deep(report) if report.options.deep else None,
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
    linked = [*rules.linked(claim, report.evidence), *(link.check for link in claim.links)]
    return {
        **_common(report, claim),
        "checks": [_check(report, check, check in linked) for check in claim.checks],
        "links": [_link(report, link) for link in claim.links],
    }


def _recorded(report: Report, claim: Claim) -> Data:
    record = None
    if claim.record:
        present = records.digest(report.checkout, claim.record.sources)
        record = {**dataclasses.asdict(claim.record), "present_digest": present}
    return {**_common(report, claim), "record": record}


def _check(report: Report, check: Check, is_linked: bool) -> Data:
    statement = report.evidence.theorems.get(check.name, "") if check.kind == "theorem" else ""
    run = _run(report.evidence.clean.get(check))
    return {
        "kind": check.kind,
        "name": check.name,
        "statement": statement,
        "linked": is_linked,
        **run,
    }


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


def _deep(report: Report) -> Data:
    theorems: list[Data] = [
        {"name": name, **{a: opinion.answers[a] for a in ANSWERS}, "notes": opinion.notes}
        for name, opinion in sorted(report.evidence.opinions.items())
    ]
    totals = {answer: sum(each[answer] for each in theorems) for answer in ANSWERS}
    return {"cvc5": {"queries": totals, "theorems": theorems}, "mutation": _mutation(report)}


def _mutation(report: Report) -> Data:
    fates = sorted(report.evidence.fates.items(), key=lambda item: (item[0].file, item[0].start))
    ends = Counter(fate.outcome for _, fate in fates)
    tried = len(fates) - ends["invalid"]
    cases = {c: run for runs in report.evidence.surveyed.values() for c, run in runs.items()}
    is_sample = len(fates) < report.possible_mutants
    return {
        "possible": report.possible_mutants,
        "is_sample": is_sample,
        "seed": report.options.seed if is_sample else None,
        "tried": tried,
        "invalid": ends["invalid"],
        "killed": ends["killed"],
        "killed_by": dict(Counter(fate.how for _, fate in fates if fate.outcome == "killed")),
        "killed_by_deep_tests": sum(fate.by_deep_test for _, fate in fates),
        "deep_cases": len(cases),
        "deep_cases_left_out": sorted(c for c, run in cases.items() if run.outcome != "passed"),
        "unreached": ends["unreached"],
        "kill_rate": ends["killed"] / tried if tried else None,
        "target": _TARGET_KILL_RATE,
        "survivors": [
            {
                **{key: getattr(mutant, key) for key in ("file", "line", "symbol", "old", "new")},
                "reached": fate.outcome == "survived",
            }
            for mutant, fate in fates
            if fate.outcome in ("survived", "unreached")
        ],
    }
