"""Each elementwise function on the edge values of each dtype, against NumPy and mpmath."""

import itertools

import mpmath
import numpy as np
import pytest
from expressions import NUMPY

import breadth
import surak as sk
import surak.array as sa
from devices import EXECUTABLE, on

MATHS = {
    1: "exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh "
    "erf erfc",
    2: "atan2 hypot logaddexp",
}
ROWS = [
    # the kinds that they take, what they give, and the functions of one and of two arguments
    ("iuf", "maths", MATHS[1], MATHS[2]),
    ("iuf", "float", "sqrt reciprocal", "divide copysign nextafter"),
    ("iuf", "same", "abs negative positive sign square", "add subtract multiply minimum maximum"),
    ("iuf", "same", "floor ceil trunc round", "floor_divide remainder pow"),
    ("iuf", "bool", "isnan isinf isfinite", "less less_equal greater greater_equal"),
    ("f", "bool", "signbit", ""),
    ("biuf", "bool", "", "equal not_equal"),
    ("biu", "same", "bitwise_invert", "bitwise_and bitwise_or bitwise_xor"),
    ("iu", "same", "", "bitwise_left_shift bitwise_right_shift"),
    ("b", "same", "logical_not", "logical_and logical_or logical_xor"),
]
NAMES = {
    name: (takes, gives, arity)
    for takes, gives, *names in ROWS
    for arity in (1, 2)
    for name in names[arity - 1].split()
}
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        info = np.finfo(dtype)
        sizes = [0, info.smallest_subnormal, info.tiny, info.eps, 0.3, 0.5, 1 - info.epsneg, 1]
        sizes += [1 + info.eps, 1.5, 2, 2.5, 3, 20.25, 1000, np.sqrt(info.max), info.max, np.inf]
        return np.array([*sizes, *(-np.array(sizes, dtype)), np.nan], dtype)
    info = np.iinfo(dtype)
    values = {0, 1, 2, 3, 7, info.bits - 1, info.bits, 100, info.max - 1, info.max}
    return np.array(sorted(values | {max(-v - k, info.min) for v in values for k in (0, 1)}), dtype)


def arguments(name, dtype):
    """Every pair of edge values, so that one kernel serves all the functions."""
    x, y = (np.ravel(each) for each in np.meshgrid(edges(dtype), edges(dtype)))
    if dtype.kind in "iu" and name in ("floor_divide", "remainder"):
        y = np.where(y == 0, 5, y)
    if dtype.kind == "i" and name == "pow":
        y = np.maximum(y, 0)
    if dtype == np.float16 and name in ("copysign", "signbit"):
        # Widening an f16 makes a new NaN, whose sign the language leaves open, as PTX does.
        signs = y if name == "copysign" else x
        signs[np.isnan(signs)] = -1
    return [x, y][: NAMES[name][2]]


def by_numpy(name, dtype, args):
    """`dtype` is that of the arrays among the arguments."""
    gives, floating = NAMES[name][1], np.dtype("f8" if dtype.itemsize == 8 else "f4")
    is_float = dtype.kind == "f" or gives in ("maths", "float")
    args = [np.asarray(x, dtype) if dtype.kind != "f" else x for x in args]
    args = np.broadcast_arrays(*(np.asarray(x, floating if is_float else dtype) for x in args))
    x, y = args[0], args[-1]
    if name == "positive" or (name in ("floor", "ceil", "trunc", "round") and not is_float):
        return x.astype(dtype)
    if name == "sign":
        return np.where(x == 0, x, np.sign(x))  # NumPy drops the sign of a zero
    if name in ("minimum", "maximum"):
        return np.where(x == y, x, getattr(np, name)(x, y))  # NumPy's ties vary by processor
    with np.errstate(all="ignore"):
        if name == "nextafter":
            return np.where(x == y, y, np.nextafter(x, y))
        if is_approximate(name, x.dtype):  # in a copy, as NumPy takes a root for a lone 0.5
            return getattr(NUMPY, name)(*(np.array(x, "f8") for x in args)).astype(floating)
        return getattr(np, name)(*args)


def is_approximate(name, dtype):
    return NAMES[name][1] == "maths" or (name == "pow" and dtype.kind == "f")


def assert_agrees(name, got, wanted, args):
    got = np.asarray(got)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), name
    is_right = got == wanted
    if got.dtype.kind == "f":
        if is_approximate(name, got.dtype):
            with np.errstate(all="ignore"):
                scale = np.maximum(abs(wanted), name == "logaddexp")  # whose last sum may cancel
                is_right |= abs(got - wanted) <= 4 * (scale - np.nextafter(scale, 0))
            is_right &= np.isinf(got) == np.isinf(wanted)
        is_right &= np.signbit(got) == np.signbit(wanted)
        is_right |= np.isnan(got) & np.isnan(wanted)
    rows = np.broadcast_arrays(*args, got, wanted)
    assert is_right.all(), (name, [[x[k] for x in rows] for k in np.flatnonzero(~is_right)[:5]])


def names_for(dtype):
    return [name for name, (takes, _, _) in NAMES.items() if dtype.kind in takes]


def assert_all_agree(calls, dtype, run=sa.jit):
    results = run(
        lambda operands: [getattr(sa, n)(*x) for (n, _), x in zip(calls, operands, strict=True)]
    )([args for _, args in calls])
    for (name, args), got in zip(calls, results, strict=True):
        assert_agrees(name, got, by_numpy(name, dtype, args), args)


@pytest.mark.ieee
@pytest.mark.parametrize("dtype", breadth.part(DTYPES, "bool", "float32"))
@on(*EXECUTABLE, by_default=["interp"])
def test_edge_values(dtype, device):
    dtype = np.dtype(dtype)
    assert_all_agree([(name, arguments(name, dtype)) for name in names_for(dtype)], dtype)


@pytest.mark.parametrize("dtype", breadth.part(["int8", "uint64"], "int8"))
@on("interp")
def test_edge_values_of_integers_without_the_costly_functions(dtype, device):
    names = [name for name in names_for(np.dtype(dtype)) if NAMES[name][1] != "maths"]
    assert_all_agree([(name, arguments(name, np.dtype(dtype))) for name in names], np.dtype(dtype))


@pytest.mark.campaign
@pytest.mark.parametrize("dtype", ["bool", "int16", "float32"])
def test_edge_values_outside_jit(dtype, device):
    calls = [(name, arguments(name, np.dtype(dtype))) for name in names_for(np.dtype(dtype))]
    assert_all_agree(calls, np.dtype(dtype), run=lambda function: function)


@pytest.mark.campaign
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "float64"])
@pytest.mark.parametrize("side", [0, 1])
def test_a_python_scalar_on_either_side(dtype, side, device):
    dtype = np.dtype(dtype)
    scalar = {"b": True, "f": 0.3}.get(dtype.kind, 3)
    calls = []
    for name in (name for name in names_for(dtype) if NAMES[name][2] == 2):
        args = arguments(name, dtype)
        args[side] = scalar
        calls.append((name, args))
    assert_all_agree(calls, dtype)


@pytest.mark.parametrize("dtype", breadth.part(["float32", "float64"], "float32"))
@on("interp", "cpu", by_default=["interp"])
def test_constant_exponents_keep_the_special_cases(dtype, device):
    x, exponents = edges(np.dtype(dtype)), [-1, 0, -0.0, 0.5, 1, 2, 3, 4.0]
    results = sa.jit(lambda x: [x**y for y in exponents])(x)
    for y, got in zip(exponents, results, strict=True):
        assert_agrees("pow", got, by_numpy("pow", x.dtype, [x, y]), [x, y])


@pytest.mark.parametrize("name", NAMES)
def test_python_scalars_alone_are_worked_out_in_f64(name):
    takes, _, arity = NAMES[name]
    values = [-np.inf, -2.5, -1.0, -0.0, 0.0, 0.5, 1.0, 3.0, 1e300, np.inf, np.nan]
    values = values if "f" in takes else [False, True] if "b" in takes else [0, 3, 20]
    rows = list(itertools.product(values, repeat=arity))
    results = sa.jit(lambda rows: [getattr(sa, name)(*row) for row in rows])(rows)
    args = [np.array(column) for column in zip(*rows, strict=True)]
    got = np.array([each.item() for each in results])
    assert_agrees(name, got, by_numpy(name, args[0].dtype, args), args)


@pytest.mark.parametrize("name", NAMES)
def test_other_kinds_are_refused(name):
    takes, _, arity = NAMES[name]
    for dtype in map(np.dtype, ["bool", "int8", "uint8", "float32"]):
        args = [np.zeros((0, 2), dtype), np.zeros(1, dtype)][:arity]
        if dtype.kind in takes:
            assert sa.plan(getattr(sa, name), *args).kernels == ()
        else:
            with pytest.raises(sk.CompileError, match=f"^{name} takes") as caught:
                getattr(sa, name)(*args)
            assert caught.value.file == __file__


def _converted(value, dtype):
    if dtype.kind in "bf":
        return dtype.type(value)
    info = np.iinfo(dtype)
    if value.dtype.kind == "f":
        return 0 if np.isnan(value) else int(min(max(value.item(), info.min), info.max))
    return (int(value) - info.min) % 2**info.bits + info.min


@pytest.mark.ieee
@pytest.mark.parametrize("source", breadth.part(DTYPES, "int64", "float32"))
@on(*EXECUTABLE, by_default=["interp"])
def test_astype_saturates_floats_and_wraps_integers(source, device):
    x = edges(np.dtype(source))
    for got in sa.jit(lambda x: [sa.astype(x, dtype) for dtype in DTYPES])(x):
        with np.errstate(all="ignore"):
            wanted = np.array([_converted(value, got.dtype) for value in x], got.dtype)
        assert_agrees("positive", got, wanted, [x])


def _samples(name, dtype, count):
    """Over all sizes, and crowded about each change of formula."""
    random, info = np.random.default_rng(0), np.finfo(dtype)
    ranges = [(info.minexp - info.nmant, info.maxexp - 0.01), (-info.nmant, 0), (-3, 3), (9, 32)]
    x = np.exp2(np.concatenate([random.uniform(*each, count) for each in ranges]))
    signs = random.choice([-1, 1], x.size)
    if name == "logaddexp":
        return [
            np.asarray(each, dtype) for each in (x * signs, x * signs - random.normal(0, 9, x.size))
        ]
    x = {"asinh": x * signs, "acosh": 1 + x, "atanh": np.where(x < 1, x, 1 - 1 / x**0.5) * signs}
    return [x[name].astype(dtype)[abs(x[name].astype(dtype)) != 1]]


def worst_error(name, dtype, count):
    """In ULP. For logaddexp, whose last sum may cancel, a ULP is at least that of 1/2."""
    args, info = _samples(name, dtype, count), np.finfo(dtype)
    true = getattr(mpmath, name, lambda x, y: max(x, y) + mpmath.log1p(mpmath.exp(-abs(x - y))))
    errors = []
    with mpmath.workprec(128):
        for got, *row in zip(getattr(sa, name)(*args).tolist(), *map(list, args), strict=True):
            wanted = true(*(mpmath.mpf(float(x)) for x in row))
            size = max(abs(wanted), 0.5 if name == "logaddexp" else float(info.tiny))
            errors.append(mpmath.ldexp(abs(got - wanted), info.nmant + 1 - mpmath.frexp(size)[1]))
    return float(np.max(np.array(errors, float)))


@pytest.mark.parametrize("name", ["asinh", "acosh", "atanh", "logaddexp"])
@pytest.mark.parametrize("dtype", breadth.part(["float32", "float64"], "float64"))
@on("interp", "cpu", by_default=["interp"])
def test_the_array_layers_own_routines_are_within_two_ulp(name, dtype, device):
    assert worst_error(name, np.dtype(dtype), breadth.count(100, campaign=5000)) < 2
