"""Checking a launch's arguments against the kernel's parameters. Nothing is ever converted."""

import itertools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.errors import LaunchError, Mark
from surak.frontend.parameters import Constant, Given, Parameter
from surak.ir import nodes as ir
from surak.ir import types
from surak.ir.layout import Aggregate
from surak.ir.variant import Layout, Variant
from surak.position import Pos, calling_line
from surak.runtime import packing
from surak.runtime.generics import wrong
from surak.runtime.sizes import WIDER_INDEX
from surak.runtime.vector import Vector

_OVERLAP_EFFORT = 100_000  # candidate solutions that NumPy may try before we assume an overlap


def check_count(name: str, parameters: list[Parameter], args: Sequence[Any], pos: Pos) -> None:
    if len(args) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        cause = f"{name} takes {len(parameters)} argument(s), but was given {len(args)}"
        raise _error(cause, [(pos, "")], f"Pass ({names}), by position.")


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
    """Spread arguments as plain arrays and NumPy scalars, and the variant that they call for."""
    values: list[Any] = []
    arrays: dict[ir.Array, NDArray[Any]] = {}
    for param, arg in zip(kernel.params, args, strict=True):
        if isinstance(param, ir.Var):
            values.append(_scalar(param, arg))
            continue
        arrays[param] = _array(param, arg, kernel.index_type)
        values.append(arrays[param])
        if param in writes:
            _check_writable(param, arrays[param], writes[param])
    layouts = tuple(map(_layout, arrays.values()))
    return values, Variant(block, layouts, _same_as(arrays, writes))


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


def _array(param: ir.Array, arg: Any, index_type: types.Type) -> NDArray[Any]:
    if isinstance(arg, Vector):
        arg = arg.numpy()
    masked = getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())
    if not isinstance(arg, np.ndarray) or isinstance(arg, masked):
        problem = f"must be a NumPy array, not {type(arg).__name__}"
        raise wrong(param, problem, f"Make one with np.asarray(..., sk.dtype({param.type})).")
    array = np.asarray(arg)
    if array.dtype != param.type.dtype:
        raise _wrong_elements(param, array.dtype)
    if array.ndim != param.rank:
        problem = f"must have {param.rank} axis(es), but its shape is {array.shape}"
        raise wrong(param, problem, "Reshape it, or annotate it as Array, Array2 or Array3.")
    if max(array.size, *array.shape) > index_type.max:
        raise wrong(param, f"has {array.size} elements, more than {index_type} counts", WIDER_INDEX)
    if not _is_aligned(array, param.type):
        raise wrong(param, "is not aligned for its type", "Pass a copy, made with .copy().")
    return array


def _is_aligned(array: NDArray[Any], element: types.Type) -> bool:
    if not isinstance(element, Aggregate):  # NumPy knows nothing of a struct's alignment
        return array.flags.aligned
    steps = [
        stride for stride, length in zip(array.strides, array.shape, strict=True) if length > 1
    ]
    return not array.size or not any(n % element.align for n in (array.ctypes.data, *steps))


def _check_writable(param: ir.Array, array: NDArray[Any], written_at: Pos) -> None:
    problem = None
    if not array.flags.writeable:
        problem = "is read-only"
    elif not array.flags.forc and _may_overlap_itself(array):
        problem = "has elements that share memory"
    if problem:
        cause = f"the argument `{param.name}` {problem}, but the kernel writes it"
        raise _error(cause, [(written_at, "written here")], "Pass a copy, made with .copy().")


def _may_overlap_itself(array: NDArray[Any]) -> bool:
    """Two distinct indices agree up to some axis, and then differ along it."""
    for axis in range(array.ndim):
        rest = array[(0,) * axis]
        if len(rest) > 1 and _overlap(rest[:1], rest[1:]):
            return True
    return False


def _overlap(a: NDArray[Any], b: NDArray[Any]) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _layout(array: NDArray[Any]) -> Layout:
    if array.flags.c_contiguous:
        return "contiguous"
    if array.strides[-1] == array.itemsize:
        return "rows"
    return "columns" if array.strides[0] == array.itemsize else "strided"


def _is_same_view(a: NDArray[Any], b: NDArray[Any]) -> bool:
    if (a.shape, a.dtype, a.ctypes.data) != (b.shape, b.dtype, b.ctypes.data):
        return False
    return all(s == t for s, t, n in zip(a.strides, b.strides, a.shape, strict=True) if n > 1)


def _same_as(
    arrays: dict[ir.Array, NDArray[Any]], writes: Mapping[ir.Array, Pos]
) -> tuple[int, ...]:
    """Arrays that nothing writes may overlap as they like, and count as separate."""
    params = list(arrays)
    first = list(range(len(params)))
    for (i, p), (j, q) in itertools.combinations(enumerate(params), 2):
        if (p in writes or q in writes) and _overlap(arrays[p], arrays[q]):
            if not _is_same_view(arrays[p], arrays[q]):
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
