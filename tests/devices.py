"""The devices that execute with no GPU."""

import pytest

EXECUTABLE = ("interp", "cpu", "emulated-ptx", "opencl", "vulkan", "webgpu")
_DRIVEN = ("opencl", "vulkan", "webgpu")


def on(*names, by_default=None):
    """Runs a test with `device` as each name. Those left out of `by_default` need --campaign."""

    def marks(name):
        if name in _DRIVEN:
            yield pytest.mark.needs(name)
        if by_default is not None and name not in by_default:
            yield pytest.mark.campaign

    params = [pytest.param(name, marks=list(marks(name))) for name in names]
    return pytest.mark.parametrize("device", params, indirect=True)


everywhere = on(*EXECUTABLE)
