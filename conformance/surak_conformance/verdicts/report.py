"""What `surak conform --verdicts` shows: each verdict against what the model found."""

from typing import Any

from rich.console import Console
from rich.table import Table

from surak_conformance.kernels import report
from surak_conformance.kernels.campaign import Plan, Tally
from surak_conformance.verdicts.checks import ALL, DEVICE, ONE, SEQUENCE
from surak_conformance.verdicts.sequence import OUTCOMES
from surak_conformance.verdicts.truth import KINDS, TRUTHS

_VERDICTS = {ONE: ("proved", "refuted", "unknown"), ALL: ("proved", "not proved")}


def _table(tally: Tally, check: str) -> dict[str, dict[str, dict[str, int]]]:
    return {
        name: {v: {t: tally.counts[check, name, v, t] for t in TRUTHS} for v in _VERDICTS[check]}
        for name in KINDS
    }


def _launches(tally: Tally) -> dict[str, int]:
    return {x: tally.counts[SEQUENCE, x] + tally.counts[DEVICE, x] for x in OUTCOMES}


def as_json(plan: Plan, tally: Tally) -> dict[str, Any]:
    verdicts = {check: _table(tally, check) for check in (ONE, ALL)}
    return report.basics(plan, tally) | {"verdicts": verdicts, "launches": _launches(tally)}


def print_text(plan: Plan, tally: Tally) -> None:
    console = Console(highlight=False, markup=False)
    console.print(f"Kernels in which the model found a property {' / '.join(TRUTHS)}:\n")
    for check in (ONE, ALL):
        table = Table(f"For {check}", box=None, pad_edge=False)
        for verdict in _VERDICTS[check]:
            table.add_column(verdict, justify="right")
        for name, row in _table(tally, check).items():
            table.add_row(name, *(" / ".join(map(str, cell.values())) for cell in row.values()))
        console.print(table, "")
    admitted, guarded, refused, ran = _launches(tally).values()
    note = (
        f"In sequences of launches, {admitted + guarded} were admitted ({guarded} of them faulty) "
        f"and {refused} refused; {ran} ran on {plan.runners[-1].name}."
    )
    report.print_ending(console, plan, tally, "before the prover", note)
