"""Checking a launch's arguments against the kernel's parameters. Nothing is ever converted."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.drivers.memory import Resident, is_writeable
from surak.errors import LaunchError, Mark
from surak.frontend.annotations import ArrayOf
from surak.frontend.parameters import Constant, Given, Parameter
from surak.ir import layout, types
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.ir.variant import Layout, Variant
from surak.position import Pos, calling_line
from surak.runtime import interop, overlap, packing
from surak.runtime.columns import Columns
from surak.runtime.generics import wrong
from surak.runtime.overlap import Held
from surak.runtime.sizes import WIDER_INDEX
from surak.runtime.vector import Vector


def check_count(name: str, parameters: list[Parameter], args: Sequence[Any], pos: Pos) -> None:
    if len(args) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        cause = f"{name} takes {len(parameters)} argument(s), but was given {len(args)}"
        raise _error(cause, [(pos, "")], f"Pass ({names}), by position.")


def taken(parameters: list[Parameter], args: Sequence[Any]) -> Sequence[Any]:
    """The arguments, with other libraries' arrays as NumPy's or as vectors."""
    found = list(args)
    for number, (parameter, arg) in enumerate(zip(parameters, args, strict=True)):
        may_be_array = parameter.annotation is None or isinstance(parameter.annotation, ArrayOf)
        if may_be_array and not (parameter.is_constant or type(arg) is np.ndarray):
            array = interop.as_array(arg)
            found[number] = arg if array is None else array
    return found


def spread(parameters: list[Parameter], given: Sequence[Given], args: Sequence[Any]) -> list[Any]:
    """An argument for each parameter of the IR: aggregates come apart, and constants drop out."""
    flat: list[Any] = []
    for parameter, kind, arg in zip(parameters, given, args, strict=True):
        if isinstance(kind, Aggregate):
            try:
                flat.extend(False if v is None else v for v in packing.flatten(kind, arg))
            except packing.Misfit as misfit:
                raise wrong(parameter, misfit.problem, misfit.remedy, misfit.path) from None
        elif not isinstance(kind, Constant):
            flat.append(arg)
    return flat


def bind(
    kernel: ir.Kernel, writes: Mapping[ir.Array, Pos], block: ir.Dims | None, args: Sequence[Any]
) -> tuple[list[Any], Variant]:
    """Spread arguments as held arrays and NumPy scalars, and the variant that they call for."""
    values: list[Any] = []
    arrays: dict[ir.Array, Held] = {}
    for param, arg in zip(kernel.params, args, strict=True):
        if isinstance(param, ir.Var):
            values.append(_scalar(param, arg))
            continue
        arrays[param] = _array(param, arg, kernel.index_type)
        values.append(arrays[param])
        if param in writes:
            _check_writable(param, arrays[param], writes[param])
    held = list(enumerate(arrays.values()))
    return values, Variant(
        block,
        tuple(_layout(array) for _, array in held),
        _same_as(arrays, writes),
        split=tuple([k for k, array in held if type(array) is Columns]),
        on_device=tuple([k for k, array in held if type(array) is Resident and array.strides]),
    )


def _error(cause: str, marks: list[Mark], remedy: str) -> LaunchError:
    return LaunchError(cause, [(calling_line(), ""), *marks], remedy)


def _scalar(param: ir.Var, arg: Any) -> Any:
    try:
        return packing.scalar(param.type, arg)
    except packing.Misfit as misfit:
        raise wrong(param, misfit.problem, misfit.remedy) from None


def _wrong_elements(param: ir.Array, dtype: np.dtype[Any]) -> LaunchError:
    wanted = param.type.dtype
    if not isinstance(param.type, Aggregate):
        remedy = f"Convert it yourself, with .astype(np.{wanted}), or change the annotation."
        return wrong(param, f"must hold {wanted} ({param.type}), not {dtype}", remedy)
    layouts = f"\n  needed: {_layout_text(wanted)}\n  given:  {_layout_text(dtype)}"
    remedy = f"Make the array with sk.dtype({param.type}), or with sk.vector(..., dtype=...)."
    return wrong(param, f"is not laid out as {param.type} is{layouts}", remedy)


def _layout_text(dtype: np.dtype[Any]) -> str:
    if dtype.subdtype:
        return f"{_layout_text(dtype.base)}{list(dtype.shape)}"
    if dtype.fields is None:
        return str(dtype)
    fields = (f"{name}: {_layout_text(f[0])} at offset {f[1]}" for name, f in dtype.fields.items())
    return f"{{{', '.join(fields)}; {dtype.itemsize} bytes}}"


def _array(param: ir.Array, arg: Any, index_type: types.Type) -> Held:
    if not isinstance(arg, np.ndarray | Vector) or interop.is_masked(arg):
        problem = f"must be an array, not {type(arg).__name__}"
        raise wrong(param, problem, f"Make one with np.asarray(..., sk.dtype({param.type})).")
    array = arg._held() if isinstance(arg, Vector) else np.asarray(arg)
    if array.dtype != param.type.dtype:
        raise _wrong_elements(param, array.dtype)
    if len(array.shape) != param.rank:
        problem = f"must have {param.rank} axis(es), but its shape is {array.shape}"
        raise wrong(param, problem, "Reshape it, or annotate it as Array, Array2 or Array3.")
    size = max(math.prod(part.shape) for part in overlap.parts(array))
    if max(size, *array.shape) > index_type.max:
        raise wrong(param, f"has {size} elements, more than {index_type} counts", WIDER_INDEX)
    if isinstance(array, np.ndarray) and not _is_aligned(array, param.type):
        raise wrong(param, "is not aligned for its type", "Pass a copy, made with .copy().")
    if isinstance(array, Columns) and _kinds(array.element) != _kinds(param.type):
        problem = f"holds {array.element} in columns, which are not those of {param.type}"
        raise wrong(param, problem, f"Make the vector with dtype={param.type}.")
    return array


def _kinds(element: types.Type) -> list[tuple[object, ...]]:
    """Two types of one dtype may yet differ in these, as a record of a tag does from a variant."""
    return [(c.type, c.offset, c.axes, len(c.cases)) for c in layout.columns(element)]


def _is_aligned(array: NDArray[Any], element: types.Type) -> bool:
    if not isinstance(element, Aggregate):  # NumPy knows nothing of a struct's alignment
        return array.flags.aligned
    steps = [
        stride for stride, length in zip(array.strides, array.shape, strict=True) if length > 1
    ]
    return not array.size or not any(n % element.align for n in (array.ctypes.data, *steps))


def _check_writable(param: ir.Array, array: Held, written_at: Pos) -> None:
    problem = None
    if not all(map(is_writeable, overlap.parts(array))):
        problem = "is read-only"
    elif overlap.overlaps_itself(array):
        problem = "has elements that share memory"
    if problem:
        cause = f"the argument `{param.name}` {problem}, but the kernel writes it"
        raise _error(cause, [(written_at, "written here")], "Pass a copy, made with .copy().")


def _layout(array: Held) -> Layout:
    is_dense = array.flags.c_contiguous if isinstance(array, np.ndarray) else False
    if is_dense or isinstance(array, Columns) or array.strides is None:
        return "contiguous"
    if array.strides[-1] == array.dtype.itemsize:
        return "rows"
    return "columns" if array.strides[0] == array.dtype.itemsize else "strided"


def _same_as(arrays: dict[ir.Array, Held], writes: Mapping[ir.Array, Pos]) -> tuple[int, ...]:
    """Arrays that nothing writes may overlap as they like, and count as separate."""
    params = list(arrays)
    first = list(range(len(params)))
    for (i, p), (j, q) in itertools.combinations(enumerate(params), 2):
        if (p in writes or q in writes) and overlap.overlap(arrays[p], arrays[q]):
            if not overlap.is_same(arrays[p], arrays[q]):
                written = p if p in writes else q
                raise _error(
                    f"the arguments `{p.name}` and `{q.name}` overlap in part, "
                    f"and the kernel writes `{written.name}`",
                    [(writes[written], "written here")],
                    "Pass a copy of one, or the very same array for both.",
                )
            low, high = sorted((first[i], first[j]))
            first = [low if k == high else k for k in first]
    return tuple(first)
