"""A checkout small enough for the gate to judge in a second. Its `surak` is not the real one."""

import contextlib
import io
import json
import textwrap
from pathlib import Path

from surak import cli

ROOT = Path(__file__).parents[2]

COMPILER = """\
import ctypes
import functools
import os
import pathlib
import time


def round_up(offset, alignment):
    return (offset + alignment - 1) // alignment * alignment


def unused(n):
    return n + 1


@functools.cache
def cached(n):
    return n * 2


def warmed(n):
    return n * 3


def adder(k):
    def add(n):
        return n + k

    return add


def spread(n):
    total = n
    total += n
    return total


def compiled(n):
    entry = pathlib.Path(os.environ["SURAK_CACHE_DIR"])
    if not entry.exists():
        entry.write_text(str(n + 7))
    return int(entry.read_text())


class Box:
    def __init__(self, n):
        self.n = n

    @property
    def area(self):
        return self.n * self.n

    @staticmethod
    def sides():
        return 4


RULES = {"negate": lambda n: 0 - n, "same": lambda n: n}
SIZES = {"word": 8}
WARM = {1: warmed(1)}
add_five = adder(5)
"""

THEOREMS = '''\
import z3

from surak import sizes
from surak_models import sizes as model
from surak_proofs.theorem import Query, theorem

x, y = z3.Ints("x y")


@theorem("model.grows")
def grows():
    """Doubling makes nothing smaller."""
    for least in (0, 1, 2):
        yield Query(f"from {least}", x >= least, model.double(x) >= x)


@theorem("spread.doubles")
def spread_doubles():
    """The compiler's own function doubles."""
    yield Query("any", z3.BoolVal(True), sizes.spread(x) == 2 * x)


def doubled(n: int) -> int:
    """
    post: _ == 2 * n
    """
    return sizes.spread(n)
'''

TESTS = """\
import os
import subprocess
import sys

import pytest

from surak import sizes
from surak_models import sizes as model


@pytest.mark.parametrize("alignment", [1, 4])
def test_rounding(alignment):
    assert "SURAK_DEVICE" not in os.environ
    for offset in range(9):
        assert sizes.round_up(offset, alignment) == model.round_up(offset, alignment)


def test_child_process():
    assert sizes.round_up(4, 4) == model.round_up(4, 4)
    subprocess.run([sys.executable, "-c", "import surak.sizes"], check=True)


def test_every_kind_of_symbol():
    assert sizes.cached(3) == model.double(3)
    assert (sizes.Box(3).area, sizes.Box.sides()) == (9, 4)
    assert (sizes.RULES["negate"](2), sizes.SIZES["word"], sizes.add_five(1)) == (-2, 8, 6)
    assert sizes.warmed(0) == 0 and sizes.WARM[1] == 3
    assert sizes.compiled(1) == 8
"""

FILES = {
    "README.md": "# Tiny\n\n<!-- ledger -->\n<!-- /ledger -->\n\nThe end.\n",
    "pyproject.toml": "[tool.pytest.ini_options]\naddopts = \"-k 'not unwanted'\"\n",
    "compiler/surak/__init__.py": "",
    "compiler/surak/sizes.py": COMPILER,
    "models/surak_models/__init__.py": "",
    "models/surak_models/sizes.py": (
        "def round_up(offset, alignment):\n    return offset + -offset % alignment\n\n\n"
        "def double(n):\n    return n + n\n"
    ),
    "proofs/surak_proofs/__init__.py": "",
    "proofs/surak_proofs/sizes.py": THEOREMS,
    "tests/test_sizes.py": TESTS,
    "ledger/trusted.toml": 'version = 1\n[[trusted]]\nname = "Z3"\nrole = "It is believed."\n',
}
COPIED = ("proofs/surak_proofs/theorem.py", "proofs/surak_proofs/crosshair.py")


def fault(symbol="round_up", old="- 1", new="- 0", module="surak.sizes"):
    return {"name": f"{symbol} is wrong", "symbol": f"{module}:{symbol}", "old": old, "new": new}


def link(test="test_rounding", **changes):
    """A sound link, but for the changes. A key that is given None is left out."""
    return {
        "test": test and (test if "/" in test else f"tests/test_sizes.py::{test}"),
        "model": ["surak_models.sizes:round_up"],
        "production": ["surak.sizes:round_up"],
        "fault": fault(),
        **changes,
    }


def theorem_link(name="spread.doubles", new="total -= n"):
    spoilt = fault("spread", "total += n", new)
    return link(None, theorem=name, model=None, production=["surak.sizes:spread"], fault=spoilt)


def claim(id, grade="sampled", *links, **keys):
    return {"id": id, "statement": "It is so.", "grade": grade, "link": list(links), **keys}


def record(**changes):
    run = {"command": "make", "seed": 1, "date": "2026-01-31", "result": "No fault."}
    return {**run, "sources": ["compiler"], "digest": "0123456789abcdef", **changes}


def toml(value):
    if isinstance(value, dict):
        pairs = (f"{key} = {toml(item)}" for key, item in value.items() if item is not None)
        return f"{{{', '.join(pairs)}}}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def write(root, name, text):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(textwrap.dedent(text), "utf-8")


def build(root, claims, files=None):
    copies = {name: (ROOT / name).read_text("utf-8") for name in COPIED}
    listed = {"ledger/claims/sizes.toml": f"version = 1\nclaim = {toml(claims)}\n"}
    for name, text in {**FILES, **copies, **listed, **(files or {})}.items():
        write(root, name, text)
    return root


def snapshot(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


def gate(folder, *arguments):
    """The status, and all that is printed."""
    with (
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()) as printed,
        contextlib.redirect_stderr(printed),
    ):
        try:
            status = cli.main(["ledger", *map(str, arguments)])
        except SystemExit as exit:
            status = exit.code
    return status, printed.getvalue()


def report(folder, *arguments):
    status, printed = gate(folder, "--json", *arguments)
    data = json.loads(printed)
    assert status == (1 if data["findings"] else 0) and data["holds"] == (status == 0)
    return data


def findings(data, subject):
    return [finding["message"] for finding in data["findings"] if finding["subject"] == subject]
