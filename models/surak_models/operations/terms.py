"""The primitives on Z3 terms, in standard SMT-LIB."""

from collections.abc import Iterator, Sequence
from functools import cache

import z3

from surak_models.operations.primitives import Primitives, Rounding, Value
from surak_models.operations.scalars import SCALARS, Scalar
from surak_models.operations.values import VALUES

_EVEN = z3.RNE()
_ROUNDINGS = {"floor": z3.RTN(), "ceil": z3.RTP(), "trunc": z3.RTZ(), "round": _EVEN}


def variable(type_: str, name: str) -> Value:
    """Any value of the type."""
    return z3.Const(name, _sort(SCALARS[type_]))


def constant(type_: str, number: float) -> Value:
    return TERMS.constant(SCALARS[type_], number)


def facts(*terms: Value) -> list[Value]:
    """Premises for a query whose terms take a float's bits.

    SMT-LIB can only make a float from bits, so the other way is a function that these facts define.
    """
    taken = [x for x in subterms(*terms) if z3.is_app(x) and x.decl().name().startswith("bits_of_")]
    return [z3.fpBVToFP(bits, bits.arg(0).sort()) == bits.arg(0) for bits in taken]


def subterms(*terms: Value) -> Iterator[Value]:
    pending, seen = [x for x in terms if z3.is_expr(x)], set[int]()
    while pending:
        term = pending.pop()
        if term.get_id() not in seen:
            seen.add(term.get_id())
            pending += term.children()
            yield term


def primitives_for(operands: Sequence[Value]) -> Primitives:
    return UNBOUNDED if any(isinstance(x, z3.ArithRef) for x in operands) else TERMS


@cache
def _sort(t: Scalar) -> Value:
    if t.is_float:
        return z3.FPSort(t.bits - t.precision, t.precision)
    return z3.BitVecSort(t.bits) if t.is_integer else z3.BoolSort()


class Terms:
    """Integers are bit-vectors."""

    def constant(self, t: Scalar, number: float) -> Value:
        if not t.is_float:
            return z3.BitVecVal(number, _sort(t)) if t.is_integer else z3.BoolVal(bool(number))
        bits = VALUES.reinterpret(t, VALUES.constant(t, number), SCALARS[f"u{t.bits}"])
        return z3.fpBVToFP(z3.BitVecVal(bits, t.bits), _sort(t))

    def choose(self, condition: Value, a: Value, b: Value) -> Value:
        return z3.If(condition, a, b)

    def invert(self, t: Scalar, a: Value) -> Value:
        return ~a if t.is_integer else z3.Not(a)

    def xor(self, t: Scalar, a: Value, b: Value) -> Value:
        return a ^ b

    def equal(self, t: Scalar, a: Value, b: Value) -> Value:
        return z3.fpEQ(a, b) if t.is_float else a == b

    def less(self, t: Scalar, a: Value, b: Value) -> Value:
        return a < b if t.is_float or t.is_signed else z3.ULT(a, b)

    def add(self, t: Scalar, a: Value, b: Value) -> Value:
        return z3.fpAdd(_EVEN, a, b) if t.is_float else a + b

    def sub(self, t: Scalar, a: Value, b: Value) -> Value:
        return z3.fpSub(_EVEN, a, b) if t.is_float else a - b

    def mul(self, t: Scalar, a: Value, b: Value) -> Value:
        return z3.fpMul(_EVEN, a, b) if t.is_float else a * b

    def neg(self, t: Scalar, a: Value) -> Value:
        return -a

    def div(self, t: Scalar, a: Value, b: Value) -> Value:
        if t.is_float:
            return z3.fpDiv(_EVEN, a, b)
        return a / b if t.is_signed else z3.UDiv(a, b)

    def rem(self, t: Scalar, a: Value, b: Value) -> Value:
        if not t.is_float:
            return z3.SRem(a, b) if t.is_signed else z3.URem(a, b)
        # IEEE's remainder is that of the nearest quotient, which may be one too many.
        near = z3.fpRem(z3.fpAbs(a), z3.fpAbs(b))
        size = z3.If(z3.fpIsNegative(near), self.add(t, near, z3.fpAbs(b)), near)
        return z3.If(z3.fpIsNegative(a), -size, size)

    def shl(self, t: Scalar, a: Value, count: Value) -> Value:
        return a << count

    def shr(self, t: Scalar, a: Value, count: Value) -> Value:
        return a >> count if t.is_signed else z3.LShR(a, count)

    def sqrt(self, t: Scalar, a: Value) -> Value:
        return z3.fpSqrt(_EVEN, a)

    def fma(self, t: Scalar, a: Value, b: Value, c: Value) -> Value:
        return z3.fpFMA(_EVEN, a, b, c)

    def whole(self, t: Scalar, a: Value, rounding: Rounding) -> Value:
        return z3.fpRoundToIntegral(_ROUNDINGS[rounding], a)

    def sign(self, t: Scalar, a: Value) -> Value:
        return z3.fpIsNegative(a)

    def convert(self, t: Scalar, a: Value, target: Scalar) -> Value:
        if target.is_float:
            from_integer = z3.fpSignedToFP if t.is_signed else z3.fpUnsignedToFP
            return (z3.fpFPToFP if t.is_float else from_integer)(_EVEN, a, _sort(target))
        if t.is_float:
            return (z3.fpToSBV if target.is_signed else z3.fpToUBV)(z3.RTZ(), a, _sort(target))
        if target.bits > t.bits:
            return (z3.SignExt if t.is_signed else z3.ZeroExt)(target.bits - t.bits, a)
        return a if target.bits == t.bits else z3.Extract(target.bits - 1, 0, a)

    def reinterpret(self, t: Scalar, a: Value, target: Scalar) -> Value:
        if t.is_float:
            return z3.Function(f"bits_of_{t.name}", _sort(t), _sort(target))(a)
        return z3.fpBVToFP(a, _sort(target))


class Unbounded(Terms):
    """Integers are of the sort `Int`, and lie in their type's range. There are no floats."""

    def constant(self, t: Scalar, number: float) -> Value:
        return z3.IntVal(number) if t.is_integer else super().constant(t, number)

    def invert(self, t: Scalar, a: Value) -> Value:
        return t.lowest + t.highest - a if t.is_integer else z3.Not(a)

    def less(self, t: Scalar, a: Value, b: Value) -> Value:
        return a < b

    def add(self, t: Scalar, a: Value, b: Value) -> Value:
        return _wrap_once(t, a + b)

    def sub(self, t: Scalar, a: Value, b: Value) -> Value:
        return _wrap_once(t, a - b)

    def mul(self, t: Scalar, a: Value, b: Value) -> Value:
        return _wrap(t, a * b)

    def neg(self, t: Scalar, a: Value) -> Value:
        return _wrap_once(t, -a)

    # SMT-LIB's division leaves a remainder that is never negative, so it truncates where a >= 0.
    def div(self, t: Scalar, a: Value, b: Value) -> Value:
        return _wrap_once(t, z3.If(a >= 0, a / b, -(-a / b)))

    def rem(self, t: Scalar, a: Value, b: Value) -> Value:
        return z3.If(a >= 0, a % b, -(-a % b))

    def shl(self, t: Scalar, a: Value, count: Value) -> Value:
        return _wrap(t, a * _power_of_two(t, count))

    def shr(self, t: Scalar, a: Value, count: Value) -> Value:
        return a / _power_of_two(t, count)

    def convert(self, t: Scalar, a: Value, target: Scalar) -> Value:
        if target.is_float:
            raise TypeError("an integer that becomes a float must be a bit-vector")
        return a if target.lowest <= t.lowest and t.highest <= target.highest else _wrap(target, a)


def _wrap(t: Scalar, x: Value) -> Value:
    fits = z3.And(t.lowest <= x, x <= t.highest)  # spares the solver the remainder
    return z3.If(fits, x, (x - t.lowest) % 2**t.bits + t.lowest)


def _wrap_once(t: Scalar, x: Value) -> Value:
    """For a number that is less than one turn out of range."""
    return z3.If(x < t.lowest, x + 2**t.bits, z3.If(x > t.highest, x - 2**t.bits, x))


def _power_of_two(t: Scalar, count: Value) -> Value:
    if z3.is_int_value(count):
        return z3.IntVal(2 ** (count.as_long() % t.bits))
    power = z3.IntVal(1)
    for k in range(1, t.bits):
        power = z3.If(count == k, 2**k, power)
    return power


TERMS, UNBOUNDED = Terms(), Unbounded()
