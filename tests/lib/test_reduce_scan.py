"""`reduce` and `scan`, against NumPy and against Python's own folds."""

import itertools
import math
import os
import subprocess
import sys

import numpy as np
import pytest

import breadth
import surak as sk
from devices import EXECUTABLE, on
from surak import Array, f32, f64, i32, lib, u32

mostly_cpu = on(*EXECUTABLE, by_default=["cpu"])
rarely = on(*EXECUTABLE, by_default=["interp"])
UFUNCS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def lengths(device):
    """Either side of a run and of a tile, and then enough for three levels of tiles."""
    if device == "emulated-ptx":
        return [0, 1, 515]
    return [0, 1, 3, 511, 512, 513, 8193, 16_384, 16_385] + [512 * 512 + 5] * (device != "interp")


def integers(n, dtype=np.int32):
    limits = np.iinfo(dtype)
    return np.random.default_rng(n).integers(limits.min, limits.max, n, dtype, endpoint=True)


@sk.record
class Affine:
    scale: u32
    shift: u32


@sk.func
def then(f: Affine, g: Affine) -> Affine:
    return Affine(g.scale * f.scale, g.scale * f.shift + g.shift)


def affine_maps(n):
    """Odd scales lose no bits, so every map and its place show in the result."""
    maps = np.empty(n, sk.dtype(Affine))
    maps["scale"], maps["shift"] = integers(n, np.uint32) | 1, integers(n + 1, np.uint32)[:n]
    return maps


def composed(maps):
    def step(f, g):
        return g[0] * f[0] % 2**32, (g[0] * f[1] + g[1]) % 2**32

    return list(itertools.accumulate(maps.tolist(), step, initial=(1, 0)))


@on(*EXECUTABLE, by_default=["cpu", "emulated-ptx"])
def test_sums_of_any_length(device):
    for n in lengths(device):
        x = integers(n)
        sums = np.cumsum(x, dtype=np.int32)
        assert lib.reduce(x) == x.sum(dtype=np.int32)
        np.testing.assert_array_equal(lib.scan(x), sums, strict=True)
        np.testing.assert_array_equal(lib.scan(x, exclusive=True), sums - x, strict=True)


@mostly_cpu
def test_an_operator_that_does_not_commute(device):
    for n in lengths(device)[: breadth.count(7, campaign=None)]:
        maps, identity = affine_maps(n), Affine(1, 0)
        expected = composed(maps)
        assert lib.reduce(maps, then, identity) == Affine(*expected[-1])
        assert lib.scan(maps, then, identity).tolist() == expected[1:]
        assert lib.scan(maps, then, identity, exclusive=True).tolist() == expected[:-1]


@rarely
def test_records_in_columns(device):
    maps = affine_maps(600)
    scanned = lib.scan(sk.vector(maps, Affine, "soa"), then, Affine(1, 0))
    assert np.array(scanned).tolist() == composed(maps)[1:]


@sk.func
def first_greatest(a, b):
    return b if b[0] > a[0] else a


@rarely
def test_argmax_of_tuples_finds_the_first(device):
    values = (integers(700) % 50).astype(np.float32)
    pairs = sk.vector(list(zip(values.tolist(), range(700), strict=True)), tuple[f32, i32])
    assert lib.reduce(pairs, first_greatest, (-math.inf, -1)) == (49, values.argmax())
    found = [index for _, index in lib.scan(pairs, first_greatest, (-math.inf, -1))]
    assert found == [values[: k + 1].argmax() for k in range(700)]


@sk.record
class Gap:
    pass


@sk.record
class Reading:
    value: i32


@sk.func
def latest(a: Gap | Reading, b: Gap | Reading) -> Gap | Reading:
    return a if isinstance(b, Gap) else b


@pytest.mark.campaign
@rarely
def test_variants_fill_gaps(device):
    items = [Reading(k) if k % 200 == 7 else Gap() for k in range(600)]
    expected = itertools.accumulate(items, lambda a, b: a if b == Gap() else b)
    assert list(lib.scan(sk.vector(items), latest, Gap())) == list(expected)
    assert lib.reduce(sk.vector(items), latest, Gap()) == Reading(407)


@sk.record
class Matrix:
    m: Array[u32, 4]

    @sk.func
    def __mul__(self, other):
        a, b, c, d = self.m[0], self.m[1], self.m[2], self.m[3]
        e, f, g, h = other.m[0], other.m[1], other.m[2], other.m[3]
        return Matrix((a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h))


@rarely
def test_a_name_keeps_the_order_of_records(device):
    shears = [(1, 1, 0, 1) if bit else (1, 0, 1, 1) for bit in integers(150) & 1]
    expected = np.eye(2, dtype=np.uint32)
    for shear in shears:
        expected = expected @ np.array(shear, np.uint32).reshape(2, 2)
    product = lib.reduce(sk.vector([Matrix(s) for s in shears]), "mul", Matrix((1, 0, 0, 1)))
    assert product.m == tuple(expected.flat)


@rarely
@pytest.mark.parametrize(
    ("name", "dtype"),
    breadth.rows(
        [("mul", np.uint64), ("min", np.int8), ("max", np.int64), ("add", np.uint16)], 0, 1
    ),
)
def test_operators_by_name(device, name, dtype):
    x, ufunc = integers(600, dtype) | 1, UFUNCS[name]
    found = lib.reduce(x, name)
    assert (found, type(found)) == (ufunc.reduce(x, dtype=dtype), dtype)
    np.testing.assert_array_equal(lib.scan(x, name), ufunc.accumulate(x, dtype=dtype), strict=True)


@rarely
def test_nothing_gives_the_identity(device):
    floats = [lib.reduce(np.empty(0), name) for name in UFUNCS]
    assert floats == [0, 1, math.inf, -math.inf]
    assert [lib.reduce(np.empty(0, np.int8), name) for name in UFUNCS] == [0, 1, 127, -128]


@rarely
@pytest.mark.ieee
def test_a_nan_spreads(device):
    x = np.array([-1, -3, -math.inf, math.nan, -2], np.float32)
    np.testing.assert_array_equal(lib.scan(x, "max"), np.maximum.accumulate(x))
    assert np.isnan(lib.reduce(x, "max"))


@rarely
def test_elements_are_cast(device):
    flags = integers(600) > 0
    np.testing.assert_array_equal(lib.scan(flags, dtype=i32), flags.cumsum(dtype=i32), strict=True)
    found = lib.reduce(np.full(600, 1001, np.float16))
    assert (found, type(found)) == (600_600, f32)


def test_float_sums_are_accurate():
    """One chain of f32 additions would be out by over 10% here."""
    x = np.full(2**24 + 3, 0.1, np.float32)
    exact = np.arange(1, len(x) + 1, 997) * f64(x[0])
    assert abs(lib.reduce(x) / (len(x) * f64(x[0])) - 1) < 1e-6
    assert np.abs(lib.scan(x)[::997] / exact - 1).max() < 1e-6


@on(*EXECUTABLE[1:], by_default=["cpu"])
@pytest.mark.ieee
def test_floats_are_the_interpreter_s_bit_for_bit(device):
    x = np.random.default_rng(0).normal(size=600 if device == "emulated-ptx" else 17_000)
    x = x.astype(np.float32)
    assert lib.reduce(x) == lib.reduce(x, device="interp")
    np.testing.assert_array_equal(lib.scan(x), lib.scan(x, device="interp"))


@pytest.mark.parametrize("length", [0, 1, 16_384, 16_385, 50_001])
def test_a_call_with_no_options_gives_the_same_bits(length):
    x = np.random.default_rng(0).normal(size=2 * length).astype(np.float32)
    for view, op in (x[:length], "add"), (x[length:], "add"), (x[::-2], "max"):
        found = lib.reduce(view, op)
        assert (found, type(found)) == (lib.reduce(view, op, dtype=f32), f32)


@pytest.mark.campaign
def test_floats_do_not_depend_on_the_threads():
    program = (
        "import zlib, numpy as np; from surak import lib\n"
        "x = np.random.default_rng(0).normal(size=5_000_011).astype('f4')\n"
        "print(lib.reduce(x).tobytes(), zlib.crc32(lib.scan(x)))"
    )
    settings = ({**os.environ, "SURAK_NUM_THREADS": count} for count in "125")
    printed = {subprocess.check_output([sys.executable, "-c", program], env=e) for e in settings}
    assert len(printed) == 1


@on("cpu", "opencl", "vulkan", "webgpu", by_default=[])
def test_many_millions(device):
    x = integers(20_000_003)
    assert lib.reduce(x) == x.sum(dtype=np.int32)
    assert np.array_equal(lib.scan(x), np.cumsum(x, dtype=np.int32))
