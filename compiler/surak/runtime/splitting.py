"""Cutting the arguments of `sk.spread` into pieces, and joining the results."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.errors import LaunchError
from surak.position import calling_line
from surak.runtime import interop, streams
from surak.runtime.overlap import overlap
from surak.runtime.vector import Vector, element_of, held
from surak.runtime.vectors import vector


def wrong(problem: str, remedy: str) -> LaunchError:
    return LaunchError(f"sk.spread: {problem}", calling_line(), remedy)


class Arguments:
    """Memory that two parts can both see is read-only, or the result would depend on timing."""

    def __init__(self, args: tuple[Any, ...], whole: dict[str, Any]) -> None:
        taken, taken_whole = list(map(_taken, args)), {k: _taken(v) for k, v in whole.items()}
        self.length = _common_length(taken)
        streams.settle(*taken, *taken_whole.values())
        self.whole = {name: _read_only(thing) for name, thing in taken_whole.items()}
        self._args = [
            _read_only(arg) if _is_shared(arg, taken, list(taken_whole.values())) else arg
            for arg in taken
        ]

    def piece(self, offset: int, size: int) -> list[Any]:
        rows = slice(offset, offset + size)
        pieces = {id(arg): _rows(arg, rows) for arg in self._args}
        return [pieces[id(arg)] for arg in self._args]

    def write_back(self, offset: int, piece: list[Any]) -> None:
        """A vector that no part changed is left alone, and so stays where it lives."""
        changed = []
        for arg, part in zip(self._args, piece, strict=True):
            if isinstance(arg, Vector) and _is_writeable(arg):
                rows, now = slice(offset, offset + len(part)), part._at(...)
                if not np.array_equal(_raw(now), _raw(arg._at(rows))):
                    changed.append((arg, rows, now))
        for arg, rows, now in changed:
            arg._fill((rows,), now)


def _taken(thing: Any) -> Any:
    array = None if isinstance(thing, bytes) else interop.as_array(thing)
    return thing if array is None else array


def _is_split(thing: Any) -> bool:
    return isinstance(thing, range) or (isinstance(thing, np.ndarray | Vector) and thing.ndim > 0)


def _common_length(args: list[Any]) -> int:
    if any(isinstance(arg, list) for arg in args):
        remedy = "Make it an array to split it, or pass it by keyword to give it whole."
        raise wrong("a list is not split", remedy)
    lengths = [len(arg) for arg in args if _is_split(arg)]
    if not lengths:
        raise wrong("there is nothing to split", "Pass an array or a range by position.")
    if len(set(lengths)) > 1:
        cause = f"the arguments to split have the lengths {', '.join(map(str, lengths))}"
        raise wrong(cause, "Give them one length. An array passed by keyword is given whole.")
    return lengths[0]


def _is_shared(arg: Any, args: list[Any], whole: list[Any]) -> bool:
    """A vector's rows are copied back only at the end, so it may also be given whole."""
    if not isinstance(arg, np.ndarray | Vector):
        return False
    others = [other for other in args if not _is_split_alike(arg, other)]
    others += whole if isinstance(arg, np.ndarray) else ()
    arrays = (other for other in others if isinstance(other, np.ndarray | Vector))
    return arg.ndim == 0 or any(overlap(held(arg), held(other)) for other in arrays)


def _is_split_alike(arg: Any, other: Any) -> bool:
    """Whether a part gets the same memory for both. Two vectors get a copy each."""
    if isinstance(arg, np.ndarray) and isinstance(other, np.ndarray):
        return arg.__array_interface__ == other.__array_interface__
    return arg is other


def _is_writeable(array: Vector) -> bool:
    return array._parts[0].is_writeable


def _read_only(thing: Any) -> Any:
    if isinstance(thing, Vector):
        parts = tuple(replace(part, is_writeable=False) for part in thing._parts)
        return Vector(thing._element, thing.shape, parts, thing.layout)
    if isinstance(thing, np.ndarray):
        thing = thing.view()
        thing.flags.writeable = False
    return thing


def _rows(thing: Any, rows: slice) -> Any:
    """A vector lives on one device at a time, so its rows are copied."""
    if isinstance(thing, Vector):
        piece = vector(thing._at(rows), thing._element, thing.layout)
        return piece if _is_writeable(thing) else _read_only(piece)
    return thing[rows] if _is_split(thing) else thing


def _raw(array: NDArray[Any]) -> NDArray[Any]:
    """Elements as bytes: NumPy would repack a struct, and a NaN differs from itself."""
    return array.view(f"V{array.dtype.itemsize}")


def joined(results: list[Any]) -> Any:
    """Arrays end to end, tuples item by item, and None if there is nothing else."""
    first = results[0]
    if all(result is None for result in results):
        return None
    if all(isinstance(result, tuple) and len(result) == len(first) for result in results):
        return tuple(joined(list(items)) for items in zip(*results, strict=True))
    arrays = list(map(_taken, results))
    is_array = all(isinstance(a, np.ndarray | Vector) and a.ndim for a in arrays)
    if not is_array or len({(a.dtype, a.shape[1:]) for a in arrays}) > 1:
        kinds = ", ".join(dict.fromkeys(map(_kind, arrays)))
        remedy = "Say how to combine them, as in combine=sum, or keep them all with combine=list."
        raise wrong(f"the parts' results cannot be concatenated: {kinds}", remedy)
    on_host = [a._at(...) if isinstance(a, Vector) else a for a in arrays]
    if arrays[0].dtype.names is None:
        is_masked = any(map(interop.is_masked, on_host))
        whole = (np.ma.concatenate if is_masked else np.concatenate)(on_host)
    else:
        whole = np.concatenate(list(map(_raw, on_host))).view(arrays[0].dtype)
    return vector(whole, element_of(first), first.layout) if isinstance(first, Vector) else whole


def _kind(thing: Any) -> str:
    is_array = isinstance(thing, np.ndarray | Vector)
    return f"{thing.shape} of {thing.dtype}" if is_array else type(thing).__name__
