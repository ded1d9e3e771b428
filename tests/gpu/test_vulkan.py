"""GLSL, run by the machine's first Vulkan device. In CI that is Debian's lavapipe, on the CPU."""

import functools
import random

import numpy as np
import pytest
import sweep_batches as batches
import test_poison
import test_sweep_runs as sweeps
import vulkan_devices as devices

import breadth
import surak as sk
from surak import Array, f32, i32, i64, limits
from surak.drivers import registry
from surak.drivers.gpu.program import Gpu
from surak.drivers.vulkan import spirv
from surak.ir.types import I64
from surak.runtime import cache, capabilities
from surak_conformance.edges import edges
from surak_conformance.kernels import compare
from surak_conformance.kernels.generator import kernel_for
from surak_conformance.kernels.runners import OnDevice
from surak_conformance.kernels.source import kernel_source
from surak_models.kernels.execute import execute
from surak_proofs.ptx.kernels import Batch

pytestmark = pytest.mark.needs("vulkan")

ROWS_IN_A_KERNEL = {"library": 4}  # Mesa takes far longer over one large kernel
USUAL_PART = {"operations": 7, "atomics": 11, "subgroups": 11, "accesses": 5}  # one row in so many


@pytest.fixture
def exact():
    if not (answer := capabilities.answer("vulkan", "exact floats")).is_available:
        pytest.skip(f"this machine's first Vulkan device is relaxed: {answer.source}")


def assert_rows_right(device, rows, size, inputs_for, monkeypatch):
    monkeypatch.setattr(sweeps, "SUBGROUP_SIZE", device.info().subgroup_size)
    for start in range(0, len(rows), size):
        batch = Batch(rows[start : start + size], batches.THREADS)
        with limits.room_to_recurse():
            program = device.load(batch.kernel, batch.variant, cache.cached)
        run = functools.partial(sweeps.launch, batch, program.run)
        for inputs in inputs_for(batch):
            assert list(sweeps.mistakes(batch, run, inputs)) == []


def drawn(batch):
    rng = random.Random(0)
    return [sweeps.drawn(batch, rng) for _ in range(breadth.count(2, campaign=6))]


@pytest.mark.parametrize("group", breadth.part(batches.GROUPS, *USUAL_PART))
def test_rows_agree_with_the_model_on_drawn_values(exact, group, monkeypatch):
    rows = list(batches.batch(group).results)[:: breadth.count(USUAL_PART.get(group), campaign=1)]
    size = ROWS_IN_A_KERNEL.get(group, 60)
    assert_rows_right(registry.device("vulkan"), rows, size, drawn, monkeypatch)


@pytest.mark.campaign
def test_every_operation_agrees_with_the_model_on_all_pairs_of_edges(exact, monkeypatch):
    def pairs(batch):
        return sweeps.all_pairs(batch, lambda type_: edges(type_.name), random.Random(0))

    rows = list(batches.batch("operations").results)
    assert_rows_right(registry.device("vulkan"), rows, 60, pairs, monkeypatch)


@pytest.mark.parametrize("group", breadth.part(batches.USUAL, "operations"))
def test_the_portable_text_of_every_row_is_valid(group):
    spirv.from_glsl(batches.code(group, "glsl").text)


def test_a_device_without_64_bit_integers_computes_them_in_pairs(monkeypatch):
    made = devices.backend(features=frozenset())
    assert not made.answers()["f64"].is_available
    rows = [
        row
        for row in batches.batch("operations").results
        if row.type is I64 and not row.result.is_float
    ][:: breadth.count(3, campaign=1)]
    batch = Batch(rows)
    assert "int64_t" not in made.emit(batch.kernel, batch.variant).text.partition("layout")[2]
    assert_rows_right(Gpu(made), rows, len(rows), drawn, monkeypatch)


@pytest.mark.parametrize("seed", breadth.part(range(100), 0, 1))
def test_a_generated_kernel_agrees_with_the_model(exact, tmp_path, seed):
    case = kernel_for(seed)
    run = execute(case, registry.device("vulkan").info().subgroup_size)
    loaded = compare.load(kernel_source(case), tmp_path)
    assert compare.disagreement(loaded, case, compare.expectation(run), OnDevice("vulkan")) is None


@pytest.mark.parametrize("seed", breadth.part(range(40), 0))
def test_a_fault_among_barriers_and_loops_is_the_interpreters(load, seed):
    k, size = (
        load(test_poison.Program(seed).source).k,
        registry.device("vulkan").info().subgroup_size,
    )
    plan = np.random.default_rng(seed).integers(1, 4, 8, np.int32)

    def outcome(device, when):
        out = np.zeros(test_poison.THREADS, np.int32)
        try:
            k[1, len(out)](plan, out, 33, when, device=device)
        except sk.KernelFault as fault:
            return fault.line
        return out.tolist()

    for when in range(4):
        assert outcome("vulkan", when) == outcome(f"interp:subgroup={size}", when)


def test_mending_leaves_lavapipe_no_flaw_but_subnormals():
    if not registry.device("vulkan").backend.physical.is_lavapipe:
        pytest.skip("it is about lavapipe")
    found = capabilities.measured("vulkan", "floats")
    assert found.readings and all(flaw.flaw.startswith("subnormal") for flaw in found.flaws)

    @sk.kernel(verify="off")
    def k(x: Array[f32]):
        x[0] = sk.fma(x[0], x[0], -x[1])

    for device, lost in (devices.named(devices.backend()), 0), ("vulkan", 2**-24):
        k[1, 1](x := np.array([1 + 2**-12, 1 + 2**-11], np.float32), device=device)
        assert x[0] == lost


@sk.kernel(verify="off")
def against_constants(x: Array[i32], floats: Array[f32]):
    t = sk.thread_idx.x
    wide = i64(x[t])
    x[t] = i32(wide < 1) + 2 * i32(wide > -1) + 4 * i32(wide >= 0) + 8 * i32(wide <= -2)
    floats[t] = floats[t] - -0.0


def test_what_mesa_would_fold_wrongly(exact):
    x, floats = np.arange(-2, 2, dtype=np.int32), np.full(4, -0.0, np.float32)
    against_constants[1, 4](x, floats, device="vulkan")
    assert x.tolist() == [9, 1, 7, 6] and not np.signbit(floats).any()


def test_a_chain_of_branches_deeper_than_lavapipes_stack(load):
    arms = "".join(
        f"    {'el' * (j > 0)}if t == {j}: sk.atomic_add(x, 0, {j})\n" for j in range(90)
    )
    head = "@sk.kernel(verify='off')\ndef k(x: Array[i32]):\n    t = sk.thread_idx.x\n"
    opening = "    assert len(x) == 1\n"
    source = head.replace("    t =", f"{opening}    t =") + arms
    load(source).k[1, 90](x := np.zeros(1, np.int32), device="vulkan")
    assert x[0] == sum(range(90))


def test_a_constant_index_that_is_out_of_bounds_is_a_fault():
    @sk.kernel(verify="off")
    def k(x: Array[i32]):
        tile, before, past = sk.shared(i32, 4), -1, 4
        if x[0] == 0:
            x[before] = tile[0]
        x[0] = tile[past]

    for first, index in (0, -1), (1, 4):
        with pytest.raises(sk.KernelFault, match=f"index {index} "):
            k[1, 1](np.array([first], np.int32), device="vulkan")


NATIVE = """
@sk.func(native={{"glsl": {code!r}}})
def twice(main: i32) -> i32:
    return main

@sk.kernel(verify="off")
def main(buffer: Array[i32]):
    gl_Position = buffer[0]
    buffer[0] = twice(gl_Position)
"""


def test_native_code_runs_and_its_errors_are_the_users(load):
    x = np.array([21], np.int32)
    load(NATIVE.format(code="return 2 * main;")).main[1, 1](x, device="vulkan")
    assert x[0] == 42
    with pytest.raises(sk.CompileError, match=r"(?s)glslang rejected.*nonsense"):
        load(NATIVE.format(code="return nonsense;")).main[1, 1](x, device="vulkan")


def test_buffers_that_barriers_order_are_coherent():
    @sk.kernel(verify="off")
    def k(given: Array[i32], steering: Array[i32], passed: Array[i32]):
        t = sk.thread_idx.x
        passed[t] = given[t]
        sk.barrier()
        steering[steering[t]] = passed[t ^ 1]

    lines = [line for line in k.emit("glsl").splitlines() if line.startswith("layout(std430")]
    qualifiers = [line.partition(") ")[2].partition(" buffer")[0] for line in lines]
    assert qualifiers[1:4] == ["readonly", "coherent volatile", "coherent"]


def test_a_fence_is_no_barrier():
    """Mesa 22 takes it for one, and ends a block when its first eight threads end."""

    @sk.kernel
    def count(out: Array[i32]):
        t = sk.thread_idx.x
        for _ in range(t):
            out[t] += 1
            sk.fence_device()

    out = np.zeros(20, np.int32)
    count[1, 20](out, device="vulkan")
    assert out.tolist() == list(range(20))
