"""What the model's runs say of each of the five properties."""

from collections.abc import Iterable

from surak_models.kernels import tree
from surak_models.kernels.execute import Run
from surak_models.kernels.findings import FAULTS, Kind

KINDS = {
    "bounds": Kind.OUT_OF_BOUNDS,
    "races": Kind.RACE,
    "barriers": Kind.DIVERGENT_BARRIER,
    "init": Kind.UNWRITTEN,
    "faults": Kind.FAULT,
}
VIOLATED, HELD, UNSETTLED = TRUTHS = ("violated", "held", "unsettled")

ONE_OF_MANY = frozenset((Kind.RACE, Kind.SCHEDULE, Kind.NAN_BITS))
"""After these, another run of the same launch may go otherwise."""


def of_run(name: str, case: tree.Case, run: Run) -> str:
    """A run is unsettled if it has no such finding, but another run of its launch might.

    The model stops a block at the first barrier after a fault, where a device lets the rest go on.
    """
    if KINDS[name] in run.findings:
        return VIOLATED
    nodes = tree.walk((case.body, case.helpers))
    waits = run.faults and any(isinstance(x, tree.Barrier | tree.Subgroup) for x in nodes)
    cut_short = {Kind.OUT_OF_STEPS, Kind.DIVERGENT_BARRIER, *(FAULTS if waits else ())}
    return HELD if (ONE_OF_MANY | cut_short).isdisjoint(run.findings) else UNSETTLED


def of_several(truths: Iterable[str]) -> str:
    found = set(truths)
    return next(truth for truth in (VIOLATED, UNSETTLED, HELD) if truth in found)
