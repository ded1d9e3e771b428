"""The library's conventions, through `reduce`, `scan`, `histogram` and `compact`."""

import re

import numpy as np
import pytest

import surak as sk
from devices import on
from surak import Array, f32, f64, lib

X = np.arange(700, dtype=np.int32) % 9
X.flags.writeable = False
FLOATS = X.astype(np.float32)


@sk.func
def is_odd(n):
    return n % 2 == 1


@sk.func
def mean(a, b):
    return (a + b) / 2


@sk.func
def misspelt(a, b):
    return a.vlaue + b


@sk.record
class Point:
    x: f32


@sk.record
class Wide:
    values: Array[f64, 33]


CASES = {
    "scan": (lib.scan, (), lambda x: np.cumsum(x, dtype=np.int32)),
    "histogram": (lib.histogram, (9,), lambda x: np.bincount(x).astype(np.int32)),
    "compact": (lib.compact, (is_odd,), lambda x: x[x % 2 == 1]),
}
each_function = pytest.mark.parametrize(("function", "args", "numpy"), CASES.values(), ids=CASES)


class Foreign:
    """An array that has only DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@each_function
def test_the_result_is_like_the_input(function, args, numpy):
    for x, kind in ((X, np.ndarray), (Foreign(X.copy()), np.ndarray), (sk.vector(X), sk.Vector)):
        result = function(x, *args)
        assert type(result) is kind
        np.testing.assert_array_equal(np.array(result), numpy(X), strict=True)


@each_function
def test_out_is_filled_and_returned(function, args, numpy):
    dirty = np.full_like(numpy(X), 113)
    array, vector, foreign = dirty.copy(), sk.vector(dirty), dirty.copy()
    for out, owner in ((array, array), (vector, vector), (Foreign(foreign), foreign)):
        assert function(X, *args, out=out) is out
        np.testing.assert_array_equal(np.array(owner), numpy(X))


@each_function
def test_views_work_in_place(function, args, numpy):
    whole = np.full(2 * len(numpy(X[::-2])), 113, np.int32)
    function(X[::-2], *args, out=whole[::2], device="interp")
    np.testing.assert_array_equal(whole[::2], numpy(X[::-2]))
    assert (whole[1::2] == 113).all()


@on("emulated-ptx", "vulkan", by_default=["emulated-ptx"])
def test_a_chain_stays_on_its_vector_s_device(device, monkeypatch):
    monkeypatch.delenv("SURAK_DEVICE")
    x = sk.vector(X[:40], device=device)
    odd = lib.compact(x, is_odd)
    counts = lib.histogram(odd, 9)
    assert (odd.device, counts.device) == (device, device)
    assert (x.transfers, odd.transfers, counts.transfers) == ((1, 0), (0, 0), (0, 0))
    assert list(counts) == [0, 5, 0, 5, 0, 4, 0, 4, 0]


def test_inside_a_stream():
    with sk.stream("cpu"):
        sums = lib.scan(lib.compact(sk.vector(X), is_odd))
        assert lib.reduce(sums, "max") == lib.scan(X * (X % 2))[-1] == X[X % 2 == 1].sum()


def overlapping():
    x = X.copy()
    return lib.scan(x[:-1], out=x[1:])


def in_place():
    v = sk.vector(X)
    return lib.scan(v, out=v)


BAD = {
    "`x` must be an array, not list": lambda: lib.reduce([1, 2]),
    "not MaskedArray": lambda: lib.reduce(np.ma.array(X)),
    "must be 1-D": lambda: lib.scan(X.reshape(2, -1)),
    "holds complex64": lambda: lib.scan(X.astype(np.complex64)),
    "holds >i4": lambda: lib.scan(X.astype(">i4")),
    r"over 2\*\*31": lambda: lib.reduce(np.broadcast_to(np.int8(1), 2**31)),
    r"reduce: .* must be 1-D": lambda: lib.reduce(np.ones((2, 2))),
    "reduce: .* holds >f4": lambda: lib.reduce(X.astype(">f4")),
    "no device 'nowhere'": lambda: lib.reduce(X, device="nowhere"),
    "no device 'none'": lambda: lib.reduce(X[:0], device="none"),
    "the result is .700,. of int32": lambda: lib.scan(X, out=FLOATS),
    "the result is .9,. of int32": lambda: lib.histogram(X, 9, out=X.copy()),
    "read-only": lambda: lib.scan(X.copy(), out=X),
    "shares memory": overlapping,
    "inputs are never changed": in_place,
    "`op` cannot be 'sum'": lambda: lib.reduce(X, "sum"),
    "`op` cannot be <ufunc": lambda: lib.reduce(X, np.add),
    "needs its identity": lambda: lib.reduce(X, mean),
    "has its own identity": lambda: lib.reduce(X, "add", 5),
    "identity must be i32": lambda: lib.reduce(X, mean, 0.5),
    "reduce: `op` does not suit": lambda: lib.reduce(X, mean, 0),
    "scan: `op` does not suit": lambda: lib.scan(X[:5], is_odd, 0),
    "not a Point": lambda: lib.reduce(sk.vector([Point(1)]), "add", Point(0)),
    "264 bytes": lambda: lib.reduce(sk.zeros(1, Wide), mean, Wide((0.0,) * 33)),
    "not bools": lambda: lib.reduce(X > 0),
    "`dtype` cannot be 'i8'": lambda: lib.reduce(X, dtype="i8"),
    "`bins` cannot be 0": lambda: lib.histogram(X, 0),
    "`bins` cannot be 2.0": lambda: lib.histogram(X, 2.0),
    "is for floats": lambda: lib.histogram(X, 3, (0, 1)),
    "need a `range`": lambda: lib.histogram(FLOATS, 3),
    r"range \(1, 0\)": lambda: lib.histogram(FLOATS, 3, (1, 0)),
    r"range \(0, 1e\+39\)": lambda: lib.histogram(FLOATS, 3, (0, 1e39)),
    "into 99 bins": lambda: lib.histogram(FLOATS, 99, (1e7, 1e7 + 4)),
    "must hold bools": lambda: lib.compact(X, X),
    "`keep` has 3 elements": lambda: lib.compact(X, X[:3] > 0),
    "kernels cannot call": lambda: lib.compact(X, lambda n: n > 0),
    "`keep` does not suit": lambda: lib.compact(X, mean),
    "record is not known": lambda: lib.compact(np.zeros(700, "i4,i4"), X > 0),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_input_is_refused_at_the_user_s_line(words):
    with pytest.raises(sk.LaunchError) as caught:
        BAD[words]()
    assert re.search(words, caught.value.cause)  # the whole text quotes the line that has the words
    assert caught.value.file == __file__
    assert "lib." in caught.value.marks[0][0].text and caught.value.remedy


def test_an_error_in_the_user_s_operator_is_shown_there():
    with pytest.raises(sk.CompileError) as caught:
        lib.reduce(X, misspelt, 0)
    assert "vlaue" in caught.value.marks[0][0].text
