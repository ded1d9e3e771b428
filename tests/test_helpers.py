"""Helpers, and the names that kernels and helpers capture."""

import textwrap

import numpy as np
import pytest

import breadth
import surak as sk

HELPERS = """
import collections, dataclasses, enum, types
from typing import TypeVar
T = TypeVar("T")

@sk.func
def twice(v: T) -> T:
    return v + v
@sk.func
def larger(p: T, q: T) -> T:
    return p if p > q else q
@sk.func
def total(a: Array[T]) -> T:
    acc: T = 0
    for j in range(len(a)):
        acc += a[j]
    return acc
@sk.func
def third(v):
    return v / 3
@sk.func
def affine(v, /, scale=2, *, shift=1):
    return v * scale + shift
@sk.func
def ordered(p, q):
    if p < q:
        return p, q
    return q, p
@sk.func
def wide(v: i64) -> i64:
    return v << 32
@sk.func
def byte(v: i32) -> u8:
    return v
@sk.func
def countdown(v):
    steps = 0
    while v > 0:
        v -= 2
        steps += 1
    return steps
@sk.func
def find(a, wanted):
    for j in range(len(a)):
        if a[j] == wanted:
            return j
    return -1
@sk.func
def fill(a, v):
    for j in range(len(a)):
        a[j] = v + j
@sk.func
def same(v):
    return v
@sk.func
def scratch(v):
    own = sk.local(i32, 3)
    fill(own, v)
    return total(own)
@sk.func
def apply(f, v):
    return f(f(v))
@sk.func
def maybe(v, limit=None):
    if limit is None:
        return v
    return min(v, limit)
@sk.func
def swapped(pair):
    return pair[1], pair[0]
@sk.func
def leak_local():
    return sk.local(i32, 4)
@sk.func
def leak_shared():
    tile = sk.shared(i32, 4)
    return 1, (same(tile), 2)
@sk.func
def sometimes(v):
    if v > 0:
        return v
@sk.func
def ragged(v):
    if v > 0:
        return v, v
    return v
@sk.func
def either(p, q, c):
    if c:
        return p
    return q
@sk.func
def floats(a: Array[f32]):
    return a[0]
def plain(v):
    return v

class Config:
    size = 3
    class Inner:
        gain = 5
class Colour(enum.IntEnum):
    RED = 1
    BLUE = 4
@dataclasses.dataclass(frozen=True)
class Frozen:
    value: int
Point = collections.namedtuple("Point", "x y")
POINT, FROZEN, TABLE, NESTED = Point(2, 9), Frozen(6), (3, 1, 4, 1), ((1, 2), (3, 4))
SHORT, FLAG, MODE = np.int16(300), np.True_, "fast"
"""
THREADS = 19


def kernel_of(load, lines):
    body = textwrap.indent("\n".join(lines), "    ")
    head = "@sk.kernel\ndef k(a: Array[i32], out: Array2[f64]):\n    i = sk.global_idx.x\n"
    return load(f"{HELPERS}{head}{body}\n").k


CALLS = {
    "generic": [
        ("twice(i)", lambda i: 2 * i),
        ("twice(u8(i + 120))", lambda i: 2 * (i + 120) % 256),
        ("twice(f64(0.1))", lambda i: 0.2),
        ("twice(0.1)", lambda i: np.float32(0.2)),
        ("larger(i, 5)", lambda i: max(i, 5)),
        ("larger(f32(i), 2.5)", lambda i: max(i, 2.5)),
        ("total(a)", lambda i: 60),
        ("third(i)", lambda i: np.float32(i) / np.float32(3)),
        ("third(i64(i))", lambda i: i / 3),
        ("wide(i)", lambda i: i << 32),
        ("apply(twice, i)", lambda i: 4 * i),
        ("twice(twice(i) + twice(1))", lambda i: 4 * i + 4),
    ],
    "arguments and results": [
        ("affine(i)", lambda i: 2 * i + 1),
        ("affine(i, 3)", lambda i: 3 * i + 1),
        ("affine(i, shift=i, scale=5)", lambda i: 6 * i),
        ("maybe(i) + maybe(i, 4)", lambda i: i + min(i, 4)),
        ("ordered(i, 7)[0] * 100 + ordered(7, i)[1]", lambda i: min(i, 7) * 100 + max(i, 7)),
        ("swapped(swapped((i, 2.5)))[1]", lambda i: 2.5),
        ("countdown(i) * 100 + i", lambda i: (i + 1) // 2 * 100 + i),
        ("find(a, i * 10)", lambda i: i if i < 4 else -1),
        ("same(a)[i % 4]", lambda i: i % 4 * 10),
        ("scratch(i) - scratch(1)", lambda i: 3 * i - 3),
    ],
    "constants": [
        ("Config.size * Config.Inner.gain", lambda i: 15),
        ("math.pi * f64(1)", lambda i: np.pi),
        ("np.e * f64(1)", lambda i: np.e),
        ("i + Colour.BLUE", lambda i: i + 4),
        ("i == Colour.RED", lambda i: i == 1),
        ("POINT.y - POINT[0] + FROZEN.value", lambda i: 13),
        ("TABLE[i % len(TABLE)] + TABLE[-2]", lambda i: (3, 1, 4, 1)[i % 4] + 4),
        ("NESTED[1][i % 2]", lambda i: 3 + i % 2),
        ("i in TABLE", lambda i: i in (1, 3, 4)),
        ("SHORT * SHORT", lambda i: 90000 - 65536),
        ("1 if FLAG else 2", lambda i: 1),
        ("1 if MODE == 'fast' else missing", lambda i: 1),
    ],
}


@pytest.mark.parametrize("group", breadth.interpreted(CALLS))
def test_values(load, device, group):
    rows = CALLS[group]
    k = kernel_of(load, [f"out[{n}, i] = f64({text})" for n, (text, _) in enumerate(rows)])
    out = np.zeros((len(rows), THREADS))
    k.over(THREADS)(np.arange(0, 40, 10, dtype=np.int32), out)
    for (text, expected), found in zip(rows, out, strict=True):
        assert found.tolist() == [float(expected(i)) for i in range(THREADS)], text


def test_a_helper_writes_the_arrays_that_it_is_given(load, device):
    lines = [
        "own, tile = sk.local(i32, 2), sk.shared(i32, 3)",
        "fill(own, i)",
        "if i == 0:",
        "    fill(tile, 10)",
        "    fill(a, 7)",
        "sk.barrier()",
        "out[0, i] = total(own) + total(tile) + total(a)",
    ]
    out = np.zeros((1, THREADS))
    kernel_of(load, lines)[1, THREADS](np.zeros(2, np.int32), out)
    assert out[0].tolist() == [2 * i + 1 + 33 + 15 for i in range(THREADS)]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("leak_local()", "cannot leave"),
        ("leak_shared()", "cannot leave"),
        ("sometimes(i)", "without a value"),
        ("ragged(i)", "tuple"),
        ("either(a, sk.local(i32, 2), i > 0)", "array"),
        ("larger(f32(i), f64(i))", "f64"),
        ("wide(1.5)", "i64"),
        ("wide(a)", "array"),
        ("byte(i)", "u8"),
        ("floats(a)", "f32"),
        ("floats(i)", "Array"),
        ("total(out)", "Array2"),
        ("twice()", "missing"),
        ("twice(1, 2)", "too many"),
        ("affine(v=1)", "positional"),
        ("affine(1, 2, scale=2)", "multiple"),
        ("affine(1, offset=2)", "offset"),
        ("plain(i)", "sk.func"),
        ("1 + fill(a, 0)", "None"),
    ],
)
def test_refused_call(load, call, words):
    with pytest.raises(sk.CompileError) as caught:
        kernel_of(load, [f"v = {call}"]).emit("ir")
    assert f"v = {call}" in str(caught.value)
    assert words in str(caught.value)


REBINDABLE = """
import enum, types
N, ZERO, PAIR, LIST, DICT = 1, 0.0, (1, (2, 3)), [1, 2], {"key": 1}
TYPED, KIND, FAST, INNER = np.uint8(200), u8, True, 1
settings = types.ModuleType("settings")
settings.gain = 1
class Config:
    size = 1
class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2
Mode = enum.Enum("Mode", "A B")
LEVEL, MODE = Level.LOW, Mode.A
@sk.func
def one():
    return INNER
@sk.func
def two():
    return 2
@sk.func
def outer():
    return one()
@sk.func
def annotated(v):
    held: KIND = v
    return held + held
@sk.func
def abs_of(v):
    return abs(v)
@sk.func
def length():
    return len(sk.local(i32, N))
"""


@pytest.mark.parametrize(
    ("expression", "change", "before", "after"),
    [
        ("N", "N = 2", 1, 2),
        ("N * 3 // 2", "N = 1.5", 1, 2),
        ("sk.copysign(f64(1), ZERO)", "ZERO = -0.0", 1, -1),
        ("PAIR[1][0]", "PAIR = (1, (5, 3))", 2, 5),
        ("LIST[1]", "LIST[1] = 7", 2, 7),
        ("len(LIST)", "LIST.append(0)", 2, 3),
        ("DICT['key']", "DICT['key'] = 4", 1, 4),
        ("TYPED + TYPED", "TYPED = np.int16(200)", 144, 400),
        ("KIND(200) + KIND(200)", "KIND = i32", 144, 400),
        ("annotated(200)", "KIND = i32", 144, 400),
        ("1 if FAST else 2", "FAST = False", 1, 2),
        ("settings.gain", "settings.gain = 3", 1, 3),
        ("Config.size", "Config.size = 3", 1, 3),
        ("Config.size", "Config = types.SimpleNamespace(size=4)", 1, 4),
        ("LEVEL", "LEVEL = Level.HIGH", 1, 2),
        ("LEVEL.value", "LEVEL = Level.HIGH", 1, 2),
        ("1 if MODE == Mode.A else 2", "MODE = Mode.B", 1, 2),
        ("one()", "one = two", 1, 2),
        ("outer()", "one = two", 1, 2),
        ("outer()", "INNER = 9", 1, 9),
        ("abs_of(-1)", "abs = i32", 1, -1),
        ("length()", "N = 5", 1, 5),
    ],
)
def test_rebinding_takes_effect_at_the_next_launch(load, expression, change, before, after):
    module = load(f"{REBINDABLE}@sk.kernel\ndef k(out: Array[f64]):\n    out[0] = {expression}\n")
    out, launch = np.zeros(1), module.k.over(1)
    launch(out, device="interp")
    assert out[0] == before
    exec(change, vars(module))
    launch(out, device="interp")
    assert out[0] == after


def test_rebinding_a_closure_back_and_forth_between_warm_launches(device):
    @sk.func
    def gain():
        return factor

    @sk.kernel
    def k(out: sk.Array[sk.i32]):
        out[0] = gain()

    out, launch = np.zeros(1, np.int32), k.over(1)
    with pytest.raises(sk.CompileError, match="factor"):
        launch(out)
    for factor in (1, 1, 1, 2, 2, 1, 2):
        launch(out)
        assert out[0] == factor
    factor = "text"
    with pytest.raises(sk.CompileError):
        launch(out)


def test_a_local_annotation_may_name_a_closure_value():
    def make(kind):
        @sk.kernel
        def k(out: sk.Array[sk.i32]):
            held: kind = 200
            out[0] = held + held

        return k

    out = np.zeros(1, np.int32)
    for kind, expected in ((sk.u8, 144), (sk.i32, 400)):
        make(kind).over(1)(out, device="interp")
        assert out[0] == expected
