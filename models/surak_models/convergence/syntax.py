"""The part of the kernel language that bears on barriers. Every value is an integer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum

RESULT = "result"
"""The variable that `return` sets."""


class Way(IntEnum):
    """How a statement ends."""

    NEXT = 0
    CONTINUE = 1
    BREAK = 2
    RETURN = 3


class Expression:
    pass


class Statement:
    pass


@dataclass(frozen=True)
class Constant(Expression):
    value: int


@dataclass(frozen=True)
class Parameter(Expression):
    """Whatever a launch fixes for a whole block: a scalar argument, a size, a block's index."""

    name: str


@dataclass(frozen=True)
class ThreadIdx(Expression):
    axis: int


@dataclass(frozen=True)
class GlobalIdx(Expression):
    axis: int


@dataclass(frozen=True)
class Variable(Expression):
    name: str


@dataclass(frozen=True)
class Operation(Expression):
    function: Callable[..., int]
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Load(Expression):
    array: str
    index: Expression


@dataclass(frozen=True)
class Atomic(Expression):
    """Changes an element of the array, and gives what it held."""

    array: str


@dataclass(frozen=True)
class Pass(Statement):
    pass


@dataclass(frozen=True)
class Barrier(Statement):
    pass


@dataclass(frozen=True)
class Assign(Statement):
    name: str
    value: Expression


@dataclass(frozen=True)
class Store(Statement):
    """Changes an element of the array."""

    array: str


@dataclass(frozen=True)
class Then(Statement):
    first: Statement
    second: Statement


@dataclass(frozen=True)
class If(Statement):
    test: Expression
    then: Statement
    otherwise: Statement = Pass()


class Loop(Statement):
    pass


@dataclass(frozen=True)
class While(Loop):
    """With no test, it is `while True`."""

    test: Expression | None
    body: Statement


@dataclass(frozen=True)
class For(Loop):
    name: str
    start: Expression
    stop: Expression
    step: Expression
    body: Statement


@dataclass(frozen=True)
class Break(Statement):
    pass


@dataclass(frozen=True)
class Continue(Statement):
    pass


@dataclass(frozen=True)
class Return(Statement):
    value: Expression


@dataclass(frozen=True)
class Call(Statement):
    """`name = helper(argument)`, where the helper has this parameter and this body."""

    name: str
    argument: Expression
    parameter: str
    body: Statement


def walk(node: Expression | Statement) -> Iterator[Expression | Statement]:
    """The node and all that it holds."""
    yield node
    for part in node.operands if isinstance(node, Operation) else vars(node).values():
        if isinstance(part, Expression | Statement):
            yield from walk(part)


def written(kernel: Statement, same: frozenset[str] = frozenset()) -> frozenset[str]:
    """The arrays that a kernel may change, where those in `same` are one array passed twice."""
    named = frozenset(node.array for node in walk(kernel) if isinstance(node, Store | Atomic))
    return named | same if named & same else named
