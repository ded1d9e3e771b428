"""What `surak conform` shows: a progress bar, and then a report as text or JSON."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from rich import progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from surak.drivers import families, registry
from surak_conformance.kernels import coverage
from surak_conformance.kernels.campaign import MOST_FAILURES, Plan, Tally
from surak_conformance.kernels.compare import EXTENTS

_VERSION = 1


@contextlib.contextmanager
def progress_bar(plan: Plan) -> Iterator[Callable[[Tally], None]]:
    """On standard error, and only if that is a terminal."""
    console = Console(stderr=True)
    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}"),
    )
    with progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1)

        def show(tally: Tally) -> None:
            done = max(tally.kernels / plan.count, tally.seconds / plan.seconds)
            words = f"{tally.kernels} kernels, {len(tally.failures)} failed"
            words += ", shrinking a failure" * bool(tally.shrinking)
            bar.update(task, completed=min(done, 0.999), description=words)

        yield show


def basics(plan: Plan, tally: Tally) -> dict[str, Any]:
    """The JSON that every kind of campaign gives."""
    failures = [
        {"kernel": x.number, "device": x.runner, **x.found._asdict(), "file": str(x.path)}
        for x in tally.failures
    ]
    return {
        "version": _VERSION,
        "devices": [runner.name for runner in plan.runners],
        "seed": plan.seed,
        "seconds": round(tally.seconds, 1),
        "interrupted": tally.interrupted,
        "kernels": tally.kernels,
        "faulting": tally.faulting,
        "repeats": tally.repeats,
        "unjudged": tally.unjudged,
        "failures": failures,
    }


def as_json(plan: Plan, tally: Tally) -> dict[str, Any]:
    groups = coverage.measure(tally.ran)
    return basics(plan, tally) | {
        "flaws": {name: sorted(map(_flaw, flaws)) for name, flaws in plan.flaws.items()},
        "compared": {extent: tally.compared[extent] for extent in EXTENTS},
        "refused": dict(tally.refused),
        "emulations": _emulations(plan),
        "coverage": {
            name: {"covered": _untyped(group.covered), "missing": _untyped(group.missing)}
            for name, group in groups.items()
        },
        "never_generated": list(coverage.NEVER_GENERATED),
    }


def _untyped(table: coverage.Table) -> dict[str, list[str]]:
    """What has no type gets an empty list."""
    return {name: [t for t in types if t] for name, types in table.items()}


def print_text(plan: Plan, tally: Tally) -> None:
    console = Console(highlight=False, markup=False)
    table = Table("", "Covered", "Not covered", box=None, pad_edge=False)
    for name, (covered, missing) in coverage.measure(tally.ran).items():
        hits, misses = (sum(map(len, side.values())) for side in (covered, missing))
        table.add_row(name, f"{hits}/{hits + misses}", _gaps(covered, missing))
    console.print(table)
    console.print(f"\nNever generated: the maths library, {', '.join(coverage.NEVER_GENERATED)}.\n")
    where = " and ".join(runner.name for runner in plan.runners)
    note = f"For {tally.faulting} of them the right outcome is a fault."
    print_ending(console, plan, tally, f"on {where}", "\n".join([note, *_limits(plan, tally)]))


def _limits(plan: Plan, tally: Tally) -> Iterator[str]:
    """What stood in for a GPU, and what flaws and missing features kept from being compared."""
    for name, description in _emulations(plan).items():
        yield f"{name} is {description}."
    for name, flaws in plan.flaws.items():
        full, part, strays = (tally.compared[extent] for extent in EXTENTS)
        yield f"{name} is relaxed, with errors in {', '.join(sorted(map(_flaw, flaws)))}."
        yield f"  Compared bit for bit, as no output met one of these: {full}."
        yield f"  Compared so, but for the outputs that met one: {part}."
        yield f"  Steered by one, and checked only for stray writes and crashes: {strays}."
    for feature, count in tally.refused.most_common():
        yield f"Refused for {feature}, and not counted above: {count}."


def _emulations(plan: Plan) -> dict[str, str]:
    names = (runner.name for runner in plan.runners if families.is_emulated(runner.name))
    return {name: registry.device(name).info().description for name in names}


def _flaw(flaw: tuple[str, str]) -> str:
    return f"{flaw[1]} {flaw[0]}"


def print_ending(console: Console, plan: Plan, tally: Tally, where: str, note: str) -> None:
    for failure in tally.failures:
        heading = f"Kernel {failure.number} failed on {failure.runner}, with {failure.found}"
        console.print(Text(heading, "red"), f"\n  python {failure.path}\n", sep="", soft_wrap=True)
    console.print(_summary(plan, tally, where, note), soft_wrap=True)


def _gaps(covered: coverage.Table, missing: Mapping[str, Sequence[str]]) -> str:
    """An operation that ran on some types is shown with the others, or with how many they are."""

    def gap(name: str, types: Sequence[str]) -> str:
        if name not in covered:
            return name
        return f"{name} ({' '.join(types) if len(types) <= 3 else f'{len(types)} types'})"

    return ", ".join(gap(name, types) for name, types in missing.items())


def _summary(plan: Plan, tally: Tally, where: str, note: str) -> str:
    verdict = f"{len(tally.failures)} failed" if tally.failures else "all agree with the model"
    noun = "kernel" if tally.kernels == 1 else "kernels"
    lines = [
        f"{tally.kernels} distinct {noun} {where} in {tally.seconds:.0f} s, "
        f"from --seed {plan.seed}: {verdict if tally.kernels else 'none was judged'}.",
        note,
    ]
    if tally.unjudged:
        lines.append(f"{tally.unjudged} more were left out, as they have no one right outcome.")
    if len(tally.failures) >= MOST_FAILURES:
        lines.append(f"A run stops after {MOST_FAILURES} failures.")
    if tally.interrupted:
        lines.append("The run was interrupted.")
    return "\n".join(lines)
