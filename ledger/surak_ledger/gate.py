"""Deriving a checkout's claims again."""

import resource
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from surak_ledger import launch, mutants, patches, readme, records, rules, symbols
from surak_ledger.checkout import BadLedger, Checkout
from surak_ledger.claims import Claim, Trusted, read_claims, read_trusted
from surak_ledger.plan import Evidence, Mutant, Plan


@dataclass(frozen=True)
class Options:
    jobs: int = 1
    timeout: float = 300.0
    only: str | None = None
    write: bool = False
    deep: bool = False
    mutants: int | None = None  # the size of a sample
    seed: int = 0
    cvc5_steps: int = 0


@dataclass(frozen=True)
class Finding:
    subject: str  # a claim's id, or a file or a theorem
    message: str


@dataclass
class Report:
    checkout: Checkout
    options: Options
    claims: list[Claim]
    trusted: list[Trusted]
    evidence: Evidence = field(default_factory=Evidence)
    findings: list[Finding] = field(default_factory=list)
    possible_mutants: int = 0
    wrote: bool = False
    seconds: float = 0.0
    cpu_seconds: float = 0.0

    def holds(self, claim: Claim) -> bool:
        return all(finding.subject != claim.id for finding in self.findings)

    def status(self, claim: Claim) -> str:
        if not self.holds(claim):
            return "fails"
        if claim.record:
            return "stale" if records.is_stale(self.checkout, claim.record) else "current"
        return "holds"

    @property
    def figures(self) -> readme.Figures:
        held = [claim for claim in self.claims if self.holds(claim)]
        linked = (check for claim in held for check in rules.linked(claim, self.evidence))
        return readme.Figures.of(held, linked)


def judge(checkout: Checkout, options: Options) -> Report:
    started, cpu_before = time.monotonic(), _cpu_seconds()
    report = Report(checkout, options, read_claims(checkout, options.only), read_trusted(checkout))
    report.findings += _duplicates(report.claims)
    for claim in report.claims:
        report.findings += [Finding(claim.id, m) for m in rules.from_text(checkout, claim)]
    runnable = [claim for claim in report.claims if report.holds(claim)]
    chosen: list[Mutant] = []
    if options.deep:
        possible = mutants.of_claims(checkout, runnable)
        report.possible_mutants = len(possible)
        chosen = mutants.sample(possible, options.mutants, options.seed)
    with tempfile.TemporaryDirectory(prefix="surak-", ignore_cleanup_errors=True) as scratch:
        report.evidence = launch.gather(_plan(checkout, options, runnable, chosen, Path(scratch)))
    for claim in runnable:
        report.findings += [
            Finding(claim.id, m) for m in rules.from_evidence(claim, report.evidence)
        ]
    if options.only is None or not report.evidence.clean:
        report.findings += [Finding("the checkout", m) for m in report.evidence.problems]
    if options.only is None:
        report.findings += _unclaimed(report)
    if options.only is None and not report.findings:
        _compare_readme(report)
    report.seconds, report.cpu_seconds = time.monotonic() - started, _cpu_seconds() - cpu_before
    return report


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _plan(
    checkout: Checkout, options: Options, claims: list[Claim], chosen: list[Mutant], scratch: Path
) -> Plan:
    links = [link for claim in claims for link in claim.links]
    named = {symbol for link in links for symbol in link.symbols}
    return Plan(
        checkout,
        scratch,
        options.jobs,
        options.timeout,
        checks=tuple(dict.fromkeys(check for claim in claims for check in claim.checks)),
        links=tuple(dict.fromkeys(link.check for link in links)),
        faults={(k.check, k.fault): patches.of_fault(checkout, k.fault) for k in links if k.fault},
        modules=frozenset(symbol.partition(":")[0] for symbol in named),
        tables=frozenset(s for s in named if symbols.is_table(symbols.find(checkout, s)[1][0])),
        cvc5_steps=options.cvc5_steps,
        mutants=tuple(chosen),
        deep_tests=_deep_tests(claims) if chosen else {},
    )


def _deep_tests(claims: list[Claim]) -> dict[str, frozenset[str]]:
    tests: dict[str, frozenset[str]] = {}
    for claim in claims:
        modules = {symbol.partition(":")[0] for link in claim.links for symbol in link.symbols}
        tests |= {test: tests.get(test, frozenset()) | modules for test in claim.deep_tests}
    return tests


def _duplicates(claims: Sequence[Claim]) -> Iterator[Finding]:
    for name, count in Counter(claim.id for claim in claims).items():
        if count > 1:
            files = ", ".join(sorted({claim.file for claim in claims if claim.id == name}))
            yield Finding(name, f"{count} claims have this id, in {files}")


def _unclaimed(report: Report) -> Iterator[Finding]:
    claimed = {name for claim in report.claims for name in (*claim.theorems, *claim.contracts)}
    for name in report.evidence.theorems:
        if name not in claimed:
            yield Finding(f"theorem {name}", "no claim names it")
    try:
        for name in symbols.contracts(report.checkout):
            if name not in claimed:
                yield Finding(f"contract {name}", "no claim names it")
    except symbols.Unusable as error:
        yield Finding("the checkout", str(error))


def _compare_readme(report: Report) -> None:
    if report.options.write:
        try:
            report.wrote = readme.refresh(report.checkout, report.figures)
        except OSError as error:
            raise BadLedger(f"README.md cannot be written: {error.strerror}.") from None
    differences = readme.differences(report.checkout, report.figures)
    report.findings += [Finding("README.md", message) for message in differences]
