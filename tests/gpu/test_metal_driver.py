"""The `metal` device's host code, against a fake of the framework. No Mac has run it."""

import gc
import os
import platform
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import fake_kernels
import fake_metal
import numpy as np
import pytest
from fake_kernels import fresh, scaled
from test_metal import publish, ranks

import surak as sk
from surak import Array, i32
from surak.drivers import families, registry
from surak.drivers.metal import framework
from surak.runtime import capabilities

pytestmark = pytest.mark.needs("g++")
TRIPLED = [0, 3, 6, 9, 12]


def radeon(**more):
    return fake_metal.Gpu("Fake Radeon", (fake_metal.MAC_2,), is_unified=False, width=64, **more)


@pytest.fixture
def plug(monkeypatch):
    """Its devices are not probed, unless a test asks, and no other family is looked for."""

    def forget():
        framework.started.cache_clear()
        families.members.cache_clear()

    def plug(*gpus, macos="15.1", is_probed=False):
        monkeypatch.setattr(platform, "mac_ver", lambda: (macos, ("", "", ""), ""))
        for name, module in fake_metal.modules(macos or "0", gpus).items():
            monkeypatch.setitem(sys.modules, name, module)
        if not is_probed:
            monkeypatch.setattr(registry, "has_driver", lambda name: False)
        forget()
        return gpus[0] if gpus else None

    monkeypatch.setattr(families, "MODULES", {"metal": families.MODULES["metal"]})
    monkeypatch.setattr(capabilities, "_measurements", {})
    yield plug
    forget()


def absence():
    (found,) = families.members("metal")
    return f"{found.cause}. {found.remedy}"


def test_it_is_absent_and_says_why(plug, monkeypatch):
    plug(macos="")
    assert "only on macOS" in absence()
    plug(fake_metal.Gpu(), macos="10.15.7")
    assert "Update to macOS 11" in absence()
    plug()
    assert "no GPU" in absence()
    plug(fake_metal.Gpu(families=()))
    assert "older than" in absence()
    plug(fake_metal.Gpu())
    monkeypatch.setitem(sys.modules, "Metal", None)
    assert "pip install 'surak[metal]'" in absence()


def test_the_stronger_gpu_comes_first(plug):
    plug(fake_metal.Gpu("Fake Iris", (fake_metal.MAC_2,), is_low_power=True), radeon())
    infos = [registry.device(name).info() for name in ("metal", "metal:1")]
    assert [info.description.split(",")[0] for info in infos] == ["Fake Radeon", "Fake Iris"]
    assert registry.canonical("best") == "metal"


@pytest.mark.parametrize(
    ("gpu", "macos", "mode"),
    [(fake_metal.Gpu, "15.1", fake_metal.SHARED), (radeon, "13.6", fake_metal.MANAGED)],
)
def test_launches_from_several_threads(plug, gpu, macos, mode):
    gpu, kernel = plug(gpu(), macos=macos), fresh(fake_kernels.scale)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(scaled, ["metal"] * 6, [kernel] * 6)) == [TRIPLED] * 6
    assert set(gpu.buffers) == {mode}


@pytest.mark.parametrize("gpu", [fake_metal.Gpu, radeon])
def test_buffers_are_copied_on_the_gpu_and_let_go(plug, gpu):
    plug(gpu())
    backend, into = registry.device("metal").backend, np.full(12, 9, np.uint8)
    with backend.active():
        source, target = backend.upload(np.arange(1, 7, dtype=np.uint8)), backend.allocate(9)
        backend.copy(source, 4, target, 4, 4)
        backend.download(target, into)
        watched = weakref.ref(source.handle)
        backend.release(source)
    gc.collect()  # the fake's command buffers are in cycles
    assert into.tolist() == [0, 0, 0, 0, 5, 6, 0, 0, 0, 0, 0, 0] and watched() is None


@pytest.mark.parametrize(("gpu", "moves"), [(fake_metal.Gpu, 0), (radeon, 1)])
def test_a_vector_is_not_moved_where_memory_is_unified(plug, gpu, moves):
    plug(gpu())
    x = sk.vector(np.ones(5000, np.float32), device="metal")
    fresh(fake_kernels.scale).over(2)(x, 3.0)
    assert np.array(x)[:3].tolist() == [3, 3, 1]
    assert (x.transfers.uploads, x.transfers.downloads) == (moves, moves)


def test_shared_memory_is_sized_for_the_launch_and_limited(plug):
    plug(fake_metal.Gpu())
    kernel, out = fresh(fake_kernels.roomy), np.zeros(1, np.int32)
    kernel[1, 1](out, 8191, device="metal")
    assert out[0] == 5
    with pytest.raises(sk.Refusal, match="allows 32768"):
        kernel[1, 1](out, 8193, device="metal")


def firsts():
    out = np.zeros(40, np.int32)
    fresh(ranks)[(1, 1), (5, 8)](out, device="metal")
    return out.tolist()


def test_subgroups_are_native_only_on_apples_gpus_and_at_their_usual_width(plug):
    gpu = plug(fake_metal.Gpu())
    assert firsts() == [0] * 32 + [32] * 8
    gpu.width = 16
    with pytest.raises(sk.Refusal, match="SIMD-groups of 32, and was given 16"):
        firsts()
    plug(radeon())
    assert firsts() == list(range(40))


def test_fences_need_apples_gpu_and_macos_15(plug):
    def run():
        data, flag = np.array([0, 2, 3], np.float32), np.zeros(1, np.uint32)
        fresh(publish).over(1)(data, flag, device="metal")
        return data[0], flag[0]

    plug(fake_metal.Gpu())
    assert run() == (7, 1)
    for gpu, macos in ((fake_metal.Gpu(), "14.7"), (radeon(), "15.1")):
        plug(gpu, macos=macos)
        with pytest.raises(sk.Refusal, match=r"Metal 3\.2") as caught:
            run()
        assert (caught.value.feature, caught.value.kind) == ("device fences", "device")


def test_each_failure_is_told_and_copies_nothing_back(plug):
    gpu, kernel = plug(fake_metal.Gpu()), fresh(fake_kernels.scale)
    troubles = [
        ("failure", fake_metal.ERRORS["Timeout"], "ran too long"),
        ("failure", fake_metal.ERRORS["Internal"], "a planted failure"),
        ("free_bytes", 1, "out of memory, and cannot provide"),
        ("pipeline_threads", 4, "at most 4 threads"),
    ]
    for setting, value, words in troubles:
        x, usual = np.ones(5, np.float32), getattr(gpu, setting)
        setattr(gpu, setting, value)
        with pytest.raises(sk.Refusal, match=words):
            kernel.over(5)(x, 3.0, device="metal")
        setattr(gpu, setting, usual)
        assert (x == 1).all() and scaled("metal", kernel) == TRIPLED
    with pytest.raises(sk.KernelFault):
        kernel.over(6)(x, 3.0, device="metal")


@sk.func(native={"metal": "return nonsense;"})
def misspelt(x: i32) -> i32:
    return x


def with_bad_native_code(out: Array[i32]) -> None:
    out[0] = misspelt(out[0])


def test_a_compile_error_in_native_code_is_the_users(plug):
    plug(fake_metal.Gpu())
    with pytest.raises(sk.CompileError, match=r"(?s)Metal rejected.*nonsense"):
        fresh(with_bad_native_code).over(1)(np.zeros(1, np.int32), device="metal")


def test_a_forked_child_is_refused(plug, monkeypatch):
    plug(fake_metal.Gpu())
    framework.started()
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert "forked" in absence()


@pytest.mark.campaign
def test_the_probes_run_through_it(plug):
    plug(fake_metal.Gpu(), is_probed=True)
    assert capabilities.describe("metal").exact
    assert capabilities.answer("metal", "long loops").is_available
