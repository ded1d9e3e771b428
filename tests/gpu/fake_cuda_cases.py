"""The CUDA host code on the fake driver. `test_cuda_driver` runs these in their own process."""

import ctypes
import dataclasses
import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import fake_cuda
import fake_kernels as kernels
import numpy as np
import pytest
from cuda.bindings import driver as cuda
from cuda.bindings import utils
from fake_cuda import UNKNOWN_SM, Driver, Gpu, images, plug
from fake_kernels import fresh, scaled

import surak as sk
from surak.drivers import probes, registry
from surak.drivers.cuda import direct, nvrtc
from surak.targets import ptx

TRIPLED = [0, 3, 6, 9, 12]
both = pytest.mark.parametrize("name", ["cuda", "cuda-c"])


@pytest.fixture(autouse=True)
def fake():
    return plug(fake_cuda.usual())


def listed():
    return [device.name for device in sk.devices() if device.name.startswith("cuda")]


def loaded(gpu):
    (image,) = gpu.modules.values()
    return image


def test_listing_makes_no_context(fake):
    assert listed() == ["cuda", "cuda:1", "cuda-c", "cuda-c:1"]
    assert registry.canonical("best") == "cuda" and registry.canonical(None) == "cpu"
    assert "Fake GPU on the PTX machine, sm_76, CUDA 99.0" in sk.devices()[2].description
    assert not fake.calls["cuDevicePrimaryCtxRetain"]


@both
def test_scalars_of_each_size_arrive(name):
    out = np.zeros(1)
    fresh(kernels.mixed).over(1)(-3, 0.5, -300, 200, -70000, 2**40, out, device=name)
    assert out[0] == -3 + 0.5 - 300 + 200 - 70000 + 2**40


@both
def test_a_kernel_is_loaded_on_each_gpu_that_runs_it(fake, name):
    kernel = fresh(kernels.scale)
    for device in (name, f"{name}:1", f"{name}:1"):
        assert scaled(device, kernel) == TRIPLED
    assert [(len(gpu.modules), len(gpu.launches)) for gpu in fake.gpus] == [(1, 1), (1, 2)]
    assert fake.calls["cuDevicePrimaryCtxRetain"] == 2


def test_any_thread_may_launch_and_keeps_its_own_context(fake):
    kernel = fresh(kernels.scale)
    assert listed()

    def work(_):
        cuda.cuCtxPushCurrent(cuda.cuDevicePrimaryCtxRetain(1)[1])
        result = scaled("cuda", kernel)
        return result, int(cuda.cuCtxPopCurrent()[1]), len(fake.thread.stack)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(12)))
    assert results == [(TRIPLED, fake.gpus[1].context, 0)] * 12


def test_a_collected_kernel_is_unloaded_at_the_next_use(fake):
    kept = fresh(kernels.scale)
    scaled("cuda", kept), scaled("cuda")
    gc.collect()
    assert len(fake.gpus[0].modules) == 2
    assert scaled("cuda", kept) == TRIPLED and len(fake.gpus[0].modules) == 1


def test_the_limits_are_the_devices():
    (gpu,) = plug(Driver(Gpu(75, grid=(2**31 - 1, 2, 2), register_threads=8))).gpus
    kernel, out = fresh(kernels.in_blocks), np.zeros(40, np.int32)
    kernel[(1, 5), (1, 8)](out, device="cuda")
    assert out.tolist() == [*range(8)] * 5
    assert [grid[1] for grid, _, _ in gpu.launches] == [2, 2, 1]
    with pytest.raises(sk.Refusal, match="at most 8 threads"):
        kernel[1, (1, 9)](out, device="cuda")


@both
def test_shared_memory_over_48_kib_is_asked_for(name):
    fake = plug(Driver(Gpu(UNKNOWN_SM, shared_bytes=60 << 10)))
    kernel = fresh(kernels.roomy)
    for size, askings in ((12 << 10, 0), (15 << 10, 1), (1, 1)):
        kernel[1, 1](out := np.zeros(1, np.int32), size, device=name)
        assert (out[0], fake.calls["cuFuncSetAttribute"]) == (5, askings)
    with pytest.raises(sk.Refusal, match=f"allows {60 << 10}"):
        kernel[1, 1](out, (15 << 10) + 1, device=name)


@pytest.mark.parametrize(
    ("sm", "version", "target"),
    [(75, 12000, 75), (88, 12040, 87), (120, 12060, 90), (120, 12080, 120), (140, 13050, 121)],
)
def test_the_ptx_suits_the_gpu_and_its_driver_and_needs_no_nvrtc(monkeypatch, sm, version, target):
    monkeypatch.delattr(nvrtc, "_bindings")
    (gpu,) = plug(Driver(Gpu(sm), version=version)).gpus
    assert scaled("cuda") == TRIPLED and loaded(gpu).sm == target


def test_what_each_driver_reads_is_as_nvidia_lists_it():
    releases = [(12, minor) for minor in range(10)] + [(13, 0), (13, 1)]
    for major, minor in releases:
        for version in {*ptx.ARCHITECTURES.values(), *map(direct.newest_ptx, releases)}:
            needed = utils.get_minimal_required_cuda_ver_from_ptx_ver("{}.{}".format(*version))
            is_read = version <= direct.newest_ptx((major, minor))
            assert is_read == (needed <= 1000 * major + 10 * minor)


def test_cuda_c_loads_a_cubin_where_it_can_and_caches_it_by_chip(monkeypatch, tmp_path):
    monkeypatch.setenv("SURAK_CACHE_DIR", str(tmp_path))
    compiled, to_cubin = [], nvrtc.to_cubin
    monkeypatch.setattr(nvrtc, "to_cubin", lambda c, sm: compiled.append(sm) or to_cubin(c, sm))
    for sm in (80, 80, 120):
        (gpu,) = plug(Driver(Gpu(sm), version=1000 * nvrtc.version()[0])).gpus
        with pytest.raises(sk.Refusal, match="cuLaunchKernel: CUDA_ERROR_NOT_SUPPORTED"):
            scaled("cuda-c")
        assert isinstance(loaded(gpu), images.Cubin) and loaded(gpu).sm == sm
    assert compiled == [80, 120]


@pytest.mark.parametrize(
    ("sms", "version", "present", "absent", "why"),
    [
        ((), 13050, [], "cuda", "finds no GPU"),
        ((61, 80), 13050, ["cuda:1", "cuda-c:1"], "cuda", "too old, at sm_61"),
        ((70,), 13050, ["cuda"], "cuda-c", "does not compile for .* sm_70"),
        ((80,), 12080, ["cuda"], "cuda-c", "CUDA 12.8, is too old for NVRTC"),
        ((UNKNOWN_SM,), 13000, ["cuda"], "cuda-c", "CUDA 13.0, is too old for NVRTC"),
        ((80,), 13050, ["cuda", "cuda-c"], "cuda:1", "this machine has 1"),
    ],
)
def test_an_absent_device_says_why(sms, version, present, absent, why):
    plug(Driver(*map(Gpu, sms), version=version))
    assert listed() == present
    with pytest.raises(sk.Refusal, match=why):
        scaled(absent)


def test_missing_bindings(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    assert listed() == []
    with pytest.raises(sk.Refusal, match=r"pip install 'surak\[cuda\]'"):
        scaled("cuda")


def test_a_missing_nvrtc_leaves_cuda(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.nvrtc", None)
    nvrtc._bindings.cache_clear()
    assert listed() == ["cuda", "cuda:1"]
    with pytest.raises(sk.Refusal, match=r"(?s)NVRTC cannot be loaded.*pip install"):
        scaled("cuda-c")


def test_running_out_of_memory_changes_nothing_and_can_be_retried(fake):
    fake.gpus[0].memory_bytes = 4000
    kernel, x = fresh(kernels.scale), np.ones(1000, np.float32)
    with pytest.raises(sk.Refusal, match=r"(?s)out of memory.*smaller arrays") as caught:
        kernel.over(1000)(x, 2.0, device="cuda")
    assert (x == 1).all() and caught.value.file == __file__
    assert scaled("cuda", kernel) == TRIPLED


@pytest.mark.parametrize(
    ("call", "after"),
    [
        *((call, 0) for call in ("cuDevicePrimaryCtxRetain", "cuCtxPushCurrent", "cuMemAlloc")),
        *((call, 0) for call in ("cuModuleLoadData", "cuModuleGetFunction", "cuFuncGetAttribute")),
        *((call, 0) for call in ("cuLaunchKernel", "cuStreamSynchronize", "cuMemcpyDtoHAsync")),
        *((call, 1) for call in ("cuCtxPushCurrent", "cuMemAlloc", "cuMemcpyHtoDAsync")),
    ],
)
def test_a_failure_at_any_step_is_reported_and_leaks_nothing(fake, call, after):
    kernel = fresh(kernels.scale)
    fake.fail(call, "UNKNOWN", after)
    with pytest.raises(sk.Refusal, match=f"{call}: CUDA_ERROR_UNKNOWN"):
        scaled("cuda", kernel)
    assert scaled("cuda", kernel) == TRIPLED and len(fake.gpus[0].modules) == 1


@pytest.mark.parametrize(
    ("error", "why"), [("LAUNCH_TIMEOUT", "watchdog"), ("ILLEGAL_ADDRESS", "a kernel crashed it")]
)
def test_an_error_that_ends_a_context_spares_the_other_gpu(fake, error, why):
    kernel = fresh(kernels.scale)
    scaled("cuda", kernel)
    fake.gpus[0].pending = error
    for _ in range(2):
        with pytest.raises(sk.Refusal, match=f"(?s){why}.*Only a new process"):
            scaled("cuda", kernel)
    assert scaled("cuda:1", kernel) == TRIPLED


@both
def test_bad_native_code_is_the_users_error(fake, name):
    with pytest.raises(sk.CompileError, match="nonsense") as caught:
        fresh(kernels.with_bad_native_code).over(1)(np.zeros(1, np.int32), device=name)
    assert caught.value.file == kernels.__file__
    fake.complaints.clear()


def test_other_bad_code_is_suraks(fake, monkeypatch):
    def spoiled(*arguments, emit=ptx.emit):
        code = emit(*arguments)
        return dataclasses.replace(code, text=code.text.replace("ret;", "nonsense;"))

    monkeypatch.setattr(ptx, "emit", spoiled)
    with pytest.raises(sk.Refusal, match=r"(?s)nonsense.*a fault in Surak"):
        scaled("cuda")
    fake.complaints.clear()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_is_refused_before_it_reaches_the_driver():
    kernel = fresh(kernels.scale)
    scaled("cuda", kernel)
    backend = registry.device("cuda").backend
    if not (child := os.fork()):
        status = 1
        try:
            with pytest.raises(sk.Refusal, match=r"(?s)forked.*spawn"):
                scaled("cuda", kernel)
            with pytest.raises(sk.Refusal, match="forked"), backend.active():
                pass
            assert listed() == [] and scaled("interp", kernel) == TRIPLED
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert scaled("cuda", kernel) == TRIPLED


ENTRY = (
    ".version {}\n.target sm_{}\n.address_size 64\n.visible .entry k(.param .u64 p)\n{{ ret; }}\0"
)


def load(version="6.3", sm=75):
    return cuda.cuModuleLoadData(ENTRY.format(version, sm).encode())


def launch(grid=(1, 1, 1), block=(1, 1, 1), shared=0, pointer=0, load=load):
    function = cuda.cuModuleGetFunction(load()[1], b"k")[1]
    return cuda.cuLaunchKernel(
        function, *grid, *block, shared, 2, ((pointer,), (ctypes.c_void_p,)), 0
    )


def on_the_other_gpu(action):
    cuda.cuCtxPushCurrent(cuda.cuDevicePrimaryCtxRetain(1)[1])
    try:
        return action()
    finally:
        cuda.cuCtxPopCurrent()


MISUSES = {
    "no bytes": lambda _: cuda.cuMemAlloc(0),
    "a long copy": lambda buffer: cuda.cuMemcpyHtoDAsync(buffer, bytes(9), 9, 2),
    "another context's buffer": lambda buffer: on_the_other_gpu(lambda: cuda.cuMemFree(buffer)),
    "another context's pointer": lambda buffer: on_the_other_gpu(lambda: launch(pointer=buffer)),
    "another context's module": lambda _: cuda.cuModuleUnload(on_the_other_gpu(load)[1]),
    "another thread": lambda _: ThreadPoolExecutor(1).submit(cuda.cuMemAlloc, 8).result(),
    "newer PTX": lambda _: load(version="8.1"),
    "a newer target": lambda _: load("7.0", 80),
    "a tall grid": lambda _: launch(grid=(1, 65536, 1)),
    "a deep block": lambda _: launch(block=(1, 1, 65)),
    "a large block": lambda _: launch(block=(64, 32, 1)),
    "shared memory unasked": lambda _: launch(shared=(48 << 10) + 1),
}


@pytest.mark.parametrize("misuse", MISUSES)
def test_the_fake_catches(misuse):
    fake = plug(Driver(Gpu(75), Gpu(75), version=12000))
    assert cuda.cuDeviceGetCount()[0] and fake.leftovers() == [
        "cuDeviceGetCount: cuInit comes first"
    ]
    cuda.cuInit(0)
    cuda.cuCtxPushCurrent(cuda.cuDevicePrimaryCtxRetain(0)[1])
    buffer = int(cuda.cuMemAlloc(8)[1])
    assert not launch(pointer=buffer)[0]
    assert MISUSES[misuse](buffer)[0]
    complaint, *left = fake.leftovers()
    assert complaint.startswith("cu") and left == ["a context was left current", "8 bytes leaked"]
    cuda.cuMemFree(buffer), cuda.cuCtxPopCurrent()


@both
def test_the_probes_overrule_the_drivers_word(monkeypatch, name):
    found = probes.Measurement((probes.Reading("sqrt", "f32", 1, 9),))
    monkeypatch.setattr(probes, "measure", lambda *_: found)
    assert not next(device for device in sk.devices() if device.name == name).exact
    with pytest.raises(sk.Refusal, match="f32 sqrt: 1 of 9 wrong"):
        scaled(name, sk.kernel(exact=True, verify="off")(kernels.scale))
