"""Asking Z3 whether a formula can hold. Budgets count its steps, so that answers repeat."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from surak.prover.logic import lemmas, smt
from surak.prover.logic.evident import is_evidently_false
from surak.prover.logic.rewriting import evaluate, operate, substitution, subterms
from surak.prover.logic.terms import FALSE, Term, all_of, constant, equal

_QUERY_STEPS = 1_500_000
_STEPS_TO_ASK = 4_000  # what a query is charged for being written and read
_STEPS_A_TERM = 60
_NARROW_PRODUCT = 26  # bits
_TRIES_AT_PRODUCTS = 4
_VALUE = re.compile(r"\(define-fun (v\d+) \(\) (?:Int|\(_ BitVec (\d+)\))\s+(\(- )?(#?\w+)")


@dataclass
class Model:
    """Values for unknowns. One that is left out takes the value nearest to zero."""

    values: dict[Term, int] = field(default_factory=dict)
    _known: dict[Term, Any] = field(default_factory=dict)

    def __getitem__(self, term: Term) -> int:
        """The true value of a term, whatever the solver took its products to be."""
        return int(evaluate(term, self._leaf, self._known))

    def _leaf(self, term: Term) -> int:
        return self.values.get(term, min(max(term.low, 0), term.high))

    def believed(self, term: Term) -> int:
        """The value of a term as the solver saw it."""
        return int(evaluate(term, self._leaf, dict(self.values)))

    def misjudged(self) -> list[Term]:
        return [
            term
            for term, value in self.values.items()
            if lemmas.is_opaque(term) and value != operate(term, [self[a] for a in term.args])
        ]


@dataclass(frozen=True)
class Answer:
    """The model of a formula that is "possible" may misjudge products; see `Solver.example`."""

    status: Literal["impossible", "possible", "undecided"]
    model: Model = field(default_factory=Model)


IMPOSSIBLE, UNDECIDED = Answer("impossible"), Answer("undecided")


class Solver:
    """One for each proof, so that no earlier proof bears on its answers."""

    def __init__(self, steps: int) -> None:
        self.steps_left = steps
        self.queries = 0
        self._context: Any = None
        self._counted = 0
        self._answers: dict[Term, Answer] = {}

    @property
    def is_spent(self) -> bool:
        return self.steps_left <= 0

    def grant(self, steps: int) -> None:
        self.steps_left = max(self.steps_left, 0) + steps

    def ask(self, formula: Term) -> Answer:
        if formula.is_constant:
            return IMPOSSIBLE if formula is FALSE else Answer("possible")
        if formula not in self._answers:
            if self.is_spent:
                return UNDECIDED
            self._answers[formula] = self._decide(formula)
        return self._answers[formula]

    def rules_out(self, formula: Term) -> bool:
        return self.ask(formula).status == "impossible"

    def _decide(self, formula: Term) -> Answer:
        if is_evidently_false(formula):
            return IMPOSSIBLE
        every = subterms([formula])
        is_bitwise = any(t.kind == "bits" and not t.args[1].is_constant for t in every)
        answer = self._run(smt.Linear([formula, *lemmas.about(formula)]))
        if answer is IMPOSSIBLE or (answer is not UNDECIDED and answer.model[formula]):
            return answer
        if is_bitwise or all(smt.width(t) <= _NARROW_PRODUCT for t in every if t.kind == "product"):
            exact = self._run(smt.Vectors([formula]))
            return answer if exact is UNDECIDED else exact
        return answer

    def example(self, formula: Term, fixed_first: Sequence[Term]) -> Model | None:
        """A real model. Where products mislead, factors are fixed, those named first by choice."""
        for _ in range(_TRIES_AT_PRODUCTS):
            answer = self.ask(formula)
            if answer.status != "possible":
                return None
            if answer.model[formula]:
                return answer.model
            chosen = _factors_to_fix(answer.model.misjudged(), fixed_first)
            if not chosen:
                return None
            fixed = all_of(equal(factor, answer.model[factor]) for factor in chosen)
            values = {factor.data: constant(answer.model[factor]) for factor in chosen}
            found = self.example(substitution(values)(formula) & fixed, fixed_first)
            if found is not None:
                return found
            formula &= ~fixed
        return None

    def _run(self, script: smt.Script) -> Answer:
        import z3

        if self.is_spent:
            return UNDECIDED
        self._context = self._context or z3.Context()
        is_linear = isinstance(script, smt.Linear)
        solver = (
            z3.SimpleSolver(self._context) if is_linear else z3.SolverFor("QF_UFBV", self._context)
        )
        # Left to itself Z3 would swallow a Ctrl-C, and answer that it does not know.
        solver.set("rlimit", min(_QUERY_STEPS, self.steps_left), "ctrl_c", False)
        solver.from_string(script.text)
        status = solver.check()
        counted = solver.statistics().get_key_value("rlimit count")
        self.steps_left -= counted - self._counted + _STEPS_TO_ASK + _STEPS_A_TERM * script.size
        self._counted, self.queries = counted, self.queries + 1
        if status != z3.sat:
            return IMPOSSIBLE if status == z3.unsat else UNDECIDED
        found = {match[1]: _number(match) for match in _VALUE.finditer(solver.model().sexpr())}
        values = {term: found[name] for term, name in script.unknowns.items() if name in found}
        return Answer("possible", Model(values))


def _number(match: re.Match[str]) -> int:
    _, bits, minus, digits = match.groups()
    if bits is None:
        return -int(digits) if minus else int(digits)
    value = int(digits.replace("#", "0"), 0)
    return value - (value >> int(bits) - 1 << int(bits))


def _factors_to_fix(misjudged: Iterable[Term], preferred: Sequence[Term]) -> list[Term]:
    """A symbol from each product and divisor."""
    chosen: dict[Term, None] = {}
    for term in misjudged:
        sides = term.args if term.kind == "product" else term.args[1:]
        symbols = [part for part in subterms(sides) if part.kind == "symbol"]
        if symbols and chosen.keys().isdisjoint(symbols):
            chosen[next((s for s in preferred if s in symbols), symbols[0])] = None
    return list(chosen)
