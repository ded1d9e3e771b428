"""`sk.vector` and `sk.dtype`."""

import operator
from collections.abc import Iterator
from types import GenericAlias
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from surak import limits
from surak.errors import CompileError, LaunchError, Refusal
from surak.frontend import annotations
from surak.ir import types
from surak.ir.layout import Aggregate
from surak.ir.types import Type
from surak.lang.arrays import Array
from surak.lang.records import declaration_of, variant
from surak.position import calling_line
from surak.runtime import packing


def _element_type(thing: object) -> Type:
    pos = calling_line()
    try:
        return annotations.read_type(thing, annotations.Names({}, {}), pos)
    except CompileError as error:
        raise error.bare() from None


def dtype(element: Any) -> np.dtype[Any]:
    """The NumPy dtype of a scalar, record, variant or tuple type, padding included."""
    return _element_type(element).dtype


class Vector:
    """An array for kernels, whose elements are read and written as Python values."""

    def __init__(self, data: NDArray[Any], element: Type) -> None:
        self._data = data
        self._element = element

    @property
    def shape(self) -> tuple[int, ...]:
        return self._data.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._data.dtype

    def numpy(self) -> NDArray[Any]:
        """The elements, as an array of `sk.dtype`. Use it before the vector's next launch."""
        return self._data

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._data, dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return vector, (self._data, _python_name(self._element))

    def __repr__(self) -> str:
        return f"<vector of {' x '.join(map(str, self.shape))} {self._element}>"

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Any]:
        return (self[k] for k in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        """An element, or a list of them for a slice or a row."""
        found = self._data[index]
        if isinstance(found, np.ndarray):
            return list(Vector(found, self._element))
        try:
            return packing.unpack(self._element, found)
        except packing.Misfit as misfit:
            raise _error(f"element {index}", misfit) from None

    def __setitem__(self, index: int | tuple[int, ...], value: Any) -> None:
        at = tuple(map(operator.index, index if isinstance(index, tuple) else (index,)))
        if len(at) != self._data.ndim:
            raise IndexError(f"one element of this vector takes {self._data.ndim} indices")
        raw = self._data.view(np.dtype((np.void, self._element.size)))
        raw[at] = bytes(_packed(self._element, value, index))


def _python_name(type_: Type) -> Any:
    """How a program names a type. A copy of the type itself would be another type."""
    if not isinstance(type_, Aggregate):
        return type_.dtype.type
    if type_.form == "variant":
        return variant(*map(_python_name, type_.cases))
    items = tuple(_python_name(member.type) for member in type_.members)
    if type_.form == "array":
        return Annotated[GenericAlias(Array, items[:1]), len(items)]
    return type_.python or GenericAlias(tuple, items)


def _error(what: str, misfit: packing.Misfit) -> LaunchError:
    return LaunchError(f"{what}{misfit.path} {misfit.problem}", calling_line(), misfit.remedy)


def _packed(element: Type, value: Any, index: object) -> bytearray:
    try:
        return packing.pack(element, value)
    except packing.Misfit as misfit:
        raise _error(f"element {index}", misfit) from None


def vector(data: Any, dtype: Any = None, layout: Literal["aos", "soa"] = "aos") -> Vector:
    """A vector that holds a copy of an array, or of (nested) lists of numbers or records.

    `dtype` is the element's type. Without it, Python's ints are i32 and its floats f32, and records
    of several classes make a variant of just those.
    """
    if layout != "aos":
        kind = Refusal if layout == "soa" else LaunchError
        raise kind(f"the layout {layout!r} is not implemented", calling_line(), 'Use "aos".')
    element = None if dtype is None else _element_type(dtype)
    if isinstance(data, Vector):
        data, element = data.numpy(), element or data._element
    if isinstance(data, np.ndarray) and data.dtype != object:
        return _of_array(data, element)
    shape, items = _flattened(data)
    element = _storable(element or _inferred(items))
    packed = bytearray().join(_packed(element, item, k) for k, item in enumerate(items))
    array = np.empty(shape, element.dtype)
    array.reshape(-1).view(np.uint8)[:] = np.frombuffer(packed, np.uint8)
    return Vector(array, element)


def _storable(element: Type) -> Type:
    if not element.size or (isinstance(element, Aggregate) and element.form == "array"):
        remedy = "Use a scalar, a variant, a tuple, or a record that has a field."
        raise LaunchError(f"a vector cannot hold {element}", calling_line(), remedy)
    return element


def _of_array(data: NDArray[Any], element: Type | None) -> Vector:
    element = element or types.of_dtype(data.dtype)
    if element is None or element.dtype != data.dtype or not 1 <= data.ndim <= limits.ARRAY_AXES:
        raise LaunchError(
            f"a vector{f' of {element}' if element else ''} cannot be made from an array of "
            f"{data.dtype} with shape {data.shape}",
            calling_line(),
            "Give 1 to 3 axes. Convert with .astype, or name a record's type with dtype=.",
        )
    return Vector(np.array(data, order="C"), _storable(element))


def _flattened(data: Any) -> tuple[list[int], list[Any]]:
    """Lists make axes. A tuple inside one is an element."""
    if isinstance(data, str | bytes | dict) or not np.iterable(data):
        remedy = "Give an array, or a list of numbers or records."
        raise LaunchError(
            f"a vector cannot be made from {type(data).__name__}", calling_line(), remedy
        )
    items: list[Any] = list(data)
    shape = [len(items)]
    while items and isinstance(items[0], list):
        shape.append(len(items[0]))
        is_even = all(isinstance(row, list) and len(row) == shape[-1] for row in items)
        if not is_even or len(shape) > limits.ARRAY_AXES:
            cause = "a vector's rows must be of one length, and nest at most 3 deep"
            raise LaunchError(cause, calling_line(), "Pad the rows, or flatten them.")
        items = [item for row in items for item in row]
    return shape, items


def _inferred(items: list[Any]) -> Type:
    classes = set(map(type, items))
    if classes and all(map(declaration_of, classes)):
        pos = calling_line()
        return annotations.union([annotations.record_type(cls, pos) for cls in classes], pos)
    if classes and classes <= annotations.PYTHON_TYPES.keys():
        return [type_ for cls, type_ in annotations.PYTHON_TYPES.items() if cls in classes][-1]
    if len(classes) == 1 and (type_ := annotations.scalar_type(*classes)):
        return type_
    cause = "the type of this vector's elements cannot be told from them"
    raise LaunchError(cause, calling_line(), "Name it, as in sk.vector(data, dtype=f32).")
