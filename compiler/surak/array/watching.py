"""Noticing that something which a traced function may have read has been rebound.

A trace is ordinary Python, so what it reads cannot be seen. This follows the names in its code
instead, through the user's functions, objects and small containers.
"""

import functools
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from surak.frontend.captures import Captures

_MOST_ITEMS = 1024  # of one container
_MOST_THINGS = 4096
_MOST_BYTES = 1 << 18  # of an array that each call compares
_LIBRARIES = frozenset({"surak", "numpy", "scipy", "jax", "torch", *sys.stdlib_module_names})


class Watch(Captures):
    def __init__(self, roots: Iterable[Any]) -> None:
        super().__init__()
        self._names: set[str] = {"__call__"}
        self._things: dict[int, Any] = {}
        waiting = list(roots)
        while waiting:
            self._follow(waiting)
            # Only now are the names known that may be attributes.
            found = [part for thing in self._things.values() for part in self._attributes(thing)]
            waiting = [part for part in found if self._is_new(part)]

    def settle(self, inputs: Iterable[Any]) -> None:
        """Once it is traced. What it changes itself, such as a count of its calls, is not watched.

        An array that became no input may have been read by NumPy, so its contents are watched.
        """
        taken = [each for each in inputs if isinstance(each, np.ndarray)]
        for thing in self._things.values():
            if isinstance(thing, np.ndarray) and thing.nbytes <= _MOST_BYTES:
                if not any(np.may_share_memory(thing, each) for each in taken):
                    self._read((id(thing), bytes), functools.partial(_is, thing, thing.tobytes()))
        reads = self._reads.items()
        self._reads = {key: read for key, read in reads if _holds(key, read)}
        self._things = {}

    def _is_new(self, thing: Any) -> bool:
        return id(thing) not in self._things and len(self._things) < _MOST_THINGS

    def _follow(self, waiting: list[Any]) -> None:
        while waiting:
            if self._is_new(thing := waiting.pop()):
                self._things[id(thing)] = thing
                waiting += self._parts(thing)

    def _parts(self, thing: Any) -> list[Any]:
        if isinstance(thing, FunctionType):
            return [*self._read_by(thing), *(thing.__defaults__ or ())]
        if isinstance(thing, MethodType):
            return [thing.__func__, thing.__self__]
        if isinstance(thing, functools.partial):
            return [thing.func, *thing.args, *thing.keywords.values()]
        if isinstance(thing, list | tuple | dict) and len(thing) <= _MOST_ITEMS:
            if isinstance(thing, dict):
                return [self.entry(thing, key) for key in thing]
            return list(self.items(thing) if isinstance(thing, list) else thing)
        return [vars(thing)["_function"]] if hasattr(type(thing), "_transforms") else []

    def _read_by(self, function: FunctionType) -> list[Any]:
        code = function.__code__
        names = set(code.co_freevars)
        if not _is_library(function.__globals__.get("__name__")):
            mentioned = set(_names_in(code))
            self._names |= mentioned
            names |= mentioned & function.__globals__.keys()
        elif not hasattr(function, "__wrapped__"):
            return []
        return [self.name(function, name) for name in sorted(names)]

    def _attributes(self, thing: Any) -> Iterator[Any]:
        owner = thing if isinstance(thing, type | ModuleType) else type(thing)
        module = owner.__name__ if isinstance(owner, ModuleType) else owner.__module__
        if _is_library(module) and owner.__name__ != "SimpleNamespace":
            return
        for each in (thing, *getattr(owner, "__mro__", ())):
            scope = getattr(each, "__dict__", {})
            for name in scope.keys() & self._names:
                yield self._member(thing, name, scope[name])

    def _member(self, thing: Any, name: str, found: Any) -> Any:
        """A method or a property is followed into its code, and not run."""
        is_stored = isinstance(found, MemberDescriptorType) or not hasattr(found, "__get__")
        if is_stored or isinstance(thing, ModuleType) or name in getattr(thing, "__dict__", ()):
            return self.attribute(thing, name)
        return getattr(found, "fget", None) or getattr(found, "__func__", found)


def _is(array: Any, contents: bytes) -> bool:
    return bool(array.tobytes() == contents)


def _holds(key: object, read: Any) -> bool:
    alone = Captures()
    alone._reads = {key: read}
    return alone.unchanged()


def _is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
