"""The ledger's figures, and the block of the README that states them."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from surak_ledger.checkout import Checkout
from surak_ledger.claims import GRADES, Check, Claim

_OPEN, _CLOSE = "<!-- ledger -->", "<!-- /ledger -->"
_BLOCK = re.compile(f"{_OPEN}(.*?){_CLOSE}".encode(), re.DOTALL)


@dataclass(frozen=True)
class Figures:
    claims: dict[str, int]  # by grade, without the recorded ones
    theorems: int
    linked_theorems: int
    contracts: int
    faults_caught: int
    recorded: int

    @classmethod
    def of(cls, held: Sequence[Claim], linked: Iterable[Check]) -> "Figures":
        """What several claims share is counted once."""
        grades = Counter(claim.grade for claim in held)
        faults = [link.fault for claim in held for link in claim.links if link.fault]
        return cls(
            {grade: grades[grade] for grade in GRADES if grade != "recorded"},
            len({name for claim in held for name in claim.theorems}),
            len({check for check in linked if check.kind == "theorem"}),
            len({name for claim in held for name in claim.contracts}),
            len({(fault.symbol, fault.old, fault.new) for fault in faults}),
            grades["recorded"],
        )

    def rows(self) -> list[tuple[str, int]]:
        return [
            ("Claims proved", self.claims["proved"]),
            ("Claims checked exhaustively, up to a bound", self.claims["exhaustive"]),
            ("Claims sampled", self.claims["sampled"]),
            ("Claims proved of a model only", self.claims["model-only"]),
            ("Theorems (properties, not solver queries)", self.theorems),
            ("Theorems linked to shipped code", self.linked_theorems),
            ("Contracts confirmed over all paths", self.contracts),
            ("Planted faults caught", self.faults_caught),
        ]

    def block(self) -> list[str]:
        return [
            "| Derived again by `surak ledger` | Count |",
            "|---|--:|",
            *(f"| {label} | {count} |" for label, count in self.rows()),
            "",
            f"Recorded runs, which are not repeated and not counted above: {self.recorded}.",
        ]


def differences(checkout: Checkout, figures: Figures) -> Iterator[str]:
    try:
        block = _block(checkout)
    except LookupError as error:
        yield str(error)
        return
    changes = [line for line in difflib.ndiff(_lines(block), figures.block()) if line[0] in "+-"]
    if changes:
        heading = "its ledger block (-) differs from the gate's (+). Run `surak ledger --write`."
        yield "\n".join([heading, *changes])


def refresh(checkout: Checkout, figures: Figures) -> bool:
    """Whether it changed the file. Only the block changes, and it keeps its line endings."""
    try:
        block = _block(checkout)
    except LookupError:
        return False
    if _lines(block) == figures.block():
        return False
    old = block.string
    ending = re.search(rb"\r\n|\n|\r", old[block.start() :] + old + b"\n")
    assert ending
    lines = ending[0].join(line.encode() for line in ("", *figures.block(), ""))
    (checkout.root / "README.md").write_bytes(old[: block.start(1)] + lines + old[block.end(1) :])
    return True


def _lines(block: re.Match[bytes]) -> list[str]:
    """Without the white space that an editor or a formatter may put around them."""
    return [line.rstrip() for line in block[1].decode(errors="replace").strip().splitlines()]


def _block(checkout: Checkout) -> re.Match[bytes]:
    try:
        text = (checkout.root / "README.md").read_bytes()
    except OSError as error:
        raise LookupError(f"it cannot be read: {error.strerror}") from None
    block = _BLOCK.search(text)
    if block is None or text.count(_OPEN.encode()) + text.count(_CLOSE.encode()) != 2:
        raise LookupError(f"it needs one {_OPEN} and, after that, one {_CLOSE}, in UTF-8")
    return block
