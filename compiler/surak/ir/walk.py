"""Traversing and rebuilding the IR."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from surak.ir import nodes as ir
from surak.ir.nodes import Body, Expr, Label, Op, Stmt, Var

S = TypeVar("S", bound=Stmt)

_OPERAND_FIELDS: dict[type, tuple[str, ...]] = {
    ir.Assign: ("value",),
    ir.Load: ("index",),
    ir.Store: ("index", "value"),
    ir.Atomic: ("index", "args"),
    ir.Call: ("args",),
    ir.Barrier: ("args",),
    ir.Subgroup: ("args",),
    ir.Check: ("condition", "values"),
    ir.Print: ("values",),
    ir.If: ("condition",),
    ir.For: ("start", "stop", "step"),
}


def bodies(stmt: Stmt) -> tuple[Body, ...]:
    if isinstance(stmt, ir.If):
        return stmt.then, stmt.otherwise
    return (stmt.body,) if isinstance(stmt, ir.Labelled) else ()


def statements(body: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement at any depth, in source order."""
    pending = list(body)[::-1]
    while pending:
        stmt = pending.pop()
        yield stmt
        for inner in reversed(bodies(stmt)):
            pending.extend(reversed(inner))


def find(body: Iterable[Stmt], kind: type[S]) -> list[S]:
    return [stmt for stmt in statements(body) if isinstance(stmt, kind)]


def numbered(body: Body) -> dict[Stmt, int]:
    """A number for each statement, which is the same wherever the kernel's text is."""
    return {stmt: number for number, stmt in enumerate(dict.fromkeys(statements(body)))}


def operands(stmt: Stmt) -> list[Expr]:
    """The expressions that a statement evaluates itself, leaving out those of its bodies."""
    found: list[Expr] = []
    for name in _OPERAND_FIELDS.get(type(stmt), ()):
        value = getattr(stmt, name)
        found.extend(value if isinstance(value, tuple) else (value,))
    return found


def subexpressions(*roots: Expr) -> Iterator[Expr]:
    pending = list(roots)
    while pending:
        expr = pending.pop()
        yield expr
        if isinstance(expr, Op):
            pending.extend(expr.args)


def expressions(body: Iterable[Stmt]) -> Iterator[Expr]:
    """Every expression and subexpression at any depth."""
    for stmt in statements(body):
        yield from subexpressions(*operands(stmt))


def size(*roots: Expr) -> int:
    """The number of operations."""
    return sum(isinstance(expr, Op) for expr in subexpressions(*roots))


def variables(*roots: Expr) -> list[Var]:
    return [expr for expr in subexpressions(*roots) if isinstance(expr, Var)]


def target(stmt: Stmt) -> Var | None:
    """The variable that a statement assigns itself."""
    return stmt.counter if isinstance(stmt, ir.For) else getattr(stmt, "target", None)


def assigned(body: Iterable[Stmt]) -> dict[Var, int]:
    """How many statements assign each variable, in order of first assignment."""
    counts: dict[Var, int] = {}
    for stmt in statements(body):
        if (var := target(stmt)) is not None:
            counts[var] = counts.get(var, 0) + 1
    return counts


def escapes(body: Iterable[Stmt]) -> list[Label]:
    """The labels outside a body that it may exit to."""
    inside: set[Label] = set()
    found: dict[Label, None] = {}
    for stmt in statements(body):
        if isinstance(stmt, ir.Labelled):
            inside.add(stmt.label)
        elif isinstance(stmt, ir.Exit) and stmt.label not in inside:
            found[stmt.label] = None
    return list(found)


def falls_through(body: Body) -> bool:
    """Whether control may reach the end of a body that has no dead code after its exits."""
    match body[-1] if body else None:
        case ir.Exit():
            return False
        case ir.If(then=then, otherwise=otherwise):
            return falls_through(then) or falls_through(otherwise)
        case ir.Block(label=label, body=inner):
            return falls_through(inner) or label in escapes(inner)
        case ir.Loop(label=label, body=inner):
            return label in escapes(inner)
    return True


def map_operands(stmt: S, change: Callable[[Expr], Expr]) -> S:
    changes: dict[str, Any] = {}
    for name in _OPERAND_FIELDS.get(type(stmt), ()):
        value = getattr(stmt, name)
        changes[name] = tuple(map(change, value)) if isinstance(value, tuple) else change(value)
    return replace(stmt, **changes) if changes else stmt


def map_bodies(stmt: Stmt, change: Callable[[Body], Body]) -> Stmt:
    if isinstance(stmt, ir.If):
        return replace(stmt, then=change(stmt.then), otherwise=change(stmt.otherwise))
    return replace(stmt, body=change(stmt.body)) if isinstance(stmt, ir.Labelled) else stmt


def with_args(expr: Op, args: tuple[Expr, ...]) -> Op:
    return Op(expr.name, args, expr.type, expr.pos, expr.relaxed)


def map_expr(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Rebuild an expression from the leaves up."""
    if isinstance(expr, Op):
        expr = with_args(expr, tuple([map_expr(arg, change) for arg in expr.args]))
    return change(expr)


def map_body(body: Body, change: Callable[[Stmt], Iterable[Stmt]]) -> Body:
    """Rebuild a body from the inside out; each statement becomes any number of statements."""
    result: list[Stmt] = []
    for stmt in body:
        result.extend(change(map_bodies(stmt, lambda inner: map_body(inner, change))))
    return tuple(result)


def map_expressions(body: Body, change: Callable[[Expr], Expr]) -> Body:
    return map_body(body, lambda stmt: [map_operands(stmt, lambda e: map_expr(e, change))])


def substitute(expr: Expr, values: Mapping[Var, Expr]) -> Expr:
    return map_expr(expr, lambda e: values.get(e, e) if isinstance(e, Var) else e)


def rename(body: Body, names: Mapping[Any, Any]) -> Body:
    """Replace variables, arrays and labels, wherever they are defined or used."""

    def in_expr(expr: Expr) -> Expr:
        if isinstance(expr, ir.Extent):
            return replace(expr, array=names.get(expr.array, expr.array))
        return names.get(expr, expr) if isinstance(expr, Var) else expr

    def in_stmt(stmt: Stmt) -> list[Stmt]:
        parts = {
            name: getattr(stmt, name, None) for name in ("target", "counter", "array", "label")
        }
        changes = {name: names[part] for name, part in parts.items() if part in names}
        return [map_operands(replace(stmt, **changes), lambda e: map_expr(e, in_expr))]

    return map_body(body, in_stmt)
