"""Giving values to names, parameters and results."""

import ast
from typing import TypeVar

from surak.errors import CompileError
from surak.frontend import annotations
from surak.frontend.annotations import Annotation, ArrayOf
from surak.frontend.captures import MISSING
from surak.frontend.draft import Binding, Draft, Scope
from surak.frontend.infer import Hole
from surak.frontend.values import Static, Value, describe, is_scalar, of_python
from surak.ir import nodes as ir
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
    value = draft.captures.name(scope.source.definition.function, name)
    if value is MISSING:
        raise draft.error(
            f"the name `{name}` is not defined",
            node,
            "Define or import it before the kernel is first used, or make it a parameter.",
        )
    if isinstance(value, TypeVar) and value in scope.type_variables:
        return Static(scope.type_variables[value])
    return of_python(value)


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
    if isinstance(scope.names[name], ir.Var) and scope.source.stores[name] == 1:
        last = draft.out[-1]
        assert isinstance(last, ir.Assign)
        draft.constants[last.target] = last.value


def slot(draft: Draft, name: str, value: Value, pos: Pos, *, named: bool) -> Value:
    """Somewhere to keep values like this one: a variable for each scalar, and all else as it is."""
    if isinstance(value, tuple):
        return tuple(slot(draft, name, item, pos, named=named) for item in value)
    if is_scalar(value):
        return ir.Var(name, draft.solver.variable() if named else draft.solver.hole(), pos)
    return value


def fill(draft: Draft, held: Value, value: Value, name: str, pos: Pos, *, first: bool) -> None:
    if isinstance(held, ir.Var) and is_scalar(value):
        scalar = draft.scalar(value, pos)
        draft.bindings.append(Binding(held, scalar.type, first, pos))
        draft.emit(ir.Assign(held, draft.convert(scalar, held.type, pos), pos))
    elif isinstance(held, tuple) and isinstance(value, tuple) and len(held) == len(value):
        for part, item in zip(held, [snapshot(draft, item, pos) for item in value], strict=True):
            fill(draft, part, item, name, pos, first=first)
    elif not _same_object(held, value):
        raise CompileError(
            f"`{name}` is {describe(held)} elsewhere, and {describe(value)} here",
            pos,
            "Use a new name. To switch between buffers, index another axis of one array.",
        )


def _same_object(a: Value, b: Value) -> bool:
    return a is b or (isinstance(a, Static) and isinstance(b, Static) and a.value is b.value)


def snapshot(draft: Draft, value: Value, pos: Pos) -> Value:
    """The value as it is now, whatever is assigned next."""
    if isinstance(value, tuple):
        return tuple(snapshot(draft, item, pos) for item in value)
    return draft.temporary(value, pos) if isinstance(value, ir.Var | ir.Op) else value


def annotated_slot(
    draft: Draft, scope: Scope, name: str, annotation: Annotation, value: Value, pos: Pos
) -> Value:
    """A slot for the value that has the annotated type."""
    if annotation is None:
        return slot(draft, name, value, pos, named=scope.source.stores[name] > 1)
    if isinstance(annotation, Type | TypeVar):
        draft.scalar(value, pos)
        return ir.Var(name, _instance(draft, scope, annotation), pos)
    if isinstance(annotation, tuple):
        if isinstance(value, tuple) and len(value) == len(annotation):
            pairs = zip(annotation, value, strict=True)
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


def _instance(draft: Draft, scope: Scope, annotation: Type | TypeVar) -> Type:
    if isinstance(annotation, Type):
        return annotation
    if annotation not in scope.type_variables:
        scope.type_variables[annotation] = draft.solver.hole()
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
    wanted = annotations.read(ast.unparse(annotation), scope.source, pos)
    if value is None and not isinstance(wanted, Type | TypeVar):
        return
    held = annotated_slot(
        draft, scope, name, wanted, Static(False) if value is None else value, pos
    )
    earlier = scope.names.setdefault(name, held)
    if isinstance(held, ir.Var) and getattr(earlier, "type", None) is not held.type:
        raise CompileError(
            f"`{name}` is annotated after it has been given a type",
            pos,
            "Annotate a variable where it is first assigned.",
        )
