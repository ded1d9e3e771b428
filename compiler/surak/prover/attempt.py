"""One attempt to prove the five properties of a kernel, for some launches."""

import itertools
from collections import Counter
from collections.abc import Iterator

from surak.analysis import convergence
from surak.errors import VerificationError
from surak.ir import nodes as ir
from surak.ir import walk
from surak.prover import barriers, conditions, guards, launches, polynomials, reasons, witnesses
from surak.prover.initialisation import Initialisation
from surak.prover.judge import Danger, Judge
from surak.prover.knowledge import Knowledge
from surak.prover.logic.solver import Solver
from surak.prover.logic.terms import Term, all_of
from surak.prover.outcome import PROPERTIES, Doubt, Outcome, Property, Purpose, Request
from surak.prover.races import Races
from surak.prover.trace import whole
from surak.prover.trace.walker import TooLarge, Trust

# For each of the five properties, besides what the earlier ones leave over. A region gets less,
# since a launch can still be proved by itself.
_STEPS: dict[Purpose, int] = {
    "report": 2_500_000,
    "code": 1_000_000,
    "region": 1_000_000,
    "quick region": 250_000,
}
_STEPS_TO_EXPLAIN = 600_000  # for the first doubt about each property
_WITNESSES = 3  # for each property


def attempt(kernel: ir.Kernel, request: Request) -> Outcome:
    these = request.launches
    block, aliases = these.block or (1, 1, 1), these.aliases(kernel)
    converges = not any(
        convergence.divergence(kernel, k, block, aliases) for k in convergence.SYNCS
    )
    try:
        wary = _Attempt(kernel, request, Trust(subgroups_converge=converges))
        outcome = wary.run(converges)
        meets = any(stmt.name == "barrier" for stmt in walk.find(kernel.body, ir.Subgroup))
        if wary.needs_agreement and not meets and walk.find(kernel.body, ir.Barrier):
            # Up to the first race or divergence, threads that make one load find one value. So if
            # that is enough to rule out both, there is no first.
            hopeful = _Attempt(kernel, request, Trust(converges, no_races=True)).run(converges)
            if not hopeful.doubted("barriers") and not hopeful.doubted("races"):
                return hopeful
    except (TooLarge, RecursionError):
        return _nothing_proved(converges, reasons.TOO_LARGE)
    return outcome


def _nothing_proved(converges: bool, why: str) -> Outcome:
    kinds = (kind for kind in PROPERTIES if kind != "barriers" or not converges)
    return Outcome(tuple(Doubt(kind, (), 0, why) for kind in kinds))


class _Attempt:
    def __init__(self, kernel: ir.Kernel, request: Request, trust: Trust) -> None:
        self._kernel, self._request, self._trust = kernel, request, trust
        self._share = _STEPS[request.purpose]
        self._solver = Solver(self._share)
        self._trace = whole.follow(kernel, request.launches, trust)
        sample = None if request.sample is None else dict(request.sample)
        self._judge = Judge(Knowledge(self._trace, self._solver), sample)
        self.needs_agreement = False  # on what loads find, to clear a barrier or a race
        self._sites = walk.numbered(kernel.body)

    def run(self, converges: bool) -> Outcome:
        judge = self._judge
        if self._is_vacuous():
            return self._refuse_contradiction(converges)
        dangers = list(guards.dangers(judge, self._share))
        agreement = barriers.Agreement()
        if not converges:
            self._solver.grant(self._share)
            # A thread that fails a check still keeps its block's barriers.
            agreement = barriers.settle(self._kernel, judge.without_checks())
        self._solver.grant(self._share)
        init = Initialisation(judge, not agreement.dangers)
        dangers += [*agreement.dangers[:_WITNESSES], *self._first(init.dangers())]
        self._solver.grant(self._share)
        races, whole_property = self._races(not agreement.dangers)
        if self._trust.no_races and (agreement.dangers or races):
            return _nothing_proved(False, reasons.NOT_ASKED)
        self.needs_agreement = any(map(reasons.is_on_changing_data, [*agreement.dangers, *races]))
        doubts = self._doubts([*dangers, *races], init.leaning)
        found = map(polynomials.of_condition, judge.knowledge.conditions)
        return Outcome(
            (*doubts, *(Doubt("races", (), 0, why) for why in whole_property)),
            tuple(dict.fromkeys(found)),
            tuple(sorted(self._sites[stmt] for stmt in agreement.agreed)),
            tuple(sorted(self._sites[stmt] for stmt in agreement.unreached)),
        )

    def _first(self, dangers: Iterator[Danger]) -> Iterator[Danger]:
        """Only guards are dropped one by one, so of any other property a few doubts are enough.

        A region goes on past those that data decides, to find the conditions that the rest need.
        """
        for danger in itertools.islice(dangers, 1 if self._trust.no_races else _WITNESSES):
            yield danger
            if self._request.purpose != "report" and not reasons.is_on_data(danger):
                return

    def _races(self, barriers_hold: bool) -> tuple[list[Danger], list[str]]:
        """The pairs that may race, and the reasons to doubt even the other pairs."""
        if self._request.purpose == "code" and not self._trust.no_races:
            return [], [reasons.NOT_ASKED]
        races, found = Races(self._judge), list[Danger]()
        try:
            found.extend(self._first(races.dangers()))
        except TooLarge:
            return found, [reasons.OUT_OF_BUDGET]
        leans = races.leans_on_barriers and not barriers_hold
        return found, [reasons.LEANS_ON_BARRIERS] * leans

    def _doubts(self, dangers: list[Danger], leaning: set[ir.Stmt]) -> Iterator[Doubt]:
        self._solver.steps_a_query, counts = _STEPS_TO_EXPLAIN // 4, Counter[Property]()
        for danger in dangers:
            counts[danger.property] += 1
            self._solver.steps_left = _STEPS_TO_EXPLAIN // counts[danger.property] ** 2
            why = reasons.why(self._kernel, danger, self._judge, leaning)
            yield self._doubt(danger, why, counts[danger.property] <= _WITNESSES)

    def _is_vacuous(self) -> bool:
        """Whether no launch meets the preconditions. A sample does, as the host has checked."""
        given, limits = self._trace.given, self._trace.grid.limits
        if not given or self._request.sample is not None:
            return False
        return self._solver.rules_out(all_of(given + limits))

    def _refuse_contradiction(self, converges: bool) -> Outcome:
        """Everything would be proved, of no launch at all. Code can still be shown, guarded."""
        block = self._request.launches.block
        if self._request.purpose == "code" and converges:
            return _nothing_proved(converges, reasons.NOT_ASKED)
        raise VerificationError(
            f"no launch of {self._kernel.name} can meet its preconditions"
            + (f" with blocks of {block}" if block else ""),
            [(check.pos, "") for check in walk.find(self._kernel.requires, ir.Check)],
            "Correct or remove one of these asserts, or name another block.",
        )

    def _doubt(self, danger: Danger, why: tuple[str, bool], is_early: bool) -> Doubt:
        witness, mend, steps = None, "", self._solver.steps_left
        if is_early and self._request.purpose == "report" and not self._solver.is_spent:
            witness = witnesses.find(self._kernel, danger, self._judge)
            self._solver.steps_left = steps // 3
            mend = self._mend(danger)
        sites = tuple(self._sites[stmt] for stmt in danger.stmts)
        return Doubt(danger.property, sites, danger.axis, *why, witness, mend)

    def _mend(self, danger: Danger) -> str:
        formula, knowledge = self._judge.formula(danger), self._judge.knowledge
        if formula.names.isdisjoint(self._trace.grid.sizes):
            return ""
        one_block_will_do = danger.property in ("races", "barriers")
        found = self._against_wrapping(danger) or conditions.mending(
            formula, danger.reached, danger.goes_wrong, knowledge, one_block_will_do
        )
        sizes, block = launches.sizes(self._kernel), self._trace.grid.shape
        parts = map(polynomials.of_condition, found)
        return " and ".join(polynomials.as_source(part, sizes, block) for part in parts)

    def _against_wrapping(self, danger: Danger) -> list[Term]:
        """What keeps a loop's counter from wrapping, if that is all that the danger needs."""
        knowledge = self._judge.knowledge
        for guess in knowledge.wrapping(danger.reached.names)[:1]:
            afresh = Knowledge(self._trace, self._solver)
            breaks = knowledge.breaking(guess)
            afresh.conditions = conditions.mending(
                breaks, guess.path, ~guess.holds, knowledge, False
            )
            if afresh.conditions and Judge(afresh, None).clears(danger):
                return afresh.conditions
        return []
