"""Each probe finds the flaw that it is for, and no other."""

import dataclasses
import functools

import numpy as np
import pytest
from planted import FLAWS, Planted, capped, with_flaws

import breadth
from surak.drivers import probes, registry
from surak.drivers.gpu.program import Gpu
from surak.drivers.probes import floats, halves, loops
from surak.drivers.probes.bench import Bench
from surak.features import unavailable
from surak_conformance import emulation


def uncached(key, build):
    return build()


def found(device, type_name):
    bench = Bench(device, uncached)
    readings = halves.read(bench) if type_name == "f16" else floats.read(bench, type_name)
    return [reading for reading in readings if reading.wrong]


@functools.cache
def on_cpu(subject):
    return probes.measure(registry.device("cpu"), subject, uncached)


def test_nothing_is_found_on_the_cpu_and_every_flaw_has_a_plant():
    for subject in ("floats", "loops"):
        assert on_cpu(subject).readings and not on_cpu(subject).flaws
    readings = on_cpu("floats").readings
    assert all(reading.tried > 500 for reading in readings)
    assert {x.subject for x in readings if x.type != "f64" or x.flaw == "narrowing"} == set(FLAWS)


@pytest.mark.parametrize("flaw", breadth.part(FLAWS, *list(FLAWS)[::4]))
def test_a_device_with_one_flaw(flaw):
    (reading,) = found(Planted(with_flaws(flaw)), flaw[:3])
    assert reading.subject == flaw and 0 < reading.wrong <= reading.tried
    assert " gave " in reading.example


@dataclasses.dataclass(frozen=True)
class Altered(emulation.Emulator):
    def emit(self, kernel, variant):
        code = super().emit(kernel, variant)
        assert "cvt.rn.f32.u32" in code.text
        return dataclasses.replace(code, text=code.text.replace("cvt.rn.f32.u32", "cvt.rn.f32.s32"))


@pytest.mark.campaign
def test_ptx_with_one_instruction_altered():
    (reading,) = found(Gpu(Altered("ptx")), "f32")
    assert reading.flaw == "int to float" and reading.example.startswith("u32(n) gave -")


@pytest.mark.campaign
@pytest.mark.parametrize("target", ["ptx", pytest.param("cuda", marks=pytest.mark.needs("nvrtc"))])
def test_nothing_is_found_in_our_code_for_nvidia(target):
    measurement = probes.measure(Gpu(emulation.Emulator(target)), "floats", uncached)
    assert measurement.readings and not measurement.flaws


def test_every_finite_f16_is_tried_with_the_ties_beside_it():
    x = halves.inputs()
    with np.errstate(all="ignore"):
        narrowed = x.astype(np.float16)
    exact = narrowed[np.isfinite(x) & (narrowed == x)]
    assert len(set(exact.view(np.uint16).tolist())) == 63_488
    ties = np.float32([2.0**-25, 1 + 2.0**-11, -65520])
    assert np.isin([ties, np.nextafter(ties, 0), np.nextafter(ties, ties * 2)], x).all()


def test_a_cap_on_loops():
    reading = loops.read(Bench(Planted(capped), uncached))
    assert reading.wrong and reading.example.endswith("ended after 100")


def test_f64_is_left_out_where_there_is_none():
    device = Planted(said={"f64": unavailable("device", "it has none")})
    readings = probes.measure(device, "floats", uncached).readings
    assert {reading.type for reading in readings} == {"f16", "f32"} and len(device.loads) == 2


def test_a_probe_that_cannot_run_says_why():
    def crash(body):
        raise OSError("the bus is gone")

    measurement = probes.measure(Planted(crash), "floats", uncached)
    assert (measurement.readings, measurement.failure) == ((), "OSError: the bus is gone")
