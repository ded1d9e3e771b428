"""`compact`: the elements to keep are marked with bits, and each place of the result finds its own.

That is a gather. The usual scatter cannot be proved free of races, since where it writes is data.
"""

import functools
from typing import Any, TypeVar

import surak as sk
from surak import Array, i32, u32
from surak.lang.functions import Helper
from surak.lib.calling import Call, Data, Device, blocks
from surak.lib.scanning import scan

T = TypeVar("T")

BLOCK = 64
WORD = 32
GROUP = 128  # places of the result that share the first steps of their search
_FEW_WORDS = 64  # up to here, a group that reads each word together beats a search by each thread


def compact(x: object, keep: object, *, out: object = None, device: Device = None) -> Any:
    """The elements of `x` that are kept, in order.

    keep: an array with a bool for each element, or a function marked `@sk.func` that gives one.
    """
    call = Call("compact", device, out)
    values = call.input("x", x)
    element = call.element("x")
    if isinstance(keep, Helper):
        values = call.resident(values)
        tested, predicate = values, keep
    else:
        tested, predicate = _mask(call, keep, len(values)), is_set
    if not len(values):
        return call.finish(call.output(0, element))

    words = blocks(len(values), WORD)
    marks, counts = call.scratch(words, u32), call.scratch(words, i32)
    try:
        marking(predicate)[blocks(words, BLOCK), BLOCK](tested, marks, counts, device=call.device)
    except sk.CompileError as error:
        remedy = "It must take one element, and give a bool."
        raise call.misfit("keep", predicate, error, remedy) from None
    ends = scan(counts, device=call.device)
    kept = ends[words - 1]
    result = call.output(kept, element)
    if kept:
        groups = blocks(kept, GROUP)
        firsts = call.scratch(groups + 1, i32)
        find_groups.over(len(firsts))(ends, firsts, device=call.device)
        gather_marked[groups, GROUP](values, marks, ends, firsts, result, device=call.device)
    return call.finish(result)


def _mask(call: Call, keep: object, length: int) -> Data:
    if callable(keep):
        remedy = "Define it with `def`, and put @sk.func above it."
        raise call.error("`keep` is a function that kernels cannot call", remedy)
    mask = call.input("keep", keep, kinds="b")
    if len(mask) != length:
        problem = f"`keep` has {len(mask)} elements, and `x` has {length}"
        raise call.error(problem, "Give one bool for each element.")
    return mask


@sk.func
def is_set(flag: bool) -> bool:
    return flag


@functools.lru_cache(maxsize=256)
def marking(predicate: Helper[..., Any]) -> sk.Kernel:
    @sk.kernel
    def mark(x: Array[T], marks: Array[u32], counts: Array[i32]) -> None:
        """Bit k of word w says whether element `WORD * w + k` is kept."""
        assert sk.global_dim.x <= 2**31 // WORD and len(counts) == len(marks)
        t, w = sk.thread_idx.x, sk.global_idx.x
        flags = sk.shared(bool, BLOCK * WORD)
        for k in range(WORD):
            i = sk.block_idx.x * (BLOCK * WORD) + k * BLOCK + t
            flags[k * BLOCK + t] = i < len(x) and bool(predicate(x[i]))
        sk.barrier()
        word = u32(0)
        for k in range(WORD):
            word |= u32(flags[t * WORD + k]) << u32(k)
        if w < len(marks):
            marks[w] = word
            counts[w] = i32(sk.popcount(word))

    return mark


@sk.func
def _word_of(place: i32, ends: Array[i32], low: i32, high: i32) -> i32:
    """The first word from `low` whose elements end after a place, or else `high`."""
    while low < high:
        middle = low + (high - low) // 2
        if ends[middle] > place:
            high = middle
        else:
            low = middle + 1
    return low


@sk.func
def _set_bit(word: u32, above: i32) -> i32:
    """The number of the set bit that has so many others above it."""
    bit, width = 0, WORD // 2
    while width > 0:
        if i32(sk.popcount(word >> u32(bit + width))) > above:
            bit += width
        width //= 2
    return bit


@sk.kernel
def find_groups(ends: Array[i32], firsts: Array[i32]) -> None:
    assert sk.global_dim.x <= len(firsts) and len(ends) > 0
    group = sk.global_idx.x
    place = group * GROUP if group < 2**31 // GROUP else 2**31 - 1
    firsts[group] = _word_of(place, ends, 0, len(ends) - 1)


@sk.kernel
def gather_marked(
    x: Array[T], marks: Array[u32], ends: Array[i32], firsts: Array[i32], out: Array[T]
) -> None:
    """No clamp here changes a value. They let the bounds be proved whatever the arrays hold."""
    assert sk.grid_dim.x < len(firsts) and 0 < len(ends) == len(marks) and len(x) > 0
    place, group, last = sk.global_idx.x, sk.block_idx.x, len(ends) - 1
    if place >= len(out):
        return
    low, high = _clamp(firsts[group], last), _clamp(firsts[group + 1], last)
    if high - low > _FEW_WORDS:
        w = _word_of(place, ends, low, high)
        word, end = marks[w], ends[w]
    else:
        w, word, end = high, marks[high], ends[high]
        for earlier in range(high - 1, low - 1, -1):
            its_word, its_end = marks[earlier], ends[earlier]
            if its_end > place:
                w, word, end = earlier, its_word, its_end
    i = w * WORD + _set_bit(word, end - 1 - place)
    out[place] = x[_clamp(i, len(x) - 1)]


@sk.func
def _clamp(index: i32, last: i32) -> i32:
    return min(max(index, 0), last)
