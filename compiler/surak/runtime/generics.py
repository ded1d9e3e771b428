"""What a launch's arguments say about a kernel's generic parameters."""

import enum
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from surak import limits
from surak.errors import LaunchError
from surak.frontend import annotations
from surak.frontend.annotations import ArrayOf
from surak.frontend.parameters import Constant, Given, Parameter, Weak, as_annotated
from surak.ir import layout
from surak.ir.layout import Aggregate
from surak.ir.nodes import exact_text
from surak.ir.types import Type
from surak.lang.functions import Helper
from surak.lang.intrinsics import Intrinsic
from surak.lang.records import declaration_of
from surak.position import calling_line
from surak.runtime.vector import Vector, element_type


def describe(parameters: list[Parameter], args: Sequence[Any]) -> tuple[Given, ...]:
    given = tuple(as_annotated(p) or _given(p, a) for p, a in zip(parameters, args, strict=True))
    bound: dict[TypeVar, Type] = {}
    for parameter, kind in zip(parameters, given, strict=True):
        generic, type_ = _element(parameter.annotation), _element(kind)
        if isinstance(generic, TypeVar) and isinstance(type_, Type):
            _bind(bound, generic, type_, parameter)
    return given


def _element(kind: object) -> object:
    return kind.element if isinstance(kind, ArrayOf) else kind


def _bind(bound: dict[TypeVar, Type], generic: TypeVar, type_: Type, parameter: Parameter) -> None:
    name, allowed = generic.__name__, list(map(annotations.scalar_type, generic.__constraints__))
    if bound.setdefault(generic, type_) is not type_:
        problem = f"makes {name} {type_}, but an earlier one makes it {bound[generic]}"
        raise wrong(parameter, problem, "Pass arguments of one type, or use two TypeVars.")
    if allowed and type_ not in allowed and None not in allowed:
        problem = f"makes {name} {type_}, which is not one of its choices"
        raise wrong(parameter, problem, f"Pass one of {', '.join(map(str, allowed))}.")


def wrong(parameter: Any, problem: str, remedy: str, path: str = "") -> LaunchError:
    """An error about the argument for anything that has a `name` and a `pos`."""
    marks = [(calling_line(), ""), (parameter.pos, "declared here")]
    return LaunchError(f"the argument `{parameter.name}{path}` {problem}", marks, remedy)


def _given(parameter: Parameter, arg: Any) -> Given:
    wanted = parameter.annotation
    if parameter.is_constant:
        if parameter.python is int and not isinstance(arg, int | np.integer):
            raise wrong(parameter, f"must be an integer, not {type(arg).__name__}", "Pass an int.")
        return Constant(arg, _key(parameter, arg))
    if isinstance(arg, np.ndarray | Vector) and not isinstance(wanted, TypeVar):
        return _array(parameter, arg)
    if isinstance(wanted, ArrayOf):
        problem = f"must be an array, not {type(arg).__name__}"
        raise wrong(parameter, problem, "Make one with np.asarray, or with sk.vector.")
    if isinstance(arg, int | float) and not isinstance(arg, bool | np.generic):
        choices = [annotations.scalar_type(c) for c in getattr(wanted, "__constraints__", ())]
        only_floats = choices and all(choice and choice.is_float for choice in choices)
        return Weak.FLOAT if only_floats or isinstance(arg, float) else Weak.INT
    if (type_ := _value_type(parameter, arg)) is not None:
        return type_
    if wanted is None:
        return Constant(arg, _key(parameter, arg))
    raise wrong(parameter, f"cannot be {type(arg).__name__}", "Pass a number or a record.")


def _array(parameter: Parameter, arg: Any) -> ArrayOf:
    if (element := element_type(arg)) is None:
        remedy = "Use a scalar type. For records, annotate the parameter or pass an sk.vector."
        raise wrong(parameter, f"holds {arg.dtype}, which names no kernel type", remedy)
    wanted = parameter.annotation
    if not (isinstance(wanted, ArrayOf) or 1 <= len(arg.shape) <= limits.ARRAY_AXES):
        raise wrong(parameter, f"has the shape {arg.shape}", "Reshape it to 1, 2 or 3 axes.")
    return ArrayOf(element, wanted.rank if isinstance(wanted, ArrayOf) else len(arg.shape))


def _value_type(parameter: Parameter, arg: Any) -> Type | None:
    if declaration_of(type(arg)):
        return annotations.record_type(type(arg), parameter.pos)
    if isinstance(arg, tuple) and 0 < len(arg) <= limits.PARAMETERS:
        items = [type_ for item in arg if (type_ := _value_type(parameter, item))]
        return layout.tuple_of(*items) if len(items) == len(arg) else None
    return annotations.scalar_type(type(arg))


def _key(parameter: Parameter, arg: Any) -> object:
    """What tells one constant from another. Nothing that can change afterwards may be one."""
    if isinstance(arg, tuple):
        return tuple, *(_key(parameter, item) for item in arg)
    if isinstance(arg, float | np.floating):
        return type(arg), exact_text(float(arg))
    if declaration_of(type(arg)):
        members = annotations.record_type(type(arg), parameter.pos).members
        return type(arg), *(_key(parameter, getattr(arg, member.name)) for member in members)
    is_builtin = isinstance(arg, type(len)) and arg.__module__ in ("builtins", "math")
    plain = int | str | np.generic | enum.Enum | type | Intrinsic | None
    if is_builtin or isinstance(arg, (plain, Helper)):
        return type(arg), arg
    remedy = "Pass an array, a number, a record, a tuple, a type, or a function marked @sk.func."
    raise wrong(parameter, f"cannot be {type(arg).__name__}", remedy)


def is_checked_by_type(parameters: list[Parameter]) -> bool:
    """Whether any arguments that suit a compiled version's own parameters call for that version."""
    arrays = [p.annotation for p in parameters if isinstance(p.annotation, ArrayOf)]
    fixed = {array.element for array in arrays if isinstance(array.element, TypeVar)}
    return not any(p.is_constant for p in parameters) and all(
        isinstance(p.annotation, ArrayOf)
        or (isinstance(p.annotation, Type) and not isinstance(p.annotation, Aggregate))
        or p.annotation in fixed
        for p in parameters
    )
