"""Charts as SVG text, which need no script, font or style sheet from elsewhere."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape

from benchmarks.report import digits
from benchmarks.suite import summary, text
from benchmarks.suite.results import COMPILERS, Entry, Result, Results, name_of, surak_on

# Okabe and Ito's colours, which stay apart for the colour-blind. Surak's devices take the blues.
_PEER_COLOURS = {
    "numba": "#e69f00",
    "taichi": "#009e73",
    "warp": "#cc79a7",
    "pocl": "#d55e00",
    "numpy": "#999999",
}
_DEVICE_COLOURS = ("#0072b2", "#56b4e9", "#332288", "#7f9fbf")
_INK, _FAINT, _RULE = "#222222", "#666666", "#dddddd"
_LINE = 16


@dataclass(frozen=True)
class _Axis:
    """Logarithmic, from `low` at the pixel `left` to `high` at `right`."""

    low: float
    high: float
    left: float
    right: float

    def at(self, value: float) -> float:
        along = math.log(value / self.low) / math.log(self.high / self.low)
        return self.left + along * (self.right - self.left)


def _tag(name: str, inside: str = "", **attributes: object) -> str:
    shown = {key: f"{v:.1f}" if isinstance(v, float) else str(v) for key, v in attributes.items()}
    pairs = "".join(f' {key.replace("_", "-")}="{escape(v)}"' for key, v in shown.items())
    return f"<{name}{pairs}>{inside}</{name}>"


def _words(x: float, y: float, words: str, anchor: str = "start", fill: str = _INK, **more) -> str:
    return _tag("text", escape(words), x=x, y=y, text_anchor=anchor, fill=fill, **more)


def _rule(x: float, top: float, bottom: float, colour: str = _RULE, **more: object) -> str:
    return _tag("line", x1=x, x2=x, y1=top, y2=bottom, stroke=colour, **more)


def _bar(start: float, end: float, y: float, colour: str, hint: str) -> str:
    shape = {"x": min(start, end), "y": y - 10, "width": max(abs(end - start), 1.0), "height": 12}
    return _tag("rect", _tag("title", escape(hint)), fill=colour, **shape)


def _svg(name: str, width: int, height: int, parts: Iterable[str]) -> str:
    paper = _tag("rect", width=width, height=height, fill="#ffffff")
    return _tag(
        "svg",
        "\n".join([_tag("title", escape(name)), paper, *parts]),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width,
        height=height,
        role="img",
        font_family="system-ui, sans-serif",
        font_size=12,
    )


def _colour(results: Results, contender: str) -> str:
    if contender in _PEER_COLOURS:
        return _PEER_COLOURS[contender]
    ours = [surak_on(device.name) for device in results.devices]
    return _DEVICE_COLOURS[ours.index(contender) % len(_DEVICE_COLOURS)]


def ratios(results: Results, device: str | None = None) -> str:
    """A bar for each row: Surak on a device, or else the first, against the fastest compiler."""
    device = device or results.devices[0].name
    name = f"Surak on {device}: times as fast as the fastest other kernel compiler"
    figures = summary.figures_of(results.largest, lambda row: row.ratio(device))
    if not figures:
        return _svg(name, 720, 30, [_words(8, 20, f"No kernel compiler ran beside {device}.")])
    values = [ratio for _, ratio in figures]
    least = math.floor(math.log2(min(*values, 0.5)))
    most = math.ceil(math.log2(max(*values, 2)))
    axis = _Axis(2.0**least, 2.0**most, 170, 500)
    bars, y = [], 44
    for fastmath, floats in ((False, "Default floats"), (True, "Fastmath")):
        if group := [each for each in figures if each[0].fastmath == fastmath]:
            y += _LINE + 6
            mean = summary.mean(group)
            bars.append(_words(8, y, floats, font_weight="bold"))
            bars.append(_words(516, y, f"{digits(mean)}x, geometric mean", font_weight="bold"))
            for row, ratio in sorted(group, key=lambda each: -each[1]):
                y += _LINE
                bars += _ratio_bar(row, ratio, axis, y)
    frame = [_words(8, 20, name, font_weight="bold", font_size=14)]
    for power in range(least, most + 1):
        x, label = axis.at(2.0**power), f"{2**power}x" if power >= 0 else f"1/{2**-power}"
        frame += [_rule(x, 50, y + 6, _RULE if power else _INK), _words(x, 44, label, "middle")]
    return _svg(name, 720, y + 14, frame + bars)


def _ratio_bar(row: Result, ratio: float, axis: _Axis, y: int) -> list[str]:
    rival = row.best(*COMPILERS)
    colour = _DEVICE_COLOURS[0] if ratio >= 1 else _PEER_COLOURS["pocl"]
    return [
        _words(150, y, row.name, "end"),
        _bar(axis.at(1), axis.at(ratio), y, colour, f"{row.title}, {row.size}"),
        _words(516, y, f"{digits(ratio)}x"),
        _words(570, y, name_of(rival.contender), fill=_FAINT),
    ]


def rates(results: Results, rows: list[Result]) -> str:
    """One row at each of its sizes: a bar for each contender, with a whisker for its spread."""
    left, right, parts, y = 120, 380, [], 0
    limit = None if all(d.is_gpu for d in results.devices) else results.limit(rows[0].limit)
    for row in rows:
        shown = _shown(results, row)
        top = max([limit or 0.0, *(row.work / entry.best for _, entry in shown)])
        y += _LINE + 6
        parts.append(_words(4, y, row.size, font_weight="bold"))
        parts.append(_words(556, y, f"{text.unit(row)}, and form", "end", _FAINT))
        for label, entry in shown:
            y += _LINE
            scale = (right - left) / top * row.work
            best, middle, worst = (left + scale / t for t in _spread(entry))
            hint = f"{entry.form}: {text.figure(entry)} ms in {len(entry.samples)} rounds"
            parts += [
                _words(left - 6, y, label, "end"),
                _bar(left, best, y, _colour(results, entry.contender), hint),
                _tag("line", x1=worst, x2=best, y1=y - 4, y2=y - 4, stroke=_INK),
                _rule(middle, y - 7, y - 1, _INK),
                _words(right + 44, y, digits(row.work / entry.best / 1e9), "end"),
                _words(right + 50, y, entry.form, fill=_FAINT, font_size=10),
            ]
        if limit:
            x = left + (right - left) * limit / top
            parts.append(_rule(x, y + 4 - _LINE * len(shown), y + 4, _INK, stroke_dasharray="3 2"))
    return _svg(rows[0].title, 560, y + 10, parts)


def _spread(entry: Entry) -> tuple[float, float, float]:
    return entry.best, entry.median, max(entry.samples)


def _shown(results: Results, row: Result) -> list[tuple[str, Entry]]:
    """Each contender's best form, or for a transfer all, since the forms are what is compared."""
    entries = [row.best(each) for each in results.contenders] if row.limit else row.entries
    return [(name_of(entry.contender), entry) for entry in entries if entry]
