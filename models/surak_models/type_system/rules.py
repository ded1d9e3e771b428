"""Scalar types, which convert to which, and what happens when two meet.

A type is a kind and a width, both numbers, so that these rules also run on symbolic types.
"""

import struct
from typing import NamedTuple

TRUTH, UNSIGNED, SIGNED, FLOATING = range(4)


class IllTyped(Exception):
    """A program breaks a rule. The argument names the rule."""


class Type(NamedTuple):
    kind: int
    bits: int

    @property
    def name(self) -> str:
        return "bool" if self.kind == TRUTH else f"{' uif'[self.kind]}{self.bits}"


BOOL = Type(TRUTH, 1)
U8, U16, U32, U64 = (Type(UNSIGNED, bits) for bits in (8, 16, 32, 64))
I8, I16, I32, I64 = (Type(SIGNED, bits) for bits in (8, 16, 32, 64))
F16, F32, F64 = (Type(FLOATING, bits) for bits in (16, 32, 64))
TYPES = (BOOL, U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64)

# Four types that no value has make any two types unify. Literals leave the first two open. The
# others are where u64 meets a signed type, and where f64 meets a narrower float.
ANY_INTEGER, ANY_FLOAT = Type(UNSIGNED, 0), Type(FLOATING, 0)
INTEGER_CLASH, FLOAT_CLASH = Type(SIGNED, 128), Type(FLOATING, 128)

ARITHMETIC = ("add", "sub", "mul", "floordiv", "mod", "pow", "min", "max", "neg", "abs")
BITWISE = ("and", "or", "xor")
ON_INTEGERS = ("shl", "shr", "invert")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
OPERATORS = (*ARITHMETIC, "div", *BITWISE, *ON_INTEGERS, *COMPARISONS)
UNARY = ("neg", "abs", "invert")


def is_open(type_: Type) -> bool:
    return type_.bits == 0


def is_clash(type_: Type) -> bool:
    return type_.bits > 64


def is_integer(type_: Type) -> bool:
    return type_.kind in (UNSIGNED, SIGNED)


def converts(source: Type, target: Type) -> bool:
    """Whether a value needs no cast."""
    if source.kind != target.kind:
        if source.kind == UNSIGNED and target.kind == SIGNED:
            return source.bits < target.bits
        return source.kind < target.kind
    if source.kind == FLOATING and target.bits == 64:
        return source.bits in (0, 64)
    return source.bits <= target.bits


def unify(a: Type, b: Type) -> Type:
    """The least type that both convert to."""
    if converts(a, b):
        return b
    if converts(b, a):
        return a
    if a.kind == FLOATING:
        return FLOAT_CLASH
    return Type(SIGNED, 2 * (a.bits if a.kind == UNSIGNED else b.bits))


def computed(type_: Type) -> Type:
    """f16 is only stored."""
    return F32 if type_ == F16 else type_


def operand_type(operator: str, a: Type, b: Type) -> Type:
    """What an operator converts its operands to. A unary one passes its operand twice."""
    common = computed(unify(a, b))
    if operator == "div" and common.kind != FLOATING:
        return F64 if common.bits >= 64 else F32
    return common


def result_type(operator: str, operands: Type) -> Type:
    return BOOL if operator in COMPARISONS else operands


def accepts(operator: str, operands: Type) -> bool:
    if operands.kind == FLOATING:
        return operator not in BITWISE + ON_INTEGERS
    return operands.kind != TRUTH or operator in BITWISE + COMPARISONS


def fits(value: bool | int | float, type_: Type) -> bool:
    if type_.kind == FLOATING:
        code = {16: "e", 32: "f", 64: "d"}[type_.bits]
        try:
            (rounded,) = struct.unpack(f"<{code}", struct.pack(f"<{code}", float(value)))
        except OverflowError:
            return False
        return bool(rounded != 0 or value == 0)
    if isinstance(value, float):
        return False
    half: int = 2 ** (type_.bits - 1)
    return -half <= value < half if type_.kind == SIGNED else 0 <= value < 2 * half
