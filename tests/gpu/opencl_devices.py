"""The machine's first OpenCL device, and variants of it, under names that are not probed."""

import functools
import itertools
from types import SimpleNamespace

from surak.drivers import registry
from surak.drivers.gpu.program import Gpu
from surak.drivers.opencl import binding
from surak.drivers.opencl.device import OpenCl

_numbers = itertools.count()


class Claiming:
    """The real device, but for what it says of itself."""

    def __init__(self, **claims):
        vars(self).update(claims)

    def __getattr__(self, name):
        return getattr(binding.started().devices[0], name)


@functools.cache
def real():
    return OpenCl("opencl", binding.started().devices[0])


def claiming(**claims):
    """A backend that believes the claims, and runs on the real device."""
    backend = OpenCl("opencl", Claiming(**claims))
    backend._device, backend._context = real()._device, real()._context
    return backend


def named(backend=None):
    name = f"opencl-{next(_numbers)}"
    registry.provide(name, Gpu(backend or real()))
    return name


def as_pocl():
    platform = SimpleNamespace(name=binding.POCL, version="")
    return claiming(platform=platform, type=binding.started().cl.device_type.CPU)
