"""Aggregate types, and their one layout in memory: the aligned C ABI.

A record or a tuple is a struct. A variant is a struct of an i32 tag and a union of its cases.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from surak.forking import lazy
from surak.ir.types import I32, Type

Form = Literal["record", "variant", "tuple", "array"]


@dataclass(frozen=True)
class Member:
    name: str
    type: Type
    offset: int


@dataclass(frozen=True, eq=False, repr=False)
class Aggregate(Type):
    """A variant's first member is its tag. The rest are its cases, in the order of their tags."""

    form: Form
    members: tuple[Member, ...]
    alignment: int
    python: type | None = None  # a record's class

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def align(self) -> int:
        return self.alignment

    def is_a(self, record: "Aggregate") -> bool:
        """Whether this is that record, or inherits from it."""
        return bool(self.python and record.python and issubclass(self.python, record.python))

    def step(self, member: Member) -> str:
        """How source code goes from the whole to a member."""
        return f".{member.name}" if self.cases else f"[{member.name.removeprefix('f')}]"

    @lazy
    def cases(self) -> tuple["Aggregate", ...]:
        """The records that a value of this type may be."""
        if self.form == "variant":
            return tuple(m.type for m in self.members if isinstance(m.type, Aggregate))
        return (self,) if self.form == "record" else ()

    @lazy
    def scalar_count(self) -> int:
        return sum(
            m.type.scalar_count if isinstance(m.type, Aggregate) else 1 for m in self.members
        )

    @lazy
    def dtype(self) -> np.dtype[Any]:
        if self.form == "array":
            item = self.members[0].type.dtype
            return np.dtype((item.base, (len(self.members), *item.shape)))
        layout: Any = {
            "names": [member.name for member in self.members],
            "formats": [member.type.dtype for member in self.members],
            "offsets": [member.offset for member in self.members],
            "itemsize": self.size,
        }
        dtype: np.dtype[Any] = np.dtype(layout, align=True)
        return dtype


def round_up(offset: int, alignment: int) -> int:
    return (offset + alignment - 1) // alignment * alignment


def _aggregate(name: str, form: Form, members: list[Member], python: type | None) -> Aggregate:
    alignment = max((member.type.align for member in members), default=1)
    end = max((member.offset + member.type.size for member in members), default=0)
    bits = 8 * round_up(end, alignment)
    return Aggregate(name, "aggregate", bits, form, tuple(members), alignment, python)


def _in_sequence(fields: Sequence[tuple[str, Type]]) -> list[Member]:
    members, end = [], 0
    for name, type_ in fields:
        members.append(Member(name, type_, round_up(end, type_.align)))
        end = members[-1].offset + type_.size
    return members


def record(python: type, fields: Sequence[tuple[str, Type]]) -> Aggregate:
    """A new type. The caller makes one for each class."""
    return _aggregate(python.__name__, "record", _in_sequence(fields), python)


@functools.cache
def tuple_of(*items: Type) -> Aggregate:
    members = _in_sequence([(f"f{k}", item) for k, item in enumerate(items)])
    return _aggregate(f"tuple[{', '.join(map(str, items))}]", "tuple", members, None)


@functools.cache
def array_of(item: Type, length: int) -> Aggregate:
    members = _in_sequence([(str(k), item) for k in range(length)])
    return _aggregate(f"Array[{item}, {length}]", "array", members, None)


@functools.cache
def variant(*cases: Aggregate) -> Aggregate:
    payload = round_up(I32.size, max(case.align for case in cases))
    members = [Member("tag", I32, 0), *(Member(case.name, case, payload) for case in cases)]
    return _aggregate(" | ".join(map(str, cases)), "variant", members, None)


def scalars(type_: Type, path: str = "", offset: int = 0) -> Iterator[Member]:
    """Every scalar in a type, depth first, named by its path from the whole."""
    if not isinstance(type_, Aggregate):
        yield Member(path, type_, offset)
        return
    for member in type_.members:
        yield from scalars(member.type, path + type_.step(member), offset + member.offset)


@dataclass(frozen=True)
class Column:
    """A scalar of every element, as an array of its own. A fixed array's items share one.

    It counts only in elements whose tags, in the columns that `cases` names, have those values.
    """

    name: str
    type: Type
    offset: int
    axes: tuple[tuple[int, int], ...]  # of each fixed array on the way: a length, and a stride
    cases: tuple[tuple[str, int], ...]

    def shape(self, elements: tuple[int, ...]) -> tuple[int, ...]:
        """The items' axes come first, so that each scalar of the type lies in one run."""
        return *(length for length, _ in self.axes), *elements


@functools.cache
def columns(type_: Type) -> tuple[Column, ...]:
    """The struct-of-arrays layout. No column is shared, not even by the cases of a variant."""
    return tuple(_columns(Column("", type_, 0, (), ())))


def _columns(whole: Column) -> Iterator[Column]:
    type_ = whole.type
    if not isinstance(type_, Aggregate):
        yield whole
    elif type_.form == "array":
        item = type_.members[0].type
        axes = *whole.axes, (len(type_.members), item.size)
        yield from _columns(replace(whole, type=item, axes=axes))
    else:
        for number, member in enumerate(type_.members):
            is_case = type_.form == "variant" and number > 0
            cases = whole.cases + ((f"{whole.name}.tag", number - 1),) * is_case
            name, offset = whole.name + type_.step(member), whole.offset + member.offset
            yield from _columns(Column(name, member.type, offset, whole.axes, cases))
