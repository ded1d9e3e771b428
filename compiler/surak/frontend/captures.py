"""Reading names from outside a kernel, and noticing when one has been rebound."""

import builtins
from collections.abc import Callable
from functools import partial
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from surak.ir.nodes import exact_text

MISSING: Any = object()

_FIXED_MODULES = ("surak", "math", "numpy", "builtins")


class Captures:
    """Every outside value that a compilation read, with the way to read it again."""

    def __init__(self) -> None:
        self._reads: dict[object, tuple[Callable[[], object], object]] = {}

    def name(self, function: FunctionType, name: str) -> Any:
        """A closure, global or built-in name as the function sees it, or MISSING."""
        free = function.__code__.co_freevars
        if name in free and function.__closure__:
            cell = function.__closure__[free.index(name)]
            return self._read(id(cell), partial(_contents, cell))
        scope = function.__globals__
        value = self._read((id(scope), name), partial(scope.get, name, MISSING))
        return getattr(builtins, name, MISSING) if value is MISSING else value

    def attribute(self, owner: object, name: str) -> Any:
        if isinstance(owner, ModuleType) and owner.__name__.partition(".")[0] in _FIXED_MODULES:
            return getattr(owner, name, MISSING)
        return self._read((id(owner), ".", name), partial(_attribute, owner, name))

    def entry(self, owner: dict[Any, Any], key: object) -> Any:
        return self._read((id(owner), "[", key), partial(owner.get, key, MISSING))

    def items(self, owner: list[Any]) -> tuple[Any, ...]:
        items: tuple[Any, ...] = self._read(id(owner), partial(tuple, owner))
        return items

    def _read(self, key: object, getter: Callable[[], object]) -> Any:
        return self._reads.setdefault(key, (getter, getter()))[1]

    def unchanged(self) -> bool:
        """Whether compiling again would read the same values. Every launch asks this."""
        for getter, value in self._reads.values():
            if getter() is not value and not _alike(getter(), value):
                return False
        return True


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def _attribute(owner: object, name: str) -> object:
    try:
        return getattr(owner, name)
    except Exception:  # a property may raise anything, and it is the user's to report
        return MISSING


def _alike(a: object, b: object) -> bool:
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_alike, a, b))
    if isinstance(a, float | np.floating):
        return exact_text(float(a)) == exact_text(float(b))  # type: ignore[arg-type]
    return a is b or (isinstance(a, int | str | np.integer) and bool(a == b))
