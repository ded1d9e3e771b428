"""From doubts to findings: each is replayed, and only what is seen to happen is called refuted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from surak.errors import VerificationError
from surak.interp.replay import Budget, Sighting, replay
from surak.ir import nodes as ir
from surak.prover import reasons
from surak.prover.launches import Launches
from surak.prover.messages import Teller
from surak.prover.outcome import PROPERTIES, Doubt, Outcome, Property
from surak.prover.staging import Stage

Verdict = Literal["proved", "refuted", "unknown"]
Stages = Callable[[Doubt], Iterator[Stage]]

_STEPS_A_REPLAY = 8_000
_STEPS_IF_LIKELY = 100_000  # the solver invented nothing, so only a long loop can be in the way
_STEPS_A_PROPERTY = 24_000  # after which no more replays start
_REPLAYED = 3  # doubts, for each property


@dataclass(frozen=True)
class Finding:
    """Something that is not proved. `error` gives the line, the cause and a remedy."""

    property: Property
    verdict: Verdict
    error: VerificationError


def explain(kernel: ir.Kernel, these: Launches, outcome: Outcome, stages: Stages) -> list[Finding]:
    teller, findings = Teller(kernel, these, outcome), list[Finding]()
    for kind in PROPERTIES:
        refuted: dict[frozenset[ir.Stmt], Finding] = {}
        for seen, stage in _sightings(kernel, these, outcome.doubted(kind)[:_REPLAYED], stages):
            finding = Finding(kind, "refuted", teller.refuted(kind, seen, stage))
            refuted.setdefault(frozenset(seen.stmts), finding)
        findings += refuted.values() or [Finding(kind, "unknown", e) for e in teller.unknowns(kind)]
    return findings


def _sightings(
    kernel: ir.Kernel, these: Launches, doubts: list[Doubt], stages: Stages
) -> Iterator[tuple[Sighting, Stage]]:
    spent, size = 0, these.subgroup_size
    for doubt in doubts:
        is_likely = doubt.witness is not None and doubt.why == reasons.NOT_SEEN
        steps = _STEPS_IF_LIKELY if is_likely else _STEPS_A_REPLAY
        for stage in _unless_too_large(stages(doubt)):
            if spent >= _STEPS_A_PROPERTY:
                return
            budget = Budget(steps)
            launch = stage.geometry, stage.args, size
            seen = replay(kernel, *launch, stage.blocks, doubt.property, budget)
            spent += steps - budget.steps
            if seen is not None:
                yield seen, stage
                break


def _unless_too_large(stages: Iterator[Stage]) -> Iterator[Stage]:
    try:
        yield from stages
    except (MemoryError, ValueError):  # NumPy raises the second for a size that no memory has
        return
