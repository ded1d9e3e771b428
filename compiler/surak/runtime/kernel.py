"""`@sk.kernel`, and launching."""

from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from typing import Any, Literal, NoReturn, overload

from surak import forking
from surak.drivers.base import DeviceInfo, Shortcut
from surak.errors import CompileError, Error, LaunchError, Refusal
from surak.frontend import Options, parameters, source
from surak.frontend.annotations import scalar_type
from surak.ir.geometry import Geometry
from surak.ir.nodes import Dims
from surak.ir.types import I32, I64
from surak.lang.functions import Definition
from surak.position import calling_line
from surak.runtime import (
    alternatives,
    arguments,
    clearance,
    emit,
    generics,
    pending,
    placement,
    running,
    sizes,
    streams,
)
from surak.runtime.compiled import Compiled, Verify, compiling
from surak.runtime.pending import Job
from surak.runtime.placement import default_device
from surak.runtime.streams import Stream
from surak.runtime.vector import as_plain

Size = int | Sequence[int]
Overflow = Literal["wrap", "trap"]

_streams = placement.streams.get
_REMEMBERED_LAUNCHES = 256
_REMEMBERED_VERSIONS = 64


class Kernel:
    """A function that many threads run. Nothing is compiled until it is first used."""

    __name__: str

    def __init__(
        self, definition: Definition, options: Options, verify: Verify, exact: bool
    ) -> None:
        update_wrapper(self, definition.function)
        self._definition = definition
        self._options = options
        self._verify = verify
        self._exact = exact
        self._has_warned = False
        self._versions: list[Compiled] = []  # the latest first
        self._launches: dict[object, Launch] = {}
        self._shortcuts: dict[tuple[object, Dims | None], tuple[Callable[[], bool], Shortcut]] = {}

    def __repr__(self) -> str:
        return f"<kernel {self._definition.function.__qualname__}>"

    def __copy__(self) -> "Kernel":
        return self

    def __deepcopy__(self, _: object) -> "Kernel":
        return self

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        name = self.__name__
        remedy = f"Launch it as {name}[grid, block](...) or {name}.over(n)(...)."
        raise LaunchError(f"{name} is a kernel, and needs launch sizes", calling_line(), remedy)

    def __getitem__(self, grid_and_block: tuple[Size, Size]) -> "Launch":
        """`kernel[grid, block]`: a launch of blocks. Each is an int or a tuple, x first."""
        key = 0, sizes.key(grid_and_block)
        try:
            return self._launches.get(key) or self._plan(key, self._blocks(grid_and_block))
        except Error as error:
            raise error.bare() from None

    def over(self, shape: Size) -> "Launch":
        """A launch of exactly this many threads, x first, for a kernel that uses no blocks."""
        key, index_type = (1, sizes.key(shape)), self._options.index_type
        try:
            return self._launches.get(key) or self._plan(key, sizes.of_shape(shape, index_type))
        except Error as error:
            raise error.bare() from None

    def emit(self, target: str, block: Size = 256, args: Sequence[Any] | None = None) -> str:
        """The kernel's code for a target, as text. A generic kernel needs `args` to go by."""
        try:
            return emit.emit(
                self._typed_like(args), target, sizes.block_dims(block), sizes.rank(block)
            )
        except Error as error:
            raise error.bare() from None

    def _blocks(self, given: Any) -> Geometry:
        if not isinstance(given, tuple) or len(given) != 2:
            remedy = f"Write {self.__name__}[grid, block](...), or {self.__name__}.over(n)(...)."
            raise LaunchError("a launch takes a grid and a block", calling_line(), remedy)
        return sizes.of_grid(given[0], given[1], self._options.index_type)

    def _plan(self, key: object, geometry: Geometry) -> "Launch":
        if len(self._launches) >= _REMEMBERED_LAUNCHES:
            self._launches.clear()
        launch = self._launches[key] = Launch(self, geometry)
        return launch

    @forking.lazy
    def _parameters(self) -> list[parameters.Parameter]:
        with compiling():
            return parameters.read(source.read(self._definition))

    def _typed_like(self, args: Sequence[Any] | None) -> Compiled:
        if args is None:
            return self._annotated()
        if not isinstance(args, list | tuple):
            cause = f"`args` must be a list or a tuple, not {type(args).__name__}"
            raise LaunchError(cause, calling_line(), "Give one example for each parameter.")
        return self._specialised(args)[0]

    def _annotated(self) -> Compiled:
        given = []
        for parameter in self._parameters:
            if (kind := parameters.as_annotated(parameter)) is None:
                raise CompileError(
                    f"the type of `{parameter.name}` is not known without an argument for it",
                    parameter.pos,
                    "Annotate it, as in Array[f32], or give examples with args=, from Python.",
                )
            given.append(kind)
        return self._version(tuple(given))

    def _specialised(self, args: Sequence[Any]) -> tuple[Compiled, list[Any]]:
        """The version that these arguments call for, and the arguments as it takes them."""
        arguments.check_count(self.__name__, self._parameters, args, self._definition.pos)
        args = arguments.taken(self._parameters, args)
        given = generics.describe(self._parameters, args)
        return self._version(given), arguments.spread(self._parameters, given, args)

    def _version(self, given: tuple[parameters.Given, ...]) -> Compiled:
        """The IR for these types, and for the captured names as they are now bound."""
        if version := self._known(given):
            return version
        with compiling():  # or two threads would each make one, and load each on the device
            if not (version := self._known(given)):
                version = Compiled(
                    self._definition, self._options, given, self._verify, self._exact
                )
                self._versions = [version, *self._versions][:_REMEMBERED_VERSIONS]
        return version

    def _known(self, given: tuple[parameters.Given, ...]) -> Compiled | None:
        for version in self._versions:
            if version.given == given and version.captures.unchanged():
                return version
        return None

    def _launch(
        self, geometry: Geometry, args: Sequence[Any], requested: object, stream: Stream | None
    ) -> Job | None:
        compiled, spread = self._specialised(args)
        values, variant = compiled.bind(geometry, spread)
        device = None
        try:
            device = placement.device_for(spread, stream.device if stream else requested)
            if not geometry.threads:
                return None
            if variant.on_device:
                running.check_reachable(device, values)
            region = compiled.clear(device, variant, geometry, values)
            if region and region.possible_race and not self._has_warned:
                clearance.warn(region.possible_race)
                self._has_warned = True
            loaded = compiled.program(device, variant, region)
            if stream:
                return stream._queue(
                    partial(loaded.run, geometry, values), compiled.touches(values)
                )
            if pending.jobs:
                pending.settle(compiled.touches(values))
            loaded.run(geometry, values)
        except Refusal as refusal:
            alternatives.add(refusal, compiled.needs, variant, (geometry, values), device)
            raise
        shortcut = None if variant.split else loaded.program.shortcut
        if shortcut and generics.is_checked_by_type(self._parameters):
            if region and not region.compiled_in:
                shortcut = compiled.clearance.guarding(shortcut, geometry, values)
            self._shortcuts[requested, geometry.block] = compiled.captures.unchanged, shortcut
        return None


class Launch:
    """A kernel with its launch sizes. Calling it runs the kernel, or queues it on a stream."""

    __slots__ = ("_geometry", "_kernel")

    def __init__(self, kernel: Kernel, geometry: Geometry) -> None:
        self._kernel = kernel
        self._geometry = geometry

    def __call__(
        self,
        *args: Any,
        device: str | DeviceInfo | None = None,
        stream: Stream | None = None,
        **others: Any,
    ) -> None:
        kernel, geometry = self._kernel, self._geometry
        requested = default_device() if device is None else str(device)
        try:
            if others:
                cause = f"a launch takes no keyword `{next(iter(others))}`"
                raise LaunchError(cause, calling_line(), "Pass a kernel's arguments by position.")
            if stream is not None or pending.jobs or _streams():
                return self._among_streams(args, device, stream)
            known = kernel._shortcuts.get((requested, geometry.block))
            if known and known[0]():
                if known[1](args, geometry):
                    return None
                if (plain := as_plain(args)) and known[1](plain, geometry):
                    return None
            kernel._launch(geometry, args, requested, None)
        except Error as error:
            raise error.bare() from None
        return None

    def _among_streams(self, args: tuple[Any, ...], device: object, given: Stream | None) -> None:
        """Code inside `with stream:` may know nothing of it, and go on to read its NumPy arrays."""
        stream = streams.chosen(given, device)
        requested = default_device() if device is None else str(device)
        job = self._kernel._launch(self._geometry, args, requested, stream)
        if job and given is None and job.is_seen_outside:
            job.wait()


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
    options, verify, exact = _read_options(given)

    def decorate(function: Callable[..., None]) -> Kernel:
        return Kernel(Definition(function, "@sk.kernel"), options, verify, exact)

    return decorate if function is None else decorate(function)


_CHOICES: dict[str, tuple[object, ...]] = {
    "verify": ("default", "strict", "off"),
    "overflow": ("wrap", "trap"),
    "fastmath": (False, True),
    "exact": (False, True),
    "index": (I32, I64),
}


def _read_options(given: dict[str, Any]) -> tuple[Options, Verify, bool]:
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
    options = Options(chosen["index"], chosen["overflow"] == "trap", chosen["fastmath"])
    return options, chosen["verify"], chosen["exact"]
