"""Python statements."""

import ast
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from surak.errors import CompileError
from surak.frontend import (
    aggregates,
    annotations,
    bindings,
    control,
    expressions,
    helpers,
    places,
    text,
)
from surak.frontend.annotations import Names
from surak.frontend.draft import Draft
from surak.frontend.unsupported import unsupported
from surak.frontend.values import Static, Value, describe
from surak.ir import nodes as ir
from surak.position import Pos


def body(draft: Draft, nodes: list[ast.stmt]) -> None:
    for node in nodes:
        if draft.scope.assigned is None:
            return
        handler = _HANDLERS.get(type(node))
        if handler is None:
            raise unsupported(node, draft.pos(node))
        with draft.inside(node):
            handler(draft, node)


def _assign(draft: Draft, node: ast.Assign) -> None:
    _name_arrays(draft, node.targets[0], node.value)
    value = expressions.value(draft, node.value)
    if len(node.targets) > 1 or isinstance(node.targets[0], ast.Tuple | ast.List):
        value = draft.snapshot(value, draft.pos(node.value))
    for target in node.targets:
        assign_to(draft, target, value)


def _name_arrays(draft: Draft, target: ast.expr, source: ast.expr) -> None:
    """Let `tile = sk.shared(...)` call its array `tile` in messages."""
    if isinstance(target, ast.Name) and isinstance(source, ast.Call):
        draft.array_names[draft.pos(source)] = target.id
    elif isinstance(target, ast.Tuple) and isinstance(source, ast.Tuple):
        for pair in zip(target.elts, source.elts, strict=False):
            _name_arrays(draft, *pair)


def assign_to(draft: Draft, target: ast.expr, value: Value) -> None:
    pos = draft.pos(target)
    if isinstance(target, ast.Tuple | ast.List):
        items = aggregates.items(draft, value, pos)
        if items is None or len(items) != len(target.elts):
            cause = f"{describe(items or value)} cannot be unpacked into {len(target.elts)} names"
            raise CompileError(cause, pos, "Give one name for each item of a tuple.")
        for part, item in zip(target.elts, items, strict=True):
            assign_to(draft, part, item)
    else:
        places.locate(draft, target).set(value)


def _augmented(draft: Draft, node: ast.AugAssign) -> None:
    place = places.locate(draft, node.target)
    old = place.get()
    place.set(expressions.binary(draft, node.op, old, expressions.value(draft, node.value), node))


def _annotated(draft: Draft, node: ast.AnnAssign) -> None:
    value = None
    if node.value is not None:
        _name_arrays(draft, node.target, node.value)
        value = expressions.value(draft, node.value)
    if isinstance(node.target, ast.Name):
        bindings.declare(draft, node.target.id, node.annotation, value)
    if value is not None:
        assign_to(draft, node.target, value)


def _expression(draft: Draft, node: ast.Expr) -> None:
    if node.value in draft.scope.tail_calls:
        return _return(draft, node)
    value = expressions.value(draft, node.value)
    if isinstance(value, Static) and callable(value.value):
        name = draft.pos(node).snippet
        raise draft.error(f"`{name}` is named but not called", node, f"Write {name}().")
    draft.snapshot(value, draft.pos(node))  # unused, but its types are still checked
    return None


def _return(draft: Draft, node: ast.Return | ast.Expr) -> None:
    _return_value(draft, node.value, draft.pos(node))


def _return_value(draft: Draft, node: ast.expr | None, pos: Pos) -> None:
    is_tail = node in draft.scope.tail_calls
    if is_tail and isinstance(node, ast.IfExp):
        yes, no = (partial(_return_value, draft, arm, pos) for arm in (node.body, node.orelse))
        control.branch(
            draft, expressions.condition(draft, node.test), yes, no, draft.pos(node.test)
        )
        return
    if is_tail and isinstance(node, ast.Call):
        value = helpers.tail_call(draft, node)
    else:
        value = Static(None) if node is None else expressions.value(draft, node)
    if value is not None:
        give_result(draft, value, pos)
        control.jump(draft, draft.scope.returns, pos)


def give_result(draft: Draft, value: Value, pos: Pos, *, at_end: bool = False) -> None:
    """Hand a value to the caller: by `return`, or None `at_end` of the function."""
    scope = draft.scope
    name = scope.source.tree.name
    declared = annotations.declared(scope.source, "return", pos)
    is_none = isinstance(value, Static) and value.value is None
    if declared is not inspect.Parameter.empty:
        wants_none = declared is None
    elif scope.result is None:
        wants_none = is_none
    else:
        wants_none = isinstance(scope.result, Static) and scope.result.value is None
    if is_none and not wants_none:
        cause = f"`{name}` may {'reach its end' if at_end else 'return'} without a value"
        raise CompileError(cause, pos, "Return a value on every path.")
    if wants_none and not is_none:
        remedy = "Return a value on every path of a helper. A kernel writes its results to arrays."
        raise CompileError(f"`{name}` returns nothing, so it cannot give a value here", pos, remedy)
    _refuse_escape(draft, value, pos)
    if scope.result is None:
        annotation = None if is_none else annotations.read(declared, Names.of(scope.source), pos)
        scope.result = bindings.annotated_slot(draft, scope, f"{name}()", annotation, value, pos)
    bindings.fill(draft, scope.result, value, f"{name}()", pos, first=True)


def _refuse_escape(draft: Draft, value: Value, pos: Pos) -> None:
    if isinstance(value, tuple):
        for item in value:
            _refuse_escape(draft, item, pos)
    elif isinstance(value, ir.Array) and value in draft.scope.declared:
        raise CompileError(
            f"the {value.space} array `{value.name}` cannot leave the function that declared it",
            pos,
            "Declare it in the caller, and pass it in.",
        )


_HANDLERS: dict[type[ast.stmt], Callable[[Draft, Any], None]] = {
    ast.Assign: _assign,
    ast.AugAssign: _augmented,
    ast.AnnAssign: _annotated,
    ast.Expr: _expression,
    ast.Return: _return,
    ast.Pass: lambda draft, node: None,
    ast.Assert: lambda draft, node: text.assertion(draft, node),
    ast.If: lambda draft, node: control.if_statement(draft, node),
    ast.While: lambda draft, node: control.while_loop(draft, node),
    ast.For: lambda draft, node: control.for_loop(draft, node),
    ast.Match: lambda draft, node: control.match_statement(draft, node),
    ast.Break: lambda draft, node: control.jump(draft, draft.scope.loops[-1][0], draft.pos(node)),
    ast.Continue: lambda draft, node: control.jump(
        draft, draft.scope.loops[-1][1], draft.pos(node)
    ),
}
