"""Bitonic sort: a fixed network of comparisons, for any order and any length.

Every comparison of this form of the network leaves the lesser element at the lower index. Elements
past the end can then be thought of as greater than all others, and are never touched.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np

import surak as sk
from surak import Array
from surak.lang.functions import Helper
from surak.lib.calling import Call, Device, blocks
from surak.lib.ordering import rank_of

_LARGEST_TILE, _LARGEST_CPU_TILE = 256, 1024
_TILE_BYTES = 16 * 1024  # the least shared memory that a device gives a block
_LANES = 32  # in a subgroup on `cpu`
_LONGEST = 2**30 - 1

Less = Callable[[Any, Any], Any]
Kept = Callable[[Any, Any, Any], Any]
"""Which a thread keeps, of its own element and another, given whether that one is above it."""


@functools.lru_cache(maxsize=64)
def keeping(less: Less) -> Kept:
    @sk.func
    def kept(own: Any, other: Any, is_above: bool) -> Any:
        """Both threads ask the same question, so no element is lost even if it is no true order."""
        is_swapped = less(other if is_above else own, own if is_above else other)
        return other if is_swapped else own

    return kept


@sk.func
def _least_or_most(own: Any, other: Any, is_above: bool) -> Any:
    """For integers, of which equal ones are alike."""
    return min(own, other) if is_above else max(own, other)


@sk.func
def _meet(items: Array[Any], count: int, there: int, is_above: bool, own: Any, kept: Kept) -> Any:
    return kept(own, items[there], is_above) if 0 <= there < count else own


@sk.func
def _fill(tile: Array[Any], own: Any) -> None:
    tile[sk.thread_idx.x] = own
    sk.barrier()


@sk.func
def _halve(tile: Array[Any], count: int, own: Any, steps: int, kept: Kept) -> Any:
    # The prover would unroll a loop that halved the stride, for each scalar of a record.
    t = sk.thread_idx.x
    for step in range(steps - 1, -1, -1):
        _fill(tile, own)
        own = _meet(tile, count, t ^ (1 << step), t & (1 << step) == 0, own, kept)
        sk.barrier()
    return own


@sk.func
def _sort(tile: Array[Any], count: int, own: Any, kept: Kept) -> Any:
    t = sk.thread_idx.x
    for level in range(sk.ctz(sk.block_dim.x)):
        _fill(tile, own)
        own = _meet(tile, count, t ^ ((2 << level) - 1), t & (1 << level) == 0, own, kept)
        sk.barrier()
        own = _halve(tile, count, own, level, kept)
    return own


@sk.func
def _swap_lanes(count: int, own: Any, flip: int, kept: Kept) -> Any:
    """On `cpu`, where a subgroup is a vector. A shuffle is quick only by a constant."""
    lane = sk.lane_id()
    new = kept(own, sk.subgroup_shuffle_xor(own, flip), lane ^ flip > lane)
    return new if lane ^ flip < count else own


@sk.func
def _halve_lanes(count: int, own: Any, lanes: Any, kept: Kept) -> Any:
    own = _swap_lanes(count, own, 16, kept) if lanes > 16 else own
    own = _swap_lanes(count, own, 8, kept) if lanes > 8 else own
    own = _swap_lanes(count, own, 4, kept) if lanes > 4 else own
    own = _swap_lanes(count, own, 2, kept) if lanes > 2 else own
    return _swap_lanes(count, own, 1, kept) if lanes > 1 else own


@sk.func
def _sort_lanes(count: int, own: Any, lanes: Any, kept: Kept) -> Any:
    if lanes == 1:
        return own
    own = _swap_lanes(count, _sort_lanes(count, own, lanes // 2, kept), lanes - 1, kept)
    return _halve_lanes(count, own, lanes // 2, kept)


@sk.func
def _in_lanes(count: int, own: Any, steps: Any, kept: Kept) -> Any:
    left = count - sk.subgroup_id() * _LANES
    if left >= _LANES:  # as in all rows but one, which are spared the tests
        return steps(_LANES, own, _LANES, kept)
    return steps(left, own, _LANES, kept)


@sk.func
def _halve_in_lanes(tile: Array[Any], count: int, own: Any, steps: int, kept: Kept) -> Any:
    row = sk.subgroup_id()
    for step in range(steps - 6, -1, -1):
        _fill(tile, own)
        there = (row ^ (1 << step)) * _LANES + sk.lane_id()
        own = _meet(tile, count, there, row & (1 << step) == 0, own, kept)
        sk.barrier()
    return _in_lanes(count, own, _halve_lanes, kept)


@sk.func
def _sort_in_lanes(tile: Array[Any], count: int, own: Any, kept: Kept) -> Any:
    own, row = _in_lanes(count, own, _sort_lanes, kept), sk.subgroup_id()
    for level in range(sk.ctz(sk.block_dim.x // _LANES)):
        _fill(tile, own)
        there = (row ^ ((2 << level) - 1)) * _LANES + (_LANES - 1 - sk.lane_id())
        own = _meet(tile, count, there, row & (1 << level) == 0, own, kept)
        sk.barrier()
        own = _halve_in_lanes(tile, count, own, level + 5, kept)
    return own


@sk.func
def _paired(x: Array[Any], tile: int, flip: int, mirrors: bool, own: Any, kept: Kept) -> Any:
    """A thread's element of a tile, once it has met that of another."""
    t, partner = sk.thread_idx.x, tile ^ flip
    start, is_above = partner * sk.block_dim.x, partner > tile
    if mirrors:
        return _meet(x, len(x), start + (sk.block_dim.x - 1 - t), is_above, own, kept)
    return _meet(x, len(x), start + t, is_above, own, kept)


class Network(NamedTuple):
    sort_tiles: sk.Kernel
    pair_tiles: sk.Kernel
    halve_tiles: sk.Kernel


@functools.lru_cache(maxsize=64)
def network(kept: Kept, in_lanes: bool) -> Network:
    """A block has a tile, and a thread one element. Steps within tiles share a launch."""
    sort, halve = (_sort_in_lanes, _halve_in_lanes) if in_lanes else (_sort, _halve)

    @sk.kernel
    def sort_tiles(x: Array[Any], y: Array[Any]) -> None:
        assert sk.global_dim.x - sk.block_dim.x < len(x) == len(y)
        i = sk.global_idx.x
        count = min(sk.block_dim.x, len(x) - sk.block_idx.x * sk.block_dim.x)
        own = x[i] if i < len(x) else x[0]
        tile = sk.shared(type(own), sk.block_dim.x)
        own = sort(tile, count, own, kept)
        if i < len(y):
            y[i] = own

    @sk.kernel
    def pair_tiles(x: Array[Any], y: Array[Any], flip: int, mirrors: bool, then: int) -> None:
        """Two steps, unless `then` is 0. For the second, a thread makes its partner's first too."""
        assert len(x) == len(y)
        tile, i = sk.block_idx.x, sk.global_idx.x
        if i < len(x):
            own = _paired(x, tile, flip, mirrors, x[i], kept)
            there = (tile ^ then) * sk.block_dim.x + sk.thread_idx.x
            if then != 0 and 0 <= there < len(x):
                other = _paired(x, tile ^ then, flip, mirrors, x[there], kept)
                own = kept(own, other, tile ^ then > tile)
            y[i] = own

    @sk.kernel
    def halve_tiles(x: Array[Any], y: Array[Any]) -> None:
        assert sk.global_dim.x - sk.block_dim.x < len(x) == len(y)
        i = sk.global_idx.x
        count = min(sk.block_dim.x, len(x) - sk.block_idx.x * sk.block_dim.x)
        own = x[i] if i < len(x) else x[0]
        tile = sk.shared(type(own), sk.block_dim.x)
        own = halve(tile, count, own, sk.ctz(sk.block_dim.x), kept)
        if i < len(y):
            y[i] = own

    return Network(sort_tiles, pair_tiles, halve_tiles)


@sk.func
def _plainly_less(a: Any, b: Any) -> Any:
    return a < b


@functools.cache
def default_less(dtype: np.dtype[Any]) -> Less:
    if dtype.kind != "f":
        return _plainly_less
    rank = rank_of(dtype)

    @sk.func
    def less(a: Any, b: Any) -> Any:
        return rank(a) < rank(b)

    return less


def bitonic_sort(
    x: Any, less: Less | None = None, *, out: Any = None, device: Device = None
) -> Any:
    """A sorted copy of `x`. Equal elements come in no promised order.

    less: an `@sk.func` that says whether its first argument goes before its second. Without it,
    numbers are in the order of `np.sort`, and records in that of their `__lt__`.
    """
    call = Call("bitonic_sort", device, out)
    x = call.input("x", x)
    if not isinstance(less, Helper | None):
        raise call.error(f"`less` cannot be {less!r}", "Give a function marked @sk.func.")
    if len(x) > _LONGEST:
        raise call.error(f"`x` has over {_LONGEST:,} elements", "Sort it in parts.")
    element = call.element("x")
    result = call.output(x.shape, element)
    if len(x):
        tile = _tile_for(x.dtype.itemsize, call.is_cpu)
        tiles = blocks(len(x), tile)
        order = less or default_less(x.dtype)
        kept = _least_or_most if less is None and x.dtype.kind in "iu" else keeping(order)
        launches = list(_launches(network(kept, call.is_cpu and x.dtype.kind != "V"), tiles))
        spare = call.scratch(len(x), element) if tiles > 1 else result
        for k, (kernel, scalars) in enumerate(launches):
            target = result if (len(launches) - k) % 2 else spare  # the last fills `result`
            try:
                kernel[tiles, tile](x, target, *scalars, device=call.device)
            except sk.CompileError as error:
                remedy = "Give an @sk.func of two elements that returns a bool, or define __lt__."
                raise call.misfit("less", cast("Helper[..., Any]", order), error, remedy) from None
            x = target
    return call.finish(result)


def _tile_for(element_size: int, is_cpu: bool) -> int:
    """A power of two."""
    fits = 1 << (max(1, _TILE_BYTES // element_size).bit_length() - 1)
    return min(_LARGEST_CPU_TILE if is_cpu else _LARGEST_TILE, fits)


def _launches(steps: Network, tiles: int) -> Iterator[tuple[sk.Kernel, tuple[int, ...]]]:
    yield steps.sort_tiles, ()
    for level in range((tiles - 1).bit_length()):
        yield steps.pair_tiles, ((2 << level) - 1, True, 1 << level >> 1)
        for lower in range(level - 2, -1, -2):
            yield steps.pair_tiles, (1 << lower, False, 1 << lower >> 1)
        yield steps.halve_tiles, ()
