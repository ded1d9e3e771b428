"""Square matrices, as vectors of rows."""

from typing import Any

import surak as sk
from surak.lib.geometry.fields import FourFields, ThreeFields
from surak.lib.geometry.vectors import dvec3, dvec4, vec3, vec4


class _Matrix:
    @sk.func
    def __matmul__(self: Any, other: Any) -> Any:
        if isinstance(other, type(self)):
            return other.transpose()._times_each(self)
        return self._times(other)

    @sk.func
    def determinant(self: Any) -> Any:
        return self.x.dot(self._cofactors().x)

    @sk.func
    def inverse(self: Any) -> Any:
        """By cofactors, with no pivoting. A determinant of zero gives infinities or NaNs."""
        cofactors = self._cofactors()
        return cofactors.transpose() / self.x.dot(cofactors.x)


class _Matrix3(_Matrix, ThreeFields):
    @sk.func
    def transpose(self: Any) -> Any:
        a, b, c, row = self.x, self.y, self.z, type(self.x)
        return type(self)(row(a.x, b.x, c.x), row(a.y, b.y, c.y), row(a.z, b.z, c.z))

    @sk.func
    def _times(self: Any, v: Any) -> Any:
        return type(self.x)(self.x.dot(v), self.y.dot(v), self.z.dot(v))

    @sk.func
    def _times_each(self: Any, m: Any) -> Any:
        return type(self)(self._times(m.x), self._times(m.y), self._times(m.z))

    @sk.func
    def _cofactors(self: Any) -> Any:
        return type(self)(self.y.cross(self.z), self.z.cross(self.x), self.x.cross(self.y))


class _Matrix4(_Matrix, FourFields):
    @sk.func
    def transpose(self: Any) -> Any:
        a, b, c, d, row = self.x, self.y, self.z, self.w, type(self.x)
        return type(self)(
            row(a.x, b.x, c.x, d.x),
            row(a.y, b.y, c.y, d.y),
            row(a.z, b.z, c.z, d.z),
            row(a.w, b.w, c.w, d.w),
        )

    @sk.func
    def _times(self: Any, v: Any) -> Any:
        return type(self.x)(self.x.dot(v), self.y.dot(v), self.z.dot(v), self.w.dot(v))

    @sk.func
    def _times_each(self: Any, m: Any) -> Any:
        return type(self)(self._times(m.x), self._times(m.y), self._times(m.z), self._times(m.w))

    @sk.func
    def _cofactors(self: Any) -> Any:
        a, b, c, d = self.x, self.y, self.z, self.w
        return type(self)(_cross(b, c, d), _cross(a, d, c), _cross(d, a, b), _cross(c, b, a))


@sk.func
def _cross(a: Any, b: Any, c: Any) -> Any:
    """The vector whose dot product with any v is the determinant of the rows v, a, b and c."""
    xy, xz, xw = b.x * c.y - b.y * c.x, b.x * c.z - b.z * c.x, b.x * c.w - b.w * c.x
    yz, yw, zw = b.y * c.z - b.z * c.y, b.y * c.w - b.w * c.y, b.z * c.w - b.w * c.z
    return type(a)(
        a.y * zw - a.z * yw + a.w * yz,
        a.z * xw - a.x * zw - a.w * xz,
        a.x * yw - a.y * xw + a.w * xy,
        a.y * xz - a.x * yz - a.z * xy,
    )


@sk.record
class mat3(_Matrix3):
    x: vec3
    y: vec3
    z: vec3


@sk.record
class mat4(_Matrix4):
    x: vec4
    y: vec4
    z: vec4
    w: vec4


@sk.record
class dmat3(_Matrix3):
    x: dvec3
    y: dvec3
    z: dvec3


@sk.record
class dmat4(_Matrix4):
    x: dvec4
    y: dvec4
    z: dvec4
    w: dvec4
