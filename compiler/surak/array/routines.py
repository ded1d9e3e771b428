"""Elementwise operations that the kernel language lacks, written in it."""

import math
from typing import Any

import surak as sk
from surak import f32, f64, i32, i64
from surak.lang.functions import as_written

_LN2 = math.log(2)
_LARGE = 2.0**28  # from here up, x * x + 1 rounds as x * x does


@sk.func
def asinh(x: Any) -> Any:
    a = abs(x)
    is_large = a > _LARGE
    small = a + a * a / (1 + sk.sqrt(1 + a * a))
    return sk.copysign(sk.log1p(a if is_large else small) + (_LN2 if is_large else 0.0), x)


@sk.func
def acosh(x: Any) -> Any:
    t = x - 1
    is_large = x > _LARGE
    small = t + sk.sqrt(t) * sk.sqrt(t + 2)
    return sk.log1p(t if is_large else small) + (_LN2 if is_large else 0.0)


@sk.func
def atanh(x: Any) -> Any:
    a = abs(x)
    return sk.copysign(0.5 * sk.log1p((a + a) / (1 - a)), x)


@sk.func
def logaddexp(x: Any, y: Any) -> Any:
    """Equal infinities have no difference."""
    return max(x, y) + sk.log1p(sk.exp(0.0 if x == y else -abs(x - y)))


@sk.func
def sign(x: Any) -> Any:
    one = type(x)(1)
    return one if x > 0 else (type(x)(0) - one if x < 0 else x)


@sk.func
def signbit(x: Any) -> Any:
    return sk.copysign(type(x)(1), x) < 0


@sk.func
def nextafter(x: Any, y: Any) -> Any:
    whole: Any = i32 if type(x) is f32 else i64
    real: Any = f32 if type(x) is f32 else f64
    bits = sk.bitcast(whole, x)
    result = sk.bitcast(real, bits + 1 if (y > x) == (x > 0) else bits - 1)
    if x == 0:
        result = sk.copysign(sk.bitcast(real, whole(1)), y)
    if x == y:
        result = y
    return x + y if sk.isnan(x) or sk.isnan(y) else result


@sk.func
def signed_index(index: Any, length: Any) -> i32:
    assert -length <= index < length
    return i32(index + length if index < 0 else index)


@sk.func
def unsigned_index(index: Any, length: Any) -> i32:
    assert index < length
    return i32(index)


@as_written
def add_exactly(total: Any, lost: Any, x: Any) -> Any:
    """Knuth's two-sum: the new total, and all that rounding has taken from it so far."""
    new = total + x
    part = new - total
    return new, lost + ((total - (new - part)) + (x - part))


@sk.func
def corrected(total: Any, lost: Any) -> Any:
    """An infinite total leaves NaN in `lost`."""
    return total + lost if sk.isfinite(lost) else total
