"""Which nodes own buffers, how a plan shows it, and that the kernels are proved."""

import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import breadth
import surak.array as sa
from surak.array.lowering import fusion
from surak.array.lowering.indices import Indices, total

V = np.linspace(0, 1, 100, dtype=np.float32)
M = np.linspace(0, 1, 600, dtype=np.float32).reshape(20, 30)
LONG = np.ones(1 << 17, np.float32)


def softmax(m):
    e = sa.exp(m - sa.max(m, axis=1, keepdims=True))
    return e / sa.sum(e, axis=1, keepdims=True)


def reused(x):
    e = sa.exp(x)
    return e * e + e


def stencil(x):
    e = sa.exp(x)
    return e[1:] - e[:-1]


def before_and_after(x):
    cheap = x * 2 + 1
    return cheap / sa.max(cheap)


def price(spot, seed):
    return sa.mean(sa.maximum(spot * sa.exp(sa.random.normal(seed, (1 << 17,))) - 1, 0))


PLANS = {
    "a chain": (lambda x: sa.sqrt(x * x + 1) * 2 - x, [V], 1, []),
    "a value used thrice": (reused, [V], 1, []),
    "views": (lambda m: sa.concat([m.T[::2], m.T[1::2]]).reshape(-1) + 1, [M], 1, []),
    "two outputs": (lambda x: (sa.exp(x), sa.exp(x) + 1), [V], 1, []),
    "unrelated outputs": (lambda x, y: (x + 1, y * 2), [V, V], 1, []),
    "a gather": (lambda x: (x * 2)[sa.arange(100) // 2] + 1, [V], 1, []),
    "a cheap broadcast": (lambda m: m + m[0] * 2, [M], 1, []),
    "a costly broadcast": (lambda m: m + sa.exp(m[0]), [M], 2, ["too costly to repeat"]),
    "a costly stencil": (stencil, [V], 2, ["too costly to repeat"]),
    "a dot product": (lambda x: x @ sa.exp(x), [V], 1, []),
    "shared passes": (lambda x: (sa.sum(x), sa.max(x), sa.sum(x * x)), [V], 1, []),
    "a result beside its sum": (lambda x: (sa.exp(x), sa.sum(sa.exp(x))), [V], 1, []),
    "a mean": (sa.mean, [V], 1, ["a reduction"]),
    "cheap work again": (before_and_after, [V], 2, ["a reduction"]),
    "a softmax": (softmax, [M], 3, ["a reduction", "a reduction", "read by more than one kernel"]),
    "a product": (lambda m: sa.tanh((m + 1) @ M.T), [M], 3, ["a matmul", "read whole by a matmul"]),
    "a scan": (lambda x: sa.cumulative_sum(x * x) + 1, [V], 2, ["a scan"]),
    "a long sum": (lambda x: sa.sum(x * x), [LONG], 2, ["a reduction's partial results"]),
    "nothing": (lambda x, a: (x[:0] + 1, a * 2), [V, 1.0], 0, []),
}


@pytest.mark.parametrize("name", PLANS)
def test_a_buffer_is_owned_only_for_a_reason(name):
    function, args, kernels, reasons = PLANS[name]
    plan = sa.plan(function, *args)
    assert len(plan.kernels) == kernels, plan
    assert sorted(buffer.reason for buffer in plan.intermediates) == reasons, plan


def test_a_price_and_its_gradient_draw_each_number_once_and_store_none():
    plan = sa.plan(sa.value_and_grad(price), 1.0, 7)
    assert [kernel.operations.get("mulhi", 0) for kernel in plan.kernels] == [20, 0]
    assert max(np.prod(buffer.shape) for buffer in plan.buffers) < 1000


def every_form(m, x):
    moved = sa.concat([m.T[::-2], m.T[:3]])[:, 1:]
    sums = sa.sum(m, axis=0), sa.mean(LONG[:-1]), sa.max(sa.reshape(LONG, (-1, 64)), axis=0)
    return moved, sums, sa.cumulative_sum(m, axis=1), sa.zeros(7).at[sa.arange(100) % 7].add(x)


def test_every_form_of_kernel_is_proved():
    plan = sa.plan(every_form, M, V)
    kinds = {"elementwise", "reduce", "scan", "scatter_add"}
    assert {kernel.kind for kernel in plan.kernels} == kinds
    for kernel in plan.kernels:
        assert kernel.verify().proved, kernel.source


def test_only_the_range_of_a_loaded_index_is_left_to_a_check():
    (kernel,) = sa.plan(lambda m, i: m[:, i], M, np.arange(4)).kernels
    open_ = {name for name, verdict in kernel.verify().verdicts.items() if verdict != "proved"}
    assert open_ == {"faults"}


def test_a_plan_as_text_and_as_a_picture():
    def f(m):
        return sa.fori_loop(0, 5, lambda i, s: softmax(s) @ M.T @ M, m)

    plan = sa.plan(f, M)
    assert {kernel.rounds for kernel in plan.kernels[1:]} == {5}
    text, picture = str(plan), ElementTree.fromstring(plan._repr_svg_())
    drawn = " ".join(picture.itertext())
    for thing in *plan.kernels, *plan.buffers:
        assert thing.name in text and f"{thing.name}:" in drawn
    arrows = picture.findall("{http://www.w3.org/2000/svg}path")
    assert len(arrows) == sum(len(k.reads) + len(k.writes) for k in plan.kernels)


def chain(x, count):
    for k in range(count // 2):
        x = x * 0.999 + (0.001 if k % 2 else x[::-1][0] * 0)
    return x


def calls_made(work):
    """Unlike a time, the same on every run."""
    count = 0

    def note(frame, event, arg):
        nonlocal count
        count += 1

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return count


def plain_chain(x, count):
    for _ in range(count // 2):
        x = x * 0.999 + 0.001
    return x


@pytest.mark.parametrize("function", [plain_chain, chain])
def test_planning_a_gradient_takes_work_in_proportion(function):
    def planning(count):
        return lambda: sa.plan(sa.grad(lambda x: sa.sum(function(x * x, count) ** 2)), V)

    assert calls_made(planning(400)) < 4.6 * calls_made(planning(100))


def test_a_chain_of_ten_thousand_nodes():
    f = sa.jit(plain_chain, static_argnums=1, device="interp")
    plan = sa.plan(f, V, 10_000)
    assert 1 < len(plan.kernels) <= 10_000 // fusion.MOST_WORK + 2
    assert {buffer.reason for buffer in plan.intermediates} == {"the limit on a kernel's size"}
    assert_array_equal(f(V, 10_000), plain_chain(V, 10_000))


def test_the_kernels_of_an_unrolled_loop_share_code_whatever_its_constants():
    def f(x, xp):
        for k in range(120):
            x = xp.exp(x / -(2 + k)) + 0.01 * (k + 0.5)
        return x

    sources = [kernel.source for kernel in sa.plan(lambda x: f(x, sa), V).kernels]
    assert len(sources) > 4 and len(set(sources[1:-1])) == 1
    assert_allclose(sa.jit(lambda x: f(x, sa), device="interp")(V), f(V, np), rtol=1e-6)


def test_kernels_that_differ_in_the_row_that_they_read_share_code():
    def f(m, xp):
        x = m[0]
        for row in range(1, 20):
            x = x / xp.max(x * (row + 0.5) + m[row, ::-1])
        return x

    kernels = sa.plan(lambda m: f(m, sa), M).kernels
    assert len(kernels) >= 19 and len({kernel.source for kernel in kernels[4:-4]}) <= 4
    assert kernels[10].verify().proved
    assert_array_equal(sa.jit(lambda m: f(m, sa), device="interp")(M), f(M, np))


@pytest.mark.parametrize("shape", [(150, 3), (128, 40)])
def test_a_transpose_goes_in_strips(shape):
    m = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    f = sa.jit(lambda m: m.T + m[:, 0])
    (kernel,) = sa.plan(f, m).kernels
    assert "sk.global_idx.z" in kernel.source and kernel.verify().proved
    assert_array_equal(f(m), m.T + m[:, 0])


def test_more_arrays_than_a_kernel_has_parameters():
    xs = [V[:3] + k for k in range(breadth.count(140, campaign=1000))]
    f = sa.jit(lambda xs: (sum(xs), [x * 2 for x in xs], sa.stack(xs)), device="interp")
    added, doubled, stacked = f(xs)
    assert_array_equal(added, sum(xs))
    assert_array_equal(doubled, 2 * np.array(xs))
    assert_array_equal(stacked, xs)


def test_repeated_stencils_do_not_grow_without_bound():
    def smoothed(x):
        for _ in range(30):
            x = (x[2:] + x[:-2]) * 0.5
        return x

    plan = sa.plan(smoothed, V)
    assert sum(sum(kernel.operations.values()) for kernel in plan.kernels) < 30 * 12
    assert_array_equal(sa.jit(smoothed, device="interp")(V), smoothed(V))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_long_sums_beat_pairwise_ones_and_repeat(axis):
    x = np.random.default_rng(1).uniform(1, 2, (1100, 1001)).astype(np.float32)
    f = sa.jit(lambda x: sa.sum(x, axis=axis))
    assert_allclose(f(x), x.sum(axis, np.float64), rtol=2.0**-22)
    assert_array_equal(f(x), f(x.copy()))


def test_a_long_scan_does_not_drift():
    x = np.full(1_000_003, 0.1, np.float32)
    assert_allclose(sa.cumulative_sum(x), np.cumsum(x, dtype=np.float64), rtol=2.0**-22)


@settings(max_examples=breadth.count(50, campaign=5000))
@given(
    st.lists(st.tuples(st.integers(1, 6), st.integers(-24, 24)), min_size=1, max_size=3),
    st.integers(-30, 30),
    st.lists(st.integers(1, 24), min_size=1, max_size=2),
)
def test_dividing_a_position_is_pythons_divmod(terms, constant, divisors):
    grids = np.meshgrid(*(np.arange(count) for count, _ in terms))
    names = dict(zip("xyz", grids, strict=False))

    def assign(text):
        names[name := f"j{len(names)}"] = eval(text, names.copy())
        return name

    indices = Indices(assign)
    parts = (indices.variable(v, n).times(k) for v, (n, k) in zip("xyz", terms, strict=False))
    index = total(parts).plus(constant)
    value = sum(grid * k for grid, (_, k) in zip(grids, terms, strict=True)) + constant
    for divisor in divisors:
        (index, rest), (value, remainder) = indices.divide(index, divisor), divmod(value, divisor)
        for found, wanted in (index, value), (rest, remainder):
            text, (least, most) = indices.text(found), indices.bounds(found)
            assert_array_equal(eval(text, names.copy()), wanted)
            assert least <= wanted.min() and wanted.max() <= most
