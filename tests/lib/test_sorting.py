"""`radix_sort` and `bitonic_sort`, against NumPy's sorts."""

import subprocess
import sys

import numpy as np
import pytest

import breadth
import surak as sk
from devices import EXECUTABLE, on
from surak import Array, f32, i16, i32, lib, u8

mostly_cpu = on(*EXECUTABLE, by_default=["interp", "cpu"])
only_cpu = on(*EXECUTABLE, by_default=["cpu"])
only_interp = on(*EXECUTABLE, by_default=["interp"])
TYPES = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def awkward(dtype, n):
    """Random bits, with the type's corners among them, and each value about three times over."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(n)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        corners = np.array([0, np.nan, np.inf, info.max, info.smallest_subnormal, 1], dtype)
        corners = np.concatenate([corners, -corners])
    else:
        corners = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1], dtype)
    random = np.frombuffer(rng.bytes((n // 3 + 1) * dtype.itemsize), dtype)
    return np.where(rng.random(n) < 0.2, rng.choice(corners, n), rng.choice(random, n))


def assert_same(found, expected):
    """Zeros must have the same signs. A device need not keep a NaN's bits."""
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(found, expected, strict=True)
        assert np.array_equal(np.signbit(found[found == 0]), np.signbit(expected[expected == 0]))


def check_radix(keys):
    order = np.argsort(keys, kind="stable")
    found, carried = lib.radix_sort(keys, np.arange(len(keys), dtype=np.int32))
    np.testing.assert_array_equal(carried, order)
    assert_same(found, keys[order])
    assert_same(lib.radix_sort(keys), keys[order])


def check_bitonic(x):
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(lib.bitonic_sort(x), np.sort(x), strict=True)


def skip_if_lacking(device, dtype):
    if (device, dtype) == ("webgpu", "f8"):
        pytest.skip("WGSL has no f64")


@only_cpu
def test_radix_sort_takes_any_length(device):
    # The interpreter finds races, and a byte's one pass over two tiles has all that could race.
    is_slow = device in ("interp", "emulated-ptx")
    for n in [0, 1, 2, 33, 4097] + [31, 32, 4095, 4096, 70_001] * (not is_slow):
        check_radix(awkward("i1" if is_slow else "i4", n))


@only_cpu
@pytest.mark.parametrize("dtype", breadth.part(TYPES, "i8", "f4"))
def test_radix_sort_is_stable_in_numpy_s_order(device, dtype):
    skip_if_lacking(device, dtype)
    check_radix(awkward(dtype, 70 if device == "emulated-ptx" else 301))


@only_cpu
def test_radix_sort_of_keys_that_are_equal_sorted_or_reversed(device):
    rising = np.arange(70 if device in ("interp", "emulated-ptx") else 9000, dtype=np.int32)
    for keys in (np.zeros_like(rising), rising, -rising, rising << 24):
        check_radix(keys)


@pytest.mark.parametrize("dtype", ["i4", "u4"])
def test_words_are_sorted_however_they_lie(dtype):
    keys = awkward(dtype, 600)
    keys.flags.writeable = False
    whole = np.zeros(1200, dtype)
    outs = [whole[:600], whole[::2], sk.vector(keys.copy())]
    for given, out in [(keys, None), (keys[::-1], None), *((keys, out) for out in outs)]:
        found = lib.radix_sort(given, out=out)
        assert out is None or found is out
        assert_same(np.asarray(found), np.sort(keys))


_SHORT_OF_MEMORY = """
import resource, numpy as np, surak as sk
from surak import lib
keys, out = np.zeros(2**27, "i4"), np.zeros(2**27, "i4")
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + keys.nbytes // 2,) * 2)
try:
    lib.radix_sort(keys, out=out, device="cpu")
except sk.Refusal as refusal:
    print(refusal.cause)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it caps memory as Linux does")
def test_a_sort_with_no_room_for_its_scratch_is_refused():
    printed = subprocess.check_output([sys.executable, "-c", _SHORT_OF_MEMORY], text=True)
    assert "no room for 536,870,912 bytes" in printed


@only_cpu
def test_bitonic_sort_takes_any_length(device):
    is_slow = device in ("interp", "emulated-ptx")
    lengths = [0, 1, 3, 513] + [2, 255, 256, 257, 512, 1100, 1793, 70_001] * (not is_slow)
    for n in lengths:
        check_bitonic(awkward("i4", n))


@only_interp
@pytest.mark.parametrize("dtype", breadth.part(TYPES, "f2"))
def test_bitonic_sort_is_in_numpy_s_order(device, dtype):
    skip_if_lacking(device, dtype)
    check_bitonic(awkward(dtype, breadth.count(101, campaign=301)))


@pytest.mark.parametrize("n", breadth.part([300_007, 5_000_011], 300_007))
def test_long_arrays(n):
    x = awkward("i4", n)
    check_radix(x)
    check_bitonic(x)


@pytest.mark.campaign
def test_bitonic_sort_at_every_count_of_tiles():
    for n in [*range(600), *range(600, 18_000, 251)]:
        check_bitonic(np.random.default_rng(n).permutation(n).astype(np.int32))


@sk.record
class Card:
    suit: u8
    value: i16
    weight: f32

    @sk.func
    def __lt__(self, other):
        return self.weight < other.weight


@sk.func
def by_suit_then_falling_value(a: Card, b: Card) -> bool:
    return a.suit < b.suit or (a.suit == b.suit and a.value > b.value)


def cards(n):
    rng, made = np.random.default_rng(0), np.zeros(n, sk.dtype(Card))
    made["suit"], made["value"] = rng.integers(0, 4, n), rng.permutation(n)
    made["weight"] = rng.permutation(n)
    return made


@pytest.mark.campaign
@only_interp
def test_records_are_sorted_by_a_helper_or_carried(device):
    deck = cards(300)
    found = lib.bitonic_sort(sk.vector(deck, Card), by_suit_then_falling_value)
    assert np.array_equal(found.numpy(), deck[np.lexsort((-deck["value"], deck["suit"]))])
    _, carried = lib.radix_sort(deck["suit"], sk.vector(deck, Card))
    assert np.array_equal(carried.numpy(), deck[np.argsort(deck["suit"], kind="stable")])


@on("interp")
def test_records_are_sorted_by_their_own_operator(device):
    deck = cards(9)
    assert [card.weight for card in lib.bitonic_sort(sk.vector(deck, Card))] == [*range(9)]


@sk.record
class Page:
    number: i32
    text: Array[i32, 40]


@sk.func
def by_number(a, b):
    return a.number < b.number


@on("interp", "cpu", "vulkan", by_default=[])
def test_large_records_get_smaller_tiles(device):
    book = np.zeros(150, sk.dtype(Page))
    book["number"] = np.random.default_rng(0).permutation(150)
    book["text"] = book["number"][:, None] * np.arange(40)
    found = lib.bitonic_sort(sk.vector(book, Page), by_number)
    assert np.array_equal(found.numpy(), book[np.argsort(book["number"])])


@sk.func
def erratic(a, b):
    return (a * 7 + b * 3) % 5 < 2


@on("interp")
def test_no_element_is_lost_to_a_helper_that_is_no_order(device):
    x = np.arange(300, dtype=np.int32)
    assert np.array_equal(np.sort(lib.bitonic_sort(x, erratic)), x)


@on("interp", "cpu", "opencl", by_default=["interp"])
@pytest.mark.parametrize("sort", [lib.radix_sort, lib.bitonic_sort])
def test_views_vectors_and_out(device, sort):
    whole = awkward("i1", 41)
    whole.flags.writeable = False
    out = np.zeros(21, np.int8)
    assert sort(whole[::-2], out=out) is out
    assert np.array_equal(out, np.sort(whole[::-2]))
    vector = sk.vector(whole)
    assert isinstance(found := sort(vector), sk.Vector)
    assert np.array_equal(found.numpy(), np.sort(whole))
    assert np.array_equal(vector.numpy(), whole)


THREE = np.arange(3, dtype=np.int32)
HUGE = np.broadcast_to(np.int8(0), 2**30 + 1)


@pytest.mark.parametrize(
    ("sort", "args", "words"),
    [
        (lib.radix_sort, (THREE > 0,), "must hold integers or floats"),
        (lib.radix_sort, (THREE, THREE[:2]), "3 keys and 2 values"),
        (lib.radix_sort, (THREE, cards(3)), "record is not known"),
        (lib.radix_sort, (HUGE,), "in parts"),
        (lib.bitonic_sort, (HUGE,), "in parts"),
        (lib.bitonic_sort, (THREE[None],), "must be 1-D"),
        (lib.bitonic_sort, (THREE, lambda a, b: a < b), "@sk.func"),
        (lib.bitonic_sort, (sk.vector([lib.vec2(1, 2)]),), "define __lt__"),
    ],
)
def test_bad_input(sort, args, words):
    with pytest.raises(sk.LaunchError, match=words) as caught:
        sort(*args)
    assert caught.value.file == __file__
