"""Operators that work field by field, on records whose fields are named x, y, z and w."""

from typing import Any

import surak as sk


@sk.func
def add(a: Any, b: Any) -> Any:
    return a + b


@sk.func
def _subtract(a: Any, b: Any) -> Any:
    return a - b


@sk.func
def _subtract_from(a: Any, b: Any) -> Any:
    return b - a


@sk.func
def multiply(a: Any, b: Any) -> Any:
    return a * b


@sk.func
def _divide(a: Any, b: Any) -> Any:
    return a / b


@sk.func
def _divide_into(a: Any, b: Any) -> Any:
    return b / a


@sk.func
def _negate(a: Any, _: Any) -> Any:
    return -a


@sk.func
def _magnitude(a: Any, _: Any) -> Any:
    return abs(a)


@sk.func
def least(a: Any, b: Any) -> Any:
    return min(a, b)


@sk.func
def greatest(a: Any, b: Any) -> Any:
    return max(a, b)


class _Elementwise:
    """The other operand is one of the same type, or something that meets each field."""

    @sk.func
    def __add__(self: Any, other: Any) -> Any:
        return self._each(add, other)

    @sk.func
    def __sub__(self: Any, other: Any) -> Any:
        return self._each(_subtract, other)

    @sk.func
    def __rsub__(self: Any, other: Any) -> Any:
        return self._each(_subtract_from, other)

    @sk.func
    def __mul__(self: Any, other: Any) -> Any:
        return self._each(multiply, other)

    @sk.func
    def __truediv__(self: Any, other: Any) -> Any:
        return self._each(_divide, other)

    @sk.func
    def __rtruediv__(self: Any, other: Any) -> Any:
        return self._each(_divide_into, other)

    __radd__ = __add__
    __rmul__ = __mul__

    @sk.func
    def __neg__(self: Any) -> Any:
        return self._each(_negate, None)

    @sk.func
    def __abs__(self: Any) -> Any:
        return self._each(_magnitude, None)

    @sk.func
    def lerp(self: Any, other: Any, t: Any) -> Any:
        """Exactly `self` at 0 and `other` at 1, where both are finite."""
        return self * (1 - t) + other * t


class TwoFields(_Elementwise):
    @sk.func
    def _each(self: Any, f: Any, b: Any) -> Any:
        x, y = (b.x, b.y) if isinstance(b, type(self)) else (b, b)
        return type(self)(f(self.x, x), f(self.y, y))

    @sk.func
    def _fold(self: Any, f: Any) -> Any:
        return f(self.x, self.y)


class ThreeFields(_Elementwise):
    @sk.func
    def _each(self: Any, f: Any, b: Any) -> Any:
        x, y, z = (b.x, b.y, b.z) if isinstance(b, type(self)) else (b, b, b)
        return type(self)(f(self.x, x), f(self.y, y), f(self.z, z))

    @sk.func
    def _fold(self: Any, f: Any) -> Any:
        return f(f(self.x, self.y), self.z)


class FourFields(_Elementwise):
    @sk.func
    def _each(self: Any, f: Any, b: Any) -> Any:
        x, y, z, w = (b.x, b.y, b.z, b.w) if isinstance(b, type(self)) else (b, b, b, b)
        return type(self)(f(self.x, x), f(self.y, y), f(self.z, z), f(self.w, w))

    @sk.func
    def _fold(self: Any, f: Any) -> Any:
        return f(f(self.x, self.y), f(self.z, self.w))
