"""The functions that the compiler implements: Surak's own, Python's built-ins, and `math`'s."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from surak.errors import CompileError
from surak.frontend import (
    aggregates,
    annotations,
    declarations,
    indexing,
    operators,
    overloading,
    subgroups,
)
from surak.frontend.draft import Draft
from surak.frontend.infer import Open
from surak.frontend.values import (
    NONE,
    TEMPORARY,
    Compound,
    Static,
    Value,
    advice_on_axes,
    describe,
    is_literal,
)
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.ir.ops import ATOMICS, LIBRARY, OPS, SUBGROUP, SUBGROUP_IDS
from surak.ir.types import FLOATS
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
    return overloading.operate(draft, name, args, pos)


def _extreme(name: str, draft: Draft, args: list[Value], pos: Pos) -> Value:
    draft.spend(pos, len(args) - 2)
    result = args[0]
    for arg in args[1:]:
        if isinstance(result, ir.Op):
            result = draft.temporary(result, pos)
        result = overloading.operate(draft, name, (result, arg), pos)
    return result


def _divmod(draft: Draft, args: list[Value], pos: Pos) -> Value:
    args = [draft.temporary(arg, pos) if isinstance(arg, ir.Op) else arg for arg in args]
    return tuple(operators.apply(draft, name, args, pos) for name in ("floordiv", "mod"))


def _as_float(draft: Draft, args: list[Value], pos: Pos) -> Value:
    """`float(x)` keeps a float's width, and gives an integer the width that its use asks for."""
    if isinstance(args[0], Static) and isinstance(args[0].value, str):
        with contextlib.suppress(ValueError):
            return Static(float(args[0].value))
    number = overloading.apply(draft, "float", args, pos) or args[0]
    return draft.convert(draft.scalar(number, pos), draft.solver.hole(least=Open.FLOAT), pos)


def _as_int(draft: Draft, args: list[Value], pos: Pos) -> Value:
    """`int(x)` keeps an integer's value, and gives a float the width that its use asks for."""
    value = args[0]
    if isinstance(value, Static) and is_literal(value) and abs(value.value) < math.inf:
        return Static(int(value.value), value.was_passed)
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
    if (items := aggregates.items(draft, args[0], pos)) is not None:
        return Static(len(items))
    raise CompileError(f"{describe(args[0])} has no length", pos, "Pass an array as an argument.")


def _is_instance(draft: Draft, args: list[Value], pos: Pos) -> Value:
    kinds = [
        declarations.type_argument(draft, kind, pos)
        for kind in aggregates.items(draft, args[1], pos) or args[1:]
    ]
    if not all(isinstance(kind, Aggregate) for kind in kinds):
        raise CompileError("`isinstance` tests only for records", pos, "Name a record, or a union.")
    wanted = annotations.union(kinds, pos).cases
    cases = aggregates.cases(args[0]) if isinstance(args[0], Compound) else {}
    result: Value = Static(False)
    for case, (holds, _) in cases.items():
        result = (
            aggregates.select(draft, holds, Static(True), result, pos)
            if any(map(case.is_a, wanted))
            else result
        )
    return result


def _type_of(draft: Draft, args: list[Value], pos: Pos) -> Value:
    value = args[0] if isinstance(args[0], Compound) else draft.scalar(args[0], pos)
    return Static(value.type)


def _bitcast(draft: Draft, args: list[Value], pos: Pos) -> Value:
    type_ = declarations.type_argument(draft, args[0], pos)
    if isinstance(type_, Aggregate):
        raise CompileError(f"{type_} is not a scalar type", pos, "Cast each field by itself.")
    return ir.Op("bitcast", (draft.scalar(args[1], pos),), type_, pos)


def _fence(scope: Literal["block", "device"], draft: Draft, args: list[Value], pos: Pos) -> Value:
    draft.emit(ir.Fence(scope, pos))
    return NONE


def _barrier(draft: Draft, args: list[Value], pos: Pos) -> Value:
    draft.emit(ir.Barrier(pos))
    return NONE


def _atomic(name: str, draft: Draft, args: list[Value], pos: Pos) -> Value:
    array, index, *values = args
    if not isinstance(array, ir.Array) or array.space == "local":
        raise CompileError(
            f"an atomic works on an argument or a shared array, not on {describe(array)}",
            pos,
            advice_on_axes(array)
            or f"Pass the array and the index apart: sk.atomic_{name}(a, i, ...). "
            "A local array is one thread's own, and needs no atomic.",
        )
    if isinstance(array.type, Aggregate):
        cause = f"an atomic works on an array of numbers, not of {array.type}"
        raise CompileError(cause, pos, "Keep that field in an array of its own.")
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
    "shared": _fixed(partial(declarations.declare, "shared"), 2),
    "local": _fixed(partial(declarations.declare, "local"), 2),
    "barrier": _fixed(_barrier, 0),
    "fence_block": _fixed(partial(_fence, "block"), 0),
    "fence_device": _fixed(partial(_fence, "device"), 0),
    **{
        n: _fixed(partial(_operation, n), OPS[n].arity) for n in ("clz", "ctz", "popcount", "mulhi")
    },
    **{kind: _fixed(partial(subgroups.identity, kind), 0) for kind in SUBGROUP_IDS},
    **{
        f"subgroup_{s.name}": _fixed(partial(subgroups.operation, s.name), s.arity)
        for s in SUBGROUP.values()
        if not s.name.startswith("reduce")
    },
    "subgroup_reduce": Handler(subgroups.reduce, 1, 2),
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
    id(isinstance): _fixed(_is_instance, 2),
    id(type): _fixed(_type_of, 1),
    id(len): _fixed(_length, 1),
    id(float): _fixed(_as_float, 1),
    id(int): _fixed(_as_int, 1),
}


def handler_of(function: object) -> Handler | None:
    if isinstance(function, Intrinsic):
        return BY_NAME[function.__name__]
    return _BY_IDENTITY.get(id(function))
