"""Arrays past 2**31 and 2**32 elements. The system gives a page memory only when it is touched."""

import numpy as np
import pytest

import surak as sk
from surak import Array, Array2, i32, i64, u8
from surak.interp.sparse import Sparse

LENGTH = 2**32 + 2**16
PLACES = [0, 2**31 - 1, 2**31, 2**32 - 1, 2**32, LENGTH - 1]


@pytest.fixture
def huge():
    try:
        return np.zeros(LENGTH, np.uint8)
    except MemoryError:
        pytest.skip("the system will not promise 4 GiB")


def run_of(verify):
    @sk.kernel(index=i64, verify=verify)
    def run(a: Array[u8], start: i64):
        a[start + sk.global_idx.x] += u8(sk.global_idx.x + 1)

    return run


@pytest.mark.parametrize("verify", ["off", "strict"])
def test_a_run_of_elements_across_each_boundary(huge, verify):
    run = run_of(verify)
    for start in (2**31 - 50, 2**32 - 50, LENGTH - 101):
        run.over(101)(huge, start)
        assert huge[start - 1 : start + 101].tolist() == list(range(102))
    assert not huge[: 2**16].any()


def test_gathers_and_scatters(huge):
    @sk.kernel(index=i64, verify="off")
    def swap(a: Array[u8], where: Array[i64], values: Array[u8]):
        i = sk.global_idx.x
        a[where[i]], values[i] = values[i], a[where[i]]

    huge[PLACES], values = range(1, 7), np.arange(11, 17, dtype=np.uint8)
    swap.over(6)(huge, np.array(PLACES), values)
    assert (values.tolist(), huge[PLACES].tolist()) == ([*range(1, 7)], [*range(11, 17)])


@pytest.mark.parametrize("order", ["C", "F"])
def test_short_axes_whose_product_is_huge(huge, order):
    @sk.kernel(index=i64)
    def corners(a: Array2[u8]):
        x, y = sk.global_idx.x, sk.global_idx.y
        a[a.shape[0] - 1 - y * 32768, a.shape[1] - 1 - x * 32767] = u8(1 + x + 3 * y)

    grid = huge.reshape((2**16 + 1, 2**16), order=order)
    corners.over((3, 3))(grid)
    assert grid[::-32768, ::-32767].ravel().tolist() == list(range(1, 10))


def test_a_view_whose_elements_lie_far_apart_needs_no_wide_index(huge, device):
    @sk.kernel
    def number(a: Array[u8]):
        a[sk.global_idx.x] = u8(sk.global_idx.x + 1)

    number.over(65)(huge[:: 2**26])
    assert huge[:: 2**26].tolist() == list(range(1, 66))


@pytest.mark.parametrize("shape", [LENGTH, 2**31, (2**16, 2**15)], ids=str)
def test_it_is_refused_without_the_option_even_after_a_small_launch(huge, shape):
    @sk.kernel(verify="off")
    def first(a):
        pass

    array = huge[: np.prod(shape)].reshape(shape)
    first.over(1)(np.zeros((2,) * array.ndim, np.uint8))
    with pytest.raises(sk.LaunchError, match=r"index=i64"):
        first.over(1)(array)


@pytest.mark.parametrize(
    ("verify", "error"), [("off", sk.KernelFault), ("default", sk.VerificationError)]
)
def test_an_index_one_past_the_end_is_named_in_full(huge, verify, error):
    @sk.kernel(index=i64, verify=verify)
    def take(a: Array[u8], start: i64, out: Array[u8]):
        out[sk.global_idx.x] = a[start + sk.global_idx.x]

    huge[-1], out = 7, np.zeros(40, np.uint8)
    take.over(40)(huge, LENGTH - 40, out)
    assert out[-1] == 7
    with pytest.raises(error, match=f"index {LENGTH} .* length is {LENGTH}"):
        take.over(40)(huge, LENGTH - 39, out)


def spaced(shift):
    @sk.kernel(index=i64, verify="off")
    def spread(a: Array[u8]):
        assert len(a) == LENGTH and sk.global_dim.x == 64 and sk.global_dim.y * sk.global_dim.z == 1
        i = sk.global_idx.x
        a[(i & 1) * 2**32 + (i >> shift)] = u8(i + 1)

    return spread


def test_elements_that_are_2_to_the_32_apart_do_not_race(huge):
    assert sk.verify(spaced(1), 1, 64, huge).proved
    spaced(1).over(64)(huge, device="interp")
    assert (huge[:32].tolist(), huge[2**32 + 31]) == (list(range(1, 64, 2)), 64)


def test_a_race_in_a_huge_array_is_found(huge):
    assert sk.verify(spaced(2), block=64).verdicts["races"] == "refuted"
    with pytest.raises(sk.KernelFault, match="data race"):
        spaced(2).over(64)(huge, device="interp")


def test_the_interpreter_s_sparse_tables_act_as_arrays():
    rng, size = np.random.default_rng(0), 40_001
    sparse, dense = Sparse(size), np.zeros(size, np.int64)
    for count in (0, 1, 3, 3, 20, 50_000):
        where = rng.integers(0, size, count)
        sparse[where] = dense[where] = rng.integers(1, 2**62, count)
        assert np.array_equal(sparse[np.arange(size)], dense)


@pytest.mark.campaign
@pytest.mark.parametrize("blocks", [False, True])
def test_a_thread_for_every_element(huge, blocks):
    @sk.kernel(index=i64, verify="strict")
    def plain(a: Array[u8]):
        a[sk.global_idx.x] = u8(sk.global_idx.x >> 26) + 1

    @sk.kernel(index=i64, verify="strict")
    def by_blocks(a: Array[u8]):
        i = sk.block_idx.x * sk.block_dim.x + sk.thread_idx.x
        sk.barrier()
        a[i] = u8(i >> 26) + 1

    (by_blocks[LENGTH // 256, 256] if blocks else plain.over(LENGTH))(huge)
    for number, start in enumerate(range(0, LENGTH, 2**26)):
        part = huge[start : start + 2**26]
        assert part.min() == part.max() == number + 1


@pytest.mark.campaign
def test_the_fault_of_a_thread_past_2_to_the_32(huge):
    @sk.kernel(index=i64, verify="off")
    def look(a: Array[u8], found: Array[i32]):
        if a[sk.global_idx.x]:
            sk.atomic_add(found, 0, 1)

    with pytest.raises(sk.KernelFault, match=rf"(?s)index {LENGTH} .*thread {LENGTH}\b"):
        look.over(LENGTH + 1)(huge, np.zeros(1, np.int32))
