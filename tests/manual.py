"""The manual's pages, and the fenced blocks in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [
    *(path for name in ("README.md", "CONTRIBUTING.md") if (path := ROOT / name).exists()),
    *sorted((ROOT / "docs").rglob("*.md")),
]

_FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    """`above` counts the page's lines before the first of `lines`."""

    language: str
    above: int
    lines: tuple[str, ...]


def read(path):
    return path.read_text(encoding="utf-8")


def blocks(page):
    return [
        Block(
            fence[2],
            page.count("\n", 0, fence.start(3)),
            tuple(line.removeprefix(fence[1]) for line in fence[3].splitlines()),
        )
        for fence in _FENCE.finditer(page)
    ]


def prose(page):
    """The page with its blocks blanked."""
    return _FENCE.sub(lambda fence: "\n" * fence[0].count("\n"), page)


def anchor(heading):
    """As GitHub makes one, but for the number that it adds to a repeat."""
    text = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", heading)
    return re.sub(r"[^\w\- ]", "", text.strip().lower()).replace(" ", "-")


def headings(page):
    """Each one's line, counted from 0, and its anchor."""
    found = (re.fullmatch(r"#{1,6} (.*)", line) for line in prose(page).splitlines())
    return [(number, anchor(match[1])) for number, match in enumerate(found) if match]
