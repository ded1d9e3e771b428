"""`@sk.kernel`, and launching."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, NoReturn, overload

from surak.drivers import registry
from surak.drivers.base import DeviceInfo, Shortcut
from surak.errors import CompileError, Error, LaunchError, VerificationError
from surak.frontend import Options
from surak.frontend.annotations import scalar_type
from surak.ir.geometry import Geometry
from surak.ir.nodes import Dims
from surak.ir.types import I32, I64
from surak.lang.functions import Definition
from surak.position import calling_line
from surak.runtime import emit, sizes
from surak.runtime.compiled import Compiled

Size = int | Sequence[int]
Verify = Literal["default", "strict", "off"]
Overflow = Literal["wrap", "trap"]

_REMEMBERED_LAUNCHES = 256
_REMEMBERED_CAPTURES = 8


class Kernel:
    """A function that many threads run. Nothing is compiled until it is first used."""

    __name__: str

    def __init__(self, definition: Definition, options: Options, verify: Verify) -> None:
        functools.update_wrapper(self, definition.function)
        self._definition = definition
        self._options = options
        self._verify = verify
        self._versions: list[Compiled] = []  # one for each set of captured values, latest first
        self._launches: dict[object, Launch] = {}
        self._shortcuts: dict[tuple[object, Dims | None], tuple[Callable[[], bool], Shortcut]] = {}

    def __repr__(self) -> str:
        return f"<kernel {self._definition.function.__qualname__}>"

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        name = self.__name__
        remedy = f"Launch it as {name}[grid, block](...) or {name}.over(n)(...)."
        raise LaunchError(f"{name} is a kernel, and needs launch sizes", calling_line(), remedy)

    def __getitem__(self, sizes_: tuple[Size, Size]) -> "Launch":
        """`kernel[grid, block]`: a launch of blocks. Each is an int or a tuple, x first."""
        try:
            return self._launches[0, sizes_]
        except (KeyError, TypeError):
            return self._plan((0, sizes_), lambda: self._blocks(sizes_))

    def over(self, shape: Size) -> "Launch":
        """A launch of exactly this many threads, x first, for a kernel that uses no blocks."""
        try:
            return self._launches[1, shape]
        except (KeyError, TypeError):
            return self._plan((1, shape), lambda: sizes.of_shape(shape, self._options.index_type))

    def emit(self, target: str, block: Size = 256) -> str:
        """The kernel's code for a target, as text. No device is needed."""
        try:
            return emit.emit(self._current(), target, sizes.block_dims(block))
        except Error as error:
            raise error.bare() from None

    def _blocks(self, given: Any) -> Geometry:
        if not isinstance(given, tuple) or len(given) != 2:
            remedy = f"Write {self.__name__}[grid, block](...), or {self.__name__}.over(n)(...)."
            raise LaunchError("a launch takes a grid and a block", calling_line(), remedy)
        return sizes.of_grid(given[0], given[1], self._options.index_type)

    def _plan(self, key: object, geometry: Callable[[], Geometry]) -> "Launch":
        try:
            launch = Launch(self, geometry())
        except Error as error:
            raise error.bare() from None
        if len(self._launches) >= _REMEMBERED_LAUNCHES:
            self._launches.clear()
        try:
            self._launches[key] = launch
        except TypeError:
            pass  # sizes given as a list cannot be a key
        return launch

    def _current(self) -> Compiled:
        """The IR for the captured names as they are now bound."""
        for version in self._versions:
            if version.captures.unchanged():
                return version
        version = Compiled(self._definition, self._options)
        self._versions = [version, *self._versions][:_REMEMBERED_CAPTURES]
        return version

    def _launch(self, geometry: Geometry, args: Sequence[Any], requested: object) -> None:
        device = registry.canonical(requested)
        compiled = self._current()
        values, variant = compiled.bind(geometry, args)
        if self._verify == "strict":
            raise VerificationError(
                f"{self.__name__} asks for proofs, and this version of Surak has no prover",
                compiled.kernel.pos,
                'Leave out verify="strict": the kernel then runs with every guard.',
            )
        if geometry.threads:
            program = compiled.program(device, variant)
            program.run(geometry, values)
            if program.shortcut is not None:
                key = requested, geometry.block
                self._shortcuts[key] = compiled.captures.unchanged, program.shortcut


class Launch:
    """A kernel with its launch sizes. Calling it runs the kernel, and waits for it."""

    __slots__ = ("_geometry", "_kernel")

    def __init__(self, kernel: Kernel, geometry: Geometry) -> None:
        self._kernel = kernel
        self._geometry = geometry

    def __call__(self, *args: Any, device: str | DeviceInfo | None = None, **others: Any) -> None:
        kernel, geometry = self._kernel, self._geometry
        requested = default_device() if device is None else str(device)
        try:
            if others:
                cause = f"a launch takes no keyword `{next(iter(others))}`"
                raise LaunchError(cause, calling_line(), "Pass a kernel's arguments by position.")
            known = kernel._shortcuts.get((requested, geometry.block))
            if not (known and known[0]() and known[1](args, geometry)):
                kernel._launch(geometry, args, requested)
        except Error as error:
            raise error.bare() from None


def default_device() -> str | None:
    return os.environ.get("SURAK_DEVICE")


@overload
def kernel(function: Callable[..., None], /) -> Kernel: ...
@overload
def kernel(
    *,
    verify: Verify = ...,
    overflow: Overflow = ...,
    fastmath: bool = ...,
    exact: bool = ...,
    index: type[int] = ...,
) -> Callable[[Callable[..., None]], Kernel]: ...
def kernel(function: Any = None, /, **given: Any) -> Any:
    """Mark a function as a kernel.

    verify: "default", "strict" (run only what is proved) or "off" (skip the solver).
    overflow: "wrap", or "trap" to make signed overflow a fault.
    fastmath: allow floats to be contracted and reassociated.
    exact: refuse a device that cannot give IEEE results.
    index: i32 or i64, the type of ids and lengths.
    """
    options, verify = _read_options(given)

    def decorate(function: Callable[..., None]) -> Kernel:
        return Kernel(Definition(function, "@sk.kernel"), options, verify)

    return decorate if function is None else decorate(function)


_CHOICES: dict[str, tuple[object, ...]] = {
    "verify": ("default", "strict", "off"),
    "overflow": ("wrap", "trap"),
    "fastmath": (False, True),
    "exact": (False, True),
    "index": (I32, I64),
}


def _read_options(given: dict[str, Any]) -> tuple[Options, Verify]:
    chosen: dict[str, Any] = {name: choices[0] for name, choices in _CHOICES.items()}
    for name, value in given.items():
        if name not in _CHOICES:
            remedy = f"The options are {', '.join(_CHOICES)}."
            raise CompileError(f"@sk.kernel has no option `{name}`", calling_line(), remedy)
        chosen[name] = scalar_type(value) if name == "index" else value
        if not any(type(chosen[name]) is type(c) and chosen[name] == c for c in _CHOICES[name]):
            remedy = f"Use one of {', '.join(map(repr, _CHOICES[name]))}."
            raise CompileError(f"`{name}` cannot be {value!r}", calling_line(), remedy)
    if chosen["fastmath"] and chosen["exact"]:
        cause = "a kernel cannot be both `exact` and `fastmath`"
        raise CompileError(cause, calling_line(), "Keep one of them.")
    return Options(chosen["index"], chosen["overflow"] == "trap", chosen["fastmath"]), chosen[
        "verify"
    ]
