"""Any scalar as one or two u32, low word first: what a shuffle moves, and what a log holds."""

from collections.abc import Sequence

from surak.ir import nodes as ir
from surak.ir import types, walk
from surak.ir.build import cast, op
from surak.ir.types import U32, U64, Type


def count(type_: Type) -> int:
    return 2 if type_.bits == 64 else 1


def bitcast(value: ir.Expr, type_: Type) -> ir.Expr:
    return value if value.type is type_ else ir.Op("bitcast", (value,), type_, value.pos)


def split(value: ir.Expr) -> list[ir.Expr]:
    bits = bitcast(value, types.unsigned(value.type)) if value.type.is_float else value
    if count(value.type) == 1:
        return [cast(bits, U32)]
    return [cast(bits, U32), cast(op("shr_in", cast(bits, U64), 32), U32)]


def join(words: Sequence[ir.Expr], type_: Type) -> ir.Expr:
    bits = words[0]
    if len(words) == 2:
        bits = op("or", cast(bits, U64), op("shl_in", cast(words[1], U64), 32))
    if type_.is_float:
        return bitcast(cast(bits, types.unsigned(type_)), type_)
    return cast(bits, type_)


def with_wide_atomics(body: ir.Body) -> set[ir.Array]:
    """The arrays whose elements cannot be taken apart."""
    return {atomic.array for atomic in walk.find(body, ir.Atomic) if atomic.args[0].type.bits == 64}
