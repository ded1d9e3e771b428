"""All that a GPU target must spell, enumerated from the operation table."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from surak.ir import nodes as ir
from surak.ir import ops
from surak.ir.build import const
from surak.ir.types import BOOL, I32, I64, INTEGERS, SCALARS, U32, U64, Type

Kind = Literal["operation", "atomic", "subgroup", "library", "access", "fence"]


@dataclass(frozen=True)
class Row:
    """An operand is a constant, or any value of a type. An atomic's first is what memory held."""

    kind: Kind
    name: str
    operands: tuple[Type | ir.Const, ...]
    result: Type
    space: ir.Space = "global"

    @property
    def types(self) -> list[Type]:
        return [x.type if isinstance(x, ir.Const) else x for x in self.operands]

    @property
    def type(self) -> Type:
        """The one by which the table lists it."""
        return self.types[self.name == "select"]

    def __str__(self) -> str:
        operands = (f"{x.type}({x.value})" if isinstance(x, ir.Const) else x for x in self.operands)
        place = f" in {self.space} memory" if self.kind in ("atomic", "access") else ""
        return f"{self.kind} {self.name}({', '.join(map(str, operands))}) -> {self.result}{place}"


def operations() -> Iterator[Row]:
    for name, signature in ops.OPS.items():
        for type_ in signature.types:
            operands = (type_,) * signature.arity
            if signature.shape == "select":
                operands = (BOOL, type_, type_)
            for result in _results(signature, type_):
                yield Row("operation", name, operands, result)


def _results(signature: ops.Signature, type_: Type) -> list[Type]:
    if signature.shape != "convert":
        return [BOOL if signature.shape == "test" else type_]
    targets = {
        "cast": list(SCALARS),
        "bitcast": [t for t in signature.types if t.bits == type_.bits],
        "to_int": list(INTEGERS),
        "widen": [I64, U64],
    }
    return targets[signature.name]


def atomics() -> Iterator[Row]:
    for name, signature in ops.ATOMICS.items():
        for type_ in signature.types:
            for space in ("global", "shared"):
                yield Row("atomic", name, (type_,) * (1 + signature.arity), type_, space)


def subgroups() -> Iterator[Row]:
    """A value is carried across the barrier, which has no type of its own."""
    for name, signature in ops.SUBGROUP.items():
        for type_ in signature.types or (U32,):
            operands = (type_, I32) if signature.arity == 2 else (type_,)
            yield Row("subgroup", name, operands, U64 if signature.shape == "convert" else type_)


def library() -> Iterator[Row]:
    for name, signature in ops.LIBRARY.items():
        for type_ in signature.types:
            yield Row("library", name, (type_,) * signature.arity, type_)


def accesses() -> Iterator[Row]:
    """Each stores its operand and loads it again. So does a fence, which stands between the two."""
    for type_ in SCALARS:
        for space in ("global", "shared", "local"):
            yield Row("access", "copy", (type_,), type_, space)
    for scope in ("block", "device"):
        yield Row("fence", scope, (U32,), U32)


def with_constants(row: Row) -> Iterator[Row]:
    """The row with each edge value in place of each operand, and then in place of them all."""
    choices = [_edge_constants(type_) for type_ in row.types]
    for position, constants in enumerate(choices):
        for constant in constants:
            before, after = row.operands[:position], row.operands[position + 1 :]
            yield replace(row, operands=(*before, constant, *after))
    if len(choices) > 1:
        yield replace(row, operands=tuple(constants[-1] for constants in choices))


def _edge_constants(type_: Type) -> list[ir.Const]:
    values: tuple[float, ...]
    if type_.is_float:
        info = np.finfo(type_.dtype)
        values = (-0.0, math.inf, math.nan, float(info.min), float(info.smallest_subnormal))
    else:
        values = (type_.min, type_.max, 0, -1, 3)
    return list(dict.fromkeys(const(value, type_) for value in values))
