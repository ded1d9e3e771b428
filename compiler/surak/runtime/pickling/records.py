"""A record's class as plain data, and the one class that it becomes in each process.

A class has the identity that cloudpickle gives it, since cloudpickle sends a class that it meets
outside any kernel by itself, and that must arrive as the same type.
"""

import dataclasses
import inspect
import os
import re
import sys
import types
from typing import Any

from cloudpickle.cloudpickle import _get_or_create_tracker_id, _lookup_class_or_track

from surak.errors import CompileError
from surak.frontend import annotations
from surak.ir.layout import Aggregate
from surak.ir.types import Type
from surak.lang.carrying import Carried
from surak.lang.functions import Helper
from surak.lang.records import (
    DECLARATION,
    Declaration,
    declaration_of,
    is_generated,
    reduce_instance,
    register,
)
from surak.position import Pos
from surak.runtime.pickling.functions import State, named_by, submodules

_OPTIONS = ("init", "repr", "eq", "order", "unsafe_hash", "frozen")
_FIELD_OPTIONS = ("default", "default_factory", "init", "repr", "hash", "compare", "kw_only")
_MADE_AGAIN = {
    *("__annotations__", "__annotations_cache__", "__annotate_func__", "__orig_bases__"),
    *("__dataclass_fields__", "__dataclass_params__", "__parameters__", "__replace__"),
    *("__slots__", "__slotnames__", "__abstractmethods__", "_abc_impl"),
    *("__surak_type__", DECLARATION),
}


def heading(cls: type) -> State:
    """What is needed to find the class, or to make it with nothing in it."""
    return {
        "identity": _get_or_create_tracker_id(cls),
        "name": cls.__name__,
        "qualified name": cls.__qualname__,
        "bases": vars(cls).get("__orig_bases__", cls.__bases__),
        "metaclass": type(cls),
        "likeness": _likeness(cls),
    }


def find(heading: State) -> Any:
    """The class that this process has for it, which is empty if it has just been made.

    A worker that was forked or spawned has declared the script's records for itself. Its own
    kernels and functions name those, so one that is alike is taken to be the same.
    """
    cls: Any = sys.modules.get("__main__")
    for name in heading["qualified name"].split("."):
        cls = getattr(cls, name, None)
    if not (heading["likeness"] and heading["likeness"] == _likeness(cls)):
        cls = types.new_class(
            heading["name"], heading["bases"], {"metaclass": heading["metaclass"]}
        )
        cls.__qualname__ = heading["qualified name"]
    return _lookup_class_or_track(heading["identity"], cls)


def _likeness(cls: Any) -> tuple[Any, ...] | None:
    if not (declaration := declaration_of(cls)):
        return None
    try:
        type_ = annotations.record_type(cls, declaration.pos)
    except CompileError:
        return None
    file = os.path.normpath(declaration.pos.file)
    return file, str(type_.dtype), cls.__bases__, _classes_within(type_)


def _classes_within(type_: Type) -> list[type]:
    found = []
    for inner in dict.fromkeys(member.type for member in getattr(type_, "members", ())):
        if isinstance(inner, Aggregate):
            found += [inner.python] if inner.python else _classes_within(inner)
    return found


def is_at_home(cls: type) -> bool:
    declaration = declaration_of(cls)
    return declaration is not None and declaration.home == os.getpid()


def describe(cls: Any) -> State:
    declaration = vars(cls)[DECLARATION]
    written = [field.type for field in dataclasses.fields(cls)]
    names = named_by(written, annotations.Names(declaration.global_names, declaration.frame_names))
    own = [field for field in _fields(cls) if field.name in inspect.get_annotations(cls)]
    left_out = _MADE_AGAIN | {field.name for field in own}
    words = re.findall(r"\w+", " ".join(text for text in written if isinstance(text, str)))
    return {
        "pos": tuple(declaration.pos[:5]),
        "options": {name: getattr(cls.__dataclass_params__, name) for name in _OPTIONS},
        "fields": [(f.name, f.type, f not in dataclasses.fields(cls), _options(f)) for f in own],
        "type names": names,
        "modules": list(submodules(names.values(), words)),
        "members": {
            name: member
            for name, member in sorted(vars(cls).items())
            if name not in left_out and not _is_made_again(name, member)
        },
    }


def _fields(cls: Any) -> list[dataclasses.Field[Any]]:
    """The fields, with those that only `__init__` takes. A `ClassVar` is not one."""
    named = {*inspect.signature(cls).parameters, *(f.name for f in dataclasses.fields(cls))}
    return [field for name, field in cls.__dataclass_fields__.items() if name in named]


def _options(field: dataclasses.Field[Any]) -> State:
    options = {name: getattr(field, name) for name in _FIELD_OPTIONS}
    given = {name: value for name, value in options.items() if value is not dataclasses.MISSING}
    return {**given, "metadata": dict(field.metadata)}


def _is_made_again(name: str, member: object) -> bool:
    """Such methods are made again on arrival, so that a pickle is not tied to one Python."""
    if isinstance(member, types.FunctionType):
        return member is reduce_instance or is_generated(member)
    is_slot = isinstance(member, types.MemberDescriptorType | types.GetSetDescriptorType)
    return is_slot or (name == "__hash__" and member is None)


def settle(cls: type, state: State, edition: bytes | None) -> None:
    """Fill a new class. One that is already here takes new methods only from its home."""
    declaration = declaration_of(cls)
    if declaration and (is_at_home(cls) or edition in (None, declaration.edition)):
        return
    for name, member in state["members"].items():
        setattr(cls, name, member)
        if isinstance(member, Helper):
            member.__set_name__(cls, name)
    if declaration:
        declaration.edition = edition
        return
    _add_fields(cls, state)
    pos, names = Pos(*state["pos"]), state["type names"]
    register(cls, Declaration(pos, {}, names, Carried(cls), home=None, edition=edition))


def _add_fields(cls: Any, state: State) -> None:
    # `dataclass` would look a string annotation up in the class's module, which may not be here.
    stand_ins = {}
    for name, _, is_init_only, options in state["fields"]:
        stand_ins[name] = dataclasses.InitVar if is_init_only else object
        setattr(cls, name, dataclasses.field(**options))
    cls.__annotations__ = stand_ins
    dataclasses.dataclass(cls, **state["options"])
    for name, written, *_ in state["fields"]:
        cls.__annotations__[name] = cls.__dataclass_fields__[name].type = written
