"""Helpers that keep a value of any type in a row of 32-bit words.

The words are stored with atomic exchanges, which every device has. So a row may be chosen by data,
as a queue's is, and the kernel still be proved free of races.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

import surak as sk
from surak import Array2, u32, u64
from surak.frontend import annotations
from surak.ir.layout import Aggregate
from surak.ir.types import Type
from surak.position import calling_line
from surak.runtime import written


@dataclass(frozen=True)
class Codec:
    """`store(words, row, column, value)` and `load(words, row, column)` touch `width` words."""

    width: int
    store: Any
    load: Any


def codec(element: Any) -> Codec:
    """For a type, as a program names it."""
    return _of_type(annotations.read_type(element, annotations.Names({}, {}), calling_line()))


@functools.lru_cache(maxsize=256)
def _of_type(type_: Type) -> Codec:
    if not isinstance(type_, Aggregate):
        return _of_wide(type_.dtype.type) if type_.size == 8 else _of_narrow(type_.dtype)
    return _of_variant(type_) if type_.form == "variant" else _of_members(type_)


def _of_narrow(dtype: np.dtype[Any]) -> Codec:
    scalar: Any = dtype.type
    unsigned: Any = np.dtype(f"u{dtype.itemsize}").type
    is_float = dtype.kind == "f"

    @sk.func
    def store(words: Array2[u32], row: int, column: Any, value: Any) -> None:
        bits = sk.bitcast(unsigned, value) if is_float else value
        sk.atomic_exch(words, (row, column), u32(bits))

    @sk.func
    def load(words: Array2[u32], row: int, column: Any) -> Any:
        word = words[row, column]
        return sk.bitcast(scalar, unsigned(word)) if is_float else scalar(word)

    return Codec(1, store, load)


def _of_wide(scalar: Any) -> Codec:
    @sk.func
    def store(words: Array2[u32], row: int, column: Any, value: Any) -> None:
        bits = sk.bitcast(u64, value)
        sk.atomic_exch(words, (row, column), u32(bits))
        sk.atomic_exch(words, (row, column + 1), u32(bits >> 32))

    @sk.func
    def load(words: Array2[u32], row: int, column: Any) -> Any:
        return sk.bitcast(scalar, u64(words[row, column]) | u64(words[row, column + 1]) << 32)

    return Codec(2, store, load)


def _of_members(whole: Aggregate) -> Codec:
    names = dict[str, Any]()
    values = [f"value{whole.step(member)}" for member in whole.members]
    width, stores, built = _members(whole, values, 0, names)
    return _written(whole, width, stores or ["pass"], [f"return {built}"], names)


def _of_variant(whole: Aggregate) -> Codec:
    # A class pattern takes subclasses too, so they go first.
    cases = sorted(whole.cases, key=lambda case: -sum(map(case.is_a, whole.cases)))
    names, widest, stores, loads = dict[str, Any](), 0, ["match value:"], []
    for tag, case in enumerate(cases):
        values = {member.name: f"field{k}_of{tag}" for k, member in enumerate(case.members)}
        width, stored, built = _members(case, list(values.values()), 1, names)
        fields = ", ".join(f"{name}={value}" for name, value in values.items())
        stored.append(f"sk.atomic_exch(words, (row, column), {tag})")
        stores.append(f"    case {_named(case.python, names)}({fields}):")
        stores += [f"        {line}" for line in stored]
        test = f"if words[row, column] == {tag}: " if case is not cases[-1] else ""
        loads.append(f"{test}return {built}")
        widest = max(widest, width)
    return _written(whole, widest, stores, loads, names)


def _members(
    whole: Aggregate, values: list[str], column: int, names: dict[str, Any]
) -> tuple[int, list[str], str]:
    """The column after the last, the lines that store these values, and what loads them as one."""
    stores, loads = [], []
    for member, value in zip(whole.members, values, strict=True):
        part, place = _of_type(member.type), f"words, row, column + {column}"
        stores.append(f"{_named(part.store, names)}({place}, {value})")
        keyword = f"{member.name}=" if whole.python else ""
        loads.append(f"{keyword}{_named(part.load, names)}({place}), ")
        column += part.width
    return (
        column,
        stores,
        f"{_named(whole.python, names) if whole.python else ''}({''.join(loads)})",
    )


def _named(thing: object, names: dict[str, Any]) -> str:
    names[name := f"part{len(names)}"] = thing
    return name


def _written(
    whole: Type, width: int, stores: list[str], loads: list[str], names: dict[str, Any]
) -> Codec:
    def helper(head: str, body: list[str]) -> Any:
        lines = [head, *(f"    {line}" for line in body)]
        return sk.func(written.function(__name__, lines, {"sk": sk, "Whole": whole, **names}))

    store = helper("def store(words, row, column, value: Whole):", stores)
    return Codec(width, store, helper("def load(words, row, column) -> Whole:", loads))
