"""The HIP host code, on ROCm's own libraries with no GPU, and on a fake that runs nothing."""

import ctypes
import gc
import os
import struct
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fake_hip
import fake_kernels as kernels
import fake_machine
import numpy as np
import pytest
from fake_kernels import fresh, scaled

import breadth
import surak as sk
from surak.drivers import families, registry
from surak.drivers.gpu import own_llvm
from surak.drivers.hip import hiprtc, hiprtc_process, rocm, runtime
from surak_conformance import toolchain

pytestmark = pytest.mark.needs("hiprtc")


def forget():
    runtime.started.cache_clear()
    families.members.cache_clear()


@pytest.fixture
def fake(monkeypatch):
    fake, real = fake_hip.Runtime(), rocm.library

    def library(name):
        return fake.library() if name == "amdhip64" else real(name)

    monkeypatch.setattr(runtime, "KERNEL_DRIVERS", [os.devnull])
    monkeypatch.setattr(own_llvm, "check_before_rocm", lambda folder: None)
    monkeypatch.setattr(rocm, "library", library)
    fake_machine.with_only(monkeypatch, "hip")
    forget()
    yield fake
    forget()
    assert fake.leftovers() == []


def listed():
    return [device.name for device in sk.devices() if device.name.startswith("hip")]


def test_each_argument_lies_where_the_compiler_put_its_parameter(fake):
    out = np.array([1.5])
    fresh(kernels.mixed).over(1)(-3, 0.5, -300, 200, -70000, 2**40, out, device="hip:1")
    (launch,) = fake.launches
    given = zip("bdhBiqd", (-3, 0.5, -300, 200, -70000, 2**40, 1.5), strict=True)
    assert launch.arguments[:7] == [struct.pack(code, value) for code, value in given]
    assert launch.device == 1 and out[0] == 1.5


def test_sizes_reach_the_launch(fake):
    fresh(kernels.roomy)[3, 2](np.zeros(1, np.int32), 16 << 10, device="hip")
    assert [(x.grid, x.block, x.shared) for x in fake.launches] == [((3, 1, 1), (2, 1, 1), 65536)]


def test_each_gpu_gets_its_own_code_and_each_thread_keeps_its_device(fake):
    assert listed() == ["hip", "hip:1"]
    kernel = fresh(kernels.scale)

    def work(device):
        fake.thread.device = 1 - device
        scaled(f"hip:{device}", kernel)
        return fake.thread.device

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [0, 1, 1, 0])) == [1, 0, 0, 1]
    assert sorted(launch.device for launch in fake.launches) == [0, 0, 1, 1]
    assert len(fake.modules) == 2


def test_a_collected_kernel_is_unloaded_and_its_code_is_cached(fake, monkeypatch):
    scaled("hip")
    gc.collect()
    monkeypatch.delattr(hiprtc, "to_code_object")
    scaled("hip")
    assert (fake.calls["hipModuleLoadData"], len(fake.modules)) == (2, 1)


@pytest.mark.parametrize(
    ("call", "after", "error", "why"),
    [
        ("hipMemcpyHtoDAsync", 1, "hipErrorUnknown", "hipMemcpyHtoDAsync: hipErrorUnknown"),
        ("hipModuleGetFunction", 0, "hipErrorNotFound", "hipErrorNotFound"),
        ("hipModuleLaunchKernel", 0, "hipErrorLaunchTimeOut", "watchdog"),
        ("hipMemcpyDtoHAsync", 0, "hipErrorLaunchFailure", "a kernel crashed it"),
    ],
)
def test_a_failure_is_explained_and_leaks_nothing(fake, call, after, error, why):
    kernel = fresh(kernels.scale)
    fake.fail(call, error, after)
    with pytest.raises(sk.Refusal, match=why):
        scaled("hip", kernel)
    scaled("hip", kernel)
    assert len(fake.modules) == 1


def test_a_lack_of_memory_says_how_much_was_asked_for(fake):
    for attempt in (0, 1):  # the second follows a collection
        fake.fail("hipMalloc", "hipErrorOutOfMemory", attempt)
    with pytest.raises(sk.Refusal, match="out of memory, and cannot provide 20 bytes") as caught:
        scaled("hip")
    assert caught.value.feature == "memory"
    scaled("hip")


def test_strided_arrays_compile_with_a_parameter_for_each_stride(fake):
    backend = registry.device("hip").backend
    with backend.active():
        buffer = backend.allocate(40)
    ours = {"typestr": "<f4", "shape": (5,), "strides": (-8,), "data": (buffer + 32, False)}
    outline = np.asarray(types.SimpleNamespace(__array_interface__={**ours, "version": 3}))
    theirs = types.SimpleNamespace(__dlpack__=outline.__dlpack__, __dlpack_device__=lambda: (10, 0))
    fresh(kernels.scale).over(5)(theirs, 3.0)
    (launch,) = fake.launches
    assert launch.arguments[0] == bytes(40) and fake.calls["hipDeviceSynchronize"]
    assert {struct.pack("q", 8), struct.pack("q", -2)} <= set(launch.arguments)
    with backend.active():
        backend.release(buffer)


def test_buffers_are_cleared_copied_and_pinned(fake):
    backend, into = registry.device("hip:1").backend, np.full(12, 9, np.uint8)
    with backend.active():
        backend.pin(into), backend.pin(into)
        source, target = backend.upload(np.arange(1, 7, dtype=np.uint8)), backend.allocate(9)
        backend.copy(source, 4, target, 4, 4)
        backend.download(target, into)
        assert fake.pinned == {into.ctypes.data: 12}
        backend.unpin(into), backend.unpin(into), backend.synchronise()
        backend.release(source), backend.release(target)
    assert into.tolist() == [0, 0, 0, 0, 5, 6, 0, 0, 0, 0, 0, 0]
    assert backend.dlpack_device() == (10, 1) and not fake.pinned


def test_bad_native_code_is_the_users_error(fake):
    with pytest.raises(sk.CompileError, match="undeclared identifier 'nonsense'"):
        fresh(kernels.with_bad_native_code).over(1)(np.zeros(1, np.int32), device="hip")


def test_a_chip_that_would_crash_hiprtc_is_absent(fake):
    fake.architectures = ("gfx9999", "gfx1100", "gfx1100:xnack+")
    assert listed() == ["hip:1"]
    with pytest.raises(sk.Refusal, match="does not compile for 'gfx9999'"):
        scaled("hip")


def test_a_forked_child_is_refused(fake, monkeypatch):
    scaled("hip", kernel := fresh(kernels.scale))
    with monkeypatch.context() as patch, pytest.raises(sk.Refusal, match="forked"):
        patch.setattr(os, "getpid", os.getppid)
        scaled("hip", kernel)


def python(script, **settings):
    command, environment = [sys.executable, "-c", script], {**os.environ, **settings}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def with_the_real_runtime(*statements):
    """conda-forge's runtime needs the C++ library beside it, and NumPy would load the system's."""
    beside = rocm.folder() / "libstdc++.so.6"
    opening = ["from surak.drivers.families import members"]
    return python(
        "\n".join([*opening, "from surak.drivers.hip import hiprtc, runtime", *statements]),
        LD_PRELOAD=str(beside) if beside.exists() else "",
        ROCR_VISIBLE_DEVICES="-1",
    )


AS_IF_ON_A_GPU = f"runtime.KERNEL_DRIVERS = [{os.devnull!r}]"
HIP, OPENCL = "print(members('hip'))", "print(members('opencl'))"


def test_the_real_runtime_has_each_call_and_finds_no_gpu():
    output = with_the_real_runtime(AS_IF_ON_A_GPU, HIP)
    assert "the driver finds no GPU (hipInit: hipErrorNoDevice)" in output


@pytest.mark.needs("opencl")
def test_compiling_for_amd_and_looking_for_its_gpus_leave_opencl_working():
    compiles = "hiprtc.to_code_object('int k;', 'gfx90a')"
    output = with_the_real_runtime("runtime.KERNEL_DRIVERS = []", compiles, HIP, OPENCL, compiles)
    assert "Absence" not in output.splitlines()[1]


@pytest.mark.needs("opencl")
@pytest.mark.parametrize("order", breadth.part([(HIP, OPENCL), (OPENCL, HIP)], (HIP, OPENCL)))
def test_drivers_whose_clangs_clash_do_not_end_the_process(order):
    assert len(with_the_real_runtime(AS_IF_ON_A_GPU, *order).splitlines()) == 2


def test_a_rocm_that_is_broken_or_too_old(monkeypatch, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libhiprtc.so.5").touch()
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    monkeypatch.setattr(rocm, "MAJOR_VERSIONS", (99,))  # which no other folder has
    with pytest.raises(sk.Refusal, match=r"(?s)is not installed.*ROCM_PATH"):
        rocm._installation.__wrapped__()
    (tmp_path / "lib/libhiprtc.so.99").touch()
    with pytest.raises(sk.Refusal, match=r"cannot be loaded: .*too short"):
        rocm._installation.__wrapped__()


def test_the_fake_and_the_bindings_agree_on_the_properties():
    layout = {name: getattr(runtime.Properties, name).offset for name in fake_hip.PROPERTIES}
    assert layout == fake_hip.PROPERTIES
    assert ctypes.sizeof(runtime.Properties) == fake_hip.PROPERTIES_BYTES


def _abi_class(kind):
    if kind in (ctypes.c_int, ctypes.c_uint, ctypes.c_size_t):
        return f"value<{ctypes.sizeof(kind)}>"
    target = getattr(kind, "_type_", None)
    return f"pointer<{ctypes.sizeof(target)}>" if isinstance(target, type) else "pointer<0>"


_PROBE = """
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#include <cstddef>
#include <type_traits>
template <int Size> struct value {
    template <class T> static constexpr bool is = !std::is_pointer_v<T> && sizeof(T) == Size;
};
template <int Size> struct pointer {
    template <class T> static constexpr bool is = sizeof(*T()) == Size;
};
template <> struct pointer<0> {
    template <class T> static constexpr bool is = std::is_pointer_v<T>;
};
template <class... Ours, class Result, class... Theirs>
constexpr bool takes(Result (*)(Theirs...)) { return (Ours::template is<Theirs> && ...); }
"""


@pytest.mark.campaign
@pytest.mark.needs("cc")
def test_the_bindings_against_the_headers(tmp_path):
    """conda-forge's ROCm has no headers, so this takes AMD's, or those under HIP_PATH."""
    include = Path(os.environ.get("HIP_PATH", "/opt/rocm"), "include")
    if not (include / "hip/hip_runtime_api.h").exists():
        pytest.skip("needs HIP's headers: name their installation in HIP_PATH")
    signatures, source = dict(runtime.SIGNATURES), _PROBE
    if (include / "hip/hiprtc.h").exists():
        signatures, source = (
            signatures | hiprtc_process.SIGNATURES,
            f"{source}#include <hip/hiprtc.h>\n",
        )
    facts = [f"takes<{', '.join(map(_abi_class, p))}>({name})" for name, p in signatures.items()]
    facts += [
        f"offsetof(hipDeviceProp_tR0600, {m}) == {at}" for m, at in fake_hip.PROPERTIES.items()
    ]
    facts += [f"sizeof(hipDeviceProp_tR0600) == {fake_hip.PROPERTIES_BYTES}"]
    facts += [f"HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK == {runtime.FUNCTION_MAX_THREADS}"]
    marks = zip(
        ("BUFFER_POINTER", "BUFFER_SIZE", "END"),
        (runtime.LAUNCH_BUFFER, runtime.LAUNCH_SIZE, runtime.LAUNCH_END),
        strict=True,
    )
    differs = " || ".join(f"HIP_LAUNCH_PARAM_{name} != (void *){n}" for name, n in marks)
    source += "".join(f"static_assert({fact});\n" for fact in facts)
    (tmp_path / "probe.cpp").write_text(f"{source}int main() {{ return {differs}; }}\n")
    flags = ["-std=c++17", "-D__HIP_PLATFORM_AMD__", f"-I{include}", "probe.cpp", "-o", "probe"]
    subprocess.run([toolchain.c_compiler(), *flags], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "probe"], check=True)
