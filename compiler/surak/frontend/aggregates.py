"""Records, variants and fixed arrays as values. Each scalar in one is a variable of its own."""

import dataclasses
import inspect
from typing import Any, Literal

import numpy as np

from surak.errors import CompileError
from surak.frontend import annotations
from surak.frontend.draft import Draft
from surak.frontend.values import (
    Compound,
    Static,
    Value,
    assemble,
    describe,
    is_scalar,
    of_type,
    with_article,
)
from surak.ir import build, types
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.ir.messages import message
from surak.ir.types import I32, Type
from surak.lang.records import declaration_of
from surak.position import Pos


def lift(draft: Draft, thing: object, pos: Pos) -> Value:
    """A constant from outside the kernel. A NumPy scalar keeps its type; Python's are literals."""
    if isinstance(thing, np.generic) and (type_ := types.of_dtype(thing.dtype)):
        return build.const(thing.item(), type_)
    if isinstance(thing, int) and not isinstance(thing, bool):
        return Static(int(thing), origin=thing)
    if declaration_of(type(thing)):
        record = annotations.record_type(type(thing), pos)
        fields = (draft.captures.attribute(thing, member.name) for member in record.members)
        return _record(draft, record, [lift(draft, field, pos) for field in fields], pos)
    return Static(thing)


def items(draft: Draft, value: Value, pos: Pos) -> tuple[Value, ...] | None:
    """The items of a tuple or a fixed array, or of a tuple or list from outside the kernel."""
    if isinstance(value, tuple):
        return value
    if isinstance(value, Compound):
        return value.parts if value.type.form == "array" else None
    if not (isinstance(value, Static) and isinstance(value.value, tuple | list)):
        return None
    things = value.value if isinstance(value.value, tuple) else draft.captures.items(value.value)
    return tuple(lift(draft, thing, pos) for thing in things)


def zero(type_: Type) -> Value:
    return of_type(type_, lambda _, scalar: build.const(0, scalar))


def construct(
    draft: Draft, record: Aggregate, args: list[Value], keywords: dict[str, Value], pos: Pos
) -> Value:
    assert record.python is not None
    refuse_customised(record, "__init__", pos)
    try:
        given = inspect.signature(record.python).bind(*args, **keywords).arguments
    except TypeError as error:
        remedy = f"Write {record}({', '.join(member.name for member in record.members)})."
        raise CompileError(f"`{record}`: {error}", pos, remedy) from None
    fields = dataclasses.fields(record.python)
    parts = [given[f.name] if f.name in given else lift(draft, _default(f), pos) for f in fields]
    return _record(draft, record, parts, pos)


def refuse_customised(record: Aggregate, method: Literal["__init__", "__eq__"], pos: Pos) -> None:
    """A kernel builds and compares records field by field, as the generated methods do."""
    assert record.python is not None
    code = getattr(getattr(record.python, method), "__code__", None)
    flags = [
        f.init if method == "__init__" else f.compare for f in dataclasses.fields(record.python)
    ]
    has_hook = method == "__init__" and hasattr(record.python, "__post_init__")
    # By its name and not its file, which cloudpickle rewrites.
    is_generated = code is not None and code.co_qualname.startswith("__create_fn__.")
    if not is_generated or has_hook or not all(flags):
        cause = f"{record} customises {method} or __post_init__, which a kernel cannot run"
        raise CompileError(cause, pos, "Write that logic as an @sk.func helper instead.")


def _default(field: dataclasses.Field[Any]) -> object:
    return (
        field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    )


def _record(draft: Draft, record: Aggregate, parts: list[Value], pos: Pos) -> Value:
    pairs = zip(parts, record.members, strict=True)
    return Compound(record, tuple(conform(draft, part, m.type, pos) for part, m in pairs))


def conform(draft: Draft, value: Value, type_: Type, pos: Pos) -> Value:
    """The value as one of exactly this type, by the conversions that need no cast."""
    if not isinstance(type_, Aggregate):
        return draft.convert(draft.scalar(value, pos), type_, pos)
    if isinstance(value, Compound) and value.type is type_:
        return value
    draft.spend(pos, type_.scalar_count)
    if type_.form == "variant" and isinstance(value, Compound) and covers(type_, value.type):
        return _as_variant(draft, value, type_, pos)
    parts = None if type_.cases else items(draft, value, pos)
    if parts is None or len(parts) != len(type_.members):
        remedy = (
            "Take a variant apart with `match`." if is_variant(value) else "Make the types agree."
        )
        raise CompileError(
            f"{with_article(type_)} is needed here, not {describe(value)}", pos, remedy
        )
    pairs = zip(parts, type_.members, strict=True)
    return assemble(type_, (conform(draft, part, member.type, pos) for part, member in pairs))


def is_variant(value: Value) -> bool:
    return isinstance(value, Compound) and value.type.form == "variant"


def covers(type_: Aggregate, other: Aggregate) -> bool:
    return bool(other.cases) and set(other.cases) <= set(type_.cases)


def cases(value: Compound) -> dict[Aggregate, tuple[ir.Expr | bool, Compound]]:
    """Each record that a value may be: whether it is, and its fields if so."""
    if value.type.form != "variant":
        return dict.fromkeys(value.type.cases, (True, value))
    tag, *records = value.parts
    assert isinstance(tag, ir.Expr)
    return {
        record.type: (
            tag.value == k if isinstance(tag, ir.Const) else build.op("eq", tag, k),
            record,
        )
        for k, record in enumerate(records)
        if isinstance(record, Compound)
    }


def _as_variant(draft: Draft, value: Compound, variant: Aggregate, pos: Pos) -> Value:
    held = cases(value)
    tag: Value = build.const(variant.cases.index(value.type.cases[0]), I32)
    for case, (holds, _) in list(held.items())[1:]:
        tag = select(draft, holds, build.const(variant.cases.index(case), I32), tag, pos)
    records = (held[case][1] if case in held else zero(case) for case in variant.cases)
    return Compound(variant, (draft.temporary(_tag(draft, tag, pos), pos), *records))


def _tag(draft: Draft, tag: Value, pos: Pos) -> ir.Expr:
    return draft.convert(draft.scalar(tag, pos), I32, pos)


def common_type(a: Aggregate, b: Aggregate, pos: Pos) -> Aggregate:
    if a is b or not (a.cases and b.cases) or covers(a, b):
        return a
    return b if covers(b, a) else annotations.union([a, b], pos)


def select(draft: Draft, test: ir.Expr | bool, yes: Value, no: Value, pos: Pos) -> Value:
    """One of two values that have both been computed."""
    if isinstance(test, bool) or yes is no:
        return yes if test else no
    draft.spend(pos)
    if is_scalar(yes) and is_scalar(no):
        a, b = draft.scalar(yes, pos), draft.scalar(no, pos)
        type_ = a.type if a.type is b.type else draft.solver.hole()
        return ir.Op("select", (test, *(draft.convert(v, type_, pos) for v in (a, b))), type_, pos)
    shared = draft.shared(test, pos)
    if isinstance(yes, Compound) and isinstance(no, Compound):
        common = common_type(yes.type, no.type, pos)
        left, right = (conform(draft, value, common, pos) for value in (yes, no))
        assert isinstance(left, Compound) and isinstance(right, Compound)
        return Compound(common, _select_each(draft, shared, left.parts, right.parts, pos))
    first, second = items(draft, yes, pos), items(draft, no, pos)
    if first is None or second is None or len(first) != len(second):
        cause = f"a kernel cannot choose between {describe(yes)} and {describe(no)} as it runs"
        raise CompileError(cause, pos, "Use an `if` statement, and do the work in each branch.")
    return _select_each(draft, shared, first, second, pos)


def _select_each(
    draft: Draft, test: ir.Expr, yes: tuple[Value, ...], no: tuple[Value, ...], pos: Pos
) -> tuple[Value, ...]:
    chosen = (select(draft, test, a, b, pos) for a, b in zip(yes, no, strict=True))
    return tuple(draft.temporary(v, pos) if isinstance(v, ir.Op) else v for v in chosen)


def _holders(
    draft: Draft, value: Compound, name: str, pos: Pos
) -> list[tuple[ir.Expr | bool, Compound, int]]:
    """The cases that have a field. As in Python, it is a fault if the value is none of them."""
    found = [
        (holds, record, k)
        for holds, record in cases(value).values()
        for k, member in enumerate(record.type.members)
        if member.name == name
    ]
    if not found:
        names = dict.fromkeys(m.name for case in value.type.cases for m in case.members)
        remedy = f"Its fields are {', '.join(names)}." if names else "It has no fields."
        raise CompileError(f"{describe(value)} has no field `{name}`", pos, remedy)
    check_has(draft, value.type, name, [holds for holds, _, _ in found], pos)
    return found


def check_has(
    draft: Draft, type_: Aggregate, name: str, tests: list[ir.Expr | bool], pos: Pos
) -> None:
    """Fault unless a value is one of the cases, given by their tests, that have an attribute."""
    if len(tests) < len(type_.cases):
        has_it: ir.Expr = build.FALSE
        for holds in tests:
            has_it = draft.temporary(build.op("or", has_it, holds), pos)
        cause = f"this {type_} is not a case that has the field `{name}`"
        draft.emit(ir.Check(has_it, message(cause, (), pos, "Use `match` first."), (), pos))


def field(draft: Draft, value: Compound, name: str, pos: Pos) -> Value:
    (_, first, k), *others = _holders(draft, value, name, pos)
    result = first.parts[k]
    for holds, record, k in others:
        result = select(draft, holds, record.parts[k], result, pos)
    return result


def with_field(draft: Draft, value: Compound, name: str, new: Value, pos: Pos) -> Value:
    changed = {}
    for _, record, k in _holders(draft, value, name, pos):
        part = conform(draft, new, record.type.members[k].type, pos)
        changed[record.type] = Compound(
            record.type, (*record.parts[:k], part, *record.parts[k + 1 :])
        )
    if value.type in changed:
        return changed[value.type]
    tag, *records = value.parts
    pairs = zip(value.type.cases, records, strict=True)
    return Compound(value.type, (tag, *(changed.get(case, record) for case, record in pairs)))
