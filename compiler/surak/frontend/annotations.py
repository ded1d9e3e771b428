"""Reading type annotations."""

import inspect
import typing
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from surak.errors import CompileError
from surak.frontend.source import Source
from surak.ir import types
from surak.ir.types import Type
from surak.lang.arrays import RANKS
from surak.position import Pos

_PYTHON_TYPES = {bool: types.BOOL, int: types.I32, float: types.F32}


@dataclass(frozen=True)
class ArrayOf:
    element: Type | TypeVar | None
    rank: int


Annotation: TypeAlias = Type | TypeVar | ArrayOf | tuple["Annotation", ...] | None
"""None stands for any type."""


def scalar_type(thing: object) -> Type | None:
    """The type that an object names, if it names one."""
    if isinstance(thing, Type):
        return thing
    if isinstance(thing, np.dtype):
        return types.of_dtype(thing)
    if not isinstance(thing, type):
        return None
    if issubclass(thing, np.generic) and not getattr(thing, "__subclasses__")():  # noqa: B009
        return types.of_dtype(np.dtype(thing))
    return _PYTHON_TYPES.get(thing)


def declared(source: Source, name: str) -> Any:
    """The object that annotates a parameter, or "return"; `inspect.Parameter.empty` if none."""
    return source.definition.function.__annotations__.get(name, inspect.Parameter.empty)


def evaluate(thing: object, source: Source, pos: Pos) -> Any:
    """The object behind an annotation that may be written as a string."""
    definition = source.definition
    for _ in range(2):  # under `from __future__ import annotations` a string is quoted twice
        if isinstance(thing, typing.ForwardRef):
            thing = thing.__forward_arg__
        if isinstance(thing, str):
            try:
                thing = eval(thing, definition.function.__globals__, definition.frame_names)
            except Exception as error:
                raise CompileError(
                    f"this annotation cannot be evaluated: {error}",
                    pos,
                    "Import the names that it uses where the function is defined.",
                ) from None
    return thing


def read(thing: object, source: Source, pos: Pos) -> Annotation:
    thing = evaluate(thing, source, pos)
    if thing is inspect.Parameter.empty or thing is Any:
        return None
    if isinstance(thing, TypeVar):
        return thing
    if type_ := scalar_type(thing):
        return type_
    origin, args = typing.get_origin(thing) or thing, typing.get_args(thing)
    if origin is tuple and args and Ellipsis not in args:
        return tuple(read(arg, source, pos) for arg in args)
    if isinstance(origin, type) and origin in RANKS:
        element = read(args[0], source, pos) if args else None
        if not isinstance(element, ArrayOf | tuple):
            return ArrayOf(element, RANKS[origin])
    raise CompileError(
        f"`{getattr(thing, '__name__', thing) if not args else thing}` is not a kernel type",
        pos,
        "Use bool, i8 to i64, u8 to u64, f32 or f64, or Array[T], Array2[T] or Array3[T] of one.",
    )
