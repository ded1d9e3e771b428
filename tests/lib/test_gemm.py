"""`gemm` against NumPy, and against its stated order of sums, bit for bit."""

import re

import numpy as np
import pytest

import breadth
import surak as sk
from devices import EXECUTABLE, on
from surak import lib
from surak.lib.matrix import strips, sums, tiles
from surak_conformance import toolchain

sweep = on(*EXECUTABLE, by_default=["interp"])
FLOATS = {np.float32: 16, np.float64: 27}  # bits: a product needs rounding, and a run fits an i64


def whole(shape, dtype=np.float32, bits=3):
    rng = np.random.default_rng([bits, *shape])
    return rng.integers(-(2**bits), 2**bits, shape).astype(dtype)


def in_stated_order(a, b):
    """Of whole numbers. Each step is exact in integers, and is then rounded once, as fma is."""
    x, y, total = a.astype(np.int64), b.astype(np.int64), a[..., :0] @ b[..., :0, :]
    for first in range(0, a.shape[-1], 256):
        run = np.zeros_like(total)
        for k in range(first, min(first + 256, a.shape[-1])):
            run = (x[..., k, None] * y[..., None, k, :] + run.astype(np.int64)).astype(a.dtype)
        total += run
    return total


def assert_stated_order(a_shape, b_shape, dtype, device):
    a, b = (whole(shape, dtype, FLOATS[dtype]) for shape in (a_shape, b_shape))
    product = in_stated_order(a, b)
    assert np.abs(product - a @ b).max() <= 64 * np.finfo(dtype).eps * np.abs(product).max()
    out = np.flip(product) / 3
    expected = dtype(0.1) * product + dtype(-0.7) * out
    assert lib.gemm(a, b, alpha=0.1, beta=-0.7, out=out, device=device) is out
    assert out.tobytes() == expected.tobytes()


@on(*EXECUTABLE, by_default=["cpu"])
@pytest.mark.parametrize("dtype", breadth.part(list(FLOATS), np.float32))
def test_tiles_sum_in_the_stated_order(device, dtype):
    assert_stated_order((17, 261), (261, 67), dtype, device)


@on(*EXECUTABLE, by_default=["emulated-ptx"])
def test_a_thin_product_sums_in_the_stated_order(device):
    assert_stated_order((3, 261), (261, 1), np.float32, device)


@on(*EXECUTABLE, by_default=["cpu"])
@pytest.mark.parametrize("stack", breadth.part([(), (2,)], ()), ids=str)
def test_runs_that_are_shared_out_sum_in_the_stated_order(device, stack):
    assert_stated_order((*stack, 1, 4101), (*stack, 4101, 2), np.float32, device)


@on("cpu", "opencl", "vulkan", "webgpu", by_default=[])
def test_tiles_share_out_their_runs_too(device):
    assert_stated_order((17, 4101), (4101, 16), np.float32, device)


@on("vulkan", "webgpu", by_default=[])
def test_a_long_inner_axis_stays_under_a_cap_on_loops(device):
    a = whole((1, 1 << 20), np.int32)
    assert lib.gemm(a, a.T, device=device) == a @ a.T


@pytest.mark.parametrize(
    "dtype", breadth.part([np.int32, np.uint32, np.int64, np.uint64], np.int32)
)
@sweep
def test_integers_wrap(device, dtype):
    for rows in (2, 16):
        a, b, out = (whole(shape, dtype, 62) for shape in ((rows, 5), (5, 17), (rows, 17)))
        expected = 3 * (a @ b) + 5 * out
        assert np.array_equal(lib.gemm(a, b, alpha=3, beta=5, out=out, device=device), expected)


@on(*EXECUTABLE, by_default=["cpu"])
def test_any_shape_and_a_beta_of_zero_ignores_out(device):
    shapes = [(0, 3, 70), (70, 3, 0), (16, 0, 65), (65, 1, 64), (2, 17, 129)]
    if device != "emulated-ptx":
        shapes += [(64, 256, 64), (241, 33, 63), (481, 15, 65)]
    if breadth.is_campaign:
        shapes += [(1, 1, 1), (3, 0, 1), (1, 257, 70), (250, 9, 1), (7, 5, 3), (9, 2, 17)]
    for rows, inner, columns in shapes:
        a, b = whole((rows, inner)), whole((inner, columns))
        out = np.full((rows, columns), np.nan, np.float32)
        assert np.array_equal(lib.gemm(a, b, out=out, device=device), a @ b), (rows, inner, columns)


@sweep
def test_an_infinity_reaches_only_its_own_row_and_column(device):
    a, b = np.ones((17, 19), np.float32), np.ones((19, 65), np.float32)
    a[-1, -1], b[-1, -1] = np.inf, np.nan
    expected = (a[:, :, None] * b).sum(axis=1)
    assert np.array_equal(lib.gemm(a, b, device=device), expected, equal_nan=True)


@sweep
@pytest.mark.parametrize("stacked", breadth.part(["a", "b", "ab"], "a"))
def test_stacks(device, stacked):
    for count, side in ((2, 17), (5, 3), (0, 3)):
        a = whole((count,) * ("a" in stacked) + (side, 4), np.int32)
        b = whole((count,) * ("b" in stacked) + (4, side + 1), np.int32)
        assert np.array_equal(lib.gemm(a, b, device=device), a @ b)


@on(*EXECUTABLE, by_default=["cpu"])
def test_views(device):
    rows = 250 if device == "cpu" else 17  # enough there for `b` to be copied by rows
    a, b = whole((9, 2 * rows))[:, ::-2].T, whole((70, 9)).T
    room = np.zeros((140, rows), np.float32)
    lib.gemm(a, b, out=room[::2].T, device=device)
    assert np.array_equal(room[::2].T, a @ b) and not room[1::2].any()
    if breadth.is_campaign:
        assert np.array_equal(lib.gemm(a[:17], b, device=device), a[:17] @ b)
        assert np.array_equal(lib.gemm(b, b.T, device=device), b @ b.T)


@sweep
def test_vectors_give_a_vector(device):
    a = whole((5, 5), np.int32)
    square = lib.gemm(v := sk.vector(a), v, device=device)
    assert isinstance(square, sk.Vector)
    assert np.array_equal(np.array(lib.gemm(square, v, device=device)), a @ a @ a)


@pytest.mark.campaign
@pytest.mark.parametrize("tile", [(6, 2, 8), (6, 4, 16), (6, 4, 4), (6, 2, 2)], ids=str)
@pytest.mark.parametrize("dtype", FLOATS)
def test_another_processor_s_tile_gives_the_same_bits(tile, dtype):
    a, b = (whole(shape, dtype, FLOATS[dtype]) for shape in ((25, 300), (300, 70)))
    out, tile = np.empty((25, 70), dtype), strips.Tile(*tile)
    kernel = strips.strips_kernel(sums.Form(dtype), tile)
    kernel[(-(-70 // tile.width), 3), tile.lanes](a, b, out, 1, 0, 1, 12, device="cpu")
    assert out.tobytes() == in_stated_order(a, b).tobytes()


F, N = np.ones((2, 2), np.float32), np.ones((2, 2), np.int32)
BAD = [
    ((F[0], F), {}, "must be 2-D or 3-D"),
    ((F, F[:1]), {}, "a row for each column"),
    ((F[None], np.stack([F, F])), {}, "stacks of one length"),
    ((F, N), {}, "must be alike"),
    ((F.astype(np.float16),) * 2, {}, "32 or 64 bits"),
    ((F > 0, F > 0), {}, "holds bool"),
    ((F, F), {"beta": 1}, "there is no `out`"),
    ((F, F), {"alpha": 1j}, "`alpha` cannot be"),
    ((N, N), {"alpha": 0.5}, "`alpha` cannot be 0.5"),
    ((F, F), {"out": F}, "shares memory"),
    ((F, F), {"out": N}, "but the result is"),
]


@pytest.mark.parametrize(("args", "options", "words"), BAD)
def test_bad_input(args, options, words):
    with pytest.raises(sk.LaunchError, match=re.escape(words)):
        lib.gemm(*args, **options)


@pytest.mark.needs("ptxas")
@pytest.mark.parametrize("dtype", breadth.part([np.float32, np.float64, np.int64], np.float32))
def test_a_gpu_keeps_its_tile_in_registers(dtype):
    text = tiles.tiles_kernel(sums.Form(dtype)).emit("ptx", tiles.BLOCK)
    (used,) = toolchain.assemble(text, 75).entries.values()
    assert ".local" not in text and used.spill_bytes == used.stack_bytes == 0
