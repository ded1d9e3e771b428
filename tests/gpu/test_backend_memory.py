"""What every backend that runs here promises of its buffers."""

import numpy as np
import pytest

from devices import on
from surak.drivers import registry

pytestmark = on("opencl", "vulkan", "webgpu", "emulated-ptx")

DATA = np.arange(1, 43, dtype=np.uint8)


@pytest.fixture
def backend(device):
    found = registry.device(registry.canonical(device)).backend
    with found.active():
        yield found


def read(backend, buffer, size):
    into = np.full(size, 0xEE, np.uint8)
    backend.download(buffer, into)
    return into.tolist()


def test_new_memory_is_zeros_to_the_end_of_its_last_word(backend):
    for size in (1, 42, 1001):
        backend.release(backend.upload(np.full(size + 3, 0xFF, np.uint8)))  # to be used again
        buffer, whole = backend.allocate(size), size + -size % 4
        assert read(backend, buffer, whole) == [0] * whole
        backend.release(buffer)


def test_an_upload_is_padded_with_zeros_and_can_be_read_in_part(backend):
    backend.release(backend.upload(np.full(44, 0xFF, np.uint8)))
    buffer = backend.upload(DATA)
    assert read(backend, buffer, 44) == [*DATA, 0, 0]
    assert read(backend, buffer, 5) == [1, 2, 3, 4, 5]
    backend.release(buffer)


def test_a_copy_changes_only_its_range(backend):
    source, target = backend.upload(DATA), backend.allocate(24)
    backend.copy(source, 36, target, 12, 8)
    backend.copy(source, 0, target, 0, 0)
    backend.release(source)
    assert read(backend, target, 24) == [0] * 12 + [*DATA[36:]] + [0] * 6
    backend.release(target)
