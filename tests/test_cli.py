"""The `surak` command: its output, and exit codes 0 (holds), 1 (a finding) and 2 (bad input)."""

import json
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

import surak as sk
from surak import cli

KERNELS = """\
import surak as sk
from surak import Array, i32
from neighbour import SEVEN
print("noise")

@sk.kernel
def good(out: Array[i32]):
    out[sk.thread_idx.x] = SEVEN

@sk.kernel
def ill_typed(out: Array[i32]):
    out[0] = "größe"

@sk.kernel
def divergent(out: Array[i32]):
    if sk.thread_idx.x < out[0]:
        sk.barrier()

class Holder:
    inner = good

if __name__ == "__main__":
    raise SystemExit("not run")
"""
VERDICTS = """\
import surak as sk
from surak import Array, i32
from kernels import good

@sk.kernel
def safe(out: Array[i32]):
    if sk.global_idx.x < len(out):
        out[sk.global_idx.x] = 1

@sk.kernel
def small_blocks(out: Array[i32]):
    sk.shared(i32, 64)[sk.thread_idx.x] = 1

@sk.kernel
def on_floats(out: Array[i32]):
    sk.local(i32, 2)[i32(sk.sqrt(sk.f32(sk.thread_idx.x % 2)))] = 1

@sk.kernel
def first_subgroups(out: Array[i32]):
    if sk.thread_idx.x < 32:
        sk.subgroup_barrier()
"""
FILES = {
    "verdicts.py": VERDICTS.encode(),
    "never.py": VERDICTS.replace("    if sk.g", "    assert len(out) < 0\n    if sk.g").encode(),
    "kernels.py": KERNELS.encode(),
    "odd: name é.py": KERNELS.encode(),
    "no_suffix": KERNELS.encode(),
    "accents.py": KERNELS.replace("out", "größe").encode(),
    "neighbour.py": b"SEVEN = 7",
    "empty.py": b"",
    "syntax.py": b"def (",
    "raises.py": b"1 / 0",
    "exits.py": b"raise SystemExit(0)",
    "imports.py": b"import not_installed",
    "binary.py": bytes(range(256)),
    "utf16.py": KERNELS.encode("utf-16"),
    "option.py": b"import surak\nsurak.kernel(nothing=1)",
}


@pytest.fixture
def surak(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder of sample files, and gives (status, stdout, stderr)."""
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def surak(*args):
        try:
            status = cli.main(args)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return surak


def test_version_and_help(surak):
    assert surak("--version") == (0, f"surak {sk.__version__}\n", "")
    status, output, _ = surak("--help")
    assert status == 0 and all(name in output for name in ("demo", "devices", "emit", "verify"))


def test_devices(surak):
    names = [device.name for device in sk.devices()]
    status, output, errors = surak("devices")
    assert (status, errors) == (0, "")
    present, absent = output.split("\nAbsent:\n")
    assert [line.split()[0] for line in present.splitlines() if line[0] != " "] == names
    assert "metal" in names or "Metal is only on macOS" in absent
    status, output, errors = surak("devices", "--json")
    assert (status, errors) == (0, "")
    report = json.loads(output)
    assert [device["name"] for device in report["devices"]] == names
    absent = {device["name"] for device in report["absent"] if device["cause"]}
    assert {"cuda", "cuda-c", "hip", "metal"} - set(names) <= absent and absent.isdisjoint(names)


@pytest.mark.parametrize("target", ["ir", "llvm"])
@pytest.mark.parametrize(
    "name",
    ["kernels.py:good", "odd: name é.py:good", "no_suffix:good", "./kernels.py:Holder.inner"],
)
def test_emit_prints_the_code_alone(surak, name, target):
    status, output, _ = surak("emit", name, "--target", target, "--block", "8,4")
    assert status == 0 and "noise" not in output
    assert ("define " if target == "llvm" else "good") in output


def test_emit_from_inside_a_package(surak, tmp_path):
    (package := tmp_path / "sample_package").mkdir()
    (package / "__init__.py").touch()
    (package / "neighbour.py").write_text("SEVEN = 7")
    (package / "kernels.py").write_text(KERNELS.replace("from neighbour", "from .neighbour"))
    status, _, errors = surak("emit", "sample_package/kernels.py:good")
    assert status == 0 or (status == 2 and "relative import" in errors)


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("", 2, "usage"),
        ("nothing", 2, "usage"),
        ("devices extra", 2, "usage"),
        ("emit", 2, "FILE:KERNEL"),
        *((f"emit {name}", 2, "FILE:KERNEL") for name in ("kernels.py", "kernels.py:", ":good")),
        ("emit absent.py:good", 2, "absent.py"),
        ("emit .:good", 2, "no file"),
        pytest.param(f"emit {'n' * 300}.py:good", 2, "nnn", id="long name"),
        ("emit kernels.py:absent", 2, "good, ill_typed"),
        ("emit kernels.py:SEVEN", 2, "no kernel"),
        ("emit kernels.py:good.", 2, "no kernel"),
        ("emit empty.py:good", 2, "no kernel"),
        ("emit syntax.py:good", 2, "SyntaxError"),
        ("emit raises.py:good", 2, "1 / 0"),
        ("emit exits.py:good", 2, "SystemExit"),
        ("emit imports.py:good", 2, "not_installed"),
        ("emit binary.py:good", 2, "binary.py"),
        ("emit utf16.py:good", 2, "utf16.py"),
        ("emit option.py:good", 2, "option.py:2"),
        ("emit kernels.py:ill_typed", 2, "kernels.py:12"),
        ("emit kernels.py:good --target z80", 2, "llvm"),
        *((f"emit kernels.py:good --block={b}", 2, "block") for b in ("0", "x", "2000", "1,1,1,1")),
        ("emit kernels.py:divergent --target llvm", 1, "kernels.py:17"),
        ("verify", 2, "FILE[:KERNEL]"),
        ("verify absent.py", 2, "absent.py"),
        ("verify .", 2, "no file"),
        ("verify empty.py", 2, "no kernel"),
        ("verify syntax.py", 2, "SyntaxError"),
        ("verify raises.py", 2, "1 / 0"),
        ("verify kernels.py:", 2, "FILE:KERNEL"),
        ("verify kernels.py:absent", 2, "good, ill_typed"),
        ("verify kernels.py:ill_typed", 2, "kernels.py:12"),
        ("verify never.py:safe", 2, "preconditions"),
        ("verify kernels.py:good --device gpu", 2, "no device"),
        *((f"verify kernels.py:good --block={b}", 2, "block") for b in ("0", "x", "2000")),
        ("demo --device gpu", 2, "no device"),
        ("demo --device metal:999", 1, "is absent"),
        ("demo --output absent/image.png", 2, "--output"),
    ],
)
def test_failures(surak, command, status, words):
    found, _, errors = surak(*command.split())
    assert found == status and words in errors and "Traceback" not in errors
    assert str(Path(sk.__file__).parent) not in errors


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("safe", 0, "safe, for all 1-D launches with block=256"),
        ("safe --block 8,4", 0, "safe, for all 2-D launches with block=(8, 4)"),
        ("small_blocks --block 64", 0, "bounds    proved"),
        ("small_blocks --block 65", 1, "refuted: index 64 is out of bounds"),
        ("on_floats", 1, "bounds    unknown"),
        ("first_subgroups", 0, "subgroups of 32"),
        ("first_subgroups --device interp:subgroup=64", 1, "barriers  refuted"),
    ],
)
def test_verify_one_kernel(surak, command, status, words):
    found, output, _ = surak("verify", *f"verdicts.py:{command}".split())
    assert found == status and words in output
    assert output.count(", for all") == 1 and (output.count("  proved") == 5) == (status == 0)


def test_verify_takes_the_kernels_that_a_file_defines(surak):
    names = ["safe", "small_blocks", "on_floats", "first_subgroups"]
    status, output, _ = surak("verify", "verdicts.py")
    assert status == 1
    assert [line.split(",")[0] for line in output.splitlines() if ", for all" in line] == names
    status, output, _ = surak("verify", "verdicts.py", "--json")
    whole = json.loads(output)
    assert (status, whole["version"], whole["errors"]) == (1, 1, [])
    bounds = {report["kernel"]: report["verdicts"]["bounds"] for report in whole["reports"]}
    assert bounds == dict(zip(names, ["proved", "refuted", "unknown", "proved"], strict=True))


def test_verify_goes_on_past_a_kernel_that_does_not_compile(surak):
    status, output, errors = surak("verify", "kernels.py", "--json")
    whole = json.loads(output)
    assert status == 2 and "kernels.py:12" in errors
    assert [report["kernel"] for report in whole["reports"]] == ["good", "divergent"]
    assert [(e["kernel"], e["error"]) for e in whole["errors"]] == [("ill_typed", "CompileError")]


def read_png(data):
    assert data[:8] == b"\x89PNG\r\n\x1a\n"
    chunks, at = {}, 8
    while at < len(data):
        (length,) = struct.unpack_from(">I", data, at)
        chunk = data[at + 4 : at + 8 + length]
        assert struct.unpack_from(">I", data, at + 8 + length) == (zlib.crc32(chunk),)
        chunks[chunk[:4]] = chunks.get(chunk[:4], b"") + chunk[4:]
        at += length + 12
    assert [*chunks] == [b"IHDR", b"IDAT", b"IEND"]
    width, height, *format_ = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    assert format_ == [8, 2, 0, 0, 0]
    rows = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), np.uint8).reshape(height, 1 + 3 * width)
    assert not rows[:, 0].any()
    return rows[:, 1:].reshape(height, width, 3)


def test_demo(surak, tmp_path):
    status, output, errors = surak("demo")
    assert (status, errors) == (0, "")
    assert " ms" in output and "identical" in output
    proof, counterexample = output.split("A proof")[1].split("A counterexample")
    assert proof.count("proved") == 5 and "for all" in proof
    assert "VerificationError: data race" in counterexample and "replayed" in counterexample
    assert counterexample.count("VerificationError") == 2
    image = read_png((tmp_path / "mandelbrot.png").read_bytes())
    assert len(np.unique(image[::9, ::9].reshape(-1, 3), axis=0)) > 20
    assert not image[len(image) // 2, image.shape[1] * 2 // 3].any() and image[0, 0].any()


def test_a_terminal_that_takes_ascii_alone(surak):
    done = subprocess.run(
        [sys.executable, "-m", "surak", "emit", "accents.py:good"],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        timeout=60,
    )
    assert done.returncode == 0 and b"Traceback" not in done.stderr, done.stderr[-300:]


def test_a_reader_that_has_left(load):
    file = load("@sk.kernel\ndef k(x: Array[i32]):\n    x[0] = 1").__file__
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        command = [sys.executable, "-m", "surak", "emit", f"{file}:k"]
        done = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
