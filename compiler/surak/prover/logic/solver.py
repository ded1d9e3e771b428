"""Asking Z3 whether a formula can hold. Budgets count its steps, so that answers repeat."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from surak.prover.logic import interruptible, lemmas, smt, tables
from surak.prover.logic.evident import is_evidently_false
from surak.prover.logic.rewriting import Rewrite, evaluate, substitution, subterms
from surak.prover.logic.terms import FALSE, TRUE, Term, all_of, constant, equal
from surak.prover.logic.tightening import tightened, with_fewer_products

_STEPS_TO_ASK = 4_000  # what a query is charged for being written and read
_STEPS_A_TERM = 60
_TERMS_A_WEIGHT = 700
_CASES_A_STEP = 128
_NARROW_PRODUCT = 26  # bits
_TINY_PRODUCT = 18
_TRIES_AT_PRODUCTS = 3
_MANY_CHOICES = 6
_MOST_SPLITS = 66
_ROUNDS = 12
_LEMMAS_A_ROUND = 4
_STEPS_A_ROUND = 10_000
_VALUE = re.compile(r"\(define-fun (v\d+) \(\) (?:Int|\(_ BitVec (\d+)\))\s+(\(- )?(#?\w+)")


@dataclass
class Model:
    """Values for unknowns. One that is left out takes the value nearest to zero."""

    values: dict[Term, int] = field(default_factory=dict)
    changes: Sequence[Rewrite] = ()  # from the caller's terms to those that were solved for
    _known: dict[Term, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._believed: dict[Term, Any] = dict(self.values)

    def __getitem__(self, term: Term) -> int:
        """The true value of a term, whatever the solver took its products to be."""
        return int(evaluate(self.solved(term), self._leaf, self._known))

    def believed(self, term: Term) -> int:
        """The value of a term as the solver saw it."""
        return int(evaluate(self.solved(term), self._leaf, self._believed))

    def solved(self, term: Term) -> Term:
        for change in self.changes:
            term = change(term)
        return term

    def _leaf(self, term: Term) -> int:
        return self.values.get(term, min(max(term.low, 0), term.high))

    def misjudged(self) -> list[Term]:
        return [
            term
            for term, value in self.values.items()
            if lemmas.is_opaque(term) and value != evaluate(term, self._leaf, self._known)
        ]


@dataclass(frozen=True)
class Answer:
    """The model of a formula that is "possible" may misjudge products; see `Solver.example`."""

    status: Literal["impossible", "possible", "undecided"]
    model: Model = field(default_factory=Model)

    def after(self, changes: Sequence[Rewrite]) -> "Answer":
        """For the formula that these changes led from."""
        return Answer(self.status, Model(self.model.values, [*changes, *self.model.changes]))


IMPOSSIBLE, UNDECIDED = Answer("impossible"), Answer("undecided")


class Solver:
    """One for each proof, so that no earlier proof bears on its answers."""

    def __init__(self, steps: int, steps_a_query: int = 600_000) -> None:
        self.steps_left, self.steps_a_query = steps, steps_a_query
        self._context: Any = None
        self._counted = 0
        self._cases: dict[Term, dict[Term, int] | None] = {}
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
        formula, changes = tightened(formula)
        answer = self._by_cases(formula) or self._by_splitting(formula)
        if answer is None:
            formula, more = with_fewer_products(formula)
            answer, changes = self._by_z3(formula), changes + more
        return answer.after(changes)

    def _by_splitting(self, formula: Term) -> Answer | None:
        """A shift by a variable is a choice among many cases, each of which is simple alone."""
        tests = (term.args[0] for term in subterms([formula]) if term.kind == "ite")
        counts = Counter(next(iter(test.names)) for test in tests if len(test.names) == 1)
        symbols = (
            t for t in subterms([formula]) if t.kind == "symbol" and counts[t.data] >= _MANY_CHOICES
        )
        if (count := next((t for t in symbols if t.high - t.low < _MOST_SPLITS), None)) is None:
            return None
        doubt = IMPOSSIBLE
        for value in range(count.low, count.high + 1):
            self.steps_left -= _STEPS_TO_ASK
            change = substitution({count.data: constant(value)})
            answer = self.ask(change(formula))
            if answer.status == "possible":
                return answer.after([change])
            doubt = answer if answer.status == "undecided" else doubt
        return doubt

    def _by_cases(self, formula: Term) -> Answer | None:
        part, domain = tables.small_part(formula)
        if part not in self._cases:
            self.steps_left -= tables.cases(domain) // _CASES_A_STEP
            self._cases[part] = tables.first_case(part, domain)
        if (case := self._cases[part]) is None:
            return IMPOSSIBLE
        case = case if part is formula else tables.corner_case(formula)
        return None if case is None else Answer("possible", Model(case))

    def _by_z3(self, formula: Term) -> Answer:
        """Integers suit sums, and sizes without a small bound. Bit-vectors suit the rest."""
        opaque = [term for term in subterms([formula]) if lemmas.is_opaque(term)]
        is_bitwise = any(term.kind == "bits" and not term.args[1].is_constant for term in opaque)
        bits = max((smt.width(part) for term in opaque for part in (term, *term.args)), default=0)
        if is_tiny := 0 < bits <= _TINY_PRODUCT:
            answer = self._run(smt.Vectors([formula]))
            if answer is not UNDECIDED:
                return answer
        answer = self._by_lemmas(formula)
        if answer is IMPOSSIBLE or (answer is not UNDECIDED and answer.model[formula]):
            return answer
        if not is_tiny and (is_bitwise or bits <= _NARROW_PRODUCT):
            exact = self._run(smt.Vectors([formula]))
            return answer if exact is UNDECIDED else exact
        return answer

    def _by_lemmas(self, formula: Term) -> Answer:
        """Products start as unknowns, and each model that is not real earns some more lemmas."""
        known = lemmas.Lemmas(formula)
        for round_ in range(1, _ROUNDS + 1):
            answer = self._run(smt.Linear([formula, *known.known]))
            if answer.status != "possible" or answer.model[formula]:
                break
            self.steps_left -= _STEPS_A_ROUND
            if not known.add_broken(answer.model.believed, _LEMMAS_A_ROUND * round_):
                break
        return answer

    def example(self, formula: Term) -> Model | None:
        """A real model. Where products mislead, their narrowest factors are fixed."""
        for _ in range(_TRIES_AT_PRODUCTS):
            answer = self.ask(formula)
            if answer.status != "possible":
                return None
            if answer.model[formula]:
                return answer.model
            names, model = _factors_to_fix(answer.model.misjudged()), answer.model
            symbols = {t: model.solved(t).names for t in subterms([formula]) if t.kind == "symbol"}
            names.update(*(parts for parts in symbols.values() if parts & names))
            chosen = (symbol for symbol, parts in symbols.items() if parts & names)
            fixed = all_of(equal(factor, answer.model[factor]) for factor in chosen)
            if fixed is TRUE or (formula & fixed) is formula:
                return None
            if (found := self.example(formula & fixed)) is not None:
                return found
            formula &= ~fixed
        return None

    def _run(self, script: smt.Script) -> Answer:
        """Each of Z3's steps takes longer in a larger problem, so it is charged for more."""
        self.steps_left -= _STEPS_TO_ASK + _STEPS_A_TERM * script.size
        weight = 1 + script.size // _TERMS_A_WEIGHT
        if (steps := min(self.steps_a_query, self.steps_left // weight)) <= 0:
            return UNDECIDED
        import z3

        def cancel() -> None:
            with suppress(z3.Z3Exception):  # the query's own complaint at being cancelled
                if self._context:
                    self._context.interrupt()

        return interruptible.call(lambda: self._query(script, steps, weight), cancel)

    def _query(self, script: smt.Script, steps: int, weight: int) -> Answer:
        import z3

        context = self._context = self._context or z3.Context()
        is_linear = isinstance(script, smt.Linear)
        solver = z3.SimpleSolver(context) if is_linear else z3.SolverFor("QF_UFBV", context)
        solver.set("rlimit", steps, "ctrl_c", False)
        if is_linear:  # cuts make huge numbers, on which a step takes many times as long
            solver.set("arith.enable_hnf", False, "arith.branch_cut_ratio", 8)
        solver.from_string(script.text)
        status = solver.check()
        counted = solver.statistics().get_key_value("rlimit count")
        self.steps_left -= (counted - self._counted) * weight
        self._counted = counted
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


def _factors_to_fix(misjudged: Iterable[Term]) -> set[str]:
    """A symbol from each product and divisor."""
    chosen: set[str] = set()
    for term in misjudged:
        sides = term.args if term.kind == "product" else term.args[1:]
        symbols = [part for part in subterms(sides) if part.kind == "symbol"]
        if symbols and chosen.isdisjoint(part.data for part in symbols):
            chosen.add(min(symbols, key=lambda part: part.high - part.low).data)
    return chosen
