"""Other libraries' arrays on the host, in and out, with no copy."""

import array
import ctypes
import mmap
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import surak as sk
from devices import EXECUTABLE, everywhere, on
from surak import Array, f32


@sk.kernel
def double(source: Array[f32], target: Array[f32]):
    i = sk.global_idx.x
    if i < len(source) and i < len(target):
        target[i] = 2 * source[i]


@sk.kernel
def fill(target, value):
    target[sk.global_idx.x] = target.dtype(value)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def only_interface(array):
    return SimpleNamespace(__array_interface__=array.__array_interface__, owner=array)


def floats(*values):
    return np.array(values, np.float32)


@on(*EXECUTABLE, by_default=["interp", "cpu", "emulated-ptx", "opencl"])
@pytest.mark.parametrize("disguise", [OnlyDlpack, memoryview, only_interface])
def test_updates_show_in_the_owner_and_not_in_its_gaps(device, disguise):
    source, owner = floats(1, 2, 3), np.zeros(6, np.float32)
    double.over(3)(disguise(source[::-1]), disguise(owner[::2]))
    assert owner.tolist() == [6, 0, 4, 0, 2, 0]


def test_the_standard_librarys_buffers_need_no_annotation():
    owners = array.array("d", [0, 0]), bytearray(2), (ctypes.c_int16 * 2)(), mmap.mmap(-1, 2)
    for owner in owners:
        fill.over(2)(owner, 9)
        assert list(owner[:]) == [9, 9]


@pytest.mark.parametrize("disguise", [OnlyDlpack, memoryview, only_interface])
def test_what_is_wrong_for_numpy_is_wrong_in_disguise(disguise):
    frozen, a = floats(1, 2), floats(1, 2, 3)
    frozen.flags.writeable = False
    double.over(2)(disguise(frozen), a)
    for source, target, why in [
        (a, frozen, "read-only"),
        (a[1:], a[:2], "overlap"),
        (np.zeros(2), a, "must hold float32"),
    ]:
        with pytest.raises(sk.LaunchError, match=why):
            double.over(2)(disguise(source), disguise(target))


def test_an_export_that_fails_is_an_error_on_the_callers_line():
    with pytest.raises(sk.LaunchError, match="cannot be used where it lies") as caught:
        double.over(1)(OnlyDlpack(np.zeros(1, ">f4")), floats(0))
    assert caught.value.file == __file__
    elsewhere = SimpleNamespace(__dlpack__=None, __dlpack_device__=lambda: (7, 0))
    with pytest.raises(sk.LaunchError, match="kind 7"):
        double.over(1)(elsewhere, floats(0))


@everywhere
@pytest.mark.parametrize("export", [np.from_dlpack, np.asarray, lambda v: np.asarray(v.data)])
def test_an_export_is_the_vectors_own_memory(device, export):
    v = sk.vector([1.0, 2.0])
    double.over(2)(v, v)
    outside = export(v)
    outside[0] = 10
    double.over(2)(v, v)
    assert outside.tolist() == list(v) == [20, 8]
    del v
    assert outside.tolist() == [20, 8]


def test_a_copy_is_made_when_asked_and_records_are_refused():
    v = sk.vector([1.0])
    np.from_dlpack(v, copy=True)[0] = 5
    assert v[0] == 1 and not hasattr(v, "__cuda_array_interface__")
    with pytest.raises(BufferError, match="columns"):
        np.from_dlpack(sk.vector([(1, 2)], tuple[int, int]))


def test_the_buffer_protocol_is_offered_as_python_allows():
    v = sk.vector([[1, 2], [3, 4]])
    view = memoryview(v) if sys.version_info >= (3, 12) else v.__buffer__(0)
    view[1, 0] = 7
    assert list(v) == [[1, 2], [7, 4]]


def test_a_vector_copies_any_of_them():
    owner = floats(1, 2)
    v = sk.vector(OnlyDlpack(owner))
    owner[0] = 0
    assert list(v) == [1, 2]
    assert sk.vector(array.array("h", [3])).dtype == np.int16


@pytest.mark.campaign
def test_pytorch():
    torch = pytest.importorskip("torch")
    owner = torch.arange(6, dtype=torch.float32).reshape(2, 3)
    double.over(2)(owner[:, 2], owner[:, 0])
    assert owner.tolist() == [[4, 1, 2], [10, 4, 5]]
    torch.from_dlpack(v := sk.vector([1.0, 2.0])).mul_(3)
    assert list(v) == [3, 6]
    for awkward in (
        torch.ones(2, requires_grad=True),
        torch.ones(2, dtype=torch.bfloat16),
        torch.ones(2, dtype=torch.complex64).conj().imag,
    ):
        with pytest.raises(sk.LaunchError, match="cannot be used"):
            double.over(2)(awkward, v)


@pytest.mark.campaign
def test_jax_arrays_are_read_in_place_and_never_written():
    jnp = pytest.importorskip("jax.numpy")
    owner, v = jnp.arange(2048, dtype="float32"), sk.zeros(2048, f32)
    double.over(2048)(owner, v)
    assert (jnp.from_dlpack(v) == 2 * owner).all()
    assert sk.runtime.interop.as_array(owner).ctypes.data == owner.unsafe_buffer_pointer()
    with pytest.raises(sk.LaunchError, match="read-only"):
        double.over(2048)(v, owner)


def test_a_producer_is_never_left_to_export_a_copy():
    def export(*, copy=None, **options):
        if copy is False:
            raise BufferError("it is compressed")
        return floats(0).__dlpack__(**options)

    owner = SimpleNamespace(__dlpack__=export, __dlpack_device__=lambda: (1, 0))
    with pytest.raises(sk.LaunchError, match="it is compressed"):
        double.over(1)(floats(1), owner)


def test_the_older_dlpack_cannot_say_that_writing_is_allowed():
    owner, out = floats(1, 2), floats(0, 0)
    old = SimpleNamespace(__dlpack__=lambda: owner.__dlpack__(), __dlpack_device__=lambda: (1, 0))
    double.over(2)(old, out)
    assert out.tolist() == [2, 4]
    with pytest.raises(sk.LaunchError, match="read-only"):
        double.over(2)(out, old)


def test_an_array_that_is_negated_lazily_is_refused():
    lazy = OnlyDlpack(floats(1))
    lazy.is_neg = lambda: True
    with pytest.raises(sk.LaunchError, match="resolve_neg"):
        double.over(1)(lazy, floats(0))
