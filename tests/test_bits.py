"""clz, ctz, popcount, mulhi and bitcast against Python's integers."""

import itertools

import numpy as np
import pytest

import breadth
import surak as sk

INTEGERS = {f"{k}{8 * n}": np.dtype(f"{k}{n}") for k in "iu" for n in (1, 2, 4, 8)}
TYPES = {**INTEGERS, "sk.f16": np.dtype("f2"), "f32": np.dtype("f4"), "f64": np.dtype("f8")}
MODELS = {
    "sk.clz({0})": lambda a, b, w: w - (a % 2**w).bit_length(),
    "sk.ctz({0})": lambda a, b, w: (a & -a).bit_length() - 1 if a else w,
    "sk.popcount({0})": lambda a, b, w: (a % 2**w).bit_count(),
    "sk.mulhi({0}, {1})": lambda a, b, w: a * b >> w,
    "sk.mulhi({0}, 101)": lambda a, b, w: a * 101 >> w,
}


def edges(dtype):
    w = 8 * dtype.itemsize
    near = {(s << p) + d for s in (1, -1) for p in (0, w // 2, w - 2, w - 1) for d in (-1, 0, 1)}
    patterns = sorted({v % 2**w for v in (*near, 0x5555555555555555, 0xFFF0FF807C01F00D)})
    return np.array(patterns, f"u{dtype.itemsize}").view(dtype)


def expected(pairs, dtype):
    return [[f(int(a), int(b), 8 * dtype.itemsize) for a, b in pairs] for f in MODELS.values()]


@pytest.mark.parametrize("type_", breadth.part(INTEGERS, "i64"))
def test_counts_and_high_products(load, device, type_):
    dtype, values = INTEGERS[type_], edges(INTEGERS[type_])
    constants = list(zip(values[::2].tolist(), values[::-2].tolist(), strict=True))
    text = f"@sk.kernel\ndef k(a: Array[{type_}], b: Array[{type_}], x: {type_}, y: {type_}, "
    text += f"out: Array3[{type_}]):\n    i = sk.global_idx.x\n"
    for row, form in enumerate(MODELS):
        text += f"    out[0, {row}, i] = {form.format('a[i]', 'b[i]')}\n"
        text += f"    out[1, {row}, i] = {form.format('x', 'y')}\n"
        for at, (a, b) in enumerate(constants):
            text += f"    out[2, {row}, {at}] = {form.format(f'{type_}({a})', f'{type_}({b})')}\n"
    k = load(text).k
    powers = (1 << np.arange(8 * dtype.itemsize, dtype="u8")).astype(dtype)
    noise = np.random.default_rng(0).integers(0, 256, (200, 2 * dtype.itemsize), "u1").view(dtype)
    pairs = [*itertools.product(values, repeat=2), *zip(powers, ~powers, strict=True), *noise]
    a, b = np.array(pairs, dtype).T.copy()
    for x, y in zip(values, np.roll(values, 3), strict=True):
        out = np.zeros((3, len(MODELS), len(a)), dtype)
        k.over(len(a))(a, b, x, y, out)
        assert out[1].tolist() == expected([(x, y)] * len(a), dtype)
    assert out[0].tolist() == expected(pairs, dtype)
    assert out[2, :, : len(constants)].tolist() == expected(constants, dtype)


@pytest.mark.parametrize("size", breadth.part([1, 2, 4, 8], 2, 8, interp=[1, 4]))
def test_bitcast_between_all_types_of_a_width(load, device, size):
    names = [name for name, dtype in TYPES.items() if dtype.itemsize == size]
    pairs = list(itertools.product(range(len(names)), repeat=2))
    params = [f"a{j}: Array[{t}], x{j}: {t}, out{j}: Array3[{t}]" for j, t in enumerate(names)]
    text = f"@sk.kernel\ndef k({', '.join(params)}):\n    i = sk.global_idx.x\n"
    for p, q in pairs:
        text += f"    out{q}[0, {p}, i] = sk.bitcast({names[q]}, a{p}[i])\n"
        text += f"    out{q}[1, {p}, i] = sk.bitcast({names[q]}, x{p})\n"
    k, bits = load(text).k, edges(np.dtype(f"u{size}"))
    for at in range(len(bits)):
        if size > 1 and np.isnan(bits.view(f"f{size}")[at]):
            continue
        outs = np.zeros((len(names), 2, len(names), len(bits)), bits.dtype)
        views = [(bits.view(TYPES[t]), outs[j].view(TYPES[t])) for j, t in enumerate(names)]
        k.over(len(bits))(*[v for a, out in views for v in (a, a[at], out)])
        assert (outs[:, 0] == bits).all()
        assert (outs[:, 1] == bits[at]).all()


@pytest.mark.parametrize(
    "index",
    [
        "sk.clz(a[i])",
        "sk.ctz(a[i])",
        "sk.popcount(~a[i])",
        "sk.mulhi(a[i] - 3, 5)",
        "sk.bitcast(i32, u32(i) + 4294967295)",
        "sk.bitcast(u32, i % 4 - 1)",
    ],
)
@pytest.mark.parametrize(
    ("verify", "error"), [("off", sk.KernelFault), ("default", sk.VerificationError)]
)
def test_results_used_as_indices_are_checked(load, device, index, verify, error):
    k = load(f"""
    @sk.kernel(verify={verify!r})
    def k(a: Array[i32]):
        i = sk.global_idx.x
        own = sk.local(i32, 32)
        own[{index}] = 1
    """).k
    with pytest.raises(error):
        k[1, 1](np.zeros(1, "i4"))


@pytest.mark.parametrize(
    "expression",
    [
        "sk.clz(1.5)",
        "sk.ctz(f32(i))",
        "sk.popcount(a)",
        "sk.mulhi(i)",
        "sk.mulhi(u64(i), i)",
        "sk.mulhi(i, 1.0)",
        "sk.bitcast(i64, i)",
        "sk.bitcast(u8, i)",
        "sk.bitcast(bool, u8(i))",
        "sk.bitcast(u8, i > 0)",
        "sk.bitcast(i, f32)",
        "sk.bitcast(i32, (i, i))",
        "sk.bitcast(tuple[i16, i16], i)",
    ],
)
def test_misuse(load, expression):
    k = load(f"@sk.kernel\ndef k(a: Array[i32]):\n    i = a[0]\n    v = {expression}").k
    with pytest.raises(sk.CompileError):
        k[1, 1](np.zeros(1, "i4"), device="interp")
