"""The meaning of each scalar operation, on Python's ints, floats and bools.

A type is its name. An f32 is a Python float that f32 can hold exactly.
"""

import math
import operator
import struct
from fractions import Fraction

SIGNED = ("i8", "i16", "i32", "i64")
UNSIGNED = ("u8", "u16", "u32", "u64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("f32", "f64")
NUMBERS = INTEGERS + FLOATS
TYPES = (*NUMBERS, "bool")

BITS = {t: int(t[1:]) for t in NUMBERS}
LOWEST = {t: -(2 ** (BITS[t] - 1)) if t in SIGNED else 0 for t in INTEGERS}
HIGHEST = {t: LOWEST[t] + 2 ** BITS[t] - 1 for t in INTEGERS}
PRECISION = {"f32": 24, "f64": 53}
TOP_EXPONENT = {"f32": 127, "f64": 1023}
PACKING = dict(zip(NUMBERS, "bhiqBHIQfd", strict=True))


class Fault(Exception):
    """The launch must raise KernelFault."""


class Unspecified(Exception):
    """The language promises no one result, so the kernel can judge nothing."""


def wrap(t, x):
    return (x - LOWEST[t]) % (1 << BITS[t]) + LOWEST[t]


def narrow(t, x):
    """Rounds a double. With over twice f32's digits, + - * / and sqrt survive two roundings."""
    if t == "f64":
        return x
    try:
        return struct.unpack("<f", struct.pack("<f", x))[0]
    except OverflowError:
        return math.copysign(math.inf, x)


def nearest(t, exact):
    """Rounds an int or a Fraction once, ties to even."""
    size = abs(Fraction(exact))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    if size < Fraction(2) ** exponent:
        exponent -= 1
    unit = Fraction(2) ** (max(exponent, 1 - TOP_EXPONENT[t]) - PRECISION[t] + 1)
    rounded = round(size / unit) * unit
    result = math.inf if rounded >= 2 ** (TOP_EXPONENT[t] + 1) else float(rounded)
    return -result if exact < 0 else result


def cast(t, x):
    if t == "bool":
        return x != 0
    if t in FLOATS:
        return narrow(t, float(x)) if isinstance(x, float) or abs(x) < 2**53 else nearest(t, x)
    if isinstance(x, float):
        return 0 if math.isnan(x) else int(max(LOWEST[t], min(x, HIGHEST[t])))
    return wrap(t, x)


def bitcast(t, source, x):
    if x != x:
        raise Unspecified("the bits of a NaN")
    return struct.unpack("<" + PACKING[t], struct.pack("<" + PACKING[source], x))[0]


def holds(wide, t):
    """Whether a value of type `t` converts to `wide` with no cast."""
    if t in (wide, "bool"):
        return True
    if t in FLOATS or wide == "bool":
        return False
    return wide in FLOATS or (LOWEST[wide] <= LOWEST[t] and HIGHEST[t] <= HIGHEST[wide])


def common(a, b):
    """The type in which `a` and `b` meet, or None if they need a cast."""
    if holds(a, b) or holds(b, a):
        return a if holds(a, b) else b
    return next((t for t in SIGNED if holds(t, a) and holds(t, b)), None)


def same(a, b):
    """Equal bits, but any NaN equals any NaN."""
    if isinstance(a, float):
        return b != b if a != a else a == b and math.copysign(1, a) == math.copysign(1, b)
    return a == b


def lesser(a, b):
    return b if b < a or b != b else a


def greater(a, b):
    return b if b > a or b != b else a


def divide(a, b):
    if b != 0:
        return a / b
    return math.nan if a == 0 or a != a else math.copysign(math.inf, a) * math.copysign(1, b)


def fmod(a, b):
    return math.nan if b == 0 or math.isinf(a) else math.fmod(a, b)


def float_remainder(t, a, b):
    rest = fmod(a, b)
    if rest == 0:
        return math.copysign(0.0, b)
    return narrow(t, rest + b) if (rest < 0) != (b < 0) else rest


def float_quotient(t, a, b):
    """As Python and NumPy do it: take off the remainder, divide, and snap to a whole number."""
    if b == 0:
        return divide(a, b)
    rest = fmod(a, b)
    quotient = narrow(t, narrow(t, a - rest) / b)
    if rest != 0 and (rest < 0) != (b < 0):
        quotient = narrow(t, quotient - 1)
    if quotient == 0:
        return math.copysign(0.0, a / b)
    below = whole(math.floor, quotient)
    return narrow(t, below + 1) if quotient - below > 0.5 else below


def whole(rounding, x):
    return math.copysign(rounding(x), x) if math.isfinite(x) else x


def fma(t, a, b, c):
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    # Fractions have no negative zero; here the product is exact, so doubles find the sign.
    return nearest(t, exact) if exact else a * b + c


def copysign(a, b):
    if b != b:
        raise Unspecified("the sign of a NaN")
    return math.copysign(a, b)


COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
TESTS = {**COMPARISONS, "isnan": math.isnan, "isinf": math.isinf, "not": operator.not_}
ANY_NUMBER = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    "min": lesser,
    "max": greater,
}
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
ON_INTEGERS = {
    **ANY_NUMBER,
    **BITWISE,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "~": operator.invert,
}
ON_FLOATS = {
    **ANY_NUMBER,
    "/": divide,
    "**": lambda a, n: (1.0, a, a * a)[int(n)],
    "sqrt": lambda a: math.nan if a < 0 else math.sqrt(a),
    "floor": lambda a: whole(math.floor, a),
    "ceil": lambda a: whole(math.ceil, a),
    "trunc": lambda a: whole(math.trunc, a),
    "round": lambda a: whole(round, a),
    "copysign": copysign,
    "fmod": fmod,
}
SELF_ROUNDING = {"//": float_quotient, "%": float_remainder, "fma": fma}


def unwrapped(name, t, *values):
    """An integer operation's result before it wraps."""
    if name in ("<<", ">>"):
        a, count = values
        count = count if 0 <= count < BITS[t] else BITS[t]
        return a << count if name == "<<" else a >> count
    if name in ("//", "%") and values[1] == 0:
        raise Fault("zero divisor")
    return ON_INTEGERS[name](*values)


def apply(name, t, *values):
    """The result of an operation whose operands all have type `t`."""
    if name in TESTS:
        return TESTS[name](*values)
    if t == "bool":
        return BITWISE[name](*values)
    if t not in FLOATS:
        return wrap(t, unwrapped(name, t, *values))
    if name in SELF_ROUNDING:
        return SELF_ROUNDING[name](t, *values)
    return narrow(t, ON_FLOATS[name](*values))


ATOMIC_OPERATORS = {
    "add": "+",
    "sub": "-",
    "min": "min",
    "max": "max",
    "and": "&",
    "or": "|",
    "xor": "^",
}
FLOAT_ATOMICS = ("add", "sub", "min", "max", "exch")
INTEGER_ATOMICS = (*ATOMIC_OPERATORS, "exch", "inc", "dec", "cas")
ATOMICS = {
    **dict.fromkeys(("i32", "u32", "i64", "u64"), INTEGER_ATOMICS),
    **dict.fromkeys(FLOATS, FLOAT_ATOMICS),
}


def atomic(name, t, old, value, replacement=None):
    """What an atomic leaves in an element that held `old`."""
    match name:
        case "exch":
            return value
        case "cas":
            return replacement if old == value else old
        case "inc":
            return 0 if old >= value else old + 1
        case "dec":
            return value if old == 0 or old > value else wrap(t, old - 1)
    return apply(ATOMIC_OPERATORS[name], t, old, value)
