"""The operands that the probes of floats try."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

RANDOM = 256
"""How many of each kind."""


def floats(dtype: np.dtype[Any]) -> NDArray[Any]:
    """Three rows, a, b and c."""
    info, rng = np.finfo(dtype), np.random.default_rng(0)

    def within(least: int, most: int) -> NDArray[Any]:
        shape = 3, RANDOM
        scaled = np.ldexp(rng.uniform(1, 2 - 2**-20, shape), rng.integers(least, most, shape))
        return np.asarray(scaled * rng.choice([-1, 1], shape), dtype)

    usual, cancelling, underflowing = within(-4, 12), within(-4, 4), within(0, 1)
    cancelling[2] = -cancelling[0] * cancelling[1]
    underflowing[0] *= info.smallest_normal
    underflowing[1, ::2] /= 16
    underflowing[1, 1::2] *= 16
    underflowing[2] *= info.smallest_normal
    wide, least = (
        within(info.minexp, info.maxexp),
        within(info.minexp - info.nmant, info.minexp + 1),
    )
    return np.hstack([usual, cancelling, underflowing, wide, least, _specials(dtype)])


def _specials(dtype: np.dtype[Any]) -> NDArray[Any]:
    info = np.finfo(dtype)
    tiny, whole = info.smallest_normal, 2.0 ** (info.nmant - 1) + 0.5
    sizes = [0, info.smallest_subnormal, tiny / 2, tiny, tiny * 1.5, 0.25, 0.5, 1, 1.5, 2.5, whole]
    values = [sign * x for x in (*sizes, info.max, np.inf) for sign in (1, -1)] + [np.nan]
    pairs = enumerate(itertools.product(values, repeat=2))
    return np.array([(a, b, values[k * 7 % (len(values) - 1)]) for k, (a, b) in pairs], dtype).T


def integers(count: int) -> NDArray[np.int64]:
    """Ties of each float type and their neighbours, which show rounding twice, and then any."""
    ties = [
        ((1 << bits) + odd) << k for bits in (24, 53) for odd in (1, 3) for k in range(64 - bits)
    ]
    near = [sign * (tie + step) % 2**64 for tie in ties for step in (-1, 0, 1) for sign in (1, -1)]
    anything = np.random.default_rng(0).integers(0, 2**64, count, np.uint64)
    return np.concatenate([np.array(near, np.uint64), anything])[:count].view(np.int64)
