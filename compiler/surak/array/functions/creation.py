"""Making arrays, and asking about dtypes."""

import math
from typing import Any

import numpy as np

from surak.array import build, data, dtypes, tracing, trees
from surak.array.arrays import Array
from surak.array.dtypes import misuse
from surak.array.functions import axes, shapes
from surak.array.functions.elementwise import astype, where
from surak.array.graph import DType, Node
from surak.array.tracing import node_of, operand, operation, traced
from surak.runtime.vector import Vector


def asarray(
    obj: Any, /, *, dtype: Any = None, device: Any = None, copy: bool | None = None
) -> Array:
    """Outside `jit` it shares the memory of an array that needs no change, unless told to copy."""
    wanted = None if dtype is None else dtypes.read(dtype)
    if isinstance(obj, list | tuple | range):
        if any(isinstance(leaf, Array) for leaf in trees.flatten(obj)[0]):
            return _converted(shapes.stack([_row(each) for each in obj]), wanted, device)
        obj, copy = data.from_lists(obj, wanted), None
    found = None if tracing.current.get() else tracing.read(obj)
    if found and found[1].weak:
        found = data.read(data.from_lists(found[0], wanted))
    if found is None or wanted not in (None, found[1].dtype) or copy:
        if found and copy is False:
            raise misuse("this array cannot be converted without a copy", "Leave `copy` out.")
        return _converted(obj, wanted, device)
    value, kind = found
    assert isinstance(value, np.ndarray | Vector)
    array = Array._holding(data.flat(value, kind.dtype), kind)
    return array if device is None else array.to_device(device)


def _row(thing: Any) -> Any:
    return asarray(thing) if isinstance(thing, list | tuple | range) else thing


@operation
def _converted(obj: Any, dtype: DType | None, device: Any) -> Array:
    x = operand(obj)
    return astype(x, x.dtype if dtype is None else dtype, device=device)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    return asarray(x, device=device, copy=copy)


@operation
def full(shape: Any, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Array:
    return shapes.broadcast_to(_converted(operand(fill_value), dtype, device), shape)


@operation
def zeros(shape: Any, *, dtype: Any = None, device: Any = None) -> Array:
    return full(shape, 0.0, dtype=dtype, device=device)


@operation
def ones(shape: Any, *, dtype: Any = None, device: Any = None) -> Array:
    return full(shape, 1.0, dtype=dtype, device=device)


@operation
def full_like(x: Any, /, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Array:
    x = operand(x)
    return full(
        x.shape, operand(fill_value), dtype=x.dtype if dtype is None else dtype, device=device
    )


@operation
def zeros_like(x: Any, /, *, dtype: Any = None, device: Any = None) -> Array:
    return full_like(x, 0, dtype=dtype, device=device)


@operation
def ones_like(x: Any, /, *, dtype: Any = None, device: Any = None) -> Array:
    return full_like(x, 1, dtype=dtype, device=device)


empty, empty_like = zeros, zeros_like


@operation
def arange(
    start: Any, /, stop: Any = None, step: Any = 1, *, dtype: Any = None, device: Any = None
) -> Array:
    given = (0, start, step) if stop is None else (start, stop, step)
    is_whole = all(node_of(each).dtype.kind in "iu" for each in given)
    start, stop, step = map(int if is_whole else float, given)
    if step == 0 or not math.isfinite((stop - start) / step):
        raise misuse(f"arange cannot go from {start} to {stop} by {step}", "Give a finite range.")
    count = max(0, -((start - stop) // step) if is_whole else math.ceil((stop - start) / step))
    wanted = dtypes.read((int if is_whole else float) if dtype is None else dtype)
    counts = traced(build.iota(count))
    if wanted.kind == "f":
        return astype(astype(counts, dtypes.computed(wanted)) * step + start, wanted, device=device)
    if not is_whole:
        raise misuse(f"arange cannot count in {wanted} with floats", "Give ints, or a float dtype.")
    for end in (start, start + (count - 1) * step) if count else ():
        build.cast(build.weak(end), wanted)  # which refuses one that does not fit
    counts = astype(counts, wanted, device=device)
    if (start, step) == (0, 1) or not count:
        return counts
    return counts * _wrapped(step, wanted) + start


def _wrapped(value: int, dtype: DType) -> int:
    return int(np.array(value % 2**64, np.uint64).astype(dtype))


@operation
def linspace(
    start: Any,
    stop: Any,
    /,
    num: int,
    *,
    dtype: Any = None,
    device: Any = None,
    endpoint: bool = True,
) -> Array:
    (count,) = axes.shape(num)
    start, stop = operand(start), operand(stop)
    if dtype is None:
        dtype = dtypes.floating(result_type(start, stop, 0))
    dtypes.require("linspace", dtypes.read(dtype), "f")
    places = traced(build.iota(count))
    spacing = (stop - start) / max(1, count - endpoint)
    values = astype(places, dtypes.computed(dtypes.read(dtype))) * spacing + start
    if endpoint and count > 1:
        values = where(places == count - 1, astype(stop, values.dtype), values)
    return astype(values, dtype, device=device)


def _diagonals(rows: int, columns: int) -> Array:
    shape = build.sized((rows, columns))
    return traced(build.coordinate(shape, 1)) - traced(build.coordinate(shape, 0))


@operation
def eye(
    n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: Any = None, device: Any = None
) -> Array:
    shape = axes.shape((n_rows, n_rows if n_cols is None else n_cols))
    return astype(_diagonals(*shape) == k, float if dtype is None else dtype, device=device)


def _triangle(x: Array, sign: int, k: int) -> Array:
    axes.axis(-2, x.ndim)
    return where(sign * _diagonals(*x.shape[-2:]) >= sign * k, x, zeros_like(x))


@operation
def tril(x: Any, /, *, k: int = 0) -> Array:
    return _triangle(operand(x), -1, k)


@operation
def triu(x: Any, /, *, k: int = 0) -> Array:
    return _triangle(operand(x), 1, k)


@operation
def meshgrid(*arrays: Any, indexing: str = "xy") -> list[Array]:
    if indexing not in ("xy", "ij"):
        raise misuse(f"`indexing` cannot be {indexing!r}", 'Use "xy" or "ij".')
    order = list(range(len(arrays)))
    if indexing == "xy":
        order[:2] = order[:2][::-1]
    shaped = [
        shapes.reshape(x, [-1 if k == axis else 1 for k in range(len(arrays))])
        for x, axis in zip(arrays, order, strict=True)
    ]
    return shapes.broadcast_arrays(*shaped)


def _standing_for(thing: Any) -> Node:
    if isinstance(thing, Array):
        return Node("input", (), (), thing._kind.dtype, weak=thing._kind.weak)
    found = data.read(thing)
    return Node(
        "input",
        (),
        (),
        found[1].dtype if found else dtypes.read(thing),
        weak=bool(found and found[1].weak),
    )


def result_type(*arrays_and_dtypes: Any) -> DType:
    nodes = [_standing_for(each) for each in arrays_and_dtypes]
    if not nodes:
        raise misuse("result_type is given nothing", "Give arrays or dtypes.")
    dtype = dtypes.common("result_type", nodes)
    return dtypes.default(dtype) if all(node.weak for node in nodes) else dtype


def can_cast(from_: Any, to: Any, /) -> bool:
    wider = dtypes.promoted(result_type(from_), dtypes.read(to))
    return wider is not None and wider == dtypes.read(to)


def isdtype(dtype: Any, kind: Any) -> bool:
    return np.isdtype(dtypes.read(dtype), kind)


def finfo(type: Any, /) -> "np.finfo[Any]":
    dtypes.require("finfo", dtype := result_type(type), "f")
    return np.finfo(dtype)


def iinfo(type: Any, /) -> "np.iinfo[Any]":
    dtypes.require("iinfo", dtype := result_type(type), "iu")
    return np.iinfo(dtype)
