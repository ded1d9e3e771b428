"""Names, attributes and subscripts, as things that can be read and perhaps assigned."""

import ast
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from surak.errors import CompileError
from surak.frontend import aggregates, bindings, expressions, indexing
from surak.frontend.captures import MISSING
from surak.frontend.draft import Draft
from surak.frontend.elements import Element
from surak.frontend.unsupported import NUMBAS, is_numba_stub
from surak.frontend.values import Compound, Method, Static, Value, advice_on_axes, describe
from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.lang.functions import Helper
from surak.lang.intrinsics import Axes
from surak.position import Pos

GATE: ContextVar[Callable[[object, str, Pos], bool] | None] = ContextVar("GATE", default=None)
"""Says which attributes of constants a line may read, for source that is not trusted."""


@dataclass(frozen=True)
class _Computed:
    get: Callable[[], Value]
    set: Callable[[Value], None]


Place = Element | _Computed


def locate(draft: Draft, node: ast.expr) -> Place:
    """Evaluate what leads to a place, once, but neither read nor write it yet."""
    pos = draft.pos(node)
    if isinstance(node, ast.Name):
        name = node.id
        return _Computed(
            lambda: bindings.look_up(draft, node), lambda v: _rebind(draft, name, v, pos)
        )
    if not isinstance(node, ast.Attribute | ast.Subscript):
        value = expressions.value(draft, node)
        return _Computed(lambda: value, lambda _: _refuse_writing(value, pos))
    with draft.inside(node):
        base = locate(draft, node.value)
        if isinstance(base, Element) and (part := _part_in_memory(draft, base, node, pos)):
            return part
        owner = base.get()
        if isinstance(node, ast.Attribute):
            return _attribute(draft, base, owner, node)
        return _item(draft, base, owner, node)


def _rebind(draft: Draft, name: str, value: Value, pos: Pos) -> None:
    if name not in draft.scope.source.stores:
        remedy = "Copy it to a variable, and change that."
        raise CompileError(f"`{name}` is a constant from outside the kernel", pos, remedy)
    bindings.assign(draft, name, value, pos)


def _refuse_writing(owner: Value, pos: Pos) -> None:
    remedy = "Assign to a variable, to an array's element, or to a field of either."
    raise CompileError(f"{describe(owner)} cannot be written to like this", pos, remedy)


def _part_in_memory(
    draft: Draft, whole: Element, node: ast.Attribute | ast.Subscript, pos: Pos
) -> Place | None:
    """A field or an item that can be reached without touching the rest of the element."""
    type_ = whole.type
    if not isinstance(type_, Aggregate):
        return None
    if isinstance(node, ast.Attribute):
        return _field_in_memory(draft, whole, type_, node) if type_.cases else None
    if type_.form == "array":
        return whole.item(expressions.value(draft, node.slice), pos)
    at = node.slice.value if isinstance(node.slice, ast.Constant) else None
    is_read = type_.form == "tuple" and isinstance(node.ctx, ast.Load)
    fits = type(at) is int and at < len(type_.members)
    return whole.member(type_.members[at], pos) if is_read and fits else None  # type: ignore[index]


def _field_in_memory(
    draft: Draft, whole: Element, type_: Aggregate, node: ast.Attribute
) -> Place | None:
    pos = draft.pos(node)
    found = {
        k: m for k, case in enumerate(type_.cases) for m in case.members if m.name == node.attr
    }
    if not found:
        return None
    _refuse_frozen(type_, node, pos)
    if type_.form == "record":
        return whole.member(found[0], pos)
    tag = whole.tag()
    fields: list[tuple[ir.Expr, Element]] = [
        (build.op("eq", tag, k), whole.member(type_.members[k + 1], pos).member(member, pos))
        for k, member in found.items()
    ]
    aggregates.check_has(draft, type_, node.attr, [holds for holds, _ in fields], pos)

    def set_field(value: Value) -> None:
        for holds, field in fields:
            with draft.aside() as storing:
                field.set(value)
            draft.emit(ir.If(holds, tuple(storing), (), pos))

    def get_field() -> Value:
        return expressions.first_of(draft, [(holds, field.get) for holds, field in fields], pos)

    return fields[0][1] if len(fields) == 1 else _Computed(get_field, set_field)


def _refuse_frozen(type_: Aggregate, node: ast.Attribute, pos: Pos) -> None:
    for record in type_.cases if isinstance(node.ctx, ast.Store) else ():
        is_frozen = getattr(getattr(record.python, "__dataclass_params__", None), "frozen", False)
        if is_frozen and any(member.name == node.attr for member in record.members):
            raise CompileError(f"{record} is frozen", pos, f"Make a new {record} instead.")


def _item(draft: Draft, base: Place, owner: Value, node: ast.Subscript) -> Place:
    index, pos = expressions.value(draft, node.slice), draft.pos(node)
    if isinstance(owner, ir.Array):
        return Element.of(draft, owner, index, pos)
    if isinstance(index, tuple) and (remedy := advice_on_axes(owner)):
        raise CompileError(f"{describe(owner)} takes one index, not {len(index)}", pos, remedy)

    def set_item(value: Value) -> None:
        # As in Python, a tuple's item cannot be replaced, but a record in a tuple can change.
        if isinstance(owner, Compound) and owner.type.form == "array":
            base.set(indexing.with_item(draft, owner, index, value, pos))
        elif isinstance(owner, tuple) and isinstance(node.ctx, ast.Load):
            base.set(indexing.with_item(draft, owner, index, value, pos))
        else:
            _refuse_writing(owner, pos)

    return _Computed(lambda: indexing.subscript(draft, owner, index, pos), set_item)


def _attribute(draft: Draft, base: Place, owner: Value, node: ast.Attribute) -> Place:
    pos = draft.pos(node)

    def set_field(value: Value) -> None:
        if not (isinstance(owner, Compound) and owner.type.cases):
            return _refuse_writing(owner, pos)
        _refuse_frozen(owner.type, node, pos)
        return base.set(aggregates.with_field(draft, owner, node.attr, value, pos))

    return _Computed(lambda: _read_attribute(draft, owner, node), set_field)


def method(draft: Draft, owner: Compound, name: str, pos: Pos) -> Method | None:
    choices = [
        (holds, draft.captures.attribute(case.python, name), record)
        for case, (holds, record) in aggregates.cases(owner).items()
        if isinstance(getattr(case.python, name, None), Helper)
    ]
    if choices:
        aggregates.check_has(draft, owner.type, name, [holds for holds, _, _ in choices], pos)
    return Method(list(choices)) if choices else None


def _read_attribute(draft: Draft, owner: Value, node: ast.Attribute) -> Value:
    name, pos = node.attr, draft.pos(node)
    if isinstance(owner, ir.Array):
        return indexing.array_attribute(draft, owner, name, pos)
    if isinstance(owner, Compound) and owner.type.cases:
        found = method(draft, owner, name, pos)
        return Static(found) if found else aggregates.field(draft, owner, name, pos)
    remedy = "Only records, arrays, ids and constants from outside the kernel have attributes."
    if isinstance(owner, Static) and isinstance(owner.value, Axes):
        if name in ("x", "y", "z"):
            return ir.Id(owner.value.name, "xyz".index(name), draft.options.index_type, pos)  # type: ignore[arg-type]
        remedy = "An id has .x, .y and .z."
    elif isinstance(owner, Static):
        constant, gate = owner.value if owner.origin is None else owner.origin, GATE.get()
        thing = MISSING
        if gate is None or gate(constant, name, pos):
            thing = draft.captures.attribute(constant, draft.scope.source.mangled(name))
        if is_numba_stub(owner.value) or is_numba_stub(thing):
            raise draft.error(f"`{pos.snippet}` cannot be used in a kernel", node, NUMBAS)
        if thing is not MISSING:
            return aggregates.lift(draft, thing, pos)
        remedy = "Check that it is spelt right, and that Python can read it."
    subject = f"`{draft.pos(node.value).snippet}`" if isinstance(owner, Static) else describe(owner)
    raise draft.error(f"{subject} has no attribute `{name}`", node, advice_on_axes(owner) or remedy)
