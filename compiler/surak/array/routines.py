"""Elementwise operations that the kernel language lacks, written in it."""

import math
from typing import Any

import surak as sk
from surak import f32, i32, i64
from surak.lang.functions import as_written

_LN2 = math.log(2)
_LARGE = 2.0**28  # from here up, x * x + 1 rounds as x * x does


@sk.func
def asinh(x: Any) -> Any:
    a = abs(x)
    is_large = a > _LARGE
    small = a + a * a / (1 + sk.sqrt(1 + a * a))
    return sk.copysign(sk.log1p(a - 1 if is_large else small) + (_LN2 if is_large else 0.0), x)


@as_written
def acosh(x: Any) -> Any:
    """Near 1 the logarithm passes on all its argument's rounding, so that is put back."""
    t = x - 1
    root = sk.sqrt(sk.fma(t, abs(t), t + t))  # NaN for every x below 1
    small = t + root
    lost = (t - (small - root)) + sk.fma(t, t, sk.fma(-root, root, t + t)) / (root + root)
    is_large = x > _LARGE
    rest = _LN2 if is_large else (lost / (1 + small) if t > 0 else 0.0)
    return sk.log1p(t if is_large else small) + rest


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
def nextafter(x: Any, y: Any, real: Any) -> Any:
    """`real` is their type, which `type(x)` cannot be asked before types are inferred."""
    whole: Any = i32 if real == f32 else i64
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
