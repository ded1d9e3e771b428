"""One attempt to prove the five properties of a kernel, for some launches."""

from collections import Counter

from surak.analysis import convergence
from surak.errors import VerificationError
from surak.ir import nodes as ir
from surak.ir import walk
from surak.prover import barriers, conditions, guards, launches, polynomials, reasons, witnesses
from surak.prover.initialisation import Initialisation
from surak.prover.judge import Danger, Judge
from surak.prover.knowledge import Knowledge
from surak.prover.logic.solver import Solver
from surak.prover.logic.terms import all_of
from surak.prover.outcome import PROPERTIES, Doubt, Outcome, Property, Request
from surak.prover.races import Races
from surak.prover.trace import whole
from surak.prover.trace.walker import TooLarge, Trust

_STEPS_TO_PROVE = 14_000_000
_STEPS_TO_GENERALISE = 5_000_000  # a launch can still be proved by itself
_STEPS_TO_EXPLAIN = 3_000_000
_WITNESSES = 3  # for each property


def attempt(kernel: ir.Kernel, request: Request) -> Outcome:
    these = request.launches
    block, aliases = these.block or (1, 1, 1), these.aliases(kernel)
    converges = not any(
        convergence.divergence(kernel, k, block, aliases) for k in convergence.SYNCS
    )
    try:
        outcome = _Attempt(kernel, request, Trust(subgroups_converge=converges)).run(converges)
        on_data = any(doubt.on_data for doubt in outcome.doubted("barriers"))
        if on_data and all(stmt.name != "barrier" for stmt in walk.find(kernel.body, ir.Subgroup)):
            # Up to the first race or divergence, threads that make one load find one value. So if
            # that is enough to rule out both, there is no first.
            hopeful = _Attempt(kernel, request, Trust(no_races=True)).run(False)
            if not hopeful.doubted("barriers") and not hopeful.doubted("races"):
                return hopeful
    except (TooLarge, RecursionError):
        return _nothing_proved(converges)
    return outcome


def _nothing_proved(converges: bool) -> Outcome:
    kinds = (kind for kind in PROPERTIES if kind != "barriers" or not converges)
    return Outcome(tuple(Doubt(kind, (), 0, reasons.TOO_LARGE) for kind in kinds))


class _Attempt:
    def __init__(self, kernel: ir.Kernel, request: Request, trust: Trust) -> None:
        self._kernel, self._request = kernel, request
        self._solver = Solver(_STEPS_TO_PROVE if request.sample is None else _STEPS_TO_GENERALISE)
        self._trace = whole.follow(kernel, request.launches, trust)
        sample = None if request.sample is None else dict(request.sample)
        self._judge = Judge(Knowledge(self._trace, self._solver), sample)
        self._sites = walk.numbered(kernel.body)

    def run(self, converges: bool) -> Outcome:
        judge = self._judge
        self._refuse_contradiction()
        dangers = list(guards.dangers(judge))
        agreement = barriers.Agreement() if converges else barriers.settle(self._kernel, judge)
        races, init = Races(judge), Initialisation(judge, not agreement.dangers)
        dangers += [*agreement.dangers[:_WITNESSES], *init.dangers()]
        others = []
        try:
            dangers += races.dangers()
        except TooLarge:
            others.append(Doubt("races", (), 0, reasons.TOO_LARGE))
        if agreement.dangers and races.leans_on_barriers:
            others.append(Doubt("races", (), 0, reasons.LEANS_ON_BARRIERS))
        whys = [reasons.why(self._kernel, danger, judge, init.leaning) for danger in dangers]
        self._solver.steps_left, counts = _STEPS_TO_EXPLAIN, Counter[Property]()
        doubts = []
        for danger, why in zip(dangers, whys, strict=True):
            counts[danger.property] += 1
            doubts.append(self._doubt(danger, why, counts[danger.property] <= _WITNESSES))
        return Outcome(
            (*doubts, *others),
            tuple(dict.fromkeys(map(polynomials.of_condition, judge.knowledge.conditions))),
            *(
                tuple(sorted(map(self._sites.__getitem__, stmts)))
                for stmts in (agreement.agreed, agreement.unreached)
            ),
        )

    def _refuse_contradiction(self) -> None:
        """Or everything would be proved, of no launch at all."""
        given, limits = self._trace.given, self._trace.grid.limits
        if (
            given
            and self._request.sample is None
            and self._solver.rules_out(all_of(given + limits))
        ):
            marks = [(check.pos, "") for check in walk.find(self._kernel.requires, ir.Check)]
            block = self._request.launches.block
            raise VerificationError(
                f"no launch of {self._kernel.name} can meet its preconditions"
                + (f" with blocks of {block}" if block else ""),
                marks,
                "Correct or remove one of these asserts.",
            )

    def _doubt(self, danger: Danger, why: tuple[str, bool], is_early: bool) -> Doubt:
        witness, mend = None, ""
        if is_early and self._request.wants_witnesses:
            witness = witnesses.find(self._kernel, danger, self._judge)
            mend = self._mend(danger)
        sites = tuple(self._sites[stmt] for stmt in danger.stmts)
        return Doubt(danger.property, sites, danger.axis, *why, witness, mend)

    def _mend(self, danger: Danger) -> str:
        formula, grid = self._judge.formula(danger), self._trace.grid
        if formula.names.isdisjoint(grid.sizes):
            return ""
        found = conditions.mending(
            formula, danger.reached, danger.goes_wrong, self._judge.knowledge
        )
        sizes = launches.sizes(self._kernel)
        return " and ".join(
            polynomials.as_source(polynomials.of_condition(part), sizes, grid.shape)
            for part in found
        )
