"""Code that only some processors get. Any with AVX2 can run it, so each is made to."""

import re
from dataclasses import replace

import numpy as np
import pytest

from surak.drivers.cpu import jit
from surak.targets.llvm import Machine, bypassing

pytestmark = pytest.mark.skipif("+avx2" not in jit.host().features, reason="it needs AVX2")


@pytest.fixture(autouse=True)
def texts(monkeypatch):
    """All that is compiled, as for a Zen 3 whose cache is tiny."""
    zen, compiled, honest = (
        replace(jit.host(), machine=Machine(32, 16, True, True)),
        [],
        jit.object_code,
    )

    def object_code(text, *rest):
        compiled.append(text)
        return honest(text, *rest)

    monkeypatch.setattr(jit, "host", lambda: zen)
    monkeypatch.setattr(jit, "object_code", object_code)
    monkeypatch.setattr(bypassing, "LEAST_BYTES", 1 << 12)
    monkeypatch.setattr(bypassing, "LEAST_OUTPUT", 1 << 10)
    monkeypatch.setenv("SURAK_CACHE_MB", "0")
    return compiled


def kernel(load, params, body):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return load(f"@sk.kernel(verify='off')\ndef k({params}):\n{lines}").k


def agree(launch, *args):
    expected = [np.copy(arg) for arg in args]
    launch(*expected, device="interp")
    launch(*args, device="cpu")
    for found, wanted in zip(args, expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    ("body", "is_past"),
    [
        ("out[i] = a[i] + 1", True),
        ("for j in range(2):\n    out[j * sk.global_dim.x + i] = a[i] + j", True),
        ("out[i] += a[i]", False),
        ("out[i] = 0\nif a[i] > 9: out[i] = 1", False),
        ("for j in range(len(a) % 7):\n    out[i] = a[i] + j", False),
    ],
)
def test_only_what_is_written_once_goes_past_the_cache(load, texts, body, is_past):
    k = kernel(load, "a: Array[i32], out: Array[i32]", f"i = sk.global_idx.x\n{body}")
    a, room = np.arange(3001, dtype=np.int32), np.zeros(7000, np.int32)
    for start in range(17):  # such a store faults unless its address is aligned
        agree(k.over(len(a)), a, room[start:])
    assert ("nontemporal" in "".join(texts)) == ("sfence" in "".join(texts)) == is_past


def test_a_table_is_what_is_read_at_a_loaded_place(load, texts):
    body = "i = sk.global_idx.x\nat = index[i] // 2\nout[i] = table[at] + plain[i + 1]"
    k = kernel(
        load, ", ".join(f"{n}: Array[i32]" for n in ("index", "table", "plain", "out")), body
    )
    assert [array.name for array in bypassing.gathered(k._annotated().kernel.body)] == ["table"]
    a = np.arange(3001, dtype=np.int32)
    agree(k.over(3000), a[::-1].copy(), a, a * 3, np.zeros_like(a))
    assert f", {bypassing.MOST_GATHERED}" in "".join(texts)


@pytest.mark.parametrize("type_", ["f32", "f64"])
def test_a_loop_s_mask_is_kept_as_integers(load, texts, type_):
    body = """i = sk.global_idx.x
x, n, odd = a[i], 0, False
while n < 40 and x < 500.0:
    n += 1
    odd = not odd or x > 90.0
    for j in range(i % 3):
        if x > 300.0 and odd:
            out[i] = -n
            return
        x += 1.0
    if not odd:
        continue
    x *= 1.5
out[i] = n + i32(x) * 64 + i32(odd) * 2**20"""
    k = kernel(load, f"a: Array[{type_}], out: Array[i32]", body)
    a = np.random.default_rng(0).uniform(-3, 600, 1001) ** 3 / 360_000
    agree(k.over(len(a)), a.astype(f"float{type_[1:]}"), np.zeros(len(a), np.int32))
    assert re.search(rf"llvm.arithmetic.fence.v\d+{type_}", "".join(texts))


@pytest.mark.parametrize(
    ("type_", "dtype"), [("u8", np.uint8), ("f64", np.float64), ("bool", bool)]
)
def test_gathers_and_scatters_lane_by_lane(load, texts, type_, dtype):
    body = "i = sk.global_idx.x\nv = a[to[i]]\nif i % 5 != 0: v = a[to[to[i]]]\nout[to[i]] = v"
    k = kernel(load, f"a: Array[{type_}], to: Array[i32], out: Array[{type_}]", body)
    to = np.random.default_rng(0).permutation(333).astype(np.int32)
    agree(k.over(333), (to % 3 * to).astype(dtype), to, np.zeros(333, dtype))
    assert "masked.gather" not in "".join(texts)


@pytest.mark.parametrize(
    ("precondition", "is_fixed"),
    [
        ("a.shape[1] == 3", True),
        ("3 == out.shape[1] and a.shape == out.shape", True),
        ("a.shape[1] == 3 or a.shape[1] == 4", False),
        ("a.shape[1] != 5", False),
    ],
)
def test_a_length_that_a_precondition_fixes_gives_a_constant_stride(
    load, texts, precondition, is_fixed
):
    body = f"assert {precondition}\ni = sk.global_idx.x\nout[i, 0] = a[i, 2] - a[i, 1]"
    k = kernel(load, "a: Array2[i32], out: Array2[i32]", body)
    for columns in (3,) if is_fixed else (3, 4):
        a = np.arange(100 * columns, dtype=np.int32).reshape(100, -1) ** 2
        agree(k.over(100), a, np.zeros_like(a))
    assert ("load <94 x i32>" in "".join(texts)) == is_fixed
