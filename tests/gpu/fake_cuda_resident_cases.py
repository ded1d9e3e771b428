"""Vectors and other libraries' arrays on the fake CUDA driver, in `test_cuda_driver`'s process."""

import ctypes
import gc
from types import SimpleNamespace

import fake_cuda
import fake_kernels as kernels
import numpy as np
import pytest
from fake_kernels import fresh

import surak as sk
from surak import Array, Array2, i32
from surak.drivers import registry
from surak.drivers.gpu.backend import Locating, Pinning

both = pytest.mark.parametrize("name", ["cuda", "cuda-c"])
GRID = np.arange(24, dtype=np.int32).reshape(4, 6)


@pytest.fixture(autouse=True)
def fake():
    yield fake_cuda.plug(fake_cuda.usual())
    gc.collect()


class Foreign:
    """What CuPy would make of `view(whole)`, where `whole` is a vector on a GPU."""

    def __init__(self, whole, view):
        self.whole, host = whole, np.empty(whole.shape, np.int32)
        part, (start, _) = view(host), whole.__cuda_array_interface__["data"]
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": part.shape,
            "typestr": part.dtype.str,
            "strides": part.strides,
            "data": (start + part.ctypes.data - host.ctypes.data, False),
        }


class Capsules:
    def __init__(self, owner):
        self.__dlpack__, self.__dlpack_device__ = owner.__dlpack__, owner.__dlpack_device__


def add_place(x: Array2[i32]) -> None:
    row, column = sk.global_idx.x, sk.global_idx.y
    x[row, column] += 1000 * row + 100 * column


def with_places(x):
    rows, columns = np.indices(x.shape)
    return x + 1000 * rows + 100 * columns


@both
def test_a_chain_of_launches_moves_a_vector_once_each_way(name):
    kernel, x = fresh(kernels.scale), sk.vector(np.ones(5, np.float32), device=name)
    for _ in range(3):
        kernel.over(5)(x, 2.0)
    assert np.array(x).tolist() == [8] * 5
    assert (x.transfers.uploads, x.transfers.downloads) == (1, 1)


def test_zeros_are_made_on_the_gpu_and_freed_with_their_vector(fake):
    x = sk.zeros(5, sk.f32, device="cuda")
    fresh(kernels.scale).over(5)(x, 2.0)
    assert np.array(x).tolist() == [0] * 5 and not x.transfers.uploads
    assert list(fake.gpus[0].buffers.values()) == [20]
    del x
    assert not fake.gpus[0].buffers


def test_a_pinned_vector_is_registered_once_for_two_gpus(fake):
    kernel, x = fresh(kernels.scale), sk.vector(np.ones(5, np.float32), pinned=True)
    for name in ("cuda", "cuda:1"):
        kernel.over(5)(x, 2.0, device=name)
    assert np.array(x).tolist() == [4] * 5 and len(fake.pinned) == 1
    del x
    gc.collect()
    assert not fake.pinned


def test_a_lack_of_memory_says_how_much_was_asked_for(fake):
    fake.gpus[0].memory_bytes = 4000
    with pytest.raises(sk.Refusal, match="cannot provide 4,004 bytes") as caught:
        sk.vector(np.ones(1001, np.float32), device="cuda")
    assert caught.value.feature == "memory" and not fake.gpus[0].buffers
    assert kernels.scaled("cuda") == [0, 3, 6, 9, 12]


def test_launches_on_streams_complete():
    kernel, streams = fresh(kernels.scale), [sk.stream("cuda") for _ in range(2)]
    x = sk.vector(np.ones(5, np.float32), device="cuda")
    for stream in streams * 2:
        kernel.over(5)(x, 2.0, stream=stream)
    assert np.array(x).tolist() == [16] * 5


VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[1:, 1::2],
    "reversed": lambda x: x[::-1, 4:0:-3],
}


@both
@pytest.mark.parametrize("view", VIEWS)
def test_another_librarys_array_is_updated_in_place(fake, name, view):
    whole, wanted = sk.vector(GRID, device="cuda:1"), GRID.copy()
    part = VIEWS[view](wanted)
    part[...] = with_places(part)
    fresh(add_place).over(part.shape)(Foreign(whole, VIEWS[view]), device=f"{name}:1")
    assert np.array(whole).tolist() == wanted.tolist()
    assert fake.calls["cuCtxSynchronize"] and not fake.calls["cuMemcpyDtoDAsync"]


def gather(x: Array[i32], out: Array[i32]) -> None:
    out[sk.global_idx.x] = x[sk.global_idx.x]


@both
def test_strides_of_zero_and_of_over_32_bits(name):
    first, second = (sk.vector(np.int32([n]), device="cuda") for n in (5, 7))
    near, far = (Foreign(v, VIEWS["whole"]).__cuda_array_interface__ for v in (first, second))
    gap = far["data"][0] - near["data"][0]
    assert gap > 2**34
    for start, stride, wanted in ((near, 0, [5, 5]), (near, gap, [5, 7]), (far, -gap, [7, 5])):
        interface, out = {**start, "shape": (2,), "strides": (stride,)}, np.zeros(2, np.int32)
        fresh(gather).over(2)(SimpleNamespace(__cuda_array_interface__=interface), out, device=name)
        assert out.tolist() == wanted


def test_dlpack_shares_the_memory_and_keeps_it_alive(fake):
    whole = sk.vector(GRID, device="cuda:1")
    assert whole.__dlpack_device__() == (2, 1)
    fresh(add_place).over(GRID.shape)(Capsules(whole))
    assert np.array(whole).tolist() == with_places(GRID).tolist() and fake.gpus[1].launches
    capsule = whole.__dlpack__()
    del whole
    gc.collect()
    assert list(fake.gpus[1].buffers.values()) == [GRID.nbytes]
    del capsule
    assert not fake.gpus[1].buffers


@both
def test_the_backend_has_all_that_its_protocols_declare(name):
    backend = registry.device(name).backend
    assert isinstance(backend, Locating) and isinstance(backend, Pinning)


def count_up(even: Array[i32], odd: Array[i32]) -> None:
    even[sk.global_idx.x] += 1
    odd[sk.global_idx.x] += 2


def test_interleaved_arrays_are_both_written_through_the_host():
    whole = sk.vector(np.int32([10, 20, 30, 40, 50, 60]), device="cuda")
    even, odd = Foreign(whole, lambda x: x[::2]), Foreign(whole, lambda x: x[1::2])
    fresh(count_up).over(3)(even, odd, device="interp")
    assert list(whole) == [11, 22, 31, 42, 51, 62]


@pytest.mark.parametrize("use", [np.array, lambda v: fresh(add_place).over(GRID.shape)(v)])
def test_a_borrowers_work_is_awaited_once_after_it_has_let_go(fake, use):
    whole = sk.vector(GRID, device="cuda")
    whole.__dlpack__()
    before = fake.calls["cuCtxSynchronize"]
    for _ in range(2):
        use(whole)
        assert fake.calls["cuCtxSynchronize"] == before + 1


class Versioned(ctypes.Structure):
    """The start of DLManagedTensorVersioned, from dlpack.h."""

    _fields_ = (
        *((name, ctypes.c_uint32) for name in ("major", "minor")),
        *((name, ctypes.c_void_p) for name in ("manager_ctx", "deleter")),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
    )


def opened(capsule):
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return Versioned.from_address(address)


def giving(capsule):
    return SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: (2, 0))


def test_dlpack_copies_just_when_it_is_asked_to_or_must_and_says_so():
    whole, is_copied = sk.vector(GRID, device="cuda"), 2
    own, copy, host = (
        whole.__dlpack__(max_version=(1, 0), **options)
        for options in ({"copy": False}, {"copy": True}, {"dl_device": (1, 0)})
    )
    assert [opened(c).flags for c in (own, copy, host)] == [0, is_copied, is_copied]
    assert [tuple(opened(c).device) for c in (own, copy, host)] == [(2, 0), (2, 0), (1, 0)]
    assert opened(own).data != opened(copy).data
    assert list(sk.vector(giving(copy))) == GRID.tolist()
    for options in ({"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 1)}):
        with pytest.raises(BufferError):
            whole.__dlpack__(**options)


def test_a_producers_tensor_is_left_as_it_was_and_a_newer_one_is_refused():
    whole = sk.vector(GRID, device="cuda")
    known, newer = (whole.__dlpack__(max_version=(1, 0)) for _ in range(2))
    tensor, taken = opened(known), sk.runtime.interop.as_array(giving(known))
    assert tuple(tensor.device) == (2, 0) and list(taken) == GRID.tolist()
    opened(newer).major = 2
    with pytest.raises(sk.LaunchError, match="DLPack 2"):
        sk.vector(giving(newer))
