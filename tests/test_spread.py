"""Work that is split over several devices."""

import array
import threading

import numpy as np
import pytest

import surak as sk
from devices import EXECUTABLE, on
from surak import Array, Array2, f32, i32, i64, u8
from surak.runtime.compiled import Compiled

PAIR = ["cpu", "interp"]


@sk.kernel
def saxpy(a: f32, x: Array[f32], y: Array[f32]):
    assert len(x) == len(y) == sk.global_dim.x
    y[sk.global_idx.x] += a * x[sk.global_idx.x]


@sk.kernel
def add_up(x: Array[i32], total: Array[i32]):
    assert len(x) == sk.global_dim.x and len(total) == 1
    sk.atomic_add(total, 0, x[sk.global_idx.x])


@sk.kernel(verify="off")
def look_up(keys: Array[i32], table: Array[i32]):
    keys[sk.global_idx.x] = table[keys[sk.global_idx.x]]


@sk.record
class Cell:
    flag: u8
    count: i32


@sk.kernel(verify="off")
def bump(cells: Array):
    cells[sk.global_idx.x].count += 1


def total_of(x):
    total = np.zeros(1, np.int32)
    add_up.over(len(x))(x, total)
    return int(total[0])


def parts_of(length, devices, weights=None):
    def describe(indices, part):
        assert indices == range(part.offset, part.offset + part.size)
        return part.device, part.offset, part.size

    return sk.spread(describe, range(length), devices=devices, weights=weights, combine=list)


@on(*EXECUTABLE, by_default=("interp", "cpu", "emulated-ptx", "opencl"))
@pytest.mark.parametrize("length", [0, 1, 101])
def test_a_map_and_a_reduction_agree_with_numpy(device, length):
    devices, keys = [device, "cpu", device], np.arange(length, dtype=np.int32)
    x, y = keys.astype(np.float32), np.ones(2 * length, np.float32)
    assert sk.spread(saxpy, 2.0, x, y[::2], devices=devices) is None
    assert np.array_equal(y[::2], 2 * x + 1) and (y[1::2] == 1).all()
    assert sk.spread(total_of, keys, devices=devices, weights=[3, 1, 2], combine=sum) == keys.sum()


@on("emulated-ptx", "opencl")
def test_launches_go_to_the_part_s_device_whatever_the_default(device, monkeypatch):
    def work(x, table):
        look_up.over(len(x))(x, table)

    def program(compiled, name, *args):
        used.append(name)
        return original(compiled, name, *args)

    used, original = [], Compiled.program
    monkeypatch.setattr(Compiled, "program", program)
    monkeypatch.setenv("SURAK_DEVICE", "interp")
    keys, table = sk.vector([0, 1, 2, 1]), sk.vector([5, 6, 7], device=device)
    sk.spread(work, keys, table=table, devices=["cpu", device, device])
    assert sorted(used) == ["cpu", device, device] and list(keys) == [5, 6, 7, 6]


@pytest.mark.parametrize(
    ("length", "weights", "sizes"),
    [
        (9, None, [3, 3, 3]),
        (100, [1, 3, 6], [10, 30, 60]),
        (10, np.array([0.5, 0, 0.5]), [5, 0, 5]),
        (2, None, [1, 0, 1]),
        (2**60 + 1, [1, 0, 0], [2**60 + 1, 0, 0]),
    ],
)
def test_parts_follow_the_weights_and_cover_the_whole(length, weights, sizes):
    devices = ["cpu", "interp", "interp:subgroup=8"]
    wanted = [(devices[k], sum(sizes[:k]), size) for k, size in enumerate(sizes) if size]
    assert parts_of(length, devices, weights) == wanted


def test_empty_input_makes_one_call_that_gives_the_result_its_type():
    assert parts_of(0, PAIR, [0, 1]) == [("interp", 0, 0)]
    result = sk.spread(np.negative, np.zeros((0, 3), np.int16), devices=PAIR)
    assert (result.shape, result.dtype) == ((0, 3), np.int16)


def test_parts_run_at_once_and_are_joined_in_order_though_they_end_in_reverse():
    ended = [threading.Event() for _ in range(4)]
    ended[3].set()

    def work(indices):
        assert ended[indices[0] + 1].wait(60)
        ended[indices[0]].set()
        return np.array(indices), None

    joined, nothing = sk.spread(work, range(3), devices=["cpu"] * 3)
    assert joined.tolist() == [0, 1, 2] and nothing is None


def test_rows_are_split_and_the_offset_places_them():
    @sk.kernel(verify="off")
    def number(image: Array2[i64], first: i32):
        image[sk.global_idx.y, sk.global_idx.x] = (first + sk.global_idx.y) * 10 + sk.global_idx.x

    def work(rows, part):
        number.over(rows.shape[::-1])(rows, part.offset)

    image = np.zeros((7, 10), np.int64)
    sk.spread(work, image, devices=PAIR)
    assert np.array_equal(image.ravel(), np.arange(70))


@pytest.mark.parametrize("layout", ["aos", "soa"])
def test_vectors_of_records_are_updated_and_joined(layout):
    cells = sk.vector([Cell(1, k) for k in range(5)], layout=layout)
    sk.spread(bump, cells, devices=PAIR)
    assert list(cells) == [Cell(1, k + 1) for k in range(5)]
    joined = sk.spread(lambda part_of: part_of, cells, devices=PAIR)
    assert list(joined) == list(cells) and joined.layout == layout
    assert sk.spread(np.array, cells, devices=PAIR).dtype == sk.dtype(Cell)


@on("emulated-ptx")
def test_a_vector_that_is_only_read_stays_on_its_device(device):
    x, y = sk.vector([1.0, float("nan")], device=device), sk.vector([1.0, 1.0], device=device)
    sk.spread(saxpy, 2.0, x, y, devices=PAIR)
    saxpy.over(2)(1.0, x, y)
    assert y[0] == 4.0 and (x.transfers.uploads, y.transfers.uploads) == (1, 2)


@pytest.mark.parametrize("make", [np.array, sk.vector, lambda x: array.array("f", x)])
def test_an_array_may_be_passed_twice(make):
    x = make(np.arange(4, dtype=np.float32))
    sk.spread(saxpy, 1.0, x, x, devices=PAIR)
    assert list(x) == [0, 2, 4, 6]


@pytest.mark.parametrize("make", [np.array, sk.vector])
def test_an_array_that_is_given_whole_cannot_be_written(make):
    def work(x, total):
        add_up.over(len(x))(x, total)

    total = make(np.zeros(1, np.int32))
    with pytest.raises(sk.LaunchError, match="read-only"):
        sk.spread(work, np.ones(4, np.int32), total=total, devices=PAIR)
    total[0] = 1


def test_nor_can_rows_that_another_part_can_see():
    x = np.ones(9, np.float32)
    with pytest.raises(sk.LaunchError, match="read-only"):
        sk.spread(saxpy, 1.0, x[:4], x[2:6], devices=PAIR)
    with pytest.raises(ValueError, match="read-only"):
        sk.spread(lambda rows, whole: rows.fill(0), x, whole=x, devices=PAIR)
    assert (x == 1).all() and x.flags.writeable


@pytest.mark.parametrize("make", [np.array, sk.vector])
def test_a_fault_names_its_device_once_every_part_has_ended(make):
    failed, ended = threading.Event(), []

    def work(keys, table, part):
        if part.offset == 0:
            assert failed.wait(60)
            return ended.append(part.device)
        try:
            return look_up.over(len(keys))(keys, table)
        finally:
            failed.set()

    keys, table = make(np.int32([0, 9, 8])), make(np.int32([1]))
    with pytest.raises(sk.KernelFault, match=r"in the part \[1:2\] on `interp`") as caught:
        sk.spread(work, keys, table=table, devices=["cpu", "interp", "cpu"])
    assert ended == ["cpu"] and "[2:3] on `cpu` failed too" in caught.value.__notes__[-1]


@on("webgpu", by_default=())
def test_a_refusal_names_its_device(device):
    @sk.kernel(verify="off")
    def roomy(x: Array[i32]):
        tile = sk.shared(i32, 16000)
        tile[x[0]] = 2
        x[0] = tile[x[0]]

    with pytest.raises(sk.Refusal, match=r"in the part \[2:4\] on `webgpu`"):
        sk.spread(lambda x: roomy[1, 1](x), np.ones(4, np.int32), devices=["cpu", device])


def test_a_device_that_is_absent_is_refused_before_any_part_runs():
    called = []
    with pytest.raises(sk.Refusal, match="`cuda:99` is absent"):
        sk.spread(called.append, range(4), devices=["cpu", "cuda:99"])
    assert not called


def test_a_kernel_s_bad_argument_is_shown_at_the_call():
    with pytest.raises(sk.LaunchError) as caught:
        sk.spread(saxpy, 1.0, np.ones(4), np.ones(4), devices=PAIR)
    assert "sk.spread(saxpy" in str(caught.value)


def test_work_that_a_stream_has_queued_comes_first():
    x, y = np.ones(4, np.float32), np.zeros(4, np.float32)
    saxpy.over(4)(3.0, x, y, stream=sk.stream("interp"))
    assert sk.spread(np.sum, y, devices=PAIR, combine=sum) == 12


X = np.ones(4)


@pytest.mark.parametrize(
    ("args", "keywords", "words"),
    [
        ((X, X), {}, "ndarray cannot be called"),
        ((saxpy.over(4), X), {}, "sizes of the whole"),
        ((saxpy, X), {"y": X}, "takes no keyword `y`"),
        ((len, 3), {}, "nothing to split"),
        ((len, [1, 2]), {}, "a list is not split"),
        ((len, X, range(3)), {}, "lengths 4, 3"),
        ((len, X), {"part": 1}, "`part` is taken"),
        ((len, X), {"combine": "sum"}, "`combine` cannot be"),
        ((len, X), {}, "cannot be concatenated: int"),
        ((np.diag, X), {"weights": [1, 3]}, r"\(1, 1\) of float64, \(3, 3\)"),
        *(((len, X), {"devices": bad}, "`devices` cannot") for bad in ("cpu", [], [None], None)),
        ((len, X), {"devices": ["cpu", "abacus"]}, "no device 'abacus'"),
        *(
            ((len, X), {"weights": bad}, "`weights` cannot be")
            for bad in ([1], [0, 0], [2, -1], [1, np.nan], [1, np.inf], "12", 2, {1: 1, 2: 1})
        ),
    ],
)
def test_bad_arguments_are_refused_at_the_call(args, keywords, words):
    with pytest.raises(sk.LaunchError, match=words) as caught:
        sk.spread(*args, **{"devices": PAIR, **keywords})
    assert caught.value.file == __file__


def test_memory_that_is_split_as_a_vector_and_as_something_else_cannot_be_written():
    v, cells = sk.vector(np.ones(4, f32)), sk.vector([Cell(1, 2)] * 4, layout="soa")
    for x, y in [(v, v.numpy()), (v.numpy(), v)]:
        with pytest.raises(sk.LaunchError, match="read-only"):
            sk.spread(saxpy, 2.0, x, y, devices=PAIR)
    with pytest.raises(sk.LaunchError, match="read-only"):
        sk.spread(look_up, cells.columns["count"], cells.columns["count"], devices=PAIR)
    assert list(v) == [1] * 4 and list(cells) == [Cell(1, 2)] * 4


def test_results_keep_their_masks():
    x = np.ma.array([1, 2, 3], mask=[False, False, True])
    assert sk.spread(lambda rows: 2 * rows, x, devices=PAIR).tolist() == [2, 4, None]
