"""A report as a table for the terminal."""

import textwrap
from collections.abc import Iterator

from surak_ledger.document import Data
from surak_ledger.readme import Figures

_WIDTH = 100
_UNITS = {"theorem": "queries", "contract": "postconditions", "test": "tests"}


def render(data: Data) -> str:
    parts = (_claims, _recorded, _deep, _figures, _trusted, _findings)
    sections = ("\n".join(part(data)) for part in parts)
    return "\n\n".join([*filter(None, sections), verdict(data)])


def verdict(data: Data) -> str:
    count = len(data["findings"])
    words = f"{count} finding{'s' * (count > 1)}." if count else "The ledger holds."
    if data["only"] is not None:
        words = words if count else "These claims hold."
        words += f" Only claims that match {data['only']!r} were checked, and not the README."
    if data["readme_written"]:
        words += " README.md was refreshed."
    return f"{words} ({data['seconds']:.1f} s; {data['cpu_seconds']:.1f} CPU s)"


def _claims(data: Data) -> Iterator[str]:
    """One line for a claim, and with `--only` one for each job too."""
    width = max(map(len, ["Claim", *(claim["id"] for claim in data["claims"])])) + 2
    if data["claims"]:
        yield f"{'Claim':{width}}{'Grade':12}{'Status':8}Theorems  Links  CPU s"
    for claim in data["claims"]:
        faults = [link["fault"] for link in claim["links"] if link["fault"]]
        seconds = sum(job["cpu_seconds"] for job in (*claim["checks"], *faults))
        theorems = sum(check["kind"] == "theorem" for check in claim["checks"])
        yield (
            f"{claim['id']:{width}}{claim['grade']:12}{claim['status']:8}"
            f"{theorems:8}{len(claim['links']):7}{seconds:7.1f}"
        )
        if data["only"] is not None:
            yield from _jobs(claim["checks"], faults)


def _jobs(checks: list[Data], faults: list[Data]) -> Iterator[str]:
    for job in checks:
        count = f" ({_UNITS[job['kind']]}: {job['count']})"
        yield _job(job, job["outcome"], f"{job['kind']} {job['name']}{count}{unlinked(job)}")
    for job in faults:
        outcome, how = (
            ("caught", f": {job['detail'][:100]}") if job["caught"] else ("not caught", "")
        )
        yield _job(job, outcome, f'fault "{job["name"]}"{how}')


def unlinked(check: Data) -> str:
    return ", not linked to shipped code" * (check["outcome"] == "passed" and not check["linked"])


def _job(job: Data, outcome: str, what: str) -> str:
    return f"  {job['cpu_seconds']:6.2f} s  {outcome:13}{what}"


def _recorded(data: Data) -> Iterator[str]:
    if data["recorded"]:
        yield "Recorded, and not run again"
    for claim in data["recorded"]:
        yield f"  {claim['id']}: {claim['status']}"
        if record := claim["record"]:
            yield f"    {record['date']}, seed {record['seed']}: {record['command']}"
            yield _wrapped(record["result"], "    ")
            if claim["status"] == "stale":
                was, present = record["digest"], record["present_digest"]
                yield f"    Its sources had the digest {was}, and have {present}."


def second_solver_summary(cvc5: Data) -> str:
    if not cvc5["theorems"]:
        return "cvc5 was asked nothing."
    return (
        "cvc5, on {total} queries: {agreed} agreed, {disagreed} disagreed, "
        "{unknown} unknown within its limit, {unsupported} unsupported."
    ).format(total=sum(cvc5["queries"].values()), **cvc5["queries"])


def mutation_summary(mutation: Data) -> Iterator[str]:
    tried, killed, rate = mutation["tried"], mutation["killed"], mutation["kill_rate"]
    if not tried:
        yield f"Mutants: none of {mutation['possible']} was tried."
        return
    sample = f"a sample of {tried} from {mutation['possible']}, with seed {mutation['seed']}"
    side = "meets" if rate >= mutation["target"] else "is below"
    yield (
        f"Mutants: {sample if mutation['is_sample'] else f'all {tried}'}. {killed} killed "
        f"({1000 * killed // tried / 10}%), which {side} the target of {mutation['target']:.0%}."
    )
    ends = ", ".join(f"{count} {how}" for how, count in sorted(mutation["killed_by"].items()))
    yield f"Links and tests under the killed mutants: {ends or 'none'}."
    if cases := mutation["deep_cases"]:
        deep, left_out = mutation["killed_by_deep_tests"], len(mutation["deep_cases_left_out"])
        yield (
            f"The links killed {killed - deep}, and the deep tests {deep} more. Of their {cases} "
            f"cases, {left_out} were left out for not passing without a mutant."
        )
    yield f"Survivors: {tried - killed}, of which nothing reaches {mutation['unreached']}."


def _deep(data: Data) -> Iterator[str]:
    if not data["deep"]:
        return
    cvc5, mutation = data["deep"]["cvc5"], data["deep"]["mutation"]
    yield second_solver_summary(cvc5)
    for each in cvc5["theorems"]:
        if left := [f"{each[a]} {a}" for a in cvc5["queries"] if each[a] and a != "agreed"]:
            yield f"  {each['name']}: {', '.join(left)}"
            yield from (f"    {note}" for note in each["notes"])
    yield ""
    yield from mutation_summary(mutation)
    for each in mutation["survivors"]:
        old, new = (textwrap.shorten(each[key], 70) for key in ("old", "new"))
        mark = "" if each["reached"] else "  (nothing reaches it)"
        yield f"  {each['file']}:{each['line']}: {old}  ->  {new}{mark}"


def _figures(data: Data) -> Iterator[str]:
    return (f"{count:5}  {label}" for label, count in Figures(**data["figures"]).rows())


def _trusted(data: Data) -> Iterator[str]:
    if data["only"] is not None:
        yield _wrapped(f"Trusted: {'; '.join(each['name'] for each in data['trusted'])}.", "")
        return
    yield "Trusted, and not checked"
    yield from (_wrapped(f"{each['name']}: {each['role']}", "  ") for each in data["trusted"])


def _findings(data: Data) -> Iterator[str]:
    if data["findings"]:
        yield "Findings"
    for finding in data["findings"]:
        yield f"  {finding['subject']}: {finding['message']}".replace("\n", "\n    ")


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=indent, subsequent_indent=f"{indent}  ")
