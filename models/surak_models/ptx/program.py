"""A module, decoded and checked."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from surak_models.ptx.domain import Row
from surak_models.ptx.types import PRED, U32, Type


@dataclass(eq=False, slots=True)
class Register:
    """Its name is unique in its function: one that is declared again gets `#` and a number."""

    name: str
    type: Type


@dataclass(eq=False, slots=True)
class Parameter(Register):
    """A `.param`. Its address cannot be taken, so it is a register that ld and st reach into."""

    alignment: int
    writable: bool

    @property
    def size(self) -> int:
        return self.type.size


@dataclass(eq=False)
class Variable:
    """Memory in the space global, const, shared or local. A dynamic one is sized at the launch."""

    name: str
    space: str
    size: int
    alignment: int
    dynamic: bool = False
    initial: bytes = b""


class Immediate(NamedTuple):
    bits: int
    type: Type


class Special(NamedTuple):
    """A read-only register such as `%tid.x`."""

    name: str
    type: Type = U32


class Negated(NamedTuple):
    register: Register
    type: Type = PRED


class AddressOf(NamedTuple):
    """An address in the variable's own space."""

    variable: Variable
    offset: int
    type: Type


Operand: TypeAlias = Register | Immediate | Special | Negated | AddressOf
Kind: TypeAlias = Literal[
    "compute", "load", "store", "atomic", "fence", "barrier", "warp_barrier", "shuffle", "vote",
    "branch", "call", "ret", "exit", "trap",
]  # fmt: skip


@dataclass(eq=False, slots=True)
class Instruction:
    """`operands` are in the text's order, less the address. A result of None is the sink `_`."""

    kind: Kind
    results: tuple[Register | None, ...] = ()
    operands: tuple[Operand, ...] = ()
    row: Row | None = None
    type: Type = U32
    """Of each element that is accessed."""
    space: str = ""
    """Of an access: global, shared, local, const or generic."""
    base: Operand | None = None
    offset: int = 0
    name: str = ""
    """An atomic's or a barrier's operation, a shuffle's or a vote's mode, or the callee."""
    targets: tuple[str, ...] = ()
    """A branch's labels. Where it has an operand, that chooses among them."""
    aligned: bool = False
    """Of a barrier: all of the block must wait at this very instruction."""
    guard: Register | Negated | None = None
    opcode: str = ""
    line: int = 0
    text: str = ""

    @property
    def modifiers(self) -> list[str]:
        return self.opcode.split(".")[1:]


@dataclass(eq=False)
class Function:
    """An entry or a `.func`. Its last instruction is always a `ret`."""

    name: str
    is_entry: bool
    parameters: list[Parameter] = field(default_factory=list)
    results: list[Parameter] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    """The index of the instruction after each label."""
    registers: dict[str, Register] = field(default_factory=dict)
    """With the parameters, and the carry flag `%cc` if it is used."""
    variables: list[Variable] = field(default_factory=list)
    """Those that it declares or names."""
    maxntid: tuple[int, ...] | None = None
    reqntid: tuple[int, ...] | None = None
    reachable: list[Variable] = field(default_factory=list)
    """Its variables, and those of all that it may call."""
    line: int = 0

    @property
    def shared_bytes(self) -> int:
        """Of static shared memory, with the padding that alignment needs."""
        return self._bytes("shared")

    @property
    def local_bytes(self) -> int:
        return self._bytes("local")

    @property
    def max_threads(self) -> int:
        return min(math.prod(self.reqntid or self.maxntid or (1024,)), 1024)

    def _bytes(self, space: str) -> int:
        total = 0
        for variable in self.reachable:
            if variable.space == space and not variable.dynamic:
                total += -total % variable.alignment + variable.size
        return total


@dataclass(eq=False)
class Module:
    version: tuple[int, int] = (0, 0)
    sm: int = 0
    functions: dict[str, Function] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    contractible: list[int] = field(default_factory=list)
    """The lines with a float add, sub or mul that the assembler is free to fuse."""

    @property
    def entries(self) -> dict[str, Function]:
        return {name: function for name, function in self.functions.items() if function.is_entry}
