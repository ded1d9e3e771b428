"""The comparison of code, as tables and as JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from statistics import geometric_mean

from benchmarks.gpu.code import AGREES, Row, Survey
from benchmarks.gpu.tables import heading, section
from benchmarks.gpu.twins import REPEATS
from benchmarks.report import Table

JSON_VERSION = 1
MOST_COST = 1.15
LEAST_SPEEDUP = 10

_METHOD = """\
Nothing here ran on a GPU. Each cell is our PTX / the hand-written twin / our CUDA C, all through
one ptxas. Checks are the guards that our code keeps; a twin checks only its id, and for overflow.
A count of SASS has the kernel and each routine that it calls, once, without the padding at the end.
It is static: it shows size, not speed. An unrolled loop counts several times and may well be
faster, and a path that is never taken counts in full.
"Rolled" is our PTX / the twin, with `#pragma unroll 1` on the twin's loops and ptxas's unrolling
off for both. It compares like with like, but cannot show what unrolling gains."""


@dataclass(frozen=True)
class Target:
    what: str
    figure: float
    bound: float | None = None  # None for a figure that is only shown
    is_least: bool = False

    @property
    def verdict(self) -> str | None:
        if self.bound is None:
            return None
        is_met = self.figure >= self.bound if self.is_least else self.figure <= self.bound
        return "met" if is_met else "missed"


def targets(survey: Survey) -> Iterator[Target]:
    rows = survey.rows
    if not rows:
        return
    spilt = sum(costs["ptx"].spill_bytes for row in rows for costs in row.costs.values())
    yield Target("Bytes that our PTX spills", spilt, 0)
    for sm in survey.architectures:
        for what, measure in (("registers", "registers"), ("SASS", "instructions")):
            for name, ours, twin, bound in (
                ("our PTX", "ptx", "twin", MOST_COST),
                ("our PTX, rolled", "ptx-rolled", "twin-rolled", MOST_COST),
                ("our CUDA C", "cuda", "twin", None),
            ):
                ratios = (_cost(r, sm, ours, measure) / _cost(r, sm, twin, measure) for r in rows)
                yield Target(
                    f"sm_{sm} {what} over the twin's: {name}", geometric_mean(ratios), bound
                )
    for what, theirs, ours, bound in (
        ("NVRTC's time on the twin over ours, IR to PTX", "twin", "ptx", LEAST_SPEEDUP),
        ("NVRTC's time on the twin over our printing alone", "twin", "printing", None),
        ("NVRTC's time on our CUDA C over ours, IR to PTX", "cuda", "ptx", None),
    ):
        ratios = (min(row.seconds[theirs]) / min(row.seconds[ours]) for row in rows)
        yield Target(what, geometric_mean(ratios), bound, is_least=True)


def as_json(survey: Survey, machine: dict[str, object]) -> str:
    document = {
        "version": JSON_VERSION,
        "machine": machine,
        "small": survey.small,
        "targets": [{**asdict(target), "verdict": target.verdict} for target in targets(survey)],
        "rows": [_json_row(row) for row in survey.rows],
        "repeats": REPEATS,
        "errors": survey.errors,
    }
    return json.dumps(document, indent=2) + "\n"


def _json_row(row: Row) -> dict[str, object]:
    costs = {
        f"sm_{sm}": {side: asdict(cost) for side, cost in sides.items()}
        for sm, sides in row.costs.items()
    }
    facts = {"name": row.twin.name, "guards": row.guards, "twin_check": row.check}
    return {**facts, "costs": costs, "seconds": row.seconds}


def as_text(survey: Survey, machine: dict[str, object], markdown: bool) -> str:
    parts = [heading(machine), _METHOD]
    if survey.rows:
        parts += [section(f"sm_{n}", _costs(survey, n), markdown) for n in survey.architectures]
        title = f"Time to PTX for sm_{survey.architectures[0]}, the best round, in ms"
        parts.append(section(title, _times(survey), markdown))
        title = f"Targets; each ratio is a geometric mean over {len(survey.rows)} kernels"
        parts.append(section(title, _targets(survey), markdown))
    return "\n\n".join([*parts, "\n".join(f"- {note}" for note in _notes(survey))])


def _cost(row: Row, sm: int, side: str, measure: str) -> int:
    return getattr(row.costs[sm][side], measure)


def _costs(survey: Survey, sm: int) -> Table:
    plain, rolled = ("ptx", "twin", "cuda"), ("ptx-rolled", "twin-rolled")
    columns = {
        "Registers": ("registers", plain),
        "SASS": ("instructions", plain),
        "Rolled registers": ("registers", rolled),
        "Rolled SASS": ("instructions", rolled),
        "Spill bytes": ("spill_bytes", plain),
        "Stack bytes": ("stack_bytes", plain),
    }
    table = [["Row", "Checks", *columns]]
    for row in survey.rows:
        cells = [
            " / ".join(str(_cost(row, sm, side, measure)) for side in sides)
            for measure, sides in columns.values()
        ]
        table.append([row.twin.name, str(row.guards), *cells])
    return table


def _times(survey: Survey) -> Table:
    table = [["Row", "IR to PTX", "Printing alone", "NVRTC, twin", "NVRTC, our CUDA C"]]
    for row in survey.rows:
        best = (min(row.seconds[side]) for side in ("ptx", "printing", "twin", "cuda"))
        table.append([row.twin.name, *(f"{seconds * 1e3:.2f}" for seconds in best)])
    return table


def _targets(survey: Survey) -> Table:
    table = [["What", "Figure", "Target", "Verdict"]]
    for target in targets(survey):
        side = "at least" if target.is_least else "at most"
        bound = "" if target.bound is None else f"{side} {target.bound:g}"
        table.append([target.what, f"{target.figure:.4g}", bound, target.verdict or ""])
    return table


def _notes(survey: Survey) -> Iterator[str]:
    if survey.small:
        yield "The launches are small, so their proofs may differ from those of the full sizes."
    checked = sum(row.check == AGREES for row in survey.rows)
    yield f"{checked} twins gave our PTX's results on a small input, on the PTX machine."
    for row in survey.rows:
        if row.check != AGREES:
            yield f"The twin of {row.twin.name} is unchecked: {row.check}"
    yield f"Left out, since other rows have their kernels: {', '.join(REPEATS)}."
    yield from (f"ERROR in {name}: {error}" for name, error in survey.errors.items())
