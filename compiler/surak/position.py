"""Places in the user's source."""

from __future__ import annotations

import itertools
import linecache
import sys
import unicodedata
from contextvars import ContextVar
from types import FrameType
from typing import NamedTuple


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
        return self.text.strip().replace("\t", " "), carets


NOWHERE = Pos("<generated>", 0, 0, 0, "")

DEFERRED: ContextVar[Pos | None] = ContextVar("DEFERRED", default=None)
"""In a thread that does work which was queued: the line that queued it."""


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def calling_line() -> Pos:
    """The expression, in the nearest frame outside this package, that is now being evaluated."""
    if (deferred := DEFERRED.get()) is not None:
        return deferred
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _is_internal(frame):
        frame = frame.f_back
    if frame is None:
        return NOWHERE
    spans = frame.f_code.co_positions()
    line, last_line, start, end = next(itertools.islice(spans, frame.f_lasti // 2, None))
    file, line = frame.f_code.co_filename, line or frame.f_lineno
    text = linecache.getline(file, line, frame.f_globals).rstrip("\r\n")
    if end is None or last_line != line:
        end = len(text.encode())
    return Pos(file, line, start or 0, end, text)


def _is_internal(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] == "surak"
