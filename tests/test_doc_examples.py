"""The manual's examples run, and their asserts hold. A page's blocks run in order, as one file."""

import re
import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parent.parent / "docs"
PAGES = [
    "arrays.md",
    "distributed.md",
    "library.md",
    "runtime.md",
    pytest.param("external.md", marks=pytest.mark.needs("nvrtc")),
]

_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script_of(page):
    """The page with all but its Python blanked, so that an error gives the page's own line."""
    lines = [""] * (page.count("\n") + 1)
    for block in _BLOCK.finditer(page):
        first, code = page.count("\n", 0, block.start(1)), block[1].splitlines()
        lines[first : first + len(code)] = code
    return "\n".join(lines)


def run(page, folder, name):
    path = folder / f"{name}.py"
    path.write_text(script_of(page), encoding="utf-8")
    runpy.run_path(str(path), run_name=name)


@pytest.mark.parametrize("name", PAGES)
def test_a_page_s_examples_run(name, tmp_path, monkeypatch):
    page = (DOCS / name).read_text(encoding="utf-8")
    assert "assert " in script_of(page)
    monkeypatch.chdir(tmp_path)
    run(page, tmp_path, Path(name).stem.replace("-", "_") + "_examples")


def test_a_wrong_example_fails_at_its_line(tmp_path):
    page = "# A\n```python\nx = 1\n```\n```sh\nls\n```\nText.\n```python\nassert x == 2\n```\n"
    with pytest.raises(AssertionError) as caught:
        run(page, tmp_path, "wrong")
    assert caught.traceback[-1].lineno + 1 == 10
