"""Asking for memory before it is needed. `streams` says for which accesses."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from surak.targets.llvm.builder import Builder
from surak.targets.llvm.lanes import Value

if TYPE_CHECKING:
    from surak.targets.llvm.memory import Place

_LINE = 64
_AHEAD = 1024  # bytes


def fetch_ahead(place: "Place") -> None:
    """For the vectors that follow, if these lanes skip no line."""
    apart = place.step * place.type.size if isinstance(place.step, int) else 0
    if place.is_regular and 0 < apart <= _LINE:
        b, span = place.lanes.b, place.lanes.width * apart
        for offset in range(max(_AHEAD, 2 * span), max(_AHEAD, 2 * span) + span, _LINE):
            _fetch(b, b.let(f"getelementptr i8, ptr {place.pointer}, i64 {offset}"))


def fetch_next_line(place: "Place") -> None:
    if place.is_uniform or place.lanes.width == 1:
        b = place.lanes.b
        _fetch(b, b.let(f"getelementptr i8, ptr {place.by_lane()('0')}, i64 {_LINE}"))


def _fetch(b: Builder, pointer: str) -> None:
    """It never faults, wherever it points."""
    b.call("void", "llvm.prefetch.p0", f"ptr {pointer}", "i32 0", "i32 3", "i32 1")


def fetch_each(place: "Place", pointer_of: Callable[[str], str], mask: Value) -> None:
    """Stores wait for their lines one after another, whereas these wait together."""

    def fetch() -> str:
        with place.lanes.each(mask) as lane:
            _fetch(place.lanes.b, pointer_of(lane))
        return ""

    if not place.is_regular and place.lanes.width > 1:
        place.lanes.b.choose(place.storage.is_large, "void", fetch, str)
