"""Subgroup operations."""

from surak.errors import CompileError
from surak.frontend import operators
from surak.frontend.draft import Draft
from surak.frontend.values import NONE, TEMPORARY, Static, Value, map_leaves
from surak.ir import nodes as ir
from surak.ir.ops import SUBGROUP
from surak.ir.types import BOOL, I32, U64, Type
from surak.position import Pos


def identity(kind: ir.IdKind, draft: Draft, args: list[Value], pos: Pos) -> Value:
    return ir.Id(kind, 0, draft.options.index_type, pos)


def operation(name: str, draft: Draft, args: list[Value], pos: Pos) -> Value:
    if name == "barrier":
        draft.emit(ir.Subgroup(None, name, (), pos))
        return NONE
    if not name.startswith("shuffle"):
        vote = operators.truth(draft, args[0], pos)
        return _emit(draft, name, U64 if name == "ballot" else BOOL, (vote,), pos)
    lane = draft.temporary(ir.Op("lane", (draft.scalar(args[1], pos),), I32, pos), pos)

    def shuffle(leaf: Value) -> Value:
        value = draft.scalar(leaf, pos)
        return _emit(draft, name, value.type, (value, lane), pos)

    return map_leaves(args[0], shuffle)


def reduce(draft: Draft, args: list[Value], pos: Pos) -> Value:
    how = args[1] if len(args) > 1 else Static("add")
    name = f"reduce_{how.value}" if isinstance(how, Static) and isinstance(how.value, str) else ""
    if name not in SUBGROUP:
        known = [repr(n.removeprefix("reduce_")) for n in SUBGROUP if n.startswith("reduce_")]
        remedy = f"Name one of {', '.join(known)}, or build it from sk.subgroup_shuffle_down."
        raise CompileError("sk.subgroup_reduce has no such operation", pos, remedy)
    type_ = draft.solver.computed(None)
    return _emit(draft, name, type_, (draft.convert(draft.scalar(args[0], pos), type_, pos),), pos)


def _emit(draft: Draft, name: str, result: Type, args: tuple[ir.Expr, ...], pos: Pos) -> ir.Var:
    var = ir.Var(TEMPORARY, result, pos)
    draft.emit(ir.Subgroup(var, name, args, pos))
    return var
