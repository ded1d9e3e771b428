"""Hard operands for df64, kernels that apply each operation, and errors by mpmath."""

import functools
import operator

import mpmath
import numpy as np
import pytest

import surak as sk
from devices import EXECUTABLE, on
from surak import Array, Array2
from surak.lib import df64

PRECISE = mpmath.mp.clone()
PRECISE.prec = 320  # a pair's parts may be 277 bits apart

ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "sqrt": lambda a, _: PRECISE.sqrt(abs(a)),
}
ELEMENTARY = {"exp": PRECISE.exp, "log": PRECISE.log, "sin": PRECISE.sin, "cos": PRECISE.cos}


def each_operation(a: Array[df64], b: Array[df64], out: Array2[df64]):
    assert sk.global_dim.x <= len(a) == len(b) == out.shape[1] and out.shape[0] == 5
    i = sk.global_idx.x
    out[0, i] = a[i] + b[i]
    out[1, i] = a[i] - b[i]
    out[2, i] = a[i] * b[i]
    out[3, i] = a[i] / b[i]
    out[4, i] = sk.sqrt(abs(a[i]))


def each_function(x: Array2[df64], out: Array2[df64]):
    assert sk.global_dim.x <= x.shape[1] == out.shape[1] and x.shape[0] == out.shape[0] == 4
    i = sk.global_idx.x
    out[0, i] = sk.exp(x[0, i])
    out[1, i] = sk.log(x[1, i])
    out[2, i] = sk.sin(x[2, i])
    out[3, i] = sk.cos(x[3, i])


arithmetic, elementary = sk.kernel(each_operation), sk.kernel(each_function)


def run(kernel, *operands):
    out = np.zeros((5 if len(operands) == 2 else 4, operands[0].shape[-1]), sk.dtype(df64))
    kernel.over(out.shape[1])(*operands, out)
    return out


def packed(values):
    return np.array(df64.pack(values))


def normal(high, low):
    """The normal pair of each sum, given that `low` is the smaller."""
    pairs = np.empty(np.shape(high), sk.dtype(df64))
    high, low = np.float32(high), np.float32(low)
    pairs["hi"] = high + low
    pairs["lo"] = low - (pairs["hi"] - high)
    return pairs


def drawn(rng, exponents):
    """Many have digits that are nearly all ones or zeros, or a low part that is nearly a tie."""
    n = len(exponents)
    near = rng.integers(0, 4, n)
    digits = np.choose(
        rng.integers(0, 4, n), [near, 2**23 - 1 - near, *rng.integers(0, 2**23, (2, n))]
    )
    digits |= rng.choice([0, 0, 0, 0xFFF], n)
    high = rng.choice([-1, 1], n) * np.ldexp(1 + digits * 2.0**-23, exponents)
    sizes = [0, 1, 1 - rng.random(n) / 64, rng.random(n), np.exp2(-40 * rng.random(n))]
    low = rng.choice([-1, 1], n) * np.choose(rng.choice(5, n, p=[0.1, 0.1, 0.3, 0.4, 0.1]), sizes)
    return normal(high, np.ldexp(low, exponents - 24))


def operands(n, least, most=125):
    """Five groups of n: of like size, cancelling, neighbours, of any size, and at the ends."""
    rng = np.random.default_rng(n)
    ends = [least, least + 1, least // 2, 0, most // 2, most - 1, most]
    near, wide = rng.integers(-13, 14, (4, n)), rng.integers(least, most + 1, (2, n))
    a = [drawn(rng, e) for e in (*near[:3], wide[0], rng.choice(ends, n))]
    ulps = np.spacing(a[1]["hi"]) * rng.integers(-1, 2, n)
    cancelling = normal(ulps - a[1]["hi"], drawn(rng, near[1])["lo"])
    neighbours = normal(a[2]["hi"], np.nextafter(a[2]["lo"], np.float32(1)))
    b = [drawn(rng, near[3]), cancelling, neighbours, drawn(rng, wide[1])]
    return np.concatenate(a), np.concatenate([*b, drawn(rng, rng.choice(ends, n))])


def arguments(n, least):
    """Three groups of n for each function: any, near 0 or 1, and where its reduction cancels."""
    rng = np.random.default_rng(n)
    small, counts = drawn(rng, rng.integers(-30, 2, n)), np.exp2(19 * rng.random(n)).astype(int)
    positive = drawn(rng, rng.integers(least, 126, n))
    positive = normal(abs(positive["hi"]), positive["lo"])
    near_one = normal(np.ones(n), drawn(rng, rng.integers(-50, -1, n))["hi"])
    angles = [drawn(rng, rng.integers(-1, 20, n)), small, _nearest(counts * (PRECISE.pi / 2))]
    halves = rng.integers(2 * least, 250, (2, n)) / 2
    rows = [
        [packed(rng.uniform(least * 0.69, 87, n)), small, packed(halves[0] * np.log(2))],
        [positive, near_one, packed(np.exp2(halves[1] // 25 / 2) * rng.normal(1, 0.01, n))],
        angles,
        angles,
    ]
    return np.stack([np.concatenate(row) for row in rows])


def _nearest(numbers):
    high = np.float32([float(number) for number in numbers])
    return normal(high, [float(number - float(h)) for number, h in zip(numbers, high, strict=True)])


def values(pairs):
    return [PRECISE.mpf(high) + low for high, low in pairs.tolist()]


def bits(pairs, true, least=-149, most=128):
    """The fewest bits that are right, where the true result's size is between two powers of two."""
    errors = [
        float(abs(found / wanted - 1)) if wanted else float(found != 0)
        for found, wanted in zip(values(pairs), true, strict=True)
        if not wanted or 2.0**least <= abs(wanted) < 2.0**most
    ]
    assert len(errors) > len(true) / 2
    return -np.log2(np.max(errors))  # which keeps a NaN


@functools.cache
def arithmetic_cases(n, least):
    a, b = operands(n, least)
    x, y = values(a), values(b)
    return (a, b), {name: list(map(f, x, y)) for name, f in ARITHMETIC.items()}


@functools.cache
def elementary_cases(n, least):
    x = arguments(n, least)
    rows = zip(ELEMENTARY.items(), x, strict=True)
    return (x,), {name: list(map(f, values(row))) for (name, f), row in rows}


def measured(kernel, cases, n, least):
    """The bits of each operation. Every result must be a normal pair."""
    given, true = cases(n, least)
    out = run(kernel, *given)
    large = out[np.isfinite(out["hi"]) & (abs(out["hi"]) >= 2.0**least)]
    assert np.array_equal(large["hi"] + large["lo"], large["hi"])
    return {name: bits(row, true[name], least, 126) for name, row in zip(true, out, strict=True)}


def on_each(*by_default):
    """Every device that executes, and core WGSL in Chromium, which has no f64."""
    listed = on(*EXECUTABLE, by_default=by_default).args[1]
    marks = [pytest.mark.needs("chromium")]
    marks += [pytest.mark.campaign] * ("emulated-wgsl" not in by_default)
    browser = pytest.param("emulated-wgsl", marks=marks)
    return pytest.mark.parametrize("device", [*listed, browser], indirect=True)
