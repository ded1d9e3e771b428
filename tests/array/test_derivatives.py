"""Derivatives, of up to the third order, against central differences of NumPy's functions."""

import math
import re

import numpy as np
import pytest
from expressions import Case, lines

import breadth
import surak as sk
import surak.array as sa
from devices import EXECUTABLE, on
from surak.array import calls, derivatives, graph, operations

CASES = {
    "arithmetic": """
        f64(2, 3) + f64(3) - f64(2, 1) * f64() + py(0.7)
        -f64(6) / (f64(6) + 3) * py(0.3) + py(0.4) / (f64(6) + 3)
        (f64(6) % (f64() / 64 + 0.75)) * f64(6)
        (f64(6) + 3) ** f64(6) + (f64(6) + 3) ** py(1.5) + py(2.5) ** f64(6)
        (x := f64(6)) ** 2 + x**3 + x**1 + x**0 + x**5 + (x + 3) ** -1 + (x + 3) ** 0.5
        xp.minimum(f64(2, 1), f64(3)) * xp.maximum(f64(2, 3), py(0.01)) * xp.clip(f64(3), -1, 1)
        xp.where(f64(6) > 0, f64(6), py(0.5)) * abs(f64(6)) * xp.copysign(f64(6), f64(6))
        (x := f64(6)) * (xp.floor(x) + xp.ceil(x) + xp.trunc(x) + xp.round(x) + xp.sign(x) + x // 2)
        (s := py(0.3)) * s * f64(6) / xp.where(s > 0, s + 1, 2.0) * xp.maximum(s, py(0.1))
        xp.astype(x := f64(6), xp.int32).astype(xp.float64) * xp.square(x) + xp.reciprocal(x + 3)
    """,
    "exponentials": """
        xp.exp(f64(6)) + xp.expm1(f64(6)) + xp.sqrt(f64(6) + 3) + xp.erf(f64(6)) + xp.erfc(f64(6))
        xp.log(f64(6) + 3) + xp.log1p(f64(6) + 2) + xp.log2(f64(6) + 3) + xp.log10(f64(6) + 3)
        xp.logaddexp(f64(6), f64(6)) + xp.hypot(f64(6) + 3, f64(6)) + xp.logaddexp(x := f64(6), x)
        xp.sinh(f64(6)) + xp.cosh(f64(6)) + xp.tanh(f64(6)) + xp.exp(py(0.3) * xp.tanh(py(0.2)))
        xp.asinh(f64(6)) + xp.acosh(f64(6) + 4) + xp.atanh(f64(6) / 4)
    """,
    "angles": """
        xp.sin(f64(6)) + xp.cos(f64(6)) + xp.tan(f64(6) / 2)
        xp.asin(f64(6) / 4) + xp.acos(f64(6) / 4) + xp.atan(f64(6)) + xp.atan2(f64(6) + 3, f64(6))
    """,
    "moves": """
        xp.permute_dims(f64(2, 3, 2), (2, 0, 1)).reshape(3, 4) ** 3
        (f64(3, 4)[::-2, 1:] * xp.concat([f64(2, 1), f64(2, 2)], axis=1)) ** 2
        (xp.roll(f64(2, 3), 1) * xp.tile(f64(3), (2, 1)) * xp.repeat(f64(2, 1), 3, axis=1)) ** 2
        xp.tril(xp.stack([f64(3), xp.full(3, py(0.5), dtype=xp.float64)])) ** 3
        at(at(f64(2, 3))[1, ::2].set(f64(2)))[0].add(py(0.5)) ** 3
        xp.concat([f64(0), xp.linspace(f64(), py(0.5), 6)]) ** 3
    """,
    "gathers": """
        xp.take(f64(4), [3, 0, 3, -1, 1, 0]) ** 3
        xp.scatter_add(f64(4), [3, 0, 3, -1], f64(4) ** 2) ** 2
        f64(2, 3)[[1, 1, 0], ::2] * xp.take_along_axis(f64(3, 3), u8(3, 2) % 3, axis=1) ** 2
        at(f64(2, 3))[i32() % 2].set(f64(3) ** 2) ** 2 * at(f64(3))[[0, 0]].add(py(0.5))
    """,
    "reductions": """
        xp.sum(f64(2, 3) ** 2, axis=0) ** 2 * xp.mean(f64(2, 3)) + xp.sum(f64(0))
        xp.prod(f64(2, 2, 2), axis=(0, 2)) + xp.prod(f64(2, 0), axis=1)
        xp.max(f64(2, 3), axis=1, keepdims=True) ** 3 * xp.min(f64(2, 3))
        xp.std(f64(2, 3) + xp.asarray([0.0, 5, 9]), axis=1, correction=1)
    """,
    "scans": """
        xp.cumulative_sum(f64(2, 3), axis=0, include_initial=True) ** 3
        xp.cumulative_prod(f64(2, 4), axis=1)
    """,
    "products": """
        (f64(2, 3) @ f64(3, 2)) ** 2
        (f64(2, 1, 2) @ f64(2, 2, 1)) ** 2 * (f64(2) @ f64(2))
    """,
    "maps": """
        xp.map(cube, f64(6), derivative=lambda x: 3 * x * x) * f64(6)
        xp.map(scaled_square, f64(2, 1), f64(3), derivative=by_each)
        xp.map(scaled_square, py(0.5), f64(6), derivative=by_each)
    """,
    "loops": """
        xp.fori_loop(1, 4, lambda i, x: x * x / 4 + f64(2) * i * py(0.3), f64(2))
        xp.fori_loop(0, 3, lambda i, s: (s[1]**2 * f64(3)[i], s[0], i), (f64(), f64(), 0))[0]
    """,
    "more": """
        loop(0, 2, lambda i, x: loop(0, 2, lambda j, y: y * x / 2 + i - j * py(0.3), x), f64(2))
        xp.fori_loop(0, 3, lambda i, x: at(x)[i].set(x[i - 1] * py(0.7) ** i * x[i]), f64(3))
        xp.fori_loop(0, 2, lambda i, x: f64(2, 2) @ x, f64(2))
        xp.fori_loop(2, 2, lambda i, x: -x, f64(2)) ** 3
        xp.fori_loop(0, 3, lambda i, s: (s[1] * s[1], f64() * 1), (f64(), py(0.5)))[0] * f64()
        xp.fori_loop(0, 2, lambda i, x: xp.map(cube, x, derivative=lambda x: 3 * x * x) / 4, f64(2))
        (f64(2, 5) @ f64(5, 2)) ** 2 + xp.sum((f64(2, 2, 5) @ f64(2, 5, 2)) ** 2, axis=0)
        xp.tensordot(f64(2, 3), f64(3, 2), axes=((0, 1), (1, 0))) * xp.vecdot(f64(2, 2), f64(2))
        xp.prod(f64(2, 1, 3), axis=-1, keepdims=True) * xp.prod(f64(2, 1), axis=1) * xp.prod(f64())
        xp.cumulative_prod(f64(3, 2), axis=0) * xp.cumulative_prod(f64(3, 1), axis=1)
        xp.diff(f64(2, 3), prepend=py(0.5)) ** 3 * xp.var(f64(3, 3), axis=0)
    """,
    "long": """
        xp.cumulative_sum(f64(5300) / 64) ** 3
        xp.cumulative_prod(1 + f64(5300, 2) / 64, axis=0)
        xp.prod(1 + f64(5300) / 64)
    """,
}

FLAT = {"floor", "ceil", "trunc", "round", "sign", "floor_divide", "stop_gradient"}
WITHOUT = {
    "nextafter": "it is refused, as a step of one float is no smooth function",
    **dict.fromkeys(("input", "const", "iota"), "it has no input"),
    **dict.fromkeys(("checked", "loop", "item"), "it gives integers, or has tests of its own"),
}

_STEP = 2.0**-8  # six of them cross no kink, since operands are 1/8 apart and 1/16 from zero


@sk.func
def cube(x):
    return x * x * x


@sk.func
def scaled_square(a, x):
    return a * x * x


@sk.func
def twice_the_product(a, x):
    return 2 * a * x


def _slope(function, direction, step):
    """By central differences, with an error in the fourth power of the step."""

    def slope(point):
        at = [
            function([x + k * step * d for x, d in zip(point, direction, strict=True)])
            for k in (-2, -1, 1, 2)
        ]
        return (at[0] - 8 * at[1] + 8 * at[2] - at[3]) / (12 * step)

    return slope


def _dot(xp, first, second):
    return sum(xp.sum(a * b) for a, b in zip(first, second, strict=True))


class Smooth:
    """A weighted sum of a case's result, as a function of the case's floats."""

    def __init__(self, text):
        by_each = lambda a, x: x * x, lambda a, x: 2 * a * x
        self.case = Case(text, cube=cube, scaled_square=scaled_square, by_each=by_each)
        self._random = np.random.default_rng(0)
        self._places = [k for k, x in enumerate(self.case.operands) if np.asarray(x).dtype == "f8"]
        self.point = [self.case.operands[k] for k in self._places]
        shape = np.shape(self.case.theirs(*self.case.operands))
        self._weights = np.asarray(self._random.uniform(0.5, 1.5, shape))
        self._directions = self._direction(), self._direction()

    def _direction(self):
        return [np.asarray(self._random.uniform(-1, 1, np.shape(x))) for x in self.point]

    def _operands(self, point):
        given = dict(zip(self._places, point, strict=True))
        return [given.get(k, x) for k, x in enumerate(self.case.operands)]

    def _ours(self, point):
        operands = (
            sa.asarray(x) if isinstance(x, np.ndarray) else x for x in self._operands(point)
        )
        return sa.sum(self.case.ours(*operands) * self._weights)

    def _theirs(self, point):
        return np.sum(self.case.theirs(*self._operands(point)) * self._weights)

    def gradient(self, order, point):
        """Of the derivative of one order less, along the directions."""
        function = self._ours
        for direction in self._directions[: order - 1]:
            function = lambda point, f=function, d=direction: _dot(sa, sa.grad(f)(point), d)  # noqa: E731
        return sa.grad(function)(point)

    def _probes(self):
        """Each element by itself, or in a long array some, and then all at once."""
        for number, x in enumerate(self.point):
            size = np.size(x)
            for k in range(size) if size <= 32 else (0, 1039, 1040, 2080, size // 2, size - 1):
                probe = [np.zeros(np.shape(x)) for x in self.point]
                probe[number].flat[k] = 1
                yield probe
        yield self._direction()

    def judge(self, order, got):
        assert [g.shape for g in got] == [np.shape(x) for x in self.point]
        # A long case has no kink, and a short step would drown in the rounding of its many terms.
        function, step = self._theirs, _STEP * (8 if np.size(self.point[0]) > 1000 else 1)
        for direction in self._directions[: order - 1]:
            function = _slope(function, direction, step)
        probes, got = list(self._probes()), [np.asarray(g, "f8") for g in got]
        wanted = np.array([_slope(function, probe, step)(self.point) for probe in probes])
        rounding = 2.0**-48 * abs(self._theirs(self.point)) / step**order
        np.testing.assert_allclose(
            [_dot(np, got, probe) for probe in probes],
            wanted,
            rtol=1e-6,
            atol=1e-7 * abs(wanted).max() + rounding,
            err_msg=self.case.text,
        )


def gradients(cases, order):
    """One function for them all, and its argument."""
    every = lambda points: [c.gradient(order, x) for c, x in zip(cases, points, strict=True)]  # noqa: E731
    return every, [case.point for case in cases]


def assert_derivatives(texts, order):
    cases = list(map(Smooth, texts))
    function, points = gradients(cases, order)
    for case, got in zip(cases, sa.jit(function)(points), strict=True):
        case.judge(order, got)


@pytest.mark.parametrize("family", breadth.part(CASES, *(set(CASES) - {"more", "long"})))
@on(*EXECUTABLE, by_default=["interp"])
def test_first_derivatives(family, device):
    assert_derivatives(lines(CASES[family]), 1)


@pytest.mark.parametrize("family", breadth.part(CASES, "scans"))
@on("interp", "cpu", by_default=["interp"])
def test_second_derivatives(family, device):
    assert_derivatives(lines(CASES[family]), 2)


@pytest.mark.campaign
@pytest.mark.parametrize("family", CASES)
@on("interp", "cpu")
def test_third_derivatives(family, device):
    assert_derivatives(lines(CASES[family]), 3)


@on("cpu")
def test_a_derivative_through_a_scan_that_is_cut_in_pieces(device):
    assert_derivatives(["xp.cumulative_prod(1 + f64(5300) / 64)"], 1)


def test_each_input_of_each_node_has_a_tested_derivative_or_a_reason(monkeypatch):
    used, real = set(), derivatives.cotangent

    def noting(node, number, g):
        used.add((node.op, number, *node.attrs[: node.op in ("reduce", "scan")]))
        return real(node, number, g)

    monkeypatch.setattr(derivatives, "cotangent", noting)
    for order, families in (1, set(CASES) - {"more", "long"}), (3, ["scans"]):
        function, points = gradients([Smooth(x) for f in families for x in lines(CASES[f])], order)
        calls.capture(function, [points])

    rows = re.findall(r"^\| ([a-z_, ]+) \|", graph.__doc__, re.MULTILINE)
    kinds = {op for row in rows for op in row.split(", ")} | set(operations.TABLE)
    assert {"recur", "where", "exp"} <= kinds
    table = operations.TABLE.items()
    never_floats = {op for op, row in table if "f" not in row.takes or row.gives == "bool"}
    assert kinds - never_floats - FLAT - set(WITHOUT) == {op for op, *_ in used}
    assert derivatives.FLAT == FLAT
    wanted = {(op, k) for op, by in derivatives.PARTIALS.items() for k, d in enumerate(by) if d}
    wanted |= {(op, k) for op in ("place", "matmul", "recur", "map") for k in (0, 1)}
    wanted |= {("reduce", 0, op) for op in ("add", "multiply", "minimum", "maximum")}
    wanted |= {("scan", 0, "add"), ("scan", 0, "multiply"), ("scatter_add", 0), ("scatter_add", 2)}
    assert wanted - used == set()


def slopes(function, *args):
    """Of the sum of its results, by each argument."""
    gradient = sa.grad(lambda *args: sa.sum(function(*args)), tuple(range(len(args))))
    return [g.tolist() for g in gradient(*(np.array(x, "f8") for x in args))]


@on("interp", "cpu", by_default=["interp"])
def test_ties_share_the_derivative(device):
    assert slopes(sa.maximum, [1, 2, 3], [2, 2, 2]) == [[0, 0.5, 1], [1, 0.5, 0]]
    assert slopes(sa.minimum, [1, 2, 3], [2, 2, 2]) == [[1, 0.5, 0], [0, 0.5, 1]]
    rows = [[3, 3, 3, 3], [1, 5, 2, 5]]
    assert slopes(lambda x: sa.max(x, axis=1), rows) == [[[0.25] * 4, [0, 0.5, 0, 0.5]]]
    assert slopes(abs, [-1, 0, 1]) == [[-1, 0, 1]]


@on("interp", "cpu", by_default=["interp"])
def test_zeros_in_a_product(device):
    rows = [[2, 0, 5], [0, 3, 0]]
    assert slopes(lambda x: sa.prod(x, axis=1), rows) == [[[0, 10, 0], [0, 0, 0]]]
    assert slopes(lambda x: sa.cumulative_prod(x, axis=1), rows) == [[[1, 12, 0], [4, 0, 0]]]


@on("interp", "cpu", by_default=["interp"])
def test_powers_at_zero(device):
    by_base, by_exponent = slopes(sa.pow, [0, 0, 0, 5e-324, 1], [0, 1, 2, 0, 0])
    assert by_base == [0, 1, 0, 0, 0]
    assert by_exponent == pytest.approx([0, 0, 0, math.log(5e-324), 0])
    function, found = lambda x: x**0 + x**1 + x**2 + x**3, []
    for _ in range(4):
        found.append(float((function := sa.grad(function))(0.0)))
    assert found == [1, 2, 6, 0]


@on("interp", "cpu", by_default=["interp"])
def test_slopes_that_are_finite_stay_finite_far_out(device):
    x, y = [-np.inf, np.inf, -np.inf, 800], [-np.inf, np.inf, 0, -800]
    assert slopes(sa.logaddexp, x, y) == [[0.5, 0.5, 0, 1], [0.5, 0.5, 1, 0]]


@pytest.mark.campaign
def test_slopes_keep_their_digits_far_out(device):
    for name, x, wanted in [
        ("asinh", -1e200, 1e-200),
        ("acosh", 1e200, 1e-200),
        ("expm1", -50.0, math.exp(-50)),
        ("atanh", 1 - 2**-40, 2**39),
    ]:
        assert slopes(getattr(sa, name), x) == [pytest.approx(wanted, rel=1e-12, abs=0)], name


def test_nested_gradients_do_not_confuse_their_variables():
    assert float(sa.grad(lambda x: x * sa.grad(lambda y: x + y)(1.0))(2.0)) == 1
    assert float(sa.grad(lambda x: x * sa.grad(lambda y: x + y)(x))(2.0)) == 1
    assert float(sa.grad(lambda x: x * sa.grad(lambda y: x * y * y)(x))(2.0)) == 24
    assert float(sa.grad(lambda x: sa.grad(lambda y: x * x)(x))(2.0)) == 0
    by_each = sa.jit(lambda x: sa.grad(lambda a, b: a * a * b, (0, 1))(x, x))(3.0)
    assert list(map(float, by_each)) == [18, 9]


@on("interp", "cpu", by_default=["interp"])
def test_a_gradient_inside_a_loop_is_differentiated_too(device):
    def descended(rate):
        step = lambda _, x: x - rate * sa.grad(lambda y: y * y)(x)  # noqa: E731
        return sa.fori_loop(0, 3, step, np.float64(1))

    assert slopes(descended, 0.25) == [-6 * (1 - 2 * 0.25) ** 2]


def test_stop_gradient_makes_a_constant():
    value, slope = sa.value_and_grad(lambda x: x * sa.stop_gradient(x * x))(3.0)
    assert (float(value), float(slope)) == (27, 9)


@on("interp", "cpu", by_default=["interp"])
def test_a_gradient_has_the_dtype_and_form_of_its_argument(device):
    given = {"a": np.float16([1, 2]), "b": [np.float32([3, 4]), np.float64([5, 6])]}
    function = lambda p: sa.sum(sa.astype(p["a"][::-1] * p["b"][0], sa.float64))  # noqa: E731
    got = sa.grad(function)(given)
    found = [(g.dtype, g.tolist()) for g in (got["a"], *got["b"])]
    assert found == [("f2", [4, 3]), ("f4", [2, 1]), ("f8", [0, 0])]


@on("interp", "cpu", by_default=["interp"])
def test_a_helper_can_be_the_derivative_of_a_helper(device):
    mapped = lambda x: sa.map(scaled_square, 3.0, x, derivative=(None, twice_the_product))  # noqa: E731
    assert slopes(mapped, [1, 2]) == [[6, 12]]


@pytest.mark.parametrize(
    "text",
    lines("""
        xp.nextafter(x, 9.0) -> the derivative of nextafter is not known
        xp.map(cube, x) -> the derivative of `cube` is not known
        xp.map(scaled_square, x, x, derivative=(None, lambda a, x: a)) -> by its argument 0
        xp.fori_loop(0, 2, lambda i, y: xp.map(cube, y), x) -> `cube` is not known
        xp.grad(lambda y: xp.map(cube, y, derivative=cube))(x) -> `cube` is not known
        xp.map(cube, x, derivative=lambda x: xp.ones(3)) -> has the shape (3,)
        xp.map(cube, x, derivative=lambda x: None) -> gives NoneType
    """),
)
def test_a_missing_derivative_is_an_error_at_its_line(text):
    text, _, words = text.partition(" -> ")
    function = Case(f"lambda x: {text}", cube=cube, scaled_square=scaled_square).ours()
    with pytest.raises(sk.CompileError, match=re.escape(words)) as caught:
        sa.grad(function)(np.float64(1))
    assert caught.value.file == function.__code__.co_filename
