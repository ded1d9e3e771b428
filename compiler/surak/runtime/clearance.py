"""The check that a launch must pass, made seldom.

A proof is sought for a whole region of launches like this one, and the region's own test is
compiled in beside the preconditions. Only a launch outside every known region reaches the solver.
"""

import itertools
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from surak.drivers.base import Shortcut
from surak.errors import VerificationError, VerificationWarning
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.proof import Proof
from surak.position import calling_line
from surak.prover import launches, polynomials
from surak.prover.findings import Finding
from surak.prover.launches import Bounds, Launches
from surak.prover.outcome import Outcome, Polynomial, Request
from surak.runtime.proving import Prover, proof_from

_MOST_REGIONS = 64
_MOST_LAUNCHES = 256
_LEAST_SCALE = 10  # bits


@dataclass(frozen=True)
class Region:
    """Launches that share a proof. If its test is not `compiled_in`, the code would run any."""

    conditions: tuple[Polynomial, ...]
    proof: Proof
    compiled_in: bool
    possible_race: VerificationError | None


class Clearance:
    def __init__(self, prover: Prover, is_strict: bool) -> None:
        self._prover, self._is_strict = prover, is_strict
        self._regions: dict[Launches, list[Region]] = {}
        self._alone = Counter[Launches]()  # launches that have had to be proved by themselves
        self._seen: dict[object, Region] = {}
        params, telling = prover.kernel.params, set(prover.telling.values())
        self._arrays = [k for k, param in enumerate(params) if isinstance(param, ir.Array)]
        self._scalars = [k for k, param in enumerate(params) if param in telling]

    def _key(self, geometry: Geometry, args: Sequence[Any]) -> tuple[Any, ...]:
        return (
            geometry.extent,
            *[args[k].shape for k in self._arrays],
            *[args[k] for k in self._scalars],
        )

    def known(self, kind: Launches, geometry: Geometry, args: Sequence[Any]) -> Region | None:
        """The region that a launch is in, if one has been proved."""
        key = kind, self._key(geometry, args)
        if (region := self._seen.get(key)) is None:
            sizes = launches.measure(self._prover.kernel, kind.block, geometry, args)
            for region in self._regions.get(kind, ()):
                if all(polynomials.holds(condition, sizes) for condition in region.conditions):
                    if len(self._seen) >= _MOST_LAUNCHES:
                        self._seen.clear()
                    return self._seen.setdefault(key, region)
            return None
        return region

    def grant(self, kind: Launches, geometry: Geometry, args: Sequence[Any]) -> Region:
        """Prove a new region around a launch, or raise. Nothing is remembered of one that fails."""
        region = self._prove(kind, geometry, args)
        self._regions[kind] = [region, *self._regions.get(kind, [])][:_MOST_REGIONS]
        return region

    def guarding(self, shortcut: Shortcut, geometry: Geometry, args: Sequence[Any]) -> Shortcut:
        """A shortcut that declines all but launches of these very sizes."""
        key = self._key(geometry, args)

        def guarded(args: tuple[Any, ...], geometry: Geometry) -> bool:
            try:
                is_same = self._key(geometry, args) == key
            except (AttributeError, IndexError, ValueError):
                return False
            return is_same and shortcut(args, geometry)

        return guarded

    def _prove(self, kind: Launches, geometry: Geometry, args: Sequence[Any]) -> Region:
        prover = self._prover
        sizes = launches.measure(prover.kernel, kind.block, geometry, args)
        wider = self._wider(kind, sizes)
        first = list(itertools.islice(wider, 1))
        if first and not first[0][1].doubts:
            return self._region(*first[0], [])
        this = prover.just(kind, sizes)
        exact, findings = prover.for_one(this, geometry, args)
        self._refuse(findings)
        for these, outcome in itertools.chain(first, wider):
            if _open(outcome) <= _open(exact):
                return self._region(these, outcome, findings)
        # Code for each new size would cost far more than the test on the host that replaces it.
        self._alone[kind] += 1
        return self._region(this, exact, findings, compiles_in=self._alone[kind] == 1)

    def _wider(
        self, kind: Launches, sizes: Mapping[str, int]
    ) -> Iterator[tuple[Launches, Outcome]]:
        """Proofs for all launches of this rank, and then for those of about this scale.

        Little is spent on them until sizes are seen to change, and ever less often if they fail.
        """
        flat = tuple(b for b in launches.of_rank(1) if sizes[b[0]] == 1)
        others = (name for name in self._prover.telling if name not in (b[0] for b in flat))
        scaled = (*flat, *(_scale(name, sizes[name]) for name in others))
        sample = tuple((name, sizes[name]) for name in self._prover.telling)
        alone = self._alone[kind]
        for within in (flat, scaled) if alone.bit_count() <= 1 else ():
            these = replace(kind, within=within)
            request = Request(these, "region" if alone else "quick region", sample)
            yield these, self._prover.solve(request)

    def _refuse(self, findings: list[Finding]) -> None:
        def urgency(finding: Finding) -> tuple[bool, bool]:
            return finding.verdict != "refuted", finding.property != "barriers"

        for finding in sorted(findings, key=urgency):
            error = finding.error
            if finding.verdict == "refuted" or finding.property == "barriers":
                raise error
            if self._is_strict:
                remedy = f'{error.remedy}\n  With verify="strict", only what is proved may run.'
                raise VerificationError(error.cause, error.marks, remedy)

    def _region(
        self, these: Launches, outcome: Outcome, findings: list[Finding], compiles_in: bool = True
    ) -> Region:
        conditions = _with_bounds(these, outcome.conditions)
        tests = compiled_tests(self._prover, these, outcome.conditions) if compiles_in else None
        race = next((finding.error for finding in findings if finding.property == "races"), None)
        return Region(conditions, proof_from(outcome, tests or ()), tests is not None, race)


def _with_bounds(these: Launches, conditions: Sequence[Polynomial]) -> tuple[Polynomial, ...]:
    return *(c for bounds in these.within for c in polynomials.of_bounds(*bounds)), *conditions


def compiled_tests(
    prover: Prover, these: Launches, conditions: Sequence[Polynomial]
) -> list[ir.Expr] | None:
    sizes = dict(prover.sizes)
    for name, size in sizes.items():
        if isinstance(size, ir.Id) and these.block is None:
            sizes[name] = replace(size, kind="global_dim")
    tests = [polynomials.as_ir(condition, sizes) for condition in _with_bounds(these, conditions)]
    return None if None in tests else [test for test in tests if test is not None]


def _scale(name: str, value: int) -> Bounds:
    """Room for a size to grow a few times over, and no more, so that little can overflow."""
    most = 1 << max(_LEAST_SCALE, value.bit_length() + 1)
    return name, 0 if value >= 0 else -most, most


def _open(outcome: Outcome) -> set[object]:
    return {(doubt.property, doubt.sites, doubt.axis) for doubt in outcome.doubts}


def warn(race: VerificationError) -> None:
    where = calling_line()
    warnings.warn_explicit(str(race), VerificationWarning, where.file, where.line)
