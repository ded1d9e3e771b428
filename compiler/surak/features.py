"""What a target or a device may lack, and the answers that it gives about each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from surak.errors import RefusalKind

Feature: TypeAlias = Literal["f64", "64-bit atomics", "block fences", "device fences"]
"""What a language or a driver answers for itself."""

Need: TypeAlias = Feature | Literal["exact floats", "long loops"]
"""The last two are answered by measuring."""


@dataclass(frozen=True)
class Answer:
    """`source` says how it is known: from a specification, a driver's query or a measurement."""

    state: Literal["available", "unavailable", "unknown"]
    source: str
    kind: RefusalKind | None = None  # of the refusal, unless it is available

    @property
    def is_available(self) -> bool:
        return self.state == "available"


def available(source: str) -> Answer:
    return Answer("available", source)


def unavailable(kind: RefusalKind, source: str) -> Answer:
    return Answer("unavailable", source, kind)


def unknown(kind: RefusalKind, source: str) -> Answer:
    return Answer("unknown", source, kind)


def everything(source: str) -> Mapping[Feature, Answer]:
    return dict.fromkeys(get_args(Feature), available(source))
