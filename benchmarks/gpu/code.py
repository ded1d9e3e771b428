"""Our code against its twins with no GPU: what ptxas makes of each, and how soon each is made."""

import gc
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from unittest import mock

import surak as sk
from benchmarks.contenders import Failure
from benchmarks.gpu import launches, pairs, sass
from benchmarks.gpu.twins import TWINS, Twin
from surak.drivers.cuda import nvrtc
from surak.drivers.gpu.compiling import Rejected
from surak.ir.nodes import Kernel
from surak.ir.variant import Variant
from surak.targets import cfamily, ptx
from surak.targets.ptx import module
from surak_conformance.emulation import Emulator
from surak_models.ptx import ParseError, PtxError, parse

ARCHITECTURES = (75, 90, 120)
AGREES = "agrees"


@dataclass
class Row:
    twin: Twin
    kernel: Kernel
    variant: Variant
    guards: int  # the checks that our code still makes
    check: str  # AGREES, or why the twin could not be run
    costs: dict[int, dict[str, sass.Cost]] = field(default_factory=dict)  # by sm, and then by side
    seconds: dict[str, list[float]] = field(default_factory=dict)


@dataclass
class Survey:
    architectures: Sequence[int]
    small: bool
    rows: list[Row] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)


def measure(survey: Survey, names: Sequence[str], rounds: int, listings: Path | None) -> None:
    # NVRTC keeps what it compiles in the driver's cache, where there is a driver.
    with mock.patch.dict(os.environ, CUDA_CACHE_DISABLE="1"):
        for name in names:
            print(f"compiling {name}", file=sys.stderr)
            try:
                row = _row(TWINS[name], survey.small)
            except (Failure, sk.Error, Rejected, PtxError) as error:
                survey.errors[name] = str(error)
                continue
            row.seconds = _race(_emitters(row, survey.architectures[0]), rounds)
            survey.rows.append(row)
    for sm in survey.architectures if survey.rows else ():
        print(f"assembling for sm_{sm}", file=sys.stderr)
        _assemble(survey.rows, sm, listings)


def check(twin: Twin) -> str:
    """Runs our PTX and the twin's on the PTX machine. Raises if their results differ."""
    if twin.tolerance:  # only CUDA's maths has a reason to go beyond the machine
        try:
            parse(nvrtc.to_ptx(twin.source, ARCHITECTURES[0]))
        except ParseError as error:
            return str(error)
    launch = launches.record(twin.name, small=True)
    with pairs.compared(launch, twin, Emulator("ptx"), Emulator("cuda")):
        return AGREES


def _row(twin: Twin, small: bool) -> Row:
    # This launch comes before the check's, whose proof it might otherwise be given.
    launch = launches.record(twin.name, small)
    guards = len(ptx.emit(launch.kernel, launch.variant).lowered.faults)
    return Row(twin, launch.kernel, launch.variant, guards, check(twin))


def _our_c(row: Row) -> str:
    return cfamily.emit(row.kernel, row.variant, cfamily.CUDA).text


def _emitters(row: Row, sm: int) -> dict[str, Callable[[], object]]:
    lowered = ptx.emit(row.kernel, row.variant, sm).lowered
    twin, ours = row.twin.source, _our_c(row)
    return {
        "ptx": lambda: ptx.emit(row.kernel, row.variant, sm),
        "printing": lambda: module.write(lowered, sm),
        "twin": lambda: nvrtc.to_ptx(twin, sm),
        "cuda": lambda: nvrtc.to_ptx(ours, sm),
    }


def _race(contenders: dict[str, Callable[[], object]], rounds: int) -> dict[str, list[float]]:
    """They take turns, after a round that only warms them."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    gc.collect()
    for _ in range(1 + rounds):
        for name, contender in contenders.items():
            start = perf_counter()
            contender()
            samples[name].append(perf_counter() - start)
    return {name: times[1:] for name, times in samples.items()}


def _assemble(rows: Sequence[Row], sm: int, listings: Path | None) -> None:
    plain, rolled = [], []
    for row in rows:
        ours = ptx.emit(row.kernel, row.variant, sm).text
        twin = rolled_twin = nvrtc.to_ptx(row.twin.source, sm)
        if row.twin.rolled_source != row.twin.source:
            rolled_twin = nvrtc.to_ptx(row.twin.rolled_source, sm)
        through_c = nvrtc.to_ptx(_our_c(row), sm)
        plain += [(row, "ptx", ours), (row, "twin", twin), (row, "cuda", through_c)]
        rolled += [(row, "ptx-rolled", ours), (row, "twin-rolled", rolled_twin)]
    for batch in (plain, rolled):
        made = sass.assemble_all([text for _, _, text in batch], sm, rolled=batch is rolled)
        for (row, side, text), each in zip(batch, made, strict=True):
            row.costs.setdefault(sm, {})[side] = each.cost
            if listings:
                stem = f"{row.twin.name}.sm_{sm}.{side}"
                (listings / f"{stem}.ptx").write_text(text)
                (listings / f"{stem}.sass").write_text(sass.as_text(each.listing))
