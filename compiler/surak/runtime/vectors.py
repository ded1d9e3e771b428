"""Making vectors: `sk.vector`, `sk.zeros` and `sk.dtype`."""

import operator
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from surak import limits
from surak.drivers.base import DeviceInfo
from surak.drivers.memory import Resident
from surak.errors import CompileError, LaunchError
from surak.frontend import annotations
from surak.ir import types
from surak.ir.layout import Aggregate, columns
from surak.ir.types import Type
from surak.lang.records import declaration_of
from surak.position import calling_line
from surak.runtime import interop, packing, pending
from surak.runtime.vector import Layout, Vector


def _element_type(thing: object) -> Type:
    if scalar := annotations.scalar_type(thing):  # finding the caller's line takes far longer
        return scalar
    try:
        return annotations.read_type(thing, annotations.Names({}, {}), calling_line())
    except CompileError as error:
        raise error.bare() from None


def dtype(element: Any) -> np.dtype[Any]:
    """The NumPy dtype of a scalar, record, variant or tuple type, padding included."""
    return _element_type(element).dtype


def vector(
    data: Any,
    dtype: Any = None,
    layout: Layout = "aos",
    *,
    device: str | DeviceInfo | None = None,
    pinned: bool = False,
) -> Vector:
    """A vector that holds a copy of an array, or of (nested) lists of numbers or records.

    `dtype` is the element's type. Without it, Python's ints are i32 and its floats f32, and records
    of several classes make a variant of just those. `layout="soa"` keeps each field in an array of
    its own. `pinned` locks the host's copy in memory, for the GPUs that copy faster from such.
    """
    element = None if dtype is None else _element_type(dtype)
    array = None if isinstance(data, list | bytes) else interop.as_array(data)
    if interop.is_masked(array):
        remedy = "Give its .filled(value), or its .compressed()."
        raise LaunchError("a vector cannot keep an array's mask", calling_line(), remedy)
    if isinstance(array, Vector):
        array, element = array._at(...), element or array._element
    if array is None or array.dtype == object:
        array, element = _packed(data, element)
    made = blank(_checked_element(array, element), array.shape, layout, pinned)
    pending.settle([(array, False)])
    made._fill((), array)
    return made if device is None else made.to(device)


def zeros(
    shape: int | tuple[int, ...],
    dtype: Any,
    layout: Layout = "aos",
    *,
    device: str | DeviceInfo | None = None,
    pinned: bool = False,
) -> Vector:
    """A vector whose bytes are all zeros. It is made where it is first used, with no copy."""
    made = blank(_storable(_element_type(dtype)), _checked_shape(shape), layout, pinned)
    return made if device is None else made.to(device)


def blank(
    element: Type, shape: tuple[int, ...], layout: Layout = "aos", pinned: bool = False
) -> Vector:
    if not isinstance(layout, str) or layout not in get_args(Layout):
        raise LaunchError(f"there is no layout {layout!r}", calling_line(), 'Use "aos" or "soa".')
    if layout == "soa":
        kinds = [(column.shape(shape), column.type) for column in columns(element)]
    else:
        kinds = [(shape, element)]
    parts = (Resident.zeros(lengths, type_.dtype, bool(pinned)) for lengths, type_ in kinds)
    return Vector(element, shape, tuple(parts), layout)


def _checked_shape(shape: Any) -> tuple[int, ...]:
    try:
        lengths = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else (shape,)))
    except TypeError:
        lengths = ()
    if not 1 <= len(lengths) <= limits.ARRAY_AXES or min(lengths) < 0:
        remedy = "Give 1 to 3 lengths, each a whole number from 0 up."
        raise LaunchError(f"a vector cannot have the shape {shape!r}", calling_line(), remedy)
    return lengths


def _packed(data: Any, element: Type | None) -> tuple[NDArray[Any], Type]:
    shape, items = _flattened(data)
    element = _storable(element or _inferred(items))
    each = (packing.packed(element, item, f"element {k}") for k, item in enumerate(items))
    return np.frombuffer(bytearray().join(each), element.dtype).reshape(shape), element


def _storable(element: Type) -> Type:
    if not element.size or (isinstance(element, Aggregate) and element.form == "array"):
        remedy = "Use a scalar, a variant, a tuple, or a record that has a field."
        raise LaunchError(f"a vector cannot hold {element}", calling_line(), remedy)
    return element


def _checked_element(data: NDArray[Any], element: Type | None) -> Type:
    element = element or types.of_dtype(data.dtype)
    if element is None or element.dtype != data.dtype or not 1 <= data.ndim <= limits.ARRAY_AXES:
        raise LaunchError(
            f"a vector{f' of {element}' if element else ''} cannot be made from an array of "
            f"{data.dtype} with shape {data.shape}",
            calling_line(),
            "Give 1 to 3 axes. Convert with .astype, or name a record's type with dtype=.",
        )
    return _storable(element)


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
