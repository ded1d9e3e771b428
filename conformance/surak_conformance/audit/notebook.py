"""An audit as HTML."""

from collections.abc import Mapping, Sequence

from surak.notebook import Html, Tone, badge, folded, joined, listing, section, table
from surak_conformance.audit import report
from surak_conformance.audit.judging import Audit, Cell
from surak_conformance.audit.placing import Place, Verdict


def of_machine(audit: Audit) -> Html:
    sides = (("Target", audit.targets), ("Device", audit.devices))
    tables = [_matrix(title, columns) for title, columns in sides if columns]
    reasons = folded(
        "Reasons and findings", listing(report.reasons(audit)), is_open=any(audit.findings)
    )
    return section("Audit", f": {report.summary(audit)}", *tables, report.KEY, reasons)


def _matrix(title: str, columns: Mapping[str, Sequence[Cell]]) -> Html:
    rows = zip(*columns.values(), strict=True)
    return table([title, *columns], ([x[0].feature, *map(_mark, x)] for x in rows))


def _mark(cell: Cell) -> Html:
    tones: dict[str, Tone] = {"refused": "plain", "only emitted": "doubt"}
    return badge(report.mark(cell), "bad" if cell.finding else tones.get(cell.evidence, "good"))


def of_kernels(places: Sequence[Place]) -> Html:
    return joined(*map(_place, places))


def _place(place: Place) -> Html:
    if place.error:
        return section(place.kernel, "", listing(place.error))
    rows = [_row(f"target {name}", verdict, "written") for name, verdict in place.targets.items()]
    rows += [_row(f"device {name}", verdict, "runs") for name, verdict in place.devices.items()]
    about = f", with block={place.block}" if place.block else ""
    needs = f", which needs {', '.join(place.needs)}" if place.needs else ""
    return section(place.kernel, about + needs, table([], rows))


def _row(where: str, verdict: Verdict, taken: str) -> list[str]:
    if verdict.refusals:
        why = (f"{x.cause} ({x.file}:{x.line}; {x.kind}: {x.source})." for x in verdict.refusals)
        return [where, badge("refused", "bad"), " ".join(why)]
    return [
        where,
        badge(taken, "doubt" if verdict.cautions else "good"),
        "; ".join(verdict.cautions),
    ]
