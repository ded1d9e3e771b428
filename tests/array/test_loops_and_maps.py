"""`sa.fori_loop` and `sa.map`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import surak as sk
import surak.array as sa
from devices import EXECUTABLE, on
from surak import f32, f64, i32

X = np.arange(1, 5, dtype=np.float32)


@pytest.fixture(autouse=True)
def on_the_interpreter(request, monkeypatch):
    if "device" not in request.fixturenames:
        monkeypatch.setenv("SURAK_DEVICE", "interp")


@on(*EXECUTABLE, by_default=["interp", "emulated-ptx"])
def test_a_loop_carries_its_state_and_reads_what_is_outside(device):
    def f(x, a, n):
        outside = x * 2

        def body(i, state):
            old, new = state["pair"]
            return {
                "log": state["log"].at[i - 1].set(sa.sum(old)),
                "pair": (new, old * a + outside),
            }

        return sa.fori_loop(1, n, body, {"pair": (x, x + 1), "log": sa.zeros(4)})

    old, new, log = X, X + 1, []
    for _ in range(4):
        log.append(old.sum())
        old, new = new, old * 0.5 + X * 2
    result = sa.jit(f)(X, 0.5, 5)
    assert_array_equal(result["pair"], [old, new])
    assert_array_equal(result["log"], log)


def test_a_body_is_traced_once_however_many_rounds():
    traces = []
    result = sa.fori_loop(0, 300, lambda i, s: traces.append(i) or s + i, X)
    assert_array_equal(result, X + 299 * 150)
    assert len(traces) == 1


def test_loops_nest_and_may_have_no_rounds():
    def f(x, n):
        return sa.fori_loop(0, 3, lambda i, s: sa.fori_loop(2, n, lambda j, t: t + i * j, s), x)

    assert_array_equal(sa.jit(f)(X, 5), X + 3 * 9)
    assert_array_equal(sa.jit(f)(X, -1), X)


def test_a_python_scalar_in_the_state_takes_its_type_from_the_body():
    wide = X.astype(np.float64) / 10

    def body(i, state):
        total, _, count, half = state
        return total + sa.asarray(wide)[i], total, count + 1, half + 0.5

    found = sa.fori_loop(0, 4, body, (0, 0.0, 0, 0))
    assert [each.dtype for each in found] == [np.float64, np.float64, np.int32, np.float32]
    assert [each.item() for each in found] == [sum(wide), sum(wide[:3]), 4, 2.0]


@pytest.mark.parametrize(
    ("body", "match"),
    [
        (lambda i, s: s[1:], r"turns float32\[4\] into float32\[3\]"),
        (lambda i, s: s > 0, "into bool"),
        (lambda i, s: (s, s), "in the form"),
        (lambda i, s: s if i else -s, "Python branch"),
        (lambda i, s: s[:i], "a size"),
    ],
)
def test_a_body_that_does_not_suit_is_refused(body, match):
    with pytest.raises(sk.CompileError, match=match) as caught:
        sa.fori_loop(0, 2, body, X)
    assert caught.value.file == __file__


def test_a_value_cannot_leave_a_loop_but_as_state():
    def f(x):
        seen = []
        sa.fori_loop(0, 2, lambda i, s: seen.append(s * 2) or s, x)
        return seen[0]

    with pytest.raises(sk.CompileError, match="outside the function or loop"):
        sa.jit(f)(X)


def test_a_value_and_its_gradient_run_the_loop_forwards_once():
    f = sa.value_and_grad(lambda x: sa.sum(sa.fori_loop(0, 9, lambda i, s: sa.sin(s), x) ** 2))
    forwards = [kernel for kernel in sa.plan(f, X).kernels if "sin" in kernel.operations]
    assert [kernel.rounds for kernel in forwards] == [9]


@sk.func
def steps_to_one(n: i32) -> i32:
    assert n > 0
    count = 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        count += 1
    return count


@sk.func
def scaled(x, by: f64):
    return f64(x) * by


@on(*EXECUTABLE, by_default=["interp", "cpu"])
def test_a_helper_is_fused_and_runs_only_on_its_own_elements(device):
    def f(n):
        return sa.concat([n, sa.map(steps_to_one, n + 1)]) * 2

    n = np.array([0, 5, 26], np.int32)
    assert_array_equal(sa.jit(f)(n), [0, 10, 52, 0, 16, 222])
    assert len(sa.plan(lambda n: sa.sum(sa.map(steps_to_one, n + 1) * 2), n).kernels) == 1


def test_a_helper_gives_types_to_python_scalars_and_to_its_result():
    result = sa.map(scaled, X[:, None], 0.1)
    assert_array_equal(np.asarray(result), X[:, None].astype(np.float64) * 0.1, strict=True)


def test_a_helpers_fault_names_its_line_and_the_map():
    with pytest.raises(sk.KernelFault, match=r"assert n > 0(.|\n)*sa\.map(.|\n)*mapped here"):
        sa.map(steps_to_one, np.array([1, 0], np.int32))


@sk.func
def pair(x: f32):
    return x, x


@sk.func
def nothing(x: f32):
    pass


@sk.func
def by_thread(x: f32):
    return x + sk.global_idx.x


@pytest.mark.parametrize(
    ("helper", "args", "match"),
    [
        (steps_to_one, [X], "f32"),
        (scaled, [X], "by"),
        (pair, [X], "one scalar"),
        (nothing, [X], "one scalar"),
        (by_thread, [X], "its thread"),
        (np.exp, [X], "@sk.func"),
    ],
)
def test_a_helper_that_does_not_suit_is_refused(helper, args, match):
    with pytest.raises(sk.CompileError, match=match) as caught:
        sa.map(helper, *args)
    assert caught.value.file == __file__ and "<surak" not in str(caught.value)


def walk(loop, x, by, rounds):
    def body(i, state):
        here, before, same = state
        return here * 0.5 + before * (i / 8) + by, here, same

    return loop(0, rounds, body, (x, x * 0, x))


def in_python(lower, upper, body, state):
    for i in range(lower, upper):
        state = body(i, state)
    return state


@on(*EXECUTABLE, by_default=["interp", "cpu"])
def test_an_elementwise_loop_is_one_kernel(device):
    m, by = np.arange(24, dtype=np.float32).reshape(3, 8), np.arange(8, dtype=np.float32)
    f = sa.jit(lambda m, by: walk(sa.fori_loop, m, by, 7))
    assert [(k.kind, k.rounds) for k in sa.plan(f, m, by).kernels][-1] == ("loop", 1)
    assert sa.plan(f, m, by).kernels[-1].verify().proved
    assert_array_equal(f(m, by), walk(in_python, m, by, 7))


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_a_long_elementwise_loop_takes_several_launches(device):
    def f(x):
        return sa.fori_loop(0, 20_000, lambda i, s: s * 3 + i, x)

    x = np.arange(5, dtype=np.int32)
    assert [kernel.rounds for kernel in sa.plan(f, x).kernels] == [2]
    assert_array_equal(sa.jit(f)(x), in_python(0, 20_000, lambda i, s: s * 3 + i, x))


@pytest.mark.parametrize(
    "step", [lambda s: s[::-1] * 2, lambda s: s + s[0], lambda s: sa.roll(s, 1)]
)
def test_a_state_that_reads_its_neighbours_waits_for_them(step):
    expected = in_python(0, 3, lambda i, s: np.asarray(step(s)), X)
    assert_array_equal(sa.fori_loop(0, 3, lambda i, s: step(s), X), expected)
