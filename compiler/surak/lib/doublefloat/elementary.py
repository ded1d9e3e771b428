"""exp, log, sin and cos of pairs: a reduction, and then Taylor's series."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

import surak as sk
from surak import f32, i32
from surak.lang.functions import as_written
from surak.lib.doublefloat.casts import split
from surak.lib.doublefloat.steps import (
    Pair,
    add,
    divide,
    exact_product,
    is_ordinary,
    multiply,
    settled,
)


def _series(terms: Iterable[float]) -> tuple[tuple[np.float32, ...], ...]:
    """The high parts and the low parts, from the highest power down."""
    return tuple(tuple(part[::-1]) for part in split(np.fromiter(terms, np.float64)))


_EXP = _series(1 / math.factorial(n) for n in range(13))
_LOG = _series(2 / (2 * n + 1) for n in range(10))
_SIN = _series((-1) ** n / math.factorial(2 * n + 1) for n in range(8))
_COS = _series((-1) ** n / math.factorial(2 * n) for n in range(8))

# Each part is what those before it leave, rounded to f32.
_LN2 = (0.6931471824645996, -1.9046542121259336e-09, -8.78318373858934e-17)
_HALF_PI = (
    1.5707963705062866,
    -4.371138828673793e-08,
    -1.7151245100058819e-15,
    1.056299898220315e-23,
    8.478427566216846e-32,
)

_EXP_LIMIT = 110.0  # past it the result is zero or infinite
_REDUCED = 0.79  # a little over pi / 4
_MOST_PASSES = 8  # each takes 21 bits or more off an angle


@as_written
def _polynomial(series: Any, x: Pair) -> Pair:
    total: Pair = series[0][0], series[1][0]
    for n in range(1, len(series[0])):
        total = add(multiply(total, x), (series[0][n], series[1][n]))
    return total


@as_written
def _reduced(x: Pair, count: f32, parts: Any) -> Pair:
    """x less `count` times the sum of the parts."""
    for n in range(len(parts)):
        x = add(x, exact_product(-count, parts[n]))
    return x


@as_written
def _scaled(x: Pair, exponent: i32) -> Pair:
    """x * 2**exponent. Half of the exponent always gives a normal f32."""
    first = sk.bitcast(f32, ((exponent >> 1) + 127) << 23)
    second = sk.bitcast(f32, ((exponent - (exponent >> 1)) + 127) << 23)
    high = x[0] * first * second
    return settled(high, x[1] * first * second, high)


@as_written
def exp(x: Pair) -> Pair:
    if not abs(x[0]) < _EXP_LIMIT:
        return 0.0 if x[0] < 0.0 else x[0] * math.inf, 0.0
    count = sk.round(x[0] * (1.0 / _LN2[0]))
    return _scaled(_polynomial(_EXP, _reduced(x, count, _LN2)), i32(count))


@as_written
def log(x: Pair) -> Pair:
    """With x = m * 2**e and m near 1, log m is an odd series in (m - 1) / (m + 1)."""
    if not is_ordinary(x[0]) or x[0] < 0.0:
        return -math.inf if x[0] == 0.0 else math.nan if x[0] < 0.0 else x[0], 0.0
    is_tiny = x[0] < 2.0**-126
    bits = sk.bitcast(i32, x[0] * (2.0**24 if is_tiny else 1.0))
    exponent = ((bits - sk.bitcast(i32, f32(0.5**0.5))) >> 23) - (24 if is_tiny else 0)
    m = _scaled(x, -exponent)
    ratio = divide(add(m, (-1.0, 0.0)), add(m, (1.0, 0.0)))
    return _reduced(multiply(ratio, _polynomial(_LOG, multiply(ratio, ratio))), -exponent, _LN2)


@as_written
def sine(x: Pair, quadrant: i32) -> Pair:
    """sin(x + quadrant * pi / 2). An infinite x becomes NaN in the first pass."""
    for _ in range(_MOST_PASSES):
        if abs(x[0]) > _REDUCED:
            count = sk.round(x[0] * (1.0 / _HALF_PI[0]))
            x = _reduced(x, count, _HALF_PI)
            quadrant += i32(count - 4.0 * sk.floor(count * 0.25))
    is_sine = quadrant & 1 == 0
    series = _polynomial(_SIN if is_sine else _COS, multiply(x, x))
    high, low = multiply(series, x if is_sine else (1.0, 0.0))
    return (high, low) if quadrant & 2 == 0 else (-high, -low)
