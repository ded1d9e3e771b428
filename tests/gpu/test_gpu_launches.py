"""The host's side of a GPU launch, on emulated devices: transfers, pieces, memory and logs."""

import itertools
import math

import emulators
import numpy as np
import pytest

import breadth
import surak as sk
from surak import Array, Array2, Array3, f32, f64, i32, i64, u8
from surak.drivers import registry
from surak.drivers.gpu.pieces import chosen_block
from surak.targets.gpu import logs
from surak_conformance.kernels import compare
from surak_conformance.kernels.generator import kernel_for
from surak_conformance.kernels.runners import OnDevice
from surak_conformance.kernels.source import kernel_source
from surak_models.kernels.execute import execute

NVRTC = pytest.mark.needs("nvrtc")


@pytest.fixture(params=["ptx", "sparse", pytest.param("cuda", marks=NVRTC)])
def gpu(request):
    return emulators.named(request.param)


@pytest.mark.parametrize("seed", breadth.part(range(200), 3, 8, 12))
@NVRTC
def test_a_generated_kernel_agrees_with_the_model_under_every_lowering(tmp_path, seed):
    case = kernel_for(seed)
    module = compare.load(kernel_source(case), tmp_path)
    for kind in ("backward", "cuda", "sparse", "lone-lanes", "no-goto"):
        name = emulators.named(kind)
        run = execute(case, registry.device(name).info().subgroup_size)
        if run.is_specified:
            assert not compare.disagreement(module, case, compare.expectation(run), OnDevice(name))


@sk.kernel
def mark(out: Array3[i32]):
    x, y, z = sk.global_idx.x, sk.global_idx.y, sk.global_idx.z
    out[z, y, x] += 1 + x + 1000 * y + 1000_000 * z + sk.global_dim.y - out.shape[1]


@sk.kernel
def mark_in_blocks(out: Array3[i32]):
    x = sk.block_idx.x * sk.block_dim.x + sk.thread_idx.x
    y = sk.block_idx.y * sk.block_dim.y + sk.thread_idx.y
    z = sk.block_idx.z * sk.block_dim.z + sk.thread_idx.z
    out[z, y, x] += 1 + x + 1000 * y + 1000_000 * z + sk.grid_dim.x * sk.block_dim.x - out.shape[2]


def marks(shape):
    z, y, x = np.indices(shape)
    return 1 + x + 1000 * y + 1000_000 * z


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 300), (9, 11, 19), (70, 1, 2)])
def test_exactly_the_threads_asked_for_run(gpu, shape):
    out = np.zeros(shape, np.int32)
    mark.over(shape[::-1])(out, device=gpu)
    np.testing.assert_array_equal(out, marks(shape))


@pytest.mark.parametrize(("grid", "block"), [((5, 3, 3), (3, 2, 1)), ((3, 1, 1), (2, 1, 70))])
def test_blocks_keep_their_ids_when_cut_in_pieces_or_too_deep(gpu, grid, block):
    shape = tuple(g * b for g, b in zip(grid, block, strict=True))[::-1]
    out = np.zeros(shape, np.int32)
    mark_in_blocks[grid, block](out, device=gpu)
    np.testing.assert_array_equal(out, marks(shape))


def test_axes_that_a_kernel_never_names_still_count(gpu):
    @sk.kernel
    def count(total: Array[i32]):
        sk.atomic_add(total, 0, 1)

    total = np.zeros(1, np.int32)
    count.over((5, 3, 7))(total, device=gpu)
    assert total[0] == 105


def test_a_chosen_block_is_within_every_limit_and_long_only_where_threads_are_tested():
    for extent in itertools.product((1, 3, 33, 5000), repeat=3):
        for axes in ((0,), (0, 1), (0, 2), (0, 1, 2)):
            block = chosen_block(extent, axes)
            assert math.prod(block) <= 256
            assert block[2] <= 64
            assert all(block[axis] == 1 for axis in range(3) if axis not in axes)
    assert chosen_block((5000, 5000, 1), (0, 1)) == (32, 8, 1)
    assert chosen_block((3, 5000, 1), (0, 1)) == (4, 64, 1)


@pytest.mark.parametrize("block", [(2, 3, 1), (1, 1, 66)])
def test_a_fault_names_its_thread_and_leaves_the_arrays_as_they_were(gpu, block):
    @sk.kernel(verify="off")
    def fail(out: Array[i64], z: i32):
        sk.atomic_add(out, 0, 1)
        is_one = sk.block_idx.x == 4 and sk.block_idx.y == 2 and sk.thread_idx.z == z
        is_last = sk.thread_idx.x + 1 == sk.block_dim.x and sk.thread_idx.y + 1 == sk.block_dim.y
        assert not (is_one and is_last), f"{f64(0.1)} {i64(-(2**40))} {u8(200)} {is_one}"

    out, faults = np.zeros(1, np.int64), []
    for device in (gpu, "interp"):
        with pytest.raises(sk.KernelFault) as caught:
            fail[(5, 3), block](
                out.copy() if device == "interp" else out, block[2] - 1, device=device
            )
        faults.append(str(caught.value))
    assert faults[0] == faults[1]
    assert out[0] == 0


@sk.record
class Padded:
    small: u8
    large: f64


def test_padding_and_the_gaps_of_a_view_come_back_unchanged(gpu):
    @sk.kernel
    def bump(items: Array2[Padded]):
        items[sk.global_idx.y, sk.global_idx.x].small += 1

    raw = np.arange(4 * 6 * 16, dtype=np.uint8).reshape(4, 6, 16)
    expected = raw.copy()
    expected[::-2, 1::2, 0] += 1
    bump.over((3, 2))(raw.view(sk.dtype(Padded))[::-2, 1::2, 0], device=gpu)
    np.testing.assert_array_equal(raw, expected)


def test_more_arrays_than_buffers(gpu, load):
    names = [f"a{k}" for k in range(6)]
    types = ["u8", "f64", "i16", "i32", "u8", "i64"]
    params = [f"{n}: Array[{t}], out_{n}: Array[{t}]" for n, t in zip(names, types, strict=True)]
    copies = "\n".join(f"    out_{n}[i] = {n}[2 - i]" for n in names)
    kernel = load(
        f"@sk.kernel\ndef k({', '.join(params)}, total: Array[i64]):\n    i = sk.global_idx.x\n"
        f"{copies}\n    sk.atomic_add(total, 0, a5[i])"
    ).k
    given = [np.array([1, 2, 3], getattr(sk, t)) * (k + 1) for k, t in enumerate(types)]
    outs, total = [np.zeros(3 + k, a.dtype) for k, a in enumerate(given)], np.zeros(1, np.int64)
    kernel.over(3)(*itertools.chain(*zip(given, outs, strict=True)), total, device=gpu)
    assert [out[:3].tolist() for out in outs] == [a[::-1].tolist() for a in given]
    assert total[0] == 36


@sk.kernel
def reverse(x: Array[f64], rows: i32):
    """A byte array comes first, which must not leave the next one unaligned."""
    flags = sk.shared(u8, 3)
    tile = sk.shared(f64, (rows, len(x)))
    t = sk.thread_idx.x
    flags[t % 3] = 1
    tile[rows - 1, t] = x[t]
    sk.barrier()
    x[t] = tile[rows - 1, len(x) - 1 - t] + flags[2]


@pytest.mark.parametrize("rows", [1, 3, 767])
def test_shared_memory_is_sized_by_each_launch(gpu, rows):
    x = np.arange(8.0)
    reverse[1, 8](x, rows, device=gpu)
    assert x.tolist() == list(range(8, 0, -1))


def test_shared_memory_over_the_static_limit_runs_or_is_refused(gpu):
    @sk.kernel
    def ends(out: Array[f32]):
        tile = sk.shared(f32, 16384)
        tile[16383] = 5.0
        sk.barrier()
        out[0] = tile[16383]

    out = np.zeros(1, np.float32)
    if gpu == "emulated-sparse":
        with pytest.raises(sk.Refusal, match=r"65536 bytes of shared memory.*allows 49152"):
            ends[1, 2](out, device=gpu)
    else:
        ends[1, 2](out, device=gpu)
        assert out[0] == 5


def test_unwritten_shared_and_local_memory_is_zero(gpu):
    @sk.kernel(verify="off")
    def peek(out: Array[i32]):
        tile = sk.shared(i32, 11)
        for j in range(2):
            own = sk.local(u8, 5)
            out[sk.thread_idx.x] += tile[10 - sk.thread_idx.x] + own[out[0] + 4] + own[j]
            own[1] = 9

    out = np.zeros(3, np.int32)
    peek[1, 3](out, device=gpu)
    assert out.tolist() == [0, 0, 0]


@pytest.mark.parametrize("start", [1e-45, -3e-39, 1.0])
@pytest.mark.parametrize("step", [0.0, 1e-45, 2.0**-126, 2.0**-100])
def test_an_f32_atomic_add_keeps_subnormals(gpu, start, step):
    total = np.array([start], np.float32)
    expected = total[0] + np.float32(step) + np.float32(step)
    add_to.over(2)(total, step, device=gpu)
    assert total[0] == expected


@sk.kernel
def add_to(total: Array[f32], step: f32):
    sk.atomic_add(total, 0, step)


def test_prints_past_the_log_are_said_to_be_lost(monkeypatch, capsys):
    @sk.kernel
    def chatter():
        for j in range(7):
            print(j, f64(j) / 2)

    monkeypatch.setattr(logs, "PRINTS", 5)
    chatter.over(1)(device=emulators.named("ptx"))
    out, err = capsys.readouterr()
    assert out.splitlines() == [f"{j} {j / 2}" for j in range(5)]
    assert "only the first 5 prints of chatter" in err


def test_too_many_bytes_of_arguments_are_refused_with_a_remedy():
    @sk.record
    class Table:
        values: Array[f64, 600]

    @sk.kernel
    def first(table: Table, out: Array[f64]):
        out[0] = table.values[0]

    with pytest.raises(sk.Refusal, match=r"(?s)4096.*array of one element"):
        first.emit("ptx")
