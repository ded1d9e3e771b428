"""Where a kernel's source comes from, and what happens when it is odd, missing or changed."""

from __future__ import annotations

import asyncio
import functools
import importlib.util
import os
import subprocess
import sys
import textwrap
import types
import zipfile
import zipimport

import numpy as np
import pytest

import breadth
import surak as sk
from surak import Array, f32, f64, i32

HEAD = "import surak as sk\nfrom surak import Array, f32, f64, i32\n"
SEVEN = HEAD + "@sk.kernel\ndef k(out: Array[i32]):\n    out[0] = 7\n"
T = f32  # hidden by the local of that name wherever it is used


def result(kernel, *args, dtype=np.int32, **keywords):
    out = np.zeros(1, dtype)
    kernel.over(1)(out, *args, **keywords)
    return out.item()


def import_file(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module


DEFINITIONS = {
    "closure": """
        def make(value):
            @sk.kernel
            def k(out: Array[i32]):
                out[0] = value
            return k
        other, k = make(1), make(7)
    """,
    "class body": """
        VALUE = 7
        class Holder:
            VALUE = 1
            Element = i32
            @sk.kernel
            def k(out: Array[Element]):
                out[0] = VALUE
        k = Holder().k
    """,
    "private name in a class": """
        __VALUE, _Holder__VALUE = 1, 7
        class Holder:
            @sk.kernel
            def k(out: Array[i32]):
                out[0] = __VALUE
        k = Holder.k
    """,
    "private parameter in a class": """
        class Holder:
            @sk.kernel
            def k(__out: Array[i32]):
                __out[0] = 7
        k = Holder.k
    """,
    "static method": """
        class Holder:
            @staticmethod
            @sk.kernel
            def k(out: Array[i32]):
                out[0] = 7
        k = Holder.k
    """,
    "same name twice": """
        try:
            if True:
                @sk.kernel
                def k(out: Array[i32]): out[0] = 7
            else:
                @sk.kernel
                def k(out: Array[i32]): out[0] = 1
        finally:
            pass
    """,
    "long decorator": """
        @sk.kernel(
            verify="off",  # def k(out): pass
        )

        # a comment
        def k(
            out: Array[i32],
            /,
        ) -> None:
            'def k(): pass'
            out[0] = \\
                7
    """,
    "decorated later": """
        def plain(out: Array[i32]):
            out[0] = 7
        plain.__name__ = "renamed"
        k = sk.kernel(plain)
    """,
    "marking decorator": """
        def mark(thing):
            thing.marked = True
            return thing
        @mark
        @sk.kernel
        @mark
        def k(out: Array[i32]):
            out[0] = 7
    """,
    "aliased imports": """
        import surak as s, math as m
        from surak import kernel as gpu, Array as A, global_idx as gid, atomic_add as add
        from math import sqrt as root
        sk = None
        @gpu
        def k(out: A[s.i32]):
            add(out, gid.x + s.global_idx.x, s.i32(root(25.0) + m.sqrt(4.0)))
    """,
    "string annotations": """
        @sk.kernel
        def k(out: "Array[Later]") -> "None":
            value: "Later" = 7
            out[0] = value
        Later = i32
    """,
    "quoted element": """
        @sk.kernel
        def k(out: Array["i32"]):
            out[0] = 7
    """,
    "local types": """
        def make(T, U):
            Row = Array[T]
            @sk.func
            def seven(x: U) -> T:
                return 7
            @sk.kernel
            def k(out: Row):
                big: U = 2**40
                out[0] = seven(big)
            return k
        k = make(i32, i64)
    """,
    "type held by an object": """
        class Solver:
            def __init__(self, element):
                self.element = element
                @sk.kernel
                def k(out: Array[self.element]):
                    out[0] = 7
                self.k = k
        k = Solver(i32).k
    """,
    "type from a table": """
        def make(name):
            @sk.kernel
            def k(out: Array[TYPES[name]]):
                out[0] = 7
            return k
        TYPES = {"int": i32}
        k = make("int")
    """,
}


@pytest.mark.parametrize("future", ["", "from __future__ import annotations\n"], ids=["", "future"])
@pytest.mark.parametrize("kind", DEFINITIONS)
def test_ways_to_define_a_kernel(tmp_path, kind, future):
    text = future + HEAD + "from surak import i64\n" + textwrap.dedent(DEFINITIONS[kind])
    assert result(import_file(tmp_path / "defined.py", text).k, device="interp") == 7


def test_a_type_from_two_functions_out_is_not_mistaken_for_a_global(device):
    def outer(T):
        def inner():
            @sk.kernel
            def k(out: Array[f64], value: T):
                out[0] = f64(value)

            return k

        return inner()

    assert result(outer(f64), 0.1, dtype=np.float64) == 0.1


def test_a_rebound_closure_value_takes_effect(device):
    @sk.kernel
    def k(out: Array[i32]):
        out[0] = value + settings.offset

    settings = types.SimpleNamespace(offset=0)
    for value in (1, 1, 2, 1, 3):
        for settings.offset in (0, 10):
            assert result(k) == value + settings.offset


def test_a_wrapper_is_not_silently_dropped():
    def skipped(function):
        @functools.wraps(function)
        def wrapper(*args):
            return None

        return wrapper

    @sk.kernel
    @skipped
    def k(out: Array[i32]):
        out[0] = 7

    with pytest.raises(sk.CompileError):
        result(k)


def test_a_zipped_module(device, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "kernels.zip", "w") as archive:
        archive.writestr("zipped.py", SEVEN)
    spec = zipimport.zipimporter(str(tmp_path / "kernels.zip")).find_spec("zipped")
    monkeypatch.setitem(sys.modules, "zipped", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    assert result(module.k) == 7


def test_exec_has_no_source(device):
    exec(SEVEN, names := {})
    with pytest.raises(sk.CompileError, match=r"source of `k`(.|\n)*\.py file"):
        result(names["k"])


@pytest.mark.parametrize("how", breadth.part(["-c", "-", "-i"], "-c"))
def test_python_without_a_file_gives_one_error(how):
    code = SEVEN + "\nimport numpy\nk.over(1)(numpy.zeros(1, 'i4'))\n"
    command = [sys.executable, how, *[code] * (how == "-c")]
    done = subprocess.run(command, input=code, capture_output=True, text=True, timeout=60)
    if done.stderr.count("Traceback") == 0 and sys.version_info >= (3, 13):
        return  # these Pythons keep the source
    assert done.stderr.count("Traceback") == 1 and "surak.CompileError" in done.stderr
    assert ".py file" in done.stderr


@pytest.fixture
def run_cell(tmp_path, monkeypatch):
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
    shell.loop_runner = asyncio.run  # IPython's own runner leaves its loop open

    def run_cell(text, **options):
        shell.run_cell(textwrap.dedent(text), **options).raise_error()
        return shell.user_ns.get("k")

    run_cell(HEAD)
    yield run_cell
    shell.cleanup()


@pytest.mark.parametrize("history", [False, True])
def test_ipython_cells(device, run_cell, history):
    run = functools.partial(run_cell, store_history=history)
    helper = "@sk.func\ndef f(x):\n    return x * {}"
    cell = "%pwd\n\n@sk.kernel\ndef k(out: Array[i32]):\n    out[0] = f(N) + {}"
    run(helper.format(10) + "\nN = 1")
    first, second = run(cell.format(1)), run(cell.format(2))
    assert (result(second), result(first)) == (12, 11)
    run("N = 2")
    assert result(second) == 22
    run(helper.format(100))
    assert result(second) == 202
    with pytest.raises(sk.CompileError, match=r"out\[0\] = f\(N\) \+ missing\n.*\^{7}"):
        result(run(cell.format("missing")))


def test_an_ipython_cell_magic_and_await(run_cell):
    body = "@sk.kernel\ndef k(out: Array[i32]):\n    out[0] = {}\n"
    assert result(run_cell("%%capture\n" + body.format(1))) == 1
    assert result(run_cell("import asyncio\nawait asyncio.sleep(0)\n" + body.format(2))) == 2
    try:
        assert result(run_cell("%%time\n" + body.format(3))) == 3
    except sk.CompileError as error:
        assert "source" in error.cause


SAVED = {
    "plain": lambda s: s.encode(),
    "crlf": lambda s: s.replace("\n", "\r\n").encode(),
    "cr": lambda s: s.replace("\n", "\r").encode(),
    "bom": lambda s: s.encode("utf-8-sig"),
    "tabs": lambda s: s.replace("    ", "\t").replace("; ", ";\t").encode(),
    "no last newline": lambda s: s.rstrip().encode(),
    "form feed": lambda s: s.replace("@sk", "\f\n# \x1c \x85 \u2028\n@sk").encode(),
    "latin-1": lambda s: ("# coding: latin-1\n" + s).encode("latin-1"),
    "wide": lambda s: s.replace("größe", "大小").encode(),
    "normalised": lambda s: s.replace("größe", "\ufb01x").encode(),
}


@pytest.mark.parametrize("kind", SAVED)
def test_files_as_people_save_them(device, tmp_path, kind):
    text = HEAD + (
        "@sk.kernel\ndef k(out: Array[i32], é: i32):  # déjà\n"
        "    größe = 7; out[é] = größe  # ñ\n"
        "@sk.kernel\ndef wrong(out: Array[i32]):\n    größe = 7; out[0] = größe + missing\n"
    )
    module = import_file(tmp_path / "é saved.py", SAVED[kind](text))
    assert result(module.k, 0) == 7
    for launch, span in [((module.k, 1), "out[é]"), ((module.wrong,), "missing")]:
        with pytest.raises(sk.Error) as caught:
            result(*launch)
        line, carets = (s for s in str(caught.value).split("\n") if s.startswith("   |"))
        line = line.replace("大小", "wide")
        assert line[carets.index("^") : carets.rindex("^") + 1] == span


FACTORY = HEAD + textwrap.dedent("""
    A, B = 100, 3
    def make(p=20, q=6):
        @sk.kernel
        def k(out: Array[i32]):
            n = A + B + p + q + 1 + 2
            n += A * 2 + p
            for i in range(4):
                if i == 1 and n > 0:
                    continue
                n += 1000
            lo, hi = 30, 40
            if n:
                n += lo * hi
            out[0] = n
        return k
    k = make()
""")
EDITS = {
    "number": ("1000", "5000"),
    "operator": ("A * 2", "A - 2"),
    "another global": ("n += A", "n += B"),
    "another closure value": ("* 2 + p", "* 2 + q"),
    "another number in use": ("A * 2", "A * 1"),
    "number in a tuple": ("30, 40", "30, 50"),
    "and to or": (" and ", " or "),
    "not": ("if n:", "if not n:"),
    "continue to break": ("continue", "break"),
    "indentation": ("            n += 1000", "        n += 1000"),
    "moved": ("A, B =", "\n\nA, B ="),
    "broken": ("k = make()", "k = make("),
    "number, and a stray break": ("1000\n", "5000\n        break\n"),
    "emptied": (FACTORY, ""),
    "deleted": None,
}


def edit(path, change):
    if change is None:
        path.unlink()
    else:
        assert change[0] in FACTORY
        path.write_text(FACTORY.replace(*change))


@pytest.mark.parametrize("kind", EDITS)
def test_a_file_edited_after_import(tmp_path, kind):
    module = import_file(tmp_path / "edited.py", FACTORY)
    expected = np.zeros(1, np.int32)
    module.k.__wrapped__(expected)
    edit(tmp_path / "edited.py", EDITS[kind])
    assert result(module.k, device="interp") == expected[0]
    try:
        assert result(module.make(), device="interp") == expected[0]
    except sk.CompileError as error:
        assert "changed" in error.cause or "source" in error.cause


def test_a_file_replaced_by_an_older_one(tmp_path):
    path = tmp_path / "restored.py"
    module = import_file(path, FACTORY)
    expected = result(module.k, device="interp")
    edit(path, EDITS["number"])
    os.utime(path, (1e9, 1e9))
    try:
        assert result(module.make(), device="interp") == expected
    except sk.CompileError as error:
        assert "changed" in error.cause


def test_a_reloaded_module_has_its_new_meaning(device, tmp_path):
    old = import_file(tmp_path / "reloaded.py", SEVEN)
    new = import_file(tmp_path / "reloaded.py", SEVEN.replace("7", "88"))
    assert (result(new.k), result(old.k)) == (88, 7)
