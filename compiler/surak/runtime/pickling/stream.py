"""The by-value form: a pickle of the thing, and then one of each definition that it reaches.

Within these a kernel, a helper or a record is only a number and a heading. Each is made empty when
it is met and filled once all are read, so they may refer to each other in any order.
"""

import dataclasses
import hashlib
import io
import pickle
import sys
import types
import typing
from typing import Any

import cloudpickle

from surak import forking
from surak.errors import CompileError
from surak.lang.carrying import Carried, is_importable
from surak.lang.functions import Helper
from surak.lang.records import DECLARATION, declaration_of
from surak.position import Pos
from surak.runtime.kernel import Kernel, _read_options
from surak.runtime.pickling import functions, records

_PROTOCOL = 5
_REMEMBERED = 256

_Entry = tuple[Any, functions.State, bytes | None]
_FILLING = forking.lock()


class Writer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, with_editions: bool = True) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file, _PROTOCOL)
        self._with_editions = with_editions
        self._references: dict[int, tuple[Any, ...]] = {}
        self._met: list[Any] = []
        self.has_bytecode = False

    def write(self, root: object) -> bytes:
        self.dump(root)
        for thing in self._met:  # grows while it is read
            if not isinstance(thing, typing.TypeVar):
                self._write_entry(thing)
        self.dump(None)
        return self._file.getvalue()

    def _write_entry(self, thing: Any) -> None:
        state = _describe(thing)
        is_news = self._with_editions and isinstance(thing, type) and records.is_at_home(thing)
        edition = hashlib.sha256(Writer(False).write(thing)).digest() if is_news else None
        self.globals_ref.clear()  # which classes' plain methods share globals varies with history
        try:
            self.dump((thing, state, edition))
        except (TypeError, AttributeError, ValueError, pickle.PicklingError) as error:
            cause = f"`{thing.__name__}` uses something that cannot be pickled: {error}"
            remedy = "Give the values that it needs names of their own, or make it importable."
            raise CompileError(cause, Pos(*state["pos"]), remedy) from None

    def persistent_id(self, thing: Any) -> Any:
        if type(thing) is str:
            return sys.intern(thing)  # or the bytes would depend on which equal strings are one
        if isinstance(thing, Carried) and declaration_of(thing.thing):
            is_of_instance = thing is vars(thing.thing)[DECLARATION].carried
            return ("itself", thing.thing) if is_of_instance else None
        if isinstance(thing, typing.ForwardRef):
            return "forward", thing.__forward_arg__
        if thing is dataclasses.MISSING:
            return "missing", None
        self.has_bytecode |= isinstance(thing, types.CodeType)
        if id(thing) not in self._references and (heading := _heading(thing)):
            self._references[id(thing)] = heading[0], (len(self._met), heading[1])
            self._met.append(thing)
        return self._references.get(id(thing))


def _heading(thing: Any) -> tuple[str, Any] | None:
    is_code = type(thing) is Kernel or isinstance(thing, Helper | typing.TypeVar)
    if not (is_code or declaration_of(thing)) or is_importable(thing):
        return None
    if isinstance(thing, typing.TypeVar):  # cloudpickle would give it a random identity
        return "variable", (thing.__name__, thing.__constraints__, thing.__bound__)
    if isinstance(thing, type):
        return "record", records.heading(thing)
    return ("kernel", None) if isinstance(thing, Kernel) else ("helper", type(thing))


def _describe(thing: Any) -> functions.State:
    if isinstance(thing, type):
        return records.describe(thing)
    if isinstance(thing, Helper):
        options = {"depth": thing.depth, "native": dict(thing.native), "rare": thing.rare}
        return {**functions.describe(thing.definition), "options": options}
    options = {
        "verify": thing._verify,
        "overflow": "trap" if thing._options.trap else "wrap",
        "fastmath": thing._options.fastmath,
        "exact": thing._exact,
        "index": thing._options.index_type.dtype.type,
    }
    return {**functions.describe(thing._definition), "options": options}


class _Reader(pickle.Unpickler):
    def __init__(self, payload: bytes, made: dict[int, Any]) -> None:
        super().__init__(io.BytesIO(payload))
        self._made = made

    def read(self) -> tuple[Any, list[_Entry]]:
        return self.load(), list(iter(self.load, None))

    def persistent_load(self, reference: Any) -> Any:
        match reference:
            case str(thing) | ("itself", thing):
                return thing
            case "forward", text:
                return typing.ForwardRef(text)
            case "missing", _:
                return dataclasses.MISSING
        kind, (number, heading) = reference
        if number not in self._made:
            self._made[number] = _empty(kind, heading)
        return self._made[number]


def _empty(kind: str, heading: Any) -> Any:
    if kind == "variable":
        name, constraints, bound = heading
        return typing.cast(Any, typing.TypeVar)(name, *constraints, bound=bound)
    if kind == "record":
        return records.find(heading)
    return object.__new__(Kernel if kind == "kernel" else heading)


def _fill(thing: Any, state: functions.State) -> None:
    definition = functions.build(state)
    if isinstance(thing, Helper):
        thing.define(definition, **state["options"])
    else:
        Kernel.__init__(thing, definition, *_read_options(state["options"]))


_arrivals: dict[bytes, dict[int, Any]] = {}  # the definitions that each payload made, latest last


def read(payload: bytes) -> Any:
    """The same payload gives the same kernels, with all that they have compiled and proved.

    It is still read each time, as another may since have changed a class that they share.
    """
    key = hashlib.sha256(payload).digest()
    known = _arrivals.get(key)
    made = dict(known or {})
    root, entries = _Reader(payload, made).read()
    classes = [entry for entry in entries if isinstance(entry[0], type)]
    with _FILLING:
        for thing, state, _ in entries:
            if known is None and not isinstance(thing, type):
                _fill(thing, state)
        for entry in sorted(classes, key=lambda entry: len(entry[0].__mro__)):
            records.settle(*entry)
        _arrivals.pop(key, None)
        _arrivals[key] = made
        if len(_arrivals) > _REMEMBERED:
            del _arrivals[next(iter(_arrivals))]
    return root
