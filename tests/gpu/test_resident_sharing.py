"""OpenCL and Vulkan on a CPU work in the host's own memory."""

import fake_kernels
import numpy as np

import surak as sk
from devices import on
from surak import Array, u8
from surak.drivers import registry

pytestmark = on("opencl", "vulkan")


def pages():
    room = np.zeros(3 * 4096, np.uint8)
    return room[-room.ctypes.data % 4096 :][: 2 * 4096]


def test_a_shared_buffer_is_the_very_memory(device):
    backend, data = registry.device(device).backend, pages()
    with backend.active():
        shared, ones = backend.share(data), backend.upload(np.ones(8, np.uint8))
        backend.copy(ones, 0, shared, 4, 8)
        assert data[:13].tolist() == [0] * 4 + [1] * 8 + [0]  # with no download
        backend.release(shared), backend.release(ones)


def test_memory_that_does_not_qualify_is_not_shared(device):
    backend, frozen = registry.device(device).backend, pages()
    frozen.flags.writeable = False
    with backend.active():
        for data in (pages()[4:], pages()[:-2], pages()[:128], frozen):
            assert backend.share(data) is None


def test_a_vector_is_never_moved(device):
    x = sk.vector(np.ones(1025, np.float32), device=device)
    fake_kernels.fresh(fake_kernels.scale).over(1025)(x, 3.0)
    assert (np.array(x) == 3).all() and (x.transfers.uploads, x.transfers.downloads) == (0, 0)


def difference(a: Array[u8], b: Array[u8], out: Array[u8]) -> None:
    out[sk.global_idx.x] = a[sk.global_idx.x] - b[sk.global_idx.x]


def test_no_byte_is_shared_through_two_buffers(device, monkeypatch):
    backend, lent = registry.device(device).backend, []
    share = type(backend).share

    def watched(self, data):
        if (buffer := share(self, data)) is not None:
            lent.append(data)
        return buffer

    monkeypatch.setattr(type(backend), "share", watched)
    v = sk.vector((np.arange(3 * 4096) % 251).astype(np.uint8))
    whole, kernel, out = v.numpy(), sk.kernel(difference), np.zeros(100, np.uint8)
    for a, b in [(whole[:8192], whole[4096:]), (whole[4096:], v), (v, v), (v, whole[:4096])]:
        lent.clear()
        kernel.over(100)(a, b, out)
        assert len(lent) == 1
        np.testing.assert_array_equal(out, np.array(a)[:100] - np.array(b)[:100])
