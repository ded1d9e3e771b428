"""The disk cache: whatever happens to it costs a recompile and nothing else."""

import errno
import os
import subprocess
import sys
import tempfile

import numpy as np
import pytest

import breadth
import surak as sk
from surak import Array, i32
from surak.runtime import cache

SCRIPT = """\
import numpy as np
import surak as sk

for value in range(3):
    @sk.kernel
    def k(out: sk.Array[sk.i32]):
        out[sk.global_idx.x] = value

    k.over(100)(out := np.full(100, -1, np.int32))
    assert (out == value).all()
"""


def store(value):
    """Launch a new kernel, which only the disk cache can have seen before."""

    @sk.kernel(verify="off")  # so that its code is its only entry
    def k(out: Array[i32]):
        out[0] = value

    out = np.zeros(1, np.int32)
    k.over(1)(out, device="cpu")
    assert out[0] == value


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, caplog):
    store(1)  # so that the pool's own entry does not land in the folder
    monkeypatch.setenv("SURAK_CACHE_DIR", str(tmp_path / "new" / "cache"))
    caplog.set_level("DEBUG", "surak")
    return tmp_path / "new" / "cache"


@pytest.fixture
def hits(caplog):
    """Whether an action took its code from the cache."""

    def hits(action, *args):
        caplog.clear()
        action(*args)
        assert ("cache hit" in caplog.text) != ("LLVM took" in caplog.text), caplog.text
        return "cache hit" in caplog.text

    return hits


def start(script, **settings):
    return subprocess.Popen(
        [sys.executable, script], env=os.environ | settings, stderr=subprocess.PIPE, text=True
    )


def log_of(process):
    try:
        log = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert process.returncode == 0, log
    return log


def test_processes_fill_one_cache_at_once_and_later_ones_hit_it(tmp_path, folder):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    crowd = [start(script, PYTHONHASHSEED=str(n), SURAK_DEBUG="0") for n in range(3)]
    assert [log_of(process) for process in crowd] == [""] * 3
    assert {path.suffix for path in folder.iterdir()} == {".code"}
    log = log_of(start(script, PYTHONHASHSEED="9", SURAK_DEBUG="1"))
    assert log.count("cache hit") >= 3 and "cache miss" not in log and "front end" in log
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    log = log_of(start(script, SURAK_DEBUG="2"))
    assert "cache hit" not in log and "define " in log


def test_processes_share_a_cache_that_is_too_small(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    crowd = [start(script, SURAK_CACHE_MB="0.005") for _ in range(2)]
    assert [log_of(process) for process in crowd] == [""] * 2


TEMPLATE = """
    @sk.func
    def helper(v):
        return {helper}

    C = {constant}

    @sk.kernel({options})
    def k(out: Array[f64], x: {type}, y: {type}):
        {body}
"""
USUAL = {"helper": "v", "constant": "1", "options": "", "type": "i32", "body": "out[0] = C"}
BIG = 2**31 - 1
DIFFERENCES = {
    "constant": ({}, "constant", {"1.0": 1.0, "1.0000000000000002": 1 + 2**-52}),
    "zero": ({}, "constant", {"0.0": 0.0, "-0.0": -0.0}),
    "nan": (
        {"body": "out[0] = sk.copysign(f64(1), C)"},
        "constant",
        {"math.nan": 1.0, "-math.nan": -1.0},
    ),
    "helper": ({"body": "out[0] = helper(y)"}, "helper", {"v + 1": 3.0, "v - 1": 1.0}),
    "type": ({"body": "out[0] = x + y"}, "type", {"i32": 1.0 - 2**31, "u32": 1.0 + 2**31}),
    "operands": ({}, "body", {"out[0] = x // y": BIG // 2 * 1.0, "out[0] = y // x": 0.0}),
    "overflow": (
        {"body": "out[0] = x + y"},
        "options",
        {"": 1.0 - 2**31, "overflow='trap'": sk.VerificationError},
    ),
    "overflow, unproved": (
        {"body": "out[0] = x + y"},
        "options",
        {"verify='off'": 1.0 - 2**31, "verify='off', overflow='trap'": sk.KernelFault},
    ),
    "index": ({"body": "out[0] = len(out) + x"}, "options", {"": -(2.0**31), "index=i64": 2.0**31}),
    "precondition": ({}, "body", {"assert y > 1": 0.0, "assert y > 2": sk.LaunchError}),
    "local size": (
        {"body": "a = sk.local(f64, C); a[y] = 5; out[0] = a[y]"},
        "constant",
        {"3": 5.0, "2": sk.VerificationError},
    ),
    "local size, unproved": (
        {"body": "a = sk.local(f64, C); a[y] = 5; out[0] = a[y]", "options": "verify='off'"},
        "constant",
        {"3": 5.0, "2": sk.KernelFault},
    ),
    "maths": ({}, "body", {"out[0] = sk.sin(out[0])": 0.0, "out[0] = sk.cos(out[0])": 1.0}),
    "shadowed name": (
        {"body": "v = y + 1; v += 1; out[0] = helper(v * 10) * C + v * (1 - C)"},
        "constant",
        {"0": 4.0, "1": 40.0},
    ),
}


@pytest.mark.parametrize("kind", DIFFERENCES)
def test_kernels_that_differ_do_not_share_code(load, kind):
    fixed, field, outcomes = DIFFERENCES[kind]
    for text, expected in [*outcomes.items()] * 2:
        kernel, out = load(TEMPLATE.format_map(USUAL | fixed | {field: text})).k, np.zeros(1)
        for _ in range(2):
            if isinstance(expected, float):
                out[0] = 0
                kernel.over(1)(out, BIG, 2)
                assert repr(out.item()) == repr(expected)
            else:
                with pytest.raises(expected):
                    kernel.over(1)(out, BIG, 2)


def test_each_variant_and_option_has_its_own_entry(hits):
    def k(x: Array[sk.f32], y: Array[sk.f32]):
        y[sk.thread_idx.x] = x[sk.thread_idx.x] * 3 + 1

    def run(block, x, y, fastmath):
        sk.kernel(fastmath=fastmath, verify="off")(k)[1, block](x, y)

    a, b = np.ones((2, 16), np.float32)
    cases = [(4, a, b, False), (8, a, b, False), (4, a[::2], b, False), (4, a, b[::2], False)]
    cases += [(4, a, a, False), (4, a, b, True)]
    assert [hits(run, *case) for case in cases * 2] == [False] * len(cases) + [True] * len(cases)


def test_messages_after_a_hit_are_those_of_this_kernel(load, hits, capsys):
    def fault(module, line, word):
        with pytest.raises(sk.KernelFault) as caught:
            module.k.over(1)(np.zeros(1, np.int32), 5)
        assert (caught.value.file, caught.value.line) == (module.__file__, line)
        assert capsys.readouterr().out == f"{word} 5\n"

    text = "@sk.kernel(verify='off')\ndef k(a: Array[i32], i: i32):\n"
    text += "    print('{}', i)\n    a[i] = 1\n"
    assert not hits(fault, load(text.format("one")), 8, "one")
    assert hits(fault, load("\n\n\n" + text.format("one")), 11, "one")
    fault(load(text.format("two")), 8, "two")


DAMAGE = {
    "empty": lambda own, other: b"",
    "header only": lambda own, other: own[:45],
    "truncated": lambda own, other: own[: len(own) // 2],
    "extended": lambda own, other: own + b"\0",
    "zeroed": lambda own, other: bytes(len(own)),
    "one bit": lambda own, other: own[:200] + bytes([own[200] ^ 1]) + own[201:],
    "swapped": lambda own, other: other,
    "other code": lambda own, other: own[:45] + other[45:],
    "other format": lambda own, other: own.replace(b"\n", b"0\n", 1),
}


@pytest.mark.parametrize(
    "kind", breadth.part(DAMAGE, "empty", "one bit", "swapped", "other format")
)
def test_a_damaged_entry_is_rebuilt(folder, hits, kind):
    store(2)
    (own,) = folder.iterdir()
    store(3)
    (other,) = set(folder.iterdir()) - {own}
    own.write_bytes(DAMAGE[kind](own.read_bytes(), other.read_bytes()))
    assert [hits(store, 2), hits(store, 2)] == [False, True]


def test_a_folder_in_place_of_an_entry(folder, hits):
    store(2)
    (entry,) = folder.iterdir()
    entry.unlink()
    entry.mkdir()
    assert not hits(store, 2)
    assert list(folder.iterdir()) == [entry]


def test_another_compiler_does_not_hit(hits, monkeypatch):
    store(2)
    monkeypatch.setattr(cache, "_compiler_digest", lambda: b"another")
    assert not hits(store, 2)


@pytest.mark.parametrize("place", ["file", "file/cache", "loop", "n" * 300], ids=range(4))
def test_a_folder_that_cannot_be_made(tmp_path, monkeypatch, hits, place):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    monkeypatch.setenv("SURAK_CACHE_DIR", str(tmp_path / place))
    assert not hits(store, 2)
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize(
    ("owner", "name"), [(tempfile, "mkstemp"), (os, "replace"), (os, "scandir"), (os, "utime")]
)
def test_a_disk_that_refuses(folder, monkeypatch, hits, owner, name):
    def refuse(*args, **keywords):
        raise OSError(errno.EROFS, "Read-only file system")

    store(2)
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, refuse)
        assert [hits(store, 2), hits(store, 3)] == [True, False]
    assert {path.suffix for path in folder.iterdir()} == {".code"}


def test_the_least_recently_used_entries_go_and_foreign_files_stay(folder, monkeypatch, hits):
    store(2)
    (first,) = folder.iterdir()
    limit = 2.5 * first.stat().st_size
    monkeypatch.setenv("SURAK_CACHE_MB", str(limit / 2**20))
    foreign = {folder / n for n in ("notes.txt", "my.code", "x.partial", "z" * 64 + ".code")}
    for path in foreign:
        path.write_bytes(bytes(100_000))
    for value in (3, 4, 5):
        for path in folder.iterdir():
            os.utime(path, (1e9, 1e9))
        assert hits(store, 2) and not hits(store, value)
        assert sum(path.stat().st_size for path in set(folder.iterdir()) - foreign) <= limit
    assert hits(store, 5) and not hits(store, 3)
    assert foreign <= set(folder.iterdir())


def test_a_size_of_zero_writes_nothing(folder, monkeypatch):
    monkeypatch.setenv("SURAK_CACHE_MB", "0")
    store(2)
    assert not folder.exists()


@pytest.mark.parametrize("size", ["", "lots", "1GB", "-1", "nan", "inf", "1e-9"])
def test_an_odd_size_costs_nothing(monkeypatch, size):
    monkeypatch.setenv("SURAK_CACHE_MB", size)
    store(2)
    store(2)
