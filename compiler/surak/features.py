"""What a target or a device may lack, and the answers that it gives about each."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from surak.errors import RefusalKind

Feature: TypeAlias = Literal["f64", "64-bit atomics", "block fences", "device fences"]


@dataclass(frozen=True)
class Answer:
    """`source` says how it is known: from a specification, a driver's query or a measurement."""

    state: Literal["available", "unavailable", "unknown"]
    source: str
    kind: RefusalKind | None = None  # of the refusal, unless it is available


def available(source: str) -> Answer:
    return Answer("available", source)


def unavailable(kind: RefusalKind, source: str) -> Answer:
    return Answer("unavailable", source, kind)
