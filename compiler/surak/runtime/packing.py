"""Python values as kernel values: checked, never converted."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from surak.errors import LaunchError
from surak.ir import layout, types
from surak.ir.layout import Aggregate
from surak.ir.messages import shown
from surak.ir.types import Type
from surak.position import calling_line

_OVERFLOWS_AT = {types.F16: 65520, types.F32: 2**128 - 2**103, types.F64: 2**1024 - 2**970}


class Misfit(Exception):
    """A value is not one of a type. `path` leads from the whole value to the part at fault."""

    def __init__(self, path: str, problem: str, remedy: str) -> None:
        self.path, self.problem, self.remedy = path, problem, remedy

    def error(self, what: str) -> LaunchError:
        return LaunchError(f"{what}{self.path} {self.problem}", calling_line(), self.remedy)


def scalar(type_: Type, thing: Any, path: str = "") -> Any:
    """A NumPy scalar of the type."""
    value = thing.item() if isinstance(thing, np.generic) and thing.dtype.kind in "biuf" else thing
    accepted = bool if type_ is types.BOOL else int | float if type_.is_float else int
    if not isinstance(value, accepted):
        remedy = f"Give a Python or NumPy scalar that is a {type_}, or change the annotation."
        raise Misfit(path, f"must be {type_}, not {type(thing).__name__}", remedy)
    number: Any = value
    if type_.is_float:
        is_special = isinstance(number, float) and not math.isfinite(number)
        if is_special or abs(number) < _OVERFLOWS_AT[type_]:
            return type_.dtype.type(float(number))
    elif type_.min <= number <= type_.max:
        return type_.dtype.type(number)
    raise Misfit(
        path, f"is {shown(number)}, which is out of range for {type_}", "Use a wider type."
    )


def _parts(type_: Aggregate, thing: Any, path: str) -> list[Any]:
    """A Python value for each member. A variant's other cases are None."""
    if isinstance(thing, np.void) and thing.dtype == type_.dtype:
        thing = unpack(type_, thing, path)
    classes = [case.python for case in type_.cases]
    if type_.form == "variant" and type(thing) in classes:
        return [classes.index(type(thing)), *(thing if c is type(thing) else None for c in classes)]
    if type_.form == "record" and type(thing) is type_.python:
        return [getattr(thing, member.name) for member in type_.members]
    is_sequence = isinstance(thing, tuple | list) or (isinstance(thing, np.ndarray) and thing.ndim)
    if not classes and is_sequence and len(thing) == len(type_.members):
        return list(thing)
    found = type(thing).__name__ + (f" of {len(thing)}" if is_sequence else "")
    raise Misfit(path, f"must be {type_}, not {found}", "Give a value of that type.")


def flatten(type_: Type, thing: Any, path: str = "") -> Iterator[Any]:
    """Each scalar of a value, in the order of `layout.scalars`. None for those of other cases."""
    if not isinstance(type_, Aggregate):
        yield scalar(type_, thing, path)
        return
    for member, part in zip(type_.members, _parts(type_, thing, path), strict=True):
        if type_.form == "variant" and part is None:
            yield from (None for _ in layout.scalars(member.type))
        else:
            step = "" if type_.form == "variant" else type_.step(member)
            yield from flatten(member.type, part, path + step)


def pack(type_: Type, thing: Any, path: str = "") -> bytearray:
    """A value's bytes, with zeros for padding."""
    packed = bytearray(type_.size)
    for member, value in zip(layout.scalars(type_), flatten(type_, thing, path), strict=True):
        if value is not None:
            packed[member.offset : member.offset + member.type.size] = value.tobytes()
    return packed


def packed(type_: Type, thing: Any, what: str) -> bytearray:
    """As `pack`, for a user's value, which `what` names in an error."""
    try:
        return pack(type_, thing)
    except Misfit as misfit:
        raise misfit.error(what) from None


def unpack(type_: Type, stored: Any, path: str = "") -> Any:
    """The Python value of an element. Tuples and fixed arrays both become tuples."""
    if not isinstance(type_, Aggregate):
        return stored.item()
    if type_.form == "variant":
        if not 0 <= (tag := int(stored["tag"])) < len(type_.cases):
            remedy = f"Tags run from 0 to {len(type_.cases) - 1}."
            raise Misfit(path, f"has the tag {tag}, which is invalid for {type_}", remedy)
        return unpack(type_.cases[tag], stored[type_.cases[tag].name], path)
    parts = [unpack(m.type, stored[k], path + type_.step(m)) for k, m in enumerate(type_.members)]
    if type_.python is None:
        return tuple(parts)
    record: Any = object.__new__(
        type_.python
    )  # its fields are whole already, so __init__ has no work
    for member, part in zip(type_.members, parts, strict=True):
        object.__setattr__(record, member.name, part)
    return record
