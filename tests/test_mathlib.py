"""The maths library, judged by mpmath."""

import itertools
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import breadth
import surak as sk
from surak import f32, f64, mathlib
from surak.frontend.toplevel import library_function
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.ops import LIBRARY

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))

import measure_mathlib
from maths import judge
from maths.arguments import (
    anywhere,
    arguments,
    around,
    edge_arguments,
    erfc_thresholds,
    exp_thresholds,
    join,
    signed,
)
from maths.running import apply, kernel_of

ROOT = Path(__file__).parents[1]

# The promise is 2 ULP. These are what the routines achieve, so that a slip shows early.
BOUNDS = {
    "exp": 1.1,
    "exp2": 1.1,
    "expm1": 1.5,
    "sinh": 1.5,
    "cosh": 1.3,
    "tanh": 1.4,
    "log": 1.5,
    "log2": 1.6,
    "log10": 1.6,
    "log1p": 1.5,
    "pow": 1.3,
    "sin": 1.6,
    "cos": 1.6,
    "tan": 1.1,
    "asin": 1.3,
    "acos": 1.3,
    "atan": 1.4,
    "atan2": 1.7,
    "rsqrt": 1.5,
    "cbrt": 0.6,
    "hypot": 1.3,
    "erf": 1.3,
    "erfc": 1.5,
}
UNARY = [name for name, row in LIBRARY.items() if row.arity == 1]
BINARY = [name for name, row in LIBRARY.items() if row.arity == 2]

each_type = pytest.mark.parametrize("real", [f32, f64], ids=["f32", "f64"])
each_routine = pytest.mark.parametrize("name", list(LIBRARY))
usually_single = pytest.mark.parametrize("real", breadth.part([f32, f64], f32), ids=["f32", "f64"])
USUALLY_DOUBLE = ("exp", "log", "pow", "sin", "atan2")


def in_each_type(names):
    """A default run has each routine in f32, and a few in f64."""
    cases = [
        pytest.param(
            name,
            real,
            id=f"{name}-f{np.finfo(real).bits}",
            marks=() if real is f32 or name in USUALLY_DOUBLE else pytest.mark.campaign,
        )
        for name in names
        for real in (f32, f64)
    ]
    return pytest.mark.parametrize(("name", "real"), cases)


def assert_same_bits(got, wanted, *args):
    same = ((got == wanted) & (np.signbit(got) == np.signbit(wanted))) | (
        np.isnan(got) & np.isnan(wanted)
    )
    wrong = [([a[k] for a in args], got[k], wanted[k]) for k in np.flatnonzero(~same)[:5]]
    assert not wrong


def run(name, *args):
    """The routine's results, in which the devices must agree to the bit."""
    on_cpu, interpreted = (apply(getattr(sk, name), *args, device=d) for d in ("cpu", "interp"))
    assert_same_bits(on_cpu, interpreted, *args)
    return on_cpu


def assert_accurate(name, got, args):
    error, where = judge.worst_error(name, got, args)
    assert error < BOUNDS[name], where


def assert_exact(name, real, cases):
    """Each case is the arguments and then the result."""
    *args, wanted = (join(real, column) for column in zip(*cases, strict=True))
    assert_same_bits(run(name, *args), wanted, *args)


@in_each_type(LIBRARY)
def test_accuracy_over_the_whole_range(name, real):
    count = 300 if name == "exp" else breadth.count(100, campaign=300)  # the ledger links exp
    args = arguments(name, real, count)
    assert_accurate(name, run(name, *args), args)


@in_each_type(LIBRARY)
def test_special_values_are_those_of_c(name, real):
    args = edge_arguments(real, LIBRARY[name].arity)
    got, wanted = run(name, *args), join(real, judge.by_c(name, *args))
    special = ~judge.is_ordinary(name, args) | np.isinf(wanted) | (wanted == 0)
    special |= (np.abs(wanted) == 1) & (np.abs(args[0]) == 1)
    assert_same_bits(got[special], wanted[special], *(arg[special] for arg in args))
    assert_accurate(name, got[~special], [arg[~special] for arg in args])


@in_each_type(LIBRARY)
def test_cpu_gives_the_same_bits_as_the_interpreter(name, real):
    edges = edge_arguments(real, LIBRARY[name].arity)
    pairs = zip(arguments(name, real, 2000, seed=1), edges, strict=True)
    args = [np.concatenate(pair) for pair in pairs]
    order = np.random.default_rng(0).permutation(len(args[0]))  # slow lanes among fast ones
    run(name, *(arg[order] for arg in args))


@in_each_type(["exp", "exp2", "expm1", "sinh", "cosh", "erfc"])
def test_overflow_and_underflow_come_at_the_right_float(name, real):
    ends = exp_thresholds(real)
    centres = join(real, ends, ends / math.log(2), ends + math.log(2), erfc_thresholds(real))
    x = around(real, centres, 8)
    got, true = run(name, x), [judge.exact(name, value) for value in x.tolist()]
    info = np.finfo(real)
    half_least, end = (judge.exact("exp2", n) for n in (info.minexp - info.nmant - 1, info.maxexp))
    assert np.isinf(got).tolist() == [abs(value) >= end for value in true]
    assert (got == 0).tolist() == [abs(value) <= half_least for value in true]


@pytest.mark.parametrize("real", breadth.part([f32, f64], f32))
@pytest.mark.parametrize("name", ["tanh", "erf", "sin", "cos"])
def test_results_stay_within_one(name, real):
    (x,) = arguments(name, real, 5000)
    assert np.abs(run(name, x)).max() == 1


@usually_single
def test_exp2_and_log2_are_exact_on_powers_of_two(real):
    info = np.finfo(real)
    cases = [(k, 2.0**k) for k in range(info.minexp - info.nmant, info.maxexp)]
    assert_exact("exp2", real, cases)
    assert_exact("log2", real, [case[::-1] for case in cases])


@usually_single
def test_log10_is_exact_on_the_floats_nearest_to_powers_of_ten(real):
    reach = int(-math.log10(np.finfo(real).tiny))
    assert_exact("log10", real, [(float(f"1e{k}"), k) for k in range(-reach, reach + 2)])


@usually_single
def test_cbrt_is_exact_on_cubes(real):
    info, rng = np.finfo(real), np.random.default_rng(0)
    whole = np.arange(1, int(2 ** ((info.nmant + 1) / 3)), dtype=f64)
    least, most = -((info.nmant - info.minexp) // 3), (info.maxexp - info.nmant - 1) // 3
    scaled = signed(rng, np.ldexp(whole, rng.integers(least, most, len(whole))))
    roots = np.concatenate([whole, scaled])
    assert_same_bits(run("cbrt", join(real, roots * roots * roots)), join(real, roots), roots)


@usually_single
def test_hypot_is_exact_on_pythagorean_triples(real):
    info = np.finfo(real)
    pairs = itertools.combinations(range(1, 45), 2)
    triples = [(m * m - n * n, 2 * m * n, m * m + n * n) for n, m in pairs]
    units = [1.0, float(info.smallest_subnormal), float(info.tiny), 2.0 ** (info.maxexp - 12)]
    assert_exact("hypot", real, [np.multiply(t, unit) for t in triples for unit in units])


@each_type
def test_pow_is_exact_where_the_result_is_a_float(real):
    info = np.finfo(real)
    cases = [(2.0, k, 2.0**k) for k in range(info.minexp - info.nmant, info.maxexp)]
    for base, k in itertools.product(range(3, 300), range(1, 34)):
        if (base // (base & -base)) ** k < 2 ** (info.nmant + 1) and base**k < float(info.max):
            power = float(base**k)
            cases += [(base, k, power), (-base, k, power * (-1) ** k), (base**2, k / 2, power)]
            cases += [(base / 16, k, power / 16.0**k)]
    cases += [(x, 1, x) for x in anywhere(np.random.default_rng(0), real, 2000).tolist()]
    assert_exact("pow", real, cases)


@each_type
def test_pow_keeps_negative_and_zero_bases_off_its_slow_path(real):
    """With the slow path replaced by a marker, only the bases that need it give the marker."""
    from surak.mathlib import constants, power

    width = constants.SINGLE if real is f32 else constants.DOUBLE

    @sk.func
    def marker(x, y):
        return real(-7.0)

    @sk.func
    def marked(x, y):
        return power._pow(x, y, width, marker)

    x = join(real, [-2, -0.0, 0, 2, np.inf])
    got = apply(marked, x, np.full_like(x, 5), device="interp")
    assert_same_bits(got, join(real, [-32, -0.0, 0, 32, -7]), x)


@sk.func
def power_operator(x, y):
    return x**y


@each_type
@pytest.mark.parametrize("function", [pow, power_operator], ids=["pow", "**"])
def test_other_spellings_of_pow_reach_the_same_routine(function, real):
    assert f"pow_f{np.finfo(real).bits}" in kernel_of(function, real, 2).emit("ir")
    args = arguments("pow", real, 20)
    assert_same_bits(apply(function, *args, device="interp"), run("pow", *args), *args)


@pytest.mark.parametrize("real", breadth.part([f32, f64], f32))
def test_the_math_module_reaches_the_same_routines_in_one_kernel(load, real):
    names = [name for name in LIBRARY if hasattr(math, name)]
    operands = {1: "x[i]", 2: "x[i], y[i]"}
    lines = [
        "def every(out: Array2[T], x: Array[T], y: Array[T]):",
        "i = sk.global_idx.x",
        *(f"out[{k}, i] = math.{n}({operands[LIBRARY[n].arity]})" for k, n in enumerate(names)),
    ]
    every = load(f"T = f{np.finfo(real).bits}\n@sk.kernel\n" + "\n    ".join(lines)).every
    rng = np.random.default_rng(0)
    args = [join(real, rng.normal(0, 2, 200)) for _ in range(2)]
    out = np.empty((len(names), 200), real)
    every.over(200)(out, *args, device="cpu")
    for name, row in zip(names, out, strict=True):
        assert_same_bits(row, run(name, *args[: LIBRARY[name].arity]), *args)


def test_every_routine_of_the_operation_table_exists():
    wanted = {(row.name, type_.name) for row in LIBRARY.values() for type_ in row.types}
    assert set(mathlib.ROUTINES) == wanted
    assert len(mathlib.ROUTINES) == len(wanted)
    assert mathlib.ROUTINES.get(("exp", "f16")) is None


def test_a_family_is_imported_only_when_it_is_asked_for():
    program = """if True:
        import sys
        from surak.mathlib import ROUTINES
        assert ("exp", "f32") in ROUTINES and list(ROUTINES)
        assert not [name for name in sys.modules if name.startswith("surak.mathlib.")]
        ROUTINES["exp", "f32"]
        assert "surak.mathlib.exponential" in sys.modules
        assert "surak.mathlib.trig" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)


@each_routine
def test_f32_routines_need_no_64_bit_type(name):
    routine = library_function(mathlib.ROUTINES[name, "f32"])
    for function in (routine, *(call.callee for call in walk.find(routine.body, ir.Call))):
        assert max(expr.type.bits for expr in walk.expressions(function.body)) == 32


@pytest.mark.campaign
def test_the_constants_are_what_the_script_derives():
    subprocess.run([sys.executable, ROOT / "scripts/fit_mathlib.py", "--check"], check=True)


def test_the_measuring_script_prints_a_row_for_each_name(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["measure", "--count=20", "tan", "fma", "fmod"])
    assert measure_mathlib.main() == 0
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [row[0] for row in rows] == ["| `tan`", "| `fma`", "| `fmod`"]
    assert rows[2][2:4] == ["0", "0"]


def test_the_published_table_has_every_routine():
    page = (ROOT / "docs/maths.md").read_text(encoding="utf-8")
    for name, promise in measure_mathlib.PROMISES.items():
        assert f"| `{name}` | {measure_mathlib.WORDING[promise]} |" in page


# Long runs. Each prints its worst error: pytest tests/test_mathlib.py --campaign -m campaign -s


def worst_error_f32(name, args):
    """As `judge.worst_error`, but fast enough for billions: f64 has 29 bits to spare as a judge."""
    got, true = apply(getattr(sk, name), *args, device="cpu"), judge.by_c(name, *args)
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
@pytest.mark.parametrize("name", UNARY)
def test_sweep_of_f32(name, stride):
    span = stride << 16
    batches = (np.arange(k, min(k + span, 2**32), stride) for k in range(0, 2**32, span))
    worst = max(worst_error_f32(name, [bits.astype(np.uint32).view(f32)]) for bits in batches)
    report(name, "f32", len(range(0, 2**32, stride)), *worst)


@pytest.mark.campaign
@pytest.mark.parametrize("name", BINARY)
def test_dense_samples_of_f32(name):
    count, worst = 0, (0.0, [])
    for seed in range(400):
        args = arguments(name, f32, 10_000, seed)
        count, worst = count + len(args[0]), max(worst, worst_error_f32(name, args))
    report(name, "f32", count, *worst)


@pytest.mark.campaign
@each_routine
def test_many_samples_of_f64(name):
    args = arguments(name, f64, 20_000, seed=2)
    report(name, "f64", len(args[0]), *judge.worst_error(name, run(name, *args), args))
