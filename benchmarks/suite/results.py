"""What a run of the suite found, as plain data, and as JSON."""

import json
import math
from dataclasses import asdict, dataclass, field
from statistics import median
from typing import Any

JSON_VERSION = 1

COMPILERS = ("numba", "taichi", "warp", "pocl")
NAMES = {"numba": "Numba", "taichi": "Taichi", "warp": "Warp", "pocl": "PoCL", "numpy": "NumPy"}
SCALES = ("tiny", "cache", "between", "main")


def surak_on(device: str) -> str:
    return f"Surak on {device}"


def name_of(contender: str) -> str:
    return NAMES.get(contender, contender)


@dataclass(frozen=True)
class Entry:
    """One form's times, in seconds, one for each round that it ran in."""

    contender: str  # a peer's key, or `surak_on(device)`
    form: str
    samples: list[float]

    @property
    def best(self) -> float:
        """Noise only ever adds time, so minimums are compared."""
        return min(self.samples)

    @property
    def median(self) -> float:
        return median(self.samples)


@dataclass(frozen=True)
class Result:
    """A row at one size."""

    name: str
    workload: str
    fastmath: bool
    scale: str
    size: str
    work: int  # float operations if the limit is "fma", and otherwise bytes
    limit: str | None
    streams: bool
    entries: list[Entry]
    absent: dict[str, str]  # reasons, by contender

    @property
    def title(self) -> str:
        return title(self.name, self.fastmath)

    def best(self, *contenders: str) -> Entry | None:
        entries = [entry for entry in self.entries if entry.contender in contenders]
        return min(entries, key=lambda entry: entry.best, default=None)

    def ratio(self, device: str, rivals: tuple[str, ...] = COMPILERS) -> float | None:
        """How many times faster Surak is than the fastest of its rivals."""
        ours, theirs = self.best(surak_on(device)), self.best(*rivals)
        return theirs.best / ours.best if ours and theirs else None


def title(name: str, fastmath: bool) -> str:
    return f"{name}, fastmath" if fastmath else name


@dataclass(frozen=True)
class Device:
    name: str
    description: str
    is_gpu: bool


@dataclass
class Results:
    machine: dict[str, Any]
    devices: list[Device]
    peers: list[str]
    rounds: int
    probes: dict[str, float] = field(default_factory=dict)  # rates, by `limit` or `limit.form`
    rows: list[Result] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # reasons, by peer
    errors: dict[str, str] = field(default_factory=dict)  # by row and size
    is_whole: bool = False  # every row and form was asked for, and every kernel compiler is here

    @property
    def contenders(self) -> list[str]:
        return [*(surak_on(device.name) for device in self.devices), *self.peers]

    @property
    def largest(self) -> list[Result]:
        """The rows at the greatest size that was run."""
        scale = max((row.scale for row in self.rows), key=SCALES.index, default=None)
        return [row for row in self.rows if row.scale == scale]

    def limit(self, name: str | None) -> float | None:
        rates = [rate for probe, rate in self.probes.items() if probe.partition(".")[0] == name]
        return max(rates, default=None)

    def share(self, row: Result, device: Device) -> float | None:
        """Of the host's limit, which says nothing of a GPU."""
        ours, limit = row.best(surak_on(device.name)), self.limit(row.limit)
        return row.work / ours.best / limit if ours and limit and not device.is_gpu else None


def as_json(results: Results, **derived: object) -> str:
    return json.dumps({"version": JSON_VERSION, **asdict(results), **derived}, indent=1) + "\n"


def from_json(text: str) -> Results:
    """Raises ValueError for anything that `as_json` did not write."""
    document = json.loads(text)
    if not isinstance(document, dict) or "probes" not in document:
        raise ValueError("it is not from --suite")
    if (version := document.get("version")) != JSON_VERSION:
        raise ValueError(f"its version is {version!r}, and only {JSON_VERSION} can be read")
    try:
        results = Results(**{name: document[name] for name in Results.__dataclass_fields__})
        results.devices = [Device(**device) for device in document["devices"]]
        results.rows = [_row(**row) for row in document["rows"]]
        if damaged := [row.name for row in results.rows if not _is_sound(row, results)]:
            raise ValueError(f"it is damaged in the row {damaged[0]!r}")
    except (KeyError, TypeError) as error:
        raise ValueError(f"it is damaged ({type(error).__name__}: {error})") from None
    return results


def _row(entries: list[dict[str, Any]], **fields: Any) -> Result:
    return Result(entries=[Entry(**entry) for entry in entries], **fields)


def _is_sound(row: Result, results: Results) -> bool:
    numbers = [row.work, *(sample for entry in row.entries for sample in entry.samples)]
    return (
        row.scale in SCALES
        and all(entry.samples and entry.contender in results.contenders for entry in row.entries)
        and all(0 < number < math.inf for number in numbers)
    )
