"""Operations that only some targets lack, built from others."""

from surak.ir import nodes as ir
from surak.ir import types
from surak.ir.build import cast, op
from surak.passes.legalise import Name, Rule
from surak.targets.gpu import words


def _high_product(expr: ir.Op, name: Name) -> ir.Expr:
    """Long multiplication, in digits of half the width."""
    plain, half = types.unsigned(expr.type), expr.type.bits // 2
    a, b = map(name, expr.args)
    digit = (1 << half) - 1
    (a0, a1), (b0, b1) = (
        (name(op("and", cast(x, plain), digit)), name(op("shr_in", cast(x, plain), half)))
        for x in (a, b)
    )
    first = name(op("add", op("mul", a1, b0), op("shr_in", op("mul", a0, b0), half)))
    second = op("add", op("mul", a0, b1), op("and", first, digit))
    carries = op("add", op("shr_in", first, half), op("shr_in", second, half))
    high = cast(op("add", op("mul", a1, b1), carries), expr.type)
    for x, other in ((a, b), (b, a)) if expr.type.is_signed else ():
        high = op("sub", high, op("select", op("lt", x, 0), other, 0))
    return high


def _count_by_words(expr: ir.Op, name: Name) -> ir.Expr:
    low, high = map(name, words.split(name(expr.args[0])))
    of_low, of_high = op(expr.name, low), op(expr.name, high)
    if expr.name == "clz":
        of_low = op("select", op("eq", high, 0), of_low, 0)
    return cast(op("add", of_low, of_high), expr.type)


def _sign_by_bits(expr: ir.Op, name: Name) -> ir.Expr:
    plain = types.unsigned(expr.type)
    magnitude, sign = (words.bitcast(arg, plain) for arg in expr.args)
    rest = plain.max >> 1
    return words.bitcast(op("or", op("and", magnitude, rest), op("and", sign, rest + 1)), expr.type)


def _truncated(expr: ir.Op, name: Name) -> ir.Expr:
    value = name(expr.args[0])
    return op("select", op("lt", value, 0.0), op("ceil", value), op("floor", value))


def _nearest(expr: ir.Op, name: Name) -> ir.Expr:
    """`middle` is exact unless the value is whole already, and then both choices are it."""
    value = name(expr.args[0])
    below = name(op("floor", value))
    middle, half = name(op("add", below, 0.5)), name(op("mul", below, 0.5))
    is_odd = op("ne", op("floor", half), half)
    goes_up = op("or", op("lt", middle, value), op("and", op("eq", middle, value), is_odd))
    return op("select", goes_up, op("ceil", value), below)


STAND_INS: dict[str, Rule] = {
    "mulhi": _high_product,
    "clz": _count_by_words,
    "popcount": _count_by_words,
    "copysign": _sign_by_bits,
    "trunc": _truncated,
    "round": _nearest,
}
"""`clz` and `popcount` have them for 64 bits only."""
