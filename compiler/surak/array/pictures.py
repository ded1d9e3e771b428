"""A plan as an SVG picture, for notebooks: each kernel beneath the buffers that it reads."""

import textwrap
from collections import Counter
from html import escape
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from surak.array.plans import Plan

_WIDTH, _HEIGHT, _GAP = 216, 40, 22
_LETTERS = 29
MOST_KERNELS = 100
_FILLS = {"input": "#e3f1df", "output": "#fdecc8", "intermediate": "#f3dede", "kernel": "#dde8f7"}


class _Box(NamedTuple):
    row: int
    column: int
    role: str
    title: str
    detail: str

    @property
    def corner(self) -> tuple[int, int]:
        return _GAP + self.column * (_WIDTH + _GAP), _GAP + self.row * (_HEIGHT + _GAP)


def svg(plan: "Plan") -> str:
    boxes: dict[str, _Box] = {}
    arrows: list[tuple[str, str]] = []
    used = Counter[int]()

    def place(name: str, row: int, *rest: str) -> None:
        if name not in boxes:
            boxes[name] = _Box(row, used[row], *rest)
            used[row] += 1

    for kernel in plan.kernels[:MOST_KERNELS]:
        for buffer in kernel.reads:
            place(buffer.name, 0, buffer.role, str(buffer), buffer.reason)
        row = 1 + max((boxes[buffer.name].row for buffer in kernel.reads), default=-1)
        rounds = f", {kernel.rounds} times" * (kernel.rounds > 1)
        place(kernel.name, row, "kernel", f"{kernel.name}: {kernel.kind}{rounds}", kernel.summary)
        for buffer in kernel.writes:
            place(buffer.name, row + 1, buffer.role, str(buffer), buffer.reason)
        arrows += [(buffer.name, kernel.name) for buffer in kernel.reads]
        arrows += [(kernel.name, buffer.name) for buffer in kernel.writes]
    if (hidden := len(plan.kernels) - MOST_KERNELS) > 0:
        place(
            "more", max(used) + 1, "kernel", f"and {hidden} more kernels", "print the plan for all"
        )
    width = _GAP + max(used.values(), default=1) * (_WIDTH + _GAP)
    height = _GAP + (max(used, default=0) + 1) * (_HEIGHT + _GAP)
    parts = [_line(boxes[a], boxes[b]) for a, b in arrows] + [*map(_box, boxes.values())]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'font-family="monospace" font-size="12">{"".join(parts)}</svg>'
    )


def _line(upper: _Box, lower: _Box) -> str:
    """It bows to the right, so as to pass the boxes that are between."""
    (x1, y1), (x2, y2) = upper.corner, lower.corner
    x1, x2, y1 = x1 + _WIDTH // 2, x2 + _WIDTH // 2, y1 + _HEIGHT
    bow = _WIDTH + _GAP if x1 == x2 and lower.row - upper.row > 1 else 0
    curve = f"M{x1} {y1} Q{(x1 + x2) // 2 + bow} {(y1 + y2) // 2} {x2} {y2}"
    return f'<path d="{curve}" fill="none" stroke="#777"/>'


def _box(box: _Box) -> str:
    x, y = box.corner
    lines = (
        textwrap.shorten(text, _LETTERS, placeholder=" ...") for text in (box.title, box.detail)
    )
    texts = (
        f'<text x="{x + 6}" y="{y + 16 * k}">{escape(t)}</text>' for k, t in enumerate(lines, 1)
    )
    return (
        f"<g><title>{escape(box.title)}: {escape(box.detail)}</title>"
        f'<rect x="{x}" y="{y}" width="{_WIDTH}" height="{_HEIGHT}" stroke="#555" '
        f'rx="{10 * (box.role == "kernel")}" fill="{_FILLS[box.role]}"/>{"".join(texts)}</g>'
    )
