"""The true value of each routine, by mpmath, and the distance from it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from mpmath import mp  # type: ignore[import-untyped, unused-ignore]

from maths.arguments import Arguments, Floats

Number = Any
"""One of mpmath's floats."""

BITS = 128


def bounded(function: Callable[[Number], Number], limit: int) -> Callable[[Number], Number]:
    """Beyond the limit no format can tell the results apart, and mpmath would be slow."""
    return lambda x: function(max(-limit, min(x, limit)))


def power(x: Number, y: Number) -> Number:
    size = bounded(mp.exp, 2000)(y * mp.log(abs(x)))
    return -size if x < 0 and y % 2 == 1 else size


def remainder(x: Number, y: Number) -> Number:
    with mp.workprec(2200):  # more than the span of f64
        return mp.sign(x) * mp.fmod(abs(x), abs(y))


_SPELT_OUT: dict[str, Callable[..., Number]] = {
    **{name: bounded(getattr(mp, name), 2000) for name in ("exp", "expm1", "sinh", "cosh", "tanh")},
    "exp2": bounded(lambda x: 2**x, 2000),
    "log2": lambda x: mp.log(x) / mp.ln2,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "erf": bounded(mp.erf, 12),
    "erfc": bounded(mp.erfc, 40),
    "pow": power,
    "fma": lambda a, b, c: a * b + c,
    "trunc": lambda x: mp.sign(x) * mp.floor(abs(x)),
    "round": mp.nint,
    "copysign": lambda x, y: abs(x) * mp.sign(y),
    "fmod": remainder,
}

_BY_C: dict[str, Callable[..., Any]] = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "fma": lambda a, b, c: a * b + c,
}


def exact(name: str, *args: float) -> Number:
    with mp.workprec(BITS):
        return (_SPELT_OUT.get(name) or getattr(mp, name))(*map(mp.mpf, args))


def by_c(name: str, *args: Floats) -> Floats:
    """In f64, by the platform's C library or as good. mpmath has no signed zero or special case."""
    with np.errstate(all="ignore"):
        return np.asarray((_BY_C.get(name) or getattr(np, name))(*(a.astype(float) for a in args)))


def is_ordinary(name: str, args: Arguments) -> Floats:
    """Where mpmath can judge: the arguments are finite and not zero, and so is C's result."""
    values = np.array([*args, by_c(name, *args)])
    return np.asarray((np.isfinite(values) & (values != 0)).all(axis=0))


def ulps(got: float, true: Number, info: np.finfo[Any]) -> float:
    """The error in units of the true value's last place. Infinity counts as the next float up."""
    if math.isnan(got):
        return math.inf
    end = mp.ldexp(1, info.maxexp)
    result, true = (max(-end, min(value, end)) for value in (mp.mpf(got), true))
    exponent = min(mp.frexp(true)[1], info.maxexp) - 1 if true else info.minexp
    return float(mp.ldexp(abs(result - true), info.nmant - max(exponent, info.minexp)))


def worst_error(name: str, got: Floats, args: Arguments) -> tuple[float, list[float]]:
    """The largest error among some results, and the arguments that gave it."""
    info = np.finfo(got.dtype)
    rows = zip(got.tolist(), *(arg.tolist() for arg in args), strict=True)
    with mp.workprec(BITS):
        return max((ulps(y, exact(name, *x), info), x) for y, *x in rows)
