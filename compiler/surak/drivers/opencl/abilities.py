"""What an OpenCL device says that it can do."""

import ctypes
import os
import re
from dataclasses import dataclass, replace
from typing import Any

from surak.drivers.gpu.backend import Limits
from surak.drivers.opencl.binding import POCL
from surak.errors import Refusal
from surak.features import Answer, Feature, available, unavailable
from surak.ir.nodes import Dims
from surak.position import calling_line
from surak.targets.cfamily import Dialect
from surak.targets.cfamily.opencl import EXTENDED_ATOMICS, FOR_POCL, OPENCL, POOL_ARGUMENT_BYTES

# OpenCL has no query for these, and a GPU's own are those of its other interfaces.
_GRID = 2**31 - 1, 65_535, 65_535
_EXTENT = (2**32 - 1,) * 3  # which a 32-bit device can count too

# Bits of cl_device_fp_config and of cl_device_atomic_capabilities.
_DENORM, _INF_NAN, _ROUND_TO_NEAREST, _CORRECTLY_ROUNDED = 1, 2, 4, 128
_IEEE = _DENORM | _INF_NAN | _ROUND_TO_NEAREST | _CORRECTLY_ROUNDED
_SCOPE_DEVICE = 32
_CPU = 2  # of cl_device_type
_WINDOWS_STACK = 2**20

_BASE_ATOMICS, _EXTENDED_ATOMICS = "cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"


@dataclass(frozen=True)
class Abilities:
    limits: Limits
    block: Dims  # the most threads along each axis
    is_exact: bool
    answers: dict[Feature, Answer]
    dialect: Dialect
    options: tuple[str, ...]
    fenced_standard: str | None  # the version of OpenCL C for a kernel with a device fence


def query(device: Any) -> Abilities:
    extensions = set(device.extensions.split())
    _check_usable(device, extensions)
    floats, fenced = device.single_fp_config, _fenced_standard(device)
    x, y, z = device.max_work_item_sizes[:3]
    return Abilities(
        limits=_limits(device),
        block=(x, y, z),
        is_exact=floats & _IEEE == _IEEE,
        answers={
            "f64": _by_extension("cl_khr_fp64", extensions),
            "64-bit atomics": _by_extension(_BASE_ATOMICS, extensions),
            "block fences": available("OpenCL C 1.2 has mem_fence"),
            "device fences": _of_fences(fenced),
        },
        dialect=_dialect(device, extensions),
        options=("-cl-fp32-correctly-rounded-divide-sqrt",) if floats & _CORRECTLY_ROUNDED else (),
        fenced_standard=fenced,
    )


def _check_usable(device: Any, extensions: set[str]) -> None:
    wants = {
        "a compiler": device.compiler_available,
        "OpenCL C 1.2": _version(device.opencl_c_version) >= (1, 2),
        "little-endian memory": device.endian_little,
        "64-bit integers": device.profile == "FULL_PROFILE" or "cles_khr_int64" in extensions,
    }
    if lacking := [want for want, is_met in wants.items() if not is_met]:
        raise Refusal(
            f"{device.name.strip()} lacks {' and '.join(lacking)}",
            calling_line(),
            "Update its driver, or use another device.",
            feature=lacking[0],
            source="its driver's answers",
        )


def _limits(device: Any) -> Limits:
    """PoCL keeps a block's local arrays on one thread's stack, and crashes if they do not fit.

    They include the values that last across barriers. Half of the stack is left for all else.
    """
    sizes = device.max_work_group_size, device.local_mem_size, device.max_mem_alloc_size
    limits = Limits(_GRID, _EXTENT, *sizes)
    return replace(limits, local_bytes=_stack_bytes() // 2) if _is_pocl_on_cpu(device) else limits


def _is_pocl_on_cpu(device: Any) -> bool:
    return device.platform.name == POCL and bool(device.type & _CPU)


def _stack_bytes() -> int:
    """What a new thread gets."""
    if os.name != "posix":
        return _WINDOWS_STACK
    libc, attributes, size = ctypes.CDLL(None), (ctypes.c_long * 32)(), ctypes.c_size_t()
    libc.pthread_attr_init(attributes)
    libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
    libc.pthread_attr_destroy(attributes)
    return size.value


def _version(text: str) -> tuple[int, int]:
    found = re.search(r"(\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _fenced_standard(device: Any) -> str | None:
    """Device scope is part of OpenCL C 2.0, and optional from 3.0."""
    if _version(device.version) < (3, 0):
        return "CL2.0" if _version(device.opencl_c_version) >= (2, 0) else None
    scopes = device.atomic_fence_capabilities & device.atomic_memory_capabilities
    return "CL3.0" if scopes & _SCOPE_DEVICE else None


def _of_fences(standard: str | None) -> Answer:
    if standard:
        return available(f"its driver has atomics and fences of device scope, in {standard}")
    return unavailable("device", "its driver has no atomics and fences of device scope")


def _by_extension(name: str, extensions: set[str]) -> Answer:
    if name in extensions:
        return available(f"its driver lists {name}")
    return unavailable("device", f"its driver does not list {name}")


def _dialect(device: Any, extensions: set[str]) -> Dialect:
    atomics = frozenset(
        (name, type_)
        for name, type_ in OPENCL.traits.atomics
        if type_.bits == 32 or name not in EXTENDED_ATOMICS or _EXTENDED_ATOMICS in extensions
    )
    dialect = FOR_POCL if _is_pocl_on_cpu(device) else OPENCL
    room = device.max_parameter_size - POOL_ARGUMENT_BYTES
    return replace(dialect, traits=replace(dialect.traits, atomics=atomics, parameter_bytes=room))
