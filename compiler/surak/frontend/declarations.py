"""`sk.shared` and `sk.local`, and the limits on what they declare."""

import math
from collections.abc import Iterator
from dataclasses import replace

from surak import limits
from surak.errors import CompileError
from surak.frontend import aggregates, annotations, elements, operators
from surak.frontend.annotations import Names
from surak.frontend.draft import Draft
from surak.frontend.values import Method, Static, Value, describe, is_scalar
from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.ir.messages import message
from surak.ir.ops import SIZE_IDS
from surak.ir.types import F64, Type
from surak.position import Pos

_LENGTH_OPERATIONS = 32
_OF_LENGTHS = (
    "floordiv",
    "mod",
    "add",
    "sub",
    "mul",
    "neg",
    "min",
    "max",
    "shl",
    "shr",
    "and",
    "or",
    "convert",
    "cast",
)


def type_argument(draft: Draft, value: Value, pos: Pos) -> Type:
    if not isinstance(value, Static) or isinstance(value.value, int | float | str | Method | None):
        cause = f"a type is needed here, not {describe(value)}"
        raise CompileError(cause, pos, "Name the type first, as in sk.shared(f32, 256).")
    if isinstance(value.value, Type):
        return value.value
    return annotations.read_type(value.value, Names.of(draft.scope.source), pos)


def declare(space: ir.Space, draft: Draft, args: list[Value], pos: Pos) -> Value:
    type_ = type_argument(draft, args[0], pos)
    given = aggregates.items(draft, args[1], pos) or args[1:]
    shape = tuple(n for length in given if (n := _length(draft, length, space, pos)) is not None)
    if len(shape) != len(given) or len(shape) > limits.ARRAY_AXES:
        also = ", block sizes or scalar arguments" if space == "shared" else ""
        raise CompileError(
            f"a {space} array's shape must be 1 to {limits.ARRAY_AXES} positive constants{also}",
            pos,
            "Use literals, or module or closure constants, large enough for every launch.",
        )
    refuse_empty(type_, pos)
    array = ir.Array(draft.array_names.get(pos, space), type_, len(shape), space, shape, pos)
    elements.declare(draft, array)
    return array


def refuse_empty(element: Type, pos: Pos) -> None:
    if isinstance(element, Aggregate) and not element.size:
        raise CompileError(f"{element} has no fields to keep in an array", pos, "Give it a field.")


def _length(draft: Draft, value: Value, space: ir.Space, pos: Pos) -> int | ir.Expr | None:
    known = operators.known_integer(draft, value)
    if known is not None or space != "shared" or isinstance(value, Static) or not is_scalar(value):
        return known if known is not None and known > 0 else None
    length = _of_the_launch(draft, draft.scalar(value, pos), [_LENGTH_OPERATIONS])
    return length and draft.convert(length, draft.options.index_type, pos)


def _of_the_launch(draft: Draft, expr: ir.Expr, budget: list[int]) -> ir.Expr | None:
    """The expression in terms of parameters and launch sizes alone, if it can be put so."""
    while isinstance(expr, ir.Var) and expr in draft.constants:
        expr = draft.constants[expr]
    if not isinstance(expr, ir.Op):
        is_known = isinstance(expr, ir.Const | ir.Extent) or expr in draft.parameters
        return expr if is_known or (isinstance(expr, ir.Id) and expr.kind in SIZE_IDS) else None
    budget[0] -= 1
    args = [budget[0] >= 0 and _of_the_launch(draft, arg, budget) for arg in expr.args]
    known = tuple(arg for arg in args if arg)
    return (
        replace(expr, args=known) if expr.name in _OF_LENGTHS and len(known) == len(args) else None
    )


def within_limits(kernel: ir.Kernel) -> ir.Kernel:
    """Refuse a kernel that declares too much. What the launch decides becomes a precondition."""
    allowed = {"shared": limits.SHARED_BYTES, "local": limits.LOCAL_BYTES}
    used = dict.fromkeys(allowed, 0)
    sized_late = []
    for declaration in walk.find(kernel.body, ir.Declare):
        array = declaration.array
        if (shape := ir.fixed_shape(array)) is None:
            sized_late.append(array)
            continue
        used[array.space] += math.prod(shape) * array.type.size
        if used[array.space] > allowed[array.space]:
            owner = "block" if array.space == "shared" else "thread"
            amount = used[array.space] if used[array.space] < 2**64 else "too many"
            raise CompileError(
                f"{array.space} memory comes to {amount} bytes for each {owner}, "
                f"and the limit is {allowed[array.space]}",
                array.pos,
                "Use smaller tiles, or pass a scratch array as an argument.",
            )
    checks = _launch_checks(sized_late, used["shared"], kernel.index_type)
    return replace(kernel, requires=(*kernel.requires, *checks))


def _launch_checks(arrays: list[ir.Array], fixed_bytes: int, index_type: Type) -> list[ir.Stmt]:
    """Bytes are counted in f64, which is exact near the limit and cannot wrap beyond it."""
    checks: list[ir.Stmt] = []
    total: ir.Expr = build.const(fixed_bytes, F64)
    remedy = "Launch with smaller sizes, or pass a scratch array as an argument."
    for array in arrays:
        pos = array.pos
        size: ir.Expr = build.const(array.type.size, F64)
        for axis in range(array.rank):
            length = ir.length(array, axis, index_type)
            checks.extend(_divisor_checks(length))
            cause = f"the shared array `{array.name}` would have a length of {{}}"
            short = message(cause, [length], pos, "Launch with sizes that make it 1 or more.")
            checks.append(ir.Check(build.op("lt", 0, length), short, (length,), pos))
            size = build.op("mul", size, build.cast(length, F64))
        so_far, total = build.op("add", total, size), ir.Var("bytes", F64, pos)
        cause = f"shared memory would come to {{}} bytes, and the limit is {limits.SHARED_BYTES}"
        large = replace(message(cause, [total], pos, remedy), specs=(".0f",))
        checks.append(ir.Assign(total, so_far, pos))
        checks.append(ir.Check(build.op("le", total, limits.SHARED_BYTES), large, (total,), pos))
    return checks


def _divisor_checks(length: ir.Expr) -> Iterator[ir.Check]:
    for part in walk.subexpressions(length):
        if isinstance(part, ir.Op) and part.name in ("floordiv", "mod"):
            zero = message(
                "a shared array's length is divided by zero", (), part.pos, "Pass another."
            )
            yield ir.Check(build.op("ne", part.args[1], 0), zero, (), part.pos)
