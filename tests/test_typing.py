"""How literals, mixing, variables and annotations get their types."""

import itertools
import textwrap

import numpy as np
import pytest

import surak as sk

DTYPES = {
    f"{kind[0]}{bits}": np.dtype(f"{kind}{bits}")
    for kind, widths in (("int", (8, 16, 32, 64)), ("uint", (8, 16, 32, 64)), ("float", (32, 64)))
    for bits in widths
} | {"bool": np.dtype(bool)}
INTEGERS = [name for name, dtype in DTYPES.items() if dtype.kind in "iu"]
INPUTS = {
    "b": ("bool", True),
    "s8": ("i8", -100),
    "n8": ("u8", 200),
    "s16": ("i16", -300),
    "s": ("i32", 7),
    "n": ("u32", 4_000_000_000),
    "s64": ("i64", 2**40 + 1),
    "n64": ("u64", 2**63 + 1),
    "x": ("f32", 1.5),
    "d": ("f64", 0.1),
}
CONSTANTS = """
SEVEN, TENTH, BIG = 7, 0.1, 2**40
TYPED_TENTH, SHORT_TENTH, TYPED_BYTE = np.float64(0.1), np.float32(0.1), np.uint8(200)
@sk.func
def mean(p, q):
    return (p + q) // 2
@sk.func
def parity(p):
    return p % 2
"""
f32 = np.float32


@pytest.fixture
def result(load):
    """Runs lines that end in an expression, which is stored to an array of the given type."""

    def result(lines, type_):
        *steps, last = lines.split("\n") if "\n" in lines else lines.split("; ")
        body = textwrap.indent("\n".join([*steps, f"out[0] = {last}"]), "    ")
        params = ", ".join(f"{name}: {of}" for name, (of, _) in INPUTS.items())
        module = load(f"{CONSTANTS}@sk.kernel\ndef k(out: Array[{type_}], {params}):\n{body}\n")
        out = np.zeros(1, DTYPES[type_])
        module.k.over(1)(out, *(value for _, value in INPUTS.values()), device="interp")
        return out[0].item()

    return result


def widens(source, target):
    a, b = DTYPES[source], DTYPES[target]
    return a == b if a.kind == "f" else b.kind == "f" or np.can_cast(a, b, "safe")


@pytest.mark.parametrize("source", DTYPES)
def test_a_store_needs_a_cast_unless_it_widens(result, source):
    for target in DTYPES:
        if widens(source, target):
            assert result(f"{source}(b)", target) == 1, target
        else:
            with pytest.raises(sk.CompileError):
                result(f"{source}(b)", target)


@pytest.mark.parametrize(
    ("left", "right"), list(itertools.combinations_with_replacement(INTEGERS, 2))
)
def test_mixed_integers_widen_as_in_numpy(result, left, right):
    common = np.result_type(DTYPES[left], DTYPES[right])
    p, q = np.iinfo(DTYPES[left]).max, np.iinfo(DTYPES[right]).max
    lines = f"{left}({p}) * {right}({q}) + {right}({q})"
    if common.kind == "f":
        with pytest.raises(sk.CompileError):
            result(lines, "f64")
    else:
        a, b = np.array([p], DTYPES[left]), np.array([q], DTYPES[right])
        assert result(lines, f"{common.kind}{common.itemsize * 8}") == (a * b + b).item()


VALUES = [
    # Literals take their type from their use.
    ("acc = 0.0; acc += d; acc", "f64", 0.1),
    ("acc = 0.1; early = acc; acc += d; early", "f64", 0.1),
    ("acc = 0; acc += x; acc", "f32", 1.5),
    ("acc = 0; acc += d; acc", "f64", 0.1),
    ("acc = 1; acc += s64; acc", "i64", 2**40 + 2),
    ("p = 0.1; q = p; r = q * 3; r", "f64", 0.1 * 3),
    ("d * 0.3", "f64", 0.1 * 0.3),
    ("f64(x * 0.1)", "f64", float(f32(1.5) * f32(0.1))),
    ("0.1 if b else 0.2", "f64", 0.1),
    ("s * 0.1", "f64", 7 * 0.1),
    ("max(0.1, 0.01 * s)", "f64", 0.1),
    ("sk.sqrt(2)", "f64", 2**0.5),
    ("sk.sqrt(s)", "f64", 7**0.5),
    ("n8 + 100", "i32", 44),
    ("s8 - 100", "i32", 56),
    ("n + 4_000_000_000", "u64", 8_000_000_000 % 2**32),
    ("n64 - 1", "u64", 2**63),
    ("1 << s64 - 2**40 + 39", "i64", 2**40),
    ("p = 2**40; p + 1", "i64", 2**40 + 1),
    ("p, q = 0.1, 3; p * q", "f64", 0.1 * 3),
    ("(0.1, 0.2)[s - 7]", "f64", 0.1),
    # With nothing to go on they are i32 and f32.
    ("p = 2147483647; i64(p + 1)", "i64", -(2**31)),
    ("p = 0.1; f64(p)", "f64", float(f32(0.1))),
    # Directly inside a cast they take its type.
    ("f64(0.1)", "f64", 0.1),
    ("f64(-0.1)", "f64", -0.1),
    ("f64(f32(0.1))", "f64", float(f32(0.1))),
    ("f64(2**53 - 1)", "f64", 2**53 - 1),
    ("u64(18446744073709551615)", "u64", 2**64 - 1),
    ("i64(-9223372036854775808)", "i64", -(2**63)),
    ("i32(-2.9)", "i32", -2),
    ("i32(16777217.0)", "i32", 16777217),
    ("-2147483648", "i32", -(2**31)),
    # A variable that starts from an integer literal has 32 bits or more, and stays an integer.
    ("acc = 0; acc += n8; acc += n8; acc", "i32", 400),
    ("acc = 0; acc = n8; acc + acc", "i32", 400),
    ("p = 100; p + n8", "i32", 300),
    ("p = 100; p * s8", "i32", -10000),
    ("p = 16777217; p - 16777216", "f32", 1),
    ("p = 16777217; p % 2 + x", "f32", 2.5),
    ("p = 100 if b else 0; p + n8", "i32", 300),
    ("p, q = 100, 1; p + n8 + q", "i32", 301),
    ("for k in range(100, 101):\n    p = k + n8\np", "i32", 300),
    ("acc = 0; acc += n; acc", "i64", 4_000_000_000),
    # Python's constants are literals, and NumPy's have a type.
    ("TENTH", "f64", 0.1),
    ("f64(x * TENTH)", "f64", float(f32(1.5) * f32(0.1))),
    ("n8 * SEVEN", "u8", 1400 % 256),
    ("BIG + s64", "i64", 2**41 + 1),
    ("TYPED_TENTH", "f64", 0.1),
    ("f64(SHORT_TENTH)", "f64", float(f32(0.1))),
    ("TYPED_BYTE + 100", "i32", 44),
    # Mixing.
    ("s8 + n8", "i16", 100),
    ("n + s", "i64", 4_000_000_007),
    ("n > s8", "bool", True),
    ("min(n, s8)", "i64", -100),
    ("n if s < 0 else s8", "i64", -100),
    ("s64 + x", "f32", float(f32(2**40 + 1) + f32(1.5))),
    ("s64 + d", "f64", 2**40 + 1 + 0.1),
    ("f64(s / 3)", "f64", float(f32(7) / f32(3))),
    ("f64(n8 / s8)", "f64", -2),
    ("s64 / 3", "f64", (2**40 + 1) / 3),
    ("n64 / 3", "f64", (2**63 + 1) / 3),
    ("s / s64", "f64", 7 / (2**40 + 1)),
    ("s8 / u64(8)", "f64", -12.5),
    ("f64(s8 / u32(3))", "f64", -100 / 3),
    ("s / d", "f64", 7 / 0.1),
    ("n8 / 256", "f32", 200 / 256),
    ("n64 / -2", "f64", -(2.0**62)),
    ("-1000 / n8", "f32", -5),
    ("s / 2**40", "f32", 7 / 2**40),
    ("p = 3; p / 2**32", "f32", 3 / 2**32),
    ("1 / 3", "f64", 1 / 3),
    ("b + 1", "i32", 2),
    ("b * n8", "u8", 200),
    ("b + x", "f32", 2.5),
    ("b & (s > 0) | False", "bool", True),
    ("count = 0; count += b; count += b; count", "i32", 2),
    # int() and float() take their width from their use.
    ("int(d * 1e13)", "i64", 10**12),
    ("int(-x)", "i32", -1),
    ("int(s64)", "i64", 2**40 + 1),
    ("int(n)", "i64", 4_000_000_000),
    ("int(n8) + int(n8)", "i32", 400),
    ("int(b) + int(b)", "i32", 2),
    ("float(s64)", "f64", 2**40 + 1),
    ("float(s) / 3", "f64", 7 / 3),
    ("float(d)", "f64", 0.1),
    ("float('-inf')", "f32", -np.inf),
    # A variable keeps the type of its first assignment.
    ("p = s64; p = s; p << 35", "i64", 7 << 35),
    ("p = x; p = s; p / 2", "f32", 3.5),
    ("p = n8; p += 100; p", "i32", 44),
    ("s += 1; s", "i32", 8),
    # Annotations.
    ("p: f64 = 0.1; f64(p)", "f64", 0.1),
    ("p: u8 = 200; p + p", "i32", 144),
    ("p: i64 = s; p << 35", "i64", 7 << 35),
    ("p: i64; p = s; p << 35", "i64", 7 << 35),
    ("p: int = 2147483647; p + 1", "i64", -(2**31)),
    ("p: float = 0.1; f64(p)", "f64", float(f32(0.1))),
    ("p: 'f64' = 1; p / 3", "f64", 1 / 3),
    ("p: tuple[u8, f64] = 200, 0.1; p[0] + p[0] + p[1]", "f64", 144.1),
    # Powers.
    ("s**2", "i32", 49),
    ("s**0", "i32", 1),
    ("2**s", "i32", 128),
    ("(-s) ** s", "i32", -(7**7)),
    ("-s**2", "i32", -49),
    ("s**13", "i32", (7**13 + 2**31) % 2**32 - 2**31),
    ("n8**2", "u8", 40000 % 256),
    ("2**-1", "f32", 0.5),
    ("x**2", "f32", 2.25),
    ("x**-1", "f32", float(f32(1) / f32(1.5))),
    ("2.0**s", "f64", 128),
    ("(s + 2) ** 0.5", "f32", 3),
    ("p = 3; p **= 3; p", "i32", 27),
    # Definite assignment.
    ("if b:\n    p = 1\nelse:\n    p = 2\np", "i32", 1),
    ("if b:\n    p = 1\nelse:\n    return\np", "i32", 1),
    ("while True:\n    p = s\n    break\np", "i32", 7),
    ("for k in range(s):\n    p = k\n    break\nelse:\n    p = -1\np", "i32", 0),
    ("match s:\n    case 1:\n        p = 1\n    case _:\n        p = 2\np", "i32", 2),
]


@pytest.mark.parametrize(("lines", "type_", "expected"), VALUES)
def test_value(result, lines, type_, expected):
    assert result(lines, type_) == expected


@pytest.mark.parametrize(
    ("lines", "type_", "expected"),
    [
        ("mean(200, 100)", "u8", 150),
        ("parity(16777217)", "f32", 1),
        ("p = 1; q = p - 2; q", "i64", -1),
        ("p = 3; p << 31", "f64", -(2**31)),
        ("p = s; p = 2.5; p", "f32", 2.5),
        ("p = s8; q = p + p; p = s; q", "i32", 56),
        ("p = b; p = 2; p", "i32", 2),
        ("round(x + 1)", "f32", 2),
        ("(True, 2)[s - 6]", "i32", 2),
    ],
)
def test_value_is_right_or_the_kernel_is_refused(result, lines, type_, expected):
    try:
        found = result(lines, type_)
    except sk.CompileError:
        return
    assert found == expected


ILL_TYPED = [
    # Literals that do not fit.
    *[(text, "i64") for text in ("u8(256)", "i8(-129)", "u32(-1)", "n8 + 256", "n + -1")],
    *[(text, "i64") for text in ("s + 2**31", "s + BIG", "n8 < 300", "2**63", "s8 & 255")],
    *[(text, "f32") for text in ("1e39", "f32(1e39)", "x * 1e39", "x + 10**39")],
    ("-1", "u64"),
    ("0.5", "i32"),
    ("1.0", "i32"),
    ("2", "bool"),
    ("p = 2**31; i64(p)", "i64"),
    ("p = 1; p", "u8"),
    # Two float widths, a float as an integer, and narrowing.
    *[(text, "f64") for text in ("x + d", "x < d", "min(x, d)", "x if b else d", "x or d")],
    *[(text, "f64") for text in ("sk.fma(d, x, d)", "x**d", "s / 2", "SHORT_TENTH * d")],
    *[(text, "f32") for text in ("s64 / 2", "x * TYPED_TENTH", "TYPED_TENTH")],
    ("p = 0.0; q = p + x; p + d", "f64"),
    ("acc = 0.0; acc += x; acc += d; acc", "f64"),
    *[(text, "i32") for text in ("s / 1", "s * 1.0", "x // 1", "s + n", "s + s64", "s**0.5")],
    *[(text, "f64") for text in ("n64 + s", "n64 < s8", "n64 if b else s64")],
    # Operations that a type lacks.
    *[(f"b {op} b", "f32") for op in ("+", "-", "*", "//", "%", "**", "<<")],
    *[(text, "f32") for text in ("-b", "x & 1", "x << 1", "~x", "s >> x", "1.5 | 1", "out[x]")],
    ("out[s / 7]", "f32"),
    ("out[b]", "f32"),
    ("for k in range(x):\n    pass\n0", "i32"),
    ("for k in range(0, 4, 0.5):\n    pass\n0", "i32"),
    # Variables that would change type.
    *[(f"p = {a}; p = {b}; 0", "i32") for a, b in itertools.permutations("xd")],
    *[(f"p = {a}; p = {b}; 0", "i32") for a, b in [("s", "x"), ("s", "s64"), ("n", "s"), "bs"]],
    *[(f"{lines}; 0", "i32") for lines in ("s = x", "s /= 2", "s += 0.5", "n8 += s", "s = s64")],
    ("p = s; p /= 2; 0", "i32"),
    ("p = s; p += 0.5; 0", "i32"),
    ("p = s; p = (1, 2); 0", "i32"),
    *[(f"p: {lines}; 0", "i32") for lines in ("i32 = x", "u8 = 256", "f32 = d", "i8 = s")],
    ("p: i32; p = x; 0", "i32"),
    ("p: i32 = 0; p: f32 = 1.0; 0", "i32"),
]


@pytest.mark.parametrize(("lines", "type_"), ILL_TYPED)
def test_ill_typed(result, lines, type_):
    with pytest.raises(sk.CompileError):
        result(lines, type_)


@pytest.mark.parametrize(
    "lines",
    [
        "p += 1",
        "p = p",
        "p: i32",
        "if b:\n    p = 1",
        "if b:\n    p = 1\nelif not b:\n    p = 2",
        "if False:\n    p = 1",
        "while b:\n    p = 1\n    break",
        "while True:\n    if b:\n        break\n    p = 1",
        "for p in range(s):\n    pass",
        "for k in range(0):\n    p = 1",
        "for k in range(3):\n    if b:\n        continue\n    p = 1",
        "for k in range(3):\n    if b:\n        break\n    p = 1",
        "for k in range(3):\n    if b:\n        break\nelse:\n    p = 1",
        "for k in range(3):\n    if k:\n        out[0] = p\n    p = 1",
        "half = u8(128)\nfor k in range(half + half):\n    p = 1",
        "top = 2147483647\nfor k in range(top + 1):\n    p = 1",
        "match s:\n    case 1:\n        p = 1",
        "match s:\n    case _ if b:\n        p = 1",
        "match s:\n    case 1 as p:\n        pass",
    ],
)
def test_reading_what_may_be_unassigned(result, lines):
    with pytest.raises(sk.CompileError, match="`p` may be unassigned"):
        result(f"{lines}\np", "i32")
