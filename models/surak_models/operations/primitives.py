"""What the meanings are written in: two's complement and IEEE 754, as SMT-LIB has them."""

from typing import Any, Literal, Protocol, TypeAlias

from surak_models.operations.scalars import Scalar

Value: TypeAlias = Any
"""A Python bool, int or float, or a Z3 term."""

Rounding = Literal["floor", "ceil", "trunc", "round"]


class Primitives(Protocol):
    """Integers wrap, and floats round to the nearest, ties to even.

    None of these raises: outside its domain each gives some value, since `choose` evaluates both
    of its arms. `&` and `|` are primitives too, and so is `^` on bools.
    """

    def constant(self, t: Scalar, number: float) -> Value: ...
    def choose(self, condition: Value, a: Value, b: Value) -> Value: ...
    def invert(self, t: Scalar, a: Value) -> Value: ...
    def xor(self, t: Scalar, a: Value, b: Value) -> Value: ...

    def equal(self, t: Scalar, a: Value, b: Value) -> Value: ...
    def less(self, t: Scalar, a: Value, b: Value) -> Value: ...
    def add(self, t: Scalar, a: Value, b: Value) -> Value: ...
    def sub(self, t: Scalar, a: Value, b: Value) -> Value: ...
    def mul(self, t: Scalar, a: Value, b: Value) -> Value: ...
    def neg(self, t: Scalar, a: Value) -> Value: ...

    def div(self, t: Scalar, a: Value, b: Value) -> Value:
        """The quotient, which for integers is truncated, and needs b != 0."""

    def rem(self, t: Scalar, a: Value, b: Value) -> Value:
        """What the truncated quotient leaves, exactly. It has the sign of a."""

    def shl(self, t: Scalar, a: Value, count: Value) -> Value:
        """For a count in 0..width-1."""

    def shr(self, t: Scalar, a: Value, count: Value) -> Value:
        """For a count in 0..width-1. It keeps the sign of a signed type."""

    def sqrt(self, t: Scalar, a: Value) -> Value: ...
    def fma(self, t: Scalar, a: Value, b: Value, c: Value) -> Value: ...
    def whole(self, t: Scalar, a: Value, rounding: Rounding) -> Value: ...

    def sign(self, t: Scalar, a: Value) -> Value:
        """Whether a float is negative or -0. False of a NaN."""

    def convert(self, t: Scalar, a: Value, target: Scalar) -> Value:
        """Between numbers. A float that becomes an integer is truncated, and must then fit."""

    def reinterpret(self, t: Scalar, a: Value, target: Scalar) -> Value:
        """The same bits, between a float and an integer of its width."""
