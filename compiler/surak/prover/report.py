"""What `sk.verify` gives back."""

import textwrap
from dataclasses import dataclass
from typing import Any

from surak import notebook
from surak.prover.findings import Finding, Verdict
from surak.prover.outcome import PROPERTIES

_JSON_VERSION = 1
_SHOWN = 3  # findings, for each property
_TONES: dict[Verdict, notebook.Tone] = {"proved": "good", "refuted": "bad", "unknown": "doubt"}


@dataclass(frozen=True)
class VerifyReport:
    """A verdict on each of `bounds`, `races`, `barriers`, `init` and `faults`.

    `launches` says which launches it is about, and `findings` explains all that is not proved.
    """

    kernel: str
    launches: str
    findings: tuple[Finding, ...]

    @property
    def verdicts(self) -> dict[str, Verdict]:
        verdicts: dict[str, Verdict] = dict.fromkeys(PROPERTIES, "proved")
        return verdicts | {finding.property: finding.verdict for finding in self.findings}

    @property
    def proved(self) -> bool:
        """Whether all five are."""
        return not self.findings

    def to_json(self) -> dict[str, Any]:
        findings = [
            {
                "property": finding.property,
                "verdict": finding.verdict,
                **{
                    part: getattr(finding.error, part)
                    for part in ("file", "line", "cause", "remedy")
                },
                "message": str(finding.error),
            }
            for finding in self.findings
        ]
        about = {"version": _JSON_VERSION, "kernel": self.kernel, "launches": self.launches}
        return about | {"verdicts": self.verdicts, "findings": findings}

    def __str__(self) -> str:
        lines = [f"{self.kernel}, for {self.launches}"]
        lines += [f"  {name:10}{verdict}" for name, verdict in self.verdicts.items()]
        for name in PROPERTIES:
            found = [finding for finding in self.findings if finding.property == name]
            for finding in found[:_SHOWN]:
                lines += ["", textwrap.indent(f"{finding.verdict}: {finding.error}", "  ")]
            if len(found) > _SHOWN:
                lines += ["", f"  and {len(found) - _SHOWN} more on {name}"]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        badges = [notebook.badge(verdict, _TONES[verdict]) for verdict in self.verdicts.values()]
        findings = [
            notebook.folded(
                f"{finding.property} {finding.verdict}: {finding.error.cause}",
                notebook.listing(str(finding.error)),
                is_open=number < _SHOWN,
            )
            for number, finding in enumerate(self.findings)
        ]
        table = notebook.table(PROPERTIES, [badges])
        return notebook.section(self.kernel, f", for {self.launches}", table, *findings)
