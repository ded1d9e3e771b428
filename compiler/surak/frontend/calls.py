"""Calls: of casts, of helpers, and of the functions that the compiler implements."""

import ast
from functools import partial
from types import FunctionType

from surak.errors import CompileError
from surak.frontend import (
    aggregates,
    annotations,
    expressions,
    helpers,
    intrinsics,
    operators,
    overloading,
    text,
)
from surak.frontend.draft import Draft
from surak.frontend.unsupported import NUMBAS, unsupported
from surak.frontend.values import Method, Static, Value, describe
from surak.ir.layout import Aggregate
from surak.lang.functions import Helper
from surak.lang.records import declaration_of
from surak.position import Pos

_ARRAY_MAKERS = ("array", "empty", "full", "ones", "zeros")
_INSTEAD = {
    "absolute": "Use abs.",
    "clip": "Write min(max(x, low), high).",
    "maximum": "Use max.",
    "minimum": "Use min.",
    "sum": "Add the items up in a `for` loop.",
    "where": "Write `a if condition else b`.",
}


def call(draft: Draft, node: ast.Call) -> Value:
    callee, pos = expressions.value(draft, node.func), draft.pos(node)
    function = callee.value if isinstance(callee, Static) else None
    if function is print:
        return text.print_call(draft, node)
    if isinstance(function, Helper):
        return helpers.call(draft, function, *arguments(draft, node), pos)
    if isinstance(function, Method):
        return call_method(draft, function, *arguments(draft, node), pos)
    if isinstance(function, type) and declaration_of(function):
        function = annotations.record_type(function, pos)
    if isinstance(function, Aggregate) and function.form == "record":
        return aggregates.construct(draft, function, *arguments(draft, node), pos)
    handler, type_ = intrinsics.handler_of(function), annotations.scalar_type(function)
    if not (handler or type_):
        raise _not_callable(draft, node, callee)
    (args, keywords), name = arguments(draft, node), draft.pos(node.func).snippet
    if keywords:
        raise CompileError(f"`{name}` takes no keyword", pos, "Pass the arguments by position.")
    if handler:
        return handler.apply(draft, name, args, pos)
    if len(args) != 1:
        raise CompileError(f"`{name}` casts one value", pos, f"Write {name}(x).")
    assert type_ is not None
    number = overloading.apply(draft, "float", args, pos) if type_.is_float else None
    return operators.cast(draft, number or args[0], type_, pos)


def call_method(
    draft: Draft, method: Method, args: list[Value], keywords: dict[str, Value], pos: Pos
) -> Value:
    each = [
        (holds, partial(helpers.call, draft, helper, [record, *args], keywords, pos))
        for holds, helper, record in method.choices
    ]
    return expressions.first_of(draft, list(each), pos)


def arguments(draft: Draft, node: ast.Call) -> tuple[list[Value], dict[str, Value]]:
    args, keywords = [expressions.value(draft, arg) for arg in node.args], {}
    for keyword in node.keywords:
        if keyword.arg is None:
            raise unsupported(ast.Starred(keyword.value), draft.pos(keyword))
        keywords[keyword.arg] = expressions.value(draft, keyword.value)
    return args, keywords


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
    elif _is_from(function, "numba"):
        remedy = NUMBAS
    elif _is_from(function, "numpy") and short.removesuffix("_like") in _ARRAY_MAKERS:
        remedy = "Declare an array with sk.local(T, n) or sk.shared(T, n), or pass one in."
    elif isinstance(function, FunctionType):
        remedy = f"Mark `{short}` with @sk.func, or compute the value outside the kernel."
    elif isinstance(function, type) and function.__module__ != "builtins":
        remedy = f"Mark `{short}` with @sk.record, or use one of the scalar types."
    elif short in intrinsics.BY_NAME:
        remedy = f"Use sk.{short}."
    elif short in _INSTEAD:
        remedy = _INSTEAD[short]
    else:
        remedy = "Compute it outside the kernel. docs/language.md lists what a kernel can call."
    return draft.error(f"`{name}` cannot be called in a kernel", node.func, remedy)


def _is_from(function: object, package: str) -> bool:
    """A wrapper takes the module of what it wraps, so its class is asked too."""
    modules = getattr(function, "__module__", None), type(function).__module__
    return any(str(module).partition(".")[0] == package for module in modules)
