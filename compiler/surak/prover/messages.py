"""The words for a refutation, and for what stays unknown."""

import itertools
import operator
import re

from surak.analysis import convergence
from surak.errors import Mark, VerificationError
from surak.interp.replay import Sighting
from surak.ir import nodes as ir
from surak.ir import walk
from surak.passes.agreement import with_agreement
from surak.prover import reasons
from surak.prover.launches import Launches
from surak.prover.outcome import Doubt, Outcome, Property
from surak.prover.staging import Stage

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
_OWN_ELEMENTS = "Give each thread its own element, or use atomics for both accesses."


class Teller:
    def __init__(self, kernel: ir.Kernel, these: Launches, outcome: Outcome) -> None:
        self._kernel, self._launches, self._outcome = kernel, these, outcome
        self._stmts = list(walk.numbered(kernel.body))

    def _at(self, sites: tuple[int, ...]) -> list[ir.Stmt]:
        return [self._stmts[site] for site in sites]

    def refuted(self, kind: Property, seen: Sighting, stage: Stage) -> VerificationError:
        marks, lines = list(seen.fault.marks), [f"Replayed with {stage.text}.", seen.fault.remedy]
        if kind == "races":
            apart = "No barrier separates them" if seen.same_block else "Nothing orders them"
            marks = _race_marks(seen)
            lines = [f"{apart}; replayed with {stage.text}.", self._race_remedy(seen, stage)]
        elif kind == "barriers" and (blame := self._blame()) and blame.marks[0][0] == marks[0][0]:
            marks, lines[1] = marks + list(blame.marks[1:]), blame.remedy
        same = (d for d in self._outcome.doubted(kind) if set(seen.stmts) <= set(self._at(d.sites)))
        if mend := next((doubt.mend for doubt in same if doubt.mend), ""):
            lines.append(f"If such launches are not meant, open the kernel with `assert {mend}`.")
        return VerificationError(seen.fault.cause, marks, "\n  ".join(lines))

    def _race_remedy(self, seen: Sighting, stage: Stage) -> str:
        later, earlier = seen.stmts
        if not seen.same_block:
            remedy = "Give each thread its own element, use atomics, or split the launch in two."
            return f"No barrier orders two blocks. {remedy}" if stage.geometry.block else remedy
        line = earlier.pos.line
        if line != later.pos.line or len(set(seen.loop_values)) > 1:
            ifs = (stmt for stmt in walk.find(self._kernel.body, ir.If) if stmt.pos.line != line)
            is_under_if = any(earlier in walk.statements([stmt]) for stmt in ifs)
            return f"Add sk.barrier() after line {line}{', outside the `if`' * is_under_if}."
        match earlier, later:
            case ir.Load(index=read), ir.Store(index=written) if read != written:
                return "Read into a variable, call sk.barrier(), and then write."
        return _OWN_ELEMENTS

    def _blame(self) -> VerificationError | None:
        """The analysis's own account of a divergence, less what the solver cleared."""
        kernel, these, outcome = self._kernel, self._launches, self._outcome
        marked = with_agreement(kernel, self._at(outcome.agreed), self._at(outcome.unreached))
        block, doubted = these.block or (1, 1, 1), self._at(outcome.doubted("barriers")[0].sites)
        for kind in convergence.SYNCS:
            found = convergence.divergence(marked, kind, block, these.aliases(kernel))
            if found and (not doubted or isinstance(doubted[0], kind)):
                return convergence.diverges(kernel.name, *found)
        return None

    def unknowns(self, kind: Property) -> list[VerificationError]:
        doubts = self._outcome.doubted(kind)
        if doubts and kind == "barriers" and (blame := self._blame()):
            return [VerificationError(blame.cause, blame.marks, _why(doubts[0]) + blame.remedy)]
        return [self._unknown(doubt) for doubt in doubts]

    def _unknown(self, doubt: Doubt) -> VerificationError:
        marks = list(dict.fromkeys((s.pos, _label(s, doubt)) for s in self._at(doubt.sites)))
        leans = doubt.why in (reasons.LEANS_ON_BARRIERS, reasons.LEANS_ON_OTHERS)
        advice = "Mend the other findings first." if leans else _REMEDIES[doubt.property]
        cause = f"{_OPEN[doubt.property]} in {self._kernel.name}"
        return VerificationError(cause, marks or self._kernel.pos, _why(doubt) + advice)


def _race_marks(seen: Sighting) -> list[Mark]:
    marks = []
    for (pos, text), values in zip(seen.fault.marks, seen.loop_values, strict=True):
        text = _FIRST_BLOCK.sub("", text, 1) if seen.same_block else text
        marks.append((pos, f"{text} ({values})" if values else text))
    return marks


def _why(doubt: Doubt) -> str:
    mend = f"The precondition `assert {doubt.mend}` would prove it.\n  " if doubt.mend else ""
    return f"It is not proved, as {doubt.why}.\n  {mend}"


def _label(stmt: ir.Stmt, doubt: Doubt) -> str:
    if isinstance(stmt, ir.Check):
        values = itertools.chain("abcdefgh"[: len(stmt.values)], itertools.repeat(""))
        return f"it may be that {''.join(map(operator.add, stmt.message.parts, values))}"
    if not isinstance(stmt, ir.Access):
        return ""
    verb = "reads" if isinstance(stmt, ir.Load) else "writes"
    axis = f", on axis {doubt.axis}" if doubt.property == "bounds" and len(stmt.index) > 1 else ""
    return f"a thread {verb} `{stmt.array.name}`{axis}"
