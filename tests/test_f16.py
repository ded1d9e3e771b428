"""f16 against NumPy, with the processor's conversions and with those in software."""

import dataclasses
import functools
import textwrap

import numpy as np
import pytest

import breadth
import surak as sk
from surak.drivers.cpu import jit

ALL = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
INTEGERS = {f"{k}{8 * n}": np.dtype(f"{k}{n}") for k in "iu" for n in (1, 2, 4, 8)}


WAYS = ["interp", "cpu", "software"]
seldom_in_software = pytest.mark.parametrize("build", breadth.part(WAYS, *WAYS[:2]), indirect=True)


@pytest.fixture(params=WAYS)
def build(request, monkeypatch, load):
    """Makes a fresh kernel from its parameters and body, on each way of converting."""
    monkeypatch.setenv("SURAK_DEVICE", "interp" if request.param == "interp" else "cpu")
    if request.param == "software":
        host = jit.host()
        machine = dataclasses.replace(host.machine, converts_f16=False)
        host = dataclasses.replace(host, machine=machine)
        if host.triple.startswith("x86"):
            machine = dataclasses.replace(machine, vector_bytes=16, registers=16)
            host = dataclasses.replace(host, name="x86-64", features="", machine=machine)
        monkeypatch.setattr(jit, "host", lambda: host)
    with np.errstate(all="ignore"):
        yield functools.partial(kernel, load)


def kernel(load, params, body, verify="default"):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    head = f"from surak import f16\n@sk.kernel(verify={verify!r})\ndef k({params}):\n"
    return load(f"{head}    i = sk.global_idx.x\n{body}\n").k


def assert_same(got, wanted):
    wanted = np.asarray(wanted)
    assert got.dtype == wanted.dtype
    bits = f"u{got.itemsize}"
    wrong = (got.view(bits) != wanted.view(bits)) & ~((got != got) & (wanted != wanted))
    assert not wrong.any(), (np.argwhere(wrong)[:4], got[wrong][:4], wanted[wrong][:4])


def test_every_value(build):
    k = build(
        "a: Array[f16], b: Array[f16], h: Array2[f16], s: Array2[f32], d: Array[f64], "
        "t: Array2[bool], bits: Array[u16]",
        """
        x, y = a[i], b[i]
        h[0, i], h[1, i], h[2, i], h[3, i] = x, f16(f32(x)), f16(f64(x)), f16(x * y + x)
        h[4, i], h[5, i], h[6, i] = f16(-x), x if i % 2 else y, sk.bitcast(f16, u16(i))
        s[0, i], s[1, i], s[2, i], s[3, i] = x, x + y, x * y, x / y
        s[4, i], s[5, i], s[6, i], s[7, i] = sk.sqrt(x), abs(x), x * 0.1, sk.floor(x)
        d[i] = f64(x)
        t[0, i], t[1, i], t[2, i], t[3, i] = x < y, x == x, bool(x), sk.isinf(x)
        bits[i] = sk.bitcast(u16, x)
        """,
    )
    n, b = len(ALL), np.random.default_rng(0).permutation(ALL)
    h, s, d = np.zeros((7, n), "f2"), np.zeros((8, n), "f4"), np.zeros(n)
    t, bits = np.zeros((4, n), bool), np.zeros(n, "u2")
    k.over(n)(ALL, b, h, s, d, t, bits)
    x, y = ALL.astype("f4"), b.astype("f4")
    chosen = np.where(np.arange(n) % 2, ALL, b)
    assert_same(h, [ALL, ALL, ALL, (x * y + x).astype("f2"), -ALL, chosen, ALL])
    assert_same(s, [x, x + y, x * y, x / y, np.sqrt(x), abs(x), x * np.float32(0.1), np.floor(x)])
    assert_same(d, ALL.astype("f8"))
    assert_same(t, [x < y, x == x, x != 0, np.isinf(x)])
    assert_same(bits, ALL.view("u2"))
    assert_same(h[0].view("u2"), ALL.view("u2"))


@pytest.mark.parametrize("type_", ["f32", "f64"])
def test_narrowing_at_every_boundary(build, type_):
    dtype = {"f32": np.float32, "f64": np.float64}[type_]
    low = np.arange(0x7C00, dtype="u2")
    exact = np.append(ALL[:0x7C00].astype(dtype), dtype(65536))
    middle, info = (exact[:-1] + exact[1:]) / 2, np.finfo(dtype)
    cases = [
        (middle, low + low % 2),
        (np.nextafter(middle, dtype(0)), low),
        (np.nextafter(middle, dtype(np.inf)), low + 1),
        (exact[:-1], low),
        (np.nextafter(exact[:-1], dtype(np.inf)), low),
        (np.nextafter(exact[1:], dtype(0)), low + 1),
        ([info.max, np.inf, 1e5, 1e30, info.tiny, 1e-44, np.nan], [0x7C00] * 4 + [0, 0, 0x7E00]),
    ]
    x = np.concatenate([np.array(values, dtype) for values, _ in cases])
    bits = np.concatenate([np.array(values, "u2") for _, values in cases])
    x, bits = np.append(x, -x), np.append(bits, bits | 0x8000)
    out = np.zeros(len(x), "f2")
    build(f"x: Array[{type_}], out: Array[f16]", "out[i] = f16(x[i])").over(len(x))(x, out)
    assert_same(out, bits.view("f2"))


@seldom_in_software
def test_integer_and_bool_casts(build):
    body = [
        f"n[{j}, i] = i64({t}(a[i]))\nh[{j}, i] = f16({t}(v[i]))" for j, t in enumerate(INTEGERS)
    ]
    body += ["h[8, i] = f16(v[i] > 0)", "h[9, i] = v[i]"]
    k = build("a: Array[f16], v: Array[i64], n: Array2[i64], h: Array2[f16]", "\n".join(body))
    v = np.arange(-98304, 98304, 3)
    v[:4] = -(2**63), 2**63 - 1, 2**32, 2**31
    n, h = np.zeros((8, len(v)), "i8"), np.zeros((10, len(v)), "f2")
    k.over(len(v))(ALL, v, n, h)
    finite = np.nan_to_num(ALL.astype("f8"), posinf=0, neginf=0).astype("i8")
    for j, dtype in enumerate(INTEGERS.values()):
        info = np.iinfo(dtype)
        wanted = np.clip(finite, max(info.min, -70000), min(info.max, 70000)).astype(dtype)
        wanted[np.isposinf(ALL)], wanted[np.isneginf(ALL)] = info.max, info.min
        assert_same(n[j], wanted.astype("i8"))
        assert_same(h[j], v.astype(dtype).astype("f8").astype("f2"))
    assert_same(h[8], (v > 0).astype("f2"))
    assert_same(h[9], v.astype("f8").astype("f2"))


def test_scalars_and_literals(build):
    k = build(
        "x: f16, d: f64, h: Array[f16], s: Array[f32]",
        """
        y: f16 = 0.1
        h[0], h[1], h[2], h[3], h[4], h[5] = x, y, 1.00048828125000022, f16(d), 65504, -0.0
        h[6], h[7] = f16(1.00048828125000022), 6e-8
        s[0], s[1], s[2], s[3] = x, x * x, y + y * y, f16(0.1) * 3
        acc = 0.0
        for _ in range(3):
            acc += x
        s[4], s[5] = acc, f16(d)
        """,
    )
    d = 1.00048828125000022
    for given in (0.3, np.float16(0.3), d, 3, 6e-8, -0.0, np.inf, np.nan, 65504.0):
        h, s = np.zeros(8, "f2"), np.zeros(6, "f4")
        k[1, 1](given, d, h, s)
        x, y = np.float32(np.float16(given)), np.float32(np.float16(0.1))
        assert_same(h, np.array([given, 0.1, d, d, 65504, -0.0, d, 6e-8], "f2"))
        assert_same(s, np.array([x, x * x, y + y * y, y * 3, 0 + x + x + x, np.float16(d)], "f4"))
    for bad in (1e6, 70000, "1"):
        with pytest.raises(sk.LaunchError):
            k[1, 1](bad, d, h, s)


@seldom_in_software
def test_shared_local_masked_and_gathered(build):
    k = build(
        "a: Array[f16], order: Array[i32], out: Array2[f16]",
        """
        t = sk.thread_idx.x
        tile, own = sk.shared(f16, 50), sk.local(f16, 3)
        kept = a[i]
        tile[t] = kept
        for j in range(3):
            own[j] = f16(kept + j)
        sk.barrier()
        out[0, i], out[1, i], out[2, i] = tile[49 - t], own[t % 3], a[order[i]]
        out[3, order[i]] = kept
        if order[i] % 3 == 0:
            out[4, i] = a[i]
            kept = a[order[i]]
        out[5, i] = kept
        v = a[0]
        for j in range(t % 4):
            v = f16(v * 0.5)
        out[6, i] = v
        """,
    )
    rng, i = np.random.default_rng(0), np.arange(150)
    order = rng.permutation(150).astype("i4")
    with pytest.warns(sk.VerificationWarning, match="`order`"):  # unless it is a permutation
        k[3, 50](np.zeros(150, "f2"), order, np.zeros((7, 150), "f2"))
    for step in (1, -2):
        a = rng.standard_normal(300).astype("f2")[::step][:150]
        out = np.zeros((7, 300), "f2")[:, ::step][:, :150]
        k[3, 50](a, order, out)
        wanted = [
            a.reshape(3, 50)[:, ::-1].ravel(),
            (a.astype("f4") + (i % 50 % 3).astype("f4")).astype("f2"),
            a[order],
            a[np.argsort(order)],
            np.where(order % 3, np.float16(0), a),
            np.where(order % 3, a, a[order]),
            (a[0] * 0.5 ** (i % 50 % 4)).astype("f2"),
        ]
        assert_same(out.copy(), wanted)


def test_print_and_fault_messages(build, capfd):
    body = "print(a[0], f'{a[1]:.2f}', a[2])\nassert a[0] < 1, f'got {a[0]}'"
    k = build("a: Array[f16]", body, "off")
    with pytest.raises(sk.KernelFault, match=r"got 1\.5"):
        k[1, 1](np.array([1.5, -0.25, np.inf], "f2"))
    assert capfd.readouterr().out == "1.5 -0.25 inf\n"


TYPED = "h: Array[f16], s: Array[f32], d: Array[f64], n: Array[i32]"


def typed(load, line):
    arrays = [np.full(2, 3, dtype) for dtype in ("f2", "f4", "f8", "i4")]
    kernel(load, TYPED, line)[1, 1](*arrays, device="interp")
    return arrays


@pytest.mark.parametrize(
    "line",
    [
        "h[0] = s[0]",
        "h[0] = d[0]",
        "h[0] = h[0] + h[1]",
        "h[0] += 1",
        "h[0] = sk.sqrt(h[1])",
        "n[0] = h[0]",
        "h[0] = 70000.0",
        "h[0] = 70000",
        "h[0] = 1e-9",
        "h[0] = f16(65520.0)",
        "s[0] = h[0] & h[1]",
        "s[0] = s[h[0]]",
        "sk.atomic_add(h, 0, 1.0)",
        "s[0] = sk.bitcast(f32, h[0])",
        "n[0] = sk.popcount(h[0])",
    ],
)
def test_ill_typed(load, line):
    with pytest.raises(sk.CompileError):
        typed(load, line)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("h[0] * s[0]", 9),
        ("h[0] + 2049", 2052),
        ("h[0] + (n[0] + 2046)", 2052),
        ("h[0] * 100000.0", 300000),
        ("h[0] if n[0] < 0 else s[0] / 4096", 3 / 4096),
        ("max(h[0], 2049)", 2049),
        ("min(h[0], s[0])", 3),
        ("h[0] ** 2 // 2 % 3", 1),
        ("sk.fma(h[0], h[1], 2048)", 2057),
        ("sk.exp2(h[0])", 8),
        ("float(h[0]) + int(h[0])", 6),
        ("f32(h[0] == 3.0001)", 0),
        ("f32(h[0] in (1, 3.0))", 1),
        ("f32(not h[0])", 0),
        ("type(h[0])(2049)", 2048),
    ],
)
def test_computed_in_f32(load, expression, value):
    assert typed(load, f"s[1] = {expression}")[1][1] == value


def test_a_variable_that_starts_as_f16_may_go_on_in_f32(load, device):
    kernel = load("""
        @sk.kernel
        def k(h: Array[sk.f16], out: Array[f32]):
            x = h[0]
            x += 0.0001
            out[0] = x
    """).k
    out = np.zeros(1, np.float32)
    kernel[1, 1](np.ones(1, np.float16), out)
    assert out[0] == np.float32(1) + np.float32(0.0001)
