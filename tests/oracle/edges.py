"""The values at which operations and casts change behaviour."""

import math
from functools import cache

from .scalars import BITS, FLOATS, HIGHEST, LOWEST, PRECISION, TOP_EXPONENT, narrow, wrap


@cache
def edges(t):
    if t == "bool":
        return (False, True)
    return float_edges(t) if t in FLOATS else integer_edges(t)


def integer_edges(t):
    bits, low, high = BITS[t], LOWEST[t], HIGHEST[t]
    small = (0, 1, 2, 3, 7, -1, -2, -7, bits - 1, bits, bits + 1)
    large = (low, low + 1, high - 1, high, high // 2, high // 2 + 1, high // 3, 1 << bits // 2)
    return tuple(sorted({wrap(t, x) for x in small + large}))


def float_edges(t):
    digits, top = PRECISION[t], TOP_EXPONENT[t]
    epsilon, least_normal = 2.0 ** (1 - digits), 2.0 ** (1 - top)
    either_sign = (0.0, 1.0, 2.5, least_normal * epsilon, (2 - epsilon) * 2.0**top, math.inf)
    others = (0.1, 0.5, -0.75, 3.0, -7.0, 1 + epsilon, least_normal, 2.0**digits, 1e10, math.nan)
    return tuple(narrow(t, x) for x in (*either_sign, *(-x for x in either_sign), *others))


def boundaries(t):
    """`edges`, and the values on each side of where a cast from `t` or a rounding changes."""
    if t == "bool":
        return edges(t)
    return edges(t) + (float_boundaries(t) if t in FLOATS else integer_boundaries(t))


def integer_boundaries(t):
    limits = [2**n + d for n in (7, 8, 15, 16, 24, 31, 32, 53, 63) for d in (-1, 0, 1, 3)]
    # Just off a tie between two floats: converting in two steps rounds these the wrong way.
    ties = [2**n + 2 ** (n - p) + d for n in (31, 62, 63) for p in (24, 53) for d in (-1, 0, 1)]
    sizes = [x for x in limits + ties if isinstance(x, int)]
    return tuple(x for size in sizes for x in (size, -size) if LOWEST[t] <= x <= HIGHEST[t])


def float_boundaries(t):
    epsilon = 2.0 ** (1 - PRECISION[t])
    powers = [2.0**n for n in (-1, 0, 7, 8, 15, 16, 22, 23, 31, 32, 51, 52, 63, 64)]
    beside = [x * scale for x in powers for scale in (1 - epsilon / 2, 1 + epsilon)]
    near = [x + d for x in powers for d in (-1, -0.5, 0, 0.5, 1)]
    f32_ties = [1 + 2.0**-24, 1 + 3 * 2.0**-24, 2.0**-150, 3 * 2.0**-150, 2.0**128 - 2.0**103]
    return tuple(narrow(t, x) for size in beside + near + f32_ties for x in (size, -size))
