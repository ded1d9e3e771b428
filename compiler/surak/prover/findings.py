"""From doubts to findings: each is replayed, and then told as a refutation or as an unknown."""

import itertools
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from surak.analysis import convergence
from surak.errors import Mark, VerificationError
from surak.interp.replay import Budget, Sighting, replay
from surak.ir import nodes as ir
from surak.ir import walk
from surak.passes.agreement import with_agreement
from surak.prover import reasons
from surak.prover.launches import Launches
from surak.prover.outcome import PROPERTIES, Doubt, Outcome, Property
from surak.prover.staging import Stage

Verdict = Literal["proved", "refuted", "unknown"]

_STEPS_A_REPLAY = 8_000
_STEPS_A_PROPERTY = 24_000
_REPLAYED = 3  # doubts, for each property

_FIRST_BLOCK = re.compile(r" of block (0|\([0, ]+\))(?= )")  # which goes without saying

_OPEN = {
    "bounds": "an index may be out of bounds",
    "races": "threads may race",
    "barriers": "a barrier may diverge",
    "init": "memory may be read before it is written",
    "faults": "a check may fail",
}
_REMEDIES = {
    "bounds": "Guard the access with an `if`, or clamp the index. Until then it is checked.",
    "races": "Give each thread elements that its ids alone choose, or use atomics. "
    "sk.check looks for a race on one input.",
    "barriers": "Base the condition on values that the whole block shares.",
    "init": "Fill the whole array first, and put sk.barrier() after that. Until then it is zeroed.",
    "faults": "Test for it with an `if`. Until then it is checked.",
}


@dataclass(frozen=True)
class Finding:
    """Something that is not proved. `error` gives the line, the cause and a remedy."""

    property: Property
    verdict: Verdict
    error: VerificationError


Stages = Callable[[Doubt], Iterator[Stage]]


def explain(kernel: ir.Kernel, these: Launches, outcome: Outcome, stages: Stages) -> list[Finding]:
    teller, findings = _Teller(kernel, these, outcome), []
    for kind in PROPERTIES:
        refuted = teller.refutations(kind, stages)
        findings += [Finding(kind, "refuted", error) for error in refuted] or [
            Finding(kind, "unknown", error) for error in teller.unknowns(kind)
        ]
    return findings


class _Teller:
    def __init__(self, kernel: ir.Kernel, these: Launches, outcome: Outcome) -> None:
        self._kernel, self._launches, self._outcome = kernel, these, outcome
        self._stmts = list(walk.numbered(kernel.body))

    def refutations(self, kind: Property, stages: Stages) -> list[VerificationError]:
        found: dict[frozenset[ir.Stmt], VerificationError] = {}
        left = _STEPS_A_PROPERTY
        for doubt in self._outcome.doubted(kind)[:_REPLAYED]:
            for stage in _unless_too_large(stages(doubt)) if left > 0 else ():
                budget = Budget(allowed := min(left, _STEPS_A_REPLAY))
                size = self._launches.subgroup_size
                seen = replay(
                    self._kernel, stage.geometry, stage.args, size, stage.blocks, kind, budget
                )
                left -= allowed - budget.steps
                if seen is not None:
                    found.setdefault(frozenset(seen.stmts), self._refuted(kind, seen, stage))
                    break
        return list(found.values())

    def _refuted(self, kind: Property, seen: Sighting, stage: Stage) -> VerificationError:
        fault, marks = seen.fault, list(seen.fault.marks)
        lines = [f"Replayed with {stage.text}.", fault.remedy]
        if kind == "races":
            pairs = zip(marks, seen.loop_values, strict=True)
            marks = [(pos, f"{text} ({at})" if at else text) for (pos, text), at in pairs]
            if seen.same_block:
                marks = [(pos, _FIRST_BLOCK.sub("", text, 1)) for pos, text in marks]
            apart = "No barrier separates them" if seen.same_block else "Nothing orders them"
            lines = [f"{apart}; replayed with {stage.text}.", self._race_remedy(seen, stage)]
        elif kind == "barriers" and (blame := self._blame()) and blame.marks[0][0] == marks[0][0]:
            marks, lines[1] = marks + list(blame.marks[1:]), blame.remedy
        doubts = (d for d in self._outcome.doubted(kind) if set(seen.stmts) <= set(self._where(d)))
        if mend := next((doubt.mend for doubt in doubts if doubt.mend), ""):
            lines.append(f"If such launches are not meant, open the kernel with `assert {mend}`.")
        return VerificationError(fault.cause, marks, "\n  ".join(lines))

    def _race_remedy(self, seen: Sighting, stage: Stage) -> str:
        later, earlier = seen.stmts
        if not seen.same_block:
            cause = "No barrier orders two blocks. " if stage.geometry.block else ""
            return (
                f"{cause}Give each thread its own element, use atomics, or split the launch in two."
            )
        if earlier.pos.line != later.pos.line or len(set(seen.loop_values)) > 1:
            ifs = (
                stmt
                for stmt in walk.find(self._kernel.body, ir.If)
                if earlier in walk.statements([stmt])
            )
            outside = (
                ", outside the `if`" if any(s.pos.line != earlier.pos.line for s in ifs) else ""
            )
            return f"Add sk.barrier() after line {earlier.pos.line}{outside}."
        if (
            isinstance(earlier, ir.Load)
            and isinstance(later, ir.Store)
            and earlier.index != later.index
        ):
            return "Read into a variable, call sk.barrier(), and then write."
        return "Give each thread its own element, or use atomics for both accesses."

    def _where(self, doubt: Doubt) -> list[ir.Stmt]:
        return [self._stmts[site] for site in doubt.sites]

    def _blame(self) -> VerificationError | None:
        """The analysis's own account of a divergence, less what the solver cleared."""
        kernel, these, outcome = self._kernel, self._launches, self._outcome
        cleared = (
            {self._stmts[site] for site in some} for some in (outcome.agreed, outcome.unreached)
        )
        marked, sites = with_agreement(kernel, *cleared), outcome.doubted("barriers")[0].sites
        for kind in [type(self._stmts[sites[0]])] if sites else convergence.SYNCS:
            assert issubclass(kind, ir.Barrier | ir.Subgroup)
            if found := convergence.divergence(
                marked, kind, these.block or (1, 1, 1), these.aliases(kernel)
            ):
                return convergence.diverges(kernel.name, *found)
        return None

    def unknowns(self, kind: Property) -> list[VerificationError]:
        doubts = self._outcome.doubted(kind)
        if doubts and kind == "barriers" and (blame := self._blame()):
            remedy = (
                f"It is not proved, as {doubts[0].why}.\n  {self._mend(doubts[0])}{blame.remedy}"
            )
            return [VerificationError(blame.cause, blame.marks, remedy)]
        return [self._unknown(doubt) for doubt in doubts]

    def _mend(self, doubt: Doubt) -> str:
        return f"The precondition `assert {doubt.mend}` would prove it.\n  " if doubt.mend else ""

    def _unknown(self, doubt: Doubt) -> VerificationError:
        marks: list[Mark] = [(stmt.pos, _label(stmt, doubt)) for stmt in self._where(doubt)]
        leans = doubt.why in (reasons.LEANS_ON_BARRIERS, reasons.LEANS_ON_OTHERS)
        advice = "Mend the other findings first." if leans else _REMEDIES[doubt.property]
        remedy = f"It is not proved, as {doubt.why}.\n  {self._mend(doubt)}{advice}"
        cause = f"{_OPEN[doubt.property]} in {self._kernel.name}"
        return VerificationError(cause, list(dict.fromkeys(marks)) or self._kernel.pos, remedy)


def _label(stmt: ir.Stmt, doubt: Doubt) -> str:
    if isinstance(stmt, ir.Check):
        values = itertools.chain("abcdefgh"[: len(stmt.values)], itertools.repeat(""))
        return f"it may be that {''.join(map(operator.add, stmt.message.parts, values))}"
    if not isinstance(stmt, ir.Access):
        return ""
    verb = {ir.Load: "reads", ir.Store: "writes", ir.Atomic: "updates"}[type(stmt)]
    axis = f", on axis {doubt.axis}" if doubt.property == "bounds" and len(stmt.index) > 1 else ""
    return f"a thread {verb} `{stmt.array.name}`{axis}"


def _unless_too_large(stages: Iterator[Stage]) -> Iterator[Stage]:
    try:
        yield from stages
    except (MemoryError, ValueError):  # NumPy raises the second for a size that no memory has
        return
