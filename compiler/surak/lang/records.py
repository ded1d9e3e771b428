"""Records, and variants whose cases are in a chosen order."""

import dataclasses
import sys
from collections.abc import Callable
from typing import Any, TypeVar, dataclass_transform, overload
from weakref import WeakKeyDictionary

from surak.errors import CompileError
from surak.lang.functions import type_names
from surak.position import Pos, calling_line

C = TypeVar("C", bound=type)


@dataclasses.dataclass(frozen=True)
class Declaration:
    """Where a record was declared, and the names that its annotations could see there."""

    pos: Pos
    global_names: dict[str, Any]
    frame_names: dict[str, Any]


_DECLARATIONS: WeakKeyDictionary[type, Declaration] = WeakKeyDictionary()


@overload
def record(cls: C, /) -> C: ...
@overload
def record(*, frozen: bool = ...) -> Callable[[C], C]: ...
@dataclass_transform()
def record(cls: Any = None, /, *, frozen: bool = False) -> Any:
    """Declare a record, as one declares a dataclass. On the host it is one."""
    frame, pos = sys._getframe(1), calling_line()
    declaration = Declaration(pos, frame.f_globals, type_names(frame))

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
        _DECLARATIONS[cls] = declaration
        return cls

    return declare if cls is None else declare(cls)


def declaration_of(thing: object) -> Declaration | None:
    return _DECLARATIONS.get(thing) if isinstance(thing, type) else None


@dataclasses.dataclass(frozen=True)
class OrderedVariant:
    cases: tuple[type, ...]

    def __repr__(self) -> str:
        return f"sk.variant({', '.join(case.__name__ for case in self.cases)})"


def variant(*cases: type) -> Any:
    """The union of these records, tagged 0, 1, 2... in this order rather than by their names."""
    if not cases or not all(map(declaration_of, cases)) or len(set(cases)) < len(cases):
        cause = "sk.variant takes one or more different records"
        raise CompileError(cause, calling_line(), "Declare each case with @sk.record.")
    return OrderedVariant(cases)
