"""PoCL, which runs OpenCL kernels on the CPU, barriers included."""

import functools
import re
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.contenders import Problem
from benchmarks.model import Contender, Peer

# Older releases are several times slower, and would flatter Surak.
_LEAST_MAJOR_VERSION = 7
_REMEDY = "scripts/bench installs it if micromamba is on PATH"


def contender(
    problem: Problem, source: str, threads: tuple[int, ...], block: tuple[int, ...]
) -> Contender:
    """The one kernel in `source`. Its buffers are on the device before the clock starts."""
    import pyopencl as cl

    context = cl.Context([_device()])
    queue = cl.CommandQueue(context)
    (kernel,) = cl.Program(context, source).build().all_kernels()
    args = [_to_device(context, arg) for arg in problem.args]
    written = args[-len(problem.outputs) :]

    def time() -> float:
        kernel.set_args(*args)
        start = perf_counter()
        cl.enqueue_nd_range_kernel(queue, kernel, threads, block)
        queue.finish()
        return perf_counter() - start

    def check() -> None:
        problem.reset()
        for buffer, output in zip(written, problem.outputs, strict=True):
            cl.enqueue_copy(queue, buffer, output)
        time()
        for buffer, output in zip(written, problem.outputs, strict=True):
            cl.enqueue_copy(queue, output, buffer)
        problem.check(problem.outputs)

    return Contender(check, time)


def _to_device(context: Any, arg: Any) -> Any:
    import pyopencl as cl

    if not isinstance(arg, np.ndarray):
        return arg
    return cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=arg)


@functools.cache
def _device() -> Any:
    """The CPU device of the newest PoCL, if there is one."""
    import pyopencl as cl

    try:
        platforms = [each for each in cl.get_platforms() if "PoCL" in each.version]
        devices = [device for each in platforms for device in each.get_devices()]
    except cl.Error:
        return None
    cpus = [device for device in devices if device.type & cl.device_type.CPU]
    return max(cpus, key=_version, default=None)


def _version(device: Any) -> tuple[int, int]:
    found = re.search(r"PoCL (\d+)\.(\d+)", device.platform.version)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _missing() -> str | None:
    try:
        device = _device()
    except ImportError as error:
        return f"pyopencl cannot be imported ({error})"
    if device is None:
        return f"PoCL is not among the OpenCL platforms; {_REMEDY}"
    major, minor = _version(device)
    if major < _LEAST_MAJOR_VERSION:
        return f"PoCL {_LEAST_MAJOR_VERSION} is needed, and this is {major}.{minor}; {_REMEDY}"
    return None


def _facts() -> dict[str, object]:
    import pyopencl as cl

    device = _device()
    return {
        "pyopencl": cl.VERSION_TEXT,
        "pocl": "{}.{}".format(*_version(device)),
        "pocl_threads": device.max_compute_units,
    }


POCL = Peer("PoCL", _missing, _facts)
