"""Why something was not proved, in a user's words."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from surak.ir import nodes as ir
from surak.ir import walk

if TYPE_CHECKING:  # findings are told from cached proofs too, with no need to load the logic
    from surak.prover.judge import Danger, Judge

TOO_LARGE = "the kernel is larger than the prover follows"
NOT_ASKED = "it was not asked about"
LEANS_ON_OTHERS = (
    "it rests on the barriers and on the writer's own checks, which are not all proved"
)
NOT_SEEN = "the solver could not rule it out, and no run that shows it was found"
OUT_OF_BUDGET = "the solver ran out of its budget"
LEANS_ON_BARRIERS = "the proof would rest on the barriers, which are not proved to converge"

_BY_NAME = {
    "float:": "it depends on float arithmetic, which the prover does not follow",
    "value:": "it depends on a value that a loop carries, and no invariant was found for it",
    "subgroup:": "it depends on the result of a subgroup operation",
    "native:": "it depends on native code",
    "operation:": "it depends on an operation that the prover does not follow",
    "deep:": "it depends on a longer computation than the prover follows",
}


def _names(danger: Danger) -> frozenset[str]:
    return danger.goes_wrong.names | danger.reached.names | danger.is_harmless.names


def is_on_data(danger: Danger) -> bool:
    """Whether it turns on values that the solver is free to invent."""
    return any(name.startswith(("load:", "float:", "value:", "trips:")) for name in _names(danger))


def is_on_changing_data(danger: Danger) -> bool:
    """Whether it turns on a load that two threads are not known to agree on."""
    return any(name.startswith(("load:at:", "value:", "trips:")) for name in _names(danger))


def why(
    kernel: ir.Kernel, danger: Danger, judge: Judge, leaning: Collection[ir.Stmt]
) -> tuple[str, bool]:
    """The reason, and whether what the arrays hold may decide the matter."""
    loads, on_data = judge.trace.grid.loads, is_on_data(danger)
    if danger.property == "init" and danger.stmts[0] in leaning:
        return LEANS_ON_OTHERS, on_data
    if danger.property == "races" and walk.find(kernel.body, ir.Fence):
        return "the prover does not follow the order that fences and atomics make", True
    if danger in judge.undecided:
        return OUT_OF_BUDGET, on_data
    for guess in judge.knowledge.wrapping(danger.goes_wrong.names):
        return f"`{guess.counter and guess.counter.name}` may wrap as its loop steps it", on_data
    for part in (danger.goes_wrong, danger.reached, danger.is_harmless):
        if arrays := sorted({loads[name][0].name for name in part.names if name in loads}):
            return f"it depends on what {' and '.join(f'`{a}`' for a in arrays)} may hold", on_data
        for start, reason in _BY_NAME.items():
            if any(name.startswith(start) for name in part.names):
                return reason, on_data
    if danger.property == "init":
        return "no earlier store was found that surely wrote the element", on_data
    return NOT_SEEN, on_data
