"""What the instructions' meanings are written in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from surak_models.ptx.types import Type

Value: TypeAlias = Any
"""A register's bits, as an unsigned int or a Z3 term. A predicate is a bool or a Z3 Bool."""


class Domain(Protocol):
    """Two's complement and IEEE 754. Nothing raises, since `choose` evaluates both of its arms.

    A rounding mode is `rn`, `rz`, `rm` or `rp`. A NaN that an operation makes has any payload.
    """

    def constant(self, t: Type, bits: int) -> Value: ...
    def choose(self, condition: Value, a: Value, b: Value) -> Value: ...

    def unspecified(self, t: Type) -> Value:
        """A value that nothing may rely on."""

    def window(self, space: str) -> Value:
        """Where shared, local or const memory starts among the generic addresses."""

    # These four take predicates too.
    def and_(self, t: Type, a: Value, b: Value) -> Value: ...
    def or_(self, t: Type, a: Value, b: Value) -> Value: ...
    def xor(self, t: Type, a: Value, b: Value) -> Value: ...
    def not_(self, t: Type, a: Value) -> Value: ...

    def add(self, t: Type, a: Value, b: Value) -> Value: ...
    def sub(self, t: Type, a: Value, b: Value) -> Value: ...
    def mul(self, t: Type, a: Value, b: Value) -> Value: ...
    def equal(self, t: Type, a: Value, b: Value) -> Value: ...
    def less(self, t: Type, a: Value, b: Value) -> Value: ...
    def count_ones(self, t: Type, a: Value) -> Value: ...
    def leading_zeros(self, t: Type, a: Value) -> Value: ...
    def reverse(self, t: Type, a: Value) -> Value: ...

    def div(self, t: Type, a: Value, b: Value) -> Value:
        """The truncated quotient, for b != 0."""

    def rem(self, t: Type, a: Value, b: Value) -> Value:
        """What the truncated quotient leaves, for b != 0."""

    def shl(self, t: Type, a: Value, count: Value) -> Value:
        """The count is unsigned and as wide as `a`. One that is too large shifts all bits out."""

    def shr(self, t: Type, a: Value, count: Value) -> Value:
        """Like `shl`. It keeps the sign of a signed type."""

    def resize(self, t: Type, a: Value, target: Type) -> Value:
        """Drops high bits, or extends: with the sign if `t` is signed, and otherwise with zeros."""

    def field(self, t: Type, a: Value, low: int) -> Value:
        """The bits of a `t` from bit `low` of `a`."""

    def join(self, t: Type, low: Value, high: Value) -> Value:
        """The bits of `high` above those of `low`, which is a `t`."""

    def rounded(self, name: str, mode: str, t: Type, *operands: Value) -> Value:
        """One of add, sub, mul, div, sqrt and fma."""

    def compare(self, name: str, t: Type, a: Value, b: Value) -> Value:
        """One of eq, lt and le on floats. Each is false of a NaN."""

    def nan(self, t: Type) -> Value: ...
    def negate(self, t: Type, a: Value) -> Value: ...
    def absolute(self, t: Type, a: Value) -> Value: ...
    def sign(self, t: Type, a: Value) -> Value: ...
    def copysign(self, t: Type, magnitude: Value, sign: Value) -> Value: ...
    def whole(self, mode: str, t: Type, a: Value) -> Value: ...
    def to_float(self, mode: str, t: Type, a: Value, target: Type) -> Value: ...

    def to_integer(self, t: Type, a: Value, target: Type) -> Value:
        """Truncates a float that then fits."""


@dataclass(slots=True)
class Row:
    """One spelling of an instruction that only computes.

    `meaning(domain, type, *operands)` gives the result, or a tuple if there are several.
    """

    opcode: str
    meaning: Callable[..., Value]
    type: Type
    results: tuple[Type, ...]
    operands: tuple[Type, ...]
    reads_carry: bool = False
    """The last operand is the carry flag, which the text does not name."""
    writes_carry: bool = False
    """The last result is the carry flag."""
    contractible: bool = False
    sm: int = 0
    version: tuple[int, int] = (0, 0)


def uniform(name: str, meaning: Callable[..., Value], t: Type, count: int, **more: Any) -> Row:
    """The row whose result and `count` operands all have the type that ends its opcode."""
    return Row(f"{name}.{t}", meaning, t, (t,), (t,) * count, **more)
