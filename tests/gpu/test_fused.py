"""The routines that stand in for fma, against the CPU's own."""

import itertools

import numpy as np
import pytest

import breadth
from surak_conformance.edges import edges

SOURCE = """
from surak.mathlib.fused import {routine}

@sk.kernel(verify="off")
def k(x: Array2[{type_}], out: Array2[{type_}]):
    i = sk.global_idx.x
    out[0, i] = {routine}(x[0, i], x[1, i], x[2, i])
    out[1, i] = sk.fma(x[0, i], x[1, i], x[2, i])
"""


def hard_cases(type_, count):
    """Any bits, cancellations, ties that a far addend decides, and results near both ends."""
    dtype, rng = np.dtype(type_.replace("f", "float")), np.random.default_rng(0)
    info, bits = np.finfo(dtype), f"u{dtype.itemsize}"

    def scaled(digits, least, most):
        whole = rng.integers(-(2**digits), 2**digits, count).astype(dtype)
        return np.ldexp(whole, rng.integers(least, most, count) - digits)

    yield np.array(list(itertools.product(edges(type_), repeat=3)), dtype).T
    yield np.frombuffer(rng.bytes(3 * count * dtype.itemsize), dtype).reshape(3, -1)
    for digits, centre in itertools.product(
        (info.nmant + 1, info.nmant // 2 + 2, 3), (0, info.minexp - 8, info.maxexp)
    ):
        a, b = (scaled(digits, centre // 2 - 9, centre // 2 + 9) for _ in range(2))
        yield a, b, ((-a * b).view(bits) + rng.integers(-2, 3, count).astype(bits)).view(dtype)
        yield a, b, scaled(digits, centre - 4 * info.nmant, centre + 2 * info.nmant)
        yield a, b, scaled(1, info.minexp - info.nmant, info.minexp)


@pytest.mark.parametrize("routine", ["fma_f32", "fma_f32_in_f64", "fma_f64"])
def test_a_routine_rounds_once(load, routine):
    type_ = routine[4:7]
    with np.errstate(all="ignore"):
        x = np.hstack([np.array(x) for x in hard_cases(type_, breadth.count(4000, campaign=10**6))])
        twice = x[0] * x[1] + x[2]
    out = np.zeros((2, x.shape[1]), x.dtype)
    load(SOURCE.format(routine=routine, type_=type_)).k.over(x.shape[1])(x, out, device="cpu")
    got, wanted = out[:, ~np.isnan(out).all(axis=0)].view(f"u{x.itemsize}")
    assert (got == wanted).all()
    assert (twice != out[1])[np.isfinite(twice)].mean() > 0.05
