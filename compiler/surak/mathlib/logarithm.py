"""log(x) = e * ln(2) + log(m), where x = 2**e * m and m is between sqrt(1/2) and sqrt(2)."""

import math

from surak.lang.functions import func, rare
from surak.lang.intrinsics import bitcast, copysign, fma
from surak.lang.scalars import f32, f64
from surak.mathlib.constants import DOUBLE, LOG_F32, LOG_F64, SINGLE
from surak.mathlib.doubleword import long_fma, long_product
from surak.mathlib.generic import Real, Routine, Width
from surak.mathlib.polynomial import evaluate


@func
def log_f32(x: f32) -> f32:
    return _log(x, SINGLE, _log_of_parts, _log_unusual_f32)


@func
def log_f64(x: f64) -> f64:
    return _log(x, DOUBLE, _log_of_parts, _log_unusual_f64)


@func
def log2_f32(x: f32) -> f32:
    return _log(x, SINGLE, _log2_of_parts, _log2_unusual_f32)


@func
def log2_f64(x: f64) -> f64:
    return _log(x, DOUBLE, _log2_of_parts, _log2_unusual_f64)


@func
def log10_f32(x: f32) -> f32:
    return _log(x, SINGLE, _log10_of_parts, _log10_unusual_f32)


@func
def log10_f64(x: f64) -> f64:
    return _log(x, DOUBLE, _log10_of_parts, _log10_unusual_f64)


@func
def log1p_f32(x: f32) -> f32:
    return _log1p(x, SINGLE, _log_unusual_f32)


@func
def log1p_f64(x: f64) -> f64:
    return _log1p(x, DOUBLE, _log_unusual_f64)


@rare
def _log_unusual_f32(x: f32) -> f32:
    return _log_unusual(x, SINGLE, _log_of_parts)


@rare
def _log_unusual_f64(x: f64) -> f64:
    return _log_unusual(x, DOUBLE, _log_of_parts)


@rare
def _log2_unusual_f32(x: f32) -> f32:
    return _log_unusual(x, SINGLE, _log2_of_parts)


@rare
def _log2_unusual_f64(x: f64) -> f64:
    return _log_unusual(x, DOUBLE, _log2_of_parts)


@rare
def _log10_unusual_f32(x: f32) -> f32:
    return _log_unusual(x, SINGLE, _log10_of_parts)


@rare
def _log10_unusual_f64(x: f64) -> f64:
    return _log_unusual(x, DOUBLE, _log10_of_parts)


@func
def _log(x: Real, width: Width, of_parts: Routine, unusual: Routine) -> Real:
    e, m = split(x, width)
    result = of_parts(e, m, width)
    if is_unusual(x, width):
        result = unusual(x)
    return result


@func
def _log_unusual(x: Real, width: Width, of_parts: Routine) -> Real:
    if x == 0.0:
        return -math.inf
    if not 0.0 < x < math.inf:
        return x if x > 0.0 else math.nan
    e, m = split_any(x, width)
    return of_parts(e, m, width)


@func
def _log_of_parts(e: Real, m: Real, width: Width) -> Real:
    f, a, b = _series(m, width)
    return fma(e, width.ln2[0], fma(a, b, f))


@func
def _log2_of_parts(e: Real, m: Real, width: Width) -> Real:
    f, a, b = _series(m, width)
    return e + fma(f, width.log2_e[0], fma(a * b, width.log2_e[0], f * width.log2_e[1]))


@func
def _log10_of_parts(e: Real, m: Real, width: Width) -> Real:
    f, a, b = _series(m, width)
    small = fma(a * b, width.log10_e[0], fma(f, width.log10_e[1], e * width.log10_2[1]))
    return fma(e, width.log10_2[0], fma(f, width.log10_e[0], small))


@func
def _log1p(x: Real, width: Width, unusual: Routine) -> Real:
    """The logarithm of the rounded 1 + x, moved along its slope by what the rounding lost."""
    whole = 1.0 + x
    e, m = split(whole, width)
    f, a, b = _series(m, width)
    small = fma(e, width.ln2[1], (x - (whole - 1.0)) / whole)
    result = copysign(fma(e, width.ln2[0], f + fma(a, b, small)), x)
    if is_unusual(whole, width):
        result = unusual(whole)
    return result


@func
def _series(m: Real, width: Width) -> tuple[Real, Real, Real]:
    """log(m) as f + a * b, where f is exact and the product is at most a fifth of it."""
    f = m - 1.0
    if width.format.bits == 32:
        return f, f * f, evaluate(LOG_F32, f)
    # A polynomial in f would need three times the terms, which costs more than dividing.
    # The series starts 2 * s, which is written f - s * f to keep the error of s small.
    s = f / (m + 1.0)
    z = s * s
    return f, s, fma(z, evaluate(LOG_F64, z), -f)


@func
def is_unusual(x: Real, width: Width) -> bool:
    """Whether x is anything but a positive normal number."""
    # One more in the exponent carries infinity and NaN into the sign, so one comparison serves.
    raised = bitcast(width.format.signed, x) + width.format.exponent_unit
    return raised < 2 * width.format.exponent_unit


@func
def split(x: Real, width: Width) -> tuple[Real, Real]:
    """e and m, for a positive normal x."""
    form = width.format
    above = bitcast(form.signed, x) - width.root_half_bits
    m = bitcast(form.real, (above & (form.exponent_unit - 1)) + width.root_half_bits)
    if form.bits == 32:
        return form.real(above >> form.fraction_bits), m
    # AVX2 can neither shift nor convert a signed 64-bit integer. This puts the exponent, made
    # positive by flipping its sign bit, in the low bits of a float whose last place is 1.
    offset = form.real(form.rounder + 2 * (form.bias + 1))
    shifted = bitcast(form.word, above) >> form.fraction_bits
    return bitcast(form.real, shifted ^ bitcast(form.word, offset)) - offset, m


@func
def split_any(x: Real, width: Width) -> tuple[Real, Real]:
    """e and m, for a positive finite x."""
    is_subnormal = x < width.format.least_normal
    e, m = split(x * 2.0**width.format.fraction_bits if is_subnormal else x, width)
    return e - width.format.fraction_bits if is_subnormal else e, m


@func
def long_log(e: Real, m: Real, width: Width) -> tuple[Real, Real]:
    """log(2**e * m) as a sum, with enough extra bits to be multiplied by any useful exponent."""
    u, u_low = _long_ratio(m)
    z, z_low = long_product(u, u)
    cube, cube_low = long_product(u, z)
    head, low = long_fma(cube, width.twelfth[0], u)
    low = fma(fma(u, z_low, cube_low), width.twelfth[0], low)
    slope = fma(fma(z, 1 / 16, 1 / 4), z, 1.0)  # of the whole series, at u
    low = fma(u_low, slope, low)

    # The inner fma cancels exactly, since |head| <= ln(2) / 2.
    total = fma(e, width.ln2[0], head)
    low = fma(e, width.ln2[1], low + (fma(e, width.ln2[0], -total) + head))

    high, lost = long_fma(cube, fma(z, evaluate(width.long_log, z), width.twelfth[1]), total)
    return high, low + lost


@func
def _long_ratio(m: Real) -> tuple[Real, Real]:
    """2 * (m - 1) / (m + 1) as a sum."""
    f = m - 1.0
    inverse = 2.0 / (m + 1.0)
    u = f * inverse
    return u, fma(u, -0.5 * f, f - u) * inverse
