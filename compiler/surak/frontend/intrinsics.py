"""The functions that the compiler implements: Surak's own, Python's built-ins, and `math`'s."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from surak import limits
from surak.errors import CompileError
from surak.frontend import annotations, indexing, operators
from surak.frontend.draft import Draft
from surak.frontend.infer import Open
from surak.frontend.values import NONE, TEMPORARY, Static, Value, describe, is_literal
from surak.ir import nodes as ir
from surak.ir.ops import ATOMICS, LIBRARY, OPS
from surak.ir.types import FLOATS, Type
from surak.lang.intrinsics import Intrinsic
from surak.position import Pos

_MANY = 1 << 30


@dataclass(frozen=True)
class Handler:
    translate: Callable[[Draft, list[Value], Pos], Value]
    least: int
    most: int

    def apply(self, draft: Draft, name: str, args: list[Value], pos: Pos) -> Value:
        if not self.least <= len(args) <= self.most:
            more = {self.least: "", _MANY: " or more"}.get(self.most, f" or {self.most}")
            raise CompileError(
                f"`{name}` takes {self.least}{more} argument(s) in a kernel, not {len(args)}",
                pos,
                "docs/language.md gives each function's arguments.",
            )
        return self.translate(draft, args, pos)


def _operation(name: str, draft: Draft, args: list[Value], pos: Pos) -> Value:
    return operators.apply(draft, name, args, pos)


def _extreme(name: str, draft: Draft, args: list[Value], pos: Pos) -> Value:
    result = args[0]
    for arg in args[1:]:
        if isinstance(result, ir.Op):
            result = draft.temporary(result, pos)
        result = operators.apply(draft, name, (result, arg), pos)
    return result


def _divmod(draft: Draft, args: list[Value], pos: Pos) -> Value:
    args = [draft.temporary(arg, pos) if isinstance(arg, ir.Op) else arg for arg in args]
    return tuple(operators.apply(draft, name, args, pos) for name in ("floordiv", "mod"))


def _as_float(draft: Draft, args: list[Value], pos: Pos) -> Value:
    """`float(x)` keeps a float's width, and gives an integer the width that its use asks for."""
    if isinstance(args[0], Static) and isinstance(args[0].value, str):
        if args[0].value.lower().lstrip("+-") in ("inf", "infinity", "nan"):
            return Static(float(args[0].value))
    return draft.convert(draft.scalar(args[0], pos), draft.solver.hole(least=Open.FLOAT), pos)


def _as_int(draft: Draft, args: list[Value], pos: Pos) -> Value:
    """`int(x)` keeps an integer's value, and gives a float the width that its use asks for."""
    value = args[0]
    if isinstance(value, Static) and is_literal(value) and math.isfinite(value.value):
        return Static(int(value.value))
    operand = draft.scalar(value, pos)
    return ir.Op("cast", (operand,), draft.solver.truncated(operand.type), pos)


def _classify(name: str, draft: Draft, args: list[Value], pos: Pos) -> Value:
    magnitude = operators.apply(draft, "abs", [_as_float(draft, args, pos)], pos)
    magnitude = draft.shared(draft.scalar(magnitude, pos), pos)
    if name == "isnan":
        return operators.apply(draft, "ne", (magnitude, magnitude), pos)
    test = "eq" if name == "isinf" else "lt"
    return operators.apply(draft, test, (magnitude, Static(math.inf)), pos)


def _fabs(draft: Draft, args: list[Value], pos: Pos) -> Value:
    return operators.apply(draft, "abs", [_as_float(draft, args, pos)], pos)


def _length(draft: Draft, args: list[Value], pos: Pos) -> Value:
    if isinstance(args[0], ir.Array):
        return indexing.extent(draft, args[0], 0, pos)
    if (items := indexing.items(draft, args[0])) is not None:
        return Static(len(items))
    raise CompileError(f"{describe(args[0])} has no length", pos, "Pass an array as an argument.")


def _type_argument(value: Value, pos: Pos) -> Type:
    type_ = annotations.scalar_type(value.value) if isinstance(value, Static) else None
    if type_ is None:
        cause = f"the first argument must be a scalar type, not {describe(value)}"
        raise CompileError(cause, pos, "Name the type first, as in sk.shared(f32, 256).")
    return type_


def _bitcast(draft: Draft, args: list[Value], pos: Pos) -> Value:
    return ir.Op("bitcast", (draft.scalar(args[1], pos),), _type_argument(args[0], pos), pos)


def _declare(space: ir.Space, draft: Draft, args: list[Value], pos: Pos) -> Value:
    type_ = _type_argument(args[0], pos)
    lengths = [
        operators.known_integer(draft, n) for n in indexing.items(draft, args[1]) or args[1:]
    ]
    shape = tuple(n for n in lengths if n is not None and n > 0)
    if len(shape) != len(lengths) or len(shape) > limits.ARRAY_AXES:
        raise CompileError(
            f"the shape of a {space} array must be 1 to {limits.ARRAY_AXES} positive constants",
            pos,
            "Use literals, or module or closure constants, large enough for every launch.",
        )
    array = ir.Array(draft.array_names.get(pos, space), type_, len(shape), space, shape, pos)
    draft.scope.declared.add(array)
    draft.emit(ir.Declare(array, pos))
    return array


def _barrier(draft: Draft, args: list[Value], pos: Pos) -> Value:
    draft.emit(ir.Barrier(pos))
    return NONE


def _atomic(name: str, draft: Draft, args: list[Value], pos: Pos) -> Value:
    array, index, *values = args
    if not isinstance(array, ir.Array) or array.space == "local":
        raise CompileError(
            f"an atomic works on an argument or a shared array, not on {describe(array)}",
            pos,
            f"Pass the array and the index apart: sk.atomic_{name}(a, i, ...). "
            "A local array is one thread's own, and needs no atomic.",
        )
    if not values:  # inc and dec without a limit
        name, values = "add" if name == "inc" else "sub", [Static(1)]
    where = indexing.element_index(draft, array, index, pos)
    operands = tuple(draft.convert(draft.scalar(v, pos), array.type, pos) for v in values)
    old = ir.Var(TEMPORARY, array.type, pos)
    draft.emit(ir.Atomic(old, name, array, where, operands, pos))
    return old


def _fixed(translate: Callable[[Draft, list[Value], Pos], Value], arity: int) -> Handler:
    return Handler(translate, arity, arity)


BY_NAME: dict[str, Handler] = {
    **{
        s.name: _fixed(partial(_operation, s.name), s.arity)
        for s in (*OPS.values(), *LIBRARY.values())
        if s.types == FLOATS and s.shape == "same" and s.name != "div"
    },
    **{
        f"atomic_{s.name}": Handler(
            partial(_atomic, s.name), 2 if s.name in ("inc", "dec") else 2 + s.arity, 2 + s.arity
        )
        for s in ATOMICS.values()
    },
    **{name: _fixed(partial(_classify, name), 1) for name in ("isnan", "isinf", "isfinite")},
    "bitcast": _fixed(_bitcast, 2),
    "shared": _fixed(partial(_declare, "shared"), 2),
    "local": _fixed(partial(_declare, "local"), 2),
    "barrier": _fixed(_barrier, 0),
}

_BY_IDENTITY: dict[int, Handler] = {
    **{id(getattr(math, name)): BY_NAME[name] for name in BY_NAME if hasattr(math, name)},
    id(math.fabs): _fixed(_fabs, 1),
    id(abs): _fixed(partial(_operation, "abs"), 1),
    id(pow): _fixed(partial(_operation, "power"), 2),
    id(round): BY_NAME["round"],
    id(min): Handler(partial(_extreme, "min"), 2, _MANY),
    id(max): Handler(partial(_extreme, "max"), 2, _MANY),
    id(divmod): _fixed(_divmod, 2),
    id(len): _fixed(_length, 1),
    id(float): _fixed(_as_float, 1),
    id(int): _fixed(_as_int, 1),
}


def handler_of(function: object) -> Handler | None:
    if isinstance(function, Intrinsic):
        return BY_NAME[function.__name__]
    return _BY_IDENTITY.get(id(function))
