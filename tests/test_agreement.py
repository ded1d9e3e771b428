"""interp and cpu give the same bits on generated kernels, and fault together."""

import itertools

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import breadth
import surak as sk
from surak.ir.ops import ATOMICS, LIBRARY, OPS, SUBGROUP

DTYPES = {
    **{f"{k}{8 * n}": np.dtype(f"{k}{n}") for k in "iu" for n in (1, 2, 4, 8)},
    **{f"f{8 * n}": np.dtype(f"f{n}") for n in (2, 4, 8)},
    "bool": np.dtype(bool),
}
INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "mod": "%", "and": "&"}
INFIX |= {"or": "|", "xor": "^", "shl": "<<", "shr": ">>", "eq": "==", "ne": "!=", "lt": "<"}
INFIX |= {"le": "<="}
SPELLING = {name: f"({{0}} {sign} {{1}})" for name, sign in INFIX.items()}
SPELLING |= {"neg": "(-{0})", "not": "(~{0})", "select": "({1} if {0} else {2})"}
SPELLING |= {"abs": "abs({0})", "min": "min({0}, {1})", "max": "max({0}, {1})"}
THREADS = 90


def make_forms():
    """Each way to compute: its name, its result's type, its text and its operands' types."""
    for name, row in (OPS | LIBRARY).items():
        if row.level == "target" or name.endswith("_overflows"):
            continue
        call = f"sk.{name}({', '.join(f'{{{n}}}' for n in range(row.arity))})"
        text, types = SPELLING.get(name, call), [str(t) for t in row.types]
        if row.shape == "convert":
            for a, b in itertools.permutations(types, 2):
                if name == "cast":
                    yield name, b, f"{b}({{0}})", [a]
                elif DTYPES[a].itemsize == DTYPES[b].itemsize and a[0] != "f":
                    yield name, b, f"sk.bitcast({b}, {{0}})", [a]
                elif DTYPES[a].itemsize == DTYPES[b].itemsize:
                    yield name, b, f"sk.bitcast({b}, no_nan({{0}}))", [a]
            continue
        for t in types:
            operands = ["bool", t, t] if name == "select" else [t] * row.arity
            spelt = text
            if name == "not" and t == "bool":
                spelt = "(not {0})"
            elif name == "copysign":
                spelt = "sk.copysign({0}, no_nan({1}))"
            elif name in ("floordiv", "mod") and t[0] != "f":
                spelt = text.replace("{1}", "nonzero({1})")
            yield name, "bool" if row.shape == "test" else t, spelt, operands
    for name, row in SUBGROUP.items():
        for t in map(str, row.types):
            if name.startswith("reduce"):
                yield name, t, f"sk.subgroup_reduce({{0}}, {name[7:]!r})", [t]
            elif name.startswith("shuffle"):
                yield name, t, f"sk.subgroup_{name}({{0}}, {{1}} % 40)", [t, "i32"]
            else:
                yield name, "u64" if name == "ballot" else t, f"sk.subgroup_{name}({{0}})", [t]


FORMS = list(make_forms())
HEAD = """
from surak import f16

@sk.func
def no_nan(x):
    return x if x == x else type(x)(1)

@sk.func
def nonzero(x):
    return x if x != 0 else type(x)(3)

@sk.kernel(verify={verify!r}, overflow={overflow!r}, index={index})
def k({params}):
    i = sk.global_idx.x
"""
PARAMS = ", ".join(f"a_{t}: Array2[{t}], u_{t}: {t}, out_{t}: Array2[{t}]" for t in DTYPES)


def values(dtype, rng, count, small=False):
    if dtype.kind == "b":
        return rng.random(count) < 0.5
    plain = rng.integers(0 if dtype.kind == "u" else -3, 4, count).astype(dtype)
    if small:
        return plain
    if dtype.kind == "f":
        info = np.finfo(dtype)
        edges = [0.0, 0.5, 1.5, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal]
        edges = [*edges, *(-v for v in edges)]
        plain += rng.standard_normal(count).astype(dtype)
    else:
        info = np.iinfo(dtype)
        edges = [info.min, info.min + 1, info.max, info.max - 1, info.bits, info.bits - 1]
    noise = rng.integers(0, 256, count * dtype.itemsize, "u1").view(dtype)
    return np.choose(
        rng.integers(0, 3, count), [plain, noise, rng.choice(np.array(edges, dtype), count)]
    )


def leaf(t, rng):
    kind = rng.integers(8)
    if kind == 0:
        (value,) = values(DTYPES[t], rng, 1, small=rng.random() < 0.5).tolist()
        return f"{t}({value if np.isfinite(float(value)) else 0!r})"
    return {1: f"u_{t}", 2: f"{t}(i)", 3: f"v_{t}"}.get(kind, f"a_{t}[{rng.integers(3)}, i]")


def spell(form, rng, depth, forms):
    name, _, text, operands = form
    if name == "select":  # only one arm runs, so a subgroup operation there would diverge
        forms = [f for f in forms if f[0] not in SUBGROUP]
    return text.format(*(expression(t, rng, depth - 1, forms) for t in operands))


def expression(t, rng, depth, forms):
    if depth == 0 or rng.random() < 0.2:
        return leaf(t, rng)
    name = rng.choice(sorted({f[0] for f in forms if f[1] == t}))
    choices = [f for f in forms if f[:2] == (name, t)]
    return spell(choices[rng.integers(len(choices))], rng, depth, forms)


def agree(load, lines, rng, overflow="wrap", rows=1, launches=2):
    lines = [*(f"v_{t} = a_{t}[0, i]" for t in DTYPES), *lines]
    verify = "off" if overflow == "trap" else "default"  # a proof would stop the faults compared
    index = rng.choice(["i32", "i32", "i64"])
    text = HEAD.format(verify=verify, overflow=overflow, index=index, params=PARAMS)
    k = load(text + "".join(f"    {line}\n" for line in lines)).k
    block = int(rng.choice([45, 90, 30]))
    for launch in range(launches):
        small = overflow == "trap" and launch % 2 == 0
        inputs = [values(d, rng, 3 * THREADS, small).reshape(3, -1) for d in DTYPES.values()]
        results = []
        for device in ("interp", "cpu"):
            outs = [np.zeros((rows, THREADS), dtype) for dtype in DTYPES.values()]
            args = [v for a, out in zip(inputs, outs, strict=True) for v in (a, a[2, 0], out)]
            try:
                k[THREADS // block, block](*args, device=device)
            except sk.KernelFault:
                assert overflow == "trap"
                outs = []
            results.append(outs)
        assert len(results[0]) == len(results[1]), ("only one device faults", lines)
        for t, a, b in zip(DTYPES, *results, strict=False):
            bits = f"u{a.itemsize}"
            wrong = np.argwhere((a.view(bits) != b.view(bits)) & ~((a != a) & (b != b)))
            for row, i in wrong[:1]:
                stores = [line for line in lines if f"out_{t}[{row}, " in line]
                raise AssertionError(f"{a[row, i]} on interp, {b[row, i]} on cpu, at {i}: {stores}")


CHEAP = [form for form in FORMS if form[0] not in LIBRARY]
LANE_WISE = [form for form in CHEAP if form[0] not in SUBGROUP]
NAMES = list(dict.fromkeys(form[0] for form in FORMS))


def every_name(load, rng, names):
    lines = []
    for row, name in enumerate(names):
        choices = [form for form in FORMS if form[0] == name]
        form = choices[rng.integers(len(choices))]
        lines.append(f"out_{form[1]}[{row}, i] = {spell(form, rng, 2, CHEAP)}")
    agree(load, lines, rng, rows=len(names))


def statements(load, rng, overflow="wrap", count=8):
    lines = []
    for row, t in enumerate(map(str, rng.choice(list(DTYPES), count))):
        guard = rng.choice(["if {}:", "for _ in range(i32({}) + i % 3):", "if u_bool or not {}:"])
        lines.append(guard.format(expression("bool", rng, 2, LANE_WISE)))
        lines.append(f"    v_{t} = {expression(t, rng, 2, LANE_WISE)}")
        lines.append(f"out_{t}[{row}, i] = {expression(t, rng, 2, CHEAP)}")
        lines.append(f"out_{t}[{row + count}, i] = v_{t}")
        lines.append(rng.choice(["pass", "pass", "sk.subgroup_barrier()", "sk.barrier()"]))
    agree(load, lines, rng, overflow, 2 * count, 2 if overflow == "wrap" else 8)


def examples(count):
    return settings(max_examples=count, phases=[Phase.generate])


GENERATORS = st.integers(0, 2**32).map(np.random.default_rng)


@pytest.mark.parametrize("part", breadth.part(range(3), 2))
def test_every_operation(load, part):
    every_name(load, np.random.default_rng(part), NAMES[part::3])


@examples(breadth.count(1, campaign=3))
@given(GENERATORS)
def test_statements(load, rng):
    statements(load, rng, count=breadth.count(3, campaign=8))


@examples(breadth.count(1, campaign=6))
@given(GENERATORS)
def test_trapping(load, rng):
    statements(load, rng, "trap", 2)


@pytest.mark.campaign
@pytest.mark.parametrize("t", ["i32", "u32", "i64", "u64"])
def test_integer_atomics(load, t):
    """Each on a thread's own element, with its result, and those that commute on shared ones."""
    rng, lines = np.random.default_rng(0), []
    for n, (name, row) in enumerate(ATOMICS.items()):
        operands = ", ".join(expression(t, rng, 1, LANE_WISE) for _ in range(row.arity))
        lines.append(f"out_{t}[{3 * n}, i] = a_{t}[1, i]")
        lines.append(
            f"out_{t}[{3 * n + 1}, i] = sk.atomic_{name}(out_{t}, ({3 * n}, i), {operands})"
        )
        if name not in ("exch", "cas", "inc", "dec"):
            index = f"({3 * n + 2}, {rng.choice(['0', 'i % 3'])})"
            lines.append(f"sk.atomic_{name}(out_{t}, {index}, {operands})")
    agree(load, lines, rng, rows=3 * len(ATOMICS))


@pytest.mark.campaign
@examples(150)
@given(GENERATORS)
def test_campaign(load, rng):
    every_name(load, rng, list(rng.choice(NAMES, 15)))
    statements(load, rng)
    statements(load, rng, "trap", 2)
