"""The suite's targets, and how a run stands against each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.report import digits
from benchmarks.suite.results import Device, Result, Results, surak_on

MEAN, WORST_ROW, BANDWIDTH, MANDELBROT, OPENCL = 1.5, 0.85, 0.85, 5.0, 1.1

_BEYOND_NOISE = 1.15

Figures = list[tuple[Result, float]]


@dataclass(frozen=True)
class Line:
    what: str
    value: float
    target: float | None = None
    verdict: str = ""
    detail: str = ""
    is_share: bool = False
    is_ceiling: bool = False

    @property
    def cells(self) -> list[str]:
        target = ""
        if self.target is not None:
            target = f"{self.target:.0%}" if self.is_share else f"{self.target:g}x"
            target = f"at {'most' if self.is_ceiling else 'least'} {target}"
        return [self.what, _shown(self.value, self.is_share), target, self.verdict, self.detail]


def _shown(value: float, is_share: bool) -> str:
    return f"{value:.0%}" if is_share else f"{digits(value)}x"


def is_pocl(device: Device) -> bool:
    return device.name.startswith("opencl") and "Portable Computing Language" in device.description


def same_algorithms(keys: Iterable[tuple[str, str]], device: Device) -> set[tuple[str, str]]:
    """Those of Surak's forms and of PoCL's for which the other has the same kernel."""
    pair = surak_on(device.name), "pocl"
    algorithms = {key: key[1].partition(",")[0] for key in keys if key[0] in pair}
    ours, theirs = ({name for key, name in algorithms.items() if key[0] == each} for each in pair)
    return {key for key, name in algorithms.items() if name in ours & theirs}


def over_hand_written(row: Result, device: Device) -> float | None:
    """Surak's time over that of the same kernel in OpenCL C, each at its best size of group."""
    times = {(entry.contender, entry.form): entry.best for entry in row.entries}
    if not (same := same_algorithms(times, device)):
        return None
    theirs = min(times[key] for key in same if key[0] == "pocl")
    return min(times[key] for key in same if key[0] != "pocl") / theirs


def mean(figures: Figures) -> float:
    """A workload counts once, even if it has two rows."""
    by_workload = defaultdict(list)
    for row, figure in figures:
        by_workload[row.workload, row.fastmath].append(figure)
    return geometric_mean(map(geometric_mean, by_workload.values()))


def figures_of(rows: Iterable[Result], figure: Callable[[Result], float | None]) -> Figures:
    return [(row, value) for row in rows if (value := figure(row)) is not None]


def limits_beaten(results: Results) -> list[str]:
    """The main rows in which a peer shows that the limit was measured too low."""
    beaten = []
    for row in results.rows:
        peer, limit = row.best(*results.peers), results.limit(row.limit)
        if row.scale == "main" and peer and limit and row.work / peer.best > _BEYOND_NOISE * limit:
            beaten.append(row.title)
    return beaten


def lines(results: Results) -> list[Line]:
    found: list[Line] = []
    for device in results.devices:
        found += _Judge(results, device).lines()
    return found


class _Judge:
    def __init__(self, results: Results, device: Device) -> None:
        self._results, self._device, self._rows = results, device, results.largest

    def lines(self) -> Iterator[Line]:
        yield from self._means()
        if self._device.name == "cpu":
            yield from self._on_cpu()
        elif is_pocl(self._device):
            yield from self._on_pocl()

    def _means(self) -> Iterator[Line]:
        name = self._device.name
        for fastmath, floats in ((False, "default floats"), (True, "fastmath")):
            rows = [row for row in self._rows if row.fastmath == fastmath]
            if ratios := figures_of(rows, lambda row: row.ratio(name)):
                what = f"mean against the fastest compiler, {floats}"
                target = MEAN if name == "cpu" else None
                yield self._line(what, mean(ratios), target, _count(ratios))

    def _on_cpu(self) -> Iterator[Line]:
        if ratios := figures_of(self._rows, lambda row: row.ratio("cpu")):
            yield self._least("worst row against the fastest compiler", ratios, WORST_ROW)
        streaming = [row for row in self._rows if row.streams]
        if shares := figures_of(streaming, lambda row: self._results.share(row, self._device)):
            what = "least share of bandwidth in a row bound by memory"
            yield self._least(what, shares, BANDWIDTH, is_share=True)
        fractals = [row for row in self._rows if row.name == "mandelbrot"]
        for row, ratio in figures_of(fractals, lambda row: row.ratio("cpu", ("numba",))):
            yield self._line(f"{row.title} against Numba", ratio, MANDELBROT)

    def _on_pocl(self) -> Iterator[Line]:
        if ratios := figures_of(self._rows, lambda row: over_hand_written(row, self._device)):
            beyond = sorted((each for each in ratios if each[1] > OPENCL), key=lambda e: -e[1])
            what = "time over hand-written OpenCL's"
            yield self._line(f"mean {what}", mean(ratios), OPENCL, _count(ratios), is_ceiling=True)
            worst = max(ratio for _, ratio in ratios)
            yield self._line(f"worst {what}", worst, OPENCL, _named(beyond), is_ceiling=True)

    def _least(self, what: str, figures: Figures, target: float, is_share: bool = False) -> Line:
        ranked = sorted(figures, key=lambda each: each[1])
        short = [each for each in ranked if each[1] < target] or ranked[:1]
        return self._line(what, ranked[0][1], target, _named(short, is_share), is_share=is_share)

    def _line(
        self, what: str, value: float, target: float | None, detail: str = "", **kind: bool
    ) -> Line:
        """Targets are set for the main sizes, so a run without those has no verdicts."""
        verdict = ""
        if target is not None and self._rows[0].scale == "main":
            is_met = value <= target if kind.get("is_ceiling") else value >= target
            is_whole = self._results.is_whole and not self._results.errors
            verdict = ("met" if is_met else "short") + ("" if is_whole else ", in a partial run")
        return Line(f"{self._device.name}: {what}", value, target, verdict, detail, **kind)


def _count(figures: Figures) -> str:
    count = len({row.workload for row, _ in figures})
    return f"{count} workload{'s' * (count != 1)}"


def _named(figures: Figures, is_share: bool = False) -> str:
    return "; ".join(f"{row.title} {_shown(value, is_share)}" for row, value in figures)
