"""Places in the user's source."""

from __future__ import annotations

import itertools
import linecache
import sys
import unicodedata
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import Any, NamedTuple


class Pos(NamedTuple):
    """A span on one line. Columns count UTF-8 bytes, as Python's parser does."""

    file: str
    line: int
    start: int
    end: int
    text: str  # the whole line, kept so that a later edit of the file cannot change a message
    caller: Pos | None = None  # the call that this helper's line was inlined at

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def snippet(self) -> str:
        """The source text of the span."""
        return self.text.encode()[self.start : self.end].decode(errors="ignore").strip()

    def underline(self) -> tuple[str, str]:
        """The line without its indentation, and the carets that go beneath it."""
        before = self.text.encode()[: self.start].decode(errors="ignore").lstrip()
        carets = " " * _width(before) + "^" * max(1, _width(self.snippet))
        return self.text.strip().translate(_AS_SPACES), carets


NOWHERE = Pos("<generated>", 0, 0, 0, "")

DEFERRED: ContextVar[Pos | None] = ContextVar("DEFERRED", default=None)
"""In a thread that does work which was queued: the line that queued it."""


_AS_SPACES = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029], " ")
"""What would move a terminal's cursor other than by one column."""


def _width(text: str) -> int:
    shown = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in shown)


class Site(NamedTuple):
    """An instruction that was running. It is quick to note, whereas its `Pos` must be looked up."""

    code: CodeType
    offset: int
    names: dict[str, Any]

    @property
    def pos(self) -> Pos:
        spans = self.code.co_positions()
        line, last_line, start, end = next(itertools.islice(spans, self.offset // 2, None))
        file, line = self.code.co_filename, line or self.code.co_firstlineno
        text = linecache.getline(file, line, self.names).rstrip("\r\n")
        if end is None or last_line != line:
            end = len(text.encode())
        return Pos(file, line, start or 0, end, text)


def calling_site() -> Site | None:
    """What the nearest frame outside this package is now evaluating."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _is_internal(frame):
        frame = frame.f_back
    return None if frame is None else Site(frame.f_code, frame.f_lasti, frame.f_globals)


def calling_line() -> Pos:
    """The user's expression that is now being evaluated."""
    if (deferred := DEFERRED.get()) is not None:
        return deferred
    site = calling_site()
    return NOWHERE if site is None else site.pos


def _is_internal(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in ("surak", "contextlib")
