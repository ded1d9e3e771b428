"""Vectors of 2, 3 and 4 floats."""

from typing import Any, TypeVar

import surak as sk
from surak import f32, f64
from surak.lib.geometry.fields import (
    FourFields,
    ThreeFields,
    TwoFields,
    add,
    greatest,
    least,
    multiply,
)

T = TypeVar("T")


@sk.func
def _alike(_: T, other: T) -> T:
    """A compile error unless the two have one type. A number would otherwise meet each field."""
    return other


class _Vector:
    @sk.func
    def dot(self: Any, other: Any) -> Any:
        return self._each(multiply, _alike(self, other))._fold(add)

    __matmul__ = dot

    @sk.func
    def length(self: Any) -> Any:
        return sk.sqrt(self.dot(self))

    @sk.func
    def distance(self: Any, other: Any) -> Any:
        return (self - other).length()

    @sk.func
    def normalised(self: Any) -> Any:
        """Zero for zero. It is scaled first, so that no square overflows or vanishes."""
        largest = abs(self)._fold(greatest)
        scaled = self / largest
        unit = scaled / scaled.length()
        return self if largest == 0 else unit

    @sk.func
    def reflect(self: Any, normal: Any) -> Any:
        """The direction after a bounce, given a normal of length 1."""
        return self - normal * (2 * self.dot(normal))

    @sk.func
    def min(self: Any, other: Any) -> Any:
        return self._each(least, other)

    @sk.func
    def max(self: Any, other: Any) -> Any:
        return self._each(greatest, other)


class _Vector2(_Vector, TwoFields):
    @sk.func
    def cross(self: Any, other: Any) -> Any:
        """A number: the z of the cross product."""
        return self.x * other.y - self.y * other.x


class _Vector3(_Vector, ThreeFields):
    @sk.func
    def cross(self: Any, other: Any) -> Any:
        return type(self)(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )


class _Vector4(_Vector, FourFields):
    pass


@sk.record
class vec2(_Vector2):
    x: f32
    y: f32


@sk.record
class vec3(_Vector3):
    x: f32
    y: f32
    z: f32


@sk.record
class vec4(_Vector4):
    x: f32
    y: f32
    z: f32
    w: f32


@sk.record
class dvec2(_Vector2):
    x: f64
    y: f64


@sk.record
class dvec3(_Vector3):
    x: f64
    y: f64
    z: f64


@sk.record
class dvec4(_Vector4):
    x: f64
    y: f64
    z: f64
    w: f64
