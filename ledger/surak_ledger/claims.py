"""The ledger's data: claims, and the base that they all trust."""

import datetime
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surak_ledger.checkout import BadLedger, Checkout
from surak_ledger.tables import Table, read_rows

GRADES = ("proved", "exhaustive", "sampled", "model-only", "recorded")

_SYMBOL = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")
_CLAIM_KEYS = (
    "id statement grade theorems contracts induction bound assumptions link record deep_tests"
)


@dataclass(frozen=True)
class Fault:
    name: str
    symbol: str
    old: str
    new: str


@dataclass(frozen=True)
class Check:
    """Something to run: a theorem by its name, a contract by its symbol, a test by its id."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True)
class Link:
    check: Check
    model: tuple[str, ...]
    production: tuple[str, ...]
    fault: Fault | None

    @property
    def symbols(self) -> tuple[str, ...]:
        """All that must be seen to run."""
        faulted = (self.fault.symbol,) if self.fault else ()
        return tuple(dict.fromkeys((*self.model, *self.production, *faulted)))


@dataclass(frozen=True)
class Record:
    command: str
    seed: int | str
    date: str
    result: str
    sources: tuple[str, ...]
    digest: str


@dataclass(frozen=True)
class Claim:
    id: str
    file: str
    statement: str
    grade: str
    theorems: tuple[str, ...]  # those of its links among them
    contracts: tuple[str, ...]
    induction: str
    bound: str
    assumptions: tuple[str, ...]
    links: tuple[Link, ...]
    record: Record | None
    deep_tests: tuple[str, ...]  # no evidence for the claim: only mutants meet them

    @property
    def checks(self) -> tuple[Check, ...]:
        theorems = (Check("theorem", name) for name in self.theorems)
        contracts = (Check("contract", name) for name in self.contracts)
        return tuple(dict.fromkeys((*theorems, *contracts, *(link.check for link in self.links))))


@dataclass(frozen=True)
class Trusted:
    name: str
    role: str


def read_claims(checkout: Checkout, only: str | None = None) -> list[Claim]:
    """With `only`, just the claims whose id or file name holds it. Other files may be broken."""
    claims, unread = [], []
    for path in sorted((checkout.root / "ledger" / "claims").rglob("*")):
        if path.suffix.lower() != ".toml" or path.name.startswith("."):
            continue
        is_chosen = only is None or only in checkout.relative(path).removeprefix("ledger/claims/")
        is_chosen |= only == checkout.relative(path)
        try:
            claims += [c for c in _read_file(checkout, path) if is_chosen or str(only) in c.id]
        except BadLedger as error:
            if is_chosen:
                raise
            unread.append(f"\nNot read: {error}")
    if not claims and only is None:
        raise BadLedger("ledger/claims holds no claim. docs/ledger.md shows how to write one.")
    if not claims:
        raise BadLedger(f"no claim has {only!r} in its id or its file's name.{''.join(unread)}")
    return claims


def read_trusted(checkout: Checkout) -> list[Trusted]:
    where = "ledger/trusted.toml"
    rows = read_rows(checkout.root / where, where, "trusted")
    if not rows:
        raise BadLedger(f"{where}: it lists nothing. Add a [[trusted]] with a name and a role.")
    tables = [Table(row, where, "name", "role") for row in rows]
    return [Trusted(t.prose("name", required=True), t.prose("role", required=True)) for t in tables]


def _read_file(checkout: Checkout, path: Path) -> list[Claim]:
    file = checkout.relative(path)
    return [_claim(row, file, k) for k, row in enumerate(read_rows(path, file, "claim"), 1)]


def _claim(row: Any, file: str, number: int) -> Claim:
    label = row.get("id", number) if isinstance(row, dict) else number
    table = Table(row, f"{file}, claim {label}", *_CLAIM_KEYS.split())
    grade = table.prose("grade", required=True)
    if grade not in GRADES:
        raise table.error(f"there is no grade `{grade}`. The grades are {', '.join(GRADES)}.")
    rows = enumerate(table.rows("link", "claim.link"), 1)
    links = tuple(_link(link, f"{table.where}, link {k}") for k, link in rows)
    linking = (link.check.name for link in links if link.check.kind == "theorem")
    return Claim(
        table.prose("id", required=True),
        file,
        table.prose("statement", required=True),
        grade,
        tuple(dict.fromkeys((*table.texts("theorems"), *linking))),
        _symbols(table, *table.texts("contracts")),
        table.prose("induction"),
        table.prose("bound"),
        table.texts("assumptions"),
        links,
        _record(row["record"], f"{table.where}, record") if "record" in row else None,
        table.texts("deep_tests"),
    )


def _link(row: Any, where: str) -> Link:
    table = Table(row, where, "test", "theorem", "model", "production", "fault")
    checks = [Check(kind, table.text(kind)) for kind in ("test", "theorem") if table.text(kind)]
    if len(checks) != 1:
        raise table.error("a link runs one thing. Give either `test` or `theorem`.")
    model, production = (_symbols(table, *table.texts(key)) for key in ("model", "production"))
    fault = _fault(row["fault"], f"{where}, fault") if "fault" in row else None
    return Link(checks[0], model, production, fault)


def _fault(row: Any, where: str) -> Fault:
    table = Table(row, where, "name", "symbol", "old", "new")
    table.require("old", "new")
    (symbol,) = _symbols(table, table.prose("symbol", required=True))
    return Fault(table.prose("name", required=True), symbol, table.text("old"), table.text("new"))


def _record(row: Any, where: str) -> Record:
    table = Table(row, where, "command", "seed", "date", "result", "sources", "digest")
    table.require("seed", "date", "sources", "digest")
    try:
        date = datetime.date.fromisoformat(str(row["date"]))
    except ValueError:
        raise table.error("`date` is not a date. Write it as 2026-01-31.") from None
    return Record(
        table.prose("command", required=True),
        row["seed"] if type(row["seed"]) is int else table.prose("seed", required=True),
        date.isoformat(),
        table.prose("result", required=True),
        table.texts("sources"),
        table.prose("digest"),
    )


def _symbols(table: Table, *names: str) -> tuple[str, ...]:
    for name in names:
        if not _SYMBOL.fullmatch(name):
            raise table.error(f"`{name}` is not a symbol. Write it as package.module:name.")
    return names
