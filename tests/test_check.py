"""`sk.check`: a launch on a device, held against the interpreter."""

import math

import numpy as np
import pytest

import breadth
import surak as sk
from surak import Array, Array2, f32, f64, i32
from surak.drivers.cpu.program import Program


@sk.kernel
def update(x: Array2[f32], y: Array2[f32], count: Array[i32]):
    row, col = sk.global_idx.y, sk.global_idx.x
    y[row, col] += x[row, col]
    y[row, col] *= x[row, col]
    sk.atomic_add(count, 0, 1)


def copy(x: Array[f64], out: Array[f64]):
    out[sk.global_idx.x] = x[sk.global_idx.x]


@sk.kernel
def total(x: Array[f32], out: Array[f32]):
    sk.atomic_add(out, 0, x[sk.global_idx.x])


def test_a_block_of_none_stands_for_over(plant):
    kernel, x = sk.kernel(copy), np.arange(5.0)
    assert sk.check(kernel, 5, None, x, np.zeros(5), device="cpu").identical == ("out",)
    assert sk.check(kernel, 0, None, x, np.zeros(5), device="cpu").identical == ("out",)
    plant(1, 3, -1.0)
    with pytest.raises(sk.Mismatch, match=r"out\[3\] is -1.0"):
        sk.check(kernel, 5, None, x, np.zeros(5), device="cpu")


@pytest.fixture
def plant(monkeypatch):
    """Makes the cpu device leave a wrong value in one argument."""

    def plant(argument, index, value):
        def shortcut(self, args, *rest, **keywords):
            ran = honest(self, args, *rest, **keywords)
            if ran:
                args[argument][index] = value
            return ran

        honest = Program.shortcut
        monkeypatch.setattr(Program, "shortcut", shortcut)

    return plant


VIEWS = {
    "plain": lambda a: a[:6, :8].copy(),
    "window": lambda a: a[1:7, 2:10],
    "transposed": lambda a: a[:8, :6].T,
    "reversed": lambda a: a[::-2, ::-2],
}


@pytest.mark.parametrize("aliased", [False, True])
@pytest.mark.parametrize("kind", breadth.part(VIEWS, "window", interp=["reversed"]))
@pytest.mark.ieee
def test_arguments_are_left_as_they_were(device, kind, aliased):
    base, count = np.arange(384, dtype=np.float32).reshape(2, 12, 16), np.zeros(1, np.int32)
    x, y = VIEWS[kind](base[0]), VIEWS[kind](base[0 if aliased else 1])
    before = y.copy()
    report = sk.check(update, (2, 2), (4, 3), y if aliased else x, y, count)
    assert np.array_equal(base.ravel(), np.arange(384)) and np.array_equal(y, before)
    assert not count.any()
    assert (report.kernel, report.device, report.identical) == ("update", device, ("y", "count"))
    assert not report.schedule_dependent and not report.within_tolerance
    assert all(word in str(report) for word in ("update", device, "y, count"))


def test_an_array_passed_twice_stays_one_array():
    @sk.kernel(verify="off")
    def shift(x: Array[i32], out: Array[i32]):
        out[sk.global_idx.x] = x[sk.global_idx.x + 1]

    x = np.arange(9, dtype=np.int32)
    sk.check(shift, 1, 8, x, x.copy())
    with pytest.raises(sk.KernelFault, match="race"):
        sk.check(shift, 1, 8, x, x)
    assert x.tolist() == [*range(9)]


def test_a_kernel_without_outputs_and_an_empty_output():
    @sk.kernel
    def idle(out: Array2[f32]):
        if len(out) > 0:
            out[0, 0] = 1.0

    @sk.kernel
    def reader(x: Array2[f32]):
        pass

    assert sk.check(idle, 1, 1, np.ones((0, 3), np.float32)).identical == ("out",)
    assert sk.check(reader, 1, 1, np.ones((0, 3), np.float32)).identical == ()


@pytest.mark.parametrize("kind", VIEWS)
def test_a_mismatch_names_the_first_element(plant, kind):
    x, y = (VIEWS[kind](np.ones((12, 16), np.float32)) for _ in range(2))
    plant(1, ([4, 2], [0, 5]), 2.0000002)
    with pytest.raises(sk.Mismatch, match=r"y\[2, 5\] is 2\.0000002 on cpu, but 2\.0 ") as caught:
        sk.check(sk.kernel(update.__wrapped__), 1, (8, 6), x, y, np.zeros(1, np.int32))
    assert caught.value.file == __file__ and "y[row, col]" in str(caught.value)


@pytest.mark.parametrize(
    ("right", "found", "exact_agrees", "fastmath_agrees"),
    [
        (1.0, 1.0, True, True),
        (1.0, 1 + 2**-52, False, True),
        (1.0, 1.01, False, False),
        (0.0, -0.0, False, True),
        (math.nan, math.nan, True, True),
        (math.nan, -math.nan, True, True),
        (math.nan, 1.0, False, False),
        (1.0, math.nan, False, False),
        (math.inf, math.inf, True, True),
        (math.inf, -math.inf, False, False),
        (math.inf, 1e308, False, False),
        (1.7e308, -1.7e308, False, False),
        (5e-324, 0.0, False, True),
    ],
)
def test_what_counts_as_different(plant, right, found, exact_agrees, fastmath_agrees):
    plant(1, 2, found)
    for fastmath, agrees in [(False, exact_agrees), (True, fastmath_agrees)]:
        args = sk.kernel(fastmath=fastmath)(copy), 1, 4, np.array([1, 1, right, 1]), np.zeros(4)
        if agrees:
            report = sk.check(*args)
            assert (report.within_tolerance if fastmath else report.identical) == ("out",)
        else:
            with pytest.raises(sk.Mismatch, match=r"out\[2\]"):
                sk.check(*args)


@pytest.mark.parametrize("cancels", [False, True])
def test_float_atomics_may_be_added_in_any_order(plant, cancels):
    x = np.random.default_rng(0).random(4096, np.float32)
    x -= x.mean() * cancels
    plant(1, 0, np.cumsum(x[::-1])[-1])
    report = sk.check(sk.kernel(total.__wrapped__), 64, 64, x, np.zeros(1, np.float32))
    assert not report.identical


def test_a_lost_atomic_is_a_mismatch(plant):
    plant(1, 0, 63)
    x, out = np.ones(64, np.float32), np.zeros(1, np.float32)
    with pytest.raises(sk.Mismatch):
        sk.check(sk.kernel(total.__wrapped__), 1, 64, x, out)


TICKET = "t = sk.atomic_add(count, 0, 1)"
SCHEDULES = {
    "value": (f"{TICKET}; out[i] = t", True),
    "index": (f"{TICKET}; out[t] = i", True),
    "branch": (f"{TICKET}\nif t < 5: out[i] = 1", True),
    "return": (f"{TICKET}\nif t < 5: return\nout[i] = 1", True),
    "trips": (f"{TICKET}; n = 0\nfor _ in range(t): n += 1\nout[i] = n", True),
    "break": (f"{TICKET}\nfor n in range(9):\n if n == t: break\n out[i] = n", True),
    "carried": (f"{TICKET}; a = 0; b = 0\nfor _ in range(3): out[i] = a; a = b; b = t", True),
    "helper": ("out[i] = ticket(count)", True),
    "local": (f"{TICKET}; a = sk.local(i32, 2); a[0] = t; out[i] = a[0]", True),
    "shared": (f"{TICKET}; s = sk.shared(i32, 8); s[i] = t; sk.barrier(); out[i] = s[7 - i]", True),
    "exchange": ("sk.atomic_exch(out, 0, i)", True),
    "compare and swap": ("sk.atomic_cas(out, 0, 0, i + 1)", True),
    "add and max": ("sk.atomic_add(out, 0, 1); sk.atomic_max(out, 0, 2 * i)", True),
    "unrelated": (f"{TICKET}; out[i] = i", False),
    "sum": ("sk.atomic_add(out, i % 2, i)", False),
    "maximum": ("sk.atomic_max(out, 0, i)", False),
    "sum after a barrier": ("sk.atomic_add(count, 0, 1); sk.barrier(); out[i] = count[0]", False),
}


@pytest.mark.parametrize("kind", SCHEDULES)
def test_outputs_that_depend_on_the_schedule(load, plant, kind):
    body, depends = SCHEDULES[kind]
    kernel = load(
        "@sk.func\ndef ticket(a):\n    return sk.atomic_add(a, 0, 1)\n"
        "@sk.kernel\ndef k(out: Array[i32], count: Array[i32]):\n    i = sk.global_idx.x\n    "
        + body.replace("\n", "\n    ")
    ).k
    args = kernel, 1, 8, np.zeros(8, np.int32), np.zeros(1, np.int32)
    plant(0, 0, 99)
    if depends:
        report = sk.check(*args)
        assert report.schedule_dependent == ("out",) and "schedule-dependent" in str(report)
    else:
        with pytest.raises(sk.Mismatch, match=r"out\[0\] is 99"):
            sk.check(*args)


def test_an_array_passed_twice_carries_the_schedule():
    @sk.kernel
    def relay(a: Array[i32], b: Array[i32], count: Array[i32], out: Array[i32]):
        a[sk.global_idx.x] = sk.atomic_add(count, 0, 1)
        out[sk.global_idx.x] = b[sk.global_idx.x]

    a, b, count, out = np.zeros((4, 8), np.int32)
    assert "out" in sk.check(relay, 1, 8, a, b, count, out).identical
    assert "out" in sk.check(relay, 1, 8, a, a, count, out).schedule_dependent


X = np.ones(4, np.float32)
unproved_total = sk.kernel(verify="off")(total.__wrapped__)
WRONG = {
    "function": (sk.LaunchError, lambda: sk.check(copy, 1, 4, X, X)),
    "launch": (sk.LaunchError, lambda: sk.check(total[1, 4], X, X)),
    "no sizes": (sk.LaunchError, lambda: sk.check(total, X, X)),
    "block": (sk.LaunchError, lambda: sk.check(total, 1, 0, X, X)),
    "count": (sk.LaunchError, lambda: sk.check(total, 1, 4, X)),
    "list": (sk.LaunchError, lambda: sk.check(total, 1, 4, X, [0.0])),
    "overlap": (sk.LaunchError, lambda: sk.check(total, 1, 4, X, X[1:])),
    "device": (sk.LaunchError, lambda: sk.check(total, 1, 4, X, X.copy(), device="gpu")),
    "absent device": (sk.Refusal, lambda: sk.check(total, 1, 4, X, X.copy(), device="metal")),
    "refuted": (sk.VerificationError, lambda: sk.check(total, 1, 5, X, X.copy())),
    "bounds": (sk.KernelFault, lambda: sk.check(unproved_total, 1, 5, X, X.copy())),
}


@pytest.mark.parametrize("kind", WRONG)
def test_a_wrong_check(kind):
    expected, action = WRONG[kind]
    with pytest.raises(expected) as caught:
        action()
    assert caught.value.file == __file__ and (X == 1).all()
