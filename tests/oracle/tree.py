"""A small AST for kernels. Each expression has a type; a block is a tuple of statements."""

import dataclasses
import math
from dataclasses import dataclass

from . import scalars


class Node:
    pass


class Expression(Node):
    pass


class Statement(Node):
    pass


@dataclass(frozen=True)
class Literal(Expression):
    type: str
    value: object


@dataclass(frozen=True)
class Name(Expression):
    type: str
    name: str


@dataclass(frozen=True)
class Id(Expression):
    type: str
    name: str  # such as "thread_idx.x"


@dataclass(frozen=True)
class Length(Expression):
    type: str
    array: str
    axis: int


@dataclass(frozen=True)
class Element(Expression):
    type: str
    array: str
    indices: tuple


@dataclass(frozen=True)
class Operation(Expression):
    type: str
    name: str
    working_type: str  # the operands are converted to this first
    operands: tuple


@dataclass(frozen=True)
class Cast(Expression):
    type: str
    operand: Expression


@dataclass(frozen=True)
class Bitcast(Expression):
    type: str
    operand: Expression


@dataclass(frozen=True)
class Choice(Expression):
    type: str
    test: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True)
class Logic(Expression):
    name: str  # "and" or "or"
    left: Expression
    right: Expression
    type = "bool"


@dataclass(frozen=True)
class Between(Expression):
    """low <= middle < high, all of one type."""

    low: Expression
    middle: Expression
    high: Expression
    type = "bool"


@dataclass(frozen=True)
class Atomic(Expression):
    type: str
    name: str
    element: Element
    operands: tuple


@dataclass(frozen=True)
class Call(Expression):
    type: str | None  # None unless the helper returns exactly one value
    helper: str
    arguments: tuple


@dataclass(frozen=True)
class Assign(Statement):
    target: Name | Element
    value: Expression
    operator: str = ""  # "+" for +=


@dataclass(frozen=True)
class Unpack(Statement):
    """Calls a helper for any number of results. Only here may a helper reach a barrier."""

    targets: tuple
    call: Call


@dataclass(frozen=True)
class Discard(Statement):
    atomic: Atomic


@dataclass(frozen=True)
class Declare(Statement):
    name: str
    space: str  # "shared" or "local"
    type: str
    shape: tuple


@dataclass(frozen=True)
class If(Statement):
    test: Expression
    body: tuple
    otherwise: tuple = ()


@dataclass(frozen=True)
class Arm(Node):
    values: tuple  # none for `case _`
    body: tuple


@dataclass(frozen=True)
class Match(Statement):
    subject: Expression
    arms: tuple


@dataclass(frozen=True)
class While(Statement):
    test: Expression
    body: tuple
    otherwise: tuple = ()


@dataclass(frozen=True)
class For(Statement):
    target: Name
    bounds: tuple  # range's arguments, of the target's type
    body: tuple
    otherwise: tuple = ()


@dataclass(frozen=True)
class Jump(Statement):
    name: str  # "break", "continue" or "return"
    values: tuple = ()


@dataclass(frozen=True)
class Assert(Statement):
    test: Expression


@dataclass(frozen=True)
class Barrier(Statement):
    pass


@dataclass(frozen=True)
class Helper(Node):
    """It may also read its caller's names; in the source those become further parameters."""

    name: str
    parameters: tuple
    body: tuple


@dataclass(frozen=True)
class ScalarArgument:
    name: str
    type: str
    value: object


@dataclass(frozen=True)
class ArrayArgument:
    name: str
    type: str
    shape: tuple
    strides: tuple  # in elements
    values: tuple  # in row-major order
    writable: bool


@dataclass(frozen=True)
class Alias:
    """An earlier array, passed again."""

    name: str
    original: str


@dataclass(frozen=True)
class Launch:
    grid: tuple  # with no block, the shape given to `over`
    block: tuple | None

    @property
    def threads(self):
        return math.prod(self.grid) * math.prod(self.block or ())


@dataclass(frozen=True)
class Case(Node):
    """A kernel and one launch of it."""

    launch: Launch
    index_type: str
    arguments: tuple
    body: tuple
    helpers: tuple


def operation(name, *operands):
    """Types an operation. A bare Python number takes the type of the other operands."""
    typed = [x.type for x in operands if isinstance(x, Expression)]
    operands = tuple(x if isinstance(x, Expression) else literal(typed[0], x) for x in operands)
    working = scalars.common(typed[0], typed[-1])
    if name == "/" and working in scalars.INTEGERS:
        working = "f64" if scalars.BITS[working] == 64 else "f32"
    return Operation("bool" if name in scalars.TESTS else working, name, working, operands)


def literal(t, value):
    return Literal(t, scalars.cast(t, value))


def convert(t, expression):
    return expression if expression.type == t else Cast(t, expression)


def parts(node):
    """A node's fields, or a tuple's items."""
    if isinstance(node, Node):
        return [getattr(node, field.name) for field in dataclasses.fields(node)]
    return node if isinstance(node, tuple) else ()


def walk(node):
    yield node
    for part in parts(node):
        if isinstance(part, Node | tuple):
            yield from walk(part)


def captured(parameters, body, helpers):
    """The names that `body`, or a helper that it calls, uses but does not define."""
    used, defined = set(), {parameter.name for parameter in parameters}
    for node in walk(body):
        match node:
            case Name(name=name) | Element(array=name) | Length(array=name):
                used.add(name)
            case Call(helper=name):
                used.update(captured(helpers[name].parameters, helpers[name].body, helpers))
            case Assign(target=Name(name=name)) | For(target=Name(name=name)) | Declare(name=name):
                defined.add(name)
            case Unpack(targets=targets):
                defined.update(target.name for target in targets)
    return sorted(used - defined)


def pruned(case):
    """The same case without the helpers and arguments that nothing uses."""
    helpers = {helper.name: helper for helper in case.helpers}
    called, reached = set(), [case.body]
    while reached:
        found = {node.helper for node in walk(reached.pop()) if isinstance(node, Call)} - called
        called |= found
        reached += [helpers[name].body for name in found]
    used = set(captured((), case.body, helpers))
    used |= {a.original for a in case.arguments if isinstance(a, Alias) and a.name in used}
    return dataclasses.replace(
        case,
        arguments=tuple(a for a in case.arguments if a.name in used),
        helpers=tuple(helper for helper in case.helpers if helper.name in called),
    )
