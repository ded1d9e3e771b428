"""What each operation means. Nothing here branches on a value, so it runs on terms as well."""

import math
from collections.abc import Callable
from functools import partial

from surak_models.operations.primitives import Primitives as P
from surak_models.operations.primitives import Value as V
from surak_models.operations.scalars import BOOL, integer
from surak_models.operations.scalars import Scalar as T

Meaning = Callable[..., V]
"""Takes the primitives, the operands' type and the operands; a conversion then its target."""


def unequal(p: P, t: T, a: V, b: V) -> V:
    return p.invert(BOOL, p.equal(t, a, b))


def less(p: P, t: T, a: V, b: V) -> V:
    return p.invert(t, a) & b if t is BOOL else p.less(t, a, b)


def at_most(p: P, t: T, a: V, b: V) -> V:
    if t.is_float:
        return p.less(t, a, b) | p.equal(t, a, b)
    return p.invert(BOOL, less(p, t, b, a))


def same(p: P, t: T, a: V, b: V) -> V:
    if not t.is_float:
        return p.equal(t, a, b)
    same_sign = p.equal(BOOL, p.sign(t, a), p.sign(t, b))
    return (p.equal(t, a, b) & same_sign) | (is_nan(p, t, a) & is_nan(p, t, b))


def is_zero(p: P, t: T, a: V) -> V:
    return p.equal(t, a, p.constant(t, 0))


def is_negative(p: P, t: T, a: V) -> V:
    return p.less(t, a, p.constant(t, 0))


def is_nan(p: P, t: T, a: V) -> V:
    return unequal(p, t, a, a)


def is_infinite(p: P, t: T, a: V) -> V:
    return p.equal(t, a, p.constant(t, math.inf)) | p.equal(t, a, p.constant(t, -math.inf))


def is_finite(p: P, t: T, a: V) -> V:
    return p.invert(BOOL, is_nan(p, t, a) | is_infinite(p, t, a))


def magnitude(p: P, t: T, a: V) -> V:
    return p.choose(p.sign(t, a) if t.is_float else is_negative(p, t, a), p.neg(t, a), a)


def copysign(p: P, t: T, a: V, b: V) -> V:
    return p.choose(p.sign(t, a) ^ p.sign(t, b), p.neg(t, a), a)


def minimum(p: P, t: T, a: V, b: V) -> V:
    return p.choose(p.less(t, b, a) | is_nan(p, t, b), b, a)


def maximum(p: P, t: T, a: V, b: V) -> V:
    return p.choose(p.less(t, a, b) | is_nan(p, t, b), b, a)


def _overshot(p: P, t: T, rest: V, b: V) -> V:
    """Whether truncating a quotient rounded it up: it left a remainder of the wrong sign."""
    return p.invert(BOOL, is_zero(p, t, rest)) & (is_negative(p, t, rest) ^ is_negative(p, t, b))


def modulo(p: P, t: T, a: V, b: V) -> V:
    zero, rest = p.constant(t, 0), p.rem(t, a, b)
    floored = p.choose(_overshot(p, t, rest, b), p.add(t, rest, b), rest)
    if t.is_float:
        return p.choose(is_zero(p, t, rest), copysign(p, t, zero, b), floored)
    return p.choose(is_zero(p, t, b), zero, floored)


def floor_divide(p: P, t: T, a: V, b: V) -> V:
    """Floats go as in Python: take off the remainder, divide, and snap to a whole number."""
    zero, one, rest = p.constant(t, 0), p.constant(t, 1), p.rem(t, a, b)
    truncated = p.div(t, p.sub(t, a, rest) if t.is_float else a, b)
    floored = p.choose(_overshot(p, t, rest, b), p.sub(t, truncated, one), truncated)
    if not t.is_float:
        return p.choose(is_zero(p, t, b), zero, floored)
    below, ratio = p.whole(t, floored, "floor"), p.div(t, a, b)
    nearer_above = p.less(t, p.constant(t, 0.5), p.sub(t, floored, below))
    snapped = p.choose(nearer_above, p.add(t, below, one), below)
    signed = p.choose(is_zero(p, t, floored), copysign(p, t, zero, ratio), snapped)
    return p.choose(is_zero(p, t, b), ratio, signed)


def safe_divisor(p: P, t: T, a: V, b: V) -> V:
    nonzero = unequal(p, t, b, p.constant(t, 0))
    return nonzero & unequal(p, t, b, p.constant(t, -1)) if t.is_signed else nonzero


def _quotient_overflows(p: P, t: T, a: V, b: V) -> V:
    return _is_lowest(p, t, a) & p.equal(t, b, p.constant(t, -1))


def _is_lowest(p: P, t: T, a: V) -> V:
    return p.equal(t, a, p.constant(t, t.lowest))


def below(p: P, t: T, a: V, b: V) -> V:
    return at_most(p, t, p.constant(t, 0), a) & p.less(t, a, b)


def count_in_range(p: P, t: T, a: V, count: V) -> V:
    return below(p, t, count, p.constant(t, t.bits))


def shift_left(p: P, t: T, a: V, count: V) -> V:
    return p.choose(count_in_range(p, t, a, count), p.shl(t, a, count), p.constant(t, 0))


def shift_right(p: P, t: T, a: V, count: V) -> V:
    zero = p.constant(t, 0)
    sign = p.choose(is_negative(p, t, a), p.invert(t, zero), zero)
    return p.choose(count_in_range(p, t, a, count), p.shr(t, a, count), sign)


def _bits(p: P, t: T, a: V) -> list[V]:
    """Whether each bit is set, from the lowest."""
    one = p.constant(t, 1)
    return [p.equal(t, p.shr(t, a, p.constant(t, k)) & one, one) for k in range(t.bits)]


def _zeros_before(p: P, t: T, bits: list[V]) -> V:
    count = p.constant(t, t.bits)
    for k in reversed(range(t.bits)):
        count = p.choose(bits[k], p.constant(t, k), count)
    return count


def popcount(p: P, t: T, a: V) -> V:
    count = p.constant(t, 0)
    for bit in _bits(p, t, a):
        count = p.add(t, count, cast(p, BOOL, bit, t))
    return count


def _exactly(name: str, p: P, t: T, a: V, b: V) -> tuple[T, V]:
    """A result in a type of twice the width, where it cannot wrap."""
    wide = integer(2 * t.bits, t.is_signed)
    return wide, OPERATIONS[name](p, wide, p.convert(t, a, wide), p.convert(t, b, wide))


def high_product(p: P, t: T, a: V, b: V) -> V:
    wide, product = _exactly("mul", p, t, a, b)
    return p.convert(wide, p.shr(wide, product, p.constant(wide, t.bits)), t)


def overflows(name: str, p: P, t: T, a: V, b: V) -> V:
    wide, exact = _exactly(name, p, t, a, b)
    lowest, highest = p.constant(wide, t.lowest), p.constant(wide, t.highest)
    return p.less(wide, exact, lowest) | p.less(wide, highest, exact)


def _power(p: P, t: T, a: V, exponent: V) -> tuple[V, V]:
    """The wrapped power and whether it wrapped. From the top bit down, no step exceeds the last."""
    one = result = p.constant(t, 1)
    wrapped = p.constant(BOOL, False)
    for bit in reversed(_bits(p, t, exponent)):
        for factor in (result, p.choose(bit, a, one)):
            wrapped = wrapped | overflows("mul", p, t, result, factor)
            result = p.mul(t, result, factor)
    return result, wrapped


def cast(p: P, t: T, a: V, target: T) -> V:
    if t is target:
        return a
    if t is BOOL:
        return p.choose(a, p.constant(target, 1), p.constant(target, 0))
    if target is BOOL:
        return p.invert(BOOL, is_zero(p, t, a))
    if t.is_float and target.is_integer:
        lowest, highest = p.constant(target, target.lowest), p.constant(target, target.highest)
        limit = p.choose(is_negative(p, t, a), lowest, highest)
        otherwise = p.choose(is_nan(p, t, a), p.constant(target, 0), limit)
        return p.choose(truncation_fits(p, t, a, target), p.convert(t, a, target), otherwise)
    return p.convert(t, a, target)


def truncation_fits(p: P, t: T, a: V, target: T) -> V:
    """Whether lowest - 1 < a < highest + 1. A float may be too coarse to hold the first bound."""
    lowest, before = p.constant(t, target.lowest), p.constant(t, target.lowest - 1)
    high_enough = at_most(p, t, lowest, a) | p.less(t, before, a)
    return is_finite(p, t, a) & high_enough & p.less(t, a, p.constant(t, target.highest + 1))


def bitcast(p: P, t: T, a: V, target: T) -> V:
    if t.bits != target.bits:
        raise TypeError(f"{t.name} and {target.name} differ in width")
    return cast(p, t, a, target) if t.is_float == target.is_float else p.reinterpret(t, a, target)


def increment(p: P, t: T, old: V, v: V) -> V:
    return p.choose(p.less(t, old, v), p.add(t, old, p.constant(t, 1)), p.constant(t, 0))


def decrement(p: P, t: T, old: V, v: V) -> V:
    return p.choose(is_zero(p, t, old) | p.less(t, v, old), v, p.sub(t, old, p.constant(t, 1)))


OPERATIONS: dict[str, Meaning] = {
    "add": lambda p, t, a, b: p.add(t, a, b),
    "sub": lambda p, t, a, b: p.sub(t, a, b),
    "mul": lambda p, t, a, b: p.mul(t, a, b),
    "neg": lambda p, t, a: p.neg(t, a),
    "abs": magnitude,
    "min": minimum,
    "max": maximum,
    "div": lambda p, t, a, b: p.div(t, a, b),
    "floordiv": floor_divide,
    "mod": modulo,
    "and": lambda p, t, a, b: a & b,
    "or": lambda p, t, a, b: a | b,
    "xor": lambda p, t, a, b: p.xor(t, a, b),
    "not": lambda p, t, a: p.invert(t, a),
    "shl": shift_left,
    "shr": shift_right,
    "eq": lambda p, t, a, b: p.equal(t, a, b),
    "ne": unequal,
    "lt": less,
    "le": at_most,
    "select": lambda p, t, a, b, c: p.choose(a, b, c),
    "sqrt": lambda p, t, a: p.sqrt(t, a),
    "fma": lambda p, t, a, b, c: p.fma(t, a, b, c),
    "floor": lambda p, t, a: p.whole(t, a, "floor"),
    "ceil": lambda p, t, a: p.whole(t, a, "ceil"),
    "trunc": lambda p, t, a: p.whole(t, a, "trunc"),
    "round": lambda p, t, a: p.whole(t, a, "round"),
    "copysign": copysign,
    "fmod": lambda p, t, a, b: p.rem(t, a, b),
    "clz": lambda p, t, a: _zeros_before(p, t, _bits(p, t, a)[::-1]),
    "ctz": lambda p, t, a: _zeros_before(p, t, _bits(p, t, a)),
    "popcount": popcount,
    "mulhi": high_product,
    "add_overflows": partial(overflows, "add"),
    "sub_overflows": partial(overflows, "sub"),
    "mul_overflows": partial(overflows, "mul"),
    "below": below,
    "agreed": lambda p, t, a: a,
    "quot": lambda p, t, a, b: p.div(t, a, b),
    "rem": lambda p, t, a, b: p.rem(t, a, b),
    "shl_in": lambda p, t, a, b: p.shl(t, a, b),
    "shr_in": lambda p, t, a, b: p.shr(t, a, b),
    # The language has these too, and the operation table does not. `power` is ** on integers.
    "gt": lambda p, t, a, b: less(p, t, b, a),
    "ge": lambda p, t, a, b: at_most(p, t, b, a),
    "isnan": is_nan,
    "isinf": is_infinite,
    "isfinite": is_finite,
    "power": lambda p, t, a, b: _power(p, t, a, b)[0],
}

CONVERSIONS: dict[str, Meaning] = {
    "cast": cast,
    "bitcast": bitcast,
    "to_int": lambda p, t, a, target: p.convert(t, a, target),
    "widen": cast,
}

PRECONDITIONS: dict[str, Meaning] = {
    "below": lambda p, t, a, b: at_most(p, t, p.constant(t, 0), b),
    # This model has one thread, which agrees with itself.
    "agreed": lambda p, t, a: OPERATIONS["eq"](p, t, a, a),
    "quot": safe_divisor,
    "rem": safe_divisor,
    "shl_in": count_in_range,
    "shr_in": count_in_range,
    "to_int": truncation_fits,
    "widen": lambda p, t, a, target: (
        at_most(p, t, p.constant(t, 0), a) & at_most(p, t, a, p.constant(t, 2**31 - 1))
    ),
}
"""Where one fails, the operation may do anything."""

FAULTS: dict[str, Meaning] = {
    "floordiv": lambda p, t, a, b: is_zero(p, t, b),
    "mod": lambda p, t, a, b: is_zero(p, t, b),
    "power": lambda p, t, a, b: is_negative(p, t, b),
}
"""On integers."""

OVERFLOWS: dict[str, Meaning] = {
    **{name: partial(overflows, name) for name in ("add", "sub", "mul")},
    "neg": _is_lowest,
    "abs": _is_lowest,
    "floordiv": _quotient_overflows,
    "power": lambda p, t, a, b: _power(p, t, a, b)[1],
}
"""The further faults on signed integers under `overflow="trap"`."""

ATOMICS: dict[str, Meaning] = {
    **{name: OPERATIONS[name] for name in ("add", "sub", "min", "max", "and", "or", "xor")},
    "exch": lambda p, t, old, v: v,
    "inc": increment,
    "dec": decrement,
    "cas": lambda p, t, old, expected, new: p.choose(p.equal(t, old, expected), new, old),
}
