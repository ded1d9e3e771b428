"""What is wrong with a claim, found from its text and then from the evidence."""

from collections.abc import Iterator
from pathlib import Path

from surak_ledger import patches, records, symbols
from surak_ledger.checkout import Checkout, in_compiler
from surak_ledger.claims import Check, Claim, Link
from surak_ledger.plan import Evidence, Run
from surak_ledger.symbols import Unusable


def from_text(checkout: Checkout, claim: Claim) -> Iterator[str]:
    if not claim.checks and not claim.record:
        yield "it has no evidence"
    else:
        yield from (f"the grade {claim.grade} {lack}" for lack in _unsupported(claim))
    for name in dict.fromkeys((*claim.contracts, *(s for k in claim.links for s in k.symbols))):
        try:
            symbols.find(checkout, name)
        except Unusable as error:
            yield str(error)
    for link in claim.links:
        yield from (f"{link.check}: {problem}" for problem in _ill_formed(checkout, link))
    for test in claim.deep_tests:
        file = _file_of(checkout, test)
        if not file.is_relative_to(checkout.root) or not file.is_file():
            yield f"the deep test {test} is in no file of the checkout"
    if claim.record:
        yield from records.problems(checkout, claim.record)


def _unsupported(claim: Claim) -> Iterator[str]:
    grade, has_proof = claim.grade, bool(claim.theorems or claim.contracts)
    rules = {
        "needs a theorem or a contract": grade == "proved" and not has_proof,
        "needs a theorem": grade == "model-only" and not claim.theorems,
        "needs a link": grade in ("proved", "exhaustive", "sampled") and not claim.links,
        "needs a bound": grade == "exhaustive" and not claim.bound,
        "needs a record": grade == "recorded" and not claim.record,
        "cannot have a link": grade == "model-only" and bool(claim.links),
        "cannot rest on a record": grade != "recorded" and bool(claim.record),
        "cannot have theorems, contracts or links": grade == "recorded" and bool(claim.checks),
    }
    return (lack for lack, applies in rules.items() if applies)


def _file_of(checkout: Checkout, test: str) -> Path:
    return (checkout.root / test.partition("::")[0]).resolve()


def _ill_formed(checkout: Checkout, link: Link) -> Iterator[str]:
    if link.check.kind == "test":
        if not _file_of(checkout, link.check.name).is_relative_to(checkout.root):
            yield "it is outside the checkout"
        if not link.model:
            yield "it names no model"
    if not link.production:
        yield "it names no production code"
    yield from (f"the model {s} is in the compiler" for s in link.model if in_compiler(s))
    for symbol in link.production:
        if not in_compiler(symbol):
            yield f"the production code {symbol} is not in the compiler"
    if link.fault is None:
        yield "it names no fault"
        return
    try:
        patches.of_fault(checkout, link.fault)
    except Unusable as error:
        yield f'the fault "{link.fault.name}" cannot be planted: {error}'


def from_evidence(claim: Claim, evidence: Evidence) -> list[str]:
    problems = list(_failures(claim, evidence))
    if not problems and claim.grade == "proved" and not linked(claim, evidence):
        return ["the grade proved needs a theorem or a contract that runs code which a link runs"]
    return problems


def linked(claim: Claim, evidence: Evidence) -> list[Check]:
    """Its theorems and contracts that were seen to run a function which one of its links runs."""
    ran = {check: evidence.clean[check].ran for check in claim.checks if check in evidence.clean}
    by_links = {symbol for link in claim.links for symbol in ran.get(link.check, ())}
    return [check for check in ran if check.kind != "test" and ran[check] & by_links]


def _failures(claim: Claim, evidence: Evidence) -> Iterator[str]:
    for check in claim.checks:
        run = evidence.clean.get(check, Run("inconclusive", "it was not run"))
        if run.outcome != "passed":
            yield f"{check} does not hold: {run.detail}"
    for name in claim.theorems:
        if (opinion := evidence.opinions.get(name)) and opinion.answers["disagreed"]:
            yield f"the solvers disagree on theorem {name}: {'; '.join(opinion.notes)}"
    for test in claim.deep_tests:
        if evidence.surveyed.get(test) == {}:
            yield f"the deep test {test} has no case that was run to its end"
    for link in claim.links:
        if link.check in evidence.clean and evidence.clean[link.check].outcome == "passed":
            yield from (f"{link.check}: {problem}" for problem in _unlinked(link, evidence))


def _unlinked(link: Link, evidence: Evidence) -> Iterator[str]:
    for symbol in link.symbols:
        if not symbols.is_among(symbol, evidence.clean[link.check].ran):
            is_early = symbols.is_among(symbol, evidence.ran_early)
            yield f"{symbol} did not run" + ", except while modules were imported" * is_early
    assert link.fault
    run = evidence.faulted.get((link.check, link.fault), Run("inconclusive", "it was not run"))
    if run.outcome == "passed":
        yield f'it still passes with the fault "{link.fault.name}"'
    elif not is_catch(run):
        yield f'the fault "{link.fault.name}" was not caught: {run.detail}'


def is_catch(run: Run) -> bool:
    return run.outcome in ("failed", "crashed")
