"""Every relative link in the manual leads to a file, and to a heading if it names one."""

import re
from collections import Counter

import pytest

import manual

_CODE = re.compile(r"`[^`]*`")
_LINK = re.compile(
    r"\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)|(?:src|href)=\"([^\"]+)", re.MULTILINE
)


def anchors(path):
    counts = Counter(anchor for _, anchor in manual.headings(manual.read(path)))
    return {f"{name}-{k}" if k else name for name, count in counts.items() for k in range(count)}


def resolves(link, page):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    if not target.exists():
        return False
    return not anchor or (target.suffix == ".md" and anchor in anchors(target))


def broken_links(page):
    text = _CODE.sub("code", manual.prose(manual.read(page)))
    links = ("".join(forms) for forms in _LINK.findall(text))
    return [link for link in links if not re.match(r"\w+:", link) and not resolves(link, page)]


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_a_page_s_links_resolve(page):
    assert broken_links(page) == []


def test_broken_links_are_found(tmp_path):
    (tmp_path / "b.md").write_text("# `sk.f`, again\n## Twice\n## Twice\n```sh\n# Comment\n```\n")
    (page := tmp_path / "a.md").write_text(
        "# Top\n[1](#top) [`2`](b.md#skf-again) [3](b.md#twice-1) [4](https://example.org)\n"
        "`k[1, 1](x)` [5](c.md) [6](#twice) [on two\nlines](b.md#comment) ![7](d.png)\n"
        "\n[8]: e.md\n"
    )
    assert broken_links(page) == ["c.md", "#twice", "b.md#comment", "d.png", "e.md"]
