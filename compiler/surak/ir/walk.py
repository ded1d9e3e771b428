"""Traversing and rebuilding the IR."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from operator import is_
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from surak.ir import nodes as ir
from surak.ir.nodes import Body, Expr, Label, Op, Stmt, Var

S = TypeVar("S", bound=Stmt)
T = TypeVar("T")

_LABELLED = ir.Block, ir.Loop, ir.For
_NESTING = frozenset((ir.If, *_LABELLED))

# A walk asks about each level of a nest in turn, so the answers last as long as the statements.
_assignments: WeakKeyDictionary[Stmt, dict[Var, int]] = WeakKeyDictionary()
_escapes: WeakKeyDictionary[Stmt, dict[Label, None]] = WeakKeyDictionary()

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
    return (stmt.body,) if isinstance(stmt, _LABELLED) else ()


def statements(body: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement at any depth, in source order."""
    pending = list(body)[::-1]
    while pending:
        stmt = pending.pop()
        yield stmt
        if type(stmt) in _NESTING:
            for inner in reversed(bodies(stmt)):
                pending += inner[::-1]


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
    found, pending = [], list(roots)
    while pending:
        expr = pending.pop()
        if type(expr) is Var:
            found.append(expr)
        elif type(expr) is Op:
            pending += expr.args
    return found


def target(stmt: Stmt) -> Var | None:
    """The variable that a statement assigns itself."""
    return stmt.counter if isinstance(stmt, ir.For) else getattr(stmt, "target", None)


def assigned(body: Iterable[Stmt]) -> dict[Var, int]:
    """How many statements assign each variable, in order of first assignment."""
    counts: dict[Var, int] = {}
    for stmt in body:
        if type(stmt) in _NESTING:
            inner = _assigned_by(stmt)
            again = {var: counts[var] + inner[var] for var in counts.keys() & inner.keys()}
            counts.update(inner)
            counts.update(again)
        elif (var := target(stmt)) is not None:
            counts[var] = counts.get(var, 0) + 1
    return counts


def _assigned_by(stmt: Stmt) -> dict[Var, int]:
    if (counts := _assignments.get(stmt)) is None:
        counts = assigned(inner for body in bodies(stmt) for inner in body)
        if isinstance(stmt, ir.For):
            counts = {stmt.counter: 1 + counts.pop(stmt.counter, 0), **counts}
        _assignments[stmt] = counts
    return counts


def escapes(body: Iterable[Stmt]) -> list[Label]:
    """The labels outside a body that it may exit to."""
    found: dict[Label, None] = {}
    for stmt in body:
        if type(stmt) in _NESTING:
            found.update(_escapes_of(stmt))
        elif isinstance(stmt, ir.Exit):
            found[stmt.label] = None
    return list(found)


def _escapes_of(stmt: Stmt) -> dict[Label, None]:
    if (found := _escapes.get(stmt)) is None:
        found = dict.fromkeys(escapes(inner for body in bodies(stmt) for inner in body))
        if isinstance(stmt, _LABELLED):
            found.pop(stmt.label, None)
        _escapes[stmt] = found
    return found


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
    """Here and below, what nothing changes in stays the same object, which spares rebuilding it."""
    changes: dict[str, Any] = {}
    for name in _OPERAND_FIELDS.get(type(stmt), ()):
        old = getattr(stmt, name)
        new = _kept(old, [change(e) for e in old]) if type(old) is tuple else change(old)
        if new is not old:
            changes[name] = new
    return _with(stmt, changes) if changes else stmt


def map_bodies(stmt: Stmt, change: Callable[[Body], Body]) -> Stmt:
    if type(stmt) is ir.If:
        then, otherwise = change(stmt.then), change(stmt.otherwise)
        is_same = then is stmt.then and otherwise is stmt.otherwise
        return stmt if is_same else ir.If(stmt.condition, then, otherwise, stmt.pos)
    if isinstance(stmt, _LABELLED) and (body := change(stmt.body)) is not stmt.body:
        return _with(stmt, {"body": body})
    return stmt


def with_args(expr: Op, args: list[Expr]) -> Op:
    if all(map(is_, args, expr.args)):
        return expr
    return Op(expr.name, tuple(args), expr.type, expr.pos, expr.relaxed)


def map_expr(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Rebuild an expression from the leaves up."""
    if type(expr) is Op:
        expr = with_args(expr, [map_expr(arg, change) for arg in expr.args])
    return change(expr)


def _kept(old: tuple[T, ...], new: list[T]) -> tuple[T, ...]:
    return old if len(new) == len(old) and all(map(is_, new, old)) else tuple(new)


def _with(stmt: S, changes: dict[str, Any]) -> S:
    """As `dataclasses.replace`, at a third of the cost."""
    names = stmt.__match_args__
    fields = [changes[name] if name in changes else getattr(stmt, name) for name in names]
    return type(stmt)(*fields)


def map_body(body: Body, change: Callable[[Stmt], Iterable[Stmt]]) -> Body:
    """Rebuild a body from the inside out; each statement becomes any number of statements."""

    def rebuilt(body: Body) -> Body:
        result: list[Stmt] = []
        for stmt in body:
            result += change(map_bodies(stmt, rebuilt) if type(stmt) in _NESTING else stmt)
        return _kept(body, result)

    return rebuilt(body)


def map_expressions(body: Body, change: Callable[[Expr], Expr]) -> Body:
    def whole(expr: Expr) -> Expr:
        return map_expr(expr, change)

    return map_body(body, lambda stmt: (map_operands(stmt, whole),))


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
