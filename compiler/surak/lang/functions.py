"""Python functions that are marked as kernel code."""

import enum
import functools
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from types import FrameType, FunctionType
from typing import Annotated, Any, Generic, ParamSpec, Self, TypeAlias, TypeVar, overload

from surak import limits
from surak.errors import CompileError
from surak.lang.intrinsics import only_in_kernels
from surak.position import calling_line

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
T = TypeVar("T")

TARGETS = ("llvm", "ptx", "cuda", "hip", "opencl", "glsl", "wgsl", "metal")


class Known(enum.Enum):
    """Unlike a string, a member is still the same object once it has been pickled."""

    WHEN_COMPILING = enum.auto()


COMPILE_TIME = Known.WHEN_COMPILING
Const: TypeAlias = Annotated[T, COMPILE_TIME]
"""Marks a kernel's parameter as a constant: the kernel is compiled for each value that it gets."""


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
    """Names of the enclosing functions. An annotation can use one without closing over it."""
    written = " ".join(text for text in function.__annotations__.values() if isinstance(text, str))
    code, found = function.__code__, dict[str, Any]()
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != "<module>":
        if any(inner is code for inner in frame.f_code.co_consts):
            code, found = frame.f_code, {**type_names(frame, written), **found}
        frame = frame.f_back
    return found


def type_names(frame: FrameType, written: str = "") -> dict[str, Any]:
    """A frame's locals that may be types or that a text names. The rest are not kept alive."""
    if frame.f_locals is frame.f_globals:
        return {}
    named = set(re.findall(r"\w+", written))
    return {k: v for k, v in frame.f_locals.items() if k in named or _may_name_a_type(v)}


def _may_name_a_type(value: object) -> bool:
    kinds = ("typing", "types", "numpy.dtypes", "surak.lang.records")
    return isinstance(value, type | type(sys) | int) or type(value).__module__ in kinds


class Helper(Generic[P, R]):
    """A function that kernels and other helpers may call."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        depth: int = limits.RECURSION_DEPTH,
        native: Mapping[str, str] | None = None,
        rare: bool = False,
    ) -> None:
        self.define(Definition(function, "@sk.func"), depth, native or {}, rare)

    def define(
        self, definition: Definition, depth: int, native: Mapping[str, str], rare: bool
    ) -> None:
        self.definition = definition
        self.depth = depth
        self.native = tuple(sorted(native.items()))
        self.rare = rare
        self.member_of: tuple[type, str] | None = None
        functools.update_wrapper(self, definition.function)

    def __repr__(self) -> str:
        return f"<helper {self.definition.function.__qualname__}>"

    def __set_name__(self, owner: type, name: str) -> None:
        self.member_of = self.member_of or (owner, name)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    @overload
    def __get__(self, record: None, owner: type) -> Self: ...
    @overload
    def __get__(self, record: object, owner: type) -> Callable[..., R]: ...
    def __get__(self, record: object, owner: type) -> Any:
        """As a record's method it takes the record first, which a type checker must be told."""
        return self

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        raise only_in_kernels(self.definition.function.__name__)


@overload
def func(function: Callable[P, R], /) -> Helper[P, R]: ...
@overload
def func(
    *, depth: int = ..., native: Mapping[str, str] = ...
) -> Callable[[Callable[P, R]], Helper[P, R]]: ...
def func(function: Any = None, /, **options: Any) -> Any:
    """Mark a helper. Parameters without annotations, or with a `TypeVar`, take any type.

    depth: how many calls of it may be under way at once, if it recurses other than by tail calls.
    native: for a target's name, the code that the target uses in place of the helper's body.
    """
    depth, native = options.get("depth", 1), options.get("native", {})
    is_code = isinstance(native, Mapping) and all(isinstance(v, str) for v in native.values())
    problem = None
    if unknown := set(options) - {"depth", "native"}:
        problem = f"@sk.func has no option `{min(unknown)}`", "The options are depth and native."
    elif type(depth) is not int or depth < 1:
        problem = f"`depth` cannot be {depth!r}", "Give a whole number from 1 up."
    elif not is_code or not set(native) <= set(TARGETS):
        problem = "`native` must map targets to text", f"The targets are {', '.join(TARGETS)}."
    if problem:
        raise CompileError(problem[0], calling_line(), problem[1])
    return functools.partial(Helper, **options) if function is None else Helper(function, **options)


def rare(function: Callable[P, R]) -> Helper[P, R]:
    """Mark the slow path of a maths routine: pure, annotated, on scalars, and kept out of line."""
    return Helper(function, rare=True)


class AsWritten(Helper[P, R]):
    """A kernel's `fastmath` reaches neither this helper nor those that it calls."""


def as_written(function: Callable[P, R]) -> Helper[P, R]:
    """Mark a helper whose result rests on how each of its operations rounds."""
    return AsWritten(function)
