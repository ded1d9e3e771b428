"""What validating one module of PTX gives."""

from dataclasses import dataclass, field
from typing import Any, Literal

from surak.position import Pos

Verdict = Literal["validated", "differs", "unknown"]

SCOPE = (
    "Only the last step is validated, from the lowered IR to the PTX. The passes before it, those "
    "for GPUs included, are not, and neither is NVIDIA's assembler.",
    "PTX means what the model of its machine says, which has not been compared with a GPU.",
    "Float operations are uninterpreted functions: both sides apply the same to the same bits.",
    "Each access is taken to be in bounds, and each shuffle to name a lane from 0 to 31.",
    "An array that is written overlaps no other, and pooled arrays lie where the host puts them.",
    "A value that the IR leaves open is whatever the PTX has: that of a variable not yet assigned, "
    "or of an operation outside its precondition. One of under 32 bits is taken to go unused.",
    "An f32 atomic add in global memory is taken to keep subnormals, which the lowering sees to.",
)


@dataclass(frozen=True)
class Finding:
    """Where one function and its PTX part, or where it could not be told whether they do."""

    verdict: Verdict
    cause: str
    pos: Pos
    ptx_line: int = 0
    ptx_text: str = ""
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [self.cause, f"  {self.pos}: {self.pos.text.strip()}"]
        if self.ptx_line:
            lines.append(f"  PTX line {self.ptx_line}: {self.ptx_text}")
        return "\n".join([*lines, *(f"  {line}" for line in self.values)])

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "cause": self.cause,
            "file": self.pos.file,
            "line": self.pos.line,
            "ptx_line": self.ptx_line or None,
            "ptx_text": self.ptx_text,
            "values": list(self.values),
        }


class Stop(Exception):
    """Ends the validation of a function."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.cause)
        self.finding = finding


@dataclass
class Report:
    kernel: str
    findings: list[Finding] = field(default_factory=list)
    routines: list[str] = field(default_factory=list)  # each validated as a function of its own
    trusted: list[str] = field(default_factory=list)  # routines with native code
    effects: int = 0  # accesses, barriers and the like that were matched
    loops: int = 0

    @property
    def verdict(self) -> Verdict:
        if any(finding.verdict == "differs" for finding in self.findings):
            return "differs"
        return "unknown" if self.findings else "validated"

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in self.findings]
        return {**vars(self), "verdict": self.verdict, "findings": findings}
