"""The IR.

Expressions are pure and total: they cannot fault, and they touch no memory. Everything else is a
statement. Control flow is structured and has one jump, `Exit`, which leaves an enclosing `Block`,
`Loop` or `For`. `break` exits a loop, `continue` exits a block around the loop's body, and `return`
exits the block that a helper was inlined as.

Expressions are equal when they are alike; variables, arrays, labels and statements only when they
are the same object.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from surak.ir.types import Type
from surak.position import NOWHERE, Pos

Space = Literal["global", "shared", "local"]
IdKind = Literal[
    "thread_idx",
    "block_idx",
    "block_dim",
    "grid_dim",
    "global_idx",
    "global_dim",
    "subgroup_size",
    "subgroup_id",
    "lane_id",
]
Dims: TypeAlias = tuple[int, int, int]


@dataclass(frozen=True, eq=False, slots=True)
class Array:
    """A parameter (`shape` is None), or memory that a kernel declares.

    Only a parameter's elements may be aggregates. A shared array's length may be an expression of
    the parameters and the launch's sizes, which the preconditions keep within the limit.
    """

    name: str
    type: Type
    rank: int
    space: Space
    shape: tuple[int | Expr, ...] | None
    pos: Pos


@dataclass(frozen=True, slots=True)
class Field:
    """A scalar inside an aggregate element. Each array on the way adds an axis to the index."""

    name: str
    type: Type
    offset: int
    axes: tuple[tuple[int, int], ...]  # a length, and a stride in bytes


@dataclass(frozen=True, eq=False, slots=True)
class Label:
    name: str


@dataclass(frozen=True, eq=False, slots=True)
class Var:
    name: str
    type: Type
    pos: Pos = NOWHERE


@dataclass(frozen=True, eq=False, slots=True)
class Const:
    value: bool | int | float
    type: Type
    pos: Pos = NOWHERE

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Const) or self.type is not other.type:
            return False
        return exact_text(self.value) == exact_text(other.value)

    def __hash__(self) -> int:
        return hash(exact_text(self.value))


def exact_text(value: bool | int | float) -> str:
    """Text that tells 0.0 from -0.0 and one sign of NaN from the other, as `==` does not."""
    return "-nan" if value != value and math.copysign(1, value) < 0 else repr(value)


@dataclass(frozen=True, slots=True)
class Id:
    """A thread's coordinate, or a size of the launch, along one axis (0 is x)."""

    kind: IdKind
    axis: int
    type: Type
    pos: Pos = field(default=NOWHERE, compare=False)


@dataclass(frozen=True, slots=True)
class Extent:
    """The length of a parameter along one axis."""

    array: Array
    axis: int
    type: Type
    pos: Pos = field(default=NOWHERE, compare=False)


@dataclass(frozen=True, slots=True)
class Op:
    """An entry of the operation table. A `relaxed` one may be contracted or reassociated."""

    name: str
    args: tuple[Expr, ...]
    type: Type
    pos: Pos = field(default=NOWHERE, compare=False)
    relaxed: bool = False


Expr: TypeAlias = Var | Const | Id | Extent | Op


@dataclass(frozen=True, eq=False, slots=True)
class Message:
    """Text around values: part, value, part, ..., part."""

    parts: tuple[str, ...]
    specs: tuple[str, ...]  # a format for each value; after a "!", for its text
    types: tuple[Type, ...]
    pos: Pos
    remedy: str = ""


@dataclass(frozen=True, eq=False, slots=True)
class Assign:
    target: Var
    value: Expr
    pos: Pos


@dataclass(frozen=True, eq=False, slots=True)
class Load:
    target: Var
    array: Array
    index: tuple[Expr, ...]
    pos: Pos
    field: Field | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Store:
    array: Array
    index: tuple[Expr, ...]
    value: Expr
    pos: Pos
    field: Field | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Atomic:
    """An entry of the table of atomics. `target`, if there is one, takes the earlier value."""

    target: Var | None
    name: str
    array: Array
    index: tuple[Expr, ...]
    args: tuple[Expr, ...]
    pos: Pos
    field: Field | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Declare:
    """Makes a local array afresh. A shared array is made once for its block, wherever this is.

    It starts as zeros, unless no element is read before it is written.
    """

    array: Array
    pos: Pos
    zeroed: bool = True


@dataclass(frozen=True, eq=False, slots=True)
class Call:
    target: Var
    callee: Function
    args: tuple[Expr, ...]
    pos: Pos


@dataclass(frozen=True, eq=False, slots=True)
class Check:
    """Faults, with the message and its values, unless the condition holds.

    One that is `proved` only informs range analysis, and is then dropped.
    """

    condition: Expr
    message: Message
    values: tuple[Expr, ...]
    pos: Pos
    proved: bool = False
    of_index: bool = False  # so that failing it is a matter of bounds, and no other fault


@dataclass(frozen=True, eq=False, slots=True)
class Print:
    message: Message
    values: tuple[Expr, ...]
    pos: Pos


@dataclass(frozen=True, eq=False, slots=True)
class Barrier:
    """A GPU target may have it vote too: `target` takes whether any thread's argument holds."""

    pos: Pos
    target: Var | None = None
    args: tuple[Expr, ...] = ()


@dataclass(frozen=True, eq=False, slots=True)
class Fence:
    scope: Literal["block", "device"]
    pos: Pos


@dataclass(frozen=True, eq=False, slots=True)
class Subgroup:
    """An entry of the table of subgroup operations. The whole subgroup makes it together."""

    target: Var | None
    name: str
    args: tuple[Expr, ...]
    pos: Pos


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class If:
    """`pos` is that of the condition."""

    condition: Expr
    then: Body
    otherwise: Body
    pos: Pos


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class Block:
    label: Label
    body: Body
    pos: Pos


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class Loop:
    """Repeats its body until an `Exit` leaves it."""

    label: Label
    body: Body
    pos: Pos


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class For:
    """Python's `range`, evaluated once. The step is not zero, and the body never assigns `counter`.

    `pos` is that of the range.
    """

    label: Label
    counter: Var
    start: Expr
    stop: Expr
    step: Expr
    body: Body
    pos: Pos


@dataclass(frozen=True, eq=False, slots=True)
class Exit:
    label: Label
    pos: Pos


Access: TypeAlias = Load | Store | Atomic
Labelled: TypeAlias = Block | Loop | For
Sync: TypeAlias = Barrier | Fence | Subgroup
Stmt: TypeAlias = Assign | Access | Declare | Call | Check | Print | Sync | If | Labelled | Exit
Body: TypeAlias = tuple[Stmt, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Function:
    """A routine of the maths library, or a helper with native code: pure, total, on scalars.

    A `rare` one is the slow path of another, and targets keep it out of line. `native` gives some
    targets code of their own, which is trusted to mean what `body` does.
    """

    name: str
    params: tuple[Var, ...]
    result: Var
    body: Body
    rare: bool
    native: tuple[tuple[str, str], ...]
    pos: Pos


@dataclass(frozen=True, eq=False, slots=True)
class Kernel:
    """`requires` holds the preconditions, which the host runs once before the threads start."""

    name: str
    params: tuple[Var | Array, ...]
    requires: Body
    body: Body
    index_type: Type
    pos: Pos


def element_type(access: Access) -> Type:
    return access.array.type if access.field is None else access.field.type


def length(array: Array, axis: int, index_type: Type, pos: Pos = NOWHERE) -> Expr:
    if array.shape is None:
        return Extent(array, axis, index_type, pos)
    known = array.shape[axis]
    return Const(known, index_type, pos) if isinstance(known, int) else known


def fixed_shape(array: Array) -> tuple[int, ...] | None:
    """The shape, if the source fixes it."""
    lengths = tuple(n for n in array.shape or () if isinstance(n, int))
    return lengths if len(lengths) == array.rank else None
