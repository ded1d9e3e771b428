"""asin, acos, atan and atan2: each is a multiple of pi / 4 plus a series in something small."""

from surak.lang.functions import func
from surak.lang.intrinsics import copysign, fma, sqrt
from surak.lang.scalars import f32, f64
from surak.mathlib.constants import DOUBLE, SINGLE
from surak.mathlib.doubleword import long_sum
from surak.mathlib.generic import Real, Width
from surak.mathlib.polynomial import evaluate


@func
def asin_f32(x: f32) -> f32:
    return _asin(x, SINGLE)


@func
def asin_f64(x: f64) -> f64:
    return _asin(x, DOUBLE)


@func
def acos_f32(x: f32) -> f32:
    return _acos(x, SINGLE)


@func
def acos_f64(x: f64) -> f64:
    return _acos(x, DOUBLE)


@func
def atan_f32(x: f32) -> f32:
    return _atan(x, SINGLE)


@func
def atan_f64(x: f64) -> f64:
    return _atan(x, DOUBLE)


@func
def atan2_f32(y: f32, x: f32) -> f32:
    return _atan2(y, x, SINGLE)


@func
def atan2_f64(y: f64, x: f64) -> f64:
    return _atan2(y, x, DOUBLE)


@func
def _asin(x: Real, width: Width) -> Real:
    size = abs(x)
    is_far, z, chord = _half_angle(size)
    angle = _plus_arcsine(1.0 if is_far else 0.0, -chord if is_far else size, z, width)
    return copysign(angle, x)


@func
def _acos(x: Real, width: Width) -> Real:
    is_far, z, chord = _half_angle(abs(x))
    quadrants = 1.0 - copysign(1.0, x) if is_far else 1.0
    return _plus_arcsine(quadrants, copysign(chord, x) if is_far else -x, z, width)


@func
def _half_angle(x: Real) -> tuple[bool, Real, Real]:
    """Beyond 1 / 2, acos(x) = 2 * asin(s) with s**2 = (1 - x) / 2.

    Gives whether x is that far, the square of the series' argument, and 2 * s.
    """
    is_far = x > 0.5
    z = fma(x, -0.5, 0.5)
    return is_far, z if is_far else x * x, 2.0 * sqrt(z)


@func
def _plus_arcsine(quadrants: Real, lead: Real, z: Real, width: Width) -> Real:
    """quadrants * pi / 2 + lead * asin(s) / s, where z = s**2."""
    head, lost = long_sum(quadrants * width.half_pi[0], lead)
    return head + fma(lead * z, evaluate(width.asin, z), fma(quadrants, width.half_pi[1], lost))


@func
def _atan(x: Real, width: Width) -> Real:
    quadrants, rise, run = _nearest_direction(abs(x), width.format.real(1.0), width)
    return copysign(_plus_arctangent(quadrants, rise / run, width), x)


@func
def _atan2(y: Real, x: Real, width: Width) -> Real:
    a, b = abs(y), abs(x)
    # After this the sum cannot overflow, and a subnormal is too small to matter.
    zoom = 0.25 if a + b > 2.0**64 else 2.0**width.format.fraction_bits * 4
    quadrants, rise, run = _nearest_direction(a * zoom, b * zoom, width)
    t = 0.0 if a == b else rise / run  # two zeros, or two infinities, have no quotient
    quadrants = 0.5 if (a == b) & (a > 0.0) else quadrants
    side = copysign(1.0, x)
    return copysign(_plus_arctangent(fma(side, quadrants, 1.0 - side), side * t, width), y)


@func
def _nearest_direction(y: Real, x: Real, width: Width) -> tuple[Real, Real, Real]:
    """For x, y >= 0: an axis or the diagonal, in quadrants, and the point as seen along it."""
    is_steep = width.atan_end * y > x
    is_flat = width.atan_end * x >= y
    quadrants = 1.0 if is_steep else 0.0 if is_flat else 0.5
    rise = -x if is_steep else y if is_flat else y - x
    run = y if is_steep else x if is_flat else y + x
    return quadrants, rise, run


@func
def _plus_arctangent(quadrants: Real, t: Real, width: Width) -> Real:
    """quadrants * pi / 2 + atan(t)."""
    z = t * t
    small = fma(t * z, evaluate(width.atan, z), quadrants * width.half_pi[1])
    return fma(quadrants, width.half_pi[0], t + small)
