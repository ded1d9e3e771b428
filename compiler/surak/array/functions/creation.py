"""Making arrays, and asking about dtypes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from surak.array import build, data, dtypes, tracing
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
        _copying(copy)
        if any(isinstance(leaf, Array) for leaf in leaves(obj)):
            return _from_rows(obj, wanted, device)
        obj, copy = data.from_lists(obj, wanted), None
    if tracing.current.get() or (found := tracing.read(obj)) is None:
        if copy is False and _differs(wanted, result_type(obj)):
            _copying(copy)
        return _converted(obj, wanted, device)
    value, kind = found
    if kind.weak:
        return asarray(data.from_lists(value, wanted), device=device)
    if copy or _differs(wanted, kind.dtype):
        _copying(copy)
        return _converted(obj, wanted, device)
    assert isinstance(value, np.ndarray | Vector)
    flat = data.flat(value, kind.dtype)
    if isinstance(value, np.ndarray) and value.size and not np.may_share_memory(flat, value):
        _copying(copy)
    array = Array._holding(flat, kind)
    return array if device is None else array.to_device(device)


def _differs(wanted: DType | None, dtype: DType) -> bool:
    """NumPy takes None to equal f64."""
    return wanted is not None and wanted != dtype


def _copying(copy: bool | None) -> None:
    if copy is False:
        raise misuse("this cannot be made an array without a copy", "Leave `copy` out.")


def leaves(rows: Any) -> Iterator[Any]:
    if isinstance(rows, list | tuple | range):
        for row in rows:
            yield from leaves(row)
    else:
        yield rows


@operation
def _from_rows(rows: Any, dtype: DType | None, device: Any) -> Array:
    """The dtype is settled first, or a row of Python's floats would be rounded to f32."""
    wanted = result_type(*map(operand, leaves(rows))) if dtype is None else dtype

    def stacked(rows: Any) -> Array:
        if isinstance(rows, list | tuple | range):
            return shapes.stack(list(map(stacked, rows))) if rows else zeros(0, dtype=wanted)
        return astype(rows, wanted, device=device)

    return stacked(rows)


@operation
def _converted(obj: Any, dtype: DType | None, device: Any) -> Array:
    x = operand(obj)
    return astype(x, x.dtype if dtype is None else dtype, device=device)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    if not hasattr(x, "__dlpack__"):
        raise misuse(f"{type(x).__name__} has no __dlpack__", "Use sa.asarray.")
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
    is_whole = all(axes.scalar("arange's argument", x).dtype.kind in "iu" for x in given)
    start, stop, step = map(int if is_whole else _as_float, given)
    if step == 0 or not (is_whole or math.isfinite((stop - start) / step)):
        raise misuse(f"arange cannot go from {start} to {stop} by {step}", "Give a finite range.")
    count = max(0, -((start - stop) // step) if is_whole else math.ceil((stop - start) / step))
    wanted = dtypes.read((int if is_whole else float) if dtype is None else dtype)
    dtypes.require("arange", wanted, "iuf")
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
    return counts * _wrapped(step, wanted) + int(start)


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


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
    count = axes.count("`num`", num)
    ends = [axes.scalar("an end of linspace", end) for end in (start, stop)]
    ends = [x if node_of(x).weak else astype(x, dtypes.floating(x.dtype)) for x in ends]
    wanted = result_type(*ends, 0.0) if dtype is None else dtypes.read(dtype)
    dtypes.require("linspace", wanted, "f")
    working = dtypes.computed(result_type(*ends, wanted))
    start, stop = (x if node_of(x).weak else astype(x, working) for x in ends)
    places, gaps = traced(build.iota(count)), max(1, count - bool(endpoint))
    # Each half counts from its own end, so both ends are exact, and their distance may overflow.
    is_late = places > gaps // 2
    steps = astype(where(is_late, places - gaps, places), working)
    half_step = (stop / 2 - start / 2) / gaps
    nearest = where(is_late, astype(stop, working), astype(start, working))
    return astype(steps * 2 * half_step + nearest, wanted, device=device)


def _diagonals(rows: int, columns: int, k: Any) -> tuple[Array, int]:
    """Each element's diagonal, and `k`, moved if need be to just outside the matrix."""
    shape = build.sized((rows, columns))
    diagonals = traced(build.coordinate(shape, 1)) - traced(build.coordinate(shape, 0))
    return diagonals, min(max(axes.whole("`k`", k), -rows), columns)


@operation
def eye(
    n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: Any = None, device: Any = None
) -> Array:
    rows, columns = axes.shape((n_rows, n_rows if n_cols is None else n_cols))
    diagonals, k = _diagonals(rows, columns, k)
    return astype(diagonals == k, float if dtype is None else dtype, device=device)


def _triangle(function: str, x: Array, k: Any) -> Array:
    axes.require_matrices(function, x.shape)
    diagonals, k = _diagonals(x.shape[-2], x.shape[-1], k)
    return where(diagonals <= k if function == "tril" else diagonals >= k, x, zeros_like(x))


@operation
def tril(x: Any, /, *, k: int = 0) -> Array:
    return _triangle("tril", operand(x), k)


@operation
def triu(x: Any, /, *, k: int = 0) -> Array:
    return _triangle("triu", operand(x), k)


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
    try:
        return np.isdtype(dtypes.read(dtype), kind)
    except (TypeError, ValueError):
        remedy = 'Give a dtype, a name such as "integral" or "real floating", or a tuple of them.'
        raise misuse(f"{kind!r} is no kind of dtype", remedy) from None


def finfo(type: Any, /) -> "np.finfo[Any]":
    dtypes.require("finfo", dtype := result_type(type), "f")
    return np.finfo(dtype)


def iinfo(type: Any, /) -> "np.iinfo[Any]":
    dtypes.require("iinfo", dtype := result_type(type), "iu")
    return np.iinfo(dtype)
