"""A pytest plugin that gives its process a fake NVIDIA driver, for good.

    SURAK_DEVICE=cuda PYTHONPATH=tests/gpu pytest -p fake_cuda TESTS

Surak's own host code and NVIDIA's bindings run unchanged, and kernels run on the PTX machine. A
test that breaks one of the driver's rules, crashes a kernel or leaks memory ends in an error.
"""

import functools

import fake_machine
import pytest

from fake_cuda.abi import Library
from fake_cuda.driver import Driver, Gpu
from surak.drivers import families
from surak.drivers.cuda import driver as real

UNKNOWN_SM = 76
"""No such GPU was made. NVRTC has no cubin for it, so `cuda-c` loads PTX, which can be run."""

library = functools.cache(Library)


def plug(driver):
    """Surak forgets the GPUs that it knew. Kernels that it has loaded on them do not."""
    library().driver = driver
    real.started.cache_clear()
    families.members.cache_clear()
    return driver


def usual():
    return Driver(Gpu(UNKNOWN_SM), Gpu(UNKNOWN_SM))


def pytest_configure():
    plug(usual())


@pytest.fixture(autouse=True)
def rules_are_kept(monkeypatch):
    fake_machine.with_only(monkeypatch, "cuda", "cuda-c")
    yield
    driver = library().driver
    leftovers = driver.leftovers()
    for gpu in driver.gpus:  # so that one test's failure is not the next one's too
        gpu.sticky = gpu.pending = None
        gpu.buffers.clear()
    assert not leftovers, "\n".join(leftovers)
