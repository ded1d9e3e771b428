"""Operators on records."""

import numpy as np
import pytest

import surak as sk
from surak import Array, f32, f64, i32


@sk.record
class Money:
    cents: i32

    @sk.func
    def __add__(self, other):
        return Money(self.cents + (other.cents if isinstance(other, Money) else 100 * other))

    @sk.func
    def __rsub__(self, other):
        return Money(100 * other - self.cents)

    @sk.func
    def __matmul__(self, other):
        return self.cents * other.cents

    @sk.func
    def __neg__(self):
        return Money(-self.cents)

    @sk.func
    def __abs__(self):
        return Money(abs(self.cents))

    @sk.func
    def __lt__(self, other):
        return self.cents // 100 < other.cents // 100

    @sk.func
    def __eq__(self, other):
        return self.cents // 100 == (other.cents // 100 if isinstance(other, Money) else other)

    @sk.func
    def __float__(self):
        return self.cents / 100

    @sk.func
    def sqrt(self):
        return Money(i32(sk.sqrt(self.cents)))


def test_arithmetic_goes_to_the_left_operand_and_then_the_right(device):
    @sk.kernel
    def k(a: Array[Money], out: Array[i32]):
        out[0] = (a[0] + a[1] + 3).cents
        out[1] = (7 - a[0]).cents
        out[2] = a[0] @ a[1]
        out[3] = (-a[0]).cents + abs(a[1]).cents
        out[4] = sk.sqrt(a[0]).cents
        a[1] += a[0]

    a, out = sk.vector([Money(225), Money(-40)]), np.zeros(5, np.int32)
    k.over(1)(a, out)
    assert out.tolist() == [485, 475, -9000, -185, 15]
    assert a[1].cents == 185


def test_comparisons_are_mirrored_and_the_first_wins_a_tie(device):
    @sk.kernel
    def k(a: Array[Money], tests: Array[bool], out: Array[i32]):
        tests[0], tests[1], tests[2] = a[0] < a[2], a[0] > a[2], a[2] > a[0]
        tests[3], tests[4], tests[5] = a[0] == a[1], a[0] != a[1], 1 == a[0]
        out[0], out[1] = min(a[1], a[0], a[2]).cents, max(a[0], a[1]).cents

    tests, out = np.zeros(6, bool), np.zeros(2, np.int32)
    k.over(1)(sk.vector([Money(110), Money(190), Money(300)]), tests, out)
    assert tests.tolist() == [True, False, True, True, False, True]
    assert out.tolist() == [190, 110]


def test_a_cast_to_a_float_asks_the_record(device):
    @sk.kernel
    def k(a: Array[Money], narrow: Array[f32], wide: Array[f64]):
        narrow[0], wide[0] = float(a[0]), f64(a[0])

    narrow, wide = np.zeros(1, np.float32), np.zeros(1)
    k.over(1)(sk.vector([Money(250)]), narrow, wide)
    assert narrow[0] == wide[0] == 2.5


def test_an_operator_that_a_record_lacks_is_an_error_at_its_line():
    @sk.kernel
    def k(a: Array[Money]):
        a[0] = a[0] * 2

    with pytest.raises(sk.CompileError, match="Money") as caught:
        k.over(1)(sk.vector([Money(1)]))
    assert "a[0] * 2" in str(caught.value)


def test_min_and_max_are_a_records_own_if_it_has_them(device):
    @sk.record
    class Span:
        length: i32

        @sk.func
        def __lt__(self, other):
            return self.length < other.length

        @sk.func
        def min(self, other):
            return Span(self.length + other)

    @sk.kernel
    def k(out: Array[i32]):
        out[0], out[1] = min(Span(1), 20).length, min(300, Span(4)).length
        out[2] = max(Span(5), Span(6)).length

    k.over(1)(out := np.zeros(3, np.int32))
    assert out.tolist() == [21, 304, 6]


# With a number on the left, Python calls the second method.
METHODS = """
    + add radd, - sub rsub, * mul rmul, / truediv rtruediv, // floordiv rfloordiv, % mod rmod,
    ** pow rpow, @ matmul rmatmul, & and rand, | or ror, ^ xor rxor, << lshift rlshift,
    >> rshift rrshift, < lt gt, <= le ge, > gt lt, >= ge le, == eq eq, != ne ne
"""


def test_each_operator_calls_the_method_that_python_does(load):
    rows = [row.split() for row in METHODS.split(",")]
    names = sorted({name for _, *pair in rows for name in pair})
    methods = (
        f"    @sk.func\n    def __{name}__(self, other):\n        return self.number == {number}\n"
        for number, name in enumerate(names)
    )
    uses = [use for sign, _, _ in rows for use in (f"r {sign} 1", f"1 {sign} r")]
    module = load(
        f"@sk.record\nclass R:\n    number: i32\n{''.join(methods)}"
        "@sk.kernel\ndef k(out: Array2[bool]):\n    r = R(sk.global_idx.x)\n"
        + "".join(f"    out[{k}, r.number] = {use}\n" for k, use in enumerate(uses))
    )
    module.k.over(len(names))(out := np.zeros((len(uses), len(names)), bool), device="interp")
    assert [names[k] for k in out.nonzero()[1]] == [name for _, *pair in rows for name in pair]
