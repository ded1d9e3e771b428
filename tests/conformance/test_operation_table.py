"""Each row of the operation table on each device, against the model.

The kernels are built as IR, which reaches the rows that no source text spells.
"""

import itertools
import random

import numpy as np
import pytest

import breadth
import surak as sk
from surak.drivers import registry
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.ops import ATOMICS, OPS
from surak.ir.types import BOOL, F16, F32, F64, FLOATS, I8, I32, I64, INTEGERS, SCALARS, U8, U64
from surak.ir.variant import Variant
from surak.position import NOWHERE
from surak.runtime import cache
from surak_conformance.edges import boundaries, edges
from surak_models import operations
from surak_models.operations import meanings, scalars
from surak_models.operations.values import Values, fit
from surak_proofs.lowering import floats, integers


def results_of(row, t):
    """The types that a row can give for operands of one type."""
    if row.name == "cast":
        # The front end sends every other cast that involves f16 through f32.
        direct = {(F16, F32), (F32, F16), (F64, F16)}
        return [u for u in SCALARS if u is not t and (F16 not in (t, u) or (t, u) in direct)]
    if row.name == "bitcast":
        return [u for u in row.types if u is not t and u.bits == t.bits]
    if row.shape == "convert":
        return {"to_int": INTEGERS, "widen": (I64, U64)}[row.name]
    return [BOOL if row.shape == "test" else t]


class Table:
    """Every row for one type. Thread `i` takes its operands from item `i` of each column."""

    def __init__(self, t):
        a, b, c = (ir.Var(name, t) for name in "abc")
        flag = ir.Var("flag", BOOL)
        self.inputs = (a, b, c, flag)
        self.exprs = [
            ir.Op(row.name, (flag, a, b) if row.shape == "select" else (a, b, c)[: row.arity], u)
            for row in OPS.values()
            if t in row.types
            for u in results_of(row, t)
        ]

    def run(self, device, columns):
        """Each expression's results. The interpreter runs no pass, so it has no `target` rows."""
        exprs = [e for e in self.exprs if device != "interp" or OPS[e.name].level != "target"]
        groups = {u: [e for e in exprs if e.type is u] for u in SCALARS}
        groups = {u: group for u, group in groups.items() if group}
        kernel, threads = self.kernel(groups), len(columns[0])
        inputs = [np.array(x, var.type.dtype) for var, x in zip(self.inputs, columns, strict=True)]
        outputs = [np.ones((len(group), threads), u.dtype) for u, group in groups.items()]
        program = registry.device(device).load(kernel, Variant.plain(kernel, None), cache.cached)
        program.run(Geometry((threads, 1, 1), None), [*inputs, *outputs])
        return dict(zip(itertools.chain(*groups.values()), itertools.chain(*outputs), strict=True))

    def kernel(self, groups):
        i, params, body = ir.Id("global_idx", 0, I32), [], []
        for var in self.inputs:
            params.append(ir.Array(f"all_{var.name}", var.type, 1, "global", None, NOWHERE))
            body.append(ir.Load(var, params[-1], (i,), NOWHERE))
        for u, group in groups.items():
            params.append(out := ir.Array(f"out_{u}", u, 2, "global", None, NOWHERE))
            body += [ir.Store(out, (ir.Const(k, I32), i), e, NOWHERE) for k, e in enumerate(group)]
        return ir.Kernel("table", tuple(params), (), tuple(body), I32, NOWHERE)


def modelled(expr, operands):
    """The model's result, or None where it promises none."""
    name, t = expr.name, expr.args[-1].type.name
    target = expr.type.name if OPS[name].shape == "convert" else None
    if not operations.specified(name, t, *operands):
        return None
    if not operations.defined(name, t, *operands, target=target):
        return None
    if target:
        return operations.convert(name, t, target, *operands)
    return operations.apply(name, t, *operands)


def assert_agrees(what, columns, got, wanted, promised=True):
    got, wanted = got[: len(wanted)], np.array(wanted, got.dtype)
    bits = f"u{got.itemsize}"
    same = (got.view(bits) == wanted.view(bits)) | ((got != got) & (wanted != wanted))
    assert np.any(promised), f"{what} nothing that is promised"
    for k in np.flatnonzero(~same & promised)[:1]:
        pytest.fail(f"{what} {got[k]}, not {wanted[k]}, on {[column[k] for column in columns]}")


def check(table, columns, expected):
    """`expected` gives an expression's results on its own columns, and where they are promised."""
    by_input = dict(zip(table.inputs, columns, strict=True))
    known = {}
    for device in ("interp", "cpu"):
        for expr, got in table.run(device, columns).items():
            own = [by_input[arg] for arg in expr.args]
            if expr not in known:
                known[expr] = expected(expr, own)
            assert_agrees(f"{device}: {expr.name} gives", own, got, *known[expr])
    assert set(known) == set(table.exprs)


def one_by_one(expr, columns, count):
    results = [modelled(expr, row) for row in itertools.islice(zip(*columns, strict=True), count)]
    return [0 if x is None else x for x in results], np.array([x is not None for x in results])


def any_value(rng, t):
    if t.is_float:
        return operations.cast("f64", t.name, rng.uniform(-2, 2) * 2.0 ** rng.randint(-12, 30))
    return operations.cast("i64", t.name, rng.choice((1, -1)) * rng.getrandbits(rng.randint(1, 63)))


def triples(t):
    """The boundaries come first, for the rows of one operand; then each pair of edges."""
    rng, ends = random.Random(0), edges(t.name)
    pairs = [(a, rng.choice(ends)) for a in boundaries(t.name)]
    pairs += [*itertools.product(ends, repeat=2)]
    pairs += [(any_value(rng, t), any_value(rng, t)) for _ in range(100)]
    found = [(a, b, rng.choice(ends)) for a, b in pairs]
    if t in FLOATS:  # only an unrounded product leaves anything here
        found += [(a, b, -operations.apply("mul", t.name, a, b)) for a, b in pairs[-100:]]
    return found


@pytest.mark.parametrize("t", breadth.part(SCALARS, I32, U64, F16, F32, BOOL), ids=str)
def test_every_row_on_edge_and_seeded_values(t):
    def expected(expr, columns):
        return one_by_one(expr, columns, len(boundaries(t.name)) if len(columns) == 1 else None)

    a, b, c = zip(*triples(t), strict=True)
    check(Table(t), (a, b, c, [k % 3 == 0 for k in range(len(a))]), expected)


ATOMIC_TYPES = [t for t in SCALARS if any(t in row.types for row in ATOMICS.values())]


@pytest.mark.parametrize("t", breadth.part(ATOMIC_TYPES, I32, F32), ids=str)
def test_every_atomic_on_edge_values(load, t):
    rows = [row for row in ATOMICS.values() if t in row.types]
    lines = [f"def each(cells: Array2[{t}], a: Array[{t}], b: Array[{t}], olds: Array2[{t}]):"]
    lines.append("i = sk.global_idx.x")
    for k, row in enumerate(rows):
        operands = ", ".join(("a[i]", "b[i]")[: row.arity])
        lines.append(f"olds[{k}, i] = sk.atomic_{row.name}(cells, ({k}, i), {operands})")
    kernel = load('@sk.kernel(verify="off")\n' + "\n    ".join(lines)).each
    cases = triples(t)
    old, a, b = np.array(cases, t.dtype).T.copy()
    for device in ("interp", "cpu"):
        cells, olds = np.tile(old, (len(rows), 1)), np.ones((len(rows), len(old)), t.dtype)
        kernel.over(len(old))(cells, a, b, olds, device=device)
        for row, left, returned in zip(rows, cells, olds, strict=True):
            wanted = [operations.atomic(row.name, t.name, *case[: 1 + row.arity]) for case in cases]
            assert_agrees(f"{device}: atomic_{row.name} leaves", (old, a, b), left, wanted)
            assert_agrees(f"{device}: atomic_{row.name} returns", (old, a, b), returned, old)


class Columns(Values):
    """The model's primitives for small integers, on all the threads at once."""

    def choose(self, condition, a, b):
        return np.where(condition, a, b)

    def invert(self, t, a):
        return fit(t, ~a) if t.is_integer else np.logical_not(a)

    def div(self, t, a, b):
        return fit(t, np.trunc(a / np.where(b, b, 1)).astype(int))

    def rem(self, t, a, b):
        return np.fmod(a, np.where(b, b, 1))


def every_pair(t):
    b, a = np.indices((256, 256)).reshape(2, -1) + t.min
    return a, b


@pytest.mark.parametrize("t", [I8, U8], ids=str)
def test_every_row_on_every_8_bit_operand(t):
    def expected(expr, columns):
        if len(columns) == 1:
            return one_by_one(expr, [columns[0][:256].tolist()], None)
        inputs = (Columns(), scalars.SCALARS[t.name], *columns)
        precondition = meanings.PRECONDITIONS.get(expr.name, lambda *_: True)
        return meanings.OPERATIONS[expr.name](*inputs), precondition(*inputs)

    a, b = every_pair(t)
    check(Table(t), (a, b, a, (a ^ b) % 3 == 0), expected)


@pytest.mark.parametrize(
    ("t", "overflow"), breadth.rows([(I8, "wrap"), (U8, "wrap"), (I8, "trap")], 1, 2), ids=str
)
def test_powers_of_every_8_bit_operand(device, load, t, overflow):
    kernel = load(f"""
        @sk.kernel(verify="off", overflow="{overflow}")
        def raised(a: Array[{t}], b: Array[{t}]):
            a[sk.global_idx.x] **= b[sk.global_idx.x]
    """).raised

    def launch(which):
        result = a[which].astype(t.dtype)
        kernel.over(len(result))(result, b[which].astype(t.dtype))
        return result

    a, b = every_pair(t)
    inputs = (Columns(), scalars.SCALARS[t.name], a, b)
    faults = meanings.FAULTS["power"](*inputs)
    faults |= overflow == "trap" and meanings.OVERFLOWS["power"](*inputs)
    assert np.array_equal(launch(~faults), meanings.OPERATIONS["power"](*inputs)[~faults])
    # Each fault takes a launch, so these are only the ones next to an exponent that has none.
    for k in np.flatnonzero(faults & ~(np.roll(faults, 256) & np.roll(faults, -256)) & (b < 9)):
        with pytest.raises(sk.KernelFault):
            launch([k])


def test_the_model_has_every_row():
    assert set(OPS) <= {*meanings.OPERATIONS, *meanings.CONVERSIONS}
    assert set(ATOMICS) == set(meanings.ATOMICS)
    assert set(meanings.PRECONDITIONS) == {n for n, row in OPS.items() if row.level == "target"}
    assert set(scalars.SCALARS) == {t.name for t in SCALARS}


def test_every_source_level_row_has_a_theorem_on_its_lowering():
    theorems = (
        integers.integer_division,
        integers.shifts,
        integers.overflow_tests,
        floats.float_division,
    )
    cases = {query.case for theorem in theorems for query in theorem.queries()}
    rows = [row for row in OPS.values() if row.level == "source"]
    assert {f"{row.name} on {t}" for row in rows for t in row.types} <= cases
