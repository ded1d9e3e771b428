"""What follows from a few inequalities by adding them up. It spares most calls of the solver."""

from collections.abc import Iterable

from surak.prover.logic.terms import FALSE, TRUE, Term, conjuncts, parts

_STEPS = 2
_FACTS_FOR_EACH = 6
_MOST_PARTS = 6


class Evident:
    def __init__(self, premises: Iterable[Term]) -> None:
        self._known: set[Term] = set()
        self._bounds: dict[tuple[Term, bool], list[Term]] = {}  # by a part and its sign
        for premise in premises:
            self._known.update(conjuncts(premise))
            for fact in conjuncts(premise):
                if fact.kind in ("nonneg", "zero"):
                    self._note(fact.args[0])
                if fact.kind == "zero":
                    self._note(-fact.args[0])

    def _note(self, nonneg: Term) -> None:
        for part, times in parts(nonneg)[1].items():
            self._bounds.setdefault((part, times > 0), []).append(nonneg)

    def shows(self, goal: Term) -> bool:
        if goal is TRUE or goal in self._known or FALSE in self._known:
            return True
        match goal.kind:
            case "all" | "any":
                return (all if goal.kind == "all" else any)(map(self.shows, goal.args))
            case "nonneg":
                return self._is_nonneg(goal.args[0], _STEPS)
            case "nonzero":
                return self.shows(goal.args[0] > 0) or self.shows(goal.args[0] < 0)
        return False

    def _is_nonneg(self, term: Term, steps: int) -> bool:
        """By its bounds, or as a multiple of a known one plus a rest that follows likewise."""
        if term.low >= 0 or term.high < 0 or not steps:
            return term.low >= 0
        for part, times in parts(term)[1].items():
            for known in self._bounds.get((part, times > 0), ())[-_FACTS_FOR_EACH:]:
                multiple, left = divmod(times, parts(known)[1][part])
                if not left and self._is_nonneg(term - known * multiple, steps - 1):
                    return True
        return False


def is_evidently_false(formula: Term) -> bool:
    """Whether the rest of a short conjunction rule out one of its parts."""
    members = conjuncts(formula)
    if len(members) > _MOST_PARTS:
        return False
    evident = Evident(members)
    return any(evident.shows(~member) for member in members)
