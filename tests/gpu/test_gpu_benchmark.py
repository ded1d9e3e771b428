"""The benchmark of GPU code, and the command for real hardware. No GPU runs anything here."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from surak.drivers import registry
from surak.drivers.cuda import nvrtc
from surak.drivers.gpu.program import Gpu
from surak.targets import ptx
from surak_conformance import toolchain
from surak_conformance.emulation import Emulator

# The benchmarks are not installed with the packages.
sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks.__main__ import main
from benchmarks.contenders import Failure
from benchmarks.gpu import code, code_report, hardware, launches, pairs, sass, speed
from benchmarks.gpu.twins import REPEATS, TWINS
from benchmarks.workloads import WORKLOADS


@pytest.fixture
def bench(monkeypatch):
    def bench(*arguments):
        monkeypatch.setattr(sys, "argv", ["bench", *map(str, arguments)])
        return main()

    return bench


def test_each_workload_has_a_twin_or_repeats_one_that_does():
    """Left out are whole routines, which are not one kernel, and a layout, which is the host's."""
    others = "lib-", "array-", "soa-"
    names = [workload.name for workload in WORKLOADS if not workload.name.startswith(others)]
    assert sorted([*TWINS, *REPEATS]) == sorted(names)
    assert set(REPEATS.values()) <= set(TWINS)


def test_each_loop_of_a_rolled_twin_is_marked():
    for twin in TWINS.values():
        loops = twin.source.count("for (") + twin.source.count("while (")
        assert twin.rolled_source.count("#pragma unroll 1\n") == loops
        assert twin.rolled_source.count("#pragma") == loops


def test_a_recorded_launch_has_its_proof():
    launch = launches.record("saxpy", small=True)
    assert not ptx.emit(launch.kernel, launch.variant).lowered.faults
    assert ptx.emit(launch.kernel, launch.variant.plain(launch.kernel, None)).lowered.faults


@pytest.mark.needs("nvrtc")
def test_a_wrong_twin_is_caught():
    twin = TWINS["hash-u32"]
    with pytest.raises(Failure, match=r"out\[0\] is \d+ from the twin"):
        code.check(replace(twin, constants={**twin.constants, "HASH_ROUNDS": 1}))


@pytest.mark.needs("nvrtc")
def test_an_emulator_gives_no_time(bench, tmp_path, capsys):
    file = tmp_path / "times.json"
    assert bench("--gpu-time", "saxpy", "--small", "--device", "emulated-ptx", "--json", file) == 0
    printed, report = capsys.readouterr().out, json.loads(file.read_text())
    assert "NO TIMING" in printed and "µs" not in printed
    assert report["emulated"] and report["mean_ratio"] is None
    assert report["rows"] == [{"name": "saxpy", "surak": [], "twin": [], "ratio": None}]


@pytest.mark.needs("nvrtc")
def test_timing_moves_no_data_and_leaves_no_memory():
    calls = []

    class Watched(Emulator):
        def upload(self, data):
            calls.append("upload")
            return super().upload(data)

        def release(self, buffer):
            calls.append("release")
            super().release(buffer)

        def launch(self, *launch):
            calls.append(self.target)
            super().launch(*launch)

    launch = launches.record("saxpy", small=True)
    with pairs.compared(launch, TWINS["saxpy"], Watched("ptx"), Watched("cuda")) as pair:
        assert calls == ["upload", "upload", "ptx", "upload", "upload", "cuda"]
        calls.clear()
        assert list(map(len, speed.samples(pair, rounds=1))) == [1, 1]
    assert calls == ["ptx", "ptx", "cuda", "cuda", *["release"] * 4]


def test_a_ratio_above_one_means_that_surak_is_faster():
    rows = [speed.Row("a", [3e-3, 1e-3], [2e-3, 5e-3]), speed.Row("b", [1e-3], [8e-3])]
    text = speed.as_text(speed.Race("cuda", "made up", False, False, rows), {}, markdown=True)
    assert "| a | agree | 1,000.0 | 2,000.0 | 2.00x |" in text and "is 4.00x." in text


def test_targets_are_met_or_missed_by_geometric_means():
    def row(instructions, spilt, seconds):
        twin = sass.Cost(10, 0, 0, 100)
        ours = sass.Cost(11, spilt, 0, instructions)
        sides = {"ptx": ours, "twin": twin, "cuda": twin, "ptx-rolled": twin, "twin-rolled": twin}
        times = {"ptx": [99, seconds], "printing": [1], "twin": [20], "cuda": [1]}
        return code.Row(TWINS["saxpy"], None, None, 0, code.AGREES, {75: sides}, times)

    survey = code.Survey([75], False, [row(50, 0, 1), row(288, 8, 16)])
    judged = [(round(t.figure, 6), t.verdict) for t in code_report.targets(survey) if t.verdict]
    registers, instructions = [(1.1, "met"), (1, "met")], [(1.2, "missed"), (1, "met")]
    assert judged == [(8, "missed"), *registers, *instructions, (5, "missed")]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--gpu-time --device interp", "interp is not a GPU"),
        ("--gpu-time --device emulated-ptx", "add --small"),
        ("--gpu-code --device cpu", "takes no --device"),
        ("--gpu-code warm-launch", "no row matches"),
        ("--sm 90", "only for --gpu-code"),
    ],
)
def test_bad_usage(bench, capsys, arguments, words):
    with pytest.raises(SystemExit, match="2"):
        bench(*arguments.split())
    assert words in capsys.readouterr().err


def test_twins_for_cuda_are_compiled_by_cuda_c_on_the_same_card(monkeypatch):
    devices = {"cuda:1": Gpu(Emulator("ptx")), "cuda-c:1": Gpu(Emulator("cuda"))}
    monkeypatch.setattr(registry, "_provided", devices)
    assert [backend.target for backend in speed.backends("cuda:1", False)] == ["ptx", "cuda"]


def pretend(monkeypatch, present, failing=None):
    """Stands in for the commands that `hardware` runs, and gives the list that records them."""
    commands = []
    listing = {
        "devices": [{"name": n, "is_gpu": n in present} for n in ("cpu", "vulkan:1", *present)],
        "absent": [{"name": "hip", "cause": "no ROCm", "remedy": ""}],
    }

    def run_module(command, report_file=None):
        commands.append(" ".join(command))
        status = int(commands[-1] == failing)
        return hardware.Step(command, status, listing if "devices" in command else None, "")

    monkeypatch.setattr(hardware, "run_module", run_module)
    return commands


def test_with_no_gpu_there_is_no_report(monkeypatch, tmp_path, capsys):
    commands = pretend(monkeypatch, [])
    assert hardware.main(["--json", str(tmp_path / "report.json")]) == 2
    assert commands == ["surak devices --json"] and not list(tmp_path.iterdir())
    assert "no GPU" in (said := capsys.readouterr().err) and "no ROCm" in said


@pytest.mark.parametrize("failing", [None, "pytest -q --on cuda"])
def test_each_gpu_takes_each_step_though_one_fails(monkeypatch, tmp_path, failing):
    commands, file = (
        pretend(monkeypatch, ["cuda", "cuda-c:1", "vulkan"], failing),
        tmp_path / "r.json",
    )
    assert hardware.main(["--json", str(file), "--count", "7"]) == bool(failing)
    report = json.loads(file.read_text())
    assert (report["version"], report["passed"]) == (1, not failing)
    statuses = {d: [s["status"] for s in steps.values()] for d, steps in report["steps"].items()}
    assert statuses == {"cuda": [0, 0, bool(failing), 0], "cuda-c:1": [0] * 4, "vulkan": [0] * 3}
    assert commands[5].startswith("surak conform --device cuda-c:1 --count 7")


@pytest.mark.campaign
def test_a_step_keeps_its_json_or_its_words():
    assert hardware.run_module(["surak", "devices", "--json"]).report["devices"]
    step = hardware.run_module(["surak", "conform", "--device", "nonsense"])
    assert (step.status, step.report) == (2, None) and "nonsense" in step.output


@pytest.mark.campaign
@pytest.mark.needs("nvrtc", "ptxas", "nvdisasm")
def test_modules_cost_the_same_together_as_alone():
    modules = [nvrtc.to_ptx(TWINS[name].source, 90) for name in ("n-body", "sin-cos", "n-body")]
    launch = launches.record("sin-cos", small=True)
    modules += [ptx.emit(launch.kernel, launch.variant, 90).text] * 2
    for module, together in zip(modules, sass.assemble_all(modules, 90), strict=True):
        alone = toolchain.assemble(module, 90)
        (usage,) = alone.entries.values()
        count = sum(map(len, toolchain.disassemble(alone.cubin).values())) - 1  # the last branch
        assert together.cost == sass.Cost(usage.registers, 0, usage.stack_bytes, count)


@pytest.mark.campaign
@pytest.mark.needs("nvrtc", "ptxas", "nvdisasm")
def test_every_twin_is_measured_and_agrees(bench, tmp_path):
    file = tmp_path / "code.json"
    assert bench("--gpu-code", "--small", "--sm", 75, "--rounds", 1, "--json", file) == 0
    rows = {row["name"]: row for row in json.loads(file.read_text())["rows"]}
    assert list(rows) == list(TWINS)
    assert [name for name in rows if rows[name]["twin_check"] != code.AGREES] == ["black-scholes"]
    sides = rows["matmul-naive"]["costs"]["sm_75"]
    assert 2 * sides["twin-rolled"]["instructions"] < sides["twin"]["instructions"]


@pytest.mark.campaign
@pytest.mark.needs("hiprtc")
def test_every_twin_compiles_for_amd():
    from surak.drivers.hip import hiprtc

    for twin in TWINS.values():
        assert b"twin.kd" in hiprtc.to_code_object(twin.source, "gfx1100")
