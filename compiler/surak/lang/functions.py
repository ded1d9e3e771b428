"""Python functions that are marked as kernel code."""

import functools
import inspect
import sys
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any, Generic, ParamSpec, TypeVar

from surak.errors import CompileError
from surak.lang.intrinsics import only_in_kernels
from surak.position import calling_line

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class Definition:
    """A function, with what must be saved of its surroundings when it is defined.

    It is compiled later, and by then its file may have been edited and its defining frame gone.
    """

    def __init__(self, function: object, decorator: str) -> None:
        if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
            raise CompileError(
                f"{decorator} takes a function made by `def`, not {function!r}",
                calling_line(),
                f"Put {decorator} directly above a `def`, and give any options by keyword.",
            )
        self.function = function
        self.lines = _source_lines(function)
        self.frame_names = _annotation_names(function)
        self.pos = calling_line()


def _source_lines(function: FunctionType) -> list[str] | None:
    try:
        return inspect.findsource(function)[0]
    except (OSError, TypeError, IndexError):
        return None


def _annotation_names(function: FunctionType) -> dict[str, Any]:
    """Types held by the enclosing function. An annotation can name one without closing over it."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and function.__code__ not in frame.f_code.co_consts:
        frame = frame.f_back
    if frame is None or frame.f_locals is frame.f_globals:
        return {}
    return {name: value for name, value in frame.f_locals.items() if _may_name_a_type(value)}


def _may_name_a_type(value: object) -> bool:
    kinds = ("typing", "types", "numpy.dtypes")
    return isinstance(value, type | type(sys)) or type(value).__module__ in kinds


class Helper(Generic[P, R]):
    """A function that kernels and other helpers may call."""

    def __init__(self, function: Callable[P, R], *, rare: bool = False) -> None:
        self.definition = Definition(function, "@sk.func")
        self.rare = rare
        functools.update_wrapper(self, function)

    def __repr__(self) -> str:
        return f"<helper {self.definition.function.__qualname__}>"

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        raise only_in_kernels(self.definition.function.__name__)


def func(function: Callable[P, R]) -> Helper[P, R]:
    """Mark a helper. Parameters without annotations, or with a `TypeVar`, take any type."""
    return Helper(function)


def rare(function: Callable[P, R]) -> Helper[P, R]:
    """Mark the slow path of a maths routine: pure, annotated, on scalars, and kept out of line."""
    return Helper(function, rare=True)
