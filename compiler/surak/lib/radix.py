"""Radix sort, least significant byte first.

What is sorted is a table with a row for each key: 32 bits of its rank, and where it came from. Keys
and values are fetched once, at the end. So one set of kernels serves every type, and the scatter
can be made of 32-bit atomic exchanges, which cannot race wherever they land. Bare integers of up to
32 bits need no origin, as their ranks give them back. On `cpu`, an array of 32-bit integers is such
a table already, but for the sign bit, which the kernels `flip` as they read.
"""

import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

import surak as sk
from surak import Array, Array2, i32, u32
from surak.lib.calling import Call, Data, Device, blocks
from surak.lib.ordering import rank_of
from surak.lib.scanning import scan

TEAM = 32  # the threads that share a tile, each with a bit of a u32
TILE, CPU_TILE = 4096, 65536  # a core gains from long runs of each digit
_DIGITS = 256
_LONGEST = 2**30 - 1
_WORD, _ORIGIN = 0, 1


@functools.cache
def word_reader(dtype: np.dtype[Any]) -> sk.Kernel:
    """It puts the low words of keys in a new table, or the high ones in a sorted one."""
    rank, is_wide = rank_of(dtype), dtype.itemsize > 4

    @sk.kernel
    def read_words(keys: Array[Any], is_high: bool, table: Array2[u32]) -> None:
        assert table.shape[0] == len(keys) >= sk.global_dim.x
        assert table.shape[1] >= (2 if is_wide else 1)
        i = sk.global_idx.x
        if is_wide and is_high:
            origin = i32(table[i, _ORIGIN])
            if 0 <= origin < len(keys):
                table[i, _WORD] = u32(rank(keys[origin]) >> 32)
        else:
            table[i, _WORD] = u32(rank(keys[i]))
            if table.shape[1] > _ORIGIN:
                table[i, _ORIGIN] = u32(i)

    return read_words


@sk.kernel
def count_digits(
    table: Array2[u32],
    flip: u32,
    shift: u32,
    counts: Array[i32],
    tile: sk.Const[int],
    columns: sk.Const[int],
) -> None:
    """Counts go by digit and then by tile, so that their running sum says where each goes."""
    assert sk.grid_dim.x <= _LONGEST // tile + 1 and len(counts) == _DIGITS * sk.grid_dim.x
    assert table.shape[1] == columns and shift < 32
    t, start = sk.thread_idx.x, sk.block_idx.x * tile
    seen = sk.shared(i32, _DIGITS)
    for digit in range(t, _DIGITS, sk.block_dim.x):
        seen[digit] = 0
    sk.barrier()
    for i in range(start + t, min(start + tile, table.shape[0]), sk.block_dim.x):
        sk.atomic_add(seen, ((table[i, _WORD] ^ flip) >> shift) % _DIGITS, 1)
    sk.barrier()
    for digit in range(t, _DIGITS, sk.block_dim.x):
        counts[digit * sk.grid_dim.x + sk.block_idx.x] = seen[digit]


@sk.func
def _claim(places: Array[i32], peers: Array[u32], digit: u32) -> i32:
    """The digit's next place. Threads with one digit get theirs in order, which keeps ties so."""
    if sk.block_dim.x == 1:
        return sk.atomic_add(places, digit, 1)
    bit = u32(1) << u32(sk.thread_idx.x)
    sk.atomic_xor(peers, digit, bit)
    sk.barrier()
    place = places[digit] + i32(sk.popcount(peers[digit] & (bit - 1)))
    sk.barrier()
    sk.atomic_xor(peers, digit, bit)
    sk.atomic_add(places, digit, 1)
    return place


@sk.kernel
def move_rows(
    table: Array2[u32],
    flip: u32,
    shift: u32,
    starts: Array[i32],
    moved: Array2[u32],
    tile: sk.Const[int],
    columns: sk.Const[int],
) -> None:
    assert sk.grid_dim.x <= _LONGEST // tile + 1 and len(starts) == _DIGITS * sk.grid_dim.x
    assert moved.shape[1] == table.shape[1] == columns and sk.block_dim.x <= TEAM and shift < 32
    t, start = sk.thread_idx.x, sk.block_idx.x * tile
    places, peers = sk.shared(i32, _DIGITS), sk.shared(u32, _DIGITS)
    for digit in range(t, _DIGITS, sk.block_dim.x):
        places[digit] = starts[digit * sk.grid_dim.x + sk.block_idx.x]
        peers[digit] = 0
    sk.barrier()
    for first in range(start, min(start + tile, table.shape[0]), sk.block_dim.x):
        # Threads past the end come after all others, so the places that they claim are spare.
        i = first + t
        word = table[i, _WORD] if i < table.shape[0] else u32(0)
        place = _claim(places, peers, ((word ^ flip) >> shift) % _DIGITS)
        if i < table.shape[0] and 0 <= place < moved.shape[0]:
            sk.atomic_exch(moved, (place, _WORD), word)
            if columns > _ORIGIN:
                sk.atomic_exch(moved, (place, _ORIGIN), table[i, _ORIGIN])


@sk.kernel
def fetch(source: Array[Any], table: Array2[u32], result: Array[Any]) -> None:
    assert table.shape[0] == len(result) >= sk.global_dim.x and table.shape[1] == 2
    origin = i32(table[sk.global_idx.x, _ORIGIN])
    if 0 <= origin < len(source):
        result[sk.global_idx.x] = source[origin]


@functools.cache
def restorer(dtype: np.dtype[Any]) -> sk.Kernel:
    """An integer's rank is itself with some bits flipped, so ranking it again undoes that."""
    rank, integer = rank_of(dtype), dtype.type

    @sk.kernel
    def restore(table: Array2[u32], result: Array[Any]) -> None:
        assert table.shape[0] == len(result) >= sk.global_dim.x and table.shape[1] == 1
        result[sk.global_idx.x] = integer(rank(table[sk.global_idx.x, _WORD]))

    return restore


def radix_sort(keys: Any, values: Any = None, *, out: Any = None, device: Device = None) -> Any:
    """A sorted copy of `keys`, as `np.sort(keys, kind="stable")` gives.

    With `values`, the result is a pair: those keys, and the values in the same order. `out` takes
    the keys.
    """
    call = Call("radix_sort", device, out)
    keys = call.input("keys", keys, kinds="iuf")
    if values is not None and len(values := call.input("values", values)) != len(keys):
        problem = f"there are {len(keys)} keys and {len(values)} values"
        raise call.error(problem, "Give one value for each key.")
    if len(keys) > _LONGEST:
        raise call.error(f"there are over {_LONGEST:,} keys", "Sort them in parts.")
    result = call.output(keys.shape, call.element("keys"))
    if values is None and call.is_cpu and _is_a_table(keys) and (out is None or _is_a_table(out)):
        _sort_words(call, np.asarray(keys), np.asarray(result))
        return call.finish(result)
    if values is None and keys.dtype.kind != "f" and keys.dtype.itemsize <= 4:
        table = _sorted_table(call, keys, columns=1)
        restorer(keys.dtype).over(len(keys))(table, result, device=call.device)
        return call.finish(result)
    keys = call.resident(keys)
    table = _sorted_table(call, keys, columns=2)
    fetch.over(len(keys))(keys, table, result, device=call.device)
    if values is None:
        return call.finish(result)
    carried = call.scratch(values.shape, call.element("values"))
    fetch.over(len(keys))(values, table, carried, device=call.device)
    return call.finish(result), call.given_back(carried)


def _is_a_table(array: object) -> bool:
    if not isinstance(array, np.ndarray):
        return False
    return array.dtype in (np.int32, np.uint32) and array.flags.c_contiguous and array.flags.aligned


def _sort_words(call: Call, keys: NDArray[Any], result: NDArray[Any]) -> None:
    """With no pass to read the keys into a table, and none to restore them."""
    first, last = (array.view(np.uint32).reshape(-1, 1) for array in (keys, result))
    spare, flip = call.scratch(last.shape, u32), 2**31 if keys.dtype.kind == "i" else 0
    sort_by_digit = _digit_sorter(call, len(keys), columns=1)
    tables: list[Data] = [first, spare, last, spare, last]
    for byte, (table, moved) in enumerate(pairwise(tables)):
        sort_by_digit(table, flip, 8 * byte, moved)


def _digit_sorter(call: Call, n: int, columns: int) -> Callable[[Data, int, int, Data], None]:
    tile, team = (CPU_TILE, 1) if call.is_cpu else (TILE, TEAM)
    tiles, device = blocks(n, tile), call.device
    counts, starts = call.scratch(_DIGITS * tiles, i32), call.scratch(_DIGITS * tiles, i32)

    def sort_by_digit(table: Data, flip: int, shift: int, moved: Data) -> None:
        count_digits[tiles, team](table, flip, shift, counts, tile, columns, device=device)
        scan(counts, exclusive=True, out=starts, device=device)
        move_rows[tiles, team](table, flip, shift, starts, moved, tile, columns, device=device)

    return sort_by_digit


def _sorted_table(call: Call, keys: Data, columns: int) -> Data:
    n = len(keys)
    table, spare = call.scratch((n, columns), u32), call.scratch((n, columns), u32)
    sort_by_digit = _digit_sorter(call, n, columns)
    for bit in range(0, 8 * keys.dtype.itemsize, 8):
        if (shift := bit % 32) == 0:
            word_reader(keys.dtype).over(n)(keys, bit > 0, table, device=call.device)
        sort_by_digit(table, 0, shift, spare)
        table, spare = spare, table
    return table
