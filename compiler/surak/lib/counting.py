"""`histogram`.

A GPU's block counts in shared memory if the bins fit, and adds that in when it ends. On `cpu` the
compiler does the like by itself, and for many blocks at a time.
"""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import surak as sk
from surak import Array, f32, f64, i32
from surak.lib.calling import Call, Data, Device, blocks

F = TypeVar("F", f32, f64)

BLOCK = 256
SHARED_BINS = 2048  # 8 KiB, which is half of the least that a GPU has
_EACH = 64  # values for a thread, enough to outweigh clearing and adding in the block's bins


def histogram(
    x: object,
    bins: int,
    range: tuple[float, float] | None = None,
    *,
    out: object = None,
    device: Device = None,
) -> Any:
    """How many of `x` fall in each bin, as i32. Values that fall in none, and NaNs, are left out.

    An integer k falls in bin k. Floats need a `range`, which is split as `np.histogram` splits it.
    """
    call = Call("histogram", device, out)
    values = call.input("x", x, kinds="iuf")
    bins = call.count("bins", bins, least=1, most=2**31 - 2)
    if values.dtype.kind == "f":
        plain, in_shared = count_floats, count_floats_in_shared
        binning = _binning(call, values, bins, range)
    elif range is None:
        plain, in_shared, binning = count_keys, count_keys_in_shared, ()
    else:
        remedy = "Leave it out to count keys from 0 to bins - 1, or convert `x` to floats."
        raise call.error(f"`range` is for floats, and `x` holds {values.dtype}", remedy)
    counts = call.output(bins, i32)
    if out is not None:
        clear.over(bins)(counts, device=call.device)
    if len(values) and (call.is_cpu or bins > SHARED_BINS):
        plain.over(len(values))(values, *binning, counts, device=call.device)
    elif len(values):
        launch = in_shared[blocks(len(values), BLOCK * _EACH), BLOCK]
        launch(values, *binning, counts, device=call.device)
    return call.finish(counts)


def _binning(call: Call, x: Data, bins: int, span: Any) -> tuple[Any, ...]:
    """Where each bin starts and the last one ends, and a line from values to bins, for a guess."""
    dtype = np.promote_types(x.dtype, np.float32)
    edges = _numpy_edges(call, x, bins, span)
    with np.errstate(all="ignore"):
        # NumPy's may be of a wider type, and its last bin is closed. These admit the same values.
        starts = edges.astype(dtype)
        is_short = starts < edges
        is_short[-1] = starts[-1] <= edges[-1]
        starts[is_short] = np.nextafter(starts[is_short], dtype.type(np.inf))
        low, high = float(edges[0]), float(edges[-1])
        scale = min(bins / (high - low), float(np.finfo(dtype).max))
        return starts, dtype.type(scale), dtype.type(low * scale)


def _numpy_edges(call: Call, x: Data, bins: int, span: Any) -> NDArray[Any]:
    remedy = "Give range=(low, high), finite and in order, with room for that many bins."
    if span is None:
        raise call.error("floats need a `range`", remedy)
    try:
        with np.errstate(over="raise", invalid="raise", under="ignore"):
            edges = np.histogram_bin_edges(np.empty(0, x.dtype), bins, span)
    except (TypeError, ValueError, ArithmeticError):
        edges = None
    if edges is None or not (edges[:-1] < edges[1:]).all():
        problem = f"the range {span!r} cannot be split into {bins} bins of {x.dtype}"
        raise call.error(problem, remedy)
    return edges


@sk.func
def _count_key(key: Any, counts: Array[i32]) -> None:
    k = i32(key)
    if 0 <= k < len(counts) and type(key)(k) == key:
        sk.atomic_add(counts, k, 1)


@sk.func
def _count_float(value: F, starts: Array[F], scale: F, shift: F, counts: Array[i32]) -> None:
    """The guess may be off by rounding. Only comparisons with the edges decide."""
    last = len(counts) - 1
    if starts[0] <= value < starts[last + 1]:
        k = min(max(i32(value * scale - shift), 0), last)
        while k > 0 and value < starts[k]:
            k -= 1
        while k < last and value >= starts[k + 1]:
            k += 1
        sk.atomic_add(counts, k, 1)


@sk.func
def _clear_together(own: Array[i32]) -> None:
    for k in range(sk.thread_idx.x, len(own), BLOCK):
        own[k] = 0
    sk.barrier()


@sk.func
def _add_in_together(own: Array[i32], counts: Array[i32]) -> None:
    sk.barrier()
    for k in range(sk.thread_idx.x, len(own), BLOCK):
        if own[k] != 0:
            sk.atomic_add(counts, k, own[k])


@sk.kernel
def clear(counts: Array[i32]) -> None:
    assert sk.global_dim.x <= len(counts)
    counts[sk.global_idx.x] = 0


@sk.kernel
def count_keys(keys: Array[Any], counts: Array[i32]) -> None:
    assert sk.global_dim.x <= len(keys)
    _count_key(keys[sk.global_idx.x], counts)


@sk.kernel
def count_keys_in_shared(keys: Array[Any], counts: Array[i32]) -> None:
    own = sk.shared(i32, len(counts))
    _clear_together(own)
    for i in range(sk.global_idx.x, len(keys), sk.global_dim.x):
        _count_key(keys[i], own)
    _add_in_together(own, counts)


@sk.kernel
def count_floats(x: Array[Any], starts: Array[F], scale: F, shift: F, counts: Array[i32]) -> None:
    assert sk.global_dim.x <= len(x) and 0 < len(counts) < len(starts)
    _count_float(type(scale)(x[sk.global_idx.x]), starts, scale, shift, counts)


@sk.kernel
def count_floats_in_shared(
    x: Array[Any], starts: Array[F], scale: F, shift: F, counts: Array[i32]
) -> None:
    assert 0 < len(counts) < len(starts)
    own = sk.shared(i32, len(counts))
    _clear_together(own)
    for i in range(sk.global_idx.x, len(x), sk.global_dim.x):
        _count_float(type(scale)(x[i]), starts, scale, shift, own)
    _add_in_together(own, counts)
