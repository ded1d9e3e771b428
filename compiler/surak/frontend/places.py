"""Names, attributes and subscripts, as things that can be read and perhaps assigned."""

import ast
from collections.abc import Callable
from dataclasses import dataclass

from surak.errors import CompileError
from surak.frontend import aggregates, bindings, expressions, indexing
from surak.frontend.captures import MISSING
from surak.frontend.draft import Draft
from surak.frontend.elements import Element
from surak.frontend.values import Compound, Static, Value, describe
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.lang.functions import Helper
from surak.lang.intrinsics import Axes
from surak.position import Pos


@dataclass(frozen=True)
class _Computed:
    get: Callable[[], Value]
    set: Callable[[Value], None]


Place = Element | _Computed


@dataclass(frozen=True)
class Method:
    """A record's helper, with the record that it was looked up on."""

    helper: Helper[..., object]
    receiver: Value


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
        return _item(draft, base, owner, expressions.value(draft, node.slice), pos)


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
) -> Element | None:
    """A field or an item that can be reached without touching the rest of the element."""
    type_ = whole.type
    if not isinstance(type_, Aggregate):
        return None
    if isinstance(node, ast.Subscript):
        is_array = type_.form == "array"
        return whole.item(expressions.value(draft, node.slice), pos) if is_array else None
    member = next((member for member in type_.members if member.name == node.attr), None)
    if type_.form != "record" or member is None:
        return None
    if isinstance(node.ctx, ast.Store):
        aggregates.refuse_frozen(type_, pos)
    return whole.member(member, pos)


def _item(draft: Draft, base: Place, owner: Value, index: Value, pos: Pos) -> Place:
    if isinstance(owner, ir.Array):
        return Element.of(draft, owner, index, pos)

    def set_item(value: Value) -> None:
        if not (isinstance(owner, Compound) and owner.type.form == "array"):
            return _refuse_writing(owner, pos)
        return base.set(indexing.with_item(draft, owner, index, value, pos))

    return _Computed(lambda: indexing.subscript(draft, owner, index, pos), set_item)


def _attribute(draft: Draft, base: Place, owner: Value, node: ast.Attribute) -> Place:
    pos = draft.pos(node)

    def set_field(value: Value) -> None:
        if not (isinstance(owner, Compound) and owner.type.cases):
            return _refuse_writing(owner, pos)
        return base.set(aggregates.with_field(draft, owner, node.attr, value, pos))

    return _Computed(lambda: _read_attribute(draft, owner, node), set_field)


def _read_attribute(draft: Draft, owner: Value, node: ast.Attribute) -> Value:
    name, pos = node.attr, draft.pos(node)
    if isinstance(owner, ir.Array):
        return indexing.array_attribute(draft, owner, name, pos)
    if isinstance(owner, Compound) and owner.type.cases:
        method = getattr(owner.type.python, name, None)
        if isinstance(method, Helper):
            return Static(Method(draft.captures.attribute(owner.type.python, name), owner))
        return aggregates.field(draft, owner, name, pos)
    remedy = "Only records, arrays, ids and constants from outside the kernel have attributes."
    if isinstance(owner, Static) and isinstance(owner.value, Axes):
        if name in ("x", "y", "z"):
            return ir.Id(owner.value.name, "xyz".index(name), draft.options.index_type, pos)  # type: ignore[arg-type]
        remedy = "An id has .x, .y and .z."
    elif isinstance(owner, Static):
        found = draft.captures.attribute(
            owner.value if owner.origin is None else owner.origin, draft.scope.source.mangled(name)
        )
        if found is not MISSING:
            return aggregates.lift(draft, found, pos)
        remedy = "Check that it is spelt right, and that Python can read it."
    subject = f"`{draft.pos(node.value).snippet}`" if isinstance(owner, Static) else describe(owner)
    raise draft.error(f"{subject} has no attribute `{name}`", node, remedy)
