"""Missing and broken tools are caught, and NVIDIA's reports are read rightly."""

import os

import pytest

import conftest
import tools
from surak_conformance import toolchain


@pytest.fixture
def under_ci(monkeypatch):
    monkeypatch.setenv("CI", "true")


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """An empty `nvidia` package, which hides the installed one from a new process."""
    (tmp_path / "nvidia").mkdir()
    (tmp_path / "nvidia/__init__.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return tmp_path / "nvidia"


def test_a_missing_tool_fails_only_under_ci(under_ci, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    assert toolchain.main(["cc"]) == 1
    monkeypatch.delenv("CI")
    assert toolchain.main(["cc"]) == 0
    first, second = capsys.readouterr().out.splitlines()
    assert first == second and first.split()[:2] == ["cc", "missing:"] and "install gcc" in first


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("echo 1.2.3", "no working program"),
        ("echo out of licences; exit 3", "status 3: out of licences"),
        ("kill -KILL $PPID", "ended its process with status -9"),
    ],
    ids=["does nothing", "fails", "ends the process that probes it"],
)
def test_a_broken_tool_fails_under_ci(under_ci, tmp_path, monkeypatch, capsys, text, words):
    script(tmp_path / "cc", text)
    monkeypatch.setenv("CC", str(tmp_path / "cc"))
    assert toolchain.main(["cc"]) == 1
    (line,) = capsys.readouterr().out.splitlines()
    assert line.split()[1] == "broken:" and words in line


def test_ptxas_on_the_path_is_never_used(wheels, tmp_path, monkeypatch):
    script(tmp_path / "bin/ptxas", "echo 1.2.3")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    assert toolchain.examine("ptxas").startswith("missing: no installed wheel holds ptxas")


def test_a_ptxas_that_assembles_nothing_is_broken(wheels):
    script(wheels / "cu13/bin/ptxas", "echo 1.2.3")
    assert toolchain.examine("ptxas").startswith("broken: ptxas wrote no cubin")


@pytest.mark.needs("ptxas")
def test_an_nvdisasm_that_lists_nothing_is_broken(wheels):
    script(wheels / "cu13/bin/nvdisasm", "echo 1.2.3")
    (wheels / "cu13/bin/ptxas").symlink_to(toolchain.from_wheel("ptxas"))
    assert toolchain.examine("nvdisasm") == "broken: its listing has no multiplication"


@pytest.mark.parametrize(
    ("name", "compiles", "output"),
    [("nvrtc", "cuda.nvrtc.to_ptx", ""), ("hiprtc", "hip.hiprtc.to_code_object", b"\x7fELF")],
)
def test_a_library_that_compiles_nothing_fails_its_probe(monkeypatch, name, compiles, output):
    monkeypatch.setattr(f"surak.drivers.{compiles}", lambda source, target: output)
    with pytest.raises(toolchain.ToolError):
        toolchain.TOOLS[name].probe()


def test_an_unknown_tool_is_refused(capsys):
    assert toolchain.main(["ptax"]) == 2
    assert "ptxas, nvdisasm" in capsys.readouterr().err
    with pytest.raises(pytest.fail.Exception, match="ptxas, nvdisasm"):
        tools.require("ptax")


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail), ("", pytest.skip)])
def test_a_test_without_its_tool_fails_under_ci_and_is_else_skipped(
    request, monkeypatch, ci, outcome
):
    def absent():
        raise toolchain.MissingTool

    monkeypatch.setitem(toolchain.TOOLS, "absent", toolchain.Tool("buy one", absent, absent))
    monkeypatch.setenv("CI", ci)
    request.node.add_marker(pytest.mark.needs("absent"))
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as raised:
        conftest.pytest_runtest_setup(request.node)
    assert raised.type is outcome.Exception and "needs absent: buy one" in str(raised.value)


def entry(name, directives, lines):
    head = f".visible .entry {name}(.param .u64 p) {directives}"
    start = ".reg .u64 %at, %cell; .reg .f32 %x<64>; .reg .pred %is; ld.param.u64 %at, [p];"
    return "\n".join([head, "{", start, *lines, "ret;", "}\n"])


HEADER = ".version 7.0\n.target sm_75\n.address_size 64\n"
DIVIDES = [
    "ld.global.f32 %x0, [%at]; ld.global.f32 %x1, [%at+4]; setp.gt.f32 %is, %x0, %x1;",
    "div.rn.f32 %x0, %x0, %x1; @%is st.global.f32 [%at], %x0;",
]
INDEXES = [
    ".local .align 4 .b8 own[64]; ld.global.u64 %cell, [%at]; ld.global.f32 %x0, [%at+8];",
    "st.local.f32 [own+4], %x0; ld.local.f32 %x0, [%cell]; st.global.f32 [%at], %x0;",
]
HOARDS = [
    *(f"ld.volatile.global.f32 %x{k}, [%at+{4 * k}];" for k in range(64)),
    *(f"st.volatile.global.f32 [%at], %x{k};" for k in range(64)),
]


@pytest.fixture(scope="module")
def assembly():
    entries = [
        ("divides", "", DIVIDES),
        ("indexes", "", INDEXES),
        ("hoards", ".maxnreg 24", HOARDS),
    ]
    return toolchain.assemble(HEADER + "".join(entry(*each) for each in entries), 90)


@pytest.mark.needs("ptxas")
def test_each_entry_has_its_own_usage(assembly):
    divides, indexes, hoards = map(assembly.entries.get, ("divides", "indexes", "hoards"))
    assert 2 < divides.registers < 24 and (divides.spill_bytes, divides.stack_bytes) == (0, 0)
    assert (indexes.spill_bytes, indexes.stack_bytes) == (0, 64)
    assert hoards.registers == 24 and hoards.spill_bytes >= 2 * 4 * (64 - 24)


@pytest.mark.needs("ptxas", "nvdisasm")
def test_each_function_has_its_own_instructions(assembly):
    functions = toolchain.disassemble(assembly.cubin)
    (slow_path,) = set(functions) - set(assembly.entries)
    assert "div_rn" in slow_path
    assert [each.opcode for each in functions["hoards"]].count("LDG") == 64
    assert any(each.predicate for each in functions["divides"])
    (store,) = (each for each in functions["indexes"] if each.opcode == "STG")
    assert store.modifiers == ("E",) and not store.predicate and "[R" in store.operands
    assert all(body[-1].opcode != "NOP" for body in functions.values())


@pytest.mark.needs("ptxas")
def test_a_refusal_has_the_words_of_ptxas():
    with pytest.raises(toolchain.ToolError, match="frobnicate"):
        toolchain.assemble(HEADER + entry("wrong", "", ["frobnicate.f32 %x0;"]), 75)
