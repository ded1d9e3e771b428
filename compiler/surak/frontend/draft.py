"""The state of one walk over a kernel's source: the statements so far, names, and open types."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from surak import limits
from surak.errors import CompileError
from surak.frontend import known
from surak.frontend.captures import Captures
from surak.frontend.infer import Hole, Solver
from surak.frontend.source import Source
from surak.frontend.values import (
    TEMPORARY,
    Compound,
    Static,
    Value,
    describe,
    is_literal,
    leaves,
    map_leaves,
)
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.ir.types import BOOL, F16, I32, Type
from surak.position import Pos

Assigned = frozenset[str] | None
"""The names that are assigned on every path to a point; None where no path leads."""

Unions = dict[tuple[str, Pos], Aggregate]
"""The variables that an earlier walk found to hold several kinds of record, and their types."""


class Widened(Exception):
    """`Unions` has grown, so the walk must start again."""


@dataclass(frozen=True)
class Options:
    """The options of `@sk.kernel` that alter the IR."""

    index_type: Type = I32
    trap: bool = False
    fastmath: bool = False


@dataclass
class Target:
    """A label, and what is assigned at each jump to it."""

    label: ir.Label
    arrivals: list[Assigned] = field(default_factory=list)


@dataclass
class Scope:
    """The kernel's own function, or one inlined call of a helper."""

    source: Source
    caller: Pos | None
    parent: "Scope | None" = None
    names: dict[str, Value] = field(default_factory=dict)
    assigned: Assigned = frozenset()
    maybe_assigned: frozenset[str] = frozenset()
    loops: list[tuple[Target, Target]] = field(default_factory=list)  # for break and continue
    returns: Target = field(default_factory=lambda: Target(ir.Label("return")))
    result: Value | None = None
    declared: set[ir.Array] = field(default_factory=set)
    type_variables: dict[TypeVar, Type] = field(default_factory=dict)
    again: Target | None = None  # the start of a helper whose tail calls are a loop
    tail_calls: frozenset[ast.AST] = frozenset()
    is_as_written: bool = False  # whatever `fastmath` says

    def is_assigned_once(self, name: str) -> bool:
        return self.source.stores[name] <= 1 and self.again is None


@dataclass(frozen=True)
class Binding:
    """One assignment to a variable. A `first` one cannot have been preceded by another."""

    var: ir.Var
    type: Type
    first: bool
    pos: Pos


def meet(arrivals: list[Assigned]) -> Assigned:
    reached = [names for names in arrivals if names is not None]
    return frozenset.intersection(*reached) if reached else None


class Draft:
    def __init__(
        self, source: Source, options: Options, captures: Captures, unions: Unions
    ) -> None:
        self.options = options
        self.captures = captures
        self.solver = Solver()
        self.scope = Scope(source, None)
        self.out: list[ir.Stmt] = []
        self.bindings: list[Binding] = []
        self.constants: dict[ir.Var, ir.Expr] = {}  # variables that are assigned in one place only
        self.array_names: dict[Pos, str] = {}  # the name that the call at a place is assigned to
        self.columns: dict[ir.Array, dict[str, ir.Array]] = {}  # of arrays of aggregates, by field
        self.parameters: list[ir.Var | ir.Array] = []
        self.natives: dict[object, ir.Function | None] = {}  # None while one is being compiled
        self.unions = unions
        self.open_slots: dict[Compound, tuple[str, Pos]] = {}  # those that `unions` may widen
        self._integers: dict[ir.Var, known.Known] = {}
        self.latest = self.pos(source.tree)  # how far the walk has got
        self._operations = 0
        self._depth = 0

    def pos(self, node: ast.AST) -> Pos:
        return self.scope.source.pos(node, self.scope.caller)

    def error(self, cause: str, node: ast.AST, remedy: str) -> CompileError:
        return CompileError(cause, self.pos(node), remedy)

    def emit(self, *stmts: ir.Stmt) -> None:
        self.out.extend(stmts)

    @contextmanager
    def aside(self) -> Iterator[list[ir.Stmt]]:
        """Collect statements in a list of their own."""
        outer, self.out = self.out, []
        try:
            yield self.out
        finally:
            self.out = outer

    @contextmanager
    def inside(self, node: ast.AST) -> Iterator[None]:
        """Count a node against the limits on size and nesting."""
        self.spend(self.pos(node))
        self._depth += 1
        if self._depth > limits.NESTING:
            raise self.error(
                f"statements, expressions and helper calls nest more than {limits.NESTING} deep",
                node,
                "Name intermediate values, and flatten long `elif` chains into a `match`.",
            )
        try:
            yield
        finally:
            self._depth -= 1

    def spend(self, pos: Pos, operations: int = 1) -> None:
        self._operations += operations
        self.latest = pos
        if self._operations > limits.KERNEL_OPERATIONS:
            raise CompileError(
                f"the kernel has more than {limits.KERNEL_OPERATIONS} statements and operations, "
                "with its helpers inlined",
                pos,
                "Turn repeated code into a loop, lower the `depth` of a recursive helper, or split "
                "the work over several kernels.",
            )

    def scalar(self, value: Value, pos: Pos) -> ir.Expr:
        """The value as an expression. Each use of a literal gets a type of its own."""
        if isinstance(value, ir.Expr):
            return value
        if isinstance(value, Static) and is_literal(value):
            number = value.value
            type_ = BOOL if isinstance(number, bool) else self.solver.literal(number)
            return ir.Const(number, type_, pos)
        remedy = "A kernel computes with numbers and bools."
        if isinstance(value, ir.Array | tuple):
            remedy = "Index it to get one element."
        elif isinstance(value, Compound):
            remedy = "Name one of its fields or items."
        elif "NumPy array" in describe(value):
            remedy = "Pass the array as an argument, and index it."
        raise CompileError(f"a scalar is needed here, not {describe(value)}", pos, remedy)

    def convert(self, value: ir.Expr, type_: Type, pos: Pos) -> ir.Expr:
        """An implicit conversion, which `resolve` will allow or refuse."""
        if type_ is F16 and isinstance(value, ir.Const) and isinstance(value.type, Hole):
            return ir.Const(
                value.value, F16, pos
            )  # no open type ever becomes f16, but a literal can
        self.solver.flow(value.type, type_)
        return value if value.type is type_ else ir.Op("convert", (value,), type_, pos)

    def temporary(self, value: ir.Expr, pos: Pos) -> ir.Var:
        var = ir.Var(TEMPORARY, value.type, pos)
        self.note_constant(var, value)
        self.emit(ir.Assign(var, value, pos))
        return var

    def note_constant(self, var: ir.Var, value: ir.Expr) -> None:
        """Remember the one assignment that a variable has."""
        self.constants[var] = value
        if (number := self.known_integer(value)) is not None:
            self._integers[var] = number

    def known_integer(self, value: ir.Expr) -> known.Known | None:
        return known.evaluate(value, self._integers)

    def shared(self, value: ir.Expr, pos: Pos) -> ir.Expr:
        """The value in a form that may be mentioned twice without doubling in size."""
        return self.temporary(value, pos) if isinstance(value, ir.Op) else value

    def snapshot(self, value: Value, pos: Pos) -> Value:
        """The value as it is now, whatever is assigned next."""

        def keep(leaf: Value) -> Value:
            return self.temporary(leaf, pos) if isinstance(leaf, ir.Var | ir.Op) else leaf

        return map_leaves(value, keep)

    def copy(self, held: Value, value: Value, pos: Pos) -> None:
        """Assign every scalar of a value, all at once, to variables of the very same types."""
        pairs = [(a, b) for a, b in zip(leaves(held), leaves(value), strict=True) if a is not b]
        self.spend(pos, len(pairs))
        for var, new in [(a, self.snapshot(b, pos) if len(pairs) > 1 else b) for a, b in pairs]:
            assert isinstance(var, ir.Var)
            self.emit(ir.Assign(var, self.scalar(new, pos), pos))
