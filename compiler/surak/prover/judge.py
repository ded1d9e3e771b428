"""Deciding whether something bad can happen, with more and more of what is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from surak.ir import nodes as ir
from surak.prover import conditions
from surak.prover.knowledge import Knowledge, Side
from surak.prover.logic.terms import FALSE, Term, all_of, conjuncts
from surak.prover.outcome import Property

_STEPS_A_FORMULA = 1_000
_STEPS_A_CONDITION = 50


@dataclass(frozen=True, eq=False)
class Danger:
    """It happens if the threads get where they are (`reached`) and there it `goes_wrong`."""

    property: Property
    stmts: tuple[ir.Stmt, ...]
    reached: Term
    goes_wrong: Term
    sides: Sequence[Side]
    axis: int = 0
    is_harmless: Term = FALSE


class Judge:
    """Given the sizes of one launch, it may narrow its proof to launches that are like that one."""

    def __init__(self, knowledge: Knowledge, sample: Mapping[str, int] | None) -> None:
        self.knowledge, self.trace, self.solver = knowledge, knowledge.trace, knowledge.solver
        self._sample, knowledge.rescue = sample, self._narrow
        self.undecided: set[Danger] = set()  # for want of budget

    def without_checks(self) -> "Judge":
        other = Judge(self.knowledge.without_checks(), self._sample)
        other.undecided = self.undecided
        return other

    def formula(self, danger: Danger, *, details: bool = True) -> Term:
        happens = all_of([danger.reached, danger.goes_wrong, ~danger.is_harmless])
        if happens is FALSE:
            return FALSE
        self.solver.steps_left -= _STEPS_A_FORMULA + _STEPS_A_CONDITION * len(conjuncts(happens))
        return self.knowledge.with_facts(happens, danger.sides, details=details)

    def plainly_clears(self, danger: Danger) -> bool:
        return not self.solver.is_spent and self.solver.rules_out(
            self.formula(danger, details=False)
        )

    def clears(self, danger: Danger) -> bool:
        if self.plainly_clears(danger):
            return True
        status = "undecided"
        if not self.solver.is_spent:
            status = self.solver.ask(formula := self.formula(danger)).status
        if status == "undecided":
            self.undecided.add(danger)
        if status == "impossible" or self.solver.is_spent:
            return status == "impossible"
        return self._narrow(formula, danger.goes_wrong & ~danger.is_harmless)

    def _narrow(self, formula: Term, goes_wrong: Term) -> bool:
        if self._sample is None:
            return False
        found = conditions.sufficient(formula, goes_wrong, self.knowledge, self._sample)
        self.knowledge.conditions += found
        return bool(found)
