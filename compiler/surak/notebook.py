"""Reports as HTML, for notebooks. A string is always text; only `Html` is markup.

Styles are inline and colours translucent, as a notebook drops style sheets and may be dark.
"""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Literal

Tone = Literal["good", "bad", "doubt", "plain"]

_COLOURS: dict[Tone, str] = {
    "good": "#2da44e38",
    "bad": "#e5484d48",
    "doubt": "#e0a00048",
    "plain": "#88888828",
}
_CELL = "text-align:left;vertical-align:top;padding:2px 10px"


class Html(str):
    pass


def joined(*parts: str) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(part) for part in parts))


def _tag(name: str, style: str, *parts: str) -> Html:
    return Html(f'<{name} style="{style}">{joined(*parts)}</{name}>')


def badge(text: str, tone: Tone) -> Html:
    return _tag("span", f"background:{_COLOURS[tone]};padding:1px 8px;border-radius:9px", text)


def listing(text: str) -> Html:
    return _tag("pre", "overflow-x:auto;white-space:pre;margin:6px 0", text)


def folded(summary: str, *parts: str, is_open: bool = False) -> Html:
    head = _tag("summary", "cursor:pointer;display:list-item", summary)
    return Html(f"<details{' open' * is_open}>{joined(head, *parts)}</details>")


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    lines = [[_tag("th", _CELL, head) for head in heads]] if heads else []
    lines += [[_tag("td", _CELL, cell) for cell in row] for row in rows]
    whole = _tag("table", "margin:6px 0", *(_tag("tr", "", *line) for line in lines))
    return _tag("div", "overflow-x:auto", whole)


def section(name: str, about: str, *parts: str) -> Html:
    return _tag("div", "margin:6px 0", _tag("div", "", _tag("b", "", name), about), *parts)
