"""Compiling a whole kernel, or a whole routine of the maths library."""

import ast
import functools
import math

from surak import limits
from surak.errors import CompileError
from surak.frontend import annotations, resolve, source, statements
from surak.frontend.annotations import ArrayOf
from surak.frontend.captures import Captures
from surak.frontend.draft import Draft, Options
from surak.frontend.values import NONE
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.ops import SIZE_IDS
from surak.ir.types import Type
from surak.lang.functions import Definition, Helper


def compile_kernel(definition: Definition, options: Options, captures: Captures) -> ir.Kernel:
    """The kernel's typed IR. `captures` is told of every outside name that it depends on."""
    draft = Draft(source.read(definition), options, captures)
    tree, pos = draft.scope.source.tree, draft.pos(draft.scope.source.tree)
    returns = annotations.evaluate(
        annotations.declared(draft.scope.source, "return"), draft.scope.source, pos
    )
    if tree.returns is not None and returns is not None:
        remedy = "Annotate it `-> None`, and write results to an array argument."
        raise draft.error("a kernel returns nothing", tree.returns, remedy)
    draft.scope.result = NONE
    params = _parameters(draft)
    opening = _opening_length(tree.body)
    requires = _preconditions(draft, tree.body[:opening])
    body = _function_body(draft, params, tree.body[opening:])
    resolver = resolve.Resolver(draft)
    kernel = ir.Kernel(
        tree.name, params, resolver.body(requires), resolver.body(body), options.index_type, pos
    )
    _check_memory(kernel)
    return kernel


@functools.cache
def compile_function(helper: Helper[..., object]) -> ir.Function:
    draft = Draft(source.read(helper.definition), Options(), Captures())
    tree = draft.scope.source.tree
    params = _parameters(draft)
    body = _function_body(draft, params, tree.body)
    resolver = resolve.Resolver(draft)
    body = resolver.body(body)
    for stmt in walk.statements(body):
        if isinstance(stmt, ir.Access | ir.Declare | ir.Check | ir.Print | ir.Barrier):
            remedy = "Use only arithmetic that cannot fault, on scalars."
            raise CompileError("a library routine must be pure and total", stmt.pos, remedy)
    scalars = tuple(param for param in params if isinstance(param, ir.Var))
    result = resolver.name(draft.scope.result)
    return ir.Function(tree.name, scalars, result, body, helper.rare, draft.pos(tree))


def library_routine(name: str, type_: Type) -> ir.Function:
    from surak import mathlib  # loaded only by the kernels that need it

    return compile_function(mathlib.ROUTINES[name, type_.name])


def _parameters(draft: Draft) -> tuple[ir.Var | ir.Array, ...]:
    scope = draft.scope
    arguments = scope.source.tree.args
    named = [*arguments.posonlyargs, *arguments.args]
    for extra in (arguments.vararg, arguments.kwarg, *arguments.kwonlyargs, *arguments.defaults):
        if extra is not None:
            cause = "a kernel takes plain positional parameters, without defaults"
            raise draft.error(cause, extra, "Name each parameter, and pass each at the launch.")
    if len(named) > limits.PARAMETERS:
        cause = f"a kernel takes at most {limits.PARAMETERS} parameters"
        raise draft.error(cause, named[limits.PARAMETERS], "Gather scalars into an array.")
    params = tuple(_parameter(draft, node) for node in named)
    scope.names.update((param.name, param) for param in params)
    scope.assigned = scope.maybe_assigned = frozenset(scope.names)
    return params


def _parameter(draft: Draft, node: ast.arg) -> ir.Var | ir.Array:
    pos, origin = draft.pos(node), draft.scope.source
    match annotations.read(annotations.declared(origin, node.arg), origin, pos):
        case Type() as type_:
            return ir.Var(node.arg, type_, pos)
        case ArrayOf(element=Type() as type_, rank=rank):
            return ir.Array(node.arg, type_, rank, "global", None, pos)
    raise draft.error(
        f"the parameter `{node.arg}` needs a scalar or array type",
        node,
        f"Annotate it, as in `{node.arg}: Array[f32]` or `{node.arg}: i32`.",
    )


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
    on_device = ir.Access | ir.Declare | ir.Print | ir.Barrier
    ids = [expr for expr in walk.expressions(stmts) if isinstance(expr, ir.Id)]
    pure = not any(isinstance(stmt, on_device) for stmt in walk.statements(stmts))
    return pure and all(expr.kind in SIZE_IDS for expr in ids)


def _function_body(
    draft: Draft, params: tuple[ir.Var | ir.Array, ...], nodes: list[ast.stmt]
) -> ir.Body:
    scope = draft.scope
    for param in params:  # a parameter of the IR is never assigned
        if isinstance(param, ir.Var) and scope.source.stores[param.name] > 1:
            copy = scope.names[param.name] = ir.Var(param.name, param.type, param.pos)
            draft.emit(ir.Assign(copy, param, param.pos))
    statements.body(draft, nodes)
    if not scope.returns.arrivals:
        return tuple(draft.out)
    return (ir.Block(scope.returns.label, tuple(draft.out), draft.pos(scope.source.tree)),)


def _check_memory(kernel: ir.Kernel) -> None:
    allowed = {"shared": limits.SHARED_BYTES, "local": limits.LOCAL_BYTES}
    used = dict.fromkeys(allowed, 0)
    for declaration in walk.find(kernel.body, ir.Declare):
        array = declaration.array
        used[array.space] += math.prod(array.shape or ()) * array.type.size
        if used[array.space] > allowed[array.space]:
            owner = "block" if array.space == "shared" else "thread"
            raise CompileError(
                f"{array.space} memory comes to {used[array.space]} bytes for each {owner}, "
                f"and the limit is {allowed[array.space]}",
                array.pos,
                "Use smaller tiles, or pass a scratch array as an argument.",
            )
