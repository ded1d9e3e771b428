"""The prover's verdicts on a case, held against its truth."""

import time
from dataclasses import dataclass

import surak as sk
from benchmarks.verdicts.case import PROPERTIES, Case, Scope


@dataclass(frozen=True)
class Outcome:
    case: Case
    scope: Scope
    verdicts: dict[str, str]
    reasons: dict[str, str]  # for each property that is not proved
    seconds: float
    cpu_seconds: float

    @property
    def wrong(self) -> list[str]:
        """The properties that are proved though they fail, or refuted though they hold."""
        fails = self.case.fails[self.scope]
        # What a barrier orders has no meaning once it diverges.
        moot = ("races", "init") if "barriers" in fails else ()
        return [
            name
            for name in PROPERTIES
            if name not in moot
            and self.verdicts[name] == ("proved" if name in fails else "refuted")
        ]

    @property
    def undecided(self) -> list[str]:
        """What stands between this and a full answer: its bug refuted, or else all five proved."""
        if fails := self.case.fails[self.scope]:
            return [] if self.verdicts[fails[0]] == "refuted" else [fails[0]]
        return [name for name in PROPERTIES if self.verdicts[name] != "proved"]


def judge(case: Case, scope: Scope) -> Outcome:
    """Verify a fresh kernel. The time includes reading its source, and replaying a witness."""
    kernel, args = case.kernel(), case.arguments()
    started, cpu_started = time.perf_counter(), time.process_time()
    if scope == "launch":
        report = sk.verify(kernel, case.grid, case.block, *args)
    else:
        report = sk.verify(kernel, block=case.block)
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    reasons = {
        finding.property: str(finding.error)
        for finding in reversed(report.findings)
        if finding.verdict != "proved" and finding.verdict == report.verdicts[finding.property]
    }
    return Outcome(case, scope, dict(report.verdicts), reasons, seconds, cpu_seconds)
