"""The errors that users see. Each gives the user's line, the cause and a remedy."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from surak.position import NOWHERE, Pos, calling_line

Mark = tuple[Pos, str]
"""A span to underline, and the words to put beside it."""

RefusalKind = Literal["language", "device", "tool", "measured", "policy", "unimplemented"]

_KINDS: dict[RefusalKind, str] = {
    "language": "the target's language lacks it",
    "device": "the device cannot do it",
    "tool": "a tool is missing or does not serve",
    "measured": "it was measured to be wrong",
    "policy": "a rule of Surak's",
    "unimplemented": "Surak does not do it yet",
}
_CALLERS_SHOWN = 8


class Error(Exception):
    """Base of every error that Surak raises. `file` and `line` locate the first span shown."""

    __module__ = "surak"

    def __init__(self, cause: str, where: Pos | Sequence[Mark], remedy: str) -> None:
        marks = [(where, "")] if isinstance(where, Pos) else where
        self.cause = cause
        self.remedy = remedy
        self.marks = tuple(mark for mark in marks if mark[0] != NOWHERE)
        self.file = self.marks[0][0].file if self.marks else None
        self.line = self.marks[0][0].line if self.marks else None
        super().__init__("\n".join([cause, *_draw(self.marks), f"  {remedy}"]))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cause, self.marks, self.remedy), vars(self)

    def bare(self) -> Self:
        """This error without the compiler's own frames, to be raised again at the public edge."""
        self.__suppress_context__ = True
        return self.with_traceback(None)


class CompileError(Error):
    """The kernel's source is not in the language, is ill-typed, or is past a limit."""

    __module__ = "surak"


class VerificationError(Error):
    """A property that the launch needs does not hold, or could not be shown to."""

    __module__ = "surak"


class Refusal(Error):
    """A device or target cannot honour the kernel.

    `feature` is what is lacking, `kind` why, and `source` how that is known. `devices` names those
    of this machine that would take the kernel. It is None if no kernel was in hand.
    """

    __module__ = "surak"

    def __init__(
        self,
        cause: str,
        where: Pos | Sequence[Mark],
        remedy: str,
        *,
        feature: str = "",
        kind: RefusalKind = "device",
        source: str = "",
    ) -> None:
        super().__init__(cause, where, remedy)
        self.feature, self.kind, self.source = feature, kind, source
        self.devices: tuple[str, ...] | None = None

    def __str__(self) -> str:
        others = None if self.devices is None else ", ".join(self.devices) or "no device here"
        facts = {
            "feature": self.feature,
            "kind": f"{self.kind} ({_KINDS[self.kind]})",
            "source": self.source,
            "would run on": others,
        }
        lines = (f"   = {name}: {fact}" for name, fact in facts.items() if fact)
        return "\n".join([super().__str__(), *lines])


def lacking_tool(tool: str, cause: str, remedy: str) -> Refusal:
    """For a driver, a library or a binding that is missing, broken or too old."""
    source = f"an attempt to use {tool}"
    return Refusal(cause, calling_line(), remedy, feature=tool, kind="tool", source=source)


class LaunchError(Error):
    """The arguments or the launch sizes are wrong. Nothing ran."""

    __module__ = "surak"


class KernelFault(Error):
    """A thread failed a check while running. What the written arrays hold is unspecified."""

    __module__ = "surak"


class Mismatch(Error):
    """A device and the interpreter disagree."""

    __module__ = "surak"


class VerificationWarning(UserWarning):
    """A race could not be ruled out. The kernel runs, with its guards."""

    __module__ = "surak"


class RelaxedWarning(UserWarning):
    """A kernel with floats runs on a device that does not give IEEE results."""

    __module__ = "surak"


def _draw(marks: Sequence[Mark]) -> list[str]:
    lines: list[str] = []
    for index, (pos, label) in enumerate(marks):
        text, carets = pos.underline()
        if index == 0 or not _same_line(pos, marks[index - 1][0]):
            lines.append(f"  --> {pos}")
            if text:
                lines.append(f"   |     {text}")
        if text or label:
            lines.append(f"   |     {carets if text else ''} {label}".rstrip())
        if index + 1 == len(marks) or not _same_line(pos, marks[index + 1][0]):
            lines.extend(_callers(pos))
    return lines


def _same_line(a: Pos, b: Pos) -> bool:
    return (a.file, a.line, a.caller) == (b.file, b.line, b.caller)


def _callers(pos: Pos) -> list[str]:
    lines = []
    while pos.caller is not None:
        pos = pos.caller
        lines.append(f"   = called from {pos}: {pos.text.strip()}")
    if len(lines) > _CALLERS_SHOWN:
        lines[_CALLERS_SHOWN - 2 : -1] = ["   = ..."]
    return lines
