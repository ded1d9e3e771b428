"""The playground as a static site, in which Surak runs under Pyodide."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import surak
from surak.playground import files
from surak.runtime import cache

PYODIDE, _PYTHON, _PLATFORM = "314.0.8", "3.14", "pyemscripten_2026_0_wasm32"
_WHEELS = ("numpy==2.6.0", "z3-solver==5.3.3.0")
_RUNTIME = (
    "pyodide.mjs",
    "pyodide.asm.mjs",
    "pyodide.asm.wasm",
    "pyodide-lock.json",
    "python_stdlib.zip",
)
_MARK = "surak.zip"  # by which a folder is known for an earlier export
_NOTICE = f"""This site holds Pyodide {PYODIDE}, under the Mozilla Public License 2.0, with CPython,
under the Python Software Foundation's licence. Their source: https://github.com/pyodide/pyodide.
The licences of NumPy and Z3 are in their wheels, and CodeMirror's is in codemirror-licence.txt.
"""


class ExportError(Exception):
    pass


def export(folder: Path) -> int:
    """Gives the site's size. Nothing is written until all of it is in hand."""
    if folder.exists() and not folder.is_dir():
        raise ExportError(f"{folder} is a file. Name a folder.")
    if folder.exists() and any(folder.iterdir()) and not (folder / _MARK).exists():
        raise ExportError(f"{folder} holds other files. Name a new or an empty folder.")
    site = {path.name: path.read_bytes() for path in _downloads().iterdir()}
    site = {_MARK: _package(), **site, "notice.txt": _NOTICE.encode()}
    site |= files.page([*sorted(name for name in site if name.endswith(".whl")), _MARK])
    folder.mkdir(parents=True, exist_ok=True)
    for name, contents in site.items():
        (folder / name).write_bytes(contents)
    return sum(map(len, site.values()))


def _package() -> bytes:
    root, packed = Path(surak.__file__).parent, io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted([*root.rglob("*.py"), *root.rglob("*.toml")]):
            entry = zipfile.ZipInfo(path.relative_to(root.parent).as_posix())
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _downloads() -> Path:
    """Pyodide and the wheels, which are fetched once and kept beside the compile cache."""
    kept = cache.directory() / "-".join(["pyodide", PYODIDE, *_WHEELS]).replace("==", "-")
    if not kept.is_dir() or len(list(kept.iterdir())) != len(_RUNTIME) + len(_WHEELS):
        shutil.rmtree(kept, ignore_errors=True)
        kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
            (fetched := Path(scratch, "fetched")).mkdir()
            _fetch_runtime(Path(scratch), fetched)
            _fetch_wheels(fetched)
            if not kept.exists():  # unless another export has been quicker
                os.rename(fetched, kept)
    return kept


def _fetch_runtime(scratch: Path, into: Path) -> None:
    if (npm := shutil.which("npm")) is None:
        raise ExportError("Pyodide is fetched with npm, which was not found. Install Node.js.")
    _run("Pyodide", [npm, "pack", "--ignore-scripts", f"pyodide@{PYODIDE}"], scratch)
    with tarfile.open(scratch / f"pyodide-{PYODIDE}.tgz") as archive:
        for name in _RUNTIME:
            member = archive.extractfile(f"package/{name}")
            assert member is not None
            (into / name).write_bytes(member.read())


def _fetch_wheels(into: Path) -> None:
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary", ":all:"]
    command += ["--python-version", _PYTHON, "--platform", _PLATFORM, *_WHEELS]
    _run("NumPy and Z3 for Pyodide", command, into)


def _run(what: str, command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        last_words = "\n".join(done.stderr.strip().splitlines()[-5:])
        raise ExportError(f"{what} could not be fetched. Check the network.\n{last_words}")
