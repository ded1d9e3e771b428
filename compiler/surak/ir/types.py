"""Scalar types."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from surak.forking import lazy

Kind = Literal["bool", "int", "uint", "float", "aggregate"]


@dataclass(frozen=True, eq=False, repr=False)
class Type:
    """A scalar type, or a `layout.Aggregate`. Each is made once, so `is` compares them."""

    name: str
    kind: Kind
    bits: int

    def __repr__(self) -> str:
        return self.name

    @lazy
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("?" if self.kind == "bool" else f"{self.kind[0]}{self.size}")

    @property
    def size(self) -> int:
        """Bytes in memory."""
        return max(1, self.bits // 8)

    @property
    def align(self) -> int:
        return self.size

    @lazy
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @lazy
    def is_signed(self) -> bool:
        return self.kind == "int"

    @lazy
    def is_float(self) -> bool:
        return self.kind == "float"

    @lazy
    def min(self) -> int:
        """The least value of an integer type or bool."""
        return -(1 << self.bits - 1) if self.is_signed else 0

    @lazy
    def max(self) -> int:
        """The greatest value of an integer type or bool."""
        return (1 << self.bits - self.is_signed) - 1

    def holds(self, other: "Type") -> bool:
        """Whether every value of one integer type, or bool, is a value of this one."""
        return self.min <= other.min and other.max <= self.max

    def wrap(self, value: int) -> int:
        return (value - self.min) % (1 << self.bits) + self.min


BOOL = Type("bool", "bool", 1)
I8, I16, I32, I64 = (Type(f"i{bits}", "int", bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Type(f"u{bits}", "uint", bits) for bits in (8, 16, 32, 64))
F16, F32, F64 = (Type(f"f{bits}", "float", bits) for bits in (16, 32, 64))

INTEGERS = (I8, U8, I16, U16, I32, U32, I64, U64)
FLOATS = (F32, F64)
NUMBERS = (*INTEGERS, *FLOATS)
SCALARS = (BOOL, *NUMBERS, F16)  # f16 is only stored, selected and cast

_BY_DTYPE = {t.dtype: t for t in SCALARS}


def of_dtype(dtype: np.dtype[Any]) -> Type | None:
    return _BY_DTYPE.get(dtype)


def unsigned(type_: Type) -> Type:
    """The unsigned integer type of the same width."""
    return _BY_DTYPE[np.dtype(f"u{type_.size}")]
