"""The values at which operations and casts change behaviour. A type is a name, such as "i32"."""

import math
from functools import cache

import numpy as np


@cache
def edges(t: str) -> tuple[float, ...]:
    if t == "bool":
        return (False, True)
    return _float_edges(t) if t.startswith("f") else _integer_edges(t)


def boundaries(t: str) -> tuple[float, ...]:
    """`edges`, and the values on each side of where a cast from `t` or a rounding changes."""
    if t == "bool":
        return edges(t)
    return edges(t) + (_float_boundaries(t) if t.startswith("f") else _integer_boundaries(t))


def _limits(t: str) -> tuple[int, int, int]:
    info = np.iinfo(f"{t[0]}{int(t[1:]) // 8}")
    return info.bits, info.min, info.max


def _integer_edges(t: str) -> tuple[int, ...]:
    bits, low, high = _limits(t)
    small = (0, 1, 2, 3, 7, -1, -2, -7, bits - 1, bits, bits + 1)
    large = (low, low + 1, high - 1, high, high // 2, high // 2 + 1, high // 3, 1 << bits // 2)
    return tuple(sorted({(x - low) % (1 << bits) + low for x in small + large}))


def _integer_boundaries(t: str) -> tuple[int, ...]:
    _, low, high = _limits(t)
    limits = [(1 << n) + d for n in (7, 8, 15, 16, 24, 31, 32, 53, 63) for d in (-1, 0, 1, 3)]
    # Just off a tie between two floats: converting in two steps rounds these the wrong way.
    ties = [
        (1 << n) + (1 << n - p) + d
        for n in (31, 62, 63)
        for p in (24, 53)
        for d in (-1, 0, 1)
        if n >= p
    ]
    return tuple(x for size in limits + ties for x in (size, -size) if low <= x <= high)


def _rounded(t: str, values: list[float]) -> tuple[float, ...]:
    with np.errstate(over="ignore"):
        return tuple(np.array(values).astype(f"float{t[1:]}").tolist())


def _float_edges(t: str) -> tuple[float, ...]:
    info = np.finfo(f"float{t[1:]}")
    epsilon, least_normal = float(info.eps), float(info.smallest_normal)
    either_sign = (0.0, 1.0, 2.5, least_normal * epsilon, float(info.max), math.inf)
    others = (0.1, 0.5, -0.75, 3.0, -7.0, 1 + epsilon, least_normal, 2 / epsilon, 1e10, math.nan)
    return _rounded(t, [*either_sign, *(-x for x in either_sign), *others])


def _float_boundaries(t: str) -> tuple[float, ...]:
    epsilon = float(np.finfo(f"float{t[1:]}").eps)
    powers = [2.0**n for n in (-1, 0, 7, 8, 15, 16, 22, 23, 31, 32, 51, 52, 63, 64)]
    beside = [x * scale for x in powers for scale in (1 - epsilon / 2, 1 + epsilon)]
    near = [x + d for x in powers for d in (-1, -0.5, 0, 0.5, 1)]
    f32_ties = [1 + 2.0**-24, 1 + 3 * 2.0**-24, 2.0**-150, 3 * 2.0**-150, 2.0**128 - 2.0**103]
    return _rounded(t, [x for size in beside + near + f32_ties for x in (size, -size)])
