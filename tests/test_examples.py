"""Each example runs, and checks its own result."""

import runpy
from pathlib import Path

import pytest

import surak as sk

EXAMPLES = sorted((Path(__file__).parent.parent / "examples").glob("*.py"))


def test_there_are_examples():
    assert EXAMPLES


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs(device, path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    output, errors = capsys.readouterr()
    assert output and not errors


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_quiet_when_imported_and_its_kernels_emit(path, capsys):
    kernels = [k for k in runpy.run_path(str(path)).values() if isinstance(k, sk.Kernel)]
    assert kernels and all(k.emit(target) for k in kernels for target in ("ir", "llvm"))
    assert capsys.readouterr() == ("", "")
