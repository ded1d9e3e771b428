"""The host's side of the `vulkan` device."""

import gc
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import vulkan_devices as devices

import breadth
import surak as sk
from surak import Array, f32, f64, i32, u8
from surak.drivers.vulkan import spirv
from surak.runtime import alternatives

pytestmark = pytest.mark.needs("vulkan")


@pytest.fixture(autouse=True)
def no_alternatives(monkeypatch):
    """Finding them would probe every device."""
    monkeypatch.setattr(alternatives, "add", lambda *_: None)


@sk.kernel(verify="off")
def add(x: Array[u8], out: Array[u8]):
    out[sk.global_idx.x] += x[sk.global_idx.x]


def assert_adds(device, count=1001):
    x = np.arange(count).astype(np.uint8)
    add.over(count)(x, out := x[::-1].copy(), device=device)
    assert (out == x + x[::-1]).all()


def test_a_discrete_gpus_memory_is_copied_through_the_hosts():
    from surak.drivers.vulkan.api import vk

    made = devices.backend(kind=vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)
    buffer = made.upload(np.ones(1, np.uint8))
    made.release(buffer)
    assert made.info().is_gpu and not buffer.is_mappable
    assert_adds(devices.named(made))


def test_threads_launch_at_once_on_short_grids_and_few_buffers():
    limits = replace(devices.backend().limits(), grid=(2, 2, 2))
    device = devices.named(devices.backend(limits=limits, most_buffers=4))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda count: assert_adds(device, count), range(990, 1010)))


def test_a_pipeline_is_unloaded_at_the_next_use_after_its_kernel_goes():
    made = devices.backend()
    sk.kernel(verify="off")(add.__wrapped__).over(1)(
        np.ones(1, "u1"), np.ones(1, "u1"), device=devices.named(made)
    )
    gc.collect()
    assert len(made.logical.unwanted) == 1
    with made.active():
        assert not made.logical.unwanted


def test_a_drivers_error_is_a_refusal_and_leaks_no_buffer(monkeypatch):
    from surak.drivers.vulkan.api import vk

    def fail(*_):
        raise vk.VkErrorOutOfDeviceMemory

    destroy, destroyed = vk.vkDestroyBuffer, []
    monkeypatch.setattr(vk, "vkAllocateMemory", fail)
    monkeypatch.setattr(vk, "vkDestroyBuffer", lambda *args: destroyed.append(destroy(*args)))
    with pytest.raises(sk.Refusal, match="out of memory"):
        assert_adds(devices.named(devices.backend()))
    assert len(destroyed) == 2  # one for each attempt, before and after a collection


@sk.kernel(verify="off")
def rotate(x: Array[i32]):
    x[sk.thread_idx.x] = sk.subgroup_shuffle_xor(x[sk.thread_idx.x], 1)


def test_subgroups_that_are_not_runs_are_refused(monkeypatch):
    made = devices.backend()
    if made.info().subgroup_size == 1:
        pytest.skip("this device's own subgroups are not used")
    monkeypatch.setattr(made.logical, "_places", lambda _: list(range(99))[::-1])
    with pytest.raises(sk.Refusal, match="not runs") as caught:
        rotate[1, 8](np.zeros(8, np.int32), device=devices.named(made))
    assert caught.value.kind == "measured" and "shuffle_xor" in str(caught.value)


def disassembled(code):
    command = [shutil.which("spirv-dis"), "-"]
    return subprocess.run(command, input=code, capture_output=True, check=True).stdout.decode()


def test_a_gpu_is_asked_to_bring_its_subgroups_together(monkeypatch):
    from surak.drivers.vulkan import physical

    made, texts = devices.backend(extensions={physical.RECONVERGENCE}, subgroup_size=32), []
    monkeypatch.setattr(
        type(made), "load", lambda _, code, cached: texts.append(code.text) or 1 / 0
    )
    with pytest.raises(ZeroDivisionError):
        rotate[1, 8](np.zeros(8, np.int32), device=devices.named(made))
    assert "SubgroupUniformControlFlowKHR" in disassembled(spirv.from_glsl(texts[0]))


def test_floats_are_marked_exact_even_if_they_only_feed_a_test():
    @sk.kernel(verify="off")
    def k(x: Array[f32], y: Array[f64], out: Array[i32]):
        if x[0] * x[1] + x[2] < 1.0 and y[0] - y[1] < 1.0:
            out[0] = 1

    controls = [(name, bits) for name in spirv._CONTROLS for bits in (32, 64)]
    listing = disassembled(spirv.from_glsl(k.emit("glsl"), controls))
    assert all(f" {name} {bits}\n" in listing for name, bits in controls)
    operations = sum(listing.count(f"OpF{name} ") for name in ("Add", "Sub", "Mul"))
    assert listing.count("NoContraction") == operations == 3


ABSENT = """
import sys
from surak.drivers import families
{setting}
(absence,) = families.members("vulkan")
print(absence.kind, absence.remedy)
"""


@pytest.mark.parametrize(
    ("setting", "remedy"),
    [
        pytest.param("sys.modules['vulkan'] = None", "surak[vulkan]", marks=pytest.mark.campaign),
        ("import os; os.environ['PATH'] = ''", "glslang-tools"),
        ("import os; os.environ.update(VK_DRIVER_FILES='x', VK_ICD_FILENAMES='x')", "libvulkan1"),
    ],
    ids=["binding", "compiler", "driver"],
)
def test_what_is_missing_is_named_with_its_remedy(tmp_path, setting, remedy):
    printed = devices.printed_by(ABSENT.format(setting=setting), tmp_path)
    assert printed.startswith("tool ") and remedy in printed


TOGETHER = """
import os, warnings
import numpy as np
import surak as sk
import vulkan_devices
from surak.drivers import families, registry
from surak.runtime import alternatives

alternatives.add = lambda *_: None

@sk.kernel(verify="off")
def k(x: sk.Array[sk.i32]):
    x[0] += 1

x = np.zeros(1, np.int32)
for name in {order}:
    try:
        unprobed = name if name == "cpu" else vulkan_devices.named(registry.device(name).backend)
        k[1, 1](x, device=unprobed)
    except sk.Refusal as refusal:
        print(name, "is refused:", "cannot share a process" in refusal.cause)
print(x[0], flush=True)
warnings.simplefilter("ignore", DeprecationWarning)
if not os.fork():
    print("forked" in families.members("vulkan")[0].cause)
else:
    assert os.wait()[1] == 0
"""


@pytest.mark.needs("opencl")
@pytest.mark.parametrize(
    "order",
    breadth.part(
        [("cpu", "vulkan"), *permutations(["cpu", "opencl", "vulkan"])], ("cpu", "vulkan")
    ),
    ids=" ".join,
)
def test_it_shares_a_process_with_other_llvms_and_survives_a_fork(tmp_path, order):
    assert devices.printed_by(TOGETHER.format(order=order), tmp_path) == f"{len(order)}\nTrue\n"


@pytest.mark.needs("opencl")
@pytest.mark.parametrize(
    "order",
    [("vulkan", "opencl"), pytest.param(("opencl", "vulkan"), marks=pytest.mark.campaign)],
    ids=" ".join,
)
def test_of_two_llvms_that_would_crash_the_second_is_refused(tmp_path, order):
    source = TOGETHER.format(order=order)
    printed = devices.printed_by(source, tmp_path, **devices.on_newer_lavapipe())
    assert printed == f"{order[1]} is refused: True\n1\nTrue\n"
