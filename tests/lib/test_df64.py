"""df64 against mpmath. With `--campaign -s -k measure` it prints the manual's figures."""

import itertools
import math
import operator
import pickle

import numpy as np
import pytest
from double_floats import (
    ARITHMETIC,
    ELEMENTARY,
    PRECISE,
    arithmetic,
    arithmetic_cases,
    bits,
    drawn,
    each_function,
    each_operation,
    elementary,
    elementary_cases,
    measured,
    normal,
    on_each,
    packed,
    run,
    values,
)

import surak as sk
from surak import Array, Array2, f32, f64
from surak.interp.arithmetic import OPERATIONS
from surak.lib import df64
from surak.testing import assert_verdicts

PROMISED = 44
KEPT, FLUSHED = -100, -78  # the least exponent of the promise, by what becomes of subnormals
GREATEST = float(np.finfo(np.float32).max)
SPECIAL = [0.0, -0.0, 1.5, -3.0, 2.0**127, -(2.0**127), math.inf, -math.inf, math.nan]

usually_on_the_host, usually_interpreted = on_each("interp", "cpu"), on_each("interp")


def least_on(device):
    return FLUSHED if device == "emulated-wgsl" else KEPT


def hold(found):
    assert all(right >= PROMISED for right in found.values()), found


def assert_same_floats(found, wanted):
    """With the sign of each zero."""
    assert list(map(repr, np.ravel(found).tolist())) == list(map(repr, np.ravel(wanted).tolist()))


@pytest.mark.parametrize("device", ["interp"], indirect=True)
def test_each_operation_has_44_bits(device):
    unproved = sk.kernel(verify="off")(each_operation)
    hold(measured(unproved, arithmetic_cases, 100, KEPT))


@usually_on_the_host
def test_arithmetic_and_functions_have_44_bits(device):
    n = 20 if device == "emulated-ptx" else 100
    hold(measured(arithmetic, arithmetic_cases, n, least_on(device)))
    hold(measured(elementary, elementary_cases, n, least_on(device)))


@pytest.mark.campaign
@on_each()
def test_measure(device):
    n = 100 if device == "emulated-ptx" else 5000
    found = measured(arithmetic, arithmetic_cases, n, least_on(device))
    found |= measured(elementary, elementary_cases, n, least_on(device))
    print(device, {name: math.floor(10 * right) / 10 for name, right in found.items()})
    hold(found)


def test_kernels_that_use_it_are_proved():
    assert_verdicts(arithmetic, block=256)
    assert_verdicts(elementary, block=256)


@on_each("cpu")
def test_fastmath_leaves_it_alone(device):
    kernel = sk.kernel(fastmath=True, verify="off")(each_operation)
    hold(measured(kernel, arithmetic_cases, 20, least_on(device)))


def test_fastmath_relaxes_nothing_in_the_functions():
    assert ".relaxed" not in sk.kernel(fastmath=True, verify="off")(each_function).emit("ir")


def test_fastmath_still_reaches_the_kernel_s_own_arithmetic():
    @sk.kernel(fastmath=True, verify="off")
    def k(x: Array[f32], out: Array[df64]):
        out[0] = out[0] * (x[0] - x[1]) + x[2] / x[3]

    relaxed = [word for word in k.emit("ir").replace("(", " ").split() if ".relaxed" in word]
    assert sorted(relaxed) == ["div.relaxed.f32", "sub.relaxed.f32"]


@pytest.mark.parametrize("device", ["interp"], indirect=True)
def test_it_holds_where_quotients_and_roots_are_3_ulp_out(device, monkeypatch):
    rng, moved = np.random.default_rng(0), set()

    def roughly(function):
        def rough(*operands):
            right = function(*operands)
            moved.add(function)
            off = right.view(np.int32) + rng.choice(np.int32([-3, 3]), right.shape)
            return np.where(np.isfinite(right) & (abs(right) > 1e-40), off.view(f32), right)

        return rough

    monkeypatch.setitem(OPERATIONS, "div", roughly(np.divide))
    monkeypatch.setitem(OPERATIONS, "sqrt", roughly(np.sqrt))
    hold(measured(sk.kernel(verify="off")(each_operation), arithmetic_cases, 100, KEPT))
    assert moved == {np.divide, np.sqrt}


@usually_on_the_host
def test_special_values_behave_as_those_of_f32(device):
    a, b = np.float32(list(itertools.product(SPECIAL, SPECIAL))).T
    with np.errstate(all="ignore"):
        wanted = np.array([a + b, a - b, a * b, a / b, np.sqrt(abs(a))])
    found = run(arithmetic, packed(a), packed(b))
    is_normal = ~((0 < abs(wanted)) & (abs(wanted) < 2.0**-126))
    assert_same_floats(found["hi"][is_normal], wanted[is_normal])
    assert not found["lo"][~np.isfinite(wanted) | (wanted == 0)].any()


@usually_on_the_host
def test_special_values_of_the_functions(device):
    x = np.array([0.0, -0.0, 1.0, -1.0, 89.0, -105.0, 200.0, -200.0, math.inf, -math.inf, math.nan])
    with np.errstate(all="ignore"):
        wanted = np.float32([np.exp(x), np.log(x), np.sin(x), np.cos(x)])
    found = run(elementary, packed([x] * 4))
    assert_same_floats(found["hi"], wanted)
    assert not found["lo"][~np.isfinite(wanted) | (wanted == 0)].any()


@usually_on_the_host
def test_low_parts_alone_can_overflow(device):
    a = normal([GREATEST, -GREATEST, GREATEST], np.array([0.8, -0.8, 0.8]) * 2.0**103)
    b = normal([0.8 * 2.0**103, -0.8 * 2.0**103, 1.0], [0.0, 0.0, 2.0**-25])
    found = df64.unpack(run(arithmetic, a, b))
    assert found[0, :2].tolist() == [math.inf, -math.inf] and found[2, 2] == math.inf


@usually_on_the_host
def test_the_top_of_the_range(device):
    rng = np.random.default_rng(1)
    a, b = drawn(rng, np.full(60, 126)), drawn(rng, rng.integers(-1, 1, 60))
    a = packed(np.clip(2 * df64.unpack(a), -GREATEST, GREATEST))
    a[:2] = packed([GREATEST, -GREATEST])
    out = run(arithmetic, a, b)
    for row, operation in zip(out, ARITHMETIC.values(), strict=True):
        triples = zip(values(a), values(b), values(row), strict=True)
        for given, true, found in ((x, operation(x, y), z) for x, y, z in triples):
            is_last = max(abs(given), abs(true)) > 2.0**128 * (1 - 2.0**-21)
            if PRECISE.isinf(found):
                assert true * PRECISE.sign(found) > 2.0**128 * (1 - 2.0**-21)
            else:
                assert abs(found / true - 1) < 2.0 ** -(21 if is_last else PROMISED)


@usually_on_the_host
def test_underflow_costs_a_bit_for_each_power_of_two(device):
    rng = np.random.default_rng(2)
    a, b = drawn(rng, rng.integers(-125, -70, 60)), drawn(rng, rng.integers(-3, 4, 60))
    for row, operation in zip(
        run(arithmetic, a, b)[2:], list(ARITHMETIC.values())[2:], strict=True
    ):
        for x, y, found in zip(values(a), values(b), values(row), strict=True):
            short = max(1, 2.0 ** least_on(device) / min(abs(x), abs(operation(x, y))))
            assert abs(found / operation(x, y) - 1) < 2.0**-PROMISED * short


@usually_on_the_host
def test_large_angles_fade_and_stay_in_range(device):
    x = drawn(np.random.default_rng(3), np.arange(20, 127))
    x[-2:] = packed([GREATEST, -GREATEST])
    out = run(elementary, np.stack([x] * 4))
    for row, name in zip(out[2:], ("sin", "cos"), strict=True):
        for angle, found in zip(values(x), values(row), strict=True):
            assert abs(found) <= 1
            assert abs(found - ELEMENTARY[name](angle)) < max(2.0**-44, abs(angle) * 2.0**-68)


@usually_interpreted
def test_comparisons_see_the_low_part(device):
    @sk.kernel
    def k(a: Array[df64], b: Array[df64], tests: Array2[bool], out: Array2[df64]):
        i = sk.global_idx.x
        x, y = a[i], b[i]
        tests[0, i], tests[1, i], tests[2, i] = x < y, x <= y, x > y
        tests[3, i], tests[4, i], tests[5, i] = x >= y, x == y, x != y
        tests[6, i], tests[7, i] = 0.1 < x, x == 0.1
        out[0, i], out[1, i], out[2, i], out[3, i] = x.min(y), x.max(y), abs(x), -(+x)
        out[4, i], out[5, i] = min(x, y), max(x, y)

    numbers = [0.0, 0.1, 0.1 + 1e-12, 0.1 - 1e-12, -0.1, -0.1 - 1e-12, math.inf, math.nan]
    pairs = packed(np.transpose(list(itertools.product(numbers, numbers))))
    (a, b), tenth = df64.unpack(pairs), df64.unpack(df64.pack(0.1))
    tests, out = np.zeros((8, len(a)), bool), packed(np.zeros((6, len(a))))
    k.over(len(a))(*pairs, tests, out)
    orders = operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne
    np.testing.assert_array_equal(
        tests, [*(order(a, b) for order in orders), tenth < a, a == tenth]
    )
    found = df64.unpack(out)
    assert_same_floats(found[:4], [np.minimum(a, b), np.maximum(a, b), abs(a), -a])
    assert_same_floats(found[4:], found[:2])


@usually_interpreted
def test_literals_keep_their_digits(device):
    @sk.kernel
    def k(x: df64, out: Array[df64]):
        out[0], out[1], out[2], out[3] = x * 0.1, math.pi - x, 1e-3 / x, 2**40 + 1 + x
        out[4], out[5] = df64.of(-(2**24) - 1), sk.fma(x, 0.7, 1 / 3)
        out[6], out[7], out[8] = df64.of(-0.0), x + math.inf, df64.of(1.1e-37)

    out = packed(np.zeros(9))
    k.over(1)(df64.pack(3), out)
    true = [3 * 0.1, math.pi - 3, 1e-3 / 3, 2**40 + 4, -(2**24) - 1, 3 * 0.7 + 1 / 3]
    assert bits(out[:6], true) >= PROMISED
    assert_same_floats(out["hi"][6:], np.float32([-0.0, math.inf, 1.1e-37]))


@sk.kernel(overflow="trap")
def convert(x: Array, out: Array[df64]):
    out[sk.global_idx.x] = df64.of(x[sk.global_idx.x])


def converted(x):
    out = packed(np.zeros(len(x)))
    convert.over(len(x))(x, out)
    return out


@usually_interpreted
@pytest.mark.parametrize("kind", ["i1", "i4", "u4", "i8", "u8"])
def test_integers_keep_46_bits(device, kind):
    least, most = np.iinfo(kind).min, np.iinfo(kind).max
    rng = np.random.default_rng(4)
    spread = rng.integers(least, most, 200, kind) >> rng.integers(0, 24, 200).astype(kind)
    x = np.concatenate(
        [np.array([least, least + 1, 0, 1, most - 64, most - 1, most], kind), spread]
    )
    if x.itemsize <= 4:
        assert np.array_equal(converted(x), packed(x))
    else:
        assert bits(converted(x), x.tolist()) >= 46


@usually_interpreted
def test_floats_convert_in_kernels_as_on_the_host(device):
    @sk.kernel
    def back(x: Array[df64], out: Array):
        out[sk.global_idx.x] = x[sk.global_idx.x].to(out.dtype)

    wide = np.array([*SPECIAL, 1e300, -1e-300, *np.random.default_rng(5).normal(size=50)])
    for real in (f32,) if device == "emulated-wgsl" else (f32, f64):
        with np.errstate(over="ignore"):
            x, out = wide.astype(real), np.zeros(len(wide), real)
            back.over(len(x))(packed(wide), out)
            assert_same_floats(out, df64.unpack(packed(wide)).astype(real))
        assert_same_floats(df64.unpack(converted(x)), df64.unpack(packed(x)))


@usually_interpreted
def test_a_sum_of_products_of_f32_loses_nothing_to_f32(device):
    @sk.kernel
    def dot(x: Array[f32], y: Array[f32], out: Array[df64]):
        total = df64.of(0)
        for i in range(len(x)):
            total = sk.fma(df64.of(x[i]), y[i], total)
        out[0] = total

    x, y = np.random.default_rng(6).random((2, 100), f32)
    out = sk.zeros(1, df64, layout="soa")
    dot.over(1)(x, y, out)
    assert bits(np.array(out), [math.fsum(x.astype(f64) * y)]) >= PROMISED


def test_packing_keeps_48_bits_in_normal_pairs():
    rng = np.random.default_rng(7)
    nearly_a_tie = 1 + 2.0**-23 + 2.0**-24 - 2.0**-52
    x = np.append(rng.normal(size=999) * np.exp2(rng.integers(-80, 120, 999)), nearly_a_tie)
    x = x.reshape(10, 100).T
    pairs = np.array(df64.pack(x))
    assert np.array_equal(pairs["hi"] + pairs["lo"], pairs["hi"])
    assert abs(df64.unpack(pairs) / x - 1).max() <= 2.0**-48
    assert_same_floats(df64.unpack(df64.pack([*SPECIAL, -1e39])), [*SPECIAL, -math.inf])
    assert df64.unpack(pickle.loads(pickle.dumps(df64.pack(2**40 + 1)))) == 2**40 + 1
    assert df64.unpack(df64.pack([])).shape == (0,)


@pytest.mark.parametrize("bad", ["1.5", [1j], None, df64.pack([1.0])])
def test_only_real_numbers_are_packed(bad):
    with pytest.raises(sk.LaunchError, match="only real numbers"):
        df64.pack(bad)


def test_only_pairs_are_unpacked():
    with pytest.raises(sk.LaunchError, match="holds float64"):
        df64.unpack(np.ones(2))
