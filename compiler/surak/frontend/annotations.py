"""Reading type annotations, and the records that they name."""

import collections.abc
import dataclasses
import inspect
import types as python_types
import typing
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from surak import limits
from surak.errors import CompileError, Error
from surak.frontend.captures import MISSING, Captures
from surak.frontend.source import Source
from surak.ir import layout, types
from surak.ir.layout import Aggregate
from surak.ir.types import Type
from surak.lang.arrays import RANKS
from surak.lang.functions import Helper
from surak.lang.records import OrderedVariant, declaration_of
from surak.position import Pos

PYTHON_TYPES = {bool: types.BOOL, int: types.I32, float: types.F32}  # each holds those before it
_RECORD_TYPE = "__surak_type__"

READER: ContextVar[collections.abc.Callable[[str], Any] | None] = ContextVar("READER", default=None)
"""What reads an annotation's text in place of `eval`, for source that must not be run."""


@dataclass(frozen=True)
class ArrayOf:
    element: Type | TypeVar | None
    rank: int


Annotation: TypeAlias = Type | TypeVar | ArrayOf | tuple["Annotation", ...] | None
"""None stands for any type."""


@dataclass(frozen=True)
class Names:
    """What an annotation that is written as a string can see."""

    global_names: dict[str, Any]
    frame_names: collections.abc.Mapping[str, Any]
    within: tuple[type, ...] = ()  # the records whose fields are being read

    @classmethod
    def of(cls, source: Source, captures: Captures | None = None) -> "Names":
        """With `captures`, rebinding a name counts, as it should for an annotation in a body."""
        return cls(source.definition.function.__globals__, _Enclosing(source, captures))


class _Enclosing(dict[str, Any]):
    def __init__(self, source: Source, captures: Captures | None) -> None:
        self._source = source
        self._captures = captures

    def __missing__(self, name: str) -> Any:
        definition, is_outer = self._source.definition, name in self._source.outer_names
        is_closed_over = name in definition.function.__code__.co_freevars
        if name in definition.frame_names and not (is_closed_over and self._captures):
            return definition.frame_names[name]
        if is_outer and not is_closed_over:
            raise NameError(f"`{name}` belongs to an enclosing function that is out of reach")
        value = (self._captures or Captures()).name(definition.function, name)
        if value is MISSING:
            raise KeyError(name)
        return value


def scalar_type(thing: object) -> Type | None:
    """The scalar type that an object names, if it names one."""
    if isinstance(thing, Type):
        return None if isinstance(thing, Aggregate) else thing
    if isinstance(thing, np.dtype):
        return types.of_dtype(thing)
    if not isinstance(thing, type):
        return None
    if issubclass(thing, np.generic) and thing in np.sctypeDict.values():
        return types.of_dtype(np.dtype(thing))
    return PYTHON_TYPES.get(thing)


def declared(source: Source, name: str, pos: Pos) -> Any:
    """The object that annotates a parameter, or "return"; `inspect.Parameter.empty` if none."""
    written = source.definition.function.__annotations__
    return evaluate(
        written.get(source.mangled(name), inspect.Parameter.empty), Names.of(source), pos
    )


def evaluate(thing: object, names: Names, pos: Pos) -> Any:
    """The object behind an annotation that may be written as a string."""
    for _ in range(2):  # under `from __future__ import annotations` a string is quoted twice
        if isinstance(thing, typing.ForwardRef):
            thing = thing.__forward_arg__
        if isinstance(thing, str):
            try:
                reader = READER.get()
                thing = (
                    reader(thing) if reader else eval(thing, names.global_names, names.frame_names)
                )
            except Exception as error:
                why = error.cause if isinstance(error, Error) else error
                raise CompileError(
                    f"this annotation cannot be evaluated: {why}",
                    pos,
                    "Define the names that it uses in the module, or in the enclosing function.",
                ) from None
    return thing


def read(thing: object, names: Names, pos: Pos) -> Annotation:
    thing = evaluate(thing, names, pos)
    origin, args = typing.get_origin(thing) or thing, typing.get_args(thing)
    anything = (inspect.Parameter.empty, Any, collections.abc.Callable, Helper, type)
    if any(origin is each for each in anything):
        return None
    if isinstance(thing, TypeVar | Aggregate):
        return thing
    if type_ := scalar_type(thing):
        return type_
    if isinstance(thing, type) and declaration_of(thing):
        return record_type(thing, pos, names.within)
    if isinstance(thing, OrderedVariant):
        return _variant([record_type(case, pos, names.within) for case in thing.cases], pos)
    if origin is python_types.UnionType or origin is typing.Union:
        return union([read_type(arg, names, pos) for arg in args], pos)
    if origin is typing.Annotated:
        return _annotated(read(args[0], names, pos), args[1], pos)
    if origin is tuple and args and Ellipsis not in args:
        return tuple(read(arg, names, pos) for arg in args)
    if isinstance(origin, type) and origin in RANKS:
        element = read(args[0], names, pos) if args else None
        is_open = element is None or isinstance(element, TypeVar)
        return ArrayOf(element if is_open else as_type(element, pos), RANKS[origin])  # type: ignore[arg-type]
    name = str(thing) if args or thing is None else getattr(thing, "__name__", None)
    what = f"`{name}`" if name else f"a value of type {type(thing).__name__}"
    raise CompileError(
        f"{what} is not a kernel type",
        pos,
        "Use bool, i8 to u64, f16 to f64, a class marked @sk.record, a union of those classes, a "
        "tuple, or Array[T], Array2[T] or Array3[T].",
    )


def read_type(thing: object, names: Names, pos: Pos) -> Type:
    return as_type(read(thing, names, pos), pos)


def as_type(annotation: Annotation, pos: Pos) -> Type:
    """An annotation that has a layout in memory."""
    if isinstance(annotation, Type):
        return annotation
    if isinstance(annotation, tuple):
        return _within_limit(layout.tuple_of(*(as_type(item, pos) for item in annotation)), pos)
    raise CompileError(
        "a type of fixed size is needed here",
        pos,
        "Name a scalar, record, variant or tuple. An array in a record is written Array[T, n].",
    )


def _annotated(inner: Annotation, note: object, pos: Pos) -> Annotation:
    if not (isinstance(inner, ArrayOf) and isinstance(note, int | np.integer)):
        return inner
    if inner.rank != 1 or not 0 < note <= limits.AGGREGATE_SCALARS:
        cause = f"a fixed array has one axis, of 1 to {limits.AGGREGATE_SCALARS} items"
        raise CompileError(cause, pos, "For more axes, nest them: Array[Array[f32, 3], 3].")
    return _within_limit(layout.array_of(as_type(inner.element, pos), int(note)), pos)


def _within_limit(type_: Aggregate, pos: Pos) -> Aggregate:
    if type_.scalar_count > limits.AGGREGATE_SCALARS:
        cause = f"this type holds {type_.scalar_count} scalars, and the limit is "
        raise CompileError(f"{cause}{limits.AGGREGATE_SCALARS}", pos, "Use separate arrays.")
    return type_


def record_type(cls: type, pos: Pos, within: tuple[type, ...] = ()) -> Aggregate:
    known: Aggregate | None = vars(cls).get(_RECORD_TYPE)
    if known is not None:
        return known
    declaration = declaration_of(cls)
    assert declaration is not None
    if cls in within or len(within) > limits.AGGREGATE_DEPTH:
        cause = f"the record {cls.__name__} holds itself, or records nest too deeply"
        raise CompileError(cause, declaration.pos, "Hold an index into an array of records.")
    frame_names = {**declaration.frame_names, cls.__name__: cls}
    names = Names(declaration.global_names, frame_names, (*within, cls))
    fields = []
    for field in dataclasses.fields(cls):
        try:
            fields.append((field.name, read_type(field.type, names, declaration.pos)))
        except CompileError as error:
            cause = f"{cls.__name__}.{field.name}: {error.cause}"
            raise CompileError(cause, error.marks, error.remedy) from None
    setattr(cls, _RECORD_TYPE, _within_limit(layout.record(cls, fields), declaration.pos))
    return record_type(cls, pos)


def union(members: collections.abc.Sequence[Type], pos: Pos) -> Aggregate:
    """The type of every case of these. Python's unions have no order, so names give the tags."""
    cases: dict[Aggregate, None] = {}
    for member in members:
        if not (isinstance(member, Aggregate) and member.cases):
            cause = f"a variant is a union of records, and {member} is not one"
            raise CompileError(cause, pos, "Wrap it in a class marked @sk.record.")
        cases.update(dict.fromkeys(member.cases))
    ordered = sorted(cases, key=lambda case: case.name)
    return _variant(ordered, pos) if len(ordered) > 1 else ordered[0]


def _variant(cases: list[Aggregate], pos: Pos) -> Aggregate:
    names = ["tag", *(case.name for case in cases)]
    if len(set(names)) < len(names):
        cause = "the cases of a variant need different names, and none may be `tag`"
        raise CompileError(cause, pos, "Rename one, or define again what uses an older class.")
    return _within_limit(layout.variant(*cases), pos)
