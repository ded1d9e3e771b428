"""Compiling a whole kernel, or a whole function that stays out of line."""

import ast
import functools
import inspect
from collections.abc import Callable
from typing import TypeVar

from surak.errors import CompileError
from surak.frontend import annotations, declarations, parameters, resolve, source, statements
from surak.frontend.captures import Captures
from surak.frontend.draft import Draft, Options, Unions, Widened
from surak.frontend.parameters import Given
from surak.frontend.values import NONE
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.layout import Aggregate
from surak.ir.ops import SIZE_IDS
from surak.ir.types import Type
from surak.lang.functions import Definition, Helper

T = TypeVar("T")

_ON_THE_DEVICE = ir.Access | ir.Declare | ir.Print | ir.Sync


def compile_kernel(
    definition: Definition, options: Options, given: tuple[Given, ...], captures: Captures
) -> ir.Kernel:
    """The kernel's typed IR. `captures` is told of every outside name that it depends on."""
    return _walk(definition, options, captures, lambda draft: _kernel(draft, given))


def _walk(
    definition: Definition, options: Options, captures: Captures, go: Callable[[Draft], T]
) -> T:
    unions: Unions = {}
    while True:
        draft = Draft(source.read(definition), options, captures, unions)
        try:
            return go(draft)
        except Widened:
            continue
        except RecursionError:  # the source's own nesting is counted, but not that of its values
            cause = "a value here holds itself, or nests too deeply"
            raise CompileError(cause, draft.latest, "Use a flat tuple, or pass an array.") from None


def _kernel(draft: Draft, given: tuple[Given, ...]) -> ir.Kernel:
    origin = draft.scope.source
    tree, pos = origin.tree, draft.pos(origin.tree)
    if annotations.declared(origin, "return", pos) not in (None, inspect.Parameter.empty):
        remedy = "Annotate it `-> None`, and write results to an array argument."
        raise draft.error("a kernel returns nothing", tree.returns or tree, remedy)
    draft.scope.result = NONE
    parameters.bind(draft, parameters.read(origin), given)
    opening = _opening_length(tree.body)
    requires = _preconditions(draft, tree.body[:opening])
    body = _function_body(draft, tree.body[opening:])
    resolver = resolve.Resolver(draft)
    params = tuple(map(resolver.name, draft.parameters))
    requires, body = resolver.body(requires), resolver.body(body)
    return declarations.within_limits(
        ir.Kernel(tree.name, params, requires, body, draft.options.index_type, pos)
    )


def library_routine(name: str, type_: Type) -> ir.Function:
    from surak import mathlib  # loaded only by the kernels that need it

    return library_function(mathlib.ROUTINES[name, type_.name])


@functools.cache
def library_function(helper: Helper[..., object]) -> ir.Function:
    return _walk(helper.definition, Options(), Captures(), lambda draft: _function(draft, helper))


def native_function(helper: Helper[..., object], caller: Draft) -> ir.Function:
    if helper in caller.natives and caller.natives[helper] is None:
        cause = "a helper with native code cannot call itself"
        raise CompileError(cause, helper.definition.pos, "Write the recursion as a loop.")

    def compile_once(draft: Draft) -> ir.Function:
        draft.natives = caller.natives
        return _function(draft, helper)

    function = caller.natives.setdefault(helper, None)
    if function is None:
        options = Options(caller.options.index_type)
        function = caller.natives[helper] = _walk(
            helper.definition, options, caller.captures, compile_once
        )
    return function


def _function(draft: Draft, helper: Helper[..., object]) -> ir.Function:
    tree, declared = draft.scope.source.tree, parameters.read(draft.scope.source)
    remedy = "Annotate its parameters and result as scalars, and only compute with them."
    given = tuple(p.annotation for p in declared if isinstance(p.annotation, Type))
    if (
        tree.returns is None
        or len(given) < len(declared)
        or any(isinstance(type_, Aggregate) for type_ in given)
    ):
        raise draft.error(
            "a helper with native code takes and returns annotated scalars", tree, remedy
        )
    parameters.bind(draft, declared, given)
    body = _function_body(draft, tree.body)
    if draft.scope.assigned is not None or not isinstance(draft.scope.result, ir.Var):
        raise draft.error("a helper with native code returns one scalar", tree, remedy)
    resolver = resolve.Resolver(draft)
    body = resolver.body(body)
    for stmt in walk.statements(body):
        names_an_id = any(isinstance(e, ir.Id) for e in walk.subexpressions(*walk.operands(stmt)))
        if names_an_id or isinstance(stmt, _ON_THE_DEVICE | ir.Check):
            cause = "a helper with native code can use no memory or id, and nothing that may fault"
            raise CompileError(cause, stmt.pos, remedy)
    scalars = tuple(param for param in draft.parameters if isinstance(param, ir.Var))
    result, pos = resolver.name(draft.scope.result), draft.pos(tree)
    return ir.Function(tree.name, scalars, result, body, helper.rare, helper.native, pos)


def _opening_length(body: list[ast.stmt]) -> int:
    """How many statements the docstring and the opening asserts are."""
    for count, node in enumerate(body):
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not (is_text or isinstance(node, ast.Assert)):
            return count
    return len(body)


def _preconditions(draft: Draft, opening: list[ast.stmt]) -> ir.Body:
    """The opening asserts that the host can check. The others stay in the kernel's body."""
    requires: list[ir.Stmt] = []
    for node in opening:
        with draft.aside() as stmts:
            statements.body(draft, [node])
        (requires if _host_can_run(stmts) else draft.out).extend(stmts)
    return tuple(requires)


def _host_can_run(stmts: list[ir.Stmt]) -> bool:
    ids = [expr for expr in walk.expressions(stmts) if isinstance(expr, ir.Id)]
    pure = not any(isinstance(stmt, _ON_THE_DEVICE) for stmt in walk.statements(stmts))
    return pure and all(expr.kind in SIZE_IDS for expr in ids)


def _function_body(draft: Draft, nodes: list[ast.stmt]) -> ir.Body:
    scope = draft.scope
    parameters.copy_to_variables(draft)
    statements.body(draft, nodes)
    if not scope.returns.arrivals:
        return tuple(draft.out)
    return (ir.Block(scope.returns.label, tuple(draft.out), draft.pos(scope.source.tree)),)
