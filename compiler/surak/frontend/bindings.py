"""Giving values to names, parameters and results."""

import ast
from typing import TypeVar

from surak.errors import CompileError
from surak.frontend import aggregates, annotations
from surak.frontend.annotations import Annotation, ArrayOf, Names
from surak.frontend.captures import MISSING
from surak.frontend.draft import Binding, Draft, Scope, Widened
from surak.frontend.infer import Hole
from surak.frontend.values import Compound, Static, Value, describe, is_literal, is_scalar, of_type
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.ir.types import Type
from surak.position import Pos


def look_up(draft: Draft, node: ast.Name) -> Value:
    scope, name = draft.scope, node.id
    if name in scope.source.stores:
        if name not in (scope.assigned or ()):
            raise draft.error(
                f"`{name}` may be unassigned here",
                node,
                f"Give `{name}` a value on every path, for example before the `if` or the loop.",
            )
        return scope.names[name]
    value = draft.captures.name(scope.source.definition.function, scope.source.mangled(name))
    if value is MISSING:
        raise draft.error(
            f"the name `{name}` is not defined",
            node,
            "Define or import it before the kernel is first used, or make it a parameter.",
        )
    if isinstance(value, TypeVar) and value in scope.type_variables:
        return Static(scope.type_variables[value])
    return aggregates.lift(draft, value, draft.pos(node))


def assign(draft: Draft, name: str, value: Value, pos: Pos) -> None:
    scope = draft.scope
    if name not in scope.names:
        scope.names[name] = slot(draft, name, value, pos, named=True)
    fill(draft, scope.names[name], value, name, pos, first=name not in scope.maybe_assigned)
    note_constant(draft, scope, name)
    if scope.assigned is not None:
        scope.assigned |= {name}
    scope.maybe_assigned |= {name}


def note_constant(draft: Draft, scope: Scope, name: str) -> None:
    """Remember the value just assigned, if the name is assigned nowhere else."""
    if isinstance(scope.names[name], ir.Var) and scope.is_assigned_once(name):
        last = draft.out[-1]
        assert isinstance(last, ir.Assign)
        draft.note_constant(last.target, last.value)


def slot(draft: Draft, name: str, value: Value, pos: Pos, *, named: bool) -> Value:
    """Somewhere to keep values like this one: a variable for each scalar, and all else as it is."""
    if isinstance(value, tuple):
        draft.spend(pos, len(value))
        parts = enumerate(value)
        return tuple(slot(draft, f"{name}[{k}]", item, pos, named=named) for k, item in parts)
    if isinstance(value, Compound):
        held = typed_slot(name, draft.unions.get((name, pos), value.type), pos)
        assert isinstance(held, Compound)
        draft.open_slots[held] = name, pos
        return held
    if is_scalar(value):
        return ir.Var(name, draft.solver.variable() if named else draft.solver.hole(), pos)
    return value


def typed_slot(name: str, type_: Type, pos: Pos) -> Value:
    return of_type(type_, lambda path, scalar: ir.Var(name + path, scalar, pos))


def fill(draft: Draft, held: Value, value: Value, name: str, pos: Pos, *, first: bool) -> None:
    parts = aggregates.items(draft, value, pos) if isinstance(held, tuple) else None
    if isinstance(held, ir.Var) and is_scalar(value):
        scalar = draft.scalar(value, pos)
        draft.bindings.append(Binding(held, scalar.type, first, pos))
        draft.emit(ir.Assign(held, draft.convert(scalar, held.type, pos), pos))
    elif isinstance(held, Compound):
        _widen(draft, held, value, pos)
        draft.copy(held, aggregates.conform(draft, value, held.type, pos), pos)
    elif isinstance(held, tuple) and parts is not None and len(held) == len(parts):
        for part, item in zip(held, [draft.snapshot(item, pos) for item in parts], strict=True):
            fill(draft, part, item, name, pos, first=first)
    elif not _same_object(held, value):
        raise CompileError(
            f"`{name}` is {describe(held)} elsewhere, and {describe(value)} here",
            pos,
            "Use a new name. To switch between buffers, index another axis of one array.",
        )


def _widen(draft: Draft, held: Compound, value: Value, pos: Pos) -> None:
    """A variable with no annotation that is given two kinds of record holds their union."""
    if held in draft.open_slots and isinstance(value, Compound):
        common = aggregates.common_type(held.type, value.type, pos)
        if common is not held.type:
            draft.unions[draft.open_slots[held]] = common
            raise Widened


def _same_object(a: Value, b: Value) -> bool:
    return a is b or (isinstance(a, Static) and isinstance(b, Static) and a.value is b.value)


def annotated_slot(
    draft: Draft, scope: Scope, name: str, annotation: Annotation, value: Value, pos: Pos
) -> Value:
    """A slot for the value that has the annotated type."""
    if annotation is None:
        return slot(draft, name, value, pos, named=name in scope.source.stores)
    if isinstance(annotation, Type | TypeVar):
        type_ = _instance(draft, scope, annotation, value)
        if not isinstance(type_, Aggregate):
            draft.scalar(value, pos)
        return typed_slot(name, type_, pos)
    if isinstance(annotation, tuple):
        parts = aggregates.items(draft, value, pos)
        if parts is not None and len(parts) == len(annotation):
            pairs = zip(annotation, parts, strict=True)
            return tuple(annotated_slot(draft, scope, name, a, item, pos) for a, item in pairs)
        wanted = f"a tuple of {len(annotation)}"
    else:
        if isinstance(value, ir.Array) and _array_matches(scope, annotation, value):
            return value
        element = scope.type_variables.get(annotation.element, annotation.element)  # type: ignore[arg-type]
        wanted = _array_type(annotation.rank, element)
    given = describe(value)
    if isinstance(value, ir.Array):
        given += f", an {_array_type(value.rank, value.type)}"
    raise CompileError(
        f"`{name}` is annotated as {wanted}, but is given {given}",
        pos,
        "Change the annotation, or leave it out to accept any type.",
    )


def _array_type(rank: int, element: object) -> str:
    return f"Array{rank if rank > 1 else ''}" + (f"[{element}]" if element else "")


def _instance(draft: Draft, scope: Scope, annotation: Type | TypeVar, value: Value) -> Type:
    if isinstance(annotation, Type):
        return annotation
    if annotation not in scope.type_variables:
        open_type = draft.solver.variable() if is_literal(value) else draft.solver.hole()
        scope.type_variables[annotation] = value.type if isinstance(value, Compound) else open_type
    return scope.type_variables[annotation]


def _array_matches(scope: Scope, annotation: ArrayOf, array: ir.Array) -> bool:
    element = annotation.element
    if isinstance(element, TypeVar):
        element = scope.type_variables.setdefault(element, array.type)
    undecided = isinstance(element, Hole) or isinstance(array.type, Hole)
    return annotation.rank == array.rank and (element in (None, array.type) or undecided)


def declare(draft: Draft, name: str, annotation: ast.expr, value: Value | None) -> None:
    """`name: T`, which fixes the type of a variable that has none yet."""
    scope, pos = draft.scope, draft.pos(annotation)
    wanted = annotations.read(ast.unparse(annotation), Names.of(scope.source, draft.captures), pos)
    if value is None and not isinstance(wanted, Type | TypeVar):
        return
    held = annotated_slot(
        draft, scope, name, wanted, Static(False) if value is None else value, pos
    )
    earlier = scope.names.setdefault(name, held)
    if isinstance(held, ir.Var | Compound) and getattr(earlier, "type", None) is not held.type:
        raise CompileError(
            f"`{name}` is annotated after it has been given a type",
            pos,
            "Annotate a variable where it is first assigned.",
        )
