"""Each kernel against its twin on one GPU, with their data already there."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from statistics import geometric_mean
from time import perf_counter

import surak as sk
from benchmarks.contenders import Failure
from benchmarks.gpu import launches, pairs
from benchmarks.gpu.tables import heading, section
from benchmarks.gpu.twins import TWINS
from surak.drivers import registry
from surak.drivers.gpu.backend import Backend
from surak.drivers.gpu.compiling import Rejected
from surak.drivers.gpu.program import Gpu
from surak_conformance import emulation
from surak_models.ptx import PtxError

JSON_VERSION = 1

_METHOD = """\
Each time is the best round of one launch and the wait for it, by the host's clock, with no copying.
So it includes the driver's cost of a launch, which hides any difference between short kernels.
The ratio is the twin's time over ours: above 1, Surak is faster."""
_NO_TIMING = "NO TIMING: the device is emulated, so results were compared and nothing was timed."


@dataclass(frozen=True)
class Row:
    """Samples in seconds. On an emulator there are none."""

    name: str
    surak: list[float]
    twin: list[float]

    @property
    def ratio(self) -> float | None:
        return min(self.twin) / min(self.surak) if self.surak else None


@dataclass
class Race:
    device: str
    description: str
    emulated: bool
    small: bool
    rows: list[Row] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def mean_ratio(self) -> float | None:
        ratios = [row.ratio for row in self.rows if row.ratio]
        return geometric_mean(ratios) if ratios else None


def backends(device: str | None, small: bool) -> tuple[Backend, Backend]:
    """The device's own, and one on the same GPU that compiles C, for the twins."""
    emulated = {emulation.device_name(target): target for target in emulation.TARGETS}
    if device in emulated:
        if not small:
            raise ValueError("an emulator is too slow for the full sizes; add --small")
        return emulation.Emulator(emulated[device]), emulation.Emulator("cuda")
    name = registry.canonical(device or "best")
    ours = registry.device(name)
    if not isinstance(ours, Gpu):
        cause = f"{name} is not a GPU" if device else "there is no GPU here"
        raise ValueError(f"{cause}, and --gpu-time needs one; `surak devices` lists what is here")
    family, _, index = name.partition(":")
    theirs = registry.device(registry.canonical(f"cuda-c:{index}")) if family == "cuda" else ours
    return ours.backend, theirs.backend


def measure(names: Sequence[str], ours: Backend, theirs: Backend, rounds: int, small: bool) -> Race:
    info = ours.info()
    race = Race(info.name, info.description, isinstance(ours, emulation.Emulator), small)
    for name in names:
        print(f"running {name}", file=sys.stderr)
        try:
            with pairs.compared(launches.record(name, small), TWINS[name], ours, theirs) as pair:
                race.rows.append(Row(name, *samples(pair, 0 if race.emulated else rounds)))
        except (Failure, sk.Error, Rejected, PtxError) as error:
            race.errors[name] = str(error)
    return race


def samples(pair: Sequence[pairs.Resident], rounds: int) -> list[list[float]]:
    taken: list[list[float]] = [[] for _ in pair]
    for _ in range(rounds):
        for resident, times in zip(pair, taken, strict=True):
            with resident.backend.active():
                resident.launch()  # so that each finds the caches as it left them itself
                start = perf_counter()
                resident.launch()
                times.append(perf_counter() - start)
    return taken


def as_json(race: Race, machine: dict[str, object]) -> str:
    rows = [{**asdict(row), "ratio": row.ratio} for row in race.rows]
    document = {"version": JSON_VERSION, "machine": machine, **asdict(race)}
    return json.dumps({**document, "rows": rows, "mean_ratio": race.mean_ratio}, indent=2) + "\n"


def as_text(race: Race, machine: dict[str, object], markdown: bool) -> str:
    parts = [heading({**machine, "device": f"{race.device} ({race.description})"})]
    table = [["Row", "Results"] + ([] if race.emulated else ["Surak, µs", "Twin, µs", "Ratio"])]
    for row in race.rows:
        table.append([row.name, "agree"])
        if row.ratio:
            table[-1] += [f"{min(times) * 1e6:,.1f}" for times in (row.surak, row.twin)]
            table[-1].append(f"{row.ratio:.2f}x")
    parts += [_NO_TIMING if race.emulated else _METHOD, section("Kernels", table, markdown)]
    if race.mean_ratio:
        caveat = ", at sizes too small to show anything" if race.small else ""
        parts.append(f"The geometric mean of the ratios is {race.mean_ratio:.2f}x{caveat}.")
    return "\n\n".join([*parts, *(f"ERROR in {n}: {error}" for n, error in race.errors.items())])
