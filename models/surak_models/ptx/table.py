"""Every instruction that only computes, and how operands and results meet their registers."""

from collections.abc import Callable

from surak_models.ptx import bits, comparisons, floats, integers
from surak_models.ptx.domain import Domain, Row, Value
from surak_models.ptx.program import Instruction, Negated, Operand, Register
from surak_models.ptx.types import PRED, Type

ROWS: dict[str, Row] = {
    row.opcode: row for part in (integers, bits, floats, comparisons) for row in part.rows()
}


def evaluate(d: Domain, opcode: str, *operands: Value) -> Value:
    """The result of a row of `ROWS`, such as `mul.hi.u32`, or a tuple if it has several."""
    row = ROWS[opcode]
    return row.meaning(d, row.type, *operands)


def narrowed(d: Domain, operand: Operand, t: Type, value: Value) -> Value:
    """What an instruction takes as a `t`, from the value in the operand's register."""
    if isinstance(operand, Negated):
        return d.not_(PRED, value)
    return value if operand.type.bits == t.bits else d.field(t, value, 0)


def widened(d: Domain, register: Register | None, t: Type, value: Value) -> Value:
    """What a result of type `t` leaves in its register."""
    if register is None or register.type.bits == t.bits:
        return value
    return d.resize(t, value, register.type)


def meaning_of(instruction: Instruction) -> tuple[Callable[..., Value], Type]:
    """Its row's meaning and type, fitted to what its registers hold."""
    row = instruction.row
    assert row is not None
    meaning = row.meaning
    reads = list(zip(instruction.operands, row.operands, strict=True))
    writes = list(zip(instruction.results, row.results, strict=True))
    used = [(operand, t) for operand, t in reads + writes if operand]
    if all(x.type.bits == t.bits and type(x) is not Negated for x, t in used):
        return meaning, row.type

    def fitted(d: Domain, t: Type, *values: Value) -> Value:
        taken = [narrowed(d, *read, x) for read, x in zip(reads, values, strict=True)]
        result = meaning(d, t, *taken)
        if len(writes) == 1:
            return widened(d, *writes[0], result)
        return tuple(widened(d, *write, x) for write, x in zip(writes, result, strict=True))

    return fitted, row.type
