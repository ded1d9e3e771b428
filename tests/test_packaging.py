"""What is installed, and that it works away from the checkout."""

import inspect
import subprocess
import sys
import venv
import zipfile
from importlib import metadata, resources
from pathlib import Path

import pytest

import surak as sk
from surak import cli

ROOT = Path(__file__).parent.parent
DATA = ["py.typed", "drivers/cpu/pool.ll", "drivers/cpu/callbacks.ll"]
DATA += ["playground/page/codemirror.js", "playground/lessons/2-bounds.toml"]


@pytest.mark.parametrize("name", DATA)
def test_data_files_are_in_the_package(name):
    assert resources.files("surak").joinpath(name).is_file()


def test_all_is_exactly_the_public_names():
    exec("from surak import *", imported := {})
    public = {n for n, v in vars(sk).items() if not n.startswith("_") and not inspect.ismodule(v)}
    assert sorted(sk.__all__) == sorted(set(imported) - {"__builtins__"})
    assert set(sk.__all__) == public | {"__version__"}


def test_the_command_and_the_version_are_declared():
    (command,) = metadata.entry_points(group="console_scripts", name="surak")
    assert command.load() is cli.main
    assert metadata.version("surak") == sk.__version__


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=folder)
    (path,) = folder.glob("*.whl")
    with zipfile.ZipFile(path) as archive:
        assert {f"surak/{name}" for name in DATA} <= set(archive.namelist())
        assert all(name.startswith("surak") for name in archive.namelist())
    return path


def repository(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.campaign
@pytest.mark.parametrize("source", [wheel, repository])
def test_a_fresh_install_runs_the_demo(tmp_path, monkeypatch, source):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "venv", with_pip=True)
    python, surak = (tmp_path / "venv" / "bin" / name for name in ("python", "surak"))
    run(python, "-m", "pip", "install", "--no-compile", source(tmp_path), cwd=tmp_path)
    output = run(surak, "demo", cwd=tmp_path)
    assert str(tmp_path / "venv") in output and str(ROOT / "compiler") not in output
    assert (tmp_path / "mandelbrot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.campaign
def test_a_fresh_install_runs_conform_once_it_has_the_extra(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "venv", with_pip=True)
    python, surak = (tmp_path / "venv" / "bin" / name for name in ("python", "surak"))
    built, away = wheel(tmp_path), tmp_path / "away"
    away.mkdir()
    run(python, "-m", "pip", "install", "--no-compile", built, cwd=away)
    bare = subprocess.run([surak, "conform"], cwd=away, capture_output=True, text=True)
    assert bare.returncode == 2 and "surak[harness]" in bare.stderr
    run(python, "-m", "pip", "install", "--no-compile", f"{built}[harness]", cwd=away)
    output = run(surak, "conform", "--count", "5", "--seed", "1", cwd=away)
    assert "5 distinct kernels on interp and cpu" in output
    assert not list(away.iterdir())
