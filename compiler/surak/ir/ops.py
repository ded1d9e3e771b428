"""The operation table: the signature of every operation, atomic, library routine and id.

Every operation is pure, and is uniform wherever its operands are. Typing, the well-formedness
check, the manual's tables and the test sweeps are all enumerated from here.
"""

from dataclasses import dataclass
from typing import Literal

from surak.ir.nodes import IdKind
from surak.ir.types import (
    BOOL,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    NUMBERS,
    SCALARS,
    U32,
    U64,
)
from surak.ir.types import Type as Type

Shape = Literal["same", "test", "select", "convert"]
"""T... -> T; T... -> bool; (bool, T, T) -> T; T -> another type."""

Level = Literal["source", "both", "target"]
"""Made by the front end and lowered by a pass; seen everywhere; made only by a pass."""


@dataclass(frozen=True)
class Signature:
    name: str
    arity: int
    types: tuple[Type, ...]
    meaning: str
    shape: Shape = "same"
    level: Level = "both"


def _table(*rows: Signature) -> dict[str, Signature]:
    return {row.name: row for row in rows}


_BITS = (BOOL, *INTEGERS)
_ORDERED = (BOOL, *NUMBERS)
_SIGNED = tuple(t for t in INTEGERS if t.is_signed)
_WORDS = (I32, U32, I64, U64)
_S = Signature

OPS = _table(
    _S("add", 2, NUMBERS, "a + b"),
    _S("sub", 2, NUMBERS, "a - b"),
    _S("mul", 2, NUMBERS, "a * b"),
    _S("neg", 1, NUMBERS, "-a"),
    _S("abs", 1, NUMBERS, "the magnitude; the least integer wraps to itself"),
    _S("min", 2, NUMBERS, "b if it is less than a or is NaN, otherwise a"),
    _S("max", 2, NUMBERS, "b if it is greater than a or is NaN, otherwise a"),
    _S("div", 2, FLOATS, "a / b"),
    _S("floordiv", 2, NUMBERS, "a // b; 0 for a zero integer divisor", level="source"),
    _S("mod", 2, NUMBERS, "a % b; 0 for a zero integer divisor", level="source"),
    _S("and", 2, _BITS, "a & b"),
    _S("or", 2, _BITS, "a | b"),
    _S("xor", 2, _BITS, "a ^ b"),
    _S("not", 1, _BITS, "every bit inverted"),
    _S("shl", 2, INTEGERS, "a << b; 0 for a count out of range", level="source"),
    _S("shr", 2, INTEGERS, "a >> b; the sign for a count out of range", level="source"),
    _S("eq", 2, _ORDERED, "a == b", "test"),
    _S("ne", 2, _ORDERED, "a != b", "test"),
    _S("lt", 2, _ORDERED, "a < b", "test"),
    _S("le", 2, _ORDERED, "a <= b", "test"),
    _S("select", 3, SCALARS, "b if a else c", "select"),
    _S("cast", 1, SCALARS, "the value in another type", "convert"),
    _S("bitcast", 1, (*NUMBERS, F16), "the same bits in another type of that width", "convert"),
    _S("sqrt", 1, FLOATS, "the square root, correctly rounded"),
    _S("fma", 3, FLOATS, "a * b + c, rounded once"),
    _S("floor", 1, FLOATS, "rounded down, as a float"),
    _S("ceil", 1, FLOATS, "rounded up, as a float"),
    _S("trunc", 1, FLOATS, "rounded towards zero, as a float"),
    _S("round", 1, FLOATS, "rounded to the nearest, ties to even, as a float"),
    _S("copysign", 2, FLOATS, "the magnitude of a with the sign of b"),
    _S("fmod", 2, FLOATS, "the exact remainder, with the sign of a"),
    _S("clz", 1, INTEGERS, "the number of zeros above the highest set bit; the width for 0"),
    _S("ctz", 1, INTEGERS, "the number of zeros below the lowest set bit; the width for 0"),
    _S("popcount", 1, INTEGERS, "the number of set bits"),
    _S("mulhi", 2, INTEGERS, "the high half of the exact product a * b"),
    _S("add_overflows", 2, _SIGNED, "a + b does not fit", "test", "source"),
    _S("sub_overflows", 2, _SIGNED, "a - b does not fit", "test", "source"),
    _S("mul_overflows", 2, _SIGNED, "a * b does not fit", "test"),
    _S("below", 2, INTEGERS, "0 <= a < b, given that b >= 0", "test", "target"),
    _S("quot", 2, INTEGERS, "a / b truncated, given that b is not 0 or -1", level="target"),
    _S("rem", 2, INTEGERS, "the remainder of quot, given the same", level="target"),
    _S("shl_in", 2, INTEGERS, "a << b, given a count in range", level="target"),
    _S("shr_in", 2, INTEGERS, "a >> b, given a count in range", level="target"),
    _S("agreed", 1, _BITS, "a, given that a block's threads agree on it here", level="target"),
    _S("to_int", 1, FLOATS, "truncated to an integer, given that it fits", "convert", "target"),
    _S("widen", 1, (I32, U32), "a cast to 64 bits, given 0 <= a < 2**31", "convert", "target"),
)

ATOMICS = _table(
    _S("add", 1, (*_WORDS, F32, F64), "old + v"),
    _S("sub", 1, (*_WORDS, F32, F64), "old - v"),
    _S("min", 1, (*_WORDS, F32, F64), "min(old, v)"),
    _S("max", 1, (*_WORDS, F32, F64), "max(old, v)"),
    _S("and", 1, _WORDS, "old & v"),
    _S("or", 1, _WORDS, "old | v"),
    _S("xor", 1, _WORDS, "old ^ v"),
    _S("exch", 1, (*_WORDS, F32, F64), "v"),
    _S("inc", 1, _WORDS, "0 if old >= v else old + 1"),
    _S("dec", 1, _WORDS, "v if old == 0 or old > v else old - 1"),
    _S("cas", 2, _WORDS, "new if old == expected else old"),
)

LIBRARY = _table(
    _S("exp", 1, FLOATS, "e to the power a"),
    _S("log", 1, FLOATS, "the natural logarithm"),
    _S("sin", 1, FLOATS, "the sine of a radians"),
    _S("cos", 1, FLOATS, "the cosine of a radians"),
    _S("tan", 1, FLOATS, "the tangent of a radians"),
    _S("asin", 1, FLOATS, "the inverse sine"),
    _S("acos", 1, FLOATS, "the inverse cosine"),
    _S("atan", 1, FLOATS, "the inverse tangent"),
    _S("atan2", 2, FLOATS, "the angle of the point (b, a)"),
    _S("sinh", 1, FLOATS, "the hyperbolic sine"),
    _S("cosh", 1, FLOATS, "the hyperbolic cosine"),
    _S("tanh", 1, FLOATS, "the hyperbolic tangent"),
    _S("exp2", 1, FLOATS, "2 to the power a"),
    _S("expm1", 1, FLOATS, "exp(a) - 1, accurate near 0"),
    _S("log2", 1, FLOATS, "the logarithm to base 2"),
    _S("log10", 1, FLOATS, "the logarithm to base 10"),
    _S("log1p", 1, FLOATS, "log(1 + a), accurate near 0"),
    _S("rsqrt", 1, FLOATS, "1 / sqrt(a)"),
    _S("cbrt", 1, FLOATS, "the cube root"),
    _S("hypot", 2, FLOATS, "sqrt(a * a + b * b), without overflow on the way"),
    _S("erf", 1, FLOATS, "the error function"),
    _S("erfc", 1, FLOATS, "1 - erf(a), accurate for large a"),
    _S("pow", 2, FLOATS, "a to the power b, with the special cases of C's pow"),
)

SUBGROUP = _table(
    _S("barrier", 0, (), "waits for the subgroup, and orders its accesses"),
    _S("shuffle", 2, SCALARS, "a, as lane b holds it"),
    _S("shuffle_up", 2, SCALARS, "a, as the lane b below this one holds it"),
    _S("shuffle_down", 2, SCALARS, "a, as the lane b above this one holds it"),
    _S("shuffle_xor", 2, SCALARS, "a, as the lane numbered this one's ^ b holds it"),
    _S("any", 1, (BOOL,), "whether a holds in some lane"),
    _S("all", 1, (BOOL,), "whether a holds in every lane"),
    _S("ballot", 1, (BOOL,), "a u64 with a bit set for each lane in which a holds", "convert"),
    *(_S(f"reduce_{name}", 1, NUMBERS, f"{name} over the lanes") for name in ("add", "min", "max")),
    *(_S(f"reduce_{name}", 1, INTEGERS, f"{name} over the lanes") for name in ("and", "or", "xor")),
)
"""A shuffle's b is an i32, and one that names no lane of the subgroup gives the lane's own a.

A reduction is a tree: for d from half the subgroup's size down to 1, lane l takes in lane l + d.
"""

SUBGROUP_IDS: tuple[IdKind, ...] = ("subgroup_size", "subgroup_id", "lane_id")
"""A subgroup is a run of a block's threads, counted with x fastest. The last may be short."""

MAX_SUBGROUP = 64

THREAD_IDS: tuple[IdKind, ...] = ("thread_idx", "global_idx")
"""The ids that differ between the threads of a block."""

SIZE_IDS: tuple[IdKind, ...] = ("block_dim", "grid_dim", "global_dim")
"""The ids that are the same for a whole launch."""

BLOCK_LEVEL_IDS: tuple[IdKind, ...] = (
    "thread_idx",
    "block_idx",
    "block_dim",
    "grid_dim",
    *SUBGROUP_IDS,
)
"""The ids that mean nothing in a launch without blocks."""
