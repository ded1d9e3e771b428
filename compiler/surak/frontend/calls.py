"""Calls: of casts, of helpers, and of the functions that the compiler implements."""

import ast
import inspect
from types import FunctionType

from surak.errors import CompileError
from surak.frontend import (
    annotations,
    bindings,
    expressions,
    intrinsics,
    operators,
    source,
    statements,
    text,
    toplevel,
)
from surak.frontend.draft import Draft, Scope, meet
from surak.frontend.unsupported import unsupported
from surak.frontend.values import NONE, TEMPORARY, Static, Value, describe, of_python
from surak.ir import nodes as ir
from surak.lang.functions import Helper
from surak.position import Pos


def call(draft: Draft, node: ast.Call) -> Value:
    callee, pos = expressions.value(draft, node.func), draft.pos(node)
    function = callee.value if isinstance(callee, Static) else None
    if function is print:
        return text.print_call(draft, node)
    handler = intrinsics.handler_of(function)
    type_ = annotations.scalar_type(function)
    if not (handler or type_ or isinstance(function, Helper)):
        raise _not_callable(draft, node, callee)
    args = [expressions.value(draft, arg) for arg in node.args]
    keywords = _keywords(draft, node)
    if isinstance(function, Helper):
        return _helper(draft, function, args, keywords, pos)
    name = draft.pos(node.func).snippet
    if keywords:
        raise CompileError(f"`{name}` takes no keyword", pos, "Pass the arguments by position.")
    if handler:
        return handler.apply(draft, name, args, pos)
    if len(args) != 1:
        raise CompileError(f"`{name}` casts one value", pos, f"Write {name}(x).")
    assert type_ is not None
    return operators.cast(draft, args[0], type_, pos)


def _keywords(draft: Draft, node: ast.Call) -> dict[str, Value]:
    keywords = {}
    for keyword in node.keywords:
        if keyword.arg is None:
            raise unsupported(ast.Starred(keyword.value), draft.pos(keyword))
        keywords[keyword.arg] = expressions.value(draft, keyword.value)
    return keywords


def _not_callable(draft: Draft, node: ast.Call, callee: Value) -> CompileError:
    name = draft.pos(node.func).snippet
    function = callee.value if isinstance(callee, Static) else None
    short = str(getattr(function, "__name__", ""))
    if not (callable(function) or hasattr(function, "over")):
        cause = f"`{name}` is {describe(callee)}, which cannot be called"
        return draft.error(cause, node.func, "Index arrays with [ ], and multiply with *.")
    if function is range:
        remedy = "`range` can only follow `for ... in`."
    elif hasattr(function, "over"):
        remedy = "A kernel cannot launch another. Move the common code to an @sk.func helper."
    elif isinstance(function, FunctionType):
        remedy = f"Mark `{short}` with @sk.func, or compute the value outside the kernel."
    elif short in intrinsics.BY_NAME:
        remedy = f"Use sk.{short}."
    else:
        remedy = "Compute it outside the kernel. docs/language.md lists what a kernel can call."
    return draft.error(f"`{name}` cannot be called in a kernel", node.func, remedy)


def _helper(
    draft: Draft,
    helper: Helper[..., object],
    args: list[Value],
    keywords: dict[str, Value],
    pos: Pos,
) -> Value:
    if helper.rare:
        return _out_of_line(draft, helper, args, pos)
    scope = Scope(source.read(helper.definition), pos, draft.scope)
    name = scope.source.tree.name
    _refuse_recursion(scope, pos)
    _pass_arguments(draft, scope, _match_arguments(scope, args, keywords, pos), pos)
    caller, draft.scope = draft.scope, scope
    with draft.aside() as body:
        statements.body(draft, scope.source.tree.body)
        if scope.assigned is not None:
            statements.give_result(draft, NONE, draft.pos(scope.source.tree), at_end=True)
    draft.scope = caller
    if meet([scope.assigned, *scope.returns.arrivals]) is None:
        raise CompileError(f"`{name}` never returns", pos, "Give its loop a way out.")
    draft.emit(ir.Block(scope.returns.label, tuple(body), pos))
    return NONE if scope.result is None else scope.result


def _refuse_recursion(scope: Scope, pos: Pos) -> None:
    outer = scope.parent
    while outer is not None:
        if outer.source.definition is scope.source.definition:
            cause = f"`{scope.source.tree.name}` calls itself, and a kernel has no call stack"
            raise CompileError(cause, pos, "Write the recursion as a loop.")
        outer = outer.parent


def _match_arguments(
    scope: Scope, args: list[Value], keywords: dict[str, Value], pos: Pos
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
    return {
        name: given[name] if name in given else of_python(parameter.default)
        for name, parameter in signature.parameters.items()
    }


def _pass_arguments(draft: Draft, scope: Scope, arguments: dict[str, Value], pos: Pos) -> None:
    # Arrays go first, because their element types fix the type variables.
    for name in sorted(arguments, key=lambda name: not isinstance(arguments[name], ir.Array)):
        value = arguments[name]
        declared = annotations.declared(scope.source, name)
        annotation = annotations.read(
            declared, scope.source, scope.source.pos(scope.source.tree, pos)
        )
        held = scope.names[name] = bindings.annotated_slot(
            draft, scope, name, annotation, value, pos
        )
        bindings.fill(draft, held, value, name, pos, first=True)
        bindings.note_constant(draft, scope, name)
    scope.assigned = scope.maybe_assigned = frozenset(arguments)


def _out_of_line(draft: Draft, helper: Helper[..., object], args: list[Value], pos: Pos) -> Value:
    callee = toplevel.compile_function(helper)
    pairs = zip(args, callee.params, strict=True)
    operands = tuple(draft.convert(draft.scalar(arg, pos), p.type, pos) for arg, p in pairs)
    result = ir.Var(TEMPORARY, callee.result.type, pos)
    draft.emit(ir.Call(result, callee, operands, pos))
    return result
