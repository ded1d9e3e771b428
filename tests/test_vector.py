"""`sk.vector`: packing, unpacking and what it refuses."""

import copy
import pickle

import numpy as np
import pytest

import surak as sk


@sk.record
class Dot:
    x: sk.u8
    y: sk.f64 = 0.5


@sk.record(frozen=True)
class Blank:
    pass


@sk.record
class Bag:
    items: sk.Array[Dot | Blank, 2]
    pair: tuple[bool, sk.f16]


BAG = Bag((Dot(1), Blank()), (True, 1.5))


@pytest.mark.parametrize(
    ("data", "element"),
    [
        ([1, 2], sk.i32),
        ([1, 2.5], sk.f32),
        ([True, False], bool),
        ([np.uint8(1)], sk.u8),
        ([np.float64(0.1)], sk.f64),
        ([[1, 2], [3, 4]], sk.i32),
        ([Dot(1), Dot(255, -2.0)], Dot),
        ([Dot(1), Blank()], Blank | Dot),
        ([[BAG] * 2] * 3, Bag),
        ([[[Dot(1)], [Dot(2)]]], Dot),
    ],
)
def test_inference_and_round_trip(data, element):
    v = sk.vector(data)
    assert v.dtype == sk.dtype(element)
    assert list(v) == list(sk.vector(v)) == list(sk.vector(v.numpy(), element)) == data
    assert (v[-1], v[::-1], len(v)) == (data[-1], data[::-1], len(data))


def test_elements_are_written_by_index():
    v = sk.vector([[Dot(1), Blank()], [Blank(), Blank()]])
    v[1, -1], v[0, 0] = Dot(9), Blank()
    with pytest.raises(sk.LaunchError, match=r"\.x"):
        v[1, 1] = Dot(256)
    with pytest.raises(IndexError):
        v[2, 0] = Blank()
    assert list(v) == [[Blank(), Blank()], [Blank(), Dot(9)]]


def test_an_array_is_copied_and_may_be_empty():
    a = np.arange(6.0).reshape(2, 3).T
    v = sk.vector(a)
    v[0, 1] = 9
    assert (a[0, 1], v[0], np.asarray(v).shape) == (3, [0, 9], (3, 2))
    assert list(sk.vector([], Dot)) == []
    assert sk.vector([[], []], sk.f32).shape == (2, 0)
    assert list(sk.vector([(1, 2.0)], tuple[sk.i8, sk.f32])) == [(1, 2.0)]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))])
@pytest.mark.parametrize("data", [[1.0, 2.0], [Dot(1), Dot(2)]])
def test_a_cloned_vector_can_be_launched(clone, data):
    @sk.kernel
    def move(a, b):
        b[0] = a[1]

    v = sk.vector(data)
    other = clone(v)
    move.over(1)(v, other, device="interp")
    assert (list(v), list(other)) == (data, [data[1]] * 2)


@pytest.mark.parametrize(
    ("data", "element"),
    [
        *((data, None) for data in ([], 3, "ab", None, [None], [1, Dot(1)], [[1], [1, 2]])),
        *((data, None) for data in ([1, [2]], [[[[1]]]], [2**31], [1e39], [1j], [Blank()], [Dot])),
        *((data, None) for data in ([Dot(-1)], [Dot(1.5)], [Dot(None)], [Bag((), (True, 1.0))])),
        *((np.zeros(shape, t), None) for shape, t in (((), "f4"), (2, "c8"), (2, "i4,i4"))),
        (np.array(None), None),
        (np.zeros(2), sk.f32),
        ([Blank()], Dot),
        ([(1, 0.5)], Dot),
        ([1], bool),
        ([1], str),
        ([1], sk.Array[sk.f32]),
        ([None], Dot | Blank),
        ([(1, 2, 3)], tuple[int, int]),
    ],
)
def test_bad_data_is_an_error_on_the_callers_line(data, element):
    with pytest.raises(sk.Error) as caught:
        sk.vector(data, element)
    assert caught.value.file == __file__


def test_an_invalid_tag_cannot_be_unpacked():
    v = sk.vector([BAG])
    v.numpy()["items"]["tag"][0, 1] = 2
    with pytest.raises(sk.Error, match=r"items\[1\].*tag 2"):
        v[0]


def test_a_mask_is_not_dropped_in_silence():
    with pytest.raises(sk.LaunchError, match="mask"):
        sk.vector(np.ma.array([1, 2], mask=[True, False]))


def test_an_index_that_only_numpy_takes_says_so():
    v = sk.vector([Dot(1)])
    for use in (lambda: v["x"], lambda: v.__setitem__(slice(None), Dot(2))):
        with pytest.raises(IndexError, match=r"v\.numpy\(\)"):
            use()
