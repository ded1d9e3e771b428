"""A report as one HTML page, which loads nothing and runs nothing."""

import html
from collections.abc import Iterable, Iterator, Sequence

from surak_ledger import text
from surak_ledger.document import Data
from surak_ledger.readme import Figures

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Surak's ledger</title>
<style>
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: .5rem 0 }
th, td { text-align: left; vertical-align: top; padding: .2rem 1rem .2rem 0 }
td { border-top: 1px solid #8884; white-space: pre-wrap }
code { font-size: .85em; overflow-wrap: anywhere }
details { border-top: 1px solid #8886; padding: .5rem 0 }
summary { cursor: pointer }
.holds, .current { color: #2a8a4a } .fails { color: #d43a3a } .stale { color: #b07a00 }
</style>
"""


class _Markup(str):
    """Text that is already HTML. All other text is escaped on its way into a tag."""


def _tag(name: str, *parts: object, attributes: str = "") -> _Markup:
    inner = "".join(p if isinstance(p, _Markup) else html.escape(str(p)) for p in parts)
    return _Markup(f"<{name}{attributes}>{inner}</{name}>")


def _code(words: str) -> _Markup:
    return _tag("code", words)


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> _Markup:
    body = [_tag("tr", *(_tag("td", cell) for cell in row)) for row in rows]
    head = [_tag("tr", *(_tag("th", head) for head in heads))] if heads else []
    return _tag("table", *head, *body) if body else _Markup()


def render(data: Data) -> str:
    return _HEAD + "\n".join(_sections(data)) + "\n</html>\n"


def _sections(data: Data) -> Iterator[_Markup]:
    yield _tag("h1", "Surak's ledger")
    status = "holds" if data["holds"] else "fails"
    yield _tag("p", text.verdict(data), attributes=f' class="{status}"')
    yield _table((), Figures(**data["figures"]).rows())
    if data["findings"]:
        yield _tag("h2", "Findings")
        yield _table((), ((_code(f["subject"]), f["message"]) for f in data["findings"]))
    yield _tag("h2", "Claims")
    yield from (_claim(claim, *_evidence(claim)) for claim in data["claims"])
    if data["recorded"]:
        yield _tag("h2", "Recorded, and not run again")
        yield from (_claim(claim, _record(claim["record"] or {})) for claim in data["recorded"])
    if data["deep"]:
        yield from _deep(data["deep"])
    yield _tag("h2", "Trusted, and not checked")
    yield _table((), ((each["name"], each["role"]) for each in data["trusted"]))


def _claim(claim: Data, *evidence: _Markup) -> _Markup:
    status = _tag("b", claim["status"], attributes=f' class="{claim["status"]}"')
    label = (status, " ", _code(claim["id"]), f" ({claim['grade']}) ", claim["statement"])
    terms = [
        ("Bound", claim["bound"]),
        ("Induction, in prose", claim["induction"]),
        *(("Assumes", assumption) for assumption in claim["assumptions"]),
        ("Stated in", _code(claim["file"])),
    ]
    return _tag(
        "details",
        _tag("summary", *label),
        _table((), (term for term in terms if term[1])),
        *evidence,
        attributes=" open" * (claim["status"] == "fails"),
    )


def _evidence(claim: Data) -> Iterator[_Markup]:
    heads = ("Check", "Name", "States", "Outcome", "Queries or tests", "CPU s")
    yield _table(heads, map(_check, claim["checks"]))
    for link in claim["links"]:
        rows: list[tuple[str, object]] = [("Link", _code(link["name"]))]
        rows += [(k.title(), _code(", ".join(link[k]))) for k in ("model", "production") if link[k]]
        if fault := link["fault"]:
            rows += [
                ("Fault", f"{fault['name']}, in {fault['symbol']}"),
                ("Edit", _code(f"- {fault['old']}\n+ {fault['new']}")),
                ("Caught" if fault["caught"] else "Not caught", _outcome(fault)),
            ]
        yield _table((), rows)


def _check(check: Data) -> tuple[object, ...]:
    what = (check["kind"], _code(check["name"]), check["statement"])
    return *what, _outcome(check) + text.unlinked(check), check["count"], check["cpu_seconds"]


def _outcome(run: Data) -> str:
    return ": ".join(filter(None, (run["outcome"], run["detail"])))


def _record(record: Data) -> _Markup:
    shown = {**record, "sources": ", ".join(record["sources"])} if record else {}
    return _table((), ((key.replace("_", " ").capitalize(), value) for key, value in shown.items()))


def _deep(deep: Data) -> Iterator[_Markup]:
    yield _tag("h2", "A second solver")
    yield _tag("p", text.second_solver_summary(deep["cvc5"]))
    answers = list(deep["cvc5"]["queries"])
    yield _table(
        ("Theorem", *(answer.title() for answer in answers), "Notes"),
        (
            (_code(each["name"]), *(each[answer] for answer in answers), "\n".join(each["notes"]))
            for each in deep["cvc5"]["theorems"]
        ),
    )
    yield _tag("h2", "Mutants")
    yield from (_tag("p", line) for line in text.mutation_summary(deep["mutation"]))
    yield _table(
        ("Survivor", "Was", "Became", "Reached by a link"),
        (
            (
                f"{m['file']}:{m['line']}",
                _code(m["old"]),
                _code(m["new"]),
                ("no", "yes")[m["reached"]],
            )
            for m in deep["mutation"]["survivors"]
        ),
    )
