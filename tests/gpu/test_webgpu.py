"""The device `webgpu`, on whichever adapter wgpu finds first."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import sweep_batches as batches
import wgsl_rows

import breadth
import surak as sk
from surak import Array, f32, i32, i64, u32, u64
from surak.drivers import registry
from surak.drivers.gpu.program import Gpu
from surak.drivers.webgpu.adapter import Adapter
from surak.drivers.webgpu.binding import started
from surak.ir.types import F64, I8, I32, I64, U32, U64
from surak_conformance.kernels import compare
from surak_conformance.kernels.generator import kernel_for
from surak_conformance.kernels.runners import OnDevice
from surak_conformance.kernels.source import kernel_source
from surak_models.kernels.execute import execute
from surak_proofs.ptx import rows
from surak_proofs.ptx.kernels import Batch

pytestmark = pytest.mark.needs("webgpu")


def webgpu():
    return registry.device("webgpu")


@pytest.mark.campaign
@pytest.mark.parametrize("group", batches.USUAL)
def test_every_row_gives_the_models_values(group):
    offered = wgsl_rows.offered(group, webgpu().answers())
    for batch in wgsl_rows.in_batches(offered, 8 if group == "library" else 40):
        assert wgsl_rows.mistakes(webgpu(), batch, 16) == []


def test_rows_that_wgpu_or_its_driver_would_get_wrong_give_the_models_values():
    casts = {(I8, U64), (I32, U64), (U32, I64), (I64, F64), (F64, I8)}
    chosen = [
        row
        for row in rows.operations()
        if (row.name == "cast" and (row.type, row.result) in casts)
        or (row.name in ("fma", "ne", "min") and row.type.is_float)
    ]
    assert wgsl_rows.mistakes(webgpu(), Batch(chosen, 64), 2) == []


@pytest.mark.parametrize("seed", breadth.part(range(60), 1))
def test_a_generated_kernel_agrees_with_the_model(seed, tmp_path):
    case = kernel_for(seed)
    if not (run := execute(case, 1)).is_specified:
        pytest.skip("with subgroups of one thread, it has a race")
    module = compare.load(kernel_source(case), tmp_path)
    assert compare.disagreement(module, case, compare.expectation(run), OnDevice("webgpu")) is None


@sk.kernel
def tempting(x: Array[f32], out: Array[f32]) -> None:
    assert len(x) == 3 and len(out) == 6
    a, b, zero = x[0], x[1], x[2]
    out[0], out[1], out[2] = (a + 1e8) - 1e8, (a + b) - b, 0.0 - zero
    out[3], out[4], out[5] = f32(i32(-a)), -a * 0.0, b / zero - b / zero


def test_floats_are_not_simplified():
    x, out, wanted = np.array([0.7, 15.02, 0.0], np.float32), *np.zeros((2, 6), np.float32)
    tempting.over(1)(x, out, device="webgpu")
    tempting.over(1)(x, wanted, device="interp")
    assert repr(out.tolist()) == repr(wanted.tolist())


@sk.kernel(verify="off")
def counting(trips: i32, ones: Array[u32], made: Array[f32]) -> None:
    """The swap of a float's atomic is a loop of its own."""
    count = u32(0)
    for _ in range(trips):
        count += ones[count & 1]
        sk.atomic_add(made, 0, 1.0)
    made[1] = f32(count)


@pytest.mark.parametrize(
    "trips",
    breadth.part([1000, 13_000, 20_000, 32_767, 65_535, 65_536, 200_000], 1000, 13_000, 65_536),
)
def test_a_long_loop_gives_the_right_answer_or_is_refused(trips):
    made = np.zeros(2, np.float32)
    try:
        counting.over(1)(trips, np.ones(2, np.uint32), made, device="webgpu")
    except sk.Refusal as refusal:
        assert (refusal.feature, refusal.kind) == ("long loops", "measured")
        assert trips > 1000 and not made.any()
    else:
        assert made.tolist() == [trips, trips]


@sk.kernel(verify="off")
def in_rounds(rounds: Array[i32], out: Array[i32]) -> None:
    for _ in range(rounds[0]):
        out[sk.thread_idx.x] += 1
        sk.barrier()


def test_a_block_that_does_not_fill_its_vector_leaves_a_loop_by_a_vote():
    in_rounds[1, 5](np.array([3], np.int32), out := np.zeros(5, np.int32), device="webgpu")
    assert out.tolist() == [3] * 5


@sk.kernel(verify="off")
def widened(x: Array[i32], out: Array[i32]) -> None:
    i = sk.global_idx.x
    out[i] = i32(i64(x[i]) < 1) + 2 * i32(i64(x[i]) <= -1)


def test_a_widened_word_is_compared_rightly():
    x, out = np.array([-1, 0, 1], np.int32), np.zeros(3, np.int32)
    widened.over(3)(x, out, device="webgpu")
    assert out.tolist() == [3, 1, 0]


@sk.kernel
def numbered(out: Array[i32]) -> None:
    out[sk.global_idx.x] = sk.block_idx.x


def test_a_grid_beyond_the_limit_is_cut_and_threads_share_the_device():
    def is_right(blocks):
        numbered[blocks, 1](out := np.zeros(blocks, np.int32), device="webgpu")
        return (out == np.arange(blocks)).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, [70_000, *range(1, 20)]))


@sk.kernel(verify="off")
def littering(out: Array[i32]) -> None:
    cells = sk.shared(i32, 64)
    cells[sk.thread_idx.x] = -1
    sk.barrier()
    out[0] = cells[63]


@sk.kernel(verify="off")
def voting(x: Array[i32], out: Array[i32]) -> None:
    value = x[sk.global_idx.x]
    sk.barrier()
    out[sk.global_idx.x] = value


def test_votes_ignore_what_an_earlier_kernel_left_in_shared_memory():
    x, out = np.arange(1, 513, dtype=np.int32), np.zeros(512, np.int32)
    littering[64, 64](out, device="webgpu")
    voting[8, 64](x, out, device="webgpu")
    assert (out == x).all()


def test_a_kernel_may_touch_nothing():
    @sk.kernel(verify="off")
    def idle(x: Array[u64]) -> None:
        pass

    idle.over(3)(x := np.ones(1, np.uint64), device="webgpu")
    assert x[0] == 1


def test_an_adapter_with_no_extras_has_pairs_and_refuses_f64():
    real = started().adapters[0]
    plain = SimpleNamespace(
        info=real.info,
        limits=real.limits,
        features=(),
        request_device_sync=real.request_device_sync,
    )
    registry.provide("emulated-plain", Gpu(Adapter("emulated-plain", plain)))

    @sk.kernel
    def divided(x: Array[i64]) -> None:
        x[0] //= x[1]

    @sk.kernel
    def halved(x: Array[sk.f64]) -> None:
        x[0] *= 0.5

    divided.over(1)(x := np.array([-(3**39), 7**12]), device="emulated-plain")
    assert x[0] == -(3**39) // 7**12
    with pytest.raises(sk.Refusal, match="has no shader-f64") as caught:
        halved.over(1)(np.ones(1), device="emulated-plain")
    assert caught.value.kind == "device"


def test_an_error_in_native_code_is_the_users(load):
    kernel = load("""
        @sk.func(native={"wgsl": "return nonsense;"})
        def same(a: i32) -> i32:
            return a

        @sk.kernel
        def k(x: Array[i32]):
            x[0] = same(x[0])
    """).k
    with pytest.raises(sk.CompileError, match=r"(?s)wgpu rejected.*nonsense"):
        kernel.over(1)(np.zeros(1, np.int32), device="webgpu")


def test_an_error_of_the_driver_is_a_refusal():
    backend = webgpu().backend
    with pytest.raises(sk.Refusal, match="WebGPU cannot go on"), backend.active():
        backend._device.create_buffer(size=2**40, usage="STORAGE")


def output_of(source, **settings):
    """Both streams, of a new process that has no display."""
    environment = {k: v for k, v in os.environ.items() if k != "XDG_RUNTIME_DIR"} | settings
    head = "import os, sys, numpy as np, surak as sk\nfrom surak.drivers import registry\n"
    command = [sys.executable, "-c", head + textwrap.dedent(source)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_it_prints_nothing_and_a_forked_child_is_refused():
    printed = output_of("""
        backend = registry.device("webgpu").backend
        with backend.active():
            backend.download(backend.upload(np.ones(5, np.uint8)), back := np.zeros(5, np.uint8))
        if not os.fork():
            try:
                backend.active().__enter__()
            except sk.Refusal as refusal:
                print(refusal.feature)
            sys.exit()
        print(os.wait()[1], back.sum(), "XDG_RUNTIME_DIR" in os.environ)
    """)
    assert printed == "use after a fork\n0 5 False\n"


ABSENT = """
    try:
        registry.device("webgpu")
    except sk.Refusal as refusal:
        print(refusal.kind, refusal.remedy)
"""


def test_a_missing_binding_says_how_to_get_it():
    printed = output_of(f"\n    sys.modules['wgpu'] = None{ABSENT}")
    assert printed.startswith("tool Run `pip install 'surak[webgpu]'`")


@pytest.mark.campaign
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is more than Vulkan")
def test_a_missing_driver_says_how_to_get_it():
    printed = output_of(ABSENT, VK_ICD_FILENAMES=os.devnull, VK_DRIVER_FILES=os.devnull)
    assert printed.startswith("tool Install a driver") and printed.count("\n") == 1


@pytest.mark.campaign
@pytest.mark.needs("opencl", "hiprtc")
@pytest.mark.parametrize("order", [1, -1])
def test_it_loads_beside_the_other_copies_of_llvm(order, tmp_path):
    (tmp_path / "doubling.py").write_text(
        "import surak as sk\n@sk.kernel\ndef k(x: sk.Array[sk.i32]):\n    x[0] *= 2\n"
    )
    printed = output_of(
        f"""
        from doubling import k
        from surak.drivers.hip import hiprtc
        x = np.ones(1, np.int32)
        for name in ["webgpu", "vulkan", "hip", "opencl", "cpu"][::{order}] * 2:
            if name == "hip":
                hiprtc.to_code_object(k.emit("hip"), "gfx90a")
            else:
                k.over(1)(x, device=name)
        print(x[0])
    """,
        PYTHONPATH=str(tmp_path),
    )
    assert printed == "256\n"
