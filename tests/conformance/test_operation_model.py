"""The model of operations gives one answer on values and on terms, and it is Python's."""

import functools
import itertools
import math
import operator
import random

import numpy as np
import pytest
import z3

import breadth
from surak.ir.ops import ATOMICS, OPS
from surak_conformance.edges import boundaries, edges
from surak_models import operations
from surak_models.operations import terms
from surak_models.operations.scalars import FLOATS, INTEGERS, SCALARS

BITWISE = ("and", "or", "xor", "clz", "ctz", "popcount")


def as_term(t, value, unbounded):
    return _as_term(t, value, repr(value), unbounded and t in INTEGERS)


@functools.cache
def _as_term(t, value, _text, unbounded):
    """The text keeps 0.0 and -0.0 apart in the cache."""
    return z3.IntVal(value) if unbounded else z3.simplify(terms.constant(t, value))


def assert_agree(function, t, result, cases, unbounded=False):
    """`function` gives the same on values as on terms with those values put in."""
    cases = list(cases)
    unknowns = [z3.Const(f"x{k}", as_term(t, 0, unbounded).sort()) for k in range(len(cases[0]))]
    term = function(*unknowns)
    for case in cases:
        model = z3.Model()
        for unknown, x in zip(unknowns, case, strict=True):
            model.update_value(unknown, as_term(t, x, unbounded))
        wanted = as_term(result, function(*case), unbounded)
        assert model.eval(term).eq(wanted), case


def check_rows(t, cases_for, unbounded):
    for name, row in OPS.items():
        if t not in map(str, row.types) or row.shape not in ("same", "test"):
            continue
        if unbounded and name in BITWISE:
            continue
        cases = cases_for(row.arity)
        if row.level == "target":
            assert_agree(
                lambda *x, n=name: operations.defined(n, t, *x), t, "bool", cases, unbounded
            )
        cases = [case for case in cases if operations.defined(name, t, *case)]
        result = "bool" if row.shape == "test" else t
        assert_agree(lambda *x, n=name: operations.apply(n, t, *x), t, result, cases, unbounded)


SORTS = [(t, False) for t in SCALARS if t != "f16"] + [(t, True) for t in INTEGERS]
each_sort = pytest.mark.parametrize(("t", "unbounded"), SORTS)


def sampled(t, arity, count):
    """Every operand where there are 256. Otherwise the first case meets every precondition."""
    kind, rng = SCALARS[t], random.Random(0)
    if (kind.bits, arity) == (8, 1):
        return [(x,) for x in range(kind.lowest, kind.highest + 1)]
    pools = [edges(t)] * count + [boundaries(t)] * (count // 4)
    ones = (operations.cast("bool", t, True),) * arity
    return [ones, *(tuple(rng.choices(pool, k=arity)) for pool in pools)]


@pytest.mark.parametrize(("t", "unbounded"), breadth.rows(SORTS, *range(0, len(SORTS), 2)))
def test_terms_agree_with_values(t, unbounded):
    check_rows(t, lambda arity: sampled(t, arity, 24), unbounded)


@pytest.mark.campaign
@each_sort
def test_terms_agree_with_values_on_all_edges(t, unbounded):
    check_rows(t, lambda arity: list(itertools.product(edges(t), repeat=arity)), unbounded)


@pytest.mark.parametrize("t", SCALARS)
def test_conversions_agree_on_terms_and_values(t):
    for target, kind in SCALARS.items():
        cases = sampled(t, 1, 24)
        assert_agree(lambda x, u=target: operations.cast(t, u, x), t, target, cases)
        if t in INTEGERS and target in INTEGERS:
            assert_agree(lambda x, u=target: operations.cast(t, u, x), t, target, cases, True)
        if t in INTEGERS and kind.bits == SCALARS[t].bits:
            assert_agree(lambda x, u=target: operations.bitcast(t, u, x), t, target, cases)


@pytest.mark.parametrize("t", ["f16", *FLOATS])
def test_the_facts_settle_the_bits_of_a_float(t):
    word, a = f"i{SCALARS[t].bits}", terms.variable(t, "a")
    bits = operations.bitcast(t, word, a)
    for value in (-0.0, 2.5, -math.inf):
        solver = z3.Solver()
        solver.add(*terms.facts(bits), a == terms.constant(t, value))
        wanted = operations.bitcast(t, word, value)
        assert (solver.check(bits == wanted), solver.check(bits != wanted)) == (z3.sat, z3.unsat)


@pytest.mark.parametrize("name", ATOMICS)
def test_atomics_agree_on_terms_and_values(name):
    for t in map(str, ATOMICS[name].types):
        cases = sampled(t, 1 + ATOMICS[name].arity, 12)
        assert_agree(lambda *x, t=t: operations.atomic(name, t, *x), t, t, cases)


@pytest.mark.parametrize("t", INTEGERS)
def test_integers_are_pythons_wrapped(t):
    kind = SCALARS[t]
    names = {n: getattr(operator, n) for n in ("add", "sub", "mul", "floordiv", "mod")}
    names |= {"shl": operator.lshift, "shr": operator.rshift, "power": operator.pow}
    for (name, python), a, b in itertools.product(names.items(), edges(t), edges(t)):
        if name in ("shl", "shr", "power") and not 0 <= b <= kind.bits + 1:
            continue
        if name in ("floordiv", "mod") and b == 0:
            assert operations.faults(name, t, a, b)
            continue
        got, exact = operations.apply(name, t, a, b), python(a, b)
        assert kind.lowest <= got <= kind.highest and (got - exact) % 2**kind.bits == 0
        traps = kind.is_signed and got != exact and name != "shl"
        assert operations.faults(name, t, a, b, trap=True) == traps, (name, a, b)


@pytest.mark.parametrize("t", ["f16", *FLOATS])
def test_casts_to_integers_truncate_and_saturate(t):
    for target, x in itertools.product(INTEGERS, boundaries(t)):
        kind = SCALARS[target]
        wanted = 0 if math.isnan(x) else int(max(kind.lowest, min(x, kind.highest)))
        assert operations.cast(t, target, x) == wanted, (target, x)


@pytest.mark.parametrize("t", FLOATS)
def test_floats_divide_as_numpys_do(t):
    rng = np.random.default_rng(0)
    noise = rng.uniform(-2, 2, (2000, 2)) * 2.0 ** rng.integers(-12, 30, (2000, 2))
    a, b = np.array([*itertools.product(edges(t), repeat=2), *noise], f"float{t[1:]}").T
    with np.errstate(all="ignore"):
        results = {"floordiv": a // b, "mod": a % b}
    for name, result in results.items():
        for x, y, got in zip(a.tolist(), b.tolist(), result.tolist(), strict=True):
            assert operations.same(t, operations.apply(name, t, x, y), got), (name, x, y)
