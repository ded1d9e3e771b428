"""The maths library, judged by mpmath."""

import functools
import itertools
import math
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from mpmath import mp

import surak as sk
from surak import Array, f32, f64, mathlib
from surak.frontend.toplevel import compile_function
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.ops import LIBRARY

# The promise is 2 ULP. These are what the routines achieve, so that a slip shows early.
BOUNDS = {"exp": 1.1, "log": 1.5, "sin": 1.6, "cos": 1.6, "pow": 1.3}
NUMPY = {"exp": np.exp, "log": np.log, "sin": np.sin, "cos": np.cos, "pow": np.power}

each_type = pytest.mark.parametrize("real", [f32, f64], ids=["f32", "f64"])
each_routine = pytest.mark.parametrize("name", list(LIBRARY))


@functools.cache
def kernel_of(function, real, arity):
    @sk.kernel
    def unary(out: Array[real], x: Array[real]) -> None:
        i = sk.global_idx.x
        out[i] = function(x[i])

    @sk.kernel
    def binary(out: Array[real], x: Array[real], y: Array[real]) -> None:
        i = sk.global_idx.x
        out[i] = function(x[i], y[i])

    return unary if arity == 1 else binary


def apply(function, *args, device=None):
    out = np.empty_like(args[0])
    kernel_of(function, out.dtype.type, len(args)).over(len(out))(out, *args, device=device)
    return out


def assert_same_bits(got, wanted, *args):
    same = ((got == wanted) & (np.signbit(got) == np.signbit(wanted))) | (
        np.isnan(got) & np.isnan(wanted)
    )
    wrong = [([a[k] for a in args], got[k], wanted[k]) for k in np.flatnonzero(~same)[:5]]
    assert not wrong


# Arguments


def join(real, *groups):
    with np.errstate(over="ignore", under="ignore"):
        return np.concatenate([np.asarray(group).astype(real).ravel() for group in groups])


def words(real):
    return np.dtype(f"u{np.dtype(real).itemsize}")


def around(real, centres, reach):
    """The floats within some steps of each centre."""
    steps = np.arange(-reach, reach + 1).astype(words(real))
    return (join(real, centres).view(words(real))[:, None] + steps).ravel().view(real)


def anywhere(rng, real, count):
    """Positive finite floats, each bit pattern as likely as any other."""
    end = np.array(np.inf, real).view(words(real))
    return rng.integers(1, end, count, words(real)).view(real)


def subnormals(rng, real, count):
    info = np.finfo(real)
    return join(real, 2 ** rng.uniform(info.minexp - info.nmant, info.minexp, count))


def signed(rng, values):
    return np.where(rng.random(len(values)) < 0.5, -values, values)


def exp_thresholds(real):
    """Where exp becomes zero, subnormal and infinite."""
    info = np.finfo(real)
    return np.array([info.minexp - info.nmant - 1, info.minexp, info.maxexp]) * math.log(2)


@functools.cache
def nearest_to_right_angles(real):
    """In every binade, floats very near a multiple of pi / 2, found by continued fractions."""
    info, found = np.finfo(real), []
    with mp.workprec(1400):
        two_over_pi = Fraction(int(mp.ldexp(2 / mp.pi, 1300)), 2**1300)
    for exponent in range(-info.nmant, info.maxexp - info.nmant):
        quadrants = two_over_pi * Fraction(2) ** exponent
        best = quadrants.limit_denominator(2 ** (info.nmant + 1) - 1).denominator
        found.append(math.ldexp(best, exponent))
    return join(real, found)


def exp_arguments(rng, real, count):
    zero, subnormal, infinite = exp_thresholds(real)
    x = join(
        real,
        rng.uniform(zero - 2, infinite + 2, count),
        rng.uniform(zero, subnormal + 1, count),
        rng.uniform(-2, 2, count),
        (rng.integers(-100, 100, count) + rng.normal(0.5, 0.02, count)) * math.log(2),
        signed(rng, anywhere(rng, real, count)),
        around(real, exp_thresholds(real), 8),
    )
    return (x,)


def log_arguments(rng, real, count):
    x = join(
        real,
        anywhere(rng, real, count),
        subnormals(rng, real, count),
        rng.uniform(0.3, 3, count),
        rng.choice([0.5, 2], count) ** rng.normal(0.5, 0.05, count),
        1 + signed(rng, 2 ** rng.uniform(-np.finfo(real).nmant, -1, count)),
        around(real, [np.finfo(real).tiny, 0.5, 0.5**0.5, 1, 2**0.5, 2], 8),
    )
    return (x,)


def trig_arguments(rng, real, count):
    x = join(
        real,
        anywhere(rng, real, count),
        rng.uniform(0, 10, count),
        2 ** rng.uniform(-12, 34, count),
        np.floor(2 ** rng.uniform(0, 32, count)) * math.pi / 4,
        # Results just below a power of two magnify the rounding of the reduced angle.
        np.floor(2 ** rng.uniform(0, 30, count)) * math.pi / 2 + rng.uniform(0.5, 0.53, count),
        nearest_to_right_angles(real),
        around(real, 2.0 ** np.arange(10, 34), 1),
    )
    return (signed(rng, x),)


def pow_arguments(rng, real, count):
    """Exponents that spread the results over the whole range, where errors are magnified most."""
    zero, _, infinite = exp_thresholds(real)
    (x,) = log_arguments(rng, real, count)
    x = x[x != 1]
    y = rng.uniform(zero - 2, infinite + 2, len(x)) / np.log(x.astype(f64))
    edge = rng.choice(exp_thresholds(real), len(x[::4])) / np.log(x[::4].astype(f64))
    return (
        join(real, x, x[::4], -x[::4], rng.uniform(0, 10, count)),
        join(real, y, edge, np.rint(y[::4]), rng.uniform(-10, 10, count)),
    )


def arguments(name, real, count, seed=0):
    makers = {"exp": exp_arguments, "log": log_arguments, "pow": pow_arguments}
    return makers.get(name, trig_arguments)(np.random.default_rng(seed), real, count)


def special_arguments(name, real):
    info = np.finfo(real)
    odd = 2.0 ** (info.nmant + 1) - 1
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1 - info.epsneg, 1, 1 + info.eps, 1.5]
    sizes += [2, 3, odd / 2, odd, odd + 1, info.max, np.inf, np.nan]
    values = join(real, sizes, np.negative(sizes))
    return tuple(axis.ravel() for axis in np.meshgrid(*[values] * LIBRARY[name].arity))


# The judge


def exact(name, *args):
    if name == "pow":
        x, y = args
        size = exact("exp", y * mp.log(abs(x)))
        return -size if x < 0 and y % 2 == 1 else size
    if name == "exp":  # far beyond every format, and still quick to compute
        return mp.exp(max(-2000, min(args[0], 2000)))
    return getattr(mp, name)(*args)


def ulps(got, true, real):
    """The error in units of the true value's last place. Infinity counts as the next float up."""
    if math.isnan(got):
        return math.inf
    info = np.finfo(real)
    end = mp.ldexp(1, info.maxexp)
    got, true = (max(-end, min(value, end)) for value in (mp.mpf(got), true))
    exponent = min(mp.frexp(true)[1], info.maxexp) - 1 if true else info.minexp
    return float(mp.ldexp(abs(got - true), info.nmant - max(exponent, info.minexp)))


def worst_error(name, args):
    got = apply(getattr(sk, name), *args)
    rows = zip(got.tolist(), *(arg.tolist() for arg in args), strict=True)
    with mp.workprec(128):
        return max((ulps(y, exact(name, *map(mp.mpf, x)), got.dtype), x) for y, *x in rows)


def by_numpy(name, *args):
    """In f64, by the platform's C library or as good."""
    with np.errstate(all="ignore"):
        return NUMPY[name](*(arg.astype(f64) for arg in args))


@each_type
@each_routine
def test_accuracy_over_the_whole_range(device, name, real):
    error, where = worst_error(name, arguments(name, real, 500))
    assert error < BOUNDS[name], where


@each_type
@each_routine
def test_special_values_are_those_of_c(device, name, real):
    args = special_arguments(name, real)
    got, wanted = apply(getattr(sk, name), *args), join(real, by_numpy(name, *args))
    special = ~np.isfinite(wanted) | (wanted == 0) | ~np.isfinite(args).all(axis=0)
    special |= np.any(np.equal(args, 0), axis=0) | (np.abs(wanted) == 1) & (np.abs(args[0]) == 1)
    assert_same_bits(got[special], wanted[special], *(arg[special] for arg in args))
    error, where = worst_error(name, [arg[~special] for arg in args])
    assert error < BOUNDS[name], where


@each_type
def test_exp_overflows_and_underflows_at_the_right_float(device, real):
    x = around(real, exp_thresholds(real), 8)
    got, wanted = apply(sk.exp, x), join(real, by_numpy("exp", x))
    assert np.array_equal(np.isinf(got), np.isinf(wanted))
    assert np.array_equal(got == 0, wanted == 0)


@each_type
def test_pow_is_exact_where_the_result_is_a_float(device, real):
    info = np.finfo(real)
    cases = [(2.0, k, 2.0**k) for k in range(info.minexp - info.nmant, info.maxexp)]
    for base, k in itertools.product(range(3, 300), range(1, 34)):
        if (base // (base & -base)) ** k < 2 ** (info.nmant + 1) and base**k < float(info.max):
            power = float(base**k)
            cases += [(base, k, power), (-base, k, power * (-1) ** k), (base**2, k / 2, power)]
            cases += [(base / 16, k, power / 16.0**k)]
    cases += [(x, 1, x) for x in anywhere(np.random.default_rng(0), real, 2000).tolist()]
    x, y, wanted = (join(real, column) for column in zip(*cases, strict=True))
    assert_same_bits(apply(sk.pow, x, y), wanted, x, y)


@each_type
@each_routine
def test_cpu_gives_the_same_bits_as_the_interpreter(name, real):
    pairs = zip(arguments(name, real, 2000, seed=1), special_arguments(name, real), strict=True)
    args = [np.concatenate(pair) for pair in pairs]
    order = np.random.default_rng(0).permutation(len(args[0]))  # slow lanes among fast ones
    args = [arg[order] for arg in args]
    results = [apply(getattr(sk, name), *args, device=device) for device in ("cpu", "interp")]
    assert_same_bits(*results, *args)


@sk.func
def power_operator(x, y):
    return x**y


@each_type
@pytest.mark.parametrize(
    ("name", "function"),
    [*((name, getattr(math, name)) for name in LIBRARY), ("pow", pow), ("pow", power_operator)],
    ids=[*(f"math.{name}" for name in LIBRARY), "pow", "**"],
)
def test_other_spellings_reach_the_same_routine(name, function, real):
    routine = f"{name}_f{np.finfo(real).bits}"
    assert routine in kernel_of(function, real, LIBRARY[name].arity).emit("ir")
    args = arguments(name, real, 20)
    results = [
        apply(spelling, *args, device="interp") for spelling in (function, getattr(sk, name))
    ]
    assert_same_bits(*results, *args)


def test_every_routine_of_the_operation_table_exists():
    wanted = {(row.name, type_.name) for row in LIBRARY.values() for type_ in row.types}
    assert set(mathlib.ROUTINES) == wanted


@each_routine
def test_f32_routines_need_no_64_bit_type(name):
    routine = compile_function(mathlib.ROUTINES[name, "f32"])
    for function in (routine, *(call.callee for call in walk.find(routine.body, ir.Call))):
        assert max(expr.type.bits for expr in walk.expressions(function.body)) == 32


def test_the_constants_are_what_the_script_derives():
    script = Path(__file__).parents[1] / "scripts" / "fit_mathlib.py"
    subprocess.run([sys.executable, script, "--check"], check=True)


# Long runs. Each prints its worst error: pytest tests/test_mathlib.py --campaign -m campaign -s


def worst_error_f32(name, args):
    """As `worst_error`, but fast enough for billions: f64 has 29 bits to spare as a judge."""
    got, true = apply(getattr(sk, name), *args, device="cpu"), by_numpy(name, *args)
    assert np.array_equal(np.isnan(got), np.isnan(true))
    with np.errstate(invalid="ignore"):
        got, true = (np.clip(v.astype(f64), -(2.0**128), 2.0**128) for v in (got, true))
        binade = (true.view(np.uint64) & np.uint64(0x7FF << 52)).view(f64)
        errors = np.fmax(np.abs(got - true) / np.clip(binade, 2.0**-126, 2.0**127), 0) * 2**23
    k = errors.argmax()
    return float(errors[k]), [float(arg[k]) for arg in args]


def report(name, type_name, count, error, where):
    print(f"\n{name} {type_name}: {error:.3f} ULP at {where}, the worst of {count:,}")
    assert error < BOUNDS[name]


@pytest.mark.campaign
@pytest.mark.parametrize("stride", [61, 1], ids=["dense", "every"])
@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos"])
def test_sweep_of_f32(name, stride):
    span = stride << 16
    batches = (np.arange(k, min(k + span, 2**32), stride) for k in range(0, 2**32, span))
    worst = max(worst_error_f32(name, [bits.astype(np.uint32).view(f32)]) for bits in batches)
    report(name, "f32", len(range(0, 2**32, stride)), *worst)


@pytest.mark.campaign
def test_dense_samples_of_pow_f32():
    count, worst = 0, (0.0, [])
    for seed in range(400):
        args = arguments("pow", f32, 10_000, seed)
        count, worst = count + len(args[0]), max(worst, worst_error_f32("pow", args))
    report("pow", "f32", count, *worst)


@pytest.mark.campaign
@each_routine
def test_many_samples_of_f64(device, name):
    args = arguments(name, f64, 20_000, seed=2)
    report(name, "f64", len(args[0]), *worst_error(name, args))
