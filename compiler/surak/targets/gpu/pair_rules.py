"""Operations on 64-bit integers, in terms of those on 32 bits.

`ON_HALVES` has the simplest, which work on the two words. `DERIVED` builds the rest from those.
"""

from collections.abc import Callable
from typing import NamedTuple

from surak.ir import nodes as ir
from surak.ir.build import cast, const, negate, op
from surak.ir.types import F32, I32, U32, U64, Type
from surak.passes.legalise import Name, Rule
from surak.targets.gpu import words
from surak.targets.gpu.stand_ins import STAND_INS

_FRACTION_BITS = 23
_BIAS = 127
_DIGIT = 16


class Pair(NamedTuple):
    """Two u32."""

    low: ir.Expr
    high: ir.Expr


def _add(a: Pair, b: Pair, type_: Type, name: Name) -> Pair:
    low = name(op("add", a.low, b.low))
    return Pair(low, op("add", op("add", a.high, b.high), cast(op("lt", low, a.low), U32)))


def _subtract(a: Pair, b: Pair, type_: Type, name: Name) -> Pair:
    borrow = cast(op("lt", a.low, b.low), U32)
    return Pair(op("sub", a.low, b.low), op("sub", op("sub", a.high, b.high), borrow))


def _multiply(a: Pair, b: Pair, type_: Type, name: Name) -> Pair:
    crossed = op("add", op("mul", a.low, b.high), op("mul", a.high, b.low))
    return Pair(op("mul", a.low, b.low), op("add", op("mulhi", a.low, b.low), crossed))


def _bitwise(operation: str) -> Callable[[Pair, Pair, Type, Name], Pair]:
    def rule(a: Pair, b: Pair, type_: Type, name: Name) -> Pair:
        return Pair(op(operation, a.low, b.low), op(operation, a.high, b.high))

    return rule


def _places(count: Pair, name: Name) -> tuple[ir.Expr, ir.Expr]:
    """How far bits move within a word, and whether they move a whole word besides."""
    return name(op("and", count.low, 31)), name(op("le", 32, count.low))


def _crossing(shift: str, word: ir.Expr, places: ir.Expr) -> ir.Expr:
    """A word shifted by 32 less `places`: in two steps, since that may be all 32."""
    return op(shift, op(shift, word, 1), op("sub", 31, places))


def _shift_left(a: Pair, count: Pair, type_: Type, name: Name) -> Pair:
    places, is_far = _places(count, name)
    low = name(op("shl_in", a.low, places))
    high = op("or", op("shl_in", a.high, places), _crossing("shr_in", a.low, places))
    return Pair(op("select", is_far, 0, low), op("select", is_far, low, high))


def _shift_right(a: Pair, count: Pair, type_: Type, name: Name) -> Pair:
    places, is_far = _places(count, name)
    top = _top(a, type_)
    high = name(cast(op("shr_in", top, cast(places, top.type)), U32))
    low = op("or", op("shr_in", a.low, places), _crossing("shl_in", a.high, places))
    return Pair(op("select", is_far, high, low), op("select", is_far, extension(top), high))


def _equal(a: Pair, b: Pair, type_: Type, name: Name) -> ir.Expr:
    return op("and", op("eq", a.low, b.low), op("eq", a.high, b.high))


def _less(a: Pair, b: Pair, type_: Type, name: Name) -> ir.Expr:
    by_low = op("and", op("eq", a.high, b.high), op("lt", a.low, b.low))
    return op("or", op("lt", _top(a, type_), _top(b, type_)), by_low)


def _top(a: Pair, type_: Type) -> ir.Expr:
    return cast(a.high, I32 if type_.is_signed else U32)


def extension(value: ir.Expr) -> ir.Expr:
    """The word that stands above a narrower integer when it is widened."""
    if not value.type.is_signed:
        return const(0, U32)
    return cast(op("shr_in", cast(value, I32), 31), U32)


ON_HALVES: dict[str, Callable[[Pair, Pair, Type, Name], Pair | ir.Expr]] = {
    "add": _add,
    "sub": _subtract,
    "mul": _multiply,
    **{operation: _bitwise(operation) for operation in ("and", "or", "xor")},
    "shl_in": _shift_left,
    "shr_in": _shift_right,
    "eq": _equal,
    "lt": _less,
}


def _negated_if(condition: ir.Expr, value: ir.Expr) -> ir.Expr:
    return op("select", condition, op("neg", value), value)


def _magnitude(value: ir.Expr) -> ir.Expr:
    return cast(op("abs", value), U64) if value.type.is_signed else value


def _quotient(expr: ir.Op, name: Name) -> ir.Expr:
    a, b = expr.args
    size = _unsigned_quotient(name(_magnitude(a)), name(_magnitude(b)), name)
    if not expr.type.is_signed:
        return size
    return _negated_if(op("lt", op("xor", a, b), 0), name(cast(size, expr.type)))


def _remainder(expr: ir.Op, name: Name) -> ir.Expr:
    a, b = expr.args
    return op("sub", a, op("mul", op("quot", a, b), b))


def _unsigned_quotient(a: ir.Expr, b: ir.Expr, name: Name) -> ir.Expr:
    """With no loop. A divisor of one word takes two steps of long division.

    A longer one is cut to its first 32 bits, which gives the quotient or one more.
    """
    (a_low, a_high), (b_low, b_high) = (map(name, words.split(x)) for x in (a, b))
    is_short = name(op("eq", b_high, 0))
    short = name(op("select", is_short, b_low, 1))
    upper = name(op("quot", a_high, short))
    rest = words.join([a_low, op("sub", a_high, op("mul", upper, short))], U64)
    zeros = name(op("and", op("clz", op("select", is_short, b_low, b_high)), 31))
    divisor = name(op("shl_in", b, cast(zeros, U64)))
    leading = name(op("select", is_short, *words.split(divisor)))
    dividend = op("select", is_short, op("shl_in", rest, cast(zeros, U64)), op("shr_in", a, 1))
    lower = name(_two_words_by_one(name(dividend), leading, name))
    estimate = name(op("shr_in", lower, op("sub", 31, zeros)))
    least = name(cast(op("sub", op("max", estimate, 1), 1), U64))
    has_room = op("le", b, op("sub", a, op("mul", least, b)))
    long = op("add", least, cast(has_room, U64))
    return op("select", is_short, words.join([lower, upper], U64), long)


def _two_words_by_one(dividend: ir.Expr, divisor: ir.Expr, name: Name) -> ir.Expr:
    """Knuth's algorithm D. The divisor's top bit is set, and the quotient fits a word."""
    low, left = map(name, words.split(dividend))
    quotient: ir.Expr = const(0, U32)
    first, second = map(name, _digits(divisor))
    for digit in map(name, _digits(low)):
        guess = name(op("quot", left, first))
        have = name(_appended(op("sub", left, op("mul", guess, first)), digit))
        need = name(op("mul", guess, second))
        over = op("select", op("lt", divisor, op("sub", need, have)), const(2, U32), 1)
        right = name(op("sub", guess, op("select", op("lt", have, need), over, 0)))
        left = name(op("sub", _appended(left, digit), op("mul", right, divisor)))
        quotient = _appended(quotient, right)
    return quotient


def _digits(word: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
    return op("shr_in", word, _DIGIT), op("and", word, (1 << _DIGIT) - 1)


def _appended(number: ir.Expr, digit: ir.Expr) -> ir.Expr:
    return op("or", op("shl_in", number, _DIGIT), digit)


def to_float(expr: ir.Op, name: Name) -> ir.Expr:
    """The first 32 bits round as all 64 do, if the last is set whenever any after it is."""
    value = expr.args[0]
    size = name(_magnitude(value))
    zeros = name(op("clz", words.split(size)[1]))
    rest, first = words.split(name(op("shl_in", size, cast(zeros, U64))))
    rounded = cast(op("or", first, cast(op("ne", rest, 0), U32)), F32)
    scale = op("shl_in", op("sub", 32, zeros), _FRACTION_BITS)
    sign = op("and", words.split(value)[1], value.type.is_signed << 31)
    return words.bitcast(op("or", op("add", words.bitcast(rounded, U32), scale), sign), F32)


def _from_float(expr: ir.Op, name: Name) -> ir.Expr:
    bits = name(words.bitcast(expr.args[0], U32))
    exponent = name(op("and", op("shr_in", bits, _FRACTION_BITS), 0xFF))
    significand = op("or", op("shl_in", bits, 31 - _FRACTION_BITS), 1 << 31)
    places = cast(op("and", op("sub", _BIAS + 63, exponent), 63), U64)
    whole = op("shr_in", words.join([const(0, U32), significand], U64), places)
    size = name(cast(op("select", op("lt", exponent, _BIAS), 0, whole), expr.type))
    return _negated_if(op("le", 1 << 31, bits), size) if expr.type.is_signed else size


def _written(build: Callable[..., ir.Expr]) -> Rule:
    return lambda expr, name: build(*expr.args)


DERIVED: dict[str, Rule] = {
    "neg": _written(lambda a: op("sub", 0, a)),
    "not": _written(lambda a: op("xor", a, -1)),
    "abs": _written(lambda a: _negated_if(op("lt", a, 0), a)),
    "ne": _written(lambda a, b: negate(op("eq", a, b))),
    "le": _written(lambda a, b: negate(op("lt", b, a))),
    "min": _written(lambda a, b: op("select", op("lt", b, a), b, a)),
    "max": _written(lambda a, b: op("select", op("lt", a, b), b, a)),
    "quot": _quotient,
    "rem": _remainder,
    "to_int": _from_float,
    **{operation: STAND_INS[operation] for operation in ("mulhi", "clz", "popcount")},
}
"""Their operands are variables or constants."""
