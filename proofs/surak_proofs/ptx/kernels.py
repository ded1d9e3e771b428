"""One kernel for many rows: a thread loads operands, applies each row and stores the results."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from surak import mathlib
from surak.frontend import resolve
from surak.frontend.toplevel import library_function
from surak.ir import nodes as ir
from surak.ir.build import cast, const, op
from surak.ir.proof import Proof
from surak.ir.types import I32, U32, Type
from surak.ir.variant import Variant
from surak.position import NOWHERE
from surak_proofs.ptx.rows import Row

_NO_GUARDS = Proof(unproved=frozenset(), is_initialised=True, is_race_free=True)


class Slot(NamedTuple):
    """An array's elements from `number * threads`, one for each thread."""

    array: ir.Array
    number: int


def expression(row: Row, args: Sequence[ir.Expr]) -> ir.Expr:
    """An operation as the front end builds it, which takes some casts by way of f32."""
    if row.name == "cast":
        return resolve._cast(args[0], row.result, NOWHERE)
    return ir.Op(row.name, tuple(args), row.result)


def shown_as(row: Row) -> Type:
    """A result of 8 or 16 bits is stored in 32, so that all of its register shows."""
    if row.kind == "access" or not row.result.is_integer or row.result.bits >= 32:
        return row.result
    return I32 if row.result.is_signed else U32


@functools.cache
def _routine(name: str, type_: Type) -> ir.Function:
    return library_function(mathlib.ROUTINES[name, type_.name])


class Batch:
    """`inputs` has an array for each type and place among the operands, which all rows share.

    `results` has a slot for each row, and for an atomic a second, with what it left in memory.
    """

    def __init__(self, rows: Iterable[Row], threads: int = 1, name: str = "rows") -> None:
        self.threads = threads
        self.inputs: dict[tuple[Type, int], ir.Array] = {}
        self.results: dict[Row, list[Slot]] = {}
        self.slots: dict[ir.Array, int] = {}
        """How many each array has that the kernel writes and the caller passes."""
        self._outputs: dict[Type, ir.Array] = {}
        self._loaded: dict[ir.Array, ir.Var] = {}
        self._body: list[ir.Stmt] = []
        for row in rows:
            self.results[row] = [self._show(value) for value in self._apply(row)]
        params = (*self.inputs.values(), *self.slots)
        self.kernel = ir.Kernel(name, params, (), tuple(self._body), I32, NOWHERE)
        self.variant = replace(Variant.plain(self.kernel, (threads, 1, 1)), proof=_NO_GUARDS)

    def _apply(self, row: Row) -> list[ir.Expr]:
        args = tuple(self._operand(x, position) for position, x in enumerate(row.operands))
        result = ir.Var("result", row.result)
        if row.kind == "operation":
            self._body.append(ir.Assign(result, expression(row, args), NOWHERE))
        elif row.kind == "library":
            self._body.append(ir.Call(result, _routine(row.name, row.type), args, NOWHERE))
        elif row.kind == "subgroup" and row.name != "barrier":
            self._body.append(ir.Subgroup(result, row.name, args, NOWHERE))
        else:
            return self._through_memory(row, result, args)
        return [cast(result, shown_as(row))]

    def _through_memory(self, row: Row, old: ir.Var, args: tuple[ir.Expr, ...]) -> list[ir.Expr]:
        cell = self._cell(row)
        index, left = self._index(cell.number), ir.Var("left", row.type)
        self._body.append(ir.Store(cell.array, index, args[0], NOWHERE))
        if row.kind == "atomic":
            self._body.append(ir.Atomic(old, row.name, cell.array, index, args[1:], NOWHERE))
        elif row.kind == "fence":
            self._body.append(ir.Fence("block" if row.name == "block" else "device", NOWHERE))
        elif row.kind == "subgroup":
            self._body.append(ir.Subgroup(None, "barrier", (), NOWHERE))
        elif row.space == "shared":
            self._body.append(ir.Barrier(NOWHERE))
        self._body.append(ir.Load(left, cell.array, index, NOWHERE))
        return [old, left] if row.kind == "atomic" else [left]

    def _cell(self, row: Row) -> Slot:
        if row.space == "global":
            return self._slot(row.type)
        array = ir.Array("cell", row.type, 1, row.space, (self.threads,), NOWHERE)
        self._body.append(ir.Declare(array, NOWHERE))
        return Slot(array, 0)

    def _operand(self, operand: Type | ir.Const, position: int) -> ir.Expr:
        if isinstance(operand, ir.Const):
            return operand
        if (operand, position) not in self.inputs:
            name = f"{'abc'[position]}_{operand}"
            array = self.inputs[operand, position] = _parameter(name, operand)
            self._loaded[array] = ir.Var(name, operand)
            self._body.append(ir.Load(self._loaded[array], array, self._index(0), NOWHERE))
        return self._loaded[self.inputs[operand, position]]

    def _show(self, value: ir.Expr) -> Slot:
        slot = self._slot(value.type)
        self._body.append(ir.Store(slot.array, self._index(slot.number), value, NOWHERE))
        return slot

    def _slot(self, type_: Type) -> Slot:
        if type_ not in self._outputs:
            self._outputs[type_] = _parameter(f"out_{type_}", type_)
        array = self._outputs[type_]
        self.slots[array] = self.slots.get(array, 0) + 1
        return Slot(array, self.slots[array] - 1)

    def _index(self, number: int) -> tuple[ir.Expr]:
        if self.threads == 1:
            return (const(number, I32),)
        return (op("add", ir.Id("thread_idx", 0, I32), number * self.threads),)


def _parameter(name: str, type_: Type) -> ir.Array:
    return ir.Array(name, type_, 1, "global", None, NOWHERE)
