"""Integer arithmetic."""

from collections.abc import Callable, Iterator
from functools import partial

from surak_models.ptx.domain import Domain, Row, Value, uniform
from surak_models.ptx.types import INTEGERS, PRED, S32, S64, U32, U64, Type, sized


def add(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.add(t, a, b)


def sub(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.sub(t, a, b)


def neg(d: Domain, t: Type, a: Value) -> Value:
    return d.sub(t, d.constant(t, 0), a)


def absolute(d: Domain, t: Type, a: Value) -> Value:
    return d.choose(d.less(t, a, d.constant(t, 0)), neg(d, t, a), a)


def minimum(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.choose(d.less(t, a, b), a, b)


def maximum(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.choose(d.less(t, b, a), a, b)


def saturate(d: Domain, t: Type, a: Value, target: Type) -> Value:
    """The nearest number that the target holds."""
    if target.lowest > t.lowest:
        a = maximum(d, t, a, d.constant(t, target.lowest))
    if target.highest < t.highest:
        a = minimum(d, t, a, d.constant(t, target.highest))
    return d.resize(t, a, target)


def _saturating(meaning: Callable[..., Value], d: Domain, t: Type, a: Value, b: Value) -> Value:
    return saturate(d, S64, meaning(d, S64, d.resize(t, a, S64), d.resize(t, b, S64)), t)


def _mul_lo(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.mul(t, a, b)


def _mul_wide(d: Domain, t: Type, a: Value, b: Value) -> Value:
    wide = sized(t.kind, 2 * t.bits)
    return d.mul(wide, d.resize(t, a, wide), d.resize(t, b, wide))


def _mul_hi(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.field(t, _mul_wide(d, t, a, b), t.bits)


def _mul24(low: int, d: Domain, t: Type, a: Value, b: Value) -> Value:
    short, wide = sized(t.kind, 24), sized(t.kind, 48)
    x, y = (d.resize(short, d.field(short, value, 0), wide) for value in (a, b))
    return d.field(t, d.mul(wide, x, y), low)


def _mad(
    product: Callable[..., Value], total: Type, d: Domain, t: Type, a: Value, b: Value, c: Value
) -> Value:
    return d.add(total, product(d, t, a, b), c)


def _if_divisible(d: Domain, t: Type, a: Value, b: Value, result: Value) -> Value:
    bad = d.equal(t, b, d.constant(t, 0))
    if t.signed:
        least = d.equal(t, a, d.constant(t, t.lowest))
        bad = d.or_(PRED, bad, d.and_(PRED, least, d.equal(t, b, d.constant(t, -1))))
    return d.choose(bad, d.unspecified(t), result)


def _div(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return _if_divisible(d, t, a, b, d.div(t, a, b))


def _rem(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return _if_divisible(d, t, a, b, d.rem(t, a, b))


def _sad(d: Domain, t: Type, a: Value, b: Value, c: Value) -> Value:
    return d.add(t, c, d.choose(d.less(t, a, b), d.sub(t, b, a), d.sub(t, a, b)))


def _dot(
    count: int, start: int, other: Type, d: Domain, t: Type, a: Value, b: Value, c: Value
) -> Value:
    """Adds to c the products of `count` pieces of a with the bytes of b from `start`."""
    piece, byte = sized(t.kind, 32 // count), sized(other.kind, 8)
    for i in range(count):
        x = d.resize(piece, d.field(piece, a, i * piece.bits), t)
        y = d.resize(byte, d.field(byte, b, 8 * (start + i)), t)
        c = d.add(t, c, d.mul(t, x, y))
    return c


def _carrying(
    step: Callable[..., Value], gives_carry: bool, d: Domain, t: Type, *operands: Value
) -> Value:
    """Adds or subtracts two operands and perhaps the carry, with one more bit to catch it."""
    narrow, wide = sized("u", t.bits), sized("u", t.bits + 1)
    zero, one = d.constant(wide, 0), d.constant(wide, 1)
    a, b, *carry = operands
    total = step(d, wide, d.resize(narrow, a, wide), d.resize(narrow, b, wide))
    if carry:
        total = step(d, wide, total, d.choose(carry[0], one, zero))
    result = d.field(t, total, 0)
    return (result, d.less(wide, d.constant(wide, t.mask), total)) if gives_carry else result


def _mad_carrying(
    product: Callable[..., Value], gives_carry: bool, d: Domain, t: Type, *operands: Value
) -> Value:
    return _carrying(add, gives_carry, d, t, product(d, t, *operands[:2]), *operands[2:])


def _carry_rows(t: Type) -> Iterator[Row]:
    for takes, gives in ((False, True), (True, False), (True, True)):
        c, cc = "c" * takes, ".cc" * gives
        for name, count, meaning in (
            (f"add{c}", 2, partial(_carrying, add, gives)),
            (f"sub{c}", 2, partial(_carrying, sub, gives)),
            (f"mad{c}.lo", 3, partial(_mad_carrying, _mul_lo, gives)),
            (f"mad{c}.hi", 3, partial(_mad_carrying, _mul_hi, gives)),
        ):
            results, operands = (t,) + (PRED,) * gives, (t,) * count + (PRED,) * takes
            yield Row(f"{name}{cc}.{t}", meaning, t, results, operands, takes, gives)


def _word_rows(t: Type) -> Iterator[Row]:
    for half, low in (("lo", 0), ("hi", 16)):
        product = partial(_mul24, low)
        yield uniform(f"mul24.{half}", product, t, 2)
        yield uniform(f"mad24.{half}", partial(_mad, product, t), t, 3)
    for other in (U32, S32):
        for name, count, start in (("dp4a", 4, 0), ("dp2a.lo", 2, 0), ("dp2a.hi", 2, 2)):
            meaning = partial(_dot, count, start, other)
            yield Row(f"{name}.{t}.{other}", meaning, t, (t,), (t, other, t))


def rows() -> Iterator[Row]:
    binary = {"add": add, "sub": sub, "min": minimum, "max": maximum, "div": _div, "rem": _rem}
    for t in INTEGERS:
        for name, meaning in binary.items():
            yield uniform(name, meaning, t, 2)
        wide = sized(t.kind, 2 * t.bits)
        products = [("lo", _mul_lo, t), ("hi", _mul_hi, t), ("wide", _mul_wide, wide)]
        for half, product, total in products[: 2 if t.bits == 64 else 3]:
            yield Row(f"mul.{half}.{t}", product, t, (total,), (t, t))
            yield Row(f"mad.{half}.{t}", partial(_mad, product, total), t, (total,), (t, t, total))
        yield uniform("sad", _sad, t, 3)
        if t.signed:
            yield uniform("neg", neg, t, 1)
            yield uniform("abs", absolute, t, 1)
    yield uniform("add.sat", partial(_saturating, add), S32, 2)
    yield uniform("sub.sat", partial(_saturating, sub), S32, 2)
    for t in (U32, S32, U64, S64):
        yield from _carry_rows(t)
    for t in (U32, S32):
        yield from _word_rows(t)
