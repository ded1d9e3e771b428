"""Code that Surak did not write: what a driver is given, and what it tells of an entry in it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, runtime_checkable

from surak.drivers.base import Cached
from surak.ir.nodes import Dims

if TYPE_CHECKING:  # `import surak` loads no target
    from surak.drivers.gpu.backend import Backend, Function

Language: TypeAlias = Literal["ptx", "cuda", "opencl"]

Run: TypeAlias = Callable[[Dims, Dims, Sequence[int], Sequence[Any]], None]
"""Launches and waits, given the grid, the block, each shared array's bytes and the arguments."""


@dataclass(frozen=True)
class Source:
    """`label` is the file's name, in characters that are only text to any compiler."""

    path: str
    label: str
    language: Language
    text: str

    @property
    def labelled(self) -> str:
        """So that a C compiler's log names this file."""
        return f'#line 1 "{self.label}"\n{self.text}\n'


@dataclass(frozen=True)
class Slot:
    """A parameter as the code has it. None is for what the code does not tell.

    The size and the kind of number are a pointer's elements', if `is_pointer` is true. A size of 0
    is that of no scalar.
    """

    text: str
    is_pointer: bool | None
    size: int | None = None
    is_float: bool | None = None


@dataclass(frozen=True)
class Interface:
    """`shared` has each shared array that is a parameter, or is None where they form one pool."""

    symbol: str
    slots: tuple[Slot, ...]
    shared: tuple[Slot, ...] | None = None
    uses_pool: bool = False
    block: Dims | None = None  # the only one that it may be launched with


@dataclass(frozen=True)
class Entry:
    interface: Interface
    run: Run
    block_threads: int
    shared_bytes: int  # that the code sizes itself
    block_axes: Dims = (1024, 1024, 64)


@runtime_checkable
class Hosting(Protocol):
    """A backend that takes external code."""

    @property
    def languages(self) -> Sequence[Language]: ...

    def load_external(self, source: Source, name: str, cached: Cached) -> Entry:
        """Called inside `active`, as the entry's `run` is. Raises `Rejected` or `NoEntry`."""


class NoEntry(Exception):
    """A name fits none of the symbols, or several."""

    def __init__(self, symbols: Sequence[str], fitting: Sequence[str]) -> None:
        super().__init__(symbols, fitting)
        self.symbols, self.fitting = symbols, fitting


class Stopped(Exception):
    """A model of a GPU saw the code break a rule, as by a stray access."""


def symbol_for(name: str, symbols: Iterable[str]) -> str:
    """The name may be a symbol itself, or what C++ mangled into just one."""
    known = sorted(symbols)
    fitting = [name] if name in known else [each for each in known if plain_name(each) == name]
    if len(fitting) != 1:
        raise NoEntry(known, fitting)
    return fitting[0]


def plain_name(symbol: str) -> str:
    """`space::name`, from a symbol of the Itanium ABI, without template or parameter types."""
    if not (start := re.match(r"_Z(N?)L?(?=\d)", symbol)):
        return symbol
    parts: list[str] = []
    rest = symbol[start.end() :]
    while (length := re.match(r"L?(\d+)", rest)) and (start[1] or not parts):
        end = length.end() + int(length[1])
        parts.append(rest[length.end() : end])
        rest = rest[end:]
    return "::".join(part for part in parts if not part.startswith("_GLOBAL__N"))


def pooled(backend: "Backend", function: "Function") -> Run:
    """For a language in which the shared arrays that a launch sizes lie end to end."""
    return partial(_run_pooled, backend, function)


def _run_pooled(
    backend: "Backend",
    function: "Function",
    grid: Dims,
    block: Dims,
    shared: Sequence[int],
    arguments: Sequence[Any],
) -> None:
    backend.launch(function, grid, block, sum(shared), arguments)
