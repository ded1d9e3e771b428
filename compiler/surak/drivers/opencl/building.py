"""OpenCL C to a built program.

pyopencl's `Program.build` is passed over for the call beneath it. It would warn of whatever the
compiler logs, add options from the environment, and keep a cache and failed sources on disk.
"""

from typing import Any

from surak.drivers.base import Cached
from surak.drivers.gpu.compiling import Rejected
from surak.drivers.opencl import binding

_CACHING = (binding.POCL, "NVIDIA CUDA")
"""Platforms that keep code themselves. PoCL would compile a second time to give a binary."""


def program(context: Any, text: str, options: str, driver: str, cached: Cached) -> Any:
    cl, (device,) = binding.started().cl, context.devices
    if device.platform.name in _CACHING:
        return _built(cl._cl._Program(context, text), device, options)
    fresh = []

    def binary() -> bytes:
        fresh.append(_built(cl._cl._Program(context, text), device, options))
        return bytes(fresh[0].get_info(cl.program_info.BINARIES)[0])

    code = cached(f"{driver}\n{options}\n{text}", binary)
    if fresh:
        return fresh[0]
    return _built(cl._cl._Program(context, [device], [code]), device, options)


def _built(program: Any, device: Any, options: str) -> Any:
    cl = binding.started().cl
    try:
        program._build(options=options.encode(), devices=[device])
    except cl.Error as error:
        if error.code != cl.status_code.BUILD_PROGRAM_FAILURE:
            raise
        log = program.get_build_info(device, cl.program_build_info.LOG)
        raise Rejected("the OpenCL compiler", log) from None
    return program
