"""Arguments for each routine: spread over its whole range, and crowded where it is weakest."""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from mpmath import mp  # type: ignore[import-untyped, unused-ignore]
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

Real = Any
"""f32 or f64."""

Floats = NDArray[Any]
Arguments = tuple[Floats, ...]


def join(real: Real, *groups: ArrayLike) -> Floats:
    with np.errstate(over="ignore", under="ignore"):
        return np.concatenate([np.asarray(group).astype(real).ravel() for group in groups])


def words(real: Real) -> np.dtype[Any]:
    return np.dtype(f"u{np.dtype(real).itemsize}")


def around(real: Real, centres: ArrayLike, reach: int) -> Floats:
    """The floats within some steps of each centre."""
    steps = np.arange(-reach, reach + 1).astype(words(real))
    found: Floats = (join(real, centres).view(words(real))[:, None] + steps).ravel().view(real)
    return found


def anywhere(rng: Generator, real: Real, count: int) -> Floats:
    """Positive finite floats, each bit pattern as likely as any other."""
    end = int(np.array(np.inf, real).view(words(real)))
    found: Floats = rng.integers(1, end, count, words(real)).view(real)
    return found


def subnormals(rng: Generator, real: Real, count: int) -> Floats:
    info = np.finfo(real)
    return join(real, 2 ** rng.uniform(info.minexp - info.nmant, info.minexp, count))


def small(rng: Generator, real: Real, count: int) -> Floats:
    """From 1 down to well below its last place, each binade as likely as any other."""
    return join(real, 2 ** rng.uniform(-np.finfo(real).bits - 4, 0, count))


def signed(rng: Generator, values: Floats) -> Floats:
    return np.where(rng.random(len(values)) < 0.5, -values, values)


def exp_thresholds(real: Real) -> Floats:
    """Where exp becomes zero, subnormal and infinite."""
    info = np.finfo(real)
    return np.multiply([info.minexp - info.nmant - 1, info.minexp, info.maxexp], math.log(2))


@functools.cache
def erfc_thresholds(real: Real) -> list[float]:
    """Where erfc becomes zero and subnormal."""
    return [
        float(mp.findroot(lambda x, level=level: mp.log(mp.erfc(x)) - level, math.sqrt(-level)))
        for level in exp_thresholds(real)[:2].tolist()
    ]


@functools.cache
def nearest_to_right_angles(real: Real) -> Floats:
    """In every binade, floats very near a multiple of pi / 2, found by continued fractions."""
    info, found = np.finfo(real), []
    with mp.workprec(1400):
        two_over_pi = Fraction(int(mp.ldexp(2 / mp.pi, 1300)), 2**1300)
    for exponent in range(-info.nmant, info.maxexp - info.nmant):
        quadrants = two_over_pi * Fraction(2) ** exponent
        best = quadrants.limit_denominator(2 ** (info.nmant + 1) - 1).denominator
        found.append(math.ldexp(best, exponent))
    return join(real, found)


def exp_arguments(rng: Generator, real: Real, count: int, unit: float = 1.0) -> Arguments:
    """For exp(x * unit)."""
    zero, subnormal, infinite = thresholds = exp_thresholds(real) / unit
    x = join(
        real,
        rng.uniform(zero - 2, infinite + 2, count),
        rng.uniform(zero, subnormal + 1, count),
        rng.uniform(-2, 2, count),
        (rng.integers(-100, 100, count) + rng.normal(0.5, 0.02, count)) * math.log(2) / unit,
        signed(rng, anywhere(rng, real, count)),
        around(real, thresholds, 8),
    )
    return (x,)


def hyperbolic_arguments(rng: Generator, real: Real, count: int) -> Arguments:
    """For expm1 too: these all cancel near zero, and lose their smaller term further out."""
    infinite = exp_thresholds(real)[2]
    x = join(
        real,
        rng.uniform(0, infinite + 2, count),
        rng.uniform(0, 40, count),
        rng.uniform(0, 1.2, count),
        (rng.geometric(0.3, count) - rng.normal(0.5, 0.02, count)) * math.log(2),
        small(rng, real, count),
        subnormals(rng, real, count // 4),
        anywhere(rng, real, count // 2),
    )
    edges = around(real, [9 / 16, infinite, infinite + math.log(2)], 8)
    return (join(real, signed(rng, x), edges, -edges),)


def log_arguments(rng: Generator, real: Real, count: int) -> Arguments:
    x = join(
        real,
        anywhere(rng, real, count),
        subnormals(rng, real, count),
        rng.uniform(0.3, 3, count),
        rng.choice([0.5, 2], count) ** rng.normal(0.5, 0.05, count),
        1 + signed(rng, 2 ** rng.uniform(-np.finfo(real).nmant, -1, count)),
        around(real, [np.finfo(real).tiny, 0.5, 0.5**0.5, 1, 2**0.5, 2], 8),
    )
    return (x,)


def log1p_arguments(rng: Generator, real: Real, count: int) -> Arguments:
    x = join(
        real,
        anywhere(rng, real, count),
        rng.uniform(-1, 2, count),
        rng.choice([0.5, 2], count) ** rng.normal(0.5, 0.05, count) - 1,
        2 ** rng.uniform(-np.finfo(real).nmant, 64, count) - 1,
        signed(rng, join(real, small(rng, real, count), subnormals(rng, real, count // 4))),
    )
    return (x[x > -1],)


def cbrt_arguments(rng: Generator, real: Real, count: int) -> Arguments:
    return (signed(rng, *log_arguments(rng, real, count)),)


def trig_arguments(rng: Generator, real: Real, count: int) -> Arguments:
    x = join(
        real,
        anywhere(rng, real, count),
        rng.uniform(0, 10, count),
        2 ** rng.uniform(-12, 34, count),
        np.floor(2 ** rng.uniform(0, 32, count)) * math.pi / 4,
        # Results just below a power of two magnify the rounding of the reduced angle.
        np.floor(2 ** rng.uniform(0, 30, count)) * math.pi / 2 + rng.uniform(0.5, 0.53, count),
        nearest_to_right_angles(real),
        around(real, 2.0 ** np.arange(10, 34), 1),
    )
    return (signed(rng, x),)


def asin_arguments(rng: Generator, real: Real, count: int) -> Arguments:
    x = join(
        real,
        rng.uniform(0, 1, 2 * count),
        rng.normal(0.5, 0.03, count),
        small(rng, real, count),
        1 - small(rng, real, count),
        subnormals(rng, real, count // 4),
        around(real, [0.5], 8),
    )
    return (signed(rng, x),)


def atan_arguments(rng: Generator, real: Real, count: int) -> Arguments:
    x = join(
        real,
        anywhere(rng, real, count),
        np.tan(rng.uniform(0, math.pi / 2, count)),
        rng.uniform(0.48, 0.65, count),
        rng.uniform(1.4, 2, count),
        2 ** rng.uniform(-30, 60, count),
        around(real, [9 / 16, 1, 16 / 9], 8),
    )
    return (signed(rng, x),)


def point_arguments(rng: Generator, real: Real, count: int) -> Arguments:
    """Pairs in every ratio, at every scale."""
    (ratios,) = atan_arguments(rng, real, count // 2)
    third = len(ratios) // 3 + 1
    huge = float(np.finfo(real).max) * rng.uniform(0.2, 1, third)
    sizes = join(real, anywhere(rng, real, 3 * third), subnormals(rng, real, third), huge)
    x = rng.choice(join(real, sizes, rng.uniform(0, 4, third)), 2 * len(ratios))
    with np.errstate(over="ignore", under="ignore"):
        y = x * np.tile(ratios, 2)
    kept = np.isfinite(y) & (y != 0)
    y, x = (join(real, side[kept], anywhere(rng, real, count)) for side in (y, x))
    return signed(rng, y), signed(rng, x)


def erf_arguments(rng: Generator, real: Real, count: int) -> Arguments:
    zero, subnormal = erfc_thresholds(real)
    either_sign = join(
        real,
        rng.uniform(0, 1.5, 2 * count),
        rng.uniform(0, 6.5, count),
        small(rng, real, count // 2),
        anywhere(rng, real, count // 4),
        subnormals(rng, real, count // 4),
        around(real, [1, 4, 6], 8),
    )
    tail = rng.uniform(0, zero + 1, count), rng.uniform(subnormal - 0.1, zero, count // 4)
    return (join(real, signed(rng, either_sign), *tail, around(real, [zero, subnormal], 8)),)


def pow_arguments(rng: Generator, real: Real, count: int) -> Arguments:
    """Exponents that spread the results over the whole range, where errors are magnified most."""
    zero, _, infinite = exp_thresholds(real)
    (x,) = log_arguments(rng, real, count)
    x = x[x != 1]
    y = rng.uniform(zero - 2, infinite + 2, len(x)) / np.log(x.astype(np.float64))
    edge = rng.choice(exp_thresholds(real), len(x[::4])) / np.log(x[::4].astype(np.float64))
    return (
        join(real, x, x[::4], -x[::4], rng.uniform(0, 10, count)),
        join(real, y, edge, np.rint(y[::4]), rng.uniform(-10, 10, count)),
    )


def rounding_arguments(rng: Generator, real: Real, count: int) -> Arguments:
    sizes = 2 ** rng.uniform(-2, np.finfo(real).nmant + 2, count)
    ties = np.floor(sizes) + 0.5
    x = join(real, anywhere(rng, real, count), sizes, np.ceil(sizes), around(real, ties, 1))
    return (signed(rng, x),)


def fma_arguments(rng: Generator, real: Real, count: int) -> Arguments:
    """Addends that cancel the product, and others of a size to move its rounding."""
    a, b = point_arguments(rng, real, count)
    factors = np.where(rng.random(len(a)) < 0.3, -1, signed(rng, small(rng, real, len(a))))
    with np.errstate(all="ignore"):
        c = a * b * factors
    return a, b, np.where(np.isfinite(c), c, a)


MAKERS: dict[str, Callable[[Generator, Real, int], Arguments]] = {
    "exp": exp_arguments,
    "exp2": functools.partial(exp_arguments, unit=math.log(2)),
    **dict.fromkeys(["expm1", "sinh", "cosh", "tanh"], hyperbolic_arguments),
    **dict.fromkeys(["log", "log2", "log10", "sqrt", "rsqrt"], log_arguments),
    "log1p": log1p_arguments,
    "cbrt": cbrt_arguments,
    **dict.fromkeys(["sin", "cos", "tan"], trig_arguments),
    **dict.fromkeys(["asin", "acos"], asin_arguments),
    "atan": atan_arguments,
    **dict.fromkeys(["atan2", "hypot", "copysign", "fmod"], point_arguments),
    **dict.fromkeys(["erf", "erfc"], erf_arguments),
    "pow": pow_arguments,
    **dict.fromkeys(["floor", "ceil", "trunc", "round"], rounding_arguments),
    "fma": fma_arguments,
}


def arguments(name: str, real: Real, count: int, seed: int = 0) -> Arguments:
    """About five times `count` finite arguments, all within the routine's domain."""
    return MAKERS[name](np.random.default_rng(seed), real, count)


def edge_arguments(real: Real, arity: int) -> Arguments:
    """Every combination of the values at which a format or a routine changes its behaviour."""
    info = np.finfo(real)
    odd = 2.0 ** (info.nmant + 1) - 1
    sizes = [0, info.smallest_subnormal, 1 + info.eps, info.max, np.inf, np.nan]
    if arity < 3:
        sizes += [2 * info.smallest_subnormal, 3 * info.smallest_subnormal, info.tiny]
        sizes += [0.5, 1 - info.epsneg, 1, 1.5, 2, 3, odd / 2, odd, odd + 1, info.max / 1.5]
    values = join(real, sizes, np.negative(sizes))
    return tuple(axis.ravel() for axis in np.meshgrid(*[values] * arity))
