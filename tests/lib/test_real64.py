"""One kernel, in f64 where the device has it and in df64 where it has not."""

from typing import TypeVar

import numpy as np
import pytest
from double_floats import PRECISE, on_each

import surak as sk
from surak import Array, f64
from surak.lib import df64, real64

T = TypeVar("T")


@sk.kernel
def settle(x: Array[T], rate: T, of, out: Array[T]):
    i = sk.global_idx.x
    if i < len(x) and i < len(out):
        total = of(0.1)
        for n in range(1, 4):
            total += sk.sqrt(abs(x[i])) * rate / (n + of(i))
        out[i] = max(total, of(0.75)) if x[i] > -1 else -total


def settled(i, x, rate):
    total = 0.1 + sum(PRECISE.sqrt(abs(x)) * rate / (n + i) for n in range(1, 4))
    return float(max(total, 0.75) if x > -1 else -total)


@on_each("interp", "cpu", "emulated-wgsl")
def test_one_kernel_serves_both(device):
    real = real64()
    is_paired = device == "emulated-wgsl"
    assert (real.name, real.type) == (("df64", df64) if is_paired else ("f64", f64))
    assert real.device == device and real.reason and real.name in repr(real)
    x = np.random.default_rng(0).normal(size=20)
    out = real.pack(np.zeros(20))
    assert out.device == ("cpu" if device == "interp" else device)
    settle.over(20)(real.pack(x), real.pack(np.pi), real.of, out)
    true = [settled(i, number, np.pi) for i, number in enumerate(x.tolist())]
    np.testing.assert_allclose(real.unpack(out), true, rtol=2.0 ** (-44 if is_paired else -50))
    assert real.unpack(real.pack(0.1)) == real.unpack(real.pack([0.1]))[0] == pytest.approx(0.1)


@pytest.mark.needs("chromium")
def test_the_device_that_gets_df64_refuses_f64():
    wide = real64("cpu")
    args = wide.pack([1.0]), wide.pack(1.0), wide.of, wide.pack([0.0])
    with pytest.raises(sk.Refusal, match="f64"):
        settle.over(1)(*args, device="emulated-wgsl")


def test_bad_input_is_named():
    with pytest.raises(sk.LaunchError, match="no device"):
        real64("abacus")
    with pytest.raises(sk.LaunchError, match="only real numbers"):
        real64("cpu").pack(["a"])
    with pytest.raises(sk.LaunchError, match="only float64"):
        real64("cpu").unpack(df64.pack([1.0]))
