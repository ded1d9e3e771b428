"""Checking a launch's arguments against the kernel's parameters. Nothing is ever converted."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.errors import LaunchError, Mark
from surak.ir import nodes as ir
from surak.ir import types
from surak.ir.variant import Layout, Variant
from surak.position import Pos, calling_line
from surak.runtime.sizes import WIDER_INDEX

_OVERLAP_EFFORT = 100_000  # candidate solutions that NumPy may try before we assume an overlap


def bind(
    kernel: ir.Kernel, writes: Mapping[ir.Array, Pos], block: ir.Dims | None, args: Sequence[Any]
) -> tuple[list[Any], Variant]:
    """The arguments as plain arrays and NumPy scalars, and the variant that they call for."""
    if len(args) != len(kernel.params):
        names = ", ".join(param.name for param in kernel.params)
        cause = f"{kernel.name} takes {len(kernel.params)} argument(s), but was given {len(args)}"
        raise _error(cause, [(kernel.pos, "")], f"Pass ({names}), by position.")
    values: list[Any] = []
    arrays: dict[ir.Array, NDArray[Any]] = {}
    for param, arg in zip(kernel.params, args, strict=True):
        if isinstance(param, ir.Var):
            values.append(param.type.dtype.type(_scalar(param, arg)))
            continue
        arrays[param] = _array(param, arg, kernel.index_type)
        values.append(arrays[param])
        if param in writes:
            _check_writable(param, arrays[param], writes[param])
    layouts = tuple(map(_layout, arrays.values()))
    return values, Variant(block, layouts, _same_as(arrays, writes))


def _error(cause: str, marks: list[Mark], remedy: str) -> LaunchError:
    return LaunchError(cause, [(calling_line(), ""), *marks], remedy)


def _wrong(param: ir.Var | ir.Array, problem: str, remedy: str) -> LaunchError:
    return _error(f"the argument `{param.name}` {problem}", [(param.pos, "declared here")], remedy)


def _scalar(param: ir.Var, arg: Any) -> bool | int | float:
    type_ = param.type
    value = arg.item() if isinstance(arg, np.generic) and arg.dtype.kind in "biuf" else arg
    accepted = bool if type_ is types.BOOL else int | float if type_.is_float else int
    if not isinstance(value, accepted):
        remedy = f"Pass a Python or NumPy scalar that is a {type_}, or change the annotation."
        raise _wrong(param, f"must be {type_}, not {type(arg).__name__}", remedy)
    if type_ is types.BOOL:
        return bool(value)
    if type_.is_float and _fits_float(value, type_):
        return float(value)
    if type_.is_integer and type_.min <= value <= type_.max:
        return int(value)
    shown = repr(value) if abs(value) < 1e60 or isinstance(value, float) else "a huge integer"
    raise _wrong(param, f"is {shown}, which is out of range for {type_}", "Use a wider type.")


def _fits_float(value: int | float, type_: types.Type) -> bool:
    overflows_at = 2**128 - 2**103 if type_ is types.F32 else 2**1024 - 2**970
    return abs(value) < overflows_at or (isinstance(value, float) and not math.isfinite(value))


def _array(param: ir.Array, arg: Any, index_type: types.Type) -> NDArray[Any]:
    dtype = param.type.dtype
    if not isinstance(arg, np.ndarray) or hasattr(arg, "mask"):
        problem = f"must be a NumPy array, not {type(arg).__name__}"
        raise _wrong(param, problem, f"Make one with np.asarray({param.name}, np.{dtype}).")
    array = np.asarray(arg)
    if array.dtype != dtype:
        remedy = f"Convert it yourself, with .astype(np.{dtype}), or change the annotation."
        raise _wrong(param, f"must hold {dtype} ({param.type}), not {array.dtype}", remedy)
    if array.ndim != param.rank:
        problem = f"must have {param.rank} axis(es), but its shape is {array.shape}"
        raise _wrong(param, problem, "Reshape it, or annotate it as Array, Array2 or Array3.")
    if max(array.size, *array.shape) > index_type.max:
        raise _wrong(
            param, f"has {array.size} elements, more than {index_type} counts", WIDER_INDEX
        )
    if not array.flags.aligned:
        raise _wrong(param, "is not aligned for its type", "Pass a copy, made with .copy().")
    return array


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
    return "rows" if array.strides[-1] == array.itemsize else "strided"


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
