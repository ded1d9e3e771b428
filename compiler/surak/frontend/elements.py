"""Elements in memory, and their fields, which are loaded and stored a scalar at a time.

An argument keeps the C layout. Nothing can see the layout of a shared or local array, so one of
aggregates becomes an array for each scalar, which suits vectors better.
"""

from dataclasses import dataclass, replace

from surak.frontend import aggregates, indexing
from surak.frontend.draft import Draft
from surak.frontend.values import TEMPORARY, Compound, Static, Value, assemble, leaves, of_type
from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate, Member
from surak.ir.messages import message
from surak.ir.types import Type
from surak.position import Pos


@dataclass(frozen=True)
class Element:
    """An element of an array, or the part of it that `field` leads to."""

    draft: Draft
    array: ir.Array
    index: tuple[ir.Expr, ...]
    field: ir.Field
    pos: Pos

    @classmethod
    def of(cls, draft: Draft, array: ir.Array, index: Value, pos: Pos) -> "Element":
        parts = indexing.element_index(draft, array, index, pos)
        return cls(draft, array, parts, ir.Field("", array.type, 0, ()), pos)

    @property
    def type(self) -> Type:
        return self.field.type

    def member(self, member: Member, pos: Pos) -> "Element":
        assert isinstance(self.type, Aggregate)
        if self.type.form == "array":
            return self.item(Static(int(member.name)), pos)
        name, offset = self.field.name + self.type.step(member), self.field.offset + member.offset
        return replace(self, field=ir.Field(name, member.type, offset, self.field.axes), pos=pos)

    def item(self, index: Value, pos: Pos) -> "Element":
        assert isinstance(self.type, Aggregate)
        item, count = self.type.members[0].type, len(self.type.members)
        at = indexing.axis_index(
            self.draft, index, ir.Const(count, self.draft.options.index_type), pos
        )
        field = replace(self.field, type=item, axes=(*self.field.axes, (count, item.size)))
        return replace(self, index=(*self.index, at), field=field, pos=pos)

    def _target(self) -> tuple[ir.Array, ir.Field | None]:
        if not isinstance(self.array.type, Aggregate):
            return self.array, None
        if self.array.space == "global":
            return self.array, self.field
        return self.draft.columns[self.array][self.field.name], None

    def _with_named_index(self) -> "Element":
        named = (indexing.reusable(self.draft, part, self.pos) for part in self.index)
        return replace(self, index=tuple(named))

    def get(self) -> Value:
        draft, pos, type_ = self.draft, self.pos, self.type
        if not isinstance(type_, Aggregate):
            draft.spend(pos, isinstance(self.array.type, Aggregate))
            (array, field), var = self._target(), ir.Var(TEMPORARY, type_, pos)
            draft.emit(ir.Load(var, array, self.index, pos, field))
            return var
        whole = self._with_named_index()
        parts = [whole.member(member, pos) for member in type_.members]
        if type_.form != "variant":
            return assemble(type_, (part.get() for part in parts))
        tag = whole.tag()
        return Compound(type_, (tag, *(part._case(tag, k) for k, part in enumerate(parts[1:]))))

    def tag(self) -> ir.Expr:
        """A variant's tag, loaded and checked."""
        variant = self.type
        assert isinstance(variant, Aggregate)
        tag = self.draft.scalar(self.member(variant.members[0], self.pos).get(), self.pos)
        valid = build.op("and", build.op("le", 0, tag), build.op("lt", tag, len(variant.cases)))
        cause = f"the tag {{}} in `{self.array.name}{self.field.name}` is invalid for {variant}"
        remedy = f"Tags run from 0 to {len(variant.cases) - 1}. sk.vector packs them for you."
        self.draft.emit(ir.Check(valid, message(cause, [tag], self.pos, remedy), (tag,), self.pos))
        return tag

    def _case(self, tag: ir.Expr, number: int) -> Value:
        """A case's fields if the tag names it, and otherwise zeros: the rest was never written."""
        draft, pos = self.draft, self.pos
        held = of_type(self.type, lambda _, type_: ir.Var(TEMPORARY, type_, pos))
        with draft.aside() as loading:
            draft.copy(held, self.get(), pos)
        with draft.aside() as clearing:
            draft.copy(held, aggregates.zero(self.type), pos)
        if loading:
            draft.emit(ir.If(build.op("eq", tag, number), tuple(loading), tuple(clearing), pos))
        return held

    def set(self, value: Value) -> None:
        self._store(aggregates.conform(self.draft, value, self.type, self.pos))

    def _store(self, value: Value) -> None:
        draft, pos, type_ = self.draft, self.pos, self.type
        if not isinstance(type_, Aggregate):
            draft.spend(pos, isinstance(self.array.type, Aggregate))
            array, field = self._target()
            draft.emit(ir.Store(array, self.index, draft.scalar(value, pos), pos, field))
            return
        whole, parts = (
            self._with_named_index(),
            value.parts if isinstance(value, Compound) else value,
        )
        assert isinstance(parts, tuple)
        for k, (member, part) in enumerate(zip(type_.members, parts, strict=True)):
            with draft.aside() as storing:
                whole.member(member, pos)._store(part)
            if type_.form == "variant" and k > 0 and leaves(part):
                is_case = build.op("eq", draft.scalar(parts[0], pos), k - 1)
                draft.emit(ir.If(is_case, tuple(storing), (), pos))
            else:
                draft.emit(*storing)


def declare(draft: Draft, array: ir.Array) -> None:
    """Declare a shared or local array."""
    draft.scope.declared.add(array)
    columns = draft.columns[array] = {}

    def split(type_: Type, name: str, shape: tuple[int | ir.Expr, ...]) -> None:
        if not isinstance(type_, Aggregate):
            columns[name] = ir.Array(
                array.name + name, type_, len(shape), array.space, shape, array.pos
            )
        elif type_.form == "array":
            split(type_.members[0].type, name, (*shape, len(type_.members)))
        else:
            for member in type_.members:
                split(member.type, name + type_.step(member), shape)

    if isinstance(array.type, Aggregate):
        split(array.type, "", array.shape or ())
    draft.emit(*(ir.Declare(column, array.pos) for column in columns.values() or [array]))
