"""Each example runs, and checks its own result."""

import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest

import surak as sk

EXAMPLES = sorted((Path(__file__).parent.parent / "examples").glob("*.py"))


def test_there_are_examples():
    assert EXAMPLES


INTS = np.zeros(1, np.int32)
GENERIC_ARGUMENTS = {
    "tabulate": (12, INTS, INTS, INTS.view(np.uint32)),
    "reduce": (INTS, max, 0, INTS, INTS),
}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs(device, path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    output, errors = capsys.readouterr()
    assert output and not errors


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_quiet_when_imported_and_its_kernels_emit(path, capsys):
    kernels = [k for k in runpy.run_path(str(path)).values() if isinstance(k, sk.Kernel)]
    assert kernels
    for kernel, target in itertools.product(kernels, ("ir", "llvm")):
        assert kernel.emit(target, args=GENERIC_ARGUMENTS.get(kernel.__name__))
    assert capsys.readouterr() == ("", "")


def test_the_readme_kernel_runs_and_its_race_is_caught(load):
    readme = (Path(__file__).parent.parent / "README.md").read_text("utf-8")
    code = readme.split("```python\n")[1].split("```")[0]
    assert load(code).out.tolist() == [256, 256, 256, 232]
    without = "\n".join(line for line in code.splitlines() if "leave this out" not in line)
    with pytest.raises(sk.KernelFault, match="data race"):
        load(without)
