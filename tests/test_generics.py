"""Kernels that are compiled for their arguments."""

import numpy as np
import pytest

import breadth
import surak as sk

SOURCE = """
from collections.abc import Callable
from typing import TypeVar
T = TypeVar("T")
F = TypeVar("F", f32, f64)
@sk.record
class P:
    x: i32
@sk.record
class Q:
    x: i32
@sk.func
def plus(a, b): return a + b
@sk.func
def times(a, b): return a * b
@sk.kernel
def fill(a: Array[T], x: T):
    a[sk.global_idx.x] = x
@sk.kernel
def loose(a, x):
    a[0] = x
@sk.kernel
def copy(a: Array[T], b: Array[T]):
    b[0] = T(a[0])
@sk.kernel
def halve(a: Array[F]):
    a[0] /= 2
@sk.kernel
def apply(a: Array, op: Callable[..., int]):
    a[0] = op(a[1], a[2])
@sk.kernel
def constant(a: Array[f64], c: sk.Const[float]):
    a[0] = c
@sk.kernel
def sized(a: Array[i32], n: sk.Const[int]):
    s = sk.local(i32, n)
    a[0] = len(s)
@sk.kernel
def field(a: Array[i32], p: sk.Const[P]):
    a[0] = p.x
@sk.kernel
def which(a: Array[i32], v: Array[T]):
    a[0] = 1 if isinstance(v[0], P) else 2
@sk.kernel
def pair(a: Array[f64], t):
    a[0] = f64(t[0]) + f64(t[1])
@sk.kernel
def cast(a: Array[f64], to):
    a[0] = f64(to(a[0]))
@sk.kernel
def both(a: Array[f64], x: T, y: T):
    a[0] = f64(x + y)
@sk.kernel
def widen(a: Array[f64], x):
    a[0] = f64(x)
"""


@pytest.fixture
def m(load):
    return load(SOURCE)


def result(kernel, dtype, *args):
    a = np.array([0, 3, 4], dtype)
    kernel.over(1)(a, *args)
    return a[0].item()


@pytest.mark.parametrize("name", breadth.interpreted(["fill", "loose"]))
def test_types_alternate(m, device, name):
    pairs = [("f4", 0.1), ("f8", 0.1), ("i4", -7), ("u4", 2**32 - 1), ("i8", 2**40), ("f4", 3)]
    pairs += [("?", True), ("u8", 2**64 - 1)]
    if name == "fill":  # only a TypeVar makes a number narrow, or an int a float
        pairs += [("u1", 200), ("f8", 2**40 + 1), ("f2", 0.1)]
    for dtype, x in pairs * 2:
        assert result(getattr(m, name), dtype, x) == np.dtype(dtype).type(x).item()


@pytest.mark.parametrize(
    ("dtype", "bad"),
    [
        ("f4", np.float64(0.1)),
        ("f8", np.float32(0.1)),
        ("i4", np.int64(1)),
        ("i4", np.int8(1)),
        ("i4", 1.5),
        ("i4", True),
        ("i4", 2**31),
        ("u1", -1),
        ("f4", 1e300),
        ("f4", "text"),
        ("f4", None),
        ("f4", np.zeros(1, "f4")),
    ],
    ids=repr,
)
def test_disagreement_is_refused_cold_and_warm(m, dtype, bad):
    for _ in range(2):
        with pytest.raises((sk.LaunchError, sk.CompileError)):
            result(m.fill, dtype, bad)
        result(m.fill, dtype, np.dtype(dtype).type(1))


def test_type_variables_agree_and_keep_to_their_constraints(m, device):
    for _ in range(2):
        result(m.copy, "i4", np.zeros(1, "i4"))
        with pytest.raises(sk.LaunchError, match="u32"):
            result(m.copy, "i4", np.zeros(1, "u4"))
        result(m.halve, "f4")
        with pytest.raises(sk.LaunchError, match="i32"):
            result(m.halve, "i4")


def test_helpers_and_types_alternate(m, device):
    for op, expected in [(m.plus, 7), (m.times, 12), (max, 4), (sk.hypot, 5)] * 2:
        assert result(m.apply, "f4", op) == expected
    for to, expected in [(sk.u8, 255), (sk.i32, 300), (sk.f16, 300.5), (bool, 1)] * 2:
        a = np.array([300.6])
        m.cast.over(1)(a, to)
        assert a[0] == expected


def test_constants_alternate(m, device):
    for c in [0.0, -0.0, 0.1, np.float32(0.1).item(), float("inf")] * 2:
        assert repr(result(m.constant, "f8", c)) == repr(c)
    assert [result(m.sized, "i4", n) for n in (1, 5, 1, 5)] == [1, 5, 1, 5]


def test_a_constant_record_is_read_at_each_launch(m, device):
    p = m.P(1)
    assert result(m.field, "i4", p) == 1
    p.x = 2
    assert [result(m.field, "i4", q) for q in (m.P(1), p, m.P(1))] == [1, 2, 1]


def test_records_of_one_layout_stay_apart(m, device):
    for cls, expected in [(m.P, 1), (m.Q, 2)] * 2:
        assert result(m.which, "i4", sk.vector([cls(0)])) == expected
    with pytest.raises(sk.LaunchError, match=r"sk\.vector"):
        result(m.which, "i4", np.zeros(1, sk.dtype(m.P)))


def test_a_record_fills_a_generic_vector_of_variants(m, device):
    v = sk.vector([m.P(1), m.Q(2)])
    m.loose.over(1)(v, m.Q(5))
    assert list(v) == [m.Q(5), m.Q(2)]


def test_python_numbers_take_their_type_from_their_use(m, device):
    assert result(m.pair, "f8", (np.float64(0.1), np.int8(2))) == 2.1
    assert result(m.pair, "f8", (0.5, 2)) == 2.5
    assert result(m.both, "f8", 0.1, np.float64(0.2)) == 0.1 + 0.2
    assert result(m.both, "f8", np.uint8(200), 100) == 44
    assert result(m.both, "f8", 1, 0.5) == 1.5
    assert result(m.widen, "f8", 3) == 3


@pytest.mark.parametrize(
    ("name", "dtype", "bad"),
    [
        *(("apply", "f4", bad) for bad in (lambda a, b: a, 3, None, np.add, "plus", print)),
        *(("sized", "i4", bad) for bad in (0, -1, 1.5, "a", [1], np.zeros(1), 2**70)),
        *(("loose", "f4", bad) for bad in ([1], {}, 1j, np.complex64(1), (), object, 2**2000)),
        *(("loose", bad, 1) for bad in ("c8", "O", ">i4", "U1", "m8[s]")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_bad_arguments_are_errors(m, name, dtype, bad):
    with pytest.raises((sk.LaunchError, sk.CompileError)) as caught:
        result(getattr(m, name), dtype, bad)
    assert caught.value.file in (__file__, m.__file__)


def test_emit_and_check_take_arguments(m):
    with pytest.raises(sk.CompileError, match="args="):
        m.fill.emit("ir")
    assert "f64" in m.fill.emit("ir", args=(np.zeros(1), 1.0))
    assert "double" not in m.fill.emit("llvm", args=(np.zeros(1, "f4"), 1.0))
    with pytest.raises(sk.LaunchError):
        m.fill.emit("ir", args=())
    sk.check(m.apply, 1, 1, np.ones(3), m.plus, device="cpu")
    sk.check(m.fill, 1, 2, sk.vector([m.P(1), m.P(2)]), m.P(3), device="cpu")
