"""Reading operands, and checking them against an instruction's types."""

import re

from surak_models.ptx import ieee
from surak_models.ptx.errors import ParseError
from surak_models.ptx.program import (
    AddressOf,
    Function,
    Immediate,
    Module,
    Negated,
    Operand,
    Register,
    Special,
    Variable,
)
from surak_models.ptx.types import F64, PRED, U32, U64, Type, suits

NAME = r"(?:[A-Za-z][\w$]*|[_$%][\w$]+)"
SPECIALS = frozenset(
    [f"%{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"]
    + ["%laneid"]
)

_PIECE = re.compile(r"\s*+(\{[^{}]*\}|\([^()]*\)|[^,{}()]*[^,{}()\s])\s*+(?:,(?=\s*\S)|$)")
_INTEGER = re.compile(r"(-?)(?:(0[xX][0-9a-fA-F]+|0[bB][01]+|[1-9]\d*)|(0[0-7]*))U?")
_FLOAT_BITS = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_DECIMAL = re.compile(r"-?(?:\d+\.\d*(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)")
_MOST_DIGITS = 100
_SUM = re.compile(rf"({NAME})\s*(?:\+\s*(-?\w+))?")


def split(text: str) -> list[str]:
    """The pieces between commas. A list in braces or parentheses is one piece."""
    if "{" not in text and "(" not in text:
        return [piece.strip() for piece in text.split(",")] if text.strip() else []
    pieces, position = [], 0
    while position < len(text):
        if not (match := _PIECE.match(text, position)):
            raise ParseError("cannot read the operands")
        pieces.append(match[1])
        position = match.end()
    return pieces


def integer(text: str) -> int:
    if not (match := _INTEGER.fullmatch(text)):
        raise ParseError(f"expected an integer, not '{text}'")
    is_long = len(text) > _MOST_DIGITS  # for which `int` has an error of its own
    if is_long or (size := int(match[2], 0) if match[2] else int(match[3], 8)) >> 64:
        raise ParseError(f"{text[:_MOST_DIGITS]} does not fit in 64 bits")
    return -size if match[1] else size


def count(digits: str, most: int, what: str) -> int:
    """A decimal number that decides how much the machine must make."""
    if len(digits) > _MOST_DIGITS or int(digits) > most:
        raise ParseError(f"{what} over {most} is not modelled")
    return int(digits)


def literal(text: str, t: Type) -> int:
    """The bits of a constant that is used as a `t`."""
    if _FLOAT_BITS.fullmatch(text):
        bits, width = int(text[2:], 16), 4 * len(text[2:])
        if width == t.bits and t.kind in "bf":
            return bits
        if t == "f32":
            return ieee.encode(t, ieee.number(F64, bits))
    elif t.is_float:
        if t.bits > 16 and _DECIMAL.fullmatch(text):
            return ieee.encode(t, float(text))
    else:
        return int(integer(text) != 0) if t is PRED else integer(text) & t.mask
    raise ParseError(f"the constant {text} does not suit .{t}")


class Scope:
    """The names that an instruction can see."""

    def __init__(self, module: Module, function: Function) -> None:
        self.module, self.function = module, function
        self.names: dict[str, Register | Variable] = dict(module.variables)
        self.branch_targets: dict[str, tuple[str, ...]] = {}
        # For each open brace, the names declared in it and what each of them hides.
        self._hidden: list[dict[str, Register | Variable | None]] = [{}]

    @property
    def depth(self) -> int:
        return len(self._hidden) - 1

    def enter(self) -> None:
        self._hidden.append({})

    def leave(self) -> None:
        for name, hidden in self._hidden.pop().items():
            if hidden is None:
                del self.names[name]
            else:
                self.names[name] = hidden

    def declare(self, thing: Register | Variable) -> None:
        if thing.name in self._hidden[-1]:
            raise ParseError(f"{thing.name} is declared twice")
        self._hidden[-1][thing.name] = self.names.get(thing.name)
        self.names[thing.name] = thing
        if isinstance(thing, Variable):
            self.function.variables.append(thing)
            return
        if thing.name in self.function.registers:
            thing.name += f"#{len(self.function.registers)}"
        self.function.registers[thing.name] = thing

    def carry(self) -> Register:
        return self.function.registers.setdefault("%cc", Register("%cc", PRED))

    def register(self, text: str, t: Type, wider: bool = False) -> Register:
        found = self.names.get(text)
        if type(found) is not Register:
            raise ParseError(f"'{text}' is not a declared register")
        if found.type is not t and not suits(found.type, t, wider):
            raise ParseError(f"{text} is declared .{found.type}, which does not suit .{t}")
        return found

    def result(self, text: str, t: Type, wider: bool = False) -> Register | None:
        return None if text == "_" else self.register(text, t, wider)

    def predicate(self, text: str) -> Register | Negated:
        if text.startswith("!"):
            return Negated(self.register(text[1:].lstrip(), PRED))
        return self.register(text, PRED)

    def operand(self, text: str, t: Type, wider: bool = False) -> Operand:
        if text[:1].isdigit() or text.startswith("-"):
            return Immediate(literal(text, t), t)
        if text == "WARP_SZ":
            return Immediate(literal("32", t), t)
        return self.predicate(text) if t is PRED else self.register(text, t, wider)

    def source(self, text: str, t: Type, wider: bool = False) -> Operand:
        """An operand of mov, cvt or cvta, which may be a special register or an address."""
        if text in SPECIALS:
            if not suits(U32, t, wider or t.bits == 16):
                raise ParseError(f"{text} is a .u32, which does not suit .{t}")
            return Special(text)
        if not wider and (address := self._variable(text, t)):
            return address
        return self.operand(text, t, wider)

    def address(self, text: str, space: str) -> tuple[Operand, int]:
        """The base and the offset in `[base+offset]`."""
        name, offset = bracketed(text)
        if address := self._variable(name, U64):
            if address.variable.space != space:
                raise ParseError(f"{name} is in {address.variable.space} memory, not {space}")
            return address, offset
        found = self.names.get(name)
        is_short = isinstance(found, Register) and found.type.bits == 32
        may_be_short = space not in ("global", "generic")
        return self.register(name, U32 if is_short and may_be_short else U64), offset

    def _variable(self, text: str, t: Type) -> AddressOf | None:
        match = _SUM.fullmatch(text)
        if not match or not isinstance(variable := self.names.get(match[1]), Variable):
            return None
        if not (suits(U64, t) or (suits(U32, t) and variable.space != "global")):
            raise ParseError(f"the address of {variable.name} does not suit .{t}")
        if variable not in self.function.variables:
            self.function.variables.append(variable)
        return AddressOf(variable, integer(match[2] or "0"), t)


def bracketed(text: str) -> tuple[str, int]:
    match = _SUM.fullmatch(text[1:-1].strip())
    if not match or text[0] + text[-1] != "[]":
        raise ParseError(f"expected an address such as [name+4], not '{text}'")
    offset = integer(match[2] or "0")
    if not -(1 << 31) <= offset < 1 << 31:
        raise ParseError("an address's offset must fit in a signed 32-bit integer")
    return match[1], offset


def counted(pieces: list[str], count: int) -> list[str]:
    if len(pieces) != count:
        raise ParseError(f"expected {count} operands, not {len(pieces)}")
    return pieces


def elements(text: str) -> list[str]:
    """What is in a list in braces, or the operand alone."""
    return split(text[1:-1]) if text.startswith("{") else [text]
