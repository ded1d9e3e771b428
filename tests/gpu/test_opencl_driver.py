"""The `opencl` device: what it believes of a driver, and how it lives in a process."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import opencl_devices as devices
import pytest

import surak as sk
from surak import Array, f64, i32, i64
from surak.drivers.opencl import binding, building

pytestmark = pytest.mark.needs("opencl")


def number(out: Array[i32], start: i32):
    out[sk.global_idx.x] = start + sk.global_idx.x


def in_blocks(out: Array[i32]):
    out[0] = sk.block_dim.x


def with_f64(out: Array[i32]):
    out[0] = i32(f64(out[0]) / 3.0)


def with_wide_atomic(out: Array[i32]):
    cell = sk.shared(i64, 1)
    sk.atomic_add(cell, 0, 1)


def with_fence(out: Array[i32]):
    sk.fence_device()


def with_scratch(out: Array[i32]):
    scratch = sk.local(i32, 4096)
    scratch[out[0]] = 1
    sk.barrier()
    out[0] = scratch[1]


def refusal(function, backend, block=1, length=1):
    with pytest.raises(sk.Refusal) as raised:
        launch = sk.kernel(verify="off")(function)[1, block]
        launch(np.zeros(length, np.int32), device=devices.named(backend))
    assert raised.value.kind == "device"
    return raised.value.feature


@pytest.fixture
def alone(monkeypatch):
    """A refusal asks each other device whether it would serve, which is slow."""
    monkeypatch.setattr("surak.drivers.registry.names", list)


@pytest.mark.usefixtures("alone")
@pytest.mark.parametrize(
    ("function", "claims", "feature"),
    [
        (with_f64, {"extensions": ""}, "f64"),
        (with_wide_atomic, {"extensions": "cl_khr_fp64"}, "64-bit atomics"),
        (with_fence, {"atomic_fence_capabilities": 16 | 3}, "device fences"),
        (
            with_fence,
            {"version": "OpenCL 1.2", "opencl_c_version": "OpenCL C 1.2"},
            "device fences",
        ),
    ],
)
def test_what_a_driver_does_not_offer_is_refused(function, claims, feature):
    assert refusal(function, devices.claiming(**claims)) == feature


@pytest.mark.usefixtures("alone")
@pytest.mark.parametrize(
    ("claims", "block", "feature"),
    [
        ({"max_work_group_size": 16}, 17, "threads in a block"),
        ({"max_work_item_sizes": [1024, 1, 1]}, (2, 2), "threads in a block"),
        ({"max_mem_alloc_size": 39}, 1, "bytes in one buffer"),
    ],
)
def test_a_launch_over_a_limit_is_refused(claims, block, feature):
    assert refusal(in_blocks, devices.claiming(**claims), block, length=10) == feature


@pytest.mark.usefixtures("alone")
def test_a_block_over_the_kernels_own_limit_is_refused(monkeypatch):
    small = SimpleNamespace(get_work_group_info=lambda *_: 8)
    monkeypatch.setattr(binding.started().cl, "Kernel", lambda *_: small)
    assert refusal(in_blocks, devices.real(), block=9) == "threads in a block"


@pytest.mark.usefixtures("alone")
def test_local_arrays_that_would_overflow_pocls_stack_are_refused(monkeypatch):
    monkeypatch.setattr("surak.drivers.opencl.abilities._stack_bytes", lambda: 8 * 2**20)
    assert refusal(with_scratch, devices.as_pocl(), block=257) == "bytes of local arrays in a block"


@pytest.mark.parametrize(
    "claims",
    [
        {"endian_little": False},
        {"compiler_available": False},
        {"opencl_c_version": "OpenCL C 1.1 Mesa"},
        {"profile": "EMBEDDED_PROFILE"},
    ],
    ids=str,
)
def test_a_device_that_cannot_serve_says_why(claims):
    with pytest.raises(sk.Refusal, match="lacks"):
        devices.claiming(**claims)


@pytest.mark.parametrize("flag", ["DENORM", "CORRECTLY_ROUNDED_DIVIDE_SQRT"])
def test_a_driver_that_does_not_promise_ieee_floats_is_relaxed(flag):
    bit = getattr(binding.started().cl.device_fp_config, flag)
    assert devices.claiming(single_fp_config=255).info().exact
    assert not devices.claiming(single_fp_config=255 & ~bit).info().exact


def test_gpus_come_first_and_a_broken_platform_hides_no_other(monkeypatch):
    cl = binding.started().cl
    cpu, gpu = (SimpleNamespace(type=type_) for type_ in (cl.device_type.CPU, cl.device_type.GPU))
    platforms = [
        SimpleNamespace(get_devices=lambda: [cpu]),
        SimpleNamespace(get_devices=lambda: cl.Context([])),
        SimpleNamespace(get_devices=lambda: [gpu]),
    ]
    monkeypatch.setattr(cl, "get_platforms", lambda: platforms)
    assert binding._start.__wrapped__().devices == (gpu, cpu)


@pytest.mark.parametrize("missing", ["binding", "driver"])
def test_what_is_missing_is_a_tool_with_a_remedy(monkeypatch, missing):
    if missing == "binding":
        monkeypatch.setitem(sys.modules, "pyopencl", None)
    else:
        monkeypatch.setattr(binding.started().cl, "get_platforms", list)
    with pytest.raises(sk.Refusal, match=r"pyopencl\[pocl\]") as raised:
        binding._start.__wrapped__()
    assert raised.value.kind == "tool"


def test_a_drivers_error_is_a_refusal():
    backend = devices.real()
    with pytest.raises(sk.Refusal, match="INVALID_VALUE"), backend.active():
        backend.download(backend.upload(np.zeros(4, np.uint8)), np.zeros(8, np.uint8))


NATIVE = """
    @sk.func(native={{"opencl": {!r}}})
    def helper(x: i32) -> i32:
        return x

    @sk.kernel
    def k(out: Array[i32]):
        out[0] = helper(3)
"""


def test_native_code_runs_and_its_warnings_are_not_shown(load, capfd, recwarn):
    out = np.zeros(1, np.int32)
    kernel = load(NATIVE.format("x == 1; return rotate(x, 4);")).k
    kernel.over(1)(out, device=devices.named())
    assert out[0] == 48
    assert capfd.readouterr() == ("", "") and not recwarn


def test_wrong_native_code_is_the_users_error(load):
    kernel = load(NATIVE.format("return nonsense;")).k
    with pytest.raises(sk.CompileError, match="nonsense"):
        kernel.over(1)(np.zeros(1, np.int32), device=devices.named())


def test_code_is_cached_for_a_driver_that_keeps_none(monkeypatch):
    monkeypatch.setattr(building, "_CACHING", ())
    built, kinds = building._built, []

    def noting(program, *rest):
        kinds.append(program.kind())
        return built(program, *rest)

    monkeypatch.setattr(building, "_built", noting)
    for start in (1, 2):
        out = np.zeros(3, np.int32)
        sk.kernel(number).over(3)(out, start, device=devices.named())
        assert out.tolist() == [start, start + 1, start + 2]
    kind = binding.started().cl.program_kind
    assert kinds == [kind.SOURCE, kind.BINARY]


def test_threads_launch_one_kernel_at_once():
    kernel, device = sk.kernel(number), devices.named()

    def last(start):
        out = np.zeros(3, np.int32)
        kernel.over(3)(out, start, device=device)
        return out[2]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(last, range(400))) == list(range(2, 402))
    finally:
        sys.setswitchinterval(interval)


WITH_LAVAPIPE = pytest.mark.campaign, pytest.mark.needs("vulkan")
PROCESS = """
    import os, sys
    import numpy as np
    import surak as sk

    @sk.kernel(verify="off")
    def number(out: sk.Array[sk.i32]):
        out[sk.global_idx.x] = sk.global_idx.x

    def last(device):
        out = np.zeros(5, np.int32)
        number.over(5)(out, device=device)
        return out[4]

    print(*map(last, sys.argv[1:]), flush=True)
    if not os.fork():
        try:
            last("opencl")
        except sk.Refusal as refusal:
            print("spawn" in refusal.remedy, last("cpu"))
        sys.exit()
    print(os.wait()[1], last("opencl"))
"""


@pytest.mark.parametrize(
    "order",
    [
        "opencl cpu",
        pytest.param("cpu opencl", marks=pytest.mark.campaign),
        pytest.param("vulkan opencl cpu", marks=WITH_LAVAPIPE),
        pytest.param("cpu opencl vulkan", marks=WITH_LAVAPIPE),
    ],
)
def test_a_process_shares_llvm_forks_and_ends_quietly_with_nothing_in_its_home(tmp_path, order):
    (home := tmp_path / "home").mkdir()
    (script := tmp_path / "script.py").write_text(textwrap.dedent(PROCESS))
    settings = {name: value for name, value in os.environ.items() if name != "XDG_CACHE_HOME"}
    done = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", script, *order.split()],
        env={**settings, "HOME": str(home)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    fours = " ".join("4" for _ in order.split())
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{fours}\nTrue 4\n0 4\n", "")
    assert not list(home.rglob("p*"))  # neither PoCL's cache nor pytools'
