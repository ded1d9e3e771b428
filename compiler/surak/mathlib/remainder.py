"""fmod, for the targets that have no exact one."""

import math

from surak.lang.functions import func, rare
from surak.lang.intrinsics import copysign
from surak.lang.scalars import f32, f64
from surak.mathlib.generic import Real


@rare
def fmod_f32(x: f32, y: f32) -> f32:
    return _fmod(x, y)


@rare
def fmod_f64(x: f64, y: f64) -> f64:
    return _fmod(x, y)


@func
def _fmod(x: Real, y: Real) -> Real:
    """Long division. `left` stays under twice `step`, so that no subtraction rounds."""
    left, divisor = abs(x), abs(y)
    if not (left < math.inf and divisor > 0.0):
        return math.nan
    if left < divisor:
        return x
    step = divisor
    while step + step <= left:
        step += step
    while step >= divisor:
        if left >= step:
            left -= step
        step *= 0.5
    return copysign(left, x)
