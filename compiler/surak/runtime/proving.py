"""Asking the prover about a kernel, with the disk cache in front of the solver.

The cache holds only what the solver said. A refutation is replayed each time that it is given.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from surak import debug
from surak.analysis.steering import steering_variables
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.proof import Proof
from surak.ir.text import kernel_text
from surak.prover import findings, launches, polynomials, staging
from surak.prover.findings import Finding
from surak.prover.launches import Launches
from surak.prover.outcome import Outcome, Request
from surak.runtime import cache, running


class Prover:
    def __init__(self, kernel: ir.Kernel) -> None:
        self.kernel, self.sizes = kernel, launches.sizes(kernel)
        self._text = kernel_text(kernel)
        steering = steering_variables(kernel)
        self.telling = {
            name: size
            for name, size in self.sizes.items()
            if not isinstance(size, ir.Var) or (size in steering and not size.type.is_float)
        }
        """The sizes that a verdict can depend on."""

    def solve(self, request: Request) -> Outcome:
        build = self._attempt if request.sample is None else self._region
        return Outcome.decoded(cache.cached(self._description(request), partial(build, request)))

    def _region(self, request: Request) -> bytes:
        """What was derived from one launch mostly serves for others, so it has its own entry."""
        attempt = functools.cache(partial(self._attempt, request))
        shared = cache.cached(self._description(replace(request, sample=())), attempt)
        found, sample = Outcome.decoded(shared), dict(request.sample or ())
        serves = not found.doubts and all(polynomials.holds(c, sample) for c in found.conditions)
        return shared if serves else attempt()

    def _description(self, request: Request) -> str:
        return f"proof {request}\n{self._text}"

    def _attempt(self, request: Request) -> bytes:
        from surak.prover.attempt import attempt  # a warm cache has no need of it

        with debug.stage(self.kernel.name, "proof"):
            return attempt(self.kernel, request).encoded()

    def for_all(self, these: Launches) -> list[Finding]:
        outcome = self.solve(Request(these, "report"))
        stages = partial(staging.of_witness, self.kernel, these)
        return findings.explain(self.kernel, these, outcome, stages)

    def just(self, kind: Launches, sizes: Mapping[str, int]) -> Launches:
        return replace(
            kind, within=tuple((name, sizes[name], sizes[name]) for name in self.telling)
        )

    def for_one(
        self, this: Launches, geometry: Geometry, args: Sequence[Any]
    ) -> tuple[Outcome, list[Finding]]:
        outcome = self.solve(Request(this, "report"))
        args = running.contents(args) if outcome.doubts else args
        stages = partial(staging.of_launch, self.kernel, this, geometry=geometry, args=args)
        with debug.stage(self.kernel.name, "replay"):
            return outcome, findings.explain(self.kernel, this, outcome, stages)


def proof_from(outcome: Outcome, conditions: Sequence[ir.Expr] = ()) -> Proof:
    guards = outcome.doubted("bounds") + outcome.doubted("faults")
    unproved = None
    if all(doubt.sites for doubt in guards):
        unproved = frozenset((doubt.sites[0], doubt.axis) for doubt in guards)
    is_initialised = not outcome.doubted("init")
    proof = Proof(unproved, is_initialised, outcome.agreed, outcome.unreached, tuple(conditions))
    return replace(proof, is_race_free=not outcome.doubted("races"))
