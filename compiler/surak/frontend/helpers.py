"""Calling a helper: by inlining it, by looping if it calls itself last, or out of line."""

import ast
import contextlib
import inspect
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from surak.errors import CompileError
from surak.frontend import (
    aggregates,
    annotations,
    bindings,
    calls,
    control,
    expressions,
    source,
    statements,
    toplevel,
)
from surak.frontend.annotations import Names
from surak.frontend.draft import Draft, Scope, Target, meet
from surak.frontend.infer import Hole
from surak.frontend.unsupported import unsupported
from surak.frontend.values import (
    NONE,
    TEMPORARY,
    Compound,
    Static,
    Value,
    is_literal,
    is_scalar,
    leaves,
    map_leaves,
)
from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.messages import message
from surak.lang.functions import AsWritten, Helper
from surak.position import Pos

_Helper = Helper[..., object]


def call(
    draft: Draft, helper: _Helper, args: list[Value], keywords: dict[str, Value], pos: Pos
) -> Value:
    scope = Scope(source.read(helper.definition), pos, draft.scope)
    arguments = _match_arguments(draft, scope, args, keywords, pos)
    if helper.rare or helper.native:
        return _out_of_line(draft, helper, list(arguments.values()), pos)
    under_way = [outer for outer in _callers(scope) if outer.source.definition is helper.definition]
    if len(under_way) >= helper.depth:
        return _too_deep(draft, helper, under_way, pos)
    scope.is_as_written = draft.scope.is_as_written or isinstance(helper, AsWritten)
    scope.tail_calls = frozenset(_tail_calls(draft, helper, scope.source))
    scope.again = Target(ir.Label("again")) if scope.tail_calls else None
    _pass_arguments(draft, scope, arguments, pos)
    return _inline(draft, scope, pos)


def _callers(scope: Scope) -> Iterator[Scope]:
    while scope.parent is not None:
        scope = scope.parent
        yield scope


def _inline(draft: Draft, scope: Scope, pos: Pos) -> Value:
    tree = scope.source.tree

    def once() -> None:
        statements.body(draft, tree.body)
        if scope.assigned is not None:
            statements.give_result(draft, NONE, draft.pos(tree), at_end=True)
            if scope.again is not None:
                control.jump(draft, scope.returns, pos)

    caller, draft.scope = draft.scope, scope
    with draft.aside() as body:
        control.block(draft, scope.again or Target(ir.Label("unused")), once, pos)
    draft.scope = caller
    if scope.again is not None and scope.again.arrivals:
        body, scope.assigned = [ir.Loop(ir.Label("calls"), tuple(body), pos)], None
    if meet([scope.assigned, *scope.returns.arrivals]) is None:
        raise CompileError(f"`{tree.name}` never returns", pos, "Give it a way out.")
    draft.emit(ir.Block(scope.returns.label, tuple(body), pos))
    if scope.result is None or (isinstance(scope.result, Static) and scope.result.value is None):
        _refuse_lost_change(scope, pos)
        return NONE
    return scope.result


def _refuse_lost_change(scope: Scope, pos: Pos) -> None:
    """In Python a helper can change its caller's record. Here it would only change a copy."""
    arguments = scope.source.tree.args
    names = {arg.arg for arg in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)}
    for node in ast.walk(scope.source.tree):
        if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
            root: ast.expr = node
            while isinstance(root, ast.Attribute | ast.Subscript):
                root = root.value
            name = root.id if isinstance(root, ast.Name) else ""
            if name in names and isinstance(scope.names[name], Compound) and _is_write_only(scope):
                cause = f"`{name}` is a copy, so the caller would never see this change"
                remedy = "Return the changed record, or pass its array and index."
                raise CompileError(cause, scope.source.pos(node, pos), remedy)


def _is_write_only(scope: Scope) -> bool:
    """Whether the helper has no array and no print through which the change could show."""
    has_array = any(
        isinstance(leaf, ir.Array) for held in scope.names.values() for leaf in leaves(held)
    )
    prints = any(getattr(node, "id", "") == "print" for node in ast.walk(scope.source.tree))
    return not (has_array or prints)


def _match_arguments(
    draft: Draft, scope: Scope, args: list[Value], keywords: dict[str, Value], pos: Pos
) -> dict[str, Value]:
    tree = scope.source.tree
    if starred := tree.args.vararg or tree.args.kwarg:
        raise unsupported(ast.Starred(ast.Constant(None)), scope.source.pos(starred, pos))
    signature = inspect.signature(scope.source.definition.function, follow_wrapped=False)
    try:
        given = signature.bind(*args, **keywords).arguments
    except TypeError as error:
        remedy = f"Call it as {tree.name}({', '.join(signature.parameters)})."
        raise CompileError(f"`{tree.name}`: {error}", pos, remedy) from None
    written = (*tree.args.posonlyargs, *tree.args.args, *tree.args.kwonlyargs)
    return {
        node.arg: given[name] if name in given else aggregates.lift(draft, parameter.default, pos)
        for node, (name, parameter) in zip(written, signature.parameters.items(), strict=True)
    }


def _annotation(scope: Scope, name: str, pos: Pos) -> annotations.Annotation:
    where = scope.source.pos(scope.source.tree, pos)
    declared = annotations.declared(scope.source, name, where)
    return None if declared is None else annotations.read(declared, Names.of(scope.source), where)


def _pass_arguments(draft: Draft, scope: Scope, arguments: dict[str, Value], pos: Pos) -> None:
    # Arrays and then typed values go first, because they fix the type variables.
    ranks = {n: (not isinstance(v, ir.Array)) + is_literal(v) for n, v in arguments.items()}
    for name in sorted(arguments, key=ranks.__getitem__):
        value, annotation = arguments[name], _annotation(scope, name, pos)
        if annotation is None and isinstance(value, Static) and scope.is_assigned_once(name):
            scope.names[name] = replace(value, was_passed=True)  # a literal stays one, as in Python
            continue
        scope.names[name] = bindings.annotated_slot(draft, scope, name, annotation, value, pos)
        bindings.fill(draft, scope.names[name], value, name, pos, first=True)
        bindings.note_constant(draft, scope, name)
    scope.assigned = scope.maybe_assigned = frozenset(arguments)


def _tail_calls(draft: Draft, helper: _Helper, origin: source.Source) -> list[ast.AST]:
    """The helper's calls of itself after which it only returns, and the choices that hold them."""

    def within(node: ast.expr | None) -> list[ast.AST]:
        if isinstance(node, ast.IfExp):
            inner = within(node.body) + within(node.orelse)
            return [node, *inner] if inner else []
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            return []
        if node.func.id != origin.tree.name or node.func.id in origin.stores:
            return []
        return [node] * (draft.captures.name(helper.definition.function, node.func.id) is helper)

    def at_end(body: list[ast.stmt]) -> list[ast.AST]:
        match body[-1] if body else None:
            case ast.Expr(value):
                return within(value)
            case ast.If(_, then, otherwise):
                return at_end(then) + at_end(otherwise)
            case ast.Match(_, cases):
                return [found for case in cases for found in at_end(case.body)]
        return []

    def before_bare_returns() -> Iterator[ast.AST]:
        for node in ast.walk(origin.tree):
            for block in (getattr(node, name, None) for name in ("body", "orelse")):
                for k, stmt in enumerate(block if isinstance(block, list) else ()):
                    yield from at_end(block[:k]) if isinstance(stmt, ast.Return) else ()  # type: ignore[index]

    returned = [node.value for node in origin.returns]
    is_void = all(value is None for value in returned)
    found = [call for value in returned for call in within(value)]
    return [*found, *at_end(origin.tree.body), *before_bare_returns()] if is_void else found


def tail_call(draft: Draft, node: ast.Call) -> Value | None:
    """Start the helper again with new arguments. With other arrays, it must be a call after all."""
    scope, pos = draft.scope, draft.pos(node)
    args, keywords = calls.arguments(draft, node)
    arguments = _match_arguments(draft, scope, args, keywords, pos)
    if not all(_can_hold(scope.names[name], value) for name, value in arguments.items()):
        helper = draft.captures.name(scope.source.definition.function, scope.source.tree.name)
        return call(draft, helper, args, keywords, pos)
    for name, value in [(name, draft.snapshot(value, pos)) for name, value in arguments.items()]:
        bindings.fill(draft, scope.names[name], value, name, pos, first=False)
    assert scope.again is not None
    control.jump(draft, scope.again, pos)
    return None


def _can_hold(held: Value, value: Value) -> bool:
    def fixed(thing: Value) -> list[int]:
        others = [leaf for leaf in leaves(thing) if not is_scalar(leaf)]
        return [id(leaf.value if isinstance(leaf, Static) else leaf) for leaf in others]

    return fixed(held) == fixed(value)


def _too_deep(draft: Draft, helper: _Helper, under_way: list[Scope], pos: Pos) -> Value:
    """A call past the helper's depth is a fault if it is ever made. Its result is never used."""
    name = under_way[0].source.tree.name
    cause = f"`{name}` recurses more than {helper.depth} deep"
    remedy = "Raise the budget with @sk.func(depth=n), make the call a tail call, or write a loop."
    draft.emit(ir.Check(build.FALSE, message(cause, (), pos, remedy), (), pos))
    earlier = next((scope.result for scope in under_way if scope.result is not None), None)
    if earlier is not None:
        return map_leaves(earlier, partial(_blank, pos))
    if all(node.value is None for node in under_way[0].source.returns):
        return NONE
    annotation = _annotation(under_way[0], "return", pos)
    if isinstance(annotation, TypeVar):
        annotation = under_way[0].type_variables.get(annotation)
    if annotation is None or isinstance(annotation, Hole):
        return _like_a_base_case(draft, under_way[0], pos)
    return aggregates.zero(annotations.as_type(annotation, pos))


def _like_a_base_case(draft: Draft, scope: Scope, pos: Pos) -> Value:
    """Zeros in the shape of a result that calls no helper, or else a plain zero."""
    function, pending = scope.source.definition.function, [r.value for r in scope.source.returns]
    while pending and draft.scope is scope:
        node = pending.pop()
        if isinstance(node, ast.IfExp):
            pending += [node.body, node.orelse]
        elif node is not None:
            names = (n.id for n in ast.walk(node) if isinstance(n, ast.Name))
            if not any(isinstance(draft.captures.name(function, n), Helper) for n in names):
                with contextlib.suppress(CompileError), draft.aside():
                    return map_leaves(expressions.value(draft, node), partial(_blank, pos))
    return Static(0)


def _blank(pos: Pos, leaf: Value) -> Value:
    return ir.Op("cast", (build.FALSE,), leaf.type, pos) if isinstance(leaf, ir.Expr) else leaf


def _out_of_line(draft: Draft, helper: _Helper, args: list[Value], pos: Pos) -> Value:
    callee = (
        toplevel.library_function(helper)
        if helper.rare
        else toplevel.native_function(helper, draft)
    )
    pairs = zip(args, callee.params, strict=True)
    operands = tuple(draft.convert(draft.scalar(arg, pos), p.type, pos) for arg, p in pairs)
    result = ir.Var(TEMPORARY, callee.result.type, pos)
    draft.emit(ir.Call(result, callee, operands, pos))
    return result
