"""A small syntax tree for kernels. Each expression has a type; a block is a tuple of statements.

A type is a name: a scalar's, or that of one of the case's aggregates. A scalar's value is a Python
bool, int or float. A variant's is its tag and its record, and any other is a tuple of its parts.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from typing import Literal as Among

Value: TypeAlias = Any


class Node:
    pass


@dataclass(frozen=True)
class Expression(Node):
    type: str


class Statement(Node):
    pass


Block: TypeAlias = tuple[Statement, ...]


@dataclass(frozen=True)
class Aggregate:
    """A fixed array repeats its item's type in `parts`. A variant lists its records by tag."""

    name: str
    kind: Among["record", "tuple", "fixed array", "variant"]
    parts: tuple[str, ...]


Aggregates: TypeAlias = Mapping[str, Aggregate]


@dataclass(frozen=True)
class Literal(Expression):
    value: Value


@dataclass(frozen=True)
class Name(Expression):
    name: str


@dataclass(frozen=True)
class Id(Expression):
    name: str  # such as "thread_idx.x" or "lane_id()"


@dataclass(frozen=True)
class Length(Expression):
    array: str
    axis: int


@dataclass(frozen=True)
class Element(Expression):
    array: str
    indices: tuple[Expression, ...]


@dataclass(frozen=True)
class Part(Expression):
    """A field or an item. Only a fixed array's index is an expression."""

    whole: Place
    index: int | Expression
    tag: int | None = None  # for a variant, the case that has this field


Place: TypeAlias = Name | Element | Part


@dataclass(frozen=True)
class Operation(Expression):
    name: str  # as Python spells it, but "neg" for a minus sign
    working_type: str  # the operands are converted to this first
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Cast(Expression):
    operand: Expression


@dataclass(frozen=True)
class Bitcast(Expression):
    operand: Expression


@dataclass(frozen=True)
class Choice(Expression):
    test: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True)
class Test(Expression):
    type: str = field(default="bool", init=False, repr=False)


@dataclass(frozen=True)
class Logic(Test):
    name: str  # "and" or "or"
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Between(Test):
    """low <= middle < high, all of one type."""

    low: Expression
    middle: Expression
    high: Expression


@dataclass(frozen=True)
class Equal(Test):
    """Of two aggregates of one type."""

    left: Expression
    right: Expression


@dataclass(frozen=True)
class IsCase(Test):
    variant: Place
    tag: int


@dataclass(frozen=True)
class Build(Expression):
    parts: tuple[Expression, ...]
    tag: int | None = None  # for a variant, the case that the parts make


@dataclass(frozen=True)
class Atomic(Expression):
    name: str
    element: Element
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Call(Expression):
    """Its type is "" unless the helper returns exactly one value."""

    helper: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Assign(Statement):
    target: Place
    value: Expression
    operator: str = ""  # "+" for +=
    annotated: bool = False


@dataclass(frozen=True)
class Unpack(Statement):
    """Calls a helper for any number of results. Only here may a helper wait for other threads."""

    targets: tuple[Name, ...]
    call: Call


@dataclass(frozen=True)
class Discard(Statement):
    atomic: Atomic


@dataclass(frozen=True)
class Declare(Statement):
    name: str
    space: Among["shared", "local"]
    type: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class If(Statement):
    test: Expression
    body: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class Anything(Node):
    """A pattern: `_`, or a name for the value."""

    target: Name | None = None


@dataclass(frozen=True)
class OneOf(Node):
    values: tuple[Value, ...]


@dataclass(frozen=True)
class Apart(Node):
    """A pattern for each part of a record or a tuple, or of one case of a variant."""

    type: str
    parts: tuple[Pattern, ...]
    tag: int | None = None


Pattern: TypeAlias = Anything | OneOf | Apart


@dataclass(frozen=True)
class Arm(Node):
    pattern: Pattern
    body: Block
    guard: Expression | None = None


@dataclass(frozen=True)
class Match(Statement):
    subject: Expression
    arms: tuple[Arm, ...]


@dataclass(frozen=True)
class While(Statement):
    test: Expression
    body: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class For(Statement):
    target: Name
    bounds: tuple[Expression, ...]  # range's arguments, of the target's type
    body: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class Jump(Statement):
    name: str  # "break", "continue" or "return"
    values: tuple[Expression, ...] = ()


@dataclass(frozen=True)
class Assert(Statement):
    test: Expression


@dataclass(frozen=True)
class Barrier(Statement):
    pass


@dataclass(frozen=True)
class Subgroup(Statement):
    """What a subgroup does together, such as "barrier", "shuffle_up", "any" or "reduce_add"."""

    name: str
    target: Name | None = None
    operands: tuple[Expression, ...] = ()


@dataclass(frozen=True)
class Helper(Node):
    """It may also read its caller's names; in the source those become further parameters."""

    name: str
    parameters: tuple[Name, ...]
    body: Block
    results: tuple[str, ...] = ()


@dataclass(frozen=True)
class ScalarArgument:
    name: str
    type: str
    value: Value


@dataclass(frozen=True)
class ArrayArgument:
    name: str
    type: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    values: tuple[Value, ...]  # in row-major order
    writable: bool


@dataclass(frozen=True)
class Alias:
    """An earlier array, passed again."""

    name: str
    original: str


Argument: TypeAlias = ScalarArgument | ArrayArgument | Alias


@dataclass(frozen=True)
class Launch:
    grid: tuple[int, ...]  # with no block, the shape given to `over`
    block: tuple[int, ...] = ()

    @property
    def threads(self) -> int:
        return math.prod(self.grid) * math.prod(self.block)


@dataclass(frozen=True)
class Case(Node):
    """A kernel and one launch of it."""

    launch: Launch
    arguments: tuple[Argument, ...]
    body: Block = ()
    helpers: tuple[Helper, ...] = ()
    aggregates: tuple[Aggregate, ...] = ()  # each after those that it holds
    index_type: str = "i32"
    trap: bool = False

    @property
    def types(self) -> Aggregates:
        return {aggregate.name: aggregate for aggregate in self.aggregates}


def children(node: object) -> Sequence[object]:
    """A node's fields, or a tuple's items."""
    if isinstance(node, Node):
        return list(vars(node).values())
    return node if isinstance(node, tuple) else ()


def walk(node: object) -> Iterator[Node]:
    """The nodes in a node or a tuple, outermost first."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if isinstance(node, Node):
            yield node
        waiting += reversed(children(node))


def parts_of(types: Aggregates, t: str, tag: int | None = None) -> tuple[str, ...]:
    """The types of an aggregate's parts, or of the fields of a variant's case."""
    parts = types[t].parts
    return parts if tag is None else types[parts[tag]].parts
