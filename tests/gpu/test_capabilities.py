"""Needs, refusals, and what a launch does with the probes' results."""

# ruff: noqa: F811
import ast
import dataclasses
import json
import pickle
import types
import warnings
from pathlib import Path

import numpy as np
import pytest
from planted import Planted, capped, machine, with_flaws  # noqa: F401

import excuses
import surak as sk
from surak import Array, cli, f32, f64, i32
from surak.drivers import families, probes, registry
from surak.drivers.gpu.program import Gpu
from surak.drivers.probes import Reading
from surak.features import unavailable
from surak.ir.ops import LIBRARY
from surak.runtime import capabilities
from surak_conformance import emulation

pytestmark = pytest.mark.usefixtures("machine")
NO_F64 = {"f64": unavailable("device", "its manual, page 7")}
fresh = sk.kernel(verify="off")


@sk.func
def halved(x: f32) -> f32:
    return f32(f64(x) / 2)


def halve(x: Array[f32]) -> None:
    x[0] = halved(x[0])


def third(x: Array[f32]) -> None:
    x[sk.global_idx.x] /= 3.0


def count(n: i32, out: Array[i32]) -> None:
    for k in range(n):
        out[0] += k


def fill(out: Array[i32]) -> None:
    out[0] = 7


@pytest.fixture
def measuring(monkeypatch):
    """The probes find what a device's `version` names. It lists those that were probed."""
    probed = []

    def readings(bench, subject):
        probed.append(bench.device.name)
        return [Reading("division", "f32", 9 * (bench.device.version == "relaxed"), 10)]

    monkeypatch.setattr(probes, "_readings", readings)
    return probed


def relaxed(*flaws):
    return Planted(with_flaws("f32 division", *flaws), version="relaxed")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("x[0] = f32(f64(x[0]) + 1.0)", ["f64"]),
        ("x[0] = f32(n[0] / 3)", ["f64"]),
        ("print(f64(x[0]))", ["f64"]),
        ("x[0] = f32(r[0].wide)", ["f64"]),
        ("x[0] = r[0].narrow", []),
        ("n[0] = n[0] // 3", []),
        ("sk.atomic_add(x, 0, 1.0)", []),
        ("sk.atomic_max(n, 0, 1)", ["64-bit atomics"]),
        ("sk.atomic_add(sk.shared(f64, 1), 0, 1.0)", ["f64", "64-bit atomics"]),
        ("sk.fence_block()", ["block fences"]),
        ("sk.fence_device()", ["device fences"]),
        ("assert f64(len(x)) > 0.5", []),
    ],
)
def test_needs_and_their_lines(load, line, expected):
    module = load(f"""
        @sk.record
        class Pair:
            narrow: f32
            wide: f64

        @sk.kernel
        def k(x: Array[f32], n: Array[i64], r: Array[Pair]):
            {line}
        """)
    lines = module.k._annotated().needs.lines
    assert list(lines) == expected and all(pos.text.strip() == line for pos in lines.values())


def test_a_need_inside_a_routine_is_laid_to_the_call():
    @sk.func(native={"cuda": "return x;"})
    def same(x: f32) -> f32:
        return f32(f64(x))

    @sk.kernel
    def k(x: Array[f32]) -> None:
        x[0] = same(x[0])

    assert k._annotated().needs.lines["f64"].snippet == "same(x[0])"


def test_the_maths_library_in_f32_needs_nothing(load):
    calls = [f"sk.{name}({', '.join(['x[0]'] * row.arity)})" for name, row in LIBRARY.items()]
    k = load(f"@sk.kernel\ndef k(x: Array[f32]):\n    x[0] = {' + '.join(calls)}").k
    assert not k._annotated().needs.lines


@pytest.mark.parametrize(
    ("said", "lacks", "kind", "source"),
    [
        (NO_F64, "lacks", "device", "its manual, page 7"),
        ({}, "is not known to have", "policy", "its driver does not say"),
    ],
)
def test_a_refusal_says_all_and_runs_nothing(machine, said, lacks, kind, source):
    machine(poor=(poor := Planted(said=said)), alike=Planted(said=said), rich=(rich := Planted()))
    x = np.ones(1, np.float32)
    with pytest.raises(sk.Refusal, match=f"halve needs f64, which poor {lacks}") as caught:
        sk.kernel(halve).over(1)(x, device="poor")
    assert x[0] == 1 and not poor.loads and not rich.loads
    for refusal in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (refusal.feature, refusal.kind, refusal.source) == ("f64", kind, source)
        assert refusal.devices == ("interp", "cpu", "rich") and refusal.file == __file__
        shown = "return f32(f64(x) / 2)", "x[0] = halved(x[0])", f"kind: {kind}", source
        assert all(text in str(refusal) for text in (*shown, "would run on: interp, cpu, rich"))


def test_every_refusal_in_the_compiler_gives_its_feature_and_source():
    calls = [
        (f"{path.name}:{node.lineno}", {keyword.arg for keyword in node.keywords})
        for path in Path(sk.__file__).parent.rglob("*.py")
        if "Refusal(" in (text := path.read_text("utf-8"))
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Refusal"
    ]
    assert len(calls) > 10
    assert not [where for where, given in calls if not given >= {"feature", "source"}]


def test_a_refusal_for_a_limit_names_the_devices_with_room(machine):
    def with_room(size):
        most = dataclasses.replace(emulation.Emulator("ptx").most, shared_bytes=size)
        return Gpu(emulation.Emulator("ptx", most))

    @fresh
    def roomy(n: i32, out: Array[i32]) -> None:
        tile = sk.shared(i32, n)
        tile[n - 1] = 1
        out[0] = tile[n - 1]

    machine(tiny=with_room(64), small=with_room(396), large=with_room(400))
    with pytest.raises(sk.Refusal, match="allows 64") as caught:
        roomy[1, 1](100, np.zeros(1, np.int32), device="tiny")
    assert (caught.value.kind, caught.value.devices) == ("device", ("interp", "cpu", "large"))


def test_an_absent_device_and_a_target_refuse_in_the_same_way(machine):
    machine(poor=Planted(said=NO_F64), rich=Planted())
    families.MODULES["lost"] = "no_such_binding"
    x = np.ones(1, np.float32)
    for attempt, feature, kind in (
        (lambda k: k.over(1)(x, device="lost"), "the device lost", "tool"),
        (lambda k: sk.check(k, 1, 1, x, device="rich:1"), "the device rich:1", "device"),
        (lambda k: k.emit("wgsl"), "f64", "language"),
    ):
        with pytest.raises(sk.Refusal) as caught:
            attempt(fresh(halve))
        refusal = caught.value
        assert (refusal.feature, refusal.kind, refusal.file) == (feature, kind, __file__)
        assert refusal.source and refusal.devices == ("interp", "cpu", "rich")


def test_a_relaxed_device_warns_once_and_refuses_exact(machine, measuring):
    machine(loose=relaxed(), tight=Planted())
    x = np.ones(1, np.float32)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        fresh(fill).over(1)(np.zeros(1, np.int32), device="loose")
        assert not seen and not measuring
        for device in ("tight", "loose", "loose"):
            fresh(third).over(1)(x, device=device)
    (warning,) = seen
    assert (warning.category, warning.filename) == (sk.RelaxedWarning, __file__)
    assert "loose is a relaxed" in str(warning.message) and "9 of 10" in str(warning.message)
    with pytest.raises(sk.Refusal, match="f32 division: 9 of 10 wrong") as caught:
        sk.kernel(exact=True, verify="off")(third).over(1)(x, device="loose")
    assert (caught.value.feature, caught.value.kind) == ("exact floats", "measured")
    assert caught.value.devices == ("interp", "cpu", "tight")


def test_the_list_of_devices_says_what_each_gets_wrong(machine, measuring, capsys):
    machine(loose=relaxed(), tight=Planted(), unsworn=Planted(promises_ieee=False))
    assert cli.main(["devices"]) == 0
    lines = [line.split(maxsplit=2) for line in capsys.readouterr().out.splitlines()[2:]]
    starts = [" ".join(words[:2]) for words in lines]
    assert starts == ["loose relaxed", "f32 division:", "tight exact", "unsworn relaxed", "its API"]
    assert cli.main(["devices", "--json"]) == 0
    loose = json.loads(capsys.readouterr().out)["devices"][2]
    assert (loose["exact"], loose["flaws"]) == (False, ["f32 division: 9 of 10 wrong"])


def test_a_driver_is_measured_once_for_each_version(machine, measuring):
    machine(soft=Planted(is_gpu=False), gpu=(gpu := Planted()), spare=Planted())
    assert registry.canonical("best") == "gpu" and not measuring
    for version, probed in (("1", 1), ("1", 1), ("relaxed", 2), ("1", 2)):
        capabilities._measurements.clear()  # as in a new process
        gpu.version = version
        assert capabilities.describe("gpu").exact == (version == "1")
        assert measuring == ["gpu"] * probed


def test_probes_that_fail_leave_a_device_unknown_and_are_not_kept(machine, measuring, monkeypatch):
    machine(gpu=Planted())
    with monkeypatch.context() as patch:
        patch.setattr(probes, "_readings", lambda *_: 1 / 0)
        assert not sk.devices()[2].exact
    with pytest.raises(sk.Refusal, match=r"(?s)not known to have.*ZeroDivisionError"):
        sk.kernel(exact=True)(fill).over(1)(np.zeros(1, np.int32), device="gpu")
    capabilities._measurements.clear()
    assert sk.devices()[2].exact


def test_a_driver_that_caps_loops_unnoticed_gives_no_wrong_number(machine):
    machine(short=Planted(capped), alike=Planted(capped))
    out = np.zeros(1, np.int32)
    with pytest.raises(sk.Refusal, match=r"(?s)for k in range.*ended after 100") as caught:
        fresh(count).over(1)(500, out, device="short")
    assert (caught.value.kind, caught.value.devices, out[0]) == ("measured", ("interp", "cpu"), 0)
    fresh(fill).over(1)(out, device="short")
    assert out[0] == 7


def test_check_on_a_relaxed_device(machine, measuring):
    @fresh
    def branches(x: Array[f32], out: Array[i32]) -> None:
        i = sk.global_idx.x
        out[i] = i32(x[i] / 3.0 * 3.0 == x[i])

    @fresh
    def tiny(x: Array[f32]) -> None:
        x[sk.global_idx.x] /= 1e38

    machine(loose=relaxed(), unmeasured=Planted(with_flaws("f32 division")))
    machine(flushing=Planted(with_flaws("f32 subnormal results"), version="relaxed"))
    x = np.arange(1, 65, dtype=np.float32)
    assert sk.check(fresh(third), 1, 64, x, device="loose").within_tolerance == ("x",)
    assert sk.check(tiny, 1, 64, x / 64, device="flushing").within_tolerance == ("x",)
    assert sk.check(fresh(fill), 1, 1, np.zeros(1, np.int32), device="loose").identical == ("out",)
    with pytest.raises(sk.Mismatch, match="This may be no fault: loose is relaxed"):
        sk.check(branches, 1, 64, x, np.zeros(64, np.int32), device="loose")
    with pytest.raises(sk.Mismatch, match="is at fault"):
        sk.check(fresh(third), 1, 64, x, device="unmeasured")


def outcome(device, error, *marker, floats=True):
    item = types.SimpleNamespace(
        funcargs={"device": device}, get_closest_marker=lambda _: next(iter(marker), None)
    )
    with pytest.raises(BaseException) as caught, excuses.allowed(item):
        if floats and marker:
            fresh(third).over(1)(np.ones(1, np.float32), device=device)
        raise error
    return "fails" if caught.value is error else caught.typename


def test_what_a_test_forgives_a_device(machine, measuring):
    def refusal(feature):
        return sk.Refusal("no", [], "", feature=feature)

    machine(poor=Planted(said=NO_F64), rich=Planted(), loose=relaxed())
    limit, ieee, wrong = refusal("bytes of shared memory"), pytest.mark.ieee, AssertionError()
    assert outcome("poor", refusal("f64")) == outcome("poor", limit) == "Skipped"
    assert outcome("loose", wrong, ieee) == outcome("loose", wrong, ieee("division")) == "XFailed"
    assert outcome("loose", wrong, ieee, floats=False) == "fails"
    for unforgiven in (
        ("rich", refusal("f64")),
        ("poor", refusal("device fences")),
        ("poor", refusal("memory")),
        *((name, limit) for name in ("interp", "cpu", "emulated-ptx")),
        ("loose", wrong),
        ("loose", wrong, ieee("fma")),
        ("rich", wrong, ieee),
    ):
        assert outcome(*unforgiven) == "fails", unforgiven
