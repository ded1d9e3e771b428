"""Typed registers and constants, and the text of one function as it is written."""

import struct
from typing import NamedTuple

from surak.ir import nodes as ir
from surak.ir.types import BOOL, F16, F32, F64, Type

_PREFIXES = {"pred": "%p", "b16": "%h", "b32": "%r", "b64": "%rd", "f32": "%f", "f64": "%fd"}


class Value(NamedTuple):
    """A register or a constant. An integer of under 32 bits is held extended, as its sign asks."""

    text: str
    type: Type
    is_constant: bool = False

    def __str__(self) -> str:
        return self.text


def storage(type_: Type) -> str:
    """The declared type of the register that holds it."""
    if type_.is_integer:
        return "b64" if type_.bits == 64 else "b32"
    return "pred" if type_ is BOOL else "b16" if type_ is F16 else type_.name


def suffix(type_: Type) -> str:
    """How arithmetic and `cvt` name it."""
    return f"s{type_.bits}" if type_.is_signed else type_.name


def in_memory(type_: Type) -> str:
    """How `ld`, `st` and a parameter name it."""
    return "u8" if type_ is BOOL else "b16" if type_ is F16 else suffix(type_)


def constant(const: ir.Const) -> Value:
    value, type_ = const.value, const.type
    if type_ is F32:
        text = f"0f{struct.pack('>f', value).hex().upper()}"
    elif type_ is F64:
        text = f"0d{struct.pack('>d', value).hex().upper()}"
    elif type_ is F16:
        text = f"0x{struct.pack('>e', value).hex().upper()}"
    else:
        text = f"0x{int(value):X}" if value >= 1 << 31 else str(int(value))
    return Value(text, type_, is_constant=True)


class Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._counts = dict.fromkeys(_PREFIXES, 0)
        self._labels = 0

    def register(self, type_: Type) -> Value:
        kind = storage(type_)
        self._counts[kind] += 1
        return Value(f"{_PREFIXES[kind]}{self._counts[kind] - 1}", type_)

    def label(self) -> str:
        self._labels += 1
        return f"$L{self._labels}"

    def put(self, opcode: str, *operands: Value | str | int) -> None:
        self.lines.append(
            f"\t{opcode} {', '.join(map(str, operands))};" if operands else f"\t{opcode};"
        )

    def make(self, type_: Type, opcode: str, *operands: Value | str | int) -> Value:
        """A new register, which an instruction sets."""
        result = self.register(type_)
        self.put(opcode, result, *operands)
        return result

    def move(self, target: Value, source: Value) -> None:
        self.put(f"mov.{storage(target.type)}", target, source)

    def held(self, value: Value) -> Value:
        """In a register, for the operands that cannot be constants."""
        if not value.is_constant:
            return value
        return self.make(value.type, f"mov.{storage(value.type)}", value)

    def declarations(self) -> list[str]:
        used = ((kind, count) for kind, count in self._counts.items() if count)
        return [f"\t.reg .{kind} {_PREFIXES[kind]}<{count}>;" for kind, count in used]
