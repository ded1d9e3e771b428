"""`sa.jit`: tracing a function once for each kind of arguments, and calling what comes of it."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from types import MethodType
from typing import Any, NamedTuple, overload

from surak.array import running, tracing, trees
from surak.array.arrays import Array
from surak.array.data import Kind, Value
from surak.array.dtypes import misuse
from surak.array.graph import Graph
from surak.array.running import Program
from surak.array.tracing import Trace
from surak.array.watching import Watch
from surak.errors import Error
from surak.forking import lazy
from surak.lang.carrying import Carried, is_importable
from surak.runtime import placement

_REMEMBERED = 128  # traces of one function


class Options(NamedTuple):
    static_argnums: tuple[int, ...] = ()
    static_argnames: tuple[str, ...] = ()
    device: str | None = None
    fastmath: bool = False


class Transformed:
    """A function that `sa.jit` or `sa.grad` has made of another."""

    _transforms = True

    def __init__(self, maker: str, function: Callable[..., Any], *settings: Any) -> None:
        if not callable(function):
            cause = f"sa.{maker} takes a function, not {type(function).__name__}"
            raise misuse(cause, "Give the function itself, and call what comes back.")
        self.__name__ = self.__qualname__ = type(function).__name__
        functools.update_wrapper(self, function, updated=())  # type: ignore[arg-type]
        self._maker, self._function, self._settings = maker, function, settings

    def __repr__(self) -> str:
        return f"<{self._maker} of {self.__qualname__}>"

    def __get__(self, instance: object, _: object = None) -> Any:
        return self if instance is None else MethodType(self, instance)  # type: ignore[arg-type]

    def __reduce__(self) -> Any:
        if is_importable(self):
            return self.__qualname__
        return type(self), (Carried(self._function), *self._settings)


@dataclass(frozen=True)
class _Static:
    """Equal values of different types, such as 1 and 1.0, may trace differently."""

    value: Any
    form: object


def _static(value: Any) -> _Static:
    try:
        hash(value)
    except TypeError:
        cause = f"{type(value).__name__} is no array, and has no hash to keep a trace by"
        raise misuse(cause, "Pass arrays and numbers, in tuples, lists or dicts.") from None
    parts = trees.flatten(value)[0]
    return _Static(value, tuple(repr(p) if isinstance(p, int | float) else type(p) for p in parts))


class _Arguments(NamedTuple):
    structure: trees.Structure
    kinds: tuple[Kind | _Static, ...]
    values: list[Value]  # for each of the kinds that is not static


@dataclass(eq=False)
class _Version:
    graph: Graph
    results: trees.Structure
    captured: list[Value]
    fixed: dict[int, Value]
    watch: Watch
    device: object
    fastmath: bool

    def serves(self, values: Sequence[Value]) -> bool:
        return not self.fixed or all(values[k] == value for k, value in self.fixed.items())

    @lazy
    def program(self) -> Program:
        return running.program_of(self.graph, self.fastmath)


class Call(NamedTuple):
    """A function's graph, with a value for each of its inputs."""

    graph: Graph
    values: list[Value]
    device: str
    fastmath: bool


class Jitted(Transformed):
    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        super().__init__("jit", function, options)
        self._options = options
        self._statics = _statics(function, options)
        self._versions: dict[Hashable, list[_Version]] = {}

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        try:
            if tracing.current.get() is not None:
                return self._inlined(args, keywords)
            version, values, device = self._prepared(args, keywords, None)
            results = running.run_as(version.program, version.graph, values, device)
        except Error as error:
            raise error.bare() from None
        return trees.unflatten(version.results, map(Array._of, version.graph.outputs, results))

    def _marked(self, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        if statics := self._statics:
            args = [_static(arg) if k in statics else arg for k, arg in enumerate(args)]
            keywords = {k: _static(arg) if k in statics else arg for k, arg in keywords.items()}
        return args, keywords

    def _inlined(self, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        def passed(leaf: Any) -> Any:
            if isinstance(leaf, _Static):
                return leaf.value
            is_array = isinstance(leaf, Array) or tracing.read(leaf) is not None
            return tracing.operand(leaf) if is_array else leaf

        args, keywords = trees.mapped(passed, self._marked(args, keywords))
        return trees.mapped(_result, self._function(*args, **keywords))

    def _prepared(
        self, args: Sequence[Any], keywords: dict[str, Any], device: object
    ) -> tuple[_Version, list[Value], str]:
        given = _read(self._marked(args, keywords))
        version = self._version(given)
        values = given.values + version.captured
        named = device or self._options.device or version.device
        return version, values, placement.device_for(values, named)

    def _version(self, given: _Arguments) -> _Version:
        key = given.structure, given.kinds
        others = self._versions.get(key, [])
        for version in others:
            if version.serves(given.values) and version.watch.unchanged():
                return version
        version = self._traced(given)
        if len(self._versions) >= _REMEMBERED:
            self._versions.clear()
        kept = [other for other in others if not other.serves(given.values)]
        self._versions[key] = [version, *kept[:_REMEMBERED]]
        return version

    def _traced(self, given: _Arguments) -> _Version:
        statics = [kind.value for kind in given.kinds if isinstance(kind, _Static)]
        trace, values = Trace(runs_once=False), iter(given.values)
        watch = Watch([self._function, *statics])
        with trace.entered():
            leaves = [
                kind.value if isinstance(kind, _Static) else trace.argument(next(values), kind)
                for kind in given.kinds
            ]
            args, keywords = trees.unflatten(given.structure, leaves)
            results, structure = trees.flatten(self._function(*args, **keywords))
            graph = trace.graph([trace.node_of(_result(leaf)) for leaf in results])
        watch.settle(trace.captured.values())
        fixed = {k: given.values[k] for k, n in enumerate(trace.arguments) if n in trace.fixed}
        captured = list(trace.captured.values())
        return _Version(
            graph, structure, captured, fixed, watch, trace.device, self._options.fastmath
        )


def _result(leaf: Any) -> Array:
    if not isinstance(leaf, Array) and tracing.read(leaf) is None:
        cause = f"a traced function cannot return {type(leaf).__name__}"
        raise misuse(cause, "Return arrays and numbers, alone or in tuples, lists or dicts.")
    return tracing.operand(leaf)


def _read(tree: Any) -> _Arguments:
    leaves, structure = trees.flatten(tree)
    kinds: list[Kind | _Static] = []
    values = []
    for leaf in leaves:
        if isinstance(leaf, _Static):
            kinds.append(leaf)
        elif (found := tracing.read(leaf)) is None:
            kinds.append(_static(leaf))
        else:
            values.append(found[0])
            kinds.append(found[1])
    return _Arguments(structure, tuple(kinds), values)


def _statics(function: Callable[..., Any], options: Options) -> set[int | str]:
    """Each by its number and by its name, since it may be passed either way."""
    statics: set[int | str] = {*options.static_argnums, *options.static_argnames}
    try:
        parameters = inspect.signature(function).parameters if statics else {}
    except (TypeError, ValueError):
        return statics
    for number, (name, parameter) in enumerate(parameters.items()):
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and statics & {number, name}:
            statics |= {number, name}
    return statics


def numbers(what: str, given: Any) -> tuple[int, ...]:
    """Of arguments."""
    listed = tuple(given) if isinstance(given, tuple | list | range) else (given,)
    if not all(type(number) is int and number >= 0 for number in listed):
        raise misuse(f"`{what}` cannot be {given!r}", "Give positions of arguments, from 0.")
    return listed


@overload
def jit(
    function: Callable[..., Any],
    /,
    *,
    static_argnums: int | Iterable[int] = ...,
    static_argnames: str | Iterable[str] = ...,
    device: Any = ...,
    fastmath: bool = ...,
) -> Callable[..., Any]: ...
@overload
def jit(
    *,
    static_argnums: int | Iterable[int] = ...,
    static_argnames: str | Iterable[str] = ...,
    device: Any = ...,
    fastmath: bool = ...,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]: ...
def jit(
    function: Any = None,
    /,
    *,
    static_argnums: Any = (),
    static_argnames: Any = (),
    device: Any = None,
    fastmath: bool = False,
) -> Any:
    """Trace array code once for each set of shapes and dtypes, and run it as fused kernels.

    static_argnums, static_argnames: arguments that stay Python values, with a trace for each value.
    device: where it runs. By default that is where its arguments live.
    fastmath: allow floats to be contracted and reassociated, as in a kernel.
    """
    names = (static_argnames,) if isinstance(static_argnames, str) else tuple(static_argnames)
    options = Options(
        numbers("static_argnums", static_argnums),
        names,
        None if device is None else str(device),
        bool(fastmath),
    )
    return (
        functools.partial(Jitted, options=options)
        if function is None
        else Jitted(function, options)
    )


def capture(
    function: Any, args: Sequence[Any], device: object = None, keywords: Any = None
) -> Call:
    """What calling the function would run."""
    if isinstance(function, MethodType) and isinstance(function.__func__, Jitted):
        function, args = function.__func__, (function.__self__, *args)
    jitted = function if isinstance(function, Jitted) else Jitted(function, Options())
    version, values, name = jitted._prepared(tuple(args), keywords or {}, device)
    return Call(version.graph, values, name, version.fastmath)
