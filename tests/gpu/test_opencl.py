"""OpenCL C, run by the machine's first OpenCL device. In CI that is PoCL, on the CPU."""

import math
import random

import numpy as np
import opencl_devices as devices
import pytest
import sweep_batches as batches
import test_poison
import test_sweep_runs as sweeps

import breadth
import surak as sk
from surak import Array, Array2, f32, f64, i32, i64, u64
from surak.drivers.gpu.program import Gpu
from surak.ir.types import I64
from surak.ir.variant import Variant
from surak.targets import cfamily
from surak.targets.cfamily.opencl import FOR_POCL, OPENCL
from surak_conformance.edges import edges
from surak_conformance.kernels import compare
from surak_conformance.kernels.generator import kernel_for
from surak_conformance.kernels.runners import OnDevice
from surak_conformance.kernels.source import kernel_source
from surak_models.kernels.execute import execute
from surak_proofs.ptx import rows
from surak_proofs.ptx.kernels import Batch

needs_opencl = pytest.mark.needs("opencl")


@pytest.fixture
def opencl():
    return devices.named()


def assert_rows_right(batch, launches, monkeypatch, backend=None):
    monkeypatch.setattr(sweeps, "SUBGROUP_SIZE", 1)
    program = Gpu(backend or devices.real()).load(
        batch.kernel, batch.variant, lambda _, build: build()
    )
    for inputs in launches:
        found = sweeps.mistakes(batch, lambda x: sweeps.launch(batch, program.run, x), inputs)
        assert list(found) == []


@needs_opencl
@pytest.mark.parametrize("group", breadth.part(batches.GROUPS, "operations"))
def test_every_row_agrees_with_the_model_on_drawn_values(group, monkeypatch):
    batch, rng = batches.batch(group), random.Random(group)
    assert_rows_right(batch, [sweeps.drawn(batch, rng) for _ in range(2)], monkeypatch)


@needs_opencl
@pytest.mark.campaign
@pytest.mark.parametrize("group", ["operations", "atomics", "library"])
def test_every_row_agrees_with_the_model_on_all_pairs_of_edges(group, monkeypatch):
    batch = batches.batch(group)
    launches = sweeps.all_pairs(batch, lambda type_: edges(type_.name), random.Random(0))
    assert_rows_right(batch, launches, monkeypatch)


@needs_opencl
@pytest.mark.parametrize("seed", breadth.part(range(100), 0))
def test_a_generated_kernel_agrees_with_the_model(opencl, tmp_path, seed):
    case = kernel_for(seed)
    module = compare.load(kernel_source(case), tmp_path)
    expected = compare.expectation(execute(case, 1))
    assert compare.disagreement(module, case, expected, OnDevice(opencl)) is None


@needs_opencl
@pytest.mark.parametrize("seed", breadth.part(range(200), 36))
def test_a_fault_among_barriers_is_reported(load, opencl, seed):
    """If it is given the barriers, PoCL loses the faults of 4, 18 and 36."""
    program, draw = test_poison.Program(seed), random.Random(seed)
    kernel = load(program.source).k
    for when in (0, 1, 2, 3, 5, 8):
        plan = np.array([draw.randrange(4) for _ in range(8)], np.int32)
        args = plan, draw.choice([0, 7, 31, 32, 39]), when
        expected = test_poison.outcome(kernel, "interp:subgroup=1", *args)
        assert test_poison.outcome(kernel, opencl, *args) == expected, program.source


def test_pocl_is_given_no_barrier_however_many_branches_hold_one(load):
    branches = "".join(f"\n    if n > {k}:\n        sk.barrier()" for k in range(30))
    kernel = load(f"@sk.kernel\ndef k(n: i32):{branches}").k
    compiled, _ = kernel._specialised((1,))
    variant = Variant.plain(compiled.kernel, (8, 1, 1))
    texts = [cfamily.emit(compiled.kernel, variant, d).text for d in (OPENCL, FOR_POCL)]
    assert [text.count("barrier(") for text in texts] == [30, 0]


def round_nans(narrow: Array[f32], wide: Array[f64]):
    x, y = narrow[0] / math.nan, wide[0] / math.nan
    narrow[0], narrow[1], narrow[2], narrow[3] = sk.floor(x), sk.ceil(x), sk.trunc(x), sk.round(x)
    wide[0], wide[1], wide[2], wide[3] = sk.floor(y), sk.ceil(y), sk.trunc(y), sk.round(y)


@needs_opencl
def test_a_nan_that_the_compiler_can_see_is_rounded_to_a_nan(opencl):
    narrow, wide = np.ones(4, np.float32), np.ones(4)
    sk.kernel(round_nans).over(1)(narrow, wide, device=opencl)
    assert np.isnan([narrow, wide]).all()


@sk.record
class Whole:
    n: i32


@sk.record
class Real:
    x: f32


def overwrite(cells: Array[Whole | Real], i: i32, j: i32, n: i32):
    assert 0 <= i < len(cells) and 0 <= j < len(cells)
    for k in range(n):
        cells[i] = Real(f32(k))
        if k * k % 7 == 1:
            cells[j] = Whole(k)


@needs_opencl
def test_stores_of_two_cases_to_one_variant_keep_their_order(opencl):
    cells = np.zeros(1, sk.dtype(Whole | Real))
    sk.kernel(overwrite).over(1)(cells, 0, 0, 9, device=opencl)
    assert cells.view(np.int32)[1] == 8


def last_block_sums(parts: Array[i64], done: Array[i32], top: Array[u64], out: Array[i64]):
    b = sk.block_idx.x
    if sk.thread_idx.x == 0:
        parts[b] = b + 1
        sk.atomic_max(top, 0, u64(b) << 40)
        sk.atomic_cas(done, 1, b, b)
        sk.fence_block()
        sk.fence_device()
        if sk.atomic_add(done, 0, 1) == sk.grid_dim.x - 1:
            sk.fence_device()
            for k in range(sk.grid_dim.x):
                out[0] += parts[k]


@needs_opencl
def test_a_device_fence_orders_blocks(opencl):
    args = [np.zeros(300, dtype) for dtype in (np.int64, np.int32, np.uint64, np.int64)]
    sk.kernel(verify="off")(last_block_sums)[300, 4](*args, device=opencl)
    assert (args[2][0], args[3][0]) == (299 << 40, 300 * 301 // 2)


def test_atomics_beside_a_device_fence_have_its_scope():
    text = sk.kernel(verify="off")(last_block_sums).emit("opencl", block=4)
    assert "atomic_fetch_add_explicit" in text and "atomic_add(" not in text


@needs_opencl
def test_wide_atomics_need_only_the_base_extension(monkeypatch):
    backend = devices.claiming(extensions="cl_khr_int64_base_atomics")
    batch = Batch((r for r in rows.atomics() if r.type is I64 and r.space == "global"), threads=8)
    assert "extended" not in backend.emit(batch.kernel, batch.variant).text
    assert_rows_right(batch, [sweeps.drawn(batch, random.Random(0))], monkeypatch, backend)


def scale(x: Array[f32], flag: bool, half: sk.f16):
    x[sk.global_idx.x] *= f32(half) if flag else 2.0


def scale_wide(x: Array[f64], top: Array[i64]):
    x[sk.global_idx.x] *= 2.0
    sk.atomic_add(top, 0, 1)


def test_only_the_extensions_that_are_used_are_enabled():
    def enabled(function):
        lines = sk.kernel(function).emit("opencl").splitlines()
        assert "#pragma OPENCL FP_CONTRACT OFF" in lines
        return [line.split()[3] for line in lines if line.startswith("#pragma OPENCL EXTENSION")]

    assert enabled(scale) == []
    assert enabled(scale_wide) == ["cl_khr_fp64", "cl_khr_int64_base_atomics"]


@needs_opencl
def test_a_bool_and_an_f16_are_passed_as_integers(opencl):
    x = np.ones(3, np.float32)
    sk.kernel(scale).over(3)(x, True, 0.25, device=opencl)
    sk.kernel(scale).over(2)(x, False, 0.25, device=opencl)
    assert x.tolist() == [0.5, 0.5, 0.25]


@needs_opencl
def test_more_arguments_than_the_device_takes_go_in_buffers(load):
    count = 12
    kernel = load(f"""
        @sk.kernel(verify="off")
        def k(out: Array[f64], n: i32, {", ".join(f"a{k}: Array[i16]" for k in range(count))}):
            tile = sk.shared(i32, n)
            t = sk.thread_idx.x
            tile[t] = {" + ".join(f"i32(a{k}[t])" for k in range(count))}
            sk.barrier()
            sk.atomic_add(out, t, f64(tile[n - 1 - t]))
    """).k
    backend, counts = devices.claiming(max_parameter_size=64), []
    launch = backend.launch

    def counting(*args):
        counts.append(len(args[-1]))
        launch(*args)

    backend.launch = counting
    arrays, out = [np.arange(3, dtype=np.int16) * k for k in range(count)], np.ones(3)
    kernel[1, 3](out, 3, *arrays, device=devices.named(backend))
    assert out.tolist() == (sum(arrays)[::-1] + 1).tolist()
    assert counts == [4]  # the scalars, the inputs, the output and the log of faults


def count_here(a: Array2[i32]):
    a[sk.global_idx.y, sk.global_idx.x] += 1


@needs_opencl
def test_only_a_launch_of_whole_blocks_loses_the_test_for_surplus_threads(opencl, monkeypatch):
    kernel, texts, emit = sk.kernel(count_here), [], cfamily.emit
    monkeypatch.setattr(cfamily, "emit", lambda *a: texts.append(code := emit(*a)) or code)
    for width, height in [(128, 64), (129, 64), (128, 65), (16, 8), (256, 32)]:
        a, wanted = np.zeros((2, 80, 300), np.int32)
        wanted[:height, :width] = 1
        kernel.over((width, height))(a, device=opencl)
        assert np.array_equal(a, wanted)
    assert {"global_dim_x" in code.text for code in texts} == {True, False}
