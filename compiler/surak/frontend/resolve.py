"""From the draft to the IR: fill in the types, check every conversion, and add the checks."""

import math
from dataclasses import replace
from typing import Any

from surak.errors import CompileError
from surak.frontend import expand
from surak.frontend.draft import Binding, Draft
from surak.frontend.infer import Hole, converts
from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.ir.messages import render, shown
from surak.ir.ops import ATOMICS, OPS, SUBGROUP
from surak.ir.types import BOOL, F16, F32, I32, I64, INTEGERS, NUMBERS, U32, Type
from surak.position import Pos

_RELAXABLE = ("add", "sub", "mul", "div", "sqrt")


class Resolver:
    def __init__(self, draft: Draft) -> None:
        draft.solver.solve()
        self._options = draft.options
        self._type = draft.solver.type_of
        self._resolved: dict[Any, Any] = {}
        self._check_variables(draft.bindings)

    def _check_variables(self, bindings: list[Binding]) -> None:
        """A variable keeps its first type, so that a later line never alters an earlier one."""
        starts: dict[ir.Var, list[Binding]] = {}
        for binding in bindings:
            if binding.first and isinstance(binding.var.type, Hole):
                starts.setdefault(binding.var, []).append(binding)
        for later in bindings:
            firsts = starts.get(later.var)
            if later.first or not firsts:
                continue
            held = _widest([self._type(first.type) for first in firsts])
            given = self._type(later.type)
            held = F32 if held is F16 else held  # which is what an f16 is computed in anyway
            if held is not self._type(later.var.type) and not converts(given, held):
                raise CompileError(
                    f"`{later.var.name}` is {held}, and cannot be assigned {given}",
                    [(later.pos, f"this gives {given}"), (firsts[0].pos, f"it starts as {held}")],
                    f"Cast this with {held}(...), start from {given}(...), or use a new name.",
                )

    def name(self, thing: Any) -> Any:
        """A variable or an array, with its type filled in."""
        is_sized_late = isinstance(thing, ir.Array) and thing.shape and not ir.fixed_shape(thing)
        if thing is None or not (isinstance(thing.type, Hole) or is_sized_late):
            return thing
        if thing not in self._resolved:
            new = replace(thing, type=self._type(thing.type))
            if is_sized_late:
                shape = (n if isinstance(n, int) else self._expr(n) for n in thing.shape)
                new = replace(new, shape=tuple(shape))
            self._resolved[thing] = new
        return self._resolved[thing]

    def body(self, body: ir.Body) -> ir.Body:
        return tuple(new for stmt in body for new in self._stmt(stmt))

    def _stmt(self, stmt: ir.Stmt) -> list[ir.Stmt]:
        if isinstance(stmt, ir.For) and not self._type(stmt.counter.type).is_integer:
            remedy = "Count with integers, and compute the float from the counter."
            raise CompileError("`range` takes integers, not floats", stmt.pos, remedy)
        parts = {n: getattr(stmt, n) for n in ("target", "counter", "array") if hasattr(stmt, n)}
        stmt = replace(stmt, **{name: self.name(part) for name, part in parts.items()})
        stmt = replace(walk.map_bodies(walk.map_operands(stmt, self._expr), self.body))
        match stmt:
            case ir.Assign():
                return expand.assignment(stmt, self._options)
            case ir.Atomic() if stmt.array.type not in ATOMICS[stmt.name].types:
                allowed = ", ".join(map(str, ATOMICS[stmt.name].types))
                cause = f"this atomic is not defined on {stmt.array.type}"
                raise CompileError(cause, stmt.pos, f"Use an array of one of {allowed}.")
            case ir.Subgroup(args=(value, *_)) if value.type not in SUBGROUP[stmt.name].types:
                cause = f"this subgroup operation is not defined on {value.type}"
                raise CompileError(cause, stmt.pos, "Cast the value, for example with i32(...).")
            case ir.Subgroup(name="reduce_add") if self._options.trap:
                return expand.trapping_sum(stmt)
            case ir.Check() | ir.Print():
                return [replace(stmt, message=_typed_message(stmt))]
        return [stmt]

    def _expr(self, expr: ir.Expr) -> ir.Expr:
        match expr:
            case ir.Var():
                var: ir.Var = self.name(expr)
                return var
            case ir.Const():
                return _literal(expr.value, self._type(expr.type), expr.pos)
            case ir.Op():
                return self._op(expr, tuple([self._expr(arg) for arg in expr.args]))
        return expr

    def _op(self, draft: ir.Op, args: tuple[ir.Expr, ...]) -> ir.Expr:
        name, type_, pos = draft.name, self._type(draft.type), draft.pos
        if name == "index":
            return _index(args[0], self._options.index_type, pos)
        if name == "is":
            return build.op("eq", *args) if args[0].type is BOOL else build.FALSE
        if name == "same type":
            return build.TRUE if args[0].type is args[1].type else build.FALSE
        if name == "lane":
            return _lane(args[0], pos)
        if name == "convert" and not converts(args[0].type, type_):
            raise _conversion_error(args[0].type, type_, pos)
        if name in ("convert", "cast"):
            return _cast(args[0], type_, pos)
        _check_operands(name, args[-1].type, type_, pos)
        relaxed = draft.relaxed and type_.is_float and name in _RELAXABLE
        return ir.Op("not" if name == "invert" else name, args, type_, pos, relaxed)


def _cast(value: ir.Expr, type_: Type, pos: Pos) -> ir.Expr:
    """Only floats become f16 directly, and f16 becomes only f32. The result is as if direct."""
    if value.type is type_:
        return value
    if (value.type is F16 and type_ is not F32) or (type_ is F16 and not value.type.is_float):
        value = ir.Op("cast", (value,), F32, pos)
    return ir.Op("cast", (value,), type_, pos)


def _lane(value: ir.Expr, pos: Pos) -> ir.Expr:
    """A shuffle's operand as an i32. One too large for that names no lane, and still must not."""
    if not value.type.is_integer:
        raise CompileError(
            f"a lane must be an integer, not {value.type}", pos, "Cast with i32(...)."
        )
    if not I32.holds(value.type):
        value = build.op("min", value, 1 << 30)
        value = build.op("max", value, -(1 << 30)) if value.type.is_signed else value
    return build.cast(value, I32)


def _widest(types: list[Type]) -> Type:
    candidates = (BOOL, *INTEGERS, *(t for t in types if t.is_float))
    return next((c for c in candidates if all(converts(t, c) for t in types)), types[0])


def _literal(value: bool | int | float, type_: Type, pos: Pos) -> ir.Const:
    if type_.is_float:
        rounded = math.inf if abs(value) >= 2**1024 - 2**970 else build.const(value, type_).value
        fits = (rounded != 0 or value == 0) and (math.isfinite(rounded) or not _is_finite(value))
    else:
        fits = not isinstance(value, float) and type_.min <= value <= type_.max
    if not fits:
        raise CompileError(
            f"the literal {shown(value)} does not fit {type_}",
            pos,
            "A literal takes the type of what it meets. Cast that, or the literal, to a type "
            "that holds it, as in i64(...), u32(...) or f64(...).",
        )
    return replace(build.const(value, type_), pos=pos)


def _is_finite(value: int | float) -> bool:
    return isinstance(value, int) or math.isfinite(value)


def _index(index: ir.Expr, index_type: Type, pos: Pos) -> ir.Expr:
    if not index.type.is_integer:
        remedy = "Divide with // rather than /, or cast with i32(...)."
        raise CompileError(f"an index must be an integer, not {index.type}", pos, remedy)
    widens = index.type.bits < 32 or (index_type is I64 and index.type.bits == U32.bits)
    return build.cast(index, index_type) if widens else index


def _conversion_error(source: Type, target: Type, pos: Pos) -> CompileError:
    if source.is_float and target.is_float:
        cause = f"two float widths are mixed: this is {source} where {target} is needed"
    elif source.is_float:
        cause = f"this is {source} where {target} is needed, and a float is never truncated for you"
    else:
        cause = (
            f"this is {source} where {target} is needed, and {target} cannot hold every {source}"
        )
    return CompileError(cause, pos, f"Cast it with {target}(...), or give both the same type.")


def _check_operands(name: str, operand: Type, result: Type, pos: Pos) -> None:
    allowed = OPS[name].types if name in OPS else INTEGERS if name == "invert" else NUMBERS
    if operand not in allowed:
        remedy = "Cast to an integer with i32(...), or use sk.bitcast for a float's bits."
        if operand is BOOL:
            remedy = "Cast to a number with i32(...), or use `and`, `or` and `not`."
        raise CompileError(f"this operation is not defined on {operand}", pos, remedy)
    if name == "bitcast" and (operand.bits != result.bits):
        cause = f"{operand} and {result} differ in width, so one cannot be a bit cast of the other"
        raise CompileError(cause, pos, "Cast the value to a type of the same width first.")


def _typed_message(stmt: ir.Check | ir.Print) -> ir.Message:
    typed = replace(stmt.message, types=tuple(value.type for value in stmt.values))
    try:
        render(typed, [type_.dtype.type(not type_.is_signed or -1) for type_ in typed.types])
        if any(spec.endswith("c") for spec in typed.specs):
            raise ValueError("not every integer is a character")
    except (ValueError, OverflowError, MemoryError) as error:
        remedy = "Use a format that Python accepts for the value's type."
        raise CompileError(f"the format is wrong: {error}", stmt.pos, remedy) from None
    return typed
