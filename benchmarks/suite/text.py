"""A run of the suite as tables, for a terminal, for Markdown and for the page."""

from collections import defaultdict
from collections.abc import Iterator

from benchmarks.report import Table, aligned_table, digits, markdown_table
from benchmarks.suite import summary
from benchmarks.suite.results import COMPILERS, Device, Entry, Result, Results, name_of, surak_on

SCALE_NAMES = {
    "tiny": "Tiny sizes",
    "cache": "In cache",
    "between": "Between",
    "main": "Main sizes",
}

METHOD = [
    "Times are in ms: the best round, with the median in brackets. Contenders take turns, once the "
    "last one's workers are asleep. A turn repeats a short run for 5 ms and keeps the best. One "
    "that is far behind gets fewer rounds.",
    "A contender may have several forms of a row, and its fastest counts. The ratio is the fastest "
    "kernel compiler's time over Surak's: above 1, Surak is faster. NumPy is shown, but is in no "
    "ratio. A mean is geometric, and a workload of two rows counts once.",
    "Every output is checked against NumPy. Data is in place before the clock starts, and starts "
    "on a cache line. Surak's proofs are on. With default floats no compiler fuses or reorders "
    "arithmetic, though a form may keep several partial sums.",
    "A share is of a limit measured before and after the rows, by loops in LLVM IR on every core, "
    "over arrays as large as the main ones: the better of plain and streaming stores. Bytes are "
    "each array that must be read or written, once, as in STREAM. In cache a share can pass 100%.",
]


def as_text(results: Results, markdown: bool) -> str:
    parts = ["\n".join(heading(results))]
    for name, table in tables(results, every_form=not markdown):
        parts += (
            [f"### {name}", markdown_table(table)] if markdown else [name, aligned_table(table)]
        )
    parts.append("\n".join(f"- {note}" for note in [*METHOD, *notes(results)]))
    return "\n\n".join(parts)


def heading(results: Results) -> list[str]:
    facts = {**results.machine, "rounds": results.rounds}
    facts |= {f"device {device.name}": device.description for device in results.devices}
    limits = [
        f"{name.replace('.', ' with ')}{' stores' * ('.' in name)} {digits(rate / 1e9)} GB/s"
        for name, rate in results.probes.items()
        if not name.startswith("fma")
    ]
    if peak := results.limit("fma"):
        limits.append(f"fma {digits(peak / 1e9)} GFLOP/s")
    return [
        "; ".join(f"{name.replace('_', ' ')}: {value}" for name, value in facts.items()) + ".",
        f"Measured limits: {'; '.join(limits)}.",
    ]


def tables(results: Results, every_form: bool) -> Iterator[tuple[str, Table]]:
    timed = [row for row in results.rows if row.entries]
    for scale, name in SCALE_NAMES.items():
        if rows := [row for row in timed if row.scale == scale and row.limit]:
            yield name, _rows_table(results, rows)
    if transfers := [row for row in timed if not row.limit]:
        yield "Transfers, which are in no mean", forms_table(transfers)
    forms = _brief_forms_table([row for row in results.largest if row.limit])
    if every_form and len(forms) > 1:
        yield "Every form, at the greatest size", forms
    if targets := targets_table(results):
        yield "Targets", targets


def targets_table(results: Results) -> Table:
    body = [line.cells for line in summary.lines(results)]
    return [["Figure", "Measured", "Target", "Verdict", "Rows"], *body] if body else []


def _rows_table(results: Results, rows: list[Result]) -> Table:
    header = ["Row", "Size", *map(name_of, results.contenders), "Fastest compiler"]
    for device in results.devices:
        suffix = f", {device.name}" * (len(results.devices) > 1)
        header += [f"Ratio{suffix}", f"Share{suffix}"]
        header += ["Over hand-written"] * summary.is_pocl(device)
    return [header, *(list(_cells(results, row)) for row in rows)]


def _cells(results: Results, row: Result) -> Iterator[str]:
    yield from (row.title, row.size)
    yield from (figure(row.best(contender)) for contender in results.contenders)
    fastest = row.best(*COMPILERS)
    yield f"{name_of(fastest.contender)}, {fastest.form}" if fastest else "-"
    for device in results.devices:
        yield from (_times(row.ratio(device.name)), share(results, row, device))
        if summary.is_pocl(device):
            yield _times(summary.over_hand_written(row, device))


def forms_table(rows: list[Result]) -> Table:
    table = [["Row", "Size", "Contender", "Form", "Time", "Worst", "Rounds", "Rate"]]
    for row in rows:
        for entry in row.entries:
            who = [row.title, row.size, name_of(entry.contender), entry.form]
            spread = [figure(entry), digits(1e3 * max(entry.samples)), str(len(entry.samples))]
            table.append([*who, *spread, f"{digits(row.work / entry.best / 1e9)} {unit(row)}"])
    return table


def _brief_forms_table(rows: list[Result]) -> Table:
    table = [["Row", "Contender", "Best of each form"]]
    for row in rows:
        forms = defaultdict(list)
        for entry in row.entries:
            forms[entry.contender].append(f"{entry.form}: {digits(1e3 * entry.best)}")
        for contender, times in forms.items():
            if len(times) > 1:
                table.append([row.title, name_of(contender), "; ".join(times)])
    return table


def figure(entry: Entry | None) -> str:
    return f"{digits(1e3 * entry.best)} ({digits(1e3 * entry.median)})" if entry else "-"


def unit(row: Result) -> str:
    return "GFLOP/s" if row.limit == "fma" else "GB/s"


def share(results: Results, row: Result, device: Device) -> str:
    value = results.share(row, device)
    if value is None:
        return "-"
    return f"{value:.{0 if value >= 0.1 else 1}%} of {row.limit}"


def _times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{digits(ratio)}x"


def _absences(rows: list[Result]) -> Iterator[str]:
    left_out = defaultdict(list)
    for name, absent in {row.name: row.absent for row in rows}.items():
        for reason in dict.fromkeys(absent.values()):
            who = ", ".join(name_of(each) for each, why in absent.items() if why == reason)
            left_out[who, reason].append(name)
    for (who, reason), names in left_out.items():
        yield f"Left out of {', '.join(names)}: {who}, as {reason}."


def notes(results: Results) -> Iterator[str]:
    yield from _absences(results.rows)
    if any(row.entries and not row.limit for row in results.rows):
        yield "Pinning does something only on cuda, cuda-c and hip."
    if any(row.name == "scatter" and row.best(surak_on("cpu")) for row in results.rows):
        yield "Surak warns of a possible race in scatter, since its indices are loaded."
    if beaten := summary.limits_beaten(results):
        yield (
            f"A peer was well beyond the measured limit in {', '.join(beaten)}, so shares are "
            "too high. The machine may have been busy, or its cache may hold the main sizes."
        )
    if results.rows and results.largest[0].scale != "main":
        yield "The targets are for the main sizes, so this run has no verdicts."
    if "pocl" in results.peers and not any(map(summary.is_pocl, results.devices)):
        yield "For the target against hand-written OpenCL, add --device cpu --device opencl."
    yield from (f"Skipped {name_of(peer)}: {why}." for peer, why in results.skipped.items())
    yield from (f"ERROR in {row}: {error}" for row, error in results.errors.items())
