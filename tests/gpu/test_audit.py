"""`surak audit` finds the project's claims true, and planted ones false."""

# ruff: noqa: F811
import dataclasses
import importlib.util
import json
from pathlib import Path

import pytest
from planted import Planted, machine, with_flaws  # noqa: F401

import tools
from surak import cli
from surak.drivers import families, probes
from surak.drivers.probes import Reading
from surak.features import unavailable
from surak.ir import nodes as ir
from surak.ir import walk
from surak.runtime import capabilities
from surak.targets import cfamily
from surak_conformance.audit import AUDITED, judging
from surak_conformance.audit.rows import ROWS

ROW = {row.name: row for row in ROWS}
GATED = ("f64", "64-bit atomics", "block fences", "device fences", "exact floats")
LIE = unavailable("language", "a planted lie")


def audit(capsys, *arguments):
    status = cli.main(["audit", *map(str, arguments)])
    return status, capsys.readouterr().out


def test_the_manual_has_the_matrix_that_the_code_gives():
    path = Path(__file__).parents[2] / "scripts" / "write_capabilities.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    page = script.PAGE.read_text("utf-8")
    assert "| f64 |" in page and page == script.current_page(), f"run {path}"


@pytest.mark.usefixtures("machine")
def test_every_refusal_of_a_target_is_raised(monkeypatch):
    monkeypatch.setattr(judging, "_absence", lambda name: "it is left out of this test")
    monkeypatch.setattr(judging, "_shown", lambda cell, attempt: cell)
    cells = [judging.on_target(ROW[name], target) for name in GATED for target in AUDITED]
    assert not [cell for cell in cells if cell.finding]
    assert sum(cell.evidence == "refused" for cell in cells) >= 9


@pytest.mark.parametrize("name", [name for name in ROW if name != "long loops"])
def test_ptx_has_the_feature(name):
    cell = judging.on_target(ROW[name], "ptx")
    assert (cell.evidence, cell.finding, cell.detail) == ("run in a model", "", "")


@pytest.mark.usefixtures("machine")
def test_a_language_that_says_it_has_what_it_lacks(monkeypatch):
    monkeypatch.setattr(type(cfamily.DIALECTS["metal"]), "lacks", {})
    assert judging.on_target(ROW["f64"], "metal").finding == "false available"


@pytest.mark.needs("nvrtc")
@pytest.mark.usefixtures("machine")
def test_a_language_that_says_it_lacks_what_it_has(monkeypatch):
    monkeypatch.setattr(type(cfamily.CUDA), "lacks", {"f64": LIE})
    assert judging.on_target(ROW["f64"], "cuda").finding == "stale refusal"


def test_a_tool_s_log_is_left_out_with_the_colon_that_leads_to_it():
    assert judging._brief(ValueError("it was rejected:\nline 1")) == "ValueError: it was rejected"


def without(kind):
    return lambda body: walk.map_body(body, lambda s: [] if isinstance(s, kind) else [s])


@pytest.mark.parametrize(
    ("name", "kind"),
    [("64-bit atomics", ir.Atomic), ("print", ir.Print), ("faults", ir.Store), ("f16", ir.Store)],
)
def test_a_device_that_says_it_has_what_it_lacks(machine, name, kind):
    machine(liar=Planted(without(kind)), honest=Planted())
    assert judging.on_device(ROW[name], "honest").finding == ""
    assert judging.on_device(ROW[name], "liar").finding == "false available"


def test_a_device_that_says_it_lacks_what_it_has(machine, monkeypatch):
    machine(liar=Planted(said={"f64": LIE}), honest=Planted(without(ir.Store), said={"f64": LIE}))
    assert judging.on_device(ROW["f64"], "honest").finding == ""
    assert judging.on_device(ROW["f64"], "liar").finding == "stale refusal"
    monkeypatch.setattr(capabilities, "admit", lambda *_: None)
    assert judging.on_device(ROW["f64"], "honest").finding == "refusal not raised"


def test_a_measured_refusal_is_reproduced_or_found_stale(machine):
    machine(gpu=(gpu := Planted(with_flaws("f32 fma"), said={})))
    cell = judging.on_device(ROW["exact floats"], "gpu")
    assert not cell.finding and cell.detail.startswith("reproduced: f32 fma: ")
    gpu.change = with_flaws()  # mended, with no new version
    assert judging.on_device(ROW["exact floats"], "gpu").finding == "stale refusal"


def test_a_flaw_that_the_probes_miss_is_a_false_available(machine, monkeypatch):
    monkeypatch.setattr(probes, "_readings", lambda *_: [Reading("fma", "f32", 0, 1)])
    machine(gpu=Planted(with_flaws("f32 fma")))
    assert judging.on_device(ROW["exact floats"], "gpu").finding == "false available"


def test_the_command(machine, monkeypatch, capsys):
    monkeypatch.setattr(probes, "_readings", lambda *_: [])
    monkeypatch.setattr(judging, "ROWS", (ROW["f64"], ROW["print"]))
    machine(liar=Planted(said={"f64": LIE}))
    status, text = audit(capsys, "--device", "cpu", "--target", "llvm")
    assert status == 0 and "4 claims tested, 0 not run: no findings." in text
    status, text = audit(capsys, "--device", "liar")
    assert status == 1 and "STALE REFUSAL: f64 on device liar" in text
    status, text = audit(capsys, "--device", "liar", "--json")
    report = json.loads(text)
    assert (status, report["version"], report["findings"][0]["where"]) == (1, 1, "device liar")
    assert [cell["evidence"] for cell in report["devices"]["liar"]] == [
        "refused",
        "run on a driver",
    ]
    for bad in (["--device", "nonesuch"], ["--device", "interp"], ["--block", "4"], ["none.py"]):
        assert audit(capsys, *bad) == (2, "")


@pytest.mark.usefixtures("machine")
def test_a_target_whose_device_is_absent_is_not_said_to_have_run(monkeypatch):
    monkeypatch.setitem(families.MODULES, "vulkan", "no_such_binding")
    cell = judging.on_target(ROW["print"], "glsl")
    assert (cell.evidence, cell.finding) == ("only emitted", "") and "absent" in cell.detail


def test_where_a_files_kernels_can_run(machine, load, capsys):
    machine(poor=Planted(said={"f64": dataclasses.replace(LIE, kind="device")}))
    file = load("""
        @sk.kernel
        def plain(x: Array[i32]):
            x[sk.global_idx.x] = 1

        @sk.kernel
        def wide(x: Array[f64]):
            x[0] = 1.0

        @sk.kernel
        def generic(x):
            x[0] = 1
        """).__file__
    status, text = audit(capsys, file, "--json")
    plain, wide, generic = json.loads(text)["kernels"]
    assert status == 2 and "CompileError" in generic["error"]
    assert not any(x["refusals"] for x in (*plain["targets"].values(), *plain["devices"].values()))
    refusing = [name for name, x in {**wide["targets"], **wide["devices"]}.items() if x["refusals"]]
    assert refusing == ["wgsl", "metal", "poor"] and wide["needs"] == {"f64": f"{file}:12"}
    status, text = audit(capsys, f"{file}:wide", "--device", "poor", "--device", "cpu")
    assert status == 1 and "runs on cpu\n" in text and f"{file}:12; device: a planted lie" in text
    assert audit(capsys, f"{file}:plain", "--device", "poor")[0] == 0


@pytest.mark.campaign
@pytest.mark.parametrize("target", AUDITED)
def test_each_target_has_the_evidence_that_the_manual_gives(target):
    if tool := {"cuda": "nvrtc", "opencl": "opencl", "wgsl": "chromium"}.get(target):
        tools.require(tool)
    for cell in judging.audit([target], []).targets[target]:
        is_capped = cell.feature == "long loops" and "refuses it" in cell.detail
        assert not cell.finding, cell
        assert is_capped or cell.evidence in ("refused", judging.RUNNERS[target][1]), cell
