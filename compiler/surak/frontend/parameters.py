"""A kernel's parameters, and what a launch may have to say about those that are generic."""

import enum
import typing
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from surak import limits
from surak.errors import CompileError
from surak.frontend import aggregates, annotations, bindings, declarations
from surak.frontend.annotations import Annotation, ArrayOf, Names
from surak.frontend.draft import Draft
from surak.frontend.infer import Open
from surak.frontend.source import Source
from surak.frontend.values import Compound, Value, leaves
from surak.ir import nodes as ir
from surak.ir.types import Type
from surak.lang.functions import COMPILE_TIME
from surak.position import Pos


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Annotation
    is_constant: bool
    pos: Pos
    python: object = None  # the X of `Const[X]`


class Weak(enum.Enum):
    """A Python number for a generic parameter. Like a literal, it takes its type from its use."""

    INT = enum.auto()
    FLOAT = enum.auto()


@dataclass(frozen=True)
class Constant:
    """An argument that is compiled in. Two are equal if their `key`s are."""

    value: Any = field(compare=False)
    key: object


Given: TypeAlias = Type | ArrayOf | Weak | Constant
"""All that compilation needs to know of one argument."""


def read(source: Source) -> list[Parameter]:
    arguments = source.tree.args
    named = [*arguments.posonlyargs, *arguments.args]
    for extra in (arguments.vararg, arguments.kwarg, *arguments.kwonlyargs, *arguments.defaults):
        if extra is not None:
            cause = "a kernel takes plain positional parameters, without defaults"
            raise CompileError(cause, source.pos(extra), "Name each, and pass each at the launch.")
    if len(named) > limits.PARAMETERS:
        cause = f"a kernel takes at most {limits.PARAMETERS} parameters"
        raise CompileError(cause, source.pos(named[-1]), "Gather scalars into a record.")
    return [_parameter(source, node.arg, source.pos(node)) for node in named]


def _parameter(source: Source, name: str, pos: Pos) -> Parameter:
    declared = annotations.declared(source, name, pos)
    notes = typing.get_args(declared)[1:] if typing.get_origin(declared) is typing.Annotated else ()
    if any(note is COMPILE_TIME for note in notes):
        kind = typing.get_args(declared)[0]  # Python's own types stay literals
        is_typed = annotations.scalar_type(kind) and kind not in (int, float)
        return Parameter(name, annotations.scalar_type(kind) if is_typed else None, True, pos, kind)
    annotation = annotations.read(declared, Names.of(source), pos)
    if isinstance(annotation, tuple):
        annotation = annotations.as_type(annotation, pos)
    return Parameter(name, annotation, False, pos)


def as_annotated(parameter: Parameter) -> Given | None:
    """What the annotation alone says, unless the parameter is generic."""
    annotation = None if parameter.is_constant else parameter.annotation
    if isinstance(annotation, ArrayOf):
        return annotation if isinstance(annotation.element, Type) else None
    return annotation if isinstance(annotation, Type) else None


def bind(draft: Draft, parameters: list[Parameter], given: tuple[Given, ...]) -> None:
    """Give each parameter its value. An aggregate is passed as its scalars."""
    scope = draft.scope
    for parameter, kind in zip(parameters, given, strict=True):
        generic, type_ = parameter.annotation, kind
        if isinstance(generic, ArrayOf) and isinstance(kind, ArrayOf):
            generic, type_ = generic.element, kind.element  # type: ignore[assignment]
        if isinstance(generic, TypeVar) and isinstance(type_, Type):
            scope.type_variables[generic] = type_
    for parameter, kind in zip(parameters, given, strict=True):
        value = scope.names[parameter.name] = _value(draft, parameter, kind)
        if not isinstance(kind, Constant):
            draft.parameters.extend(v for v in leaves(value) if isinstance(v, ir.Var | ir.Array))
    scope.assigned = scope.maybe_assigned = frozenset(scope.names)


def _value(draft: Draft, parameter: Parameter, kind: Given) -> Value:
    name, pos, generic = parameter.name, parameter.pos, parameter.annotation
    if isinstance(kind, Constant):
        value = aggregates.lift(draft, kind.value, pos)
        return (
            aggregates.conform(draft, value, generic, pos) if isinstance(generic, Type) else value
        )
    if isinstance(kind, ArrayOf):
        assert isinstance(kind.element, Type)
        declarations.refuse_empty(kind.element, pos)
        return ir.Array(name, kind.element, kind.rank, "global", None, pos)
    if isinstance(kind, Type):
        return bindings.typed_slot(name, kind, pos)
    type_: Type = draft.solver.hole(least=Open.WIDE if kind is Weak.INT else Open.FLOAT)
    if isinstance(generic, TypeVar):
        shared = draft.scope.type_variables.setdefault(generic, type_)
        draft.solver.flow(type_, shared)
        type_ = shared
    return ir.Var(name, type_, pos)


def copy_to_variables(draft: Draft) -> None:
    """A parameter of the IR is never assigned, so one that the kernel may change is copied."""
    scope = draft.scope
    for name, value in scope.names.items():
        if scope.source.stores[name] > 1 or isinstance(value, Compound | tuple):
            pos = next((leaf.pos for leaf in leaves(value) if isinstance(leaf, ir.Var)), None)
            pos = pos or draft.pos(scope.source.tree)
            held = bindings.slot(draft, name, value, pos, named=True)
            scope.names[name] = held
            bindings.fill(draft, held, value, name, pos, first=True)
