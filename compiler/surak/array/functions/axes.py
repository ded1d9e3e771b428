"""Reading the axes, shapes and other options that a function is given."""

import operator
from typing import Any

import numpy as np

from surak.array import build, data
from surak.array.arrays import Array
from surak.array.dtypes import misuse
from surak.array.graph import Shape
from surak.array.tracing import operand


def whole(what: str, given: Any) -> int:
    try:
        if not isinstance(given, bool):
            return operator.index(given)
    except TypeError:
        pass
    raise misuse(f"{what} must be an int, not {given!r}", "Give a whole number; divide with //.")


def count(what: str, given: Any) -> int:
    if (found := whole(what, given)) < 0:
        raise misuse(f"{what} cannot be {found}", "Give a count from 0 up.")
    return found


def scalar(what: str, given: Any) -> Array:
    is_array = isinstance(given, Array) or data.read(given) is not None
    if is_array and not (found := operand(given)).shape:
        return found
    instead = f"an array of shape {found.shape}" if is_array else type(given).__name__
    remedy = "Give a Python scalar, or an array with no axes."
    raise misuse(f"{what} must be one number, not {instead}", remedy)


def wholes(what: str, given: Any) -> tuple[int, ...]:
    is_several = isinstance(given, tuple | list | range) or (
        isinstance(given, np.ndarray) and given.ndim
    )
    return tuple(whole(what, each) for each in (given if is_several else (given,)))


def shape(given: Any) -> Shape:
    lengths = wholes("a length", given)
    if any(length < 0 for length in lengths):
        raise misuse(f"an array cannot have the shape {lengths}", "Give lengths from 0 up.")
    return build.sized(lengths)


def stretches(given: Shape, wanted: Shape) -> bool:
    """Whether the first shape broadcasts to the second."""
    pairs = zip(reversed(given), reversed(wanted), strict=False)
    return len(given) <= len(wanted) and all(length in (1, other) for length, other in pairs)


def axis(given: Any, rank: int) -> int:
    number = whole("an axis", given)
    if not -rank <= number < rank:
        remedy = f"Give one from {-rank} to {rank - 1}." if rank else "Give it an axis first."
        raise misuse(f"there is no axis {number} among {rank}", remedy)
    return number % rank


def axes(given: Any, rank: int) -> tuple[int, ...]:
    """None stands for all."""
    if given is None:
        return tuple(range(rank))
    numbers = tuple(axis(each, rank) for each in wholes("an axis", given))
    if len(set(numbers)) < len(numbers):
        raise misuse(f"{given} names an axis twice", "Name each once.")
    return numbers


def require_matrices(function: str, shape: Shape) -> None:
    if len(shape) < 2:
        cause = f"{function} takes matrices, not an array of shape {shape}"
        raise misuse(cause, "Give it two axes or more, as with sa.expand_dims.")


def only_axis(function: str, given: Any, rank: int) -> int:
    """It may be left out if there is just one."""
    if given is None and rank != 1:
        raise misuse(
            f"{function} needs `axis` for an array of {rank} axes", "Give axis=, or reshape."
        )
    return axis(0 if given is None else given, rank)
