"""A kernel's or a helper's definition as plain data: its text, and the names that the text uses."""

import ast
import builtins
import inspect
import re
import sys
import typing
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from surak.errors import CompileError
from surak.frontend import source
from surak.frontend.annotations import Names
from surak.frontend.captures import MISSING, Captures
from surak.lang.functions import Definition
from surak.position import Pos

State = dict[str, Any]

_NAME = re.compile(r"(?<![.\w])[^\W\d]\w*")
_ATTRIBUTES = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__")
_SIGNATURE = ("co_argcount", "co_posonlyargcount", "co_kwonlyargcount")


def describe(definition: Definition) -> State:
    function, code = definition.function, definition.function.__code__
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    state = {
        "attributes": {name: getattr(function, name) for name in _ATTRIBUTES},
        "keyword defaults": function.__kwdefaults__,
        "annotations": dict(function.__annotations__),
        "signature": (parameters, *(getattr(code, name) for name in _SIGNATURE)),
        "place": (code.co_filename, code.co_firstlineno, code.co_name),
        "pos": tuple(definition.pos[:5]),
    }
    try:
        found = source.read(definition)
    except CompileError:  # it is an error only if a kernel calls it, there as here
        return {**state, "text": None, "names": {}, "type names": {}}
    return {**state, **_text(found), **_captured(found)}


def _text(found: source.Source) -> State:
    first = found.definition.function.__code__.co_firstlineno
    text = "".join(found.lines[first - 1 : found.tree.end_lineno])
    return {"text": text, "class": found.class_name, "is indented": found.tree.col_offset > 0}


def _captured(found: source.Source) -> State:
    function, captures = found.definition.function, Captures()
    nodes = [node for statement in found.tree.body for node in ast.walk(statement)]
    used = {node.id for node in nodes if isinstance(node, ast.Name)} - found.stores.keys()
    values = {name: captures.name(function, name) for name in sorted(map(found.mangled, used))}
    names = {k: v for k, v in values.items() if v is not getattr(builtins, k, MISSING)}
    in_body = [ast.unparse(node.annotation) for node in nodes if isinstance(node, ast.AnnAssign)]
    type_names = {
        **named_by(in_body, Names.of(found, captures)),
        **named_by(function.__annotations__.values(), Names.of(found)),
    }
    words = sorted({*re.findall(r"\w+", ast.unparse(found.tree))})
    modules = list(submodules([*names.values(), *type_names.values()], words))
    return {"names": names, "type names": type_names, "modules": modules}


def named_by(annotations: Iterable[object], names: Names) -> dict[str, Any]:
    """The value of each name that the strings within these annotations use."""
    found: dict[str, Any] = {}
    pending = list(annotations)
    for thing in pending:  # grows while it is read
        pending.extend(typing.get_args(thing))
        text = thing.__forward_arg__ if isinstance(thing, typing.ForwardRef) else thing
        for name in _NAME.findall(text) if isinstance(text, str) else ():
            if name not in found and (value := _look_up(name, names)) is not MISSING:
                found[name] = value
                pending.append(value)
    return found


def _look_up(name: str, names: Names) -> Any:
    try:
        return names.frame_names[name]
    except KeyError:
        return names.global_names.get(name, MISSING)
    except NameError:
        return MISSING


def submodules(values: Iterable[object], words: list[str]) -> Iterator[ModuleType]:
    """`import a.b` binds only `a`, and a process that imports only `a` may not find `a.b`."""
    for value in values:
        if isinstance(value, ModuleType):
            inner = [m for word in words if (m := sys.modules.get(f"{value.__name__}.{word}"))]
            yield from inner
            yield from submodules([module for module in inner if module is not value], words)


def build(state: State) -> Definition:
    """A definition that compiles as the original did, and reports the original's file and lines."""
    definition = Definition.__new__(Definition)
    definition.function = _function(state)
    definition.lines = None if state["text"] is None else _lines(state)
    definition.frame_names = state["type names"]
    definition.pos = Pos(*state["pos"])
    return definition


def _lines(state: State) -> list[str]:
    """A file that is blank but for the function, which is on the lines and columns that it had."""
    lines = ["\n"] * (state["place"][1] - 1)
    if state["is indented"]:
        lines[-1] = f"class {state['class']}:\n" if state["class"] else "if True:\n"
    return [*lines, *re.findall(r"[^\n]*\n|[^\n]+", state["text"])]


def _stand_in() -> None:
    raise TypeError("this function was unpickled as kernel code, which Python cannot run")


def _function(state: State) -> FunctionType:
    """The front end needs only a signature and names, so no bytecode has to travel."""
    (file, line, name), (parameters, *counts) = state["place"], state["signature"]
    code = _stand_in.__code__.replace(
        co_filename=file,
        co_firstlineno=line,
        co_name=name,
        co_varnames=parameters,
        co_nlocals=len(parameters),
        co_flags=inspect.CO_OPTIMIZED | inspect.CO_NEWLOCALS,
        **dict(zip(_SIGNATURE, counts, strict=True)),
    )
    function = FunctionType(code, dict(state["names"]))
    for attribute, value in state["attributes"].items():
        setattr(function, attribute, value)
    function.__kwdefaults__ = state["keyword defaults"]
    function.__annotations__ = state["annotations"]
    return function
