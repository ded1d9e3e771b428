"""Arguments, right and wrong.

After one launch the cpu device checks arguments in native code, so each case is tried on a fresh
kernel and on one that has already run.
"""

import array
import ctypes
import enum
import itertools
import math
import pickle
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view

import breadth
import surak as sk
from surak import Array, Array2, Array3, f32, f64, i32, i64, u8

INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
DTYPES = {n: np.dtype(f"{n[0]}{int(n[1:]) // 8}") for n in [*INTEGERS, "f32", "f64"]}
DTYPES["bool"] = np.dtype(bool)


def ramp(*shape, dtype=np.float32):
    return np.arange(1, 1 + math.prod(shape)).astype(dtype).reshape(shape)


def twice(x: Array[f32], out: Array[f32]):
    out[sk.global_idx.x] = 2 * x[sk.global_idx.x]


def twice2(x: Array2[f32], out: Array2[f32]):
    out[sk.global_idx.y, sk.global_idx.x] = 2 * x[sk.global_idx.y, sk.global_idx.x]


def twice3(x: Array3[f32], out: Array3[f32]):
    i, j, k = sk.global_idx.z, sk.global_idx.y, sk.global_idx.x
    out[i, j, k] = 2 * x[i, j, k]


TWICE = {1: twice, 2: twice2, 3: twice3}


@pytest.fixture(params=["interp", "cpu cold", "cpu warm"])
def fresh(request, monkeypatch):
    """Makes a new kernel which, if warm, has run one thread on the good arguments."""
    monkeypatch.setenv("SURAK_DEVICE", request.param.split()[0])

    def fresh(function, *good, **options):
        kernel = sk.kernel(**options)(function)
        for _ in range(2 * request.param.endswith("warm")):
            kernel.over(1)(*good)
        return kernel

    return fresh


def read_only(a):
    a.flags.writeable = False
    return a


def unaligned(n):
    return np.zeros(4 * n + 1, np.uint8)[1:].view(np.float32)


NOT_F32_ARRAYS = {
    **{
        str(t): np.ones(4, t) for t in ("f8", "f2", "i4", "u4", "?", "c8", "O", "S4", "U1", "m8[s]")
    },
    "byte order": np.ones(4, np.dtype("f4").newbyteorder()),
    "structured": np.ones(4, [("a", "f4")]),
    "no axes": np.ones((), "f4"),
    "column": np.ones((4, 1), "f4"),
    "empty f64": np.ones(0),
    "masked": np.ma.array(ramp(4), mask=[0, 1, 0, 0]),
    "too long": np.broadcast_to(np.float32(1), 2**31),
    "list": [1.0] * 4,
    "tuple": (1.0,) * 4,
    "none": None,
    "float": 1.0,
    "scalar": np.float32(1),
    "bytes": bytes(16),
    "array.array of i32": array.array("i", [1] * 4),
    "ctypes f64": (ctypes.c_double * 4)(),
    "class": np.ndarray,
    "object": object(),
}


@pytest.mark.parametrize("kind", NOT_F32_ARRAYS)
def test_a_wrong_array_is_refused_by_name(fresh, kind):
    kernel, out = fresh(twice, ramp(4), ramp(4)), ramp(4)
    with pytest.raises(sk.LaunchError, match="`x`"):
        kernel.over(4)(NOT_F32_ARRAYS[kind], out)
    with pytest.raises(sk.LaunchError, match="`out`"):
        kernel.over(4)(out, NOT_F32_ARRAYS[kind])
    assert out.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("count", [0, 1, 3, 200])
def test_a_wrong_number_of_arguments(fresh, count):
    with pytest.raises(sk.LaunchError, match=f"given {count}"):
        fresh(twice, ramp(4), ramp(4)).over(4)(*(ramp(4) for _ in range(count)))


def test_a_kernel_without_parameters(device, tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import surak\n@surak.kernel\ndef k():\n    print('hello')\nk.over(2)()\nk.over(1)()\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr, done.stdout) == (0, "", "hello\n" * 3)


UNWRITABLE = {
    "flag": lambda: read_only(ramp(4)),
    "bytes": lambda: np.frombuffer(bytes(16), np.float32),
    "strided": lambda: read_only(ramp(8)[::2]),
    "broadcast": lambda: np.broadcast_to(np.float32(1), 4),
    "writable broadcast": lambda: np.broadcast_arrays(ramp(1), ramp(4))[0],
    "zero stride": lambda: as_strided(ramp(1), (4,), (0,)),
}


@pytest.mark.filterwarnings("ignore:future versions will not create:FutureWarning")
@pytest.mark.parametrize("kind", UNWRITABLE)
def test_an_unwritable_array_is_read_but_not_written(fresh, kind):
    kernel, a, out = fresh(twice, ramp(4), ramp(4)), UNWRITABLE[kind](), ramp(4)
    before = a.copy()
    with pytest.raises(sk.LaunchError, match="`out`"):
        kernel.over(4)(ramp(4), a)
    kernel.over(4)(a, out)
    np.testing.assert_array_equal(a, before)
    np.testing.assert_array_equal(out, 2 * before)


@pytest.mark.parametrize(
    "line",
    [
        "a[0] += 1",
        "sk.atomic_add(a, 0, 1)",
        "sk.atomic_cas(a, 0, 1, 2)",
        "put(a)",
        "b = a; b[0] = 7",
    ],
)
def test_every_kind_of_write_needs_a_writable_array(fresh, load, line):
    module = load(f"""
        @sk.func
        def put(target):
            target[0] = 7

        def k(a: Array[i32]):
            {line}
    """)
    a = ramp(1, dtype=np.int32)
    kernel = fresh(module.k, a)
    with pytest.raises(sk.LaunchError, match="read-only"):
        kernel.over(1)(read_only(a))


STRAY = pytest.mark.parametrize(
    ("verify", "error"), [("off", sk.KernelFault), ("default", sk.VerificationError)]
)


@STRAY
def test_an_array_changed_in_place_is_checked_again(fresh, verify, error):
    x, out = ramp(4), ramp(4).copy()
    kernel = fresh(twice, x, out, verify=verify)
    out.resize((2, 2), refcheck=False)
    with pytest.raises(sk.LaunchError):
        kernel.over(2)(x, out)
    out.resize(3, refcheck=False)
    with pytest.raises(error):
        kernel.over(4)(x, out)


def test_an_unaligned_array_is_right_or_refused(fresh):
    packed = np.zeros(40, [("tag", "u1"), ("value", "f4")])["value"]
    for out in (unaligned(40), packed):
        try:
            fresh(twice, ramp(4), ramp(4)).over(40)(ramp(40), out)
        except sk.LaunchError:
            assert not out.any()
        else:
            np.testing.assert_array_equal(out, 2 * ramp(40))


class Tagged(np.ndarray):
    def __getitem__(self, index):
        raise AssertionError("a kernel sees the memory, not the subclass")


class WithMaskMethod(np.ndarray):
    def mask(self):
        return self > 0


VIEWS = {
    "plain": lambda b: b[:37],
    "offset": lambda b: b[3:40],
    "strided": lambda b: b[1:112:3],
    "reversed": lambda b: b[37:0:-1],
    "reversed and strided": lambda b: b[200:10:-5],
    "empty": lambda b: b[5:5],
    "one of a stride": lambda b: b[7:8:100],
    "field": lambda b: b.view([("a", "f4"), ("b", "f4"), ("c", "f4")])["b"][:50],
    "imaginary": lambda b: b.view(np.complex64).imag[:50],
    "metadata": lambda b: b.view(np.dtype("f4", metadata={"unit": "m"}))[:37],
    "unpickled dtype": lambda b: b.view(pickle.loads(pickle.dumps(b.dtype)))[:37],
    "subclass": lambda b: b[:37].view(Tagged),
    "subclass with a method named mask": lambda b: b[:37].view(WithMaskMethod),
    "recarray": lambda b: b[:37].view(np.recarray),
    "matrix": lambda b: b.reshape(30, 40),
    "np.matrix": lambda b: b.reshape(30, 40).view(np.matrix),
    "transposed": lambda b: b.reshape(30, 40).T,
    "fortran": lambda b: b.reshape(30, 40, order="F"),
    "window": lambda b: b.reshape(30, 40)[2:9, 3:38],
    "upside down": lambda b: b.reshape(30, 40)[::-1],
    "mirrored": lambda b: b.reshape(30, 40)[:, ::-1],
    "one row": lambda b: b.reshape(30, 40)[4:5],
    "one column": lambda b: b.reshape(30, 40)[:, 4:5],
    "new first axis": lambda b: b[None, :37],
    "new last axis": lambda b: b[:37, None],
    "odd stride on a unit axis": lambda b: as_strided(b, (37, 1), (4, 3)),
    "interleaved": lambda b: as_strided(b, (2, 19), (12, 8)),
    "no rows": lambda b: b.reshape(30, 40)[:0],
    "no columns": lambda b: b.reshape(30, 40)[:, :0],
    "cube": lambda b: b.reshape(5, 6, 40),
    "inner cube": lambda b: b.reshape(5, 6, 40)[1:, ::2, 1:36],
    "rolled cube": lambda b: b.reshape(5, 6, 40).transpose(2, 0, 1)[::-1],
    "swapped cube": lambda b: b.reshape(5, 6, 40).transpose(1, 0, 2),
    "flat cube": lambda b: b.reshape(30, 40)[:, None, :],
}


@pytest.mark.parametrize(
    "kind", breadth.part(VIEWS, *(VIEWS.keys() - {"mirrored", "inner cube", "rolled cube"}))
)
def test_a_view_is_read_and_written_as_in_numpy(fresh, kind):
    view = VIEWS[kind]
    plain = np.array(view(ramp(1200)), order="C")
    ones = (1,) * plain.ndim
    kernel = fresh(TWICE[plain.ndim], ramp(*ones), ramp(*ones))
    launch, out = kernel.over(plain.shape[::-1]), np.zeros_like(plain)
    launch(view(ramp(1200)), out)
    np.testing.assert_array_equal(out, 2 * plain)
    base, expected = ramp(1200), ramp(1200)
    np.asarray(view(expected))[...] = 2 * plain
    launch(plain, view(base))
    np.testing.assert_array_equal(base, expected)


def test_layouts_in_turn(device):
    layouts = [
        lambda: ramp(5, 35),
        lambda: ramp(5, 40)[:, :35],
        lambda: ramp(35, 5).T,
    ]
    kernel = sk.kernel(twice2)
    for make_x, make_out in [*itertools.product(layouts, repeat=2)] * 2:
        for x, out in [(make_x(), make_out())] * 2 + [(ramp(5, 35), ramp(5, 35))]:
            kernel.over((35, 5))(x, out)
            np.testing.assert_array_equal(out, 2 * x)


@pytest.mark.parametrize(
    "x",
    [
        np.broadcast_to(ramp(35), (5, 35)),
        np.broadcast_to(ramp(5, 1), (5, 35)),
        sliding_window_view(ramp(39), 35),
    ],
    ids=["rows", "columns", "windows"],
)
def test_an_array_that_overlaps_itself(fresh, x):
    kernel, out = fresh(twice2, ramp(1, 1), ramp(1, 1)), ramp(5, 35)
    kernel.over((35, 5))(x, out)
    np.testing.assert_array_equal(out, 2 * x)
    with pytest.raises(sk.LaunchError):
        kernel.over((35, 5))(out, as_strided(ramp(40), x.shape, x.strides))


def test_a_memory_map(fresh, tmp_path):
    kernel, path = fresh(twice, ramp(4), ramp(4)), tmp_path / "data"
    kernel.over(1024)(ramp(1024), np.memmap(path, np.float32, "w+", shape=1024))
    mapped, out = np.memmap(path, np.float32, "r"), ramp(1024)
    kernel.over(1021)(mapped[3:], out)
    np.testing.assert_array_equal(out[:1021], 4 * ramp(1024)[3:])
    for view in (mapped, np.asarray(mapped)):
        with pytest.raises(sk.LaunchError, match="read-only"):
            kernel.over(1024)(out, view)


@STRAY
def test_an_empty_array_has_no_element(fresh, verify, error):
    kernel, base = fresh(twice, ramp(4), ramp(4), verify=verify), ramp(4)
    for args in [(base[:0], ramp(4)), (ramp(4), base[:0]), (base[:0], base[:0])]:
        with pytest.raises(error):
            kernel.over(1)(*args)
    assert base.tolist() == [1, 2, 3, 4]


def test_a_bool_array_whose_bytes_are_not_one(fresh):
    def count(flags: Array[bool], out: Array[i32]):
        out[sk.global_idx.x] = i32(flags[sk.global_idx.x])

    flags, out = np.array([0, 1, 2, 255], np.uint8).view(bool), np.zeros(4, np.int32)
    fresh(count, flags, out).over(4)(flags, out)
    assert out.tolist() == [0, 1, 1, 1]


def ends(x: Array2[u8], out: Array[i64]):
    out[0], out[1], out[2] = i64(x[0, 0]), i64(x[-1, -1]), i64(x[x.shape[0] - 1, sk.global_idx.x])


@pytest.mark.parametrize("shape", [(1, 2**31), (2**31 + 1, 1), (2**16, 2**15 + 1)], ids=str)
def test_a_huge_array_needs_i64(fresh, shape):
    x, out = np.zeros(shape, np.uint8), np.zeros(3, np.int64)  # its pages are never touched
    x[0, 0], x[-1, 0], x[-1, -1] = 1, 2, 3
    small = ramp(1, 1, dtype=np.uint8)
    with pytest.raises(sk.LaunchError, match="i64"):
        fresh(ends, small, out).over(1)(x, out)
    fresh(ends, small, out, index=i64).over(1)(x, out)
    assert out.tolist() == [x[0, 0], x[-1, -1], x[-1, 0]]


def test_byte_offsets_are_64_bit(fresh):
    far = np.zeros(2**30 + 40, np.float32)[:: 2**25]  # its pages are never touched
    kernel, out = fresh(twice, ramp(1), ramp(1)), ramp(33)
    kernel.over(33)(ramp(33), far)
    kernel.over(33)(far[::-1], out)
    np.testing.assert_array_equal(out, 4 * ramp(33)[::-1])


def storing(name):
    type_ = bool if name == "bool" else getattr(sk, name)

    def store(value: type_, out: Array[type_]):
        out[0] = value

    return store


class Colour(enum.IntEnum):
    RED = 3


NOT_NUMBERS = [None, "1", b"1", 1j, np.complex64(1), [1], np.ones(1), np.timedelta64(1), int]
NOT_NUMBERS += [Fraction(1, 2), Decimal(1)]


def scalar_cases(name):
    """Values that the type takes, and values that it does not."""
    dtype = DTYPES[name]
    if name == "bool":
        return [True, False, np.True_, np.False_], [2, -1, 0.5, np.int8(2)]
    if name in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        edges = {sign * 2**bits + d for bits in (7, 8, 15, 16, 31, 32, 63, 64) for d in (-1, 0, 1)
                 for sign in (-1, 1)} | {-1, 0, 10**5000}  # fmt: skip
        typed = [t.type(v) for t in map(DTYPES.get, INTEGERS) for v in edges
                 if np.iinfo(t).min <= v <= np.iinfo(t).max]  # fmt: skip
        values = [*edges, *typed, np.longlong(5), Colour.RED]
        good = [v for v in values if low <= int(v) <= high]
        bad = [v for v in values if not low <= int(v) <= high]
        return good, [*bad, 1.0, 1.5, math.nan, np.float32(1), np.float64(1)]
    most = float(np.finfo(dtype).max)
    good = [0.1, -0.0, 1e-40, 5e-324, most, -most, math.inf, -math.inf, math.nan, 3, -(2**53)]
    good += [2**24 + 1, 2**53 + 1, 2**63, 2**100, np.float32(0.1), np.float64(0.1), np.float16(0.1)]
    good += [np.int8(-3), np.uint64(2**64 - 1), np.float32("inf"), 3.4028235e38]
    too_large = [3.4028236e38, -1e39, np.float64(1e300), 2**128] if name == "f32" else []
    return good, [*too_large, 2**1024, -(10**5000)]


@pytest.mark.parametrize("name", breadth.part(DTYPES, "i32", "u64", "i8", "f32", "f64", "bool"))
def test_scalars(fresh, name):
    dtype, (good, bad) = DTYPES[name], scalar_cases(name)
    out = np.zeros(1, dtype)
    kernel = fresh(storing(name), dtype.type(1), out)
    for value in [*bad, *NOT_NUMBERS]:
        out[0] = 0
        with pytest.raises(sk.LaunchError, match="`value`"):
            kernel.over(1)(value, out)
        assert out[0] == 0
    for value in good:
        kernel.over(1)(value, out)
        assert out.tobytes() == dtype.type(value).tobytes(), repr(value)


@pytest.mark.parametrize("name", DTYPES)
def test_each_array_type_takes_its_own_dtype_alone(fresh, name):
    one = DTYPES[name].type(1)
    kernel = fresh(storing(name), one, np.zeros(1, DTYPES[name]))
    for dtype in map(np.dtype, "?bBhHiIlLqQefdg"):
        out = np.zeros(1, dtype)
        if dtype == DTYPES[name]:
            kernel.over(1)(one, out)
            assert out[0] == 1
        else:
            with pytest.raises(sk.LaunchError):
                kernel.over(1)(one, out)


def test_tiny_scalars_under_strict_numpy_errors(fresh):
    out = np.ones(1, np.float32)
    kernel = fresh(storing("f32"), 1.0, out)
    with np.errstate(all="raise"):
        kernel.over(1)(1e-60, out)
    assert out[0] == 0


def test_many_parameters_of_mixed_widths(fresh, load):
    names = [*DTYPES] * 4
    params = ", ".join(f"s{k}: {n}, a{k}: Array[{n}]" for k, n in enumerate(names))
    body = "; ".join(f"a{k}[0] = s{k}" for k in range(len(names)))
    function = load(f"def k({params}):\n    {body}").k

    def arguments(start):
        values = [DTYPES[n].type(start + k).item() for k, n in enumerate(names)]
        return values, [np.zeros(1, DTYPES[n]) for n in names]

    kernel = fresh(function, *itertools.chain(*zip(*arguments(0), strict=True)))
    values, arrays = arguments(50)
    kernel.over(1)(*itertools.chain(*zip(values, arrays, strict=True)))
    assert [a[0] for a in arrays] == values


def shuffle(a: Array[f32], b: Array[f32], c: Array[f32]):
    i = sk.global_idx.x
    before = c[i]
    a[i] = b[i] + 1
    b[i] = b[i] * 2 + c[i]
    a[i] += c[i] + before


@pytest.mark.parametrize(
    "view",
    breadth.interpreted([lambda a: a, lambda a: a[:], lambda a: a[::-1]]),
    ids=["same", "equal", "reversed"],
)
def test_one_array_passed_more_than_once(device, view):
    kernel = sk.kernel(shuffle)
    patterns = [(0, 1, 2), (0, 0, 2), (0, 1, 0), (0, 1, 1), (0, 0, 0)]
    for pattern in itertools.chain(*itertools.product(patterns, repeat=2)):
        found, expected = ([ramp(37) * k for k in (1, 3, 5)] for _ in range(2))
        kernel.over(37)(*(view(found[k]) for k in pattern))
        a, b, c = (expected[k] for k in pattern)
        before = c.copy()
        a[:] = b + 1
        b[:] = b * 2 + c
        a += c + before
        np.testing.assert_array_equal(found, expected, err_msg=str(pattern))


def test_a_read_only_view_of_the_written_array(fresh):
    a = ramp(37)
    fresh(twice, ramp(1), ramp(1)).over(37)(read_only(a[:]), a)
    np.testing.assert_array_equal(a, 2 * ramp(37))


def serial(x: Array[f32], out: Array[f32]):
    for i in range(min(len(x), len(out))):
        out[i] = x[i] + x[0]


SLICES = [np.s_[:20], np.s_[1:21], np.s_[19:39], np.s_[20:], np.s_[:5], np.s_[::2], np.s_[1::2]]
SLICES += [np.s_[19::-1], np.s_[:1], np.s_[:]]


def test_an_overlap_is_right_or_refused_and_neighbours_run(fresh):
    kernel = fresh(serial, ramp(1), ramp(1))
    for read, written in itertools.product(SLICES, repeat=2):
        found, expected = ramp(40), ramp(40)
        try:
            kernel.over(1)(found[read], found[written])
        except sk.LaunchError:
            assert read != written and np.shares_memory(found[read], found[written])
        else:
            serial(expected[read], expected[written])
        np.testing.assert_array_equal(found, expected, err_msg=f"{read}, {written}")


def test_an_overlap_between_types_or_ranks_is_right_or_refused(fresh):
    def pun(wide: Array2[f64], narrow: Array[u8], out: Array[f64]):
        before = wide[0, 0]
        narrow[0] = 64
        out[0] = wide[0, 0] - before

    kernel = fresh(pun, np.ones((1, 1)), np.ones(1, np.uint8), np.ones(1))
    for offset in (0, 7):
        found, expected = (
            (w, w.view(np.uint8)[0, offset:], np.ones(1)) for w in np.ones((2, 1, 1))
        )
        try:
            kernel.over(1)(*found)
        except sk.LaunchError:
            continue
        pun(*expected)
        assert found[2] == expected[2]


def test_arrays_that_are_only_read_may_overlap(fresh):
    def add(a: Array[f32], b: Array[f32], out: Array[f32]):
        out[sk.global_idx.x] = a[sk.global_idx.x] + b[sk.global_idx.x]

    kernel, x, out = fresh(add, ramp(1), ramp(1), ramp(1)), ramp(38), ramp(37)
    for a, b in [(x[1:], x[:-1]), (x, x), (x, x[::-1])]:
        kernel.over(37)(a, b, out)
        np.testing.assert_array_equal(out, a[:37] + b[:37])


CONDITIONS = [
    "n <= len(out)",
    "0 < n < 5 or n == -3",
    "len(out) >= sk.global_dim.x",
    "sk.grid_dim.x * sk.block_dim.x == len(out)",
    "sk.block_dim.x == 2",
    "len(out) % n == 0",
    "n // 2 == -2",
    "s > 0.25",
    "not s <= 0.25",
]


@pytest.mark.parametrize("condition", breadth.interpreted(CONDITIONS))
def test_preconditions_are_checked_at_every_launch(device, load, condition):
    kernel = load(f"""
        @sk.kernel
        def k(n: i32, s: f32, out: Array[i32]):
            assert {condition}
            sk.atomic_add(out, 0, 1)
    """).k
    cases = itertools.product([4, -3, 0, 9, 2], [0.5, math.nan, 0.25], [4, 8], [(2, 2), (2, 4)])
    for n, s, length, (grid, block) in cases:
        out = np.zeros(length, np.int32)
        text = condition.replace("sk.global_dim.x", "grid * block").replace("_dim.x", "")
        try:
            names = {"n": n, "s": s, "out": out, "grid": grid, "block": block}
            holds = eval(text.replace("sk.", ""), names)
        except ZeroDivisionError:
            with pytest.raises((sk.LaunchError, sk.KernelFault)):
                kernel[grid, block](n, s, out)
            assert out[0] == 0
            continue
        if holds:
            kernel[grid, block](n, s, out)
        else:
            with pytest.raises(sk.LaunchError):
                kernel[grid, block](n, s, out)
        assert out[0] == holds * grid * block


def test_a_launch_keeps_no_reference_to_its_arguments(fresh):
    x, out = ramp(4), ramp(4)
    kernel = fresh(twice, x, out)
    before = sys.getrefcount(x), sys.getrefcount(out)
    for _ in range(20):
        kernel.over(4)(x, out)
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before
