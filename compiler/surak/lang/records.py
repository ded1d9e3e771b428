"""Records, and variants whose cases are in a chosen order."""

import copyreg
import dataclasses
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any, Self, TypeVar, dataclass_transform, overload

from surak.errors import CompileError
from surak.lang.carrying import Carried, is_importable
from surak.lang.functions import type_names
from surak.position import Pos, calling_line

C = TypeVar("C", bound=type)

DECLARATION = "__surak_record__"


@dataclasses.dataclass(eq=False)
class Declaration:
    """Where a record was declared, and the names that its annotations could see there."""

    pos: Pos
    global_names: dict[str, Any]
    frame_names: dict[str, Any]
    carried: Carried  # the class; there is one of these, so that a pickle holds the class once
    home: int | None  # the process that declared it, unless that was only a worker's copy
    edition: bytes | None = None  # of the pickle that last gave it its methods


class Fields(dict[str, dataclasses.Field[Any]]):
    """A record's `__dataclass_fields__`, which cloudpickle's copy would give false defaults."""

    carried: Carried

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.carried, "__dataclass_fields__")


@overload
def record(cls: C, /) -> C: ...
@overload
def record(*, frozen: bool = ...) -> Callable[[C], C]: ...
@dataclass_transform()
def record(cls: Any = None, /, *, frozen: bool = False) -> Any:
    """Declare a record, as one declares a dataclass. On the host it is one."""
    frame, pos = sys._getframe(1), calling_line()
    names = frame.f_globals, type_names(frame)
    home = None if frame.f_globals.get("__name__") == "__mp_main__" else os.getpid()

    def declare(cls: Any) -> Any:
        if not isinstance(cls, type):
            cause = f"@sk.record takes a class, not {type(cls).__name__}"
            raise CompileError(cause, pos, "Put it directly above a `class`.")
        try:
            if "__dataclass_fields__" not in vars(cls):
                cls = dataclasses.dataclass(cls, frozen=frozen)
        except (TypeError, ValueError) as error:
            remedy = "Declare it as you would a dataclass."
            raise CompileError(f"{cls.__name__}: {error}", pos, remedy) from None
        register(cls, Declaration(pos, *names, Carried(cls), home))
        return cls

    return declare if cls is None else declare(cls)


def register(cls: Any, declaration: Declaration) -> None:
    """Make a dataclass a record."""
    cls.__dataclass_fields__ = Fields(cls.__dataclass_fields__)
    cls.__dataclass_fields__.carried = declaration.carried
    if cls.__reduce_ex__ is object.__reduce_ex__:
        cls.__reduce_ex__ = reduce_instance
    setattr(cls, DECLARATION, declaration)


def declaration_of(thing: object) -> Declaration | None:
    return vars(thing).get(DECLARATION) if isinstance(thing, type) else None


def is_generated(method: Any) -> bool:
    """Whether `dataclass` wrote it. Its file's name would not say, as cloudpickle changes that."""
    code = getattr(inspect.unwrap(method), "__code__", None)
    return code is not None and code.co_qualname.startswith("__create_fn__")


def reduce_instance(self: object, protocol: int) -> Any:
    """An instance carries its class, unless that can be imported."""
    reduced, declaration = object.__reduce_ex__(self, max(protocol, 2)), declaration_of(type(self))
    is_usual = reduced[:2] == (vars(copyreg)["__newobj__"], (type(self),))
    if declaration and is_usual and not is_importable(type(self)):
        return blank, (declaration.carried,), *reduced[2:]
    return reduced


def blank(cls: Any) -> Any:
    """An instance with no fields yet. Stored pickles name this function."""
    cls = cls.thing if isinstance(cls, Carried) else cls
    return cls.__new__(cls)


@dataclasses.dataclass(frozen=True)
class OrderedVariant:
    cases: tuple[type, ...]

    def __repr__(self) -> str:
        return f"sk.variant({', '.join(case.__name__ for case in self.cases)})"

    def __copy__(self) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        cases = (c if is_importable(c) else vars(c)[DECLARATION].carried for c in self.cases)
        return OrderedVariant, (tuple(cases),)


def variant(*cases: type) -> Any:
    """The union of these records, tagged 0, 1, 2... in this order rather than by their names."""
    if not cases or not all(map(declaration_of, cases)) or len(set(cases)) < len(cases):
        cause = "sk.variant takes one or more different records"
        raise CompileError(cause, calling_line(), "Declare each case with @sk.record.")
    return OrderedVariant(cases)
