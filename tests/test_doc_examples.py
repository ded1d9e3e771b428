"""The manual's examples run, and do what the manual shows.

A page's blocks run in order, as one file. But each entry of the catalogue of errors runs alone,
after the page's opening.

    python  It runs, with no warning.
    diff    With its `-` lines it must raise or warn. With its `+` lines it runs as `python` does.
    text    Right after one of those, it is what that prints or raises. `...` stands for any text,
            and files and line numbers are not compared.
    py      It is written for Numba, and is not run.
"""

import contextlib
import io
import re
import sys
import types
import warnings
from dataclasses import dataclass, replace

import pytest

import manual
import surak as sk
from surak.drivers import interp, registry
from surak.runtime import capabilities

CATALOGUE = "errors.md"
TOOLS = {"external.md": "nvrtc"}
"""What examples need besides Surak."""
ON_RELAXED_METAL = "errors.md#floats-on-a-relaxed-device"


class Relaxed(interp.Interpreter):
    """Stands for such a GPU, since no driver that tests can use is sure to be relaxed."""

    def info(self):
        return replace(super().info(), exact=False)


@dataclass(frozen=True)
class Example:
    block: manual.Block
    shown: str | None

    def source(self, side):
        """One side of a diff, or all of another block, at the page's own lines."""
        lines = self.block.lines
        if self.block.language == "diff":
            lines = [line[1:] if line[:1] in (" ", side) else "" for line in lines]
        return "\n" * self.block.above + "\n".join(lines) + "\n"


def examples_of(page):
    blocks = manual.blocks(page)
    texts = {block.above: "\n".join(block.lines) for block in blocks if block.language == "text"}
    return [
        Example(block, texts.get(block.above + len(block.lines) + 3))  # two fences and a gap
        for block in blocks
        if block.language in ("python", "diff")
    ]


def entries_of(page):
    """The examples under each heading, after those under the first."""
    sections, headings = {}, manual.headings(page)
    for example in examples_of(page):
        heading = max(heading for heading in headings if heading[0] < example.block.above)
        sections.setdefault(heading, []).append(example)
    opening = sections.pop(headings[0])
    return {anchor: opening + examples for (_, anchor), examples in sections.items()}


def runs():
    for path in manual.PAGES:
        page = manual.read(path)
        if path.name == CATALOGUE:
            yield from ((f"{path.name}#{name}", each) for name, each in entries_of(page).items())
        elif examples := examples_of(page):
            yield path.name, examples


def execute(example, side, names, folder):
    """What it prints. A kernel's source must be in a file."""
    path = folder / f"example_{example.block.above}_{'wrong' if side == '-' else 'right'}.py"
    path.write_text(example.source(side), encoding="utf-8")
    names["__file__"] = str(path)
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
        warnings.simplefilter("error")
        exec(compile(example.source(side), str(path), "exec"), names)
    return printed.getvalue()


def complaint(example, names, folder):
    try:
        execute(example, "-", dict(names), folder)
    except (sk.Error, Warning, TypeError) as error:
        return f"{type(error).__name__}: {error}"
    raise AssertionError(f"the wrong example at line {example.block.above} ran")


def placeless(text):
    return re.sub(r"\S+\.py:\d+|(?<=line )\d+", "PLACE", text.strip())


def assert_shown(example, real):
    assert example.shown, f"the example at line {example.block.above} does not show:\n{real}"
    parts = (re.escape(part.strip()) for part in placeless(example.shown).split("..."))
    is_shown = re.fullmatch(".*".join(parts), placeless(real), re.DOTALL)
    assert is_shown, f"the example at line {example.block.above} gives:\n{real}"


def run(examples, name, folder, monkeypatch):
    module = types.ModuleType(re.sub(r"\W", "_", name))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(folder)
    for example in examples:
        if example.block.language == "diff":
            assert_shown(example, complaint(example, vars(module), folder))
        printed = execute(example, "+", vars(module), folder)
        if example.block.language == "python" and example.shown:
            assert_shown(example, printed)


def case(name, examples):
    marks = [pytest.mark.needs(TOOLS[name])] if name in TOOLS else []
    return pytest.param(name, examples, id=name, marks=marks)


@pytest.mark.parametrize(("name", "examples"), [case(*each) for each in runs()])
def test_examples_run(name, examples, tmp_path, monkeypatch):
    assert any(example.shown or "assert " in example.source("+") for example in examples)
    if name == ON_RELAXED_METAL:
        monkeypatch.setitem(registry._provided, "metal", Relaxed(interp.USUAL_SUBGROUP))
        monkeypatch.setattr(capabilities, "_warned", set())
    run(examples, name, tmp_path, monkeypatch)


def test_the_readme_s_race_is_what_its_kernel_gives_with_no_barrier(tmp_path):
    kernel, shown = manual.blocks(manual.read(manual.ROOT / "README.md"))[:2]
    lines = tuple(("-" if "barrier" not in line else "+") + line for line in kernel.lines)
    wrong = Example(replace(kernel, language="diff", lines=lines), "\n".join(shown.lines))
    assert_shown(wrong, f"surak.{complaint(wrong, {'__name__': 'readme'}, tmp_path)}")


def test_only_numba_s_code_is_left_unrun():
    blocks = [block for page in manual.PAGES for block in manual.blocks(manual.read(page))]
    unrun = [block for block in blocks if block.language in ("py", "python3", "pycon")]
    assert [block for block in unrun if "from numba import" not in "".join(block.lines)] == []


def test_the_catalogue_has_each_class_of_error():
    examples = examples_of(manual.read(manual.ROOT / "docs" / CATALOGUE))
    shown = {example.shown.partition(":")[0] for example in examples if example.shown}
    classes = {name for name in sk.__all__ if isinstance(getattr(sk, name), type)}
    errors = {name for name in classes if issubclass(getattr(sk, name), Exception)}
    assert errors - shown == {"Error"}


def test_a_wrong_example_fails_at_its_line(tmp_path, monkeypatch):
    page = "# A\n```python\nx = 1\n```\n```sh\nls\n```\nText.\n```python\nassert x == 2\n```\n"
    with pytest.raises(AssertionError) as caught:
        run(examples_of(page), "wrong", tmp_path, monkeypatch)
    assert caught.traceback[-1].lineno + 1 == 10


@pytest.mark.parametrize(
    ("language", "code", "shown", "failure"),
    [
        ("python", "print(1, 2)", "1", "gives:\n *1 2"),
        ("python", "print(1, 2)", "2 ...", "gives:\n *1 2"),
        ("diff", "-len([])\n+len([])", "TypeError: ...", "wrong example at line 1 ran"),
        ("diff", "-len(1)\n+len([])", "LaunchError: ...", "gives:\n *TypeError"),
        ("diff", "-len(1)\n+len([])", "TypeError: other words ...", "gives:\n *TypeError"),
        ("diff", "-len(1)\n+len([])", "", "does not show"),
        ("diff", "-len(1)\n+assert 0, 'not mended'", "TypeError: ...", "not mended"),
    ],
)
def test_an_example_that_misleads_fails(language, code, shown, failure, tmp_path, monkeypatch):
    page = f"```{language}\n{code}\n```\n\n```text\n{shown}\n```\n"
    with pytest.raises(AssertionError, match=failure):
        run(examples_of(page), "misleading", tmp_path, monkeypatch)
