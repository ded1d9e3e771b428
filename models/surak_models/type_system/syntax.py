"""The small language. A node is equal only to itself, so that it can be given a type."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from surak_models.type_system.rules import Type


@dataclass(eq=False)
class Literal:
    value: bool | int | float


@dataclass(eq=False)
class Variable:
    name: str


@dataclass(eq=False)
class Load:
    array: str
    index: Expression


@dataclass(eq=False)
class Cast:
    type: Type
    operand: Expression


@dataclass(eq=False)
class Operation:
    operator: str
    operands: tuple[Expression, ...]


@dataclass(eq=False)
class Conditional:
    test: Expression
    then: Expression
    otherwise: Expression


@dataclass(eq=False)
class Logical:
    """`and`, `or` or `not`. Folding turns it into a `Conditional`."""

    operator: str
    operands: tuple[Expression, ...]


@dataclass(eq=False)
class Constant:
    """A literal that the checker has given a type."""

    type: Type
    value: bool | int | float


@dataclass(eq=False)
class Convert:
    """A conversion that the checker put in, where the author wrote no cast."""

    type: Type
    operand: Expression


Expression: TypeAlias = (
    Literal | Variable | Load | Cast | Operation | Conditional | Logical | Constant | Convert
)


@dataclass(eq=False)
class Assign:
    name: str
    value: Expression
    annotation: Type | None = None


@dataclass(eq=False)
class Store:
    array: str
    index: Expression
    value: Expression


@dataclass(eq=False)
class If:
    test: Expression
    then: Block
    otherwise: Block


@dataclass(eq=False)
class While:
    test: Expression
    body: Block


@dataclass(eq=False)
class For:
    """`for name in range(start, stop)`."""

    name: str
    start: Expression
    stop: Expression
    body: Block


Statement: TypeAlias = Assign | Store | If | While | For
Block: TypeAlias = tuple[Statement, ...]


@dataclass(frozen=True)
class Program:
    parameters: Mapping[str, Type]
    arrays: Mapping[str, Type]
    body: Block


def statements(block: Block) -> Iterator[Statement]:
    """Every statement, nested ones too, in the order written."""
    for statement in block:
        yield statement
        if isinstance(statement, If):
            yield from statements(statement.then + statement.otherwise)
        elif isinstance(statement, While | For):
            yield from statements(statement.body)
