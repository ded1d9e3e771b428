"""When a function is traced again, what it takes and gives, and what it refuses."""

import collections
import dataclasses
import functools
import pickle
import subprocess
import sys
import threading
import types

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import surak as sk
import surak.array as sa
from surak import Array, f32
from surak.array.lowering import source

X = np.arange(6, dtype=np.float32)


@pytest.fixture(autouse=True)
def on_the_interpreter(monkeypatch):
    """Tracing is the same for every device, and this one compiles nothing."""
    monkeypatch.setenv("SURAK_DEVICE", "interp")


def counted(function, **options):
    traces = []

    @functools.wraps(function)
    def counting(*args, **keywords):
        traces.append(None)
        return function(*args, **keywords)

    return sa.jit(counting, **options), traces


def refused(call, match, text, kind=sk.CompileError):
    with pytest.raises(kind, match=match) as caught:
        call()
    assert caught.value.file == __file__ and text in caught.value.marks[0][0].text
    assert "<surak.array" not in str(caught.value)


def test_a_trace_for_each_set_of_shapes_and_dtypes():
    f, traces = counted(lambda x, a: x * a)
    for x, a, count in [
        (X, 2.0, 1),
        (X + 1, -3.5, 1),
        (X[::-1], float("inf"), 1),
        (X, 2, 2),
        (X[:3], 2, 3),
        (X.astype(np.float64), 0.1, 4),
        (X, np.float64(0.1), 5),
        (X, 7.0, 5),
    ]:
        with np.errstate(invalid="ignore"):
            assert_array_equal(np.asarray(f(x, a)), x * a, strict=True)
        assert len(traces) == count


def test_a_new_scalar_or_length_compiles_nothing_inside_or_outside_jit():
    f, x = sa.jit(lambda x, a: x * sa.exp(a) - a), sa.asarray(X)
    f(X, 1.0), x + 1.5
    made = source._kernel.cache_info().misses
    assert_array_equal(f(X[:4], 0.0), X[:4])
    assert_array_equal(x + 2.5, X + 2.5)
    assert source._kernel.cache_info().misses == made


def test_python_scalars_are_worked_out_in_pythons_precision():
    f = sa.jit(lambda x, a, n: x * (a / 3 + 1e-12) + (n * n >> 70))
    wide = X.astype(np.float64)
    assert_array_equal(f(wide, 1.0, 2**36), wide * (1 / 3 + 1e-12) + 4)
    result = sa.jit(lambda a: a / 3)(1.0)
    assert (result.dtype, float(result)) == (np.float32, 1 / 3)
    assert_array_equal(np.asarray(result * wide), wide * (1 / 3), strict=True)


def test_a_scalar_that_does_not_fit_is_refused_on_each_call():
    f, small = sa.jit(lambda x, n: x + n), np.zeros(2, np.int8)
    assert_array_equal(f(small, 127), [127, 127])
    refused(lambda: f(small, 128), "128 does not fit int8", "x + n", sk.LaunchError)


def test_an_int_that_is_used_as_a_size_has_a_trace_for_each_value():
    f, traces = counted(lambda n, k: sa.arange(2 * n) + k)
    for n, k, count in [(2, 0, 1), (2, 5, 1), (3, 5, 2), (2, 1, 2)]:
        assert_array_equal(f(n, k), np.arange(2 * n) + k)
        assert len(traces) == count


def test_static_arguments_by_position_or_name_and_of_any_hashable_kind():
    def f(x, power, how="up"):
        return x**power if how == "up" and power > 0 else -x

    g, traces = counted(f, static_argnums=1)
    assert_array_equal(g(X, 2), X**2)
    assert_array_equal(g(X, power=3), X**3)
    assert_array_equal(g(X, 2, how="down"), -X)
    assert_array_equal(g(X + 1, 2), (X + 1) ** 2)
    assert len(traces) == 3
    typed = sa.jit(lambda k: sa.full(1, k), static_argnames="k")
    assert [typed(k).dtype for k in (1, 1.0, True)] == [np.int32, np.float32, np.bool_]
    refused(lambda: g(X, {2}), "has no hash", "g(X, {2})")


def test_arguments_and_results_may_be_nested():
    Pair = collections.namedtuple("Pair", "first second")
    f = sa.jit(lambda p, *, more: {"sum": p.first + more["k"][0], "rest": (None, [p.second, 2])})
    result = f(Pair(X, 1.5), more={"k": [X]})
    assert_array_equal(result["sum"], 2 * X)
    assert result["rest"][0] is None and list(map(float, result["rest"][1])) == [1.5, 2]


def test_a_captured_array_is_an_input():
    weights = np.ones(12, np.float32)[::2]
    f, traces = counted(lambda x: x * weights)
    f(X)
    weights[:] = 3
    assert_array_equal(f(X), 3 * X)
    assert len(traces) == 1


def test_a_captured_array_that_only_numpy_reads_is_watched():
    weights = np.ones(6, np.float32)
    f, traces = counted(lambda x: x * weights[0] + np.sqrt(weights))
    f(X), f(X)
    weights[:] = 4
    assert_array_equal(f(X), 4 * X + 2)
    assert len(traces) == 2


SCALE = 1.0


def scaled(x):
    return x * SCALE


@dataclasses.dataclass(eq=False)
class Model:
    bias: object
    calls: int = 0

    @property
    def offset(self):
        return self.bias

    @sa.jit
    def apply(self, x):
        self.calls += 1
        return x + self.offset


def test_rebinding_what_a_function_reads_takes_effect(monkeypatch):
    table, listed, space, near = {"w": X}, [1.0], types.SimpleNamespace(k=0), 0.0
    inner = sa.jit(lambda x: scaled(x) + near)
    f = sa.jit(lambda x: inner(x) * table["w"] + listed[0] + space.k)

    def expect():
        assert_array_equal(f(X), (X * SCALE + near) * table["w"] + listed[0] + space.k)

    expect()
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    expect()
    table["w"] = X + 1
    expect()
    listed[0] = 5.0
    expect()
    space.k = 3
    expect()
    near = 1.0
    expect()


def test_a_method_sees_its_objects_attributes_but_is_not_upset_by_its_own_changes():
    model = Model(1.0)
    for bias, calls in [(1.0, 1), (1.0, 1), (X, 2), (X, 2)]:
        model.bias = bias
        assert_array_equal(model.apply(X), X + bias)
        assert model.calls == calls
    assert len(sa.plan(model.apply, X).kernels) == 1 and model.calls == 2


def test_a_result_is_its_own_and_cannot_be_changed():
    given = X.copy()
    results = sa.jit(lambda x: (x, sa.reshape(x, (2, 3))))(given)
    given[:] = -1
    for result in results:
        assert_array_equal(np.asarray(result).ravel(), X)
        assert not np.asarray(result).flags.writeable and np.array(result).flags.writeable
    with pytest.raises(sk.CompileError, match=r"x\.at\[index\]\.set"):
        results[0][0] = 1


def test_a_kernel_reads_a_result_and_may_not_write_it():
    @sk.kernel
    def copy(x: Array[f32], out: Array[f32]) -> None:
        out[sk.global_idx.x] = x[sk.global_idx.x]

    result, out = sa.add(X, 1), np.zeros_like(X)
    copy.over(6)(result, out)
    assert_array_equal(out, X + 1)
    with pytest.raises(sk.LaunchError, match="read-only"):
        copy.over(6)(out, result)
    refused(lambda: sa.jit(lambda x: copy.over(6)(x, out))(X), "passed to a kernel", "copy.over")


@pytest.mark.parametrize(
    ("function", "match"),
    [
        (lambda x, a, b: x if x[0] > 0 else -x, "Python branch"),
        (lambda x, a, b: x if a > 0 else -x, "Python branch"),
        (lambda x, a, b: x if b else -x, "Python branch"),
        (lambda x, a, b: max(a, 1.0), "Python branch"),
        (lambda x, a, b: (x > 0) and (x < 1), "Python branch"),
        (lambda x, a, b: float(a), "Python float"),
        (lambda x, a, b: int(a), "Python int"),
        (lambda x, a, b: np.exp(x), "NumPy array"),
        (lambda x, a, b: sa.zeros(sa.argmax(x)), "a size"),
        (lambda x, a, b: x + sa.zeros(5), r"shapes \(6,\) and \(5,\)"),
        (lambda x, a, b: x + sa.arange(6), "float32 with int32"),
        (lambda x, a, b: sa.arange(6) * a, "int32 with a Python float"),
        (lambda x, a, b: sa.zeros((2**16, 2**15)), "over the limit"),
    ],
)
def test_what_cannot_be_traced_is_refused_at_its_line(function, match):
    with pytest.raises(sk.CompileError, match=match) as caught:
        sa.jit(function)(X, 1.0, True)
    assert (caught.value.file, caught.value.line) == (__file__, function.__code__.co_firstlineno)


def test_a_traced_value_that_escapes_is_refused():
    kept = []
    sa.jit(lambda x: kept.append(x + 1))(X)
    refused(lambda: kept[0] * 2, "outside the function", "kept[0] * 2")
    refused(lambda: sa.jit(lambda x: x + kept[0])(X), "outside the function", "kept[0]")
    refused(lambda: sa.jit(lambda x: "text")(X), "cannot return str", "sa.jit")


@pytest.mark.parametrize("device", ["interp", "cpu"], indirect=True)
def test_a_fault_names_the_line_of_the_program_that_met_it(device):
    def first(x, i):
        return sa.take(x, i)

    def second(x, places):
        return x[places]

    good, bad = np.array([0, -6], np.int32), np.array([0, 6], np.int32)
    assert_array_equal(sa.jit(first)(X, good), [0, 0])
    refused(lambda: sa.jit(first)(X, bad), "axis of length 6", "sa.take(x, i)", sk.KernelFault)
    refused(lambda: sa.jit(second)(X, bad), "axis of length 6", "x[places]", sk.KernelFault)
    refused(lambda: sa.remainder(bad, good), "divided by zero", "sa.remainder", sk.KernelFault)


def test_a_refusal_names_the_users_line():
    with pytest.raises(sk.Refusal, match="f64") as caught:
        sa.jit(lambda x: x * 2, device="emulated-metal")(X.astype(np.float64))
    assert caught.value.file == __file__ and caught.value.feature


def test_threads_trace_at_once():
    meeting, results = threading.Barrier(4), {}

    def work(k):
        def f(x):
            meeting.wait(60)
            return x + k

        results[k] = np.asarray(sa.jit(f)(X))

    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_array_equal([results[k] for k in range(4)], X + np.arange(4)[:, None])


@sa.jit
def doubled(x):
    return 2 * x


def test_functions_and_arrays_pickle():
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    slope = sa.jit(sa.grad(lambda x, n: sa.sum(x**n * X)), static_argnums=1, device="interp")
    script = "import pickle, sys; f, x = pickle.load(sys.stdin.buffer); print(f(x, 2).tolist())"
    sent = pickle.dumps((slope, doubled(X)))
    done = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True)
    assert done.stdout.decode().strip() == str((4 * X * X).tolist()), done.stderr
