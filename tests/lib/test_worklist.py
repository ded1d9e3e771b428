"""`run_worklist`, and breadth-first search against SciPy's."""

import array
import pickle
import runpy
import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph

import breadth
import surak as sk
from devices import EXECUTABLE, on
from surak import Array, f16, f32, f64, i8, i32, i64, lib, u16, u32

mostly_cpu = on(*EXECUTABLE, by_default=["interp", "cpu"])
only_interp = on(*EXECUTABLE, by_default=["interp"])
pytestmark = pytest.mark.filterwarnings("error::surak.VerificationWarning")

EXAMPLE = Path(__file__).parents[2] / "examples" / "breadth_first.py"
depths_from = runpy.run_path(str(EXAMPLE))["depths_from"]


def check_search(nodes, tails, heads, source=0):
    tails, heads = np.asarray(tails, np.int32), np.asarray(heads, np.int32)
    order = np.argsort(tails, kind="stable")
    offsets = np.searchsorted(tails[order], np.arange(nodes + 1)).astype(np.int32)
    graph = sparse.csr_array((np.ones(len(heads)), (tails, heads)), shape=(nodes, nodes))
    hops = csgraph.shortest_path(graph, "D", unweighted=True, indices=source)
    found = depths_from(source, offsets, heads[order])
    np.testing.assert_array_equal(found, np.where(np.isinf(hops), -1, hops))


def scaled(device, n):
    return n // {"interp": 100, "emulated-ptx": 200, "cpu": 1}.get(device, 10)


@mostly_cpu
def test_search_of_a_long_path_and_a_star(device):
    n = scaled(device, 3000)
    check_search(n, range(n - 1), range(1, n))
    hub, rim = [0] * (n - 1), [*range(1, n)]
    check_search(n, hub + rim, rim + hub, source=7)


@mostly_cpu
def test_search_of_odd_graphs(device):
    assert depths_from(0, np.zeros(1, np.int32), np.zeros(0, np.int32)).shape == (0,)
    check_search(1, [], [])
    check_search(5, [], [], source=3)
    check_search(6, [0, 1, 3, 4, 5], [1, 0, 4, 5, 0])  # three nodes are out of reach
    check_search(3, [0, 0, 0, 0, 1, 1, 1, 2], [0, 1, 1, 1, 1, 2, 2, 2])  # loops, and edges repeated


@mostly_cpu
def test_search_of_a_random_graph(device):
    n = scaled(device, 20_000) * (50 if device == "cpu" and breadth.is_campaign else 1)
    check_search(n, *np.random.default_rng(0).integers(0, n, (2, 3 * n)))


@sk.func
def split(n: i32, queue, leaves: Array[i32]):
    assert len(leaves) == 1
    if n > 1:
        lib.push(queue, n // 2)
        lib.push(queue, n - n // 2)
    else:
        sk.atomic_add(leaves, 0, 1)


def leaves_of(items, **limits):
    leaves = np.zeros(1, np.int32)
    rounds = lib.run_worklist(split, items, leaves, **limits)
    return rounds, leaves[0]


@only_interp
def test_limits_may_be_met_but_not_passed(device):
    assert leaves_of([], capacity=1) == (0, 0)
    assert leaves_of([64], capacity=64, max_rounds=7) == (7, 64)
    assert leaves_of(np.array([3, 0, 5], np.int32)[::2], capacity=9) == (4, 8)
    for capacity, words, needed in [(63, "round 6 pushed 64", 64), (5, "round 3 pushed 8", 8)]:
        with pytest.raises(lib.WorklistError, match=words) as caught:
            leaves_of([64], capacity=capacity)
        assert (caught.value.needed, caught.value.file) == (needed, __file__)
    assert pickle.loads(pickle.dumps(caught.value)).needed == 8
    with pytest.raises(lib.WorklistError, match="3 items to start with"):
        leaves_of([1, 1, 1], capacity=2)
    with pytest.raises(lib.WorklistError, match=r"max_rounds is 6, .* 64 to do") as caught:
        leaves_of([64], capacity=64, max_rounds=6)
    assert caught.value.needed is None


@sk.record
class Leaf:
    flag: bool
    small: tuple[i8, u16, f16]
    pair: Array[f32, 2]


@sk.record
class Branch:
    wide: i64
    inner: Leaf


@sk.record
class Stop:
    pass


@sk.record
class Parcel:
    slot: i32
    hops: i32
    load: Leaf | Branch | Stop


@sk.func
def compare(parcel: Parcel, queue, sent: Array[Parcel], matches: Array[i32]):
    if parcel.load == sent[parcel.slot].load:
        sk.atomic_add(matches, parcel.slot, 1)
    if parcel.hops > 0:
        lib.push(queue, Parcel(parcel.slot, parcel.hops - 1, parcel.load))


@only_interp
def test_records_and_variants_come_through_the_queue_whole(device):
    leaf = Leaf(True, (-128, 65535, -1.5), (3.25, -1e30))
    loads = [
        leaf,
        Branch(-(2**40) - 3, Leaf(False, (5, 6, 7), (8, 9))),
        Stop(),
        Branch(2**31, leaf),
    ]
    sent = np.array(sk.vector([Parcel(k, k + 1, load) for k, load in enumerate(loads)]))
    matches = np.zeros(4, np.int32)
    assert lib.run_worklist(compare, sent, sent, matches, capacity=4) == 5
    assert matches.tolist() == [2, 3, 4, 5]


@sk.record
class Animal:
    legs: i32


@sk.record
class Bird(Animal):
    wings: i32


@sk.func
def count_limbs(animal: Animal | Bird, queue, limbs):
    match animal:
        case Bird(legs, wings):
            sk.atomic_add(limbs, 0, wings)
            lib.push(queue, Animal(legs))
        case Animal(legs):
            sk.atomic_add(limbs, 0, legs)


@on("interp")
def test_a_case_is_not_taken_for_the_one_that_it_inherits_from(device):
    limbs = np.zeros(1, np.int32)
    lib.run_worklist(count_limbs, [Bird(2, 20), Animal(400)], limbs, capacity=2)
    assert limbs[0] == 422


@sk.func
def halve(x, queue, queue_now, step, least: f64 = 1.0):
    sk.atomic_add(queue_now, 0, step(1, 2))
    if x > least:
        lib.push(queue, x / 2)


@on("interp")
def test_a_helper_may_be_generic_have_defaults_and_use_any_names(device):
    total = np.zeros(1, np.int32)
    items = np.array([8 + 2**-40])
    assert lib.run_worklist(halve, items, total, max, capacity=1) == 5
    assert lib.run_worklist(halve, items, total, min, 5.0, capacity=1) == 2
    assert total[0] == 5 * 2 + 2 * 1


@sk.func
def mark(node: i32, queue, places: Array[i32], marks: Array[i32]):
    marks[places[node]] = node


@on("interp")
def test_a_race_in_the_helper_is_refused_or_warned_of(device):
    marks = np.zeros(4, np.int32)
    with pytest.raises(sk.VerificationError, match="race on `marks` in mark") as caught:
        lib.run_worklist(mark, [0, 1], np.zeros(2, np.int32), marks, capacity=2)
    assert caught.value.file == __file__
    with warnings.catch_warnings(record=True, action="always") as seen:
        lib.run_worklist(mark, [0, 1], np.array([3, 2], np.int32), marks, capacity=2)
    (warning,) = seen
    assert "marks[places[node]] = node" in str(warning.message) and warning.filename == __file__
    assert marks.tolist() == [0, 0, 1, 0]


@sk.func
def twice(n: i32, queue, first: Array[u32], second: Array[u32]):
    sk.atomic_add(first, 0, sk.atomic_add(second, 0, 0))
    if n > 1:
        lib.push(queue, n - 1)


@on("interp", "emulated-ptx", "opencl", by_default=["emulated-ptx"])
def test_arrays_of_the_host_are_treated_as_a_launch_treats_them(device):
    both = np.ones(3, np.uint32)
    lib.run_worklist(twice, [3], both[::-1], both[::-1], capacity=1)
    assert both.tolist() == [1, 1, 8]
    with pytest.raises(sk.LaunchError, match="overlap"):
        lib.run_worklist(twice, [3], both[:2], both[1:], capacity=1)
    both.flags.writeable = False
    with pytest.raises(sk.LaunchError, match=r"`first` .*read-only"):
        lib.run_worklist(twice, [3], both, np.ones(1, np.uint32), capacity=1)


def test_data_stays_on_the_device_between_rounds(monkeypatch):
    made = []

    def noting(make):
        return lambda *args, **options: made.append(make(*args, **options)) or made[-1]

    monkeypatch.setattr(sk, "vector", noting(sk.vector))
    monkeypatch.setattr(sk, "zeros", noting(sk.zeros))
    first, second = np.zeros(5, np.uint32), sk.vector(np.ones(6, np.uint32), device="emulated-ptx")
    assert lib.run_worklist(twice, [9], first, second, capacity=7) == 9
    moves = {v.shape: (v.transfers.uploads, v.transfers.downloads) for v in made}
    assert (moves[5,], moves[6,], moves[7, 1]) == ((1, 1), (1, 0), (0, 0))
    assert first[0] == 9 and second.device == "emulated-ptx"


@on("cpu", "emulated-ptx", by_default=["cpu"])
def test_a_stream_and_another_library_s_array(device):
    leaves = array.array("i", [0])
    with sk.stream(device):
        assert lib.run_worklist(split, [5], leaves, capacity=5) == 4
        assert leaves[0] == 5


LEAVES = np.zeros(1, np.int32)


@pytest.mark.parametrize(
    ("args", "limits", "words"),
    [
        ((print, [1]), {}, "@sk.func"),
        ((split, [1]), {}, "missing a required argument: 'leaves'"),
        ((split, [1], LEAVES, 2), {}, "too many"),
        ((split, 1, LEAVES), {}, "must be an array"),
        ((split, np.ones(1, np.int64), LEAVES), {}, "holds i64, but `split` takes i32"),
        ((split, [1], np.zeros(1)), {}, "`leaves`"),
        ((split, [1], LEAVES), {"capacity": 0}, "`capacity` cannot be 0"),
        ((split, [1], LEAVES), {"max_rounds": 1.5}, "`max_rounds` cannot be 1.5"),
    ],
)
def test_bad_input(args, limits, words):
    with pytest.raises(sk.LaunchError, match=words) as caught:
        lib.run_worklist(*args, **{"capacity": 4, **limits})
    assert caught.value.file == __file__
