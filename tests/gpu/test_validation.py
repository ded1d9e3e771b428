"""The emitter's PTX is validated, for the project's kernels and for generated ones."""

import json
import sys
from pathlib import Path

import pytest
import validation_kernels

import breadth
import surak as sk
from surak import cli
from surak.cli import demo_kernels
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.ops import LIBRARY
from surak.targets.ptx.registry import HANDLERS
from surak_conformance import emissions
from surak_conformance.kernels import compare, generator, source
from surak_proofs.validation import names, validate

ROOT = Path(__file__).parents[2]
GENERIC_EXAMPLES = {"number_theory": 1, "reduce": 2}
ROUTINES = [f"{name}-{type_}" for name in LIBRARY for type_ in ("f32", "f64")]
TWO_KERNELS = """\
import sys
import numpy as np
import surak as sk
from surak import Array, i32

@sk.kernel
def plain(x: Array[i32]):
    if x[0] < 5:
        x[1] = 1

@sk.kernel
def generic(x):
    x[sk.thread_idx.x] = 1

if __name__ == "__main__":
    print("noise", sys.argv[1:])
    for block, dtype in (2, "i4"), (2, "i4"), (4, "i4"), (4, "f8"):
        generic[1, block](np.zeros(4, dtype), device="interp")
    plain.over(1)(np.zeros(2, "i4"), device="interp")
    sys.exit(0)
"""


@pytest.fixture
def surak(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("SURAK_DEVICE", "interp")
    monkeypatch.chdir(tmp_path)
    Path("two.py").write_text(TWO_KERNELS)
    return lambda *words: (cli.main(["validate", *map(str, words)]), *capsys.readouterr())


def assert_validated(code):
    report = validate(code)
    assert report.verdict == "validated", "\n".join(map(str, report.findings))
    return report


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_validates(surak, path):
    status, output, _ = surak(path, "--json", *["--run"] * (path.stem in GENERIC_EXAMPLES))
    reports = json.loads(output)["reports"]
    assert status == 0 and len(reports) >= GENERIC_EXAMPLES.get(path.stem, 1)
    assert all(report["verdict"] == "validated" and report["effects"] for report in reports)


@pytest.mark.parametrize("name", ["mandelbrot", "block_sum", "sum_without_barrier"])
def test_a_kernel_of_the_demo_validates(name):
    assert assert_validated(emissions.as_emitted(getattr(demo_kernels, name))).loops


@pytest.mark.parametrize("kernel", validation_kernels.ALL, ids=lambda kernel: kernel.__name__)
def test_each_effect_and_loop_of_a_kernel_is_matched(kernel):
    code = emissions.as_emitted(kernel, (32,))
    report, lowered = assert_validated(code), code.lowered
    routines = [f for f in lowered.functions.values() if f.name in report.routines]
    statements = [s for f in (lowered.kernel, *routines) for s in walk.statements(f.body)]
    assert report.effects == sum(isinstance(s, ir.Access | ir.Sync | ir.Call) for s in statements)
    assert report.loops == sum(isinstance(s, ir.Loop) for s in statements)


def test_native_code_is_reported_as_trusted():
    report = assert_validated(emissions.as_emitted(validation_kernels.calls))
    assert (report.trusted, report.routines) == (["rough"], ["fmod_f32"])


@pytest.mark.parametrize("routine", breadth.part(ROUTINES, "exp-f32", "sin-f32", "pow-f64"))
def test_a_maths_routine_validates(load, routine):
    name, type_ = routine.split("-")
    args = ", ".join(f"x[{k}]" for k in range(LIBRARY[name].arity))
    text = f"@sk.kernel(verify='off')\ndef k(x: Array[{type_}]):\n    x[0] = sk.{name}({args})"
    code = emissions.as_emitted(load(text).k)
    assert len(assert_validated(code).routines) == len(code.lowered.functions)


@pytest.mark.parametrize("seed", breadth.part(range(300), 0, 1, 2, 3, 4, 5))
def test_a_generated_kernel_validates(seed, tmp_path):
    """One in ten goes through the prover, which drops guards."""
    case = generator.kernel_for(seed)
    text = source.kernel_source(case, verify="default" if seed % 10 == 9 else "off")
    assert_validated(
        emissions.as_emitted(compare.load(text, tmp_path)["kernel"], case.launch.block)
    )


@pytest.mark.campaign
def test_the_benchmark_kernels_validate(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.model import Setup
    from benchmarks.workloads import WORKLOADS

    with emissions.recording() as launched:
        for workload in WORKLOADS:
            workload.build(Setup(small=True, with_peers=False, scratch=tmp_path)).surak.check()
    assert len(launched) >= 20
    for kernel, variant in launched:
        assert_validated(emissions.emitted(kernel, variant))


def test_the_code_is_what_emit_gives():
    kernel = validation_kernels.tree
    assert emissions.as_emitted(kernel, (32,)).text == kernel.emit("ptx", 32)


def test_the_report_says_what_it_rests_on(surak):
    status, output, _ = surak("two.py:plain")
    assert status == 0 and output.startswith("plain(i32[]), any block, 2 guards: validated\n")
    assert "uninterpreted" in output and "in bounds" in output and "passes before it" in output


def test_a_generic_kernel_asks_for_run_and_hides_no_other(surak):
    status, output, errors = surak("two.py", "--json")
    whole = json.loads(output)
    assert (status, whole["version"]) == (2, 1) and "two.py:12" in errors and "--run" in errors
    assert [report["kernel"] for report in whole["reports"]] == ["plain"]
    assert [error["kernel"] for error in whole["errors"]] == ["generic"]


def test_run_takes_each_specialisation_and_variant_once(surak):
    status, output, errors = surak("two.py:generic", "--run", "--json")
    assert (status, errors) == (0, "noise []\n")
    assert [report["variant"] for report in json.loads(output)["reports"]] == [
        "generic(i32[]), block=2,1,1, 0 guards",
        "generic(i32[]), block=4,1,1, 0 guards",
        "generic(f64[]), block=4,1,1, 0 guards",
    ]


@pytest.mark.parametrize(
    ("text", "words", "told"),
    [
        (None, "absent.py", "there is no file"),
        (None, "absent.py --run", "there is no file"),
        (None, "two.py:other", "its kernels are: plain, generic"),
        (None, "two.py:other --run", "it launches: generic, plain"),
        (None, "two.py:plain --block 0", "block"),
        ("", "script.py --run", "launch one, or leave out --run"),
        ("1 / 0", "script.py --run", "ZeroDivisionError"),
        ("def (", "script.py --run", "SyntaxError"),
        ("raise SystemExit(3)", "script.py --run", "SystemExit: 3"),
    ],
)
def test_bad_input_is_told(surak, text, words, told):
    Path("script.py").write_text(text or "")
    status, output, errors = surak(*words.split())
    assert (status, output) == (2, "") and told in errors


@pytest.fixture
def miscompared(monkeypatch):
    def unsigned(w, use):
        w.put(f"setp.{use.name}.u32", use.result, *use.args)

    monkeypatch.setitem(HANDLERS, ("operation", "lt"), unsigned)


def test_a_difference_gives_both_lines_and_values(surak, miscompared):
    status, output, _ = surak("two.py:plain", "--json")
    ((finding,),) = [report["findings"] for report in json.loads(output)["reports"]]
    assert (status, finding["verdict"], finding["line"]) == (1, "differs", 8)
    text = sk.Kernel.emit(cli.load_kernel("two.py:plain"), "ptx").splitlines()
    assert text[finding["ptx_line"] - 1].strip() == f"{finding['ptx_text']};"
    assert any(" = -" in line for line in finding["values"])
    status, output, _ = surak("two.py:plain")
    assert status == 1 and ": differs\n" in output and "two.py:8: if x[0] < 5:" in output


def test_what_the_solver_cannot_settle_is_unknown(surak, miscompared, monkeypatch):
    monkeypatch.setattr(names, "_WHOLE_RLIMIT", 1)
    status, output, _ = surak("two.py:plain")
    assert status == 1 and ": unknown\n  the solver reached its limit" in output
